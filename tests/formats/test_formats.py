"""What any release stored opens in this one, and what a newer one stored is refused or left alone."""

import gzip
import json
import shutil

import pytest

from reconciler import sandbox as sandboxes
from reconciler.sync.cache import CacheFile
from tests.formats.sample import SAMPLES, open_project, thaw
from tests.support.portal import Portal, writes
from tests.support.project import actions, changed_fields, messages

pytestmark = pytest.mark.parametrize(
    "sample", sorted(it for it in SAMPLES.iterdir() if it.is_dir()), ids=lambda it: it.name
)


@pytest.fixture
def project(sample, tmp_path, monkeypatch):
    thaw(sample, directory := tmp_path / "sandbox")
    monkeypatch.setenv("RECONCILE_SANDBOX_DIR", str(directory))
    project = open_project(sample, tmp_path / "project", sandboxes.connect())
    monkeypatch.chdir(project.root)
    yield project
    sandboxes.stop(directory)


def test_an_upgrade_changes_nothing_and_forgets_nothing(project, sample):
    applied = project.apply()

    assert applied["changes"] == [], "the profile, the sandbox's state, the versions and the fingerprints"
    assert [job["status"] for job in applied["jobs"]] == ["Completed"] * 3
    assert project.read("out") == {"model.txt": "trained with 3e-4\n"}
    assert {it["address"]: it["reason"].rpartition(", and ")[2] for it in applied["leftovers"]} == {
        "compute.dropped": "stays: it was declared under other overlays, which only --last-overlays former overrules",
        "compute.kept": "stays: it is protected",
    }, "the marks and the record"
    assert writes(project.sandbox) == []
    assert not any("readme.txt" in it.path for it in project.sandbox.requests()), "the manifest spares the look-up"

    project.path = shutil.copy(sample / "plan.json", project.root)
    saved = project.apply("--yes", "--no-wait")
    assert actions(saved) == {"jobs.train": "submit", "compute.dropped": "delete"}
    assert saved["changes"][0]["reason"].startswith("inputs.rate changed since train-")

    project.path = project.root / "profile.yaml"
    project.path.write_text(project.path.read_text().replace(", tags: {team: vision}", ""))
    assert changed_fields(project.plan("--only", "compute.gpu")) == {"tags.team": ("vision", None)}


def test_a_newer_manifest_is_not_trusted_and_a_newer_profile_is_refused(project):
    portal = Portal(project.sandbox)
    store = portal.container(portal.record_blob.container_name)
    (blob,) = store.list_blobs("reconcile/manifests/")
    files = json.loads(gzip.decompress(store.download_blob(blob).readall()))["files"]
    newer = {"format": 2, "files": {name: [etag, "00" * 16] for name, (etag, _) in files.items()}}
    store.upload_blob(blob.name, gzip.compress(json.dumps(newer).encode()), overwrite=True)
    assert project.plan()["changes"] == []

    project.path.write_text(project.path.read_text().replace("version: 1", "version: 2"))
    assert messages(project.plan(code=1)["errors"]) == [
        "the profile has format version '2', and this reconcile reads 1"
    ]


@pytest.mark.parametrize("topic", ["hashes", "downloads"])
def test_a_cache_is_read_and_a_newer_one_is_not_used(sample, topic):
    stored, cache = (sample / f"{topic}.cache").read_bytes(), CacheFile(topic, "anything")
    cache.write(b"")
    cache._path.write_bytes(stored)
    assert len(cache.read()) > 0 and stored.endswith(cache.read())

    cache._path.write_bytes(stored.replace(b"cache 2", b"cache 9", 1))
    assert cache.read() == b""
