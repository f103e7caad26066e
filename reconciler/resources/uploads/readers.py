"""Keeps an upload from changing files under a run that reads them."""

from abc import abstractmethod
from collections.abc import Callable

from reconciler.cloud.jobs import Run
from reconciler.engine.resource import Decision
from reconciler.profile.model import Entry
from reconciler.profile.references import DatastorePath
from reconciler.resources.past_runs import PastRuns
from reconciler.resources.scope import Kind, Scope
from reconciler.wording import listed


class Reader(Kind):
    """A job, as an upload sees it."""

    @abstractmethod
    def supersedes(self, run: Run) -> bool:
        """Whether it has newer content to submit than this run's, so that its `on_running` comes into play."""


def spare_running_jobs(
    upload: Entry, scope: Scope, touches: Callable[[DatastorePath], bool], decision: Decision
) -> None:
    """`touches` says whether the upload overwrites or deletes anything at or under a path."""
    past = PastRuns(scope)
    blocking, holding = [], []
    for run, entry in past.unfinished():
        if not any(map(touches, past.paths_read_by(run))):
            continue
        job = next((it for it in scope.all(Reader) if it.entry is entry), None)
        policy = entry.fields.get("on_running") if entry else None
        if policy == "skip":
            holding.append(f"{run.name} ({run.status})")
        elif not (policy == "cancel" and job and job in scope.planned and job.supersedes(run)):
            blocking.append(f"{run.name} ({run.status})")
    if blocking:
        hint = (
            "Apply again when it has ended, or set the job's `on_running`: skip waits, and cancel ends its older runs."
        )
        decision.errors.append(upload.problem(f"it would change files that {listed(blocking)} reads", hint))
    elif holding:
        decision.changes.clear()
        decision.step = decision.remember = None
        decision.held_back = f"`on_running: skip` holds it back while {listed(holding)} reads its files"
        decision.warnings.append(upload.problem(decision.held_back))
