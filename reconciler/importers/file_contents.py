"""What a CLI v2 file holds that the loader would take at its word: placeholders, secrets and other files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reconciler.errors import Position, ProfileError
from reconciler.importers.reading import read_source
from reconciler.importers.secrets import is_secret
from reconciler.profile import paths, scalars
from reconciler.profile.model import KeyPath
from reconciler.profile.nodes import Node

_WRITE_ONLY = ("account_key", "sas_token", "client_secret", "admin_password", "password")
_HOLDING_VARIABLES = ("environment_variables", "trial", "jobs", "create_job")
_PROSE = ("description", "display_name", "comment", "tags", "$schema", "conda_file")
_LINKS = ("environment", "component", "trial", "create_job", "job", "conda_file")
# Those of documentation, of Azure Pipelines' token replacement, and of template engines.
_ANYWHERE = r"<[A-Za-z][\w .-]*(?<! )>|#\{[\w.-]+\}#|(?<![\w/])__[A-Z][A-Z0-9_]*__|(?<!\$)\{\{ *[\w.]+ *\}\}"
_IN_TEXT = re.compile(rf"{_ANYWHERE}|\b[Xx]{{8}}-[Xx]{{4}}[Xx-]*")
# Outside a command, no shell will fill these in.
_IN_SETTINGS = re.compile(rf"{_IN_TEXT.pattern}|\$\([\w.]+\)|\$\{{\w+\}}|(?<![\w$])\$[A-Z][A-Z0-9_]+")


class Placeholder(NamedTuple):
    text: str
    at: KeyPath
    position: Position
    is_certain: bool
    """In a command or a literal input, <pad> may be just what is meant."""


def placeholders(root: Node) -> Iterator[Placeholder]:
    for at, node in root.walk():
        if isinstance(node.value, str) and set(_PROSE).isdisjoint(at):
            is_text = at[-1:] in (("command",), ("default",), ("docker_args",)) or "search_space" in at
            is_text = is_text or at[-2:-1] in (("inputs",), ("environment_variables",))
            if found := (_IN_TEXT if is_text else _IN_SETTINGS).search(node.value):
                yield Placeholder(found[0], at, node.position, not is_text)


def secrets(root: Node) -> Iterator[tuple[KeyPath, str]]:
    """Those that a key beside `file` can override."""
    for at, node in root.walk():
        if len(at) > 1 and isinstance(text := node.value, str) and all(isinstance(step, str) for step in at):
            is_credential = at[-1] in _WRITE_ONLY and at[0] in ("credentials", "ssh_settings")
            is_setting = at[0] in _HOLDING_VARIABLES and at[-2] == "environment_variables"
            is_meant = is_credential or (is_setting and is_secret(str(at[-1]), text))
            if is_meant and not text.startswith(("${env.", "${var.")):
                yield at, text


def linked_files(root: Node) -> Iterator[Path]:
    for at, node in root.walk():
        if at and at[-1] in _LINKS and isinstance(node.value, str) and not node.value.startswith("azureml:"):
            with suppress(scalars.Misfit):  # The loader reports it.
                yield scalars.local_path(node.value.removeprefix("file:"), node.folder)


def credentials(root: Node) -> dict[KeyPath, str]:
    """Its secrets, and the placeholders that stand for the rest of a login."""
    blanks = {it.at: it.text for it in placeholders(root) if it.at[:-1] == ("credentials",)}
    return blanks | dict(secrets(root))


def linked_roots(root: Node, seen: set[Path]) -> Iterator[Node]:
    for path in linked_files(root):
        if path not in seen and paths.is_file(path):
            seen.add(path)
            try:
                linked = read_source(path)
            except ProfileError:
                continue  # The loader reports it.
            if not linked.get("dependencies"):
                yield from (linked, *linked_roots(linked, seen))
