"""`plan` and `apply`, for Python callers and for the command line."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from reconciler.connection import open_session, wants_sandbox
from reconciler.engine.executor import execute, look_at_job
from reconciler.engine.planner import Work, make_plan
from reconciler.engine.resource import Observer
from reconciler.engine.values import ApplyResult, Plan
from reconciler.errors import ReconcileError, explained
from reconciler.profile import Profile
from reconciler.wording import listed

if TYPE_CHECKING:
    from reconciler.cloud.session import Session
    from reconciler.resources.scope import Scope

# Beside the plan rather than in it, so that a plan is plain data: safe to print, copy and keep.
_PREPARED: "WeakKeyDictionary[Plan, tuple[Scope, Work]]" = WeakKeyDictionary()


def plan(
    profile: Profile, *, sandbox: bool = False, auth: str | None = None, retry: bool = False, only: Collection[str] = ()
) -> Plan:
    """Compares the profile with Azure, and writes nothing. What blocks the plan is in its `errors`.

    `sandbox`, `auth`, `retry` and `only` mean what the flags of `reconcile plan` mean.
    """
    session = open_session(profile, in_sandbox=wants_sandbox(sandbox), auth=auth)
    return plan_in(session, profile, retry=retry, only=[only] if isinstance(only, str) else only)


def apply(plan: Plan, *, allow_destructive: bool = False, wait: bool = True) -> ApplyResult:
    """Carries out a plan from `plan`, follows its jobs and fetches their downloads.

    Raises only when it refuses to start. What failed after that is in the result.
    """
    return apply_observed(plan, Observer(), allow_destructive=allow_destructive, wait=wait)


def plan_in(session: "Session", profile: Profile, *, retry: bool, only: Collection[str]) -> Plan:
    from reconciler.resources import bind
    from reconciler.resources.appraisal import Appraisal
    from reconciler.resources.left_schedules import still_firing

    with session.interruptible(), _masking_errors(profile):
        session.arm.forget_reads()
        session.roles.awaited = False
        session.sign_in()
        scope = bind(profile, session, retry=retry, only=only)
        appraisal = Appraisal(scope)
        made, work = make_plan(profile, scope.record, scope.planned)
        made = appraisal.added_to(made, work.decisions)
        made = replace(made, warnings=(*made.warnings, *still_firing(scope)))
    _PREPARED[made] = scope, work
    return made


def apply_observed(plan: Plan, observer: Observer, *, allow_destructive: bool, wait: bool) -> ApplyResult:
    if plan.errors:
        raise ReconcileError("\n".join(["the plan is blocked:", *map(str, plan.errors)]))
    if plan.destructive and not allow_destructive:
        addresses = listed([change.address for change in plan.changes if change.destructive])
        raise ReconcileError(f"the plan is destructive for {addresses}", "Review it, then pass allow_destructive=True.")
    if plan not in _PREPARED:
        raise ReconcileError("this plan was already applied, or is a copy", "Call plan() again.")
    scope, work = _PREPARED.pop(plan)
    scope.arm.forget_reads()
    scope.session.roles.awaited = True
    with scope.session.interruptible(), _masking_errors(scope.profile):
        commit = scope.checkout.commit if scope.checkout else None
        return execute(work, observer, commit=commit, wait_for_jobs=wait)


def job_lookout(plan: Plan) -> Callable[[str, Observer], ApplyResult]:
    """Call it before the plan is applied. What it gives looks at a job's run later, whatever has changed by then."""
    scope, work = _PREPARED[plan]

    def look(address: str, observer: Observer) -> ApplyResult:
        with scope.session.interruptible(), _masking_errors(scope.profile):
            return look_at_job(work, address, observer)

    return look


@contextmanager
def _masking_errors(profile: Profile) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        failure, mask = explained(error), profile.masker.text
        masked = ReconcileError(mask(failure.message), failure.hint and mask(failure.hint))
        masked.passing = failure.passing
        raise masked from None
