"""Keeps secrets out of everything that is shown or saved."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

MASK = "***"
URL_SECRET = re.compile(
    r"(?i)((?:\bsig(?:nature)?|[?&][\w-]*(?:token|api[_-]?key|secret|password))(?:=|%3D))[^&\s\"'<>]+"
)


class Masker:
    """Replaces known secret values, and the signature or token in any URL."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._spellings: set[str] = set()
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        if secret:
            self._spellings.update((secret, quote(secret, safe="", errors="surrogateescape")))

    def text(self, text: str) -> str:
        """Secrets that overlap go as one. Replacing them in turn would leave part of one visible."""
        shown, end = [], 0
        for start, stop in sorted(span for it in tuple(self._spellings) for span in _spans(it, text)):
            if start >= end:
                shown += [text[end:start], MASK]
            end = max(end, stop)
        return URL_SECRET.sub(rf"\1{MASK}", "".join([*shown, text[end:]]))

    def value(self, value: Any) -> Any:
        """A copy of JSON-like data with every string masked."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {key: self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return value


def _spans(secret: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(secret)
    while start >= 0:
        yield start, start + len(secret)
        start = text.find(secret, start + len(secret))
