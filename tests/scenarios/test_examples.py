"""The profiles that ship with the project, run as a user runs them."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.project import CHECKOUT, RECONCILE, actions, changed_fields

DRIFT = """
import os
from azure.ai.ml import MLClient
from azure.identity import EnvironmentCredential

subscription = os.environ["AZURE_SUBSCRIPTION_ID"]
client = MLClient(EnvironmentCredential(), subscription, "rg-quickstart", "mlw-quickstart", enable_telemetry=False)
cluster = client.compute.get("gpu")
cluster.max_instances = 6
client.compute.begin_update(cluster).result()
"""


@pytest.fixture
def examples(project):
    shutil.copytree(CHECKOUT / "profiles", project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out"))
    return project


def in_sandbox(*command):
    return subprocess.run([*RECONCILE, "sandbox", "exec", "--", *command], capture_output=True, text=True)


def test_the_quickstart_trains_once_for_a_plain_contributor(examples, portal, sandbox):
    examples.path = examples.root / "quickstart.yaml"
    examples.login = sandbox.add_principal([("Contributor", portal.subscription)])

    first = examples.run("apply")
    assert first.code == 0, first.err
    assert "train | epoch 40" in first.err
    assert set(json.loads(examples.read("out/model")["model.json"])) == {"hidden", "output"}

    second = examples.run("apply")
    assert second.code == 0
    assert second.out.endswith("No changes. 10 unchanged.\n")
    assert "epoch" not in second.err


def test_under_sandbox_exec_a_plain_sdk_script_causes_drift(examples):
    examples.path = examples.root / "quickstart.yaml"
    applied = in_sandbox(*RECONCILE, "apply", str(examples.path), "--only", "compute.gpu")
    assert applied.returncode == 0, applied.stderr
    assert "with a service principal's secret" in applied.stderr

    drifted = in_sandbox(sys.executable, "-c", DRIFT)
    assert drifted.returncode == 0, drifted.stderr

    assert changed_fields(examples.plan("--only", "compute.gpu")) == {"max_instances": (6, 1)}


def test_sandbox_exec_exits_as_its_command_does_and_reset_empties_it(project):
    assert in_sandbox(sys.executable, "-c", "raise SystemExit(9)").returncode == 9
    assert "cannot run no-such-program" in in_sandbox("no-such-program").stderr
    project.apply()
    subprocess.run([*RECONCILE, "sandbox", "reset"], check=True)
    assert actions(project.plan()) == {"resource_group": "create", "workspace": "create"}


@pytest.mark.parametrize(("overlay", "nodes", "processes"), [("dev", 2, 1), ("prod", 4, 8)])
def test_the_multi_node_profile_is_submitted_as_its_overlay_says(examples, portal, overlay, nodes, processes):
    examples.path = examples.root / "multi-node.yaml"
    # Its training needs GPUs, which the sandbox has not.
    examples.write({"multi-node/data/cat/1.jpg": "picture", "multi-node/src/train.py": ""})
    portal.workspace = portal.workspace.replace("test", f"classifier-{overlay}")

    examples.apply("--overlay", overlay)

    (job,) = portal.jobs().values()
    assert (job["resources"]["instanceCount"], job["distribution"]["processCountPerInstance"]) == (nodes, processes)
    assert examples.plan("--overlay", overlay)["changes"] == []


@pytest.mark.parametrize("origin", ["wheel", "git URL"])
def test_installed_outside_the_checkout_it_runs_a_profile(project, tmp_path, origin):
    """Offline: the dependencies are those of this environment, and only the package itself is built and installed."""
    source = tmp_path / "source"
    for folder in ("reconciler", "schemas"):
        shutil.copytree(CHECKOUT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / file, source)
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    if origin == "wheel":
        subprocess.run([*pip, "wheel", *offline, "--wheel-dir", tmp_path, source], check=True)
        (requirement,) = tmp_path.glob("aml_reconciler-*.whl")
    else:
        for command in (["init"], ["add", "."], ["commit", "-m", "all"]):
            project.git("-C", str(source), *command)
        requirement = f"git+{source.as_uri()}"
    venv.create(home := tmp_path / "venv")
    packages, scripts = (Path(sysconfig.get_path(name, "venv", {"base": home})) for name in ("purelib", "scripts"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run(
        [scripts / "python", *pip[1:], "install", "--ignore-installed", "--no-compile", *offline, requirement],
        check=True,
    )
    shutil.rmtree(source)

    done = subprocess.run([scripts / "reconcile", "apply", project.path, "--sandbox"], capture_output=True, text=True)

    assert done.stdout.endswith("Applied: 2 created.\n"), done.stderr
    assert (packages / "reconciler/py.typed").exists()
    assert (packages / "reconciler/schemas/plan.schema.json").exists()
    subprocess.run([scripts / "reconcile", "init", tmp_path / "new", "--ci", "github"], check=True)


def test_the_live_target_passes_in_the_sandbox_and_leaves_nothing(portal):
    done = in_sandbox(
        "make", "--directory", str(CHECKOUT), "test-live", f"BIN={Path(sys.executable).parent}", "INSTALLED="
    )
    assert re.search(r"^=+ \d+ passed", done.stdout, re.MULTILINE), done.stdout + done.stderr
    assert done.returncode == 0
    assert portal.call("GET", f"{portal.subscription}/resourceGroups")["value"] == []
