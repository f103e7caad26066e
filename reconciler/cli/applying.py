"""Carries out plans for `apply`: once, or again and again."""

import sys
import time
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, NoReturn

import click

from reconciler.cli.planning import Planning
from reconciler.errors import Problem, ReconcileError

if TYPE_CHECKING:
    from reconciler.engine.values import ApplyResult, Plan
    from reconciler.profile import Profile

_LONGEST_SETTLING_SECONDS = 3600


def once(planning: Planning, *, yes: bool, wait: bool) -> int:
    deadline = time.monotonic() + _LONGEST_SETTLING_SECONDS
    profile, made = planning.make()
    from reconciler.cli import output  # Only now, so that signing in does not wait for it.

    while wait and not made.errors and (seconds := _until_settled(made)) and time.monotonic() + seconds < deadline:
        output.remark(f"Data is still arriving. Looking again in {seconds} s.")
        time.sleep(seconds)
        profile, made = planning.make()
    return _carry_out(planning, profile, made, yes=yes, may_ask=True, wait=wait).exit_code


def forever(planning: Planning, seconds: int, *, yes: bool) -> NoReturn:
    """Follows no job, so that one long run holds up nothing. A later round fetches its downloads."""
    from reconciler.api import job_lookout
    from reconciler.cli import output
    from reconciler.cli.left_running import LeftRunning

    last_seen, started, left = None, False, LeftRunning(planning.reporting.form)
    while True:
        pause = seconds
        try:
            profile, made = planning.make(_one_run_at_a_time)
            left.collect_superseded(made)
            seen = (made.jobs, made.unchecked, made.warnings, made.errors)
            if made.changes or seen != last_seen:
                output.remark(f"Round at {datetime.now().astimezone():%Y-%m-%d %H:%M:%S %z}.")
                lookout = job_lookout(made)
                result = _carry_out(planning, profile, made, yes=yes, may_ask=False, wait=False)
                left.note(result, lookout)
                # What failed is tried again, even if the next plan looks the same.
                last_seen = None if result.errors else seen
            pause = min(seconds, _until_settled(made) or seconds)
        except ReconcileError as error:
            if not started and not error.passing:
                raise  # A mistake in the set-up, which whoever started this should see now.
            output.show_error(error)
        started = True
        time.sleep(pause)


def _one_run_at_a_time(profile: "Profile") -> "Profile":
    """Unattended, `parallel` would pile up runs whenever data arrives faster than they end."""
    parallel = (job for job in profile.section("jobs") if job.fields.get("on_running", "parallel") == "parallel")
    skipping = {job.address: replace(job, fields={**job.fields, "on_running": "skip"}) for job in parallel}
    return replace(profile, entries={**profile.entries, **skipping})


def _until_settled(made: "Plan") -> int:
    return max((job.settles_in or 0 for job in made.jobs), default=0)


def _carry_out(
    planning: Planning, profile: "Profile", made: "Plan", *, yes: bool, may_ask: bool, wait: bool
) -> "ApplyResult":
    from reconciler.api import apply_observed
    from reconciler.cli import output
    from reconciler.engine.values import ApplyResult
    from reconciler.report.progress import ProgressReport

    planning.reporting.planned(made)
    if not made.errors and made.destructive and not yes and (refusal := _ask(planning, made, may_ask)):
        output.show_problems("error", [refusal])
        made = replace(made, errors=(refusal,))
    if made.errors:
        planning.reporting.ended(made)
        return ApplyResult(errors=made.errors)

    report = ProgressReport(output.diagnostics, profile.masker)
    if made.changes:
        output.diagnostics.print()
    with report.showing():
        result = apply_observed(made, report, allow_destructive=True, wait=wait)
    planning.reporting.ended(made, result)
    return result


def _ask(planning: Planning, made: "Plan", may_ask: bool) -> Problem | None:
    """None when the user agrees."""
    from reconciler.cli import output
    from reconciler.report.text import plan_text

    if not may_ask:
        return Problem("the plan is destructive, and --every does not ask", "Apply it once by hand, or pass --yes.")
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return Problem("the plan is destructive, and there is no terminal to ask on", "Review it, then pass --yes.")
    if planning.reporting.form != "text" or not sys.stdout.isatty():
        for text in plan_text(made, verbose=planning.reporting.verbose):
            output.diagnostics.print(text)
    if click.confirm("\nThis plan is destructive. Carry it out?", err=True):
        return None
    return Problem("declined, so nothing was changed")
