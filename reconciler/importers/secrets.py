"""Finds the secrets in users' text, and puts a variable in the place of each."""

import re
from collections.abc import Iterator
from typing import Any

from reconciler.importers.proposal import Item, Proposal, Secret, Spliced, leaves
from reconciler.masking import URL_SECRET
from reconciler.profile.model import KeyPath
from reconciler.profile.variables import SHORTEST_GUESSED_SECRET, is_named_like_a_secret

_NAMED_BY_USERS = ("environment_variables", "inputs", "tags", "metadata", "properties")
_ABOUT_A_SECRET = re.compile(r"(?i)[_-](file|path|dir|name|column|field|type|vault|vault[_-]ur[il])$")
_URL_LOGIN = re.compile(r"(?i)\b(?:https?|ftps?)://(?:[^\s/:@]*:)?([^\s/@]+)@|://[^\s/:@]*:([^\s/@]+)@")
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])(?=(?:(-{1,2}\w[\w-]*)\s+|([\w-]+)["']?=)(?:'([^']*)'|"([^"]*)"|([^\s'";&-][^\s'";&]*)))"""
)


def is_secret(name: str, value: str) -> bool:
    only_refers = value.startswith("$") or _ABOUT_A_SECRET.search(name)
    return len(value) >= SHORTEST_GUESSED_SECRET and not only_refers and is_named_like_a_secret(name)


def withhold_secrets(proposal: Proposal) -> None:
    for _ in range(2):  # A value may show itself to be a secret only further down.
        for item in proposal.items:
            item.fields = _withheld(proposal, item, item.fields, ())


def _withheld(proposal: Proposal, item: Item, value: Any, at: KeyPath) -> Any:
    if isinstance(value, dict):
        return {key: _withheld(proposal, item, inner, (*at, key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [_withheld(proposal, item, inner, (*at, index)) for index, inner in enumerate(value)]
    if isinstance(value, Spliced):
        return Spliced(tuple(leaves([_withheld(proposal, item, part, at[:1]) for part in value.parts])))
    if not isinstance(value, str):
        return value
    where = f"{item.address}.{'.'.join(step for step in at if isinstance(step, str))}"
    if len(at) > 1 and at[-2] in _NAMED_BY_USERS and is_secret(str(at[-1]), value):
        return proposal.secret(str(at[-1]), where, value)
    parts: list[str | Secret] = []
    done = 0
    for start, end, name in sorted(_spans(value, proposal), key=lambda span: (span[0], -span[1])):
        if start >= done:
            secret = proposal.secret(name or f"{item.key or item.section}_url_token", f"in {where}", value[start:end])
            parts += [value[done:start], secret]
        done = max(done, end)
    return Spliced((*parts, value[done:])) if parts else value


def _spans(text: str, proposal: Proposal) -> Iterator[tuple[int, int, str]]:
    """Where each secret starts and ends, and its name if it has one."""
    for value, name in proposal.known_secrets.items():
        yield from ((*found.span(), name) for found in re.finditer(re.escape(value), text))
    for found in URL_SECRET.finditer(text):
        if text[found.end(1)] != "$":
            yield found.end(1), found.end(), ""
    for found in _URL_LOGIN.finditer(text):
        group = found.lastindex or 1
        # A name alone before the @ is a token, unless it is as short as `git`.
        is_password = text[found.start(group) - 1] == ":"
        if not found[group].startswith("$") and (is_password or len(found[group]) >= 2 * SHORTEST_GUESSED_SECRET):
            yield *found.span(group), ""
    for found in _ASSIGNMENT.finditer(text):
        name, group = found[1] or found[2], found.lastindex or 0
        if is_secret(name, found[group]):
            yield *found.span(group), name
