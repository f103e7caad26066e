"""`plan` and `apply`."""

from pathlib import Path
from typing import Any

import click

from reconciler.cli.exit_codes import Exit
from reconciler.cli.options import ProfileChoice, takes_planning_options, takes_profile
from reconciler.cli.planning import Planning
from reconciler.cli.reporting import Reporting


def _seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    from reconciler.profile.scalars import Misfit, read_scalar

    try:
        return max(1, int(str(read_scalar(text, {"format": "seconds"}, Path()))))
    except Misfit as misfit:
        raise click.BadParameter(f"it {misfit.complaint}. {misfit.hint}") from None


@click.command()
@takes_profile
@takes_planning_options
@click.option("--detailed-exitcode", is_flag=True, help="Exit with 2 when there are changes.")
def plan(choice: ProfileChoice, detailed_exitcode: bool, form: str, verbose: bool, **options: Any) -> int:
    """Show what apply would change, and why. Writes nothing.

    \b
    Example:
      reconcile plan profile.yaml --overlay prod
    """
    planning = Planning(choice, reporting=Reporting(form, verbose), **options)
    _, made = planning.make()
    planning.reporting.planned(made)
    planning.reporting.ended(made)
    if made.errors:
        return Exit.ERROR
    return Exit.CHANGES_PENDING if detailed_exitcode and made.changes else Exit.DONE


@click.command()
@takes_profile
@takes_planning_options
@click.option("--yes", "-y", is_flag=True, help="Carry out a destructive plan without asking.")
@click.option("--no-wait", is_flag=True, help="Submit jobs without following them.")
@click.option("--every", metavar="DURATION", callback=_seconds, help="Keep applying at this interval, until stopped.")
def apply(
    choice: ProfileChoice, yes: bool, no_wait: bool, every: int | None, form: str, verbose: bool, **options: Any
) -> int:
    """Show the plan, carry it out, follow the jobs and fetch their downloads.

    It asks first only when the plan is destructive. It exits with 3 when a job fails, and with 4 when it loses track
    of one.

    \b
    Example:
      reconcile apply profile.yaml --sandbox
    """
    from reconciler.cli import applying

    planning = Planning(choice, reporting=Reporting(form, verbose), **options)
    if every is None:
        return applying.once(planning, yes=yes, wait=not no_wait)
    if planning.retry:
        raise click.UsageError("--retry with --every would run a failing job for ever. Give the job `attempts`.")
    return applying.forever(planning, every, yes=yes)
