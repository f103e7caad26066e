"""Shows a plan, and what applying it did, in the form that was asked for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from reconciler.engine.values import ApplyResult, Plan


@dataclass
class Reporting:
    form: str
    verbose: bool

    def planned(self, made: "Plan") -> None:
        """As soon as there is a plan."""
        from reconciler.cli import output
        from reconciler.report.text import plan_summary, plan_text

        output.show(plan_text(made, verbose=self.verbose) if self.form == "text" else ())
        output.show_problems("warning", made.warnings)
        output.show_problems("error", made.errors)
        output.show([plan_summary(made)] if self.form == "text" else ())

    def ended(self, made: "Plan", result: "ApplyResult | None" = None) -> None:
        """Once, last. Without a result, nothing was applied."""
        from reconciler.cli import output
        from reconciler.report.as_json import plan_json
        from reconciler.report.text import result_text

        if result:
            output.show_problems("warning", result.warnings)
            output.show_problems("error", [*result.errors, *result.lost])
        if self.form == "json":
            click.echo(plan_json(made, result, verbose=self.verbose))
        elif result:
            output.show(result_text(result, made))
