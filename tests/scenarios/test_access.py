"""What callers with few rights get."""

import pytest

from tests.support.portal import writes
from tests.support.project import CLUSTER, actions, messages


@pytest.fixture
def data(project):
    project.write({"data/a.txt": "one"})
    project.declare(
        containers={"images": {}},
        datastores={"images": {"container_name": "images", "auth": "account_key"}},
        compute={"gpu": CLUSTER},
        uploads={"scans": {"source": "data", "datastore": "images"}},
    )


def test_a_403_names_the_missing_role_and_is_never_a_create(project, portal, sandbox, data):
    project.apply()
    project.login = sandbox.add_principal()

    plan = project.plan(code=1)

    assert plan["changes"] == []
    errors = {error["address"]: error for error in plan["errors"]}
    assert errors["compute.gpu"]["message"] == (
        "you may not perform Microsoft.MachineLearningServices/workspaces/computes/read: that needs the role Reader"
    )
    assert errors["workspace"]["hint"] == (
        "An owner can grant it: az role assignment create "
        f"--assignee {project.login.object_id} --role Reader --scope {portal.group}"
    )


def test_a_reader_can_plan_and_what_it_may_not_read_is_unchecked(project, portal, sandbox, data):
    project.apply()
    project.declare(compute={"gpu": {"max_instances": 3}})
    project.login = sandbox.add_principal([("Reader", portal.group)])

    plan = project.plan()
    assert actions(plan) == {"compute.gpu": "update"}
    unchecked = [problem["address"] for problem in plan["unchecked"]]
    assert unchecked == ["datastores.images", "uploads.scans", None, "compute.gpu"]
    assert "uploads.scans" not in plan["unchanged"]

    errors = {error["address"]: error["message"] for error in project.apply(code=1)["result"]["errors"]}
    assert errors["compute.gpu"].endswith("computes/write: that needs the role AzureML Compute Operator")
    assert errors["uploads.scans"].endswith("that needs the role Storage Blob Data Reader")


def test_an_upload_that_the_plan_could_not_check_is_reported_once_done(project, data):
    project.declare(datastores={"images": {"auth": "identity"}})
    project.apply(code=1)
    project.declare(
        roles={"mine": {"principal": "me", "role": "Storage Blob Data Contributor", "scope": "containers.images"}}
    )

    applied = project.apply()

    assert "uploads.scans" in [problem["address"] for problem in applied["unchecked"]]
    steps = {step["address"]: step["action"] for step in applied["result"]["steps"]}
    assert steps == {"roles.mine": "create", "uploads.scans": "upload"}


def test_a_keyless_datastore_needs_a_data_role_even_for_an_owner(project, portal, sandbox, data):
    project.declare(datastores={"images": {"auth": "identity"}})
    result = project.apply(code=1)["result"]
    assert messages(result["errors"])[0].endswith("that needs the role Storage Blob Data Contributor")
    assert result["errors"][0]["hint"].endswith(f"--scope {portal.own_account}")

    project.login = sandbox.add_principal(
        [("Contributor", portal.group), ("Storage Blob Data Contributor", portal.group)]
    )
    sandbox.clear_requests()
    assert actions(project.converge()) == {"uploads.scans": "upload"}
    assert [request for request in sandbox.requests() if request.method == "POST" and "/list" in request.path] == []


def test_a_token_that_may_only_read_is_helped_out_by_the_datastores_key(project, portal, sandbox, data):
    project.login = sandbox.add_principal(
        [("Contributor", portal.subscription), ("Storage Blob Data Reader", portal.subscription)]
    )
    project.converge()
    assert portal.blobs("images") == {"a.txt": "one"}


def test_plan_writes_nothing_and_neither_does_an_apply_without_changes(project, sandbox, data):
    project.plan()
    assert writes(sandbox) == []
    project.apply()
    sandbox.clear_requests()
    project.apply()
    assert writes(sandbox) == []
