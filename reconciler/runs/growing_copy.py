"""Keeps a local copy of files that a run is still writing."""

import time
from pathlib import Path

from reconciler.cloud.failures import Refused
from reconciler.errors import ReconcileError
from reconciler.sync.names import climbs_out
from reconciler.sync.store import PIECE_BYTES, Store, joined, list_folder

_PAUSE_SECONDS = 2
_OVERLAP_BYTES = 4096


class GrowingCopy:
    """A file that grew is appended to in place, since TensorBoard keeps it open. A download has the last word."""

    def __init__(self, store: Store, folder: str, target: Path) -> None:
        self._store = store
        self._folder = folder
        self._target = target.resolve()
        self._etags: dict[str, str] = {}
        self._due = 0.0

    def catch_up(self) -> None:
        if time.monotonic() < self._due:
            return
        for name, file in list_folder(self._store, self._folder).items():
            # A share's listing can show a new size under an old ETag.
            version = f"{file.etag} {file.size}"
            try:
                if self._etags.get(name) != version:
                    self._copy(joined(self._folder, name), file.size, self._path_of(name))
                    self._etags[name] = version
            except Refused as refused:
                if refused.status not in (404, 416):  # Otherwise it was removed or cut since the listing.
                    raise
            except OSError as error:
                raise ReconcileError(f"cannot write to {self._target / name}: {error.strerror}") from None
        self._due = time.monotonic() + _PAUSE_SECONDS

    def _copy(self, remote: str, size: int, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as local:
            have = local.tell()
            start = local.seek(max(0, have - _OVERLAP_BYTES))
            if not (0 < have < size and local.read() == self._store.read(remote, start, have)):
                have = local.truncate(0)
            for at in range(have, size, PIECE_BYTES):
                local.write(self._store.read(remote, at, min(size, at + PIECE_BYTES)))

    def _path_of(self, name: str) -> Path:
        path = self._target.joinpath(*name.split("/"))
        if climbs_out(name) or not path.resolve().is_relative_to(self._target):
            raise ReconcileError(f"the remote file {name!r} would land outside {self._target}")
        return path
