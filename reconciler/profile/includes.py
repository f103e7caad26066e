"""Loads the files that a profile names: CLI v2 files by `file:`, and conda files."""

import re
from functools import partial
from pathlib import Path

from reconciler.profile import paths, scalars
from reconciler.profile.findings import Findings
from reconciler.profile.model import SERVERLESS, KeyPath
from reconciler.profile.nodes import Mark, Node
from reconciler.profile.overlays import merge
from reconciler.profile.places import ANY, COMPONENTS, JOB_CLUSTERS, JOB_ENVIRONMENTS, rewrite
from reconciler.profile.reader import Reader
from reconciler.profile.schema import SECTIONS, entry_schema
from reconciler.profile.variables import Variables

_BARE_NAME = re.compile(r"[A-Za-z][\w-]*")


class Includes:
    def __init__(self, reader: Reader, variables: Variables, findings: Findings) -> None:
        self._reader = reader
        self._variables = variables
        self._findings = findings
        self.definitions: list[Path] = []
        """The CLI v2 files that were loaded."""

    def load_entry_files(self, root: Node) -> Node:
        root = rewrite(root, ("workspace",), self._entry)
        for section in SECTIONS:
            if "file" in entry_schema(section)["properties"]:
                root = rewrite(root, (section, ANY), self._entry)
        root = rewrite(root, ("schedules", ANY), partial(self._scheduled_job, root.get("jobs")))
        for pattern in COMPONENTS:
            root = rewrite(root, pattern, self._component)
        for pattern in JOB_ENVIRONMENTS:
            root = rewrite(root, pattern, self._job_environment)
        return root

    def load_conda_files(self, root: Node) -> Node:
        """Comes after substitution, since a conda file belongs to conda and is taken as it is."""
        for pattern in (("environments", ANY), *JOB_ENVIRONMENTS):
            root = rewrite(root, (*pattern, "conda_file"), self._conda)
        return root

    def _entry(self, entry: Node, path: KeyPath) -> Node:
        if (file := entry.get("file")) is None:
            return entry
        content = self._read(self._variables.substitute(file, path), path, "file")
        if content and (nested := content.get("file")):
            hint = "Name that file in the profile, and put what differs beside it."
            content = self._findings.reject(nested, path, "a file loaded by `file` cannot load another", hint)
        if content is None or content.is_invalid:
            return entry.holding(Mark.INVALID)
        return entry.holding(merge(content.without("$schema"), entry.without("file"), self._findings).value)

    def _job_environment(self, environment: Node, path: KeyPath) -> Node:
        if isinstance(environment.value, str) and environment.value.startswith("file:"):
            environment = environment.holding({"file": _without_scheme(environment)})
        return self._entry(environment, path)

    def _component(self, component: Node, path: KeyPath) -> Node:
        if not isinstance(component.value, str) or component.value.startswith("azureml:"):
            return component
        return self._entry(component.holding({"file": _without_scheme(component)}), path)

    def _scheduled_job(self, jobs: Node | None, schedule: Node, path: KeyPath) -> Node:
        """CLI v2 gives `create_job` as a file, as a job, or as a file under `job` with what differs from it."""
        if (job := schedule.get("create_job")) is None:
            return schedule
        if jobs and isinstance(job.value, str) and job.value in jobs.children and not schedule.get("job"):
            return schedule.without("create_job").having("job", job)
        job = job if isinstance(job.value, dict) else job.holding({"job": job})
        if (file := job.get("job")) and str(file.value).startswith("azureml:"):
            message = "create_job cannot be a past run"
            job = self._findings.reject(file, path, message, "Name the job's file, or a job of this profile.")
        elif file:
            job = self._entry(job.without("job").having("file", _without_scheme(file)), (*path, "create_job"))
        # Each firing gets a name of its own.
        return schedule.having("create_job", job.without("name") if isinstance(job.value, dict) else job)

    def _conda(self, conda: Node, path: KeyPath) -> Node:
        if not isinstance(conda.value, str | dict):
            return conda
        content = conda if isinstance(conda.value, dict) else self._read(conda, path, "conda_file")
        if content is None:
            return conda.holding(Mark.INVALID)
        dependencies = content.get("dependencies")
        if dependencies is None or not isinstance(dependencies.value, list):
            hint = "List the packages under `dependencies:`, each after a dash."
            return self._findings.reject(dependencies or content, path, "conda needs a list of dependencies", hint)
        return conda.holding(content.value)

    def _read(self, file: Node, path: KeyPath, key: str) -> Node | None:
        """The map in the file that a node names."""
        if file.is_invalid:
            return None
        try:
            if not isinstance(file.value, str):
                raise scalars.Misfit("must be the path of one file", f"Write it like `{key}: folder/name.yml`.")
            location = scalars.local_path(file.value, file.folder)
            if not paths.exists(location):
                raise scalars.Misfit(f"'{paths.shown(location)}' does not exist", paths.missing_hint(location))
            if not paths.is_file(location):
                raise scalars.Misfit(f"'{paths.shown(location)}' is not a file", "Name a YAML file.")
        except scalars.Misfit as misfit:
            self._findings.error(file.position, path, f"{key} {misfit.complaint}", misfit.hint)
            return None
        content = self._reader.read(location, file.position)
        if key == "file":
            self.definitions.append(location)
        if content and not isinstance(content.value, dict):
            message = f"{key} '{paths.shown(location)}' {'is empty' if content.is_null else 'is not a YAML map'}"
            kind = "a conda environment, with its dependencies" if key == "conda_file" else "one CLI v2 definition"
            self._findings.error(file.position, path, message, f"It must hold {kind}.")
            return None
        return content


def prefix_clusters(root: Node) -> Node:
    """A CLI v2 file names a cluster that exists without `azureml:`, which a profile needs."""
    keys = declared.children if (declared := root.get("compute")) else {}

    def prefixed(cluster: Node, _: KeyPath) -> Node:
        word = cluster.value
        is_bare = isinstance(word, str) and _BARE_NAME.fullmatch(word) and word not in keys and word != SERVERLESS
        return (
            cluster.holding(f"azureml:{word}") if is_bare and cluster.position.file != root.position.file else cluster
        )

    for pattern in JOB_CLUSTERS:
        root = rewrite(root, pattern, prefixed)
    return root


def _without_scheme(file: Node) -> Node:
    return file.holding(file.value.removeprefix("file:")) if isinstance(file.value, str) else file
