"""What a job writes must not be taken for, or removed as, what an upload sends."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from reconciler.profile.checks.common import stored_outputs
from reconciler.profile.draft import Draft
from reconciler.profile.model import Entry
from reconciler.profile.scalars import MOST_PATH_STEPS


def check(draft: Draft) -> None:
    deleting = {
        (it.fields["datastore"].lower(), *PurePosixPath(it.fields["path"]).parts): it
        for it in draft.section("uploads")
        if it.fields.get("delete") and "datastore" in it.fields
    }
    readers: dict[Path, list[Entry]] = {}
    for section, key in (("uploads", "source"), ("data", "path")):
        for entry in draft.section(section):
            if isinstance(source := entry.fields.get(key), Path):
                readers.setdefault(source, []).append(entry)
    for job in draft.job_parts():
        _check_outputs(draft, job, deleting)
        if "download" in job.fields:
            _check_downloads(draft, job, readers)


def _check_outputs(draft: Draft, job: Entry, deleting: Mapping[tuple[str, ...], Entry]) -> None:
    for name, written in stored_outputs(job):
        place = (written.datastore.lower(), *written.path.split("/", MOST_PATH_STEPS))
        for upload in filter(None, (deleting.get(place[: end + 1]) for end in range(len(place)))):
            message = f"{upload.address} would delete outputs.{name}, which its source lacks"
            draft.error(job, ("outputs", name, "path"), message, "Write outside the upload's path.")


def _check_downloads(draft: Draft, job: Entry, readers: Mapping[Path, list[Entry]]) -> None:
    inputs = (value for part in job.parts() for value in part.fields.get("inputs", {}).values())
    own = {value.get("path") for value in inputs if isinstance(value, dict)}
    for name, folder in job.fields["download"].items():
        for source in (folder, *folder.parents):
            for reader in (*readers.get(source, ()), *([job] if source in own else [])):
                if _takes(reader, folder.relative_to(source)):
                    message = f"download.{name} lands in the data of {reader.address}, so each run would change that"
                    draft.error(job, ("download", name), message, "Download to a folder outside it.")


def _takes(reader: Entry, folder: Path) -> bool:
    from reconciler.sync.walk import Filter

    return Filter((), reader.fields.get("exclude", ())).admits(f"{folder.as_posix()}/file")
