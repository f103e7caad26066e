"""Sweeps: each distribution has its own parameters, and suits the way of sampling."""

from collections.abc import Mapping
from typing import Any

from reconciler.profile.draft import Draft
from reconciler.profile.model import Entry
from reconciler.wording import all_of, one_of

_RANGE, _BELL = ("min_value", "max_value"), ("mu", "sigma")
PARAMETERS = {
    "choice": ("values",),
    "randint": ("upper",),
    **dict.fromkeys(("uniform", "loguniform"), _RANGE),
    **dict.fromkeys(("quniform", "qloguniform"), (*_RANGE, "q")),
    **dict.fromkeys(("normal", "lognormal"), _BELL),
    **dict.fromkeys(("qnormal", "qlognormal"), (*_BELL, "q")),
}
_SAMPLED_BY = {"grid": ("choice",), "bayesian": ("choice", "uniform", "quniform")}
_POLICY_KEYS = {"slack_factor": "bandit", "slack_amount": "bandit", "truncation_percentage": "truncation_selection"}


def check(draft: Draft) -> None:
    for sweep in draft.job_parts():
        if sweep.fields.get("type") == "sweep":
            sampling = sweep.fields.get("sampling_algorithm", {})
            for name, distribution in sweep.fields.get("search_space", {}).items():
                if "type" in distribution:
                    _check_distribution(draft, sweep, name, distribution, sampling.get("type"))
            for key in sampling.keys() - {"type"} if sampling.get("type", "random") != "random" else ():
                draft.error(sweep, ("sampling_algorithm", key), f"{key} applies only to random sampling", "Remove it.")
            _check_policy(draft, sweep, sweep.fields.get("early_termination", {}), sampling.get("type"))


def _check_distribution(draft: Draft, sweep: Entry, name: str, given: Mapping[str, Any], sampling: str | None) -> None:
    at, kind = ("search_space", name), given["type"]
    wanted = PARAMETERS[kind]
    if given.keys() - {"type", *wanted} or not all(draft.declares(sweep, *at, key) for key in wanted):
        draft.error(sweep, at, f"search_space.{name} does not fit its type {kind}", f"Give {all_of(wanted)}.")
    elif given.get("values") == []:
        draft.error(sweep, (*at, "values"), f"search_space.{name} has no values", "List at least one.")
    elif given.get("min_value", float("-inf")) >= given.get("max_value", float("inf")):
        draft.error(sweep, at, f"search_space.{name} has min_value at or above max_value", "Swap or widen them.")
    elif min(given.get("q", 1), given.get("sigma", 1)) <= 0:
        draft.error(sweep, at, f"search_space.{name} needs q and sigma above 0", "Raise it.")
    elif sampling in _SAMPLED_BY and kind not in _SAMPLED_BY[sampling]:
        hint = f"Use {one_of(_SAMPLED_BY[sampling])}, or `sampling_algorithm: random`."
        draft.error(sweep, (*at, "type"), f"{sampling} sampling cannot draw from {kind}", hint)


def _check_policy(draft: Draft, sweep: Entry, policy: Mapping[str, Any], sampling: str | None) -> None:
    at, kind = ("early_termination",), policy.get("type")
    if kind is None:
        return
    own = [key for key, owner in _POLICY_KEYS.items() if owner == kind]
    for key in policy.keys() & _POLICY_KEYS.keys() - set(own):
        draft.error(sweep, (*at, key), f"{key} does not apply to type {kind}", "Remove it.")
    if own and sum(draft.declares(sweep, *at, key) for key in own) != 1:
        draft.error(sweep, at, f"{kind} needs {one_of(own)}" + (", and not both" * (len(own) > 1)), "Give one.")
    if sampling == "bayesian":
        draft.error(sweep, at, "Bayesian sampling takes no early termination", "Remove it, or sample at random.")
