"""Unpacks a zip or tar file that anyone may have made."""

import errno
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import IO

from reconciler.errors import ReconcileError
from reconciler.sync.names import climbs_out
from reconciler.wording import size

MOST_ENTRIES = 5_000_000
# Data compresses tenfold at best. Far beyond that, an archive is built to fill the disk.
MOST_EXPANSION, ALWAYS_ALLOWED_BYTES = 200, 256 * 2**20
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    RuntimeError,
    ValueError,
)


def extract(archive: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    limit = min(max(ALWAYS_ALLOWED_BYTES, MOST_EXPANSION * archive.stat().st_size), shutil.disk_usage(folder).free)
    total = 0
    try:
        for number, (name, length, content) in enumerate(_files(archive), 1):
            # Both libraries stop at the length that an entry declares.
            if (total := total + length) > limit or number > MOST_ENTRIES:
                message = f"the archive unpacks to more than {size(limit)} or {MOST_ENTRIES:,} files"
                raise ReconcileError(message, "If that is meant, unpack it yourself and upload the folder.")
            path = _inside(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
    except (*_DAMAGE, OSError) as error:
        # bz2 and gzip report damage without a number, and a wrong offset makes a seek invalid. The rest is the disk's.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        cause = str(error).partition("\n")[0].rstrip(":") or "it ends early"
        raise ReconcileError(f"it is not a zip or tar file that can be read: {cause}", "Check `extract`.") from None


def _files(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    # A tar that ends with a zip inside it passes for a zip, so the tar is asked first.
    if not tarfile.is_tarfile(archive) and zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if stat.S_ISLNK(entry.external_attr >> 16):
                    raise _not_a_file(entry.filename)
                if not entry.filename.endswith(("/", "\\")):
                    with zipped.open(entry) as content:
                        yield entry.filename, entry.file_size, content
        return
    with tarfile.open(archive) as tarred:
        for member in tarred:
            if member.isfile() and (stream := tarred.extractfile(member)):
                yield member.name, member.size, stream
            elif not member.isdir():
                raise _not_a_file(member.name)


def _not_a_file(name: str) -> ReconcileError:
    return ReconcileError(f"the archive's {name} is a link or a device", "Unpack it yourself and upload the folder.")


def _inside(folder: Path, name: str) -> Path:
    parts = PureWindowsPath(name).parts  # A zip from Windows may have backslashes.
    if climbs_out(name) or not parts:
        raise ReconcileError(f"the archive's {name} would land outside its folder", "Nothing was uploaded.")
    return folder.joinpath(*parts)
