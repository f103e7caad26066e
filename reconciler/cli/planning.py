"""Makes and shows a plan, as the flags that `plan` and `apply` share ask for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from reconciler.cli.options import ProfileChoice
from reconciler.cli.reporting import Reporting
from reconciler.errors import ReconcileError

if TYPE_CHECKING:
    from reconciler.cloud.session import Session
    from reconciler.engine.values import Plan
    from reconciler.profile import Profile


@dataclass
class Planning:
    choice: ProfileChoice
    auth: str | None
    only: tuple[str, ...]
    retry: bool
    reporting: Reporting
    _session: "Session | None" = None

    def make(self, adjust: Callable[["Profile"], "Profile"] = lambda profile: profile) -> tuple["Profile", "Plan"]:
        """Reads the profile afresh each time."""
        self.reporting.choice = self.choice
        try:
            profile = adjust(self.choice.load())
            session = self._session or self._sign_in(profile)
            from reconciler.api import plan_in

            self.reporting.connection = profile, session
            self._session = None  # After a failure, the next plan starts from a new connection.
            made = plan_in(session, profile, retry=self.retry, only=self.only)
            self._session = None if made.errors else session
        except ReconcileError as error:
            from reconciler.cli.output import problems_of
            from reconciler.engine.values import Plan

            self.reporting.ended(Plan((), (), (), (), (), problems_of(error)))
            raise
        return profile, made

    def _sign_in(self, profile: "Profile") -> "Session":
        from reconciler.connection import open_session, wants_sandbox

        in_sandbox = wants_sandbox(self.choice.sandbox)
        session = open_session(profile, in_sandbox=in_sandbox, auth=self.auth)

        # Imported while the tokens are on their way.
        from reconciler.cli import output

        if in_sandbox:
            output.announce_sandbox()
        login = "the sandbox's own login" if in_sandbox else session.login.description
        place = profile.masker.text(f"{profile.entries['workspace'].name} in {profile.entries['resource_group'].name}")
        output.remark(f"Reading the workspace {place}, with {login}.")
        return session
