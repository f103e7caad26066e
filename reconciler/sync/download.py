"""Brings a local folder up to date with remote files."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from reconciler.concurrency import parallel_map
from reconciler.errors import ReconcileError
from reconciler.sync.cache import CacheFile
from reconciler.sync.meter import Meter
from reconciler.sync.names import check_local, climbs_out, folders_above
from reconciler.sync.store import PIECE_BYTES, Range, RemoteFile, Store, joined
from reconciler.sync.tree import LocalFile, Paths, Tree
from reconciler.wording import listed

_SAVE_SECONDS = 2
_SMALL_FILES_AT_ONCE = 256
_LARGE_FILES_AT_ONCE = 4
_RANGES_AT_ONCE = 16
# Ranges that arrive early wait in memory for those before them. This bounds how many can.
_RANGES_PER_ROUND = 48


def download(
    store: Store, folder: str, files: Mapping[str, RemoteFile], target: Path, report: Callable[[str], None]
) -> int:
    """Returns how many files it had to fetch. Removes only what an earlier download left and nobody has edited."""
    target = target.resolve()
    paths = {name: _inside(target, name) for name in files}
    if both := sorted(files.keys() & {above for name in files for above in folders_above(name)}):
        raise ReconcileError(f"the remote {listed(both)} is both a file and a folder", "Nothing was downloaded.")
    check_local(files, target)
    cache = CacheFile("downloads", target)
    with cache.locked(f"another download to {target}"):  # Both would write to the same drafts.
        receipts = _Receipts(cache)
        try:
            wanted = _wanted(store, folder, files, target, receipts)
            meter = Meter(len(wanted), sum(file.size for file in wanted.values()), report)
            _fetch(store, {joined(folder, it): _Draft(it, wanted[it], paths[it], meter, receipts) for it in wanted})
        finally:
            receipts.save()
    return len(wanted)


class _Receipts:
    """What downloads have brought. A job's outputs often carry no hash, and then the ETag has to do."""

    def __init__(self, cache: CacheFile) -> None:
        self._cache = cache
        self.by_name: dict[str, str] = cache.load()
        self._save_at = 0.0

    def vouch_for(self, name: str, md5: bytes, remote: RemoteFile) -> bool:
        return self.by_name.get(name) == f"{md5.hex()} {remote.etag}"

    def add(self, name: str, md5: bytes, remote: RemoteFile) -> None:
        self.by_name[name] = f"{md5.hex()} {remote.etag}"
        if time.monotonic() >= self._save_at:  # A process that is interrupted gets no last word.
            self.save()

    def save(self) -> None:
        self._cache.save(self.by_name.copy())
        self._save_at = time.monotonic() + _SAVE_SECONDS


def _wanted(
    store: Store, folder: str, files: Mapping[str, RemoteFile], target: Path, receipts: _Receipts
) -> dict[str, RemoteFile]:
    """Clears away what is stale, and returns the files that are missing or differ."""
    for name in receipts.by_name.keys() - files.keys():
        _remove_stale(target, name, receipts.by_name.pop(name))
    here = Tree.read(Paths(target, (name for name in files if (target / name).is_file()), "download")).files
    doubtful = {
        name: file
        for name, file in files.items()
        if not (name in here and receipts.vouch_for(name, here[name].md5, file))
    }
    wanted = {}
    for name, file in store.look_up(folder, doubtful).items():
        if file.unfinished:
            raise ReconcileError(f"the upload of {name} was cut off", "Apply the profile that uploads it.")
        if name in here and here[name].md5 == file.md5:
            receipts.add(name, here[name].md5, file)
        else:
            wanted[name] = file
    return wanted


def _fetch(store: Store, drafts: Mapping[str, "_Draft"]) -> None:
    def receive(part: Range, content: bytes, etag: str) -> None:
        drafts[part.name].receive(part, content, etag)

    def small_files() -> Iterator[Range]:
        for name, draft in drafts.items():
            if draft.remote.size <= PIECE_BYTES:
                yield from draft.begin(name)

    def fetch_large(name: str) -> None:
        ranges = drafts[name].begin(name)
        lanes = min(len(large), _LARGE_FILES_AT_ONCE)
        step = _RANGES_PER_ROUND // lanes
        for first in range(0, len(ranges), step):
            store.fetch(ranges[first : first + step], receive, _RANGES_AT_ONCE // lanes)

    store.fetch(small_files(), receive, _SMALL_FILES_AT_ONCE)
    large = [name for name, draft in drafts.items() if draft.remote.size > PIECE_BYTES]
    parallel_map(fetch_large, large, _LARGE_FILES_AT_ONCE)


class _Draft:
    """A file on its way. It grows in order beside its place, so its length says where to resume."""

    def __init__(self, name: str, remote: RemoteFile, path: Path, meter: Meter, receipts: _Receipts) -> None:
        self.remote = remote
        self._name, self._path, self._meter, self._receipts = name, path, meter, receipts
        self._stem = f".{_short_hash(path.name)}"
        self._partial = path.with_name(f"{self._stem}.{_short_hash(remote.etag)}.partial")
        self._digest = hashlib.md5(usedforsecurity=False)
        self._length = 0
        self._early: dict[int, bytes] = {}

    def begin(self, remote_name: str) -> list[Range]:
        """The ranges that are still to come."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        size = self.remote.size
        if size > PIECE_BYTES:
            self._resume()
        if self._length == size:
            self._append(b"")
        return [Range(remote_name, at, min(at + PIECE_BYTES, size)) for at in range(self._length, size, PIECE_BYTES)]

    def receive(self, part: Range, content: bytes, etag: str) -> None:
        if etag != self.remote.etag or len(content) != part.end - part.start:
            raise self._discard(f"{self._name} changed on its way", "Run the same command again once it is at rest.")
        self._early[part.start] = content
        while self._length in self._early:
            self._append(self._early.pop(self._length))

    def _resume(self) -> None:
        for partial in self._path.parent.glob(f"{self._stem}.*.partial"):
            if partial != self._partial or partial.is_symlink() or partial.stat().st_size > self.remote.size:
                partial.unlink()
        with suppress(FileNotFoundError), self._partial.open("rb") as stream:
            while chunk := stream.read(PIECE_BYTES):
                self._digest.update(chunk)
                self._length += len(chunk)
        self._meter.skip(self._length)

    def _append(self, content: bytes) -> None:
        if not self._length:
            self._partial.unlink(missing_ok=True)
        with self._partial.open("r+b" if self._length else "xb") as stream:
            stream.seek(self._length)
            stream.write(content)
        self._digest.update(content)
        self._length += len(content)
        if is_whole := self._length == self.remote.size:
            self._finish()
        self._meter.advance(len(content), files=is_whole)

    def _finish(self) -> None:
        md5 = self._digest.digest()
        if self.remote.md5 not in (None, md5):
            hint = "Run the same command again. If that fails too, the file was edited after its hash was stored."
            raise self._discard(f"{self._name} does not match the hash that is stored with it", hint)
        self._partial.replace(self._path)
        self._receipts.add(self._name, md5, self.remote)

    def _discard(self, message: str, hint: str) -> ReconcileError:
        self._partial.unlink(missing_ok=True)
        return ReconcileError(message, hint)


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]


def _inside(target: Path, name: str) -> Path:
    path = target.joinpath(*name.split("/"))
    if climbs_out(name) or not path.parent.resolve().is_relative_to(target):
        raise ReconcileError(f"the remote file {name!r} would land outside {target}", "Nothing was downloaded.")
    if not {"", "."}.isdisjoint(name.split("/")):
        raise ReconcileError(f"the remote file {name!r} has a name that no local file can", "Nothing was downloaded.")
    return path


def _remove_stale(target: Path, name: str, receipt: str) -> None:
    with suppress(OSError, ReconcileError):
        path = _inside(target, name)
        if path.is_file() and receipt.startswith(LocalFile.read(path).md5.hex()):
            path.unlink()
            for parent in path.relative_to(target).parents[:-1]:
                (target / parent).rmdir()
