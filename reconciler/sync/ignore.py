"""Ignore rules with git's meaning: the last pattern that matches decides, and deeper files come later."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from reconciler.errors import ReconcileError
from reconciler.sync.wildcards import bytewise, translate

GIT_IGNORE, AML_IGNORE = ".gitignore", ".amlignore"
MAX_FILE_BYTES = 2**20
MAX_PATTERN_LENGTH = 4096

_WINDOWS_SEPARATOR = re.compile(r"(?<!\\)\\(?:\w|\Z)")


@dataclass(frozen=True)
class _Rule:
    regex: re.Pattern[str]
    ignores: bool
    folders_only: bool


@dataclass(frozen=True)
class Rules:
    """Judges one path by itself. A walk that skips ignored folders does the rest, as git's does."""

    _rules: tuple[_Rule, ...] = ()

    def __bool__(self) -> bool:
        return bool(self._rules)

    def with_patterns(self, patterns: Iterable[str], base: str = "") -> "Rules":
        """`base` is the folder that they are relative to: empty, or ending in a slash."""
        return Rules((*self._rules, *filter(None, (_compile(pattern, base) for pattern in patterns))))

    def with_file(self, file: Path, base: str) -> "Rules":
        return self.with_patterns(_lines(file), base) if file.is_file() else self

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """None when no pattern speaks of the path."""
        path = bytewise(path)
        for rule in reversed(self._rules):
            if (is_folder or not rule.folders_only) and rule.regex.fullmatch(path):
                return rule.ignores
        return None

    def covers(self, file: str) -> bool:
        """Whether a file is matched, itself or by the nearest folder above it that a pattern speaks of."""
        path, is_folder = file, False
        while path:
            if (verdict := self.verdict(path, is_folder)) is not None:
                return verdict
            path, is_folder = path.rpartition("/")[0], True
        return False


def _compile(line: str, base: str) -> _Rule | None:
    if line.startswith("#"):
        return None
    if len(line) > MAX_PATTERN_LENGTH:
        raise ReconcileError(f"the pattern {line[:20]}... is longer than any path", "Put each pattern on its own line.")
    text = re.sub(r"(\\.)| +\Z", r"\1", line)  # Spaces at the end count only when escaped.
    ignores, text = not text.startswith("!"), text.removeprefix("!")
    folders_only, text = text.endswith("/"), text.removesuffix("/")
    if not text.removeprefix("/"):
        return None
    if not (regex := translate(text.removeprefix("/") if "/" in text else f"**/{text}")):
        return None
    whole = re.compile(f"{re.escape(bytewise(base))}{regex}", re.DOTALL)
    return _Rule(whole, ignores, folders_only)


def _lines(file: Path) -> list[str]:
    with file.open("rb") as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ReconcileError(f"{file} is larger than {MAX_FILE_BYTES // 2**20} MiB", "Name folders, not each file.")
    # PowerShell's `>` writes UTF-16. Git would ignore nothing then, but its author meant these files to stay home.
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        if not all(row.isascii() or row.startswith(b"#") for row in content.splitlines()):
            raise ReconcileError(
                f"{file}:{line} is not UTF-8, so its patterns are unclear", "Save it as UTF-8."
            ) from None
        text = content.decode("ascii", "replace")
    lines = re.split(r"\r\n|\n|\r", text)
    for number, pattern in enumerate(lines, 1):
        # Either would match nothing, and let out the files that it was meant to keep in.
        if "\0" in pattern:
            raise ReconcileError(
                f"{file}:{number} is UTF-16, as PowerShell's >> appends it", "Retype it, and save as UTF-8."
            )
        if file.name == AML_IGNORE and not pattern.startswith("#") and _WINDOWS_SEPARATOR.search(pattern):
            raise ReconcileError(f"{file}:{number} has a backslash, which escapes here", "Separate folders with /.")
    return lines
