"""The repository and the commit that a profile comes from."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from reconciler.programs import installed
from reconciler.untrusted import repository_of

_SECONDS = 20


@dataclass(frozen=True)
class Checkout:
    commit: str
    branch: str | None
    dirty: bool


def checkout_of(folder: Path) -> Checkout | None:
    """None outside a repository, before its first commit, or without git."""
    status = _git(folder, "status", "--porcelain=v2", "--branch", "--untracked-files=no")
    if status is None or status.returncode:
        return None
    lines = status.stdout.decode(errors="replace").splitlines()
    headers = dict(line[2:].split(" ", 1) for line in lines if line.startswith("# "))
    if headers["branch.oid"] == "(initial)":
        return None
    branch = None if headers["branch.head"] == "(detached)" else headers["branch.head"]
    return Checkout(headers["branch.oid"], branch, dirty=len(lines) > len(headers))


def is_ancestor(folder: Path, older: str, newer: str) -> bool | None:
    """None where this clone lacks one of the commits."""
    if not all(re.fullmatch("[0-9a-f]{40,64}", commit) for commit in (older, newer)):
        return None
    answer = _git(folder, "merge-base", "--is-ancestor", older, newer)
    return {0: True, 1: False}.get(answer.returncode) if answer else None


def root_of(folder: Path) -> Path | None:
    root = _printed(folder, "rev-parse", "--show-toplevel")
    return Path(root).resolve() if root else None


def default_branch(folder: Path) -> str | None:
    """The remote's, else one of the usual two, else the one checked out."""
    if remote := _printed(folder, "symbolic-ref", "refs/remotes/origin/HEAD"):
        return remote.removeprefix("refs/remotes/origin/")
    usual = (name for name in ("main", "master") if _printed(folder, "rev-parse", "--verify", f"refs/heads/{name}"))
    return next(usual, None) or _printed(folder, "branch", "--show-current")


def _printed(folder: Path, *arguments: str) -> str | None:
    answer = _git(folder, *arguments)
    return os.fsdecode(answer.stdout).rstrip("\r\n") or None if answer and not answer.returncode else None


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes] | None:
    # From the top: git would take a committed folder with a HEAD for a repository, and run what its config names.
    git, top = installed("git"), repository_of(folder.resolve())
    if git is None or top is None:
        return None
    command = [git, "--no-optional-locks", "-c", "core.fsmonitor=", *arguments]
    try:
        return subprocess.run(command, cwd=top, capture_output=True, timeout=_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
