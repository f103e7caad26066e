"""The pipeline that plans pull requests and applies merges, for one profile with its overlays."""

import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from reconciler.errors import ReconcileError
from reconciler.git import default_branch, root_of
from reconciler.profile import Profile
from reconciler.scaffold.files import template
from reconciler.scaffold.origin import DISTRIBUTION, install_source

_FOLDERS = {"github": ".github/workflows", "azure-pipelines": ".azure-pipelines"}
# What a repository or pipeline variable of this name is called in each system's YAML.
_SOURCE_VARIABLES = {"github": "${{ vars.RECONCILE_SOURCE }}", "azure-pipelines": "$(RECONCILE_SOURCE)"}


@dataclass(frozen=True)
class Pipeline:
    path: Path
    text: str
    branch: str
    source: str | None
    """What it installs reconcile from. None: from what the variable RECONCILE_SOURCE says."""


def pipeline_for(profile: Profile, path: Path, system: str) -> Pipeline:
    """`path` is the profile's, with no link to it followed: the pipeline belongs to the repository that names it."""
    folder = path.parent.resolve()
    root = root_of(folder) or folder
    branch = _plain("the branch", default_branch(root) or "main")
    relative = _plain("the path", (folder / path.name).relative_to(root).as_posix())
    overlays = [_plain("the overlay", overlay) for overlay in profile.overlays]
    name = re.sub(r"[^\w.-]+", "-", "-".join(["reconcile", profile.name, *overlays]))
    arguments = [f"./{relative}" if relative.startswith("-") else relative]
    arguments += [word for overlay in overlays for word in ("--overlay", overlay)]
    jobs = profile.section("jobs")
    triggered = [job.address for job in jobs if job.fields.get("rerun_on")]
    timed = triggered or [job.address for job in jobs[:1]] or ["jobs.train"]
    source = install_source()
    text = template(
        f"pipelines/{system}.yml",
        name=name,
        branch=json.dumps(branch, ensure_ascii=False),
        profile=shlex.join(arguments),
        path=json.dumps(relative, ensure_ascii=False),
        overlays=json.dumps(overlays, ensure_ascii=False),
        distribution=DISTRIBUTION,
        source=source or _SOURCE_VARIABLES[system],
        timer="" if triggered else "# ",
        triggered=shlex.join(word for address in timed for word in ("--only", _plain("the job", address))),
    )
    return Pipeline(root / _FOLDERS[system] / f"{name}.yml", text, branch, source)


def _plain(noun: str, text: str) -> str:
    """YAML, the CI system and the shell each read a pipeline, and no quoting holds for all three."""
    if not re.fullmatch(r"[\w ./@=,-]+", text):
        hint = "Rename it, with letters, digits, spaces and . / @ = , _ - only."
        raise ReconcileError(f"{noun} {text!r} cannot be written into a pipeline", hint)
    return text
