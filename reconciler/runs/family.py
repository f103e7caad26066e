"""A sweep's trials and a pipeline's steps."""

import json
import math
from contextlib import suppress

from reconciler.cloud.jobs import Run
from reconciler.cloud.run_history import RunRecord
from reconciler.concurrency import parallel_map
from reconciler.errors import ReconcileError
from reconciler.runs.services import Services
from reconciler.runs.values import Child
from reconciler.wording import listed

_AT_ONCE = 8


class Family:
    def __init__(self, services: Services, parent: Run) -> None:
        self._services = services
        self._parent = parent
        self._ended: dict[str, Child] = {}
        """They cannot change any more, so a long sweep asks for each one's metrics only while it runs."""

    def children(self) -> list[Child]:
        """Steps in the order in which they began. Trials from the best to the worst."""
        records = sorted(self._services.history.children(self._parent.name), key=lambda it: it.body["createdUtc"])
        children = parallel_map(self._child, records, _AT_ONCE)
        if not (objective := self._objective()):
            return children
        sign = -1 if objective[1].lower() == "maximize" else 1
        ranked = sorted(children, key=lambda it: math.inf if it.score is None else sign * it.score)
        leader = next((it.name for it in ranked if it.score is not None), None)
        best = self._parent.properties.get("best_child_run_id") or leader
        return [child._replace(best=child.name == best) for child in ranked]

    def named(self, label: str, noun: str) -> Run:
        """By a trial's number, `best`, a step's name, or the run's own name."""
        children = self.children()
        for child in children:
            if label in (child.label, child.name) or (label == "best" and child.best):
                return self.run_of(child)
        known = sorted(child.label for child in children)
        hint = f"It has {listed(known, 12)}." if known else f"It has no {noun}s, or none has begun."
        raise ReconcileError(f"{self._parent.name} has no {noun} {label}", hint)

    def run_of(self, child: Child) -> Run:
        """For a reused step, the earlier run that did the work."""
        if (run := self._services.find(child.reuses or child.name)) is None:
            raise ReconcileError(f"Azure no longer has the run {child.reuses or child.name}")
        return run

    def _child(self, record: RunRecord) -> Child:
        run = record.as_run()
        if known := self._ended.get(run.name):
            return known
        if objective := self._objective():
            metrics = self._services.tracking.get(run.name).metrics
            score = None if math.isnan(found := metrics.get(objective[0], math.nan)) else found
            child = Child(run.name.rpartition("_")[2], run.name, run.status, self._parameters(run), objective[0], score)
        else:
            label = self._parent.step_shown_as(record.display_name or run.name)
            child = Child(label, run.name, run.status, {}, reuses=run.properties.get("azureml.reusedrunid"))
        if run.ended:
            self._ended[run.name] = child
        return child

    def _objective(self) -> tuple[str, str] | None:
        """The metric and the goal. None for anything but a sweep."""
        with suppress(ValueError, LookupError, TypeError):
            config = json.loads(self._parent.tags["_aml_system_primary_metric_config"])
            return config["name"], config["goal"]
        return self._parent.objective

    def _parameters(self, trial: Run) -> dict[str, str]:
        for text in (self._parent.tags.get(f"_aml_system_{trial.name}"), trial.tags.get("hyperparameters")):
            with suppress(ValueError, TypeError, AttributeError):
                return {name: str(value) for name, value in json.loads(text or "").items()}
        return {}


def with_outputs(services: Services, run: Run) -> Run:
    """The run that holds the results, with their places filled in. A sweep's are those of its best trial."""
    if not run.has_children:
        return run
    holder = Family(services, run).named("best", "trial") if run.objective else run
    return run.having_outputs(services.history.output_uris(holder.name))


def final_metrics(services: Services, run: Run) -> dict[str, float]:
    """A pipeline's are those of its steps, each under its step's name."""
    if run.is_command or run.objective:
        return _own_metrics(services, run)
    family = Family(services, run)
    steps = family.children()
    found = parallel_map(lambda step: _own_metrics(services, family.run_of(step)), steps, _AT_ONCE)
    return {
        f"{step.label}/{name}": value
        for step, metrics in zip(steps, found, strict=True)
        for name, value in metrics.items()
    }


def _own_metrics(services: Services, run: Run) -> dict[str, float]:
    """A sweep's are those of its best trial. A sweep step has the sweep as its only child."""
    family = Family(services, run)
    children = [] if run.is_command else family.children()
    metrics = services.tracking.get(next((child.name for child in children if child.best), run.name)).metrics
    if not metrics and len(children) == 1 and not children[0].metric:
        return _own_metrics(services, family.run_of(children[0]))
    return metrics
