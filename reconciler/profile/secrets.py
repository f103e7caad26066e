"""Reads the `secrets` section, whose values must come from outside the file and may be absent."""

import os
import re
from collections.abc import Mapping

from reconciler.profile.findings import Findings
from reconciler.profile.nodes import Mark, Node
from reconciler.profile.variables import MAX_CHAIN

_VARIABLE = re.compile(r"\$\{(env|var)\.([\w.-]+)\}")


def prepare_secrets(root: Node, given: Mapping[str, str], findings: Findings) -> Node:
    """Before substitution: each becomes a map, without `value` where its variable is not set."""
    if (section := root.get("secrets")) is None or not isinstance(section.value, dict):
        return root
    variables = root.get("vars")

    def is_set(text: str, seen: frozenset[str] = frozenset()) -> bool | None:
        """None for a literal."""
        if not (found := _VARIABLE.fullmatch(text)) or text in seen or len(seen) > MAX_CHAIN:
            return None
        source, name = found.groups()
        if source == "env" or name in given:
            # A pipeline gives a secret that it withholds, from a fork's pull request say, as empty text.
            return bool((os.environ if source == "env" else given).get(name))
        declared = variables and variables.get(name)
        return is_set(str(declared.value), seen | {text}) if declared else False

    def prepared(key: str, entry: Node) -> Node:
        entry = entry if isinstance(entry.value, dict) else entry.holding({"value": entry})
        value, state = entry.get("value"), None
        if value is None and entry.get("existing"):
            return entry
        if value is not None:
            state = is_set(value.value) if isinstance(value.value, str) else None
        if state is None:
            hint = "Write ${env.NAME}, or ${var.name} and pass --var. A profile is no place for a secret."
            findings.error((value or entry).position, ("secrets", key), "its value must be a variable", hint)
            return entry.holding(Mark.INVALID)
        return entry if state else entry.without("value")

    return root.having("secrets", section.holding({key: prepared(key, it) for key, it in section.children.items()}))
