"""Subscriptions that say no. Each case works, or fails with its cause and the command that mends it."""

import pytest

from tests.support.portal import writes
from tests.support.project import CLUSTER, actions, messages

KEYLESS = {
    "workspace": {"system_datastores_auth_mode": "identity"},
    "storage_accounts": {"stdata": {"allow_shared_key_access": False}},
    "containers": {"images": {"account_name": "stdata"}},
    "shares": {"results": {"account_name": "stdata"}},
    "datastores": {
        "images": {"account_name": "stdata", "container_name": "images"},
        "results": {"account_name": "stdata", "file_share_name": "results"},
    },
    "compute": {"gpu": {**CLUSTER, "identity": {"type": "system_assigned"}}},
    "uploads": {
        "scans": {"source": "data", "datastore": "images", "path": "scans"},
        "notes": {"source": "data", "datastore": "results", "path": "notes"},
    },
    "roles": {
        "my_workspace": {"principal": "me", "role": "Storage Blob Data Contributor", "scope": "workspace.storage"},
        "my_images": {"principal": "me", "role": "Storage Blob Data Contributor", "scope": "containers.images"},
        "my_results": {
            "principal": "me",
            "role": "Storage File Data Privileged Contributor",
            "scope": "shares.results",
        },
        "gpu_reads": {
            "principal": "compute.gpu",
            "role": "Storage Blob Data Reader",
            "scope": "storage_accounts.stdata",
        },
        "gpu_writes": {
            "principal": "compute.gpu",
            "role": "Storage Blob Data Contributor",
            "scope": "workspace.storage_account",
        },
    },
}


@pytest.fixture
def keyless(project, sandbox, monkeypatch):
    monkeypatch.setenv("RECONCILE_ROLE_WAIT_SECONDS", "0")
    sandbox.configure(shared_keys_denied=True)
    project.write({"data/a.txt": "one", "src/train.sh": "cp $1/a.txt $2"})
    project.declare(**KEYLESS)
    project.declare_job(
        "sh train.sh ${{inputs.scans}} ${{outputs.model}}",
        code="src",
        inputs={"scans": {"path": "azureml://datastores/images/paths/scans"}},
        outputs={"model": {"type": "uri_folder"}},
        download={"model": "out"},
    )


def errors(applied):
    return [(error["message"], error["hint"]) for error in applied["result"]["errors"]]


def test_a_keyless_profile_works_from_nothing_and_again_after_its_cluster_is_replaced(project, sandbox, keyless):
    applied = project.converge()
    assert applied["result"]["warnings"] == []
    assert project.read("out") == {"a.txt": "one"}
    assert [
        request for request in sandbox.requests() if "/listKeys" in request.path or "/listSecrets" in request.path
    ] == []

    project.write({"data/a.txt": "two"})
    project.declare(compute={"gpu": {"tier": "low_priority"}})
    applied = project.converge("--yes")
    roles = {
        change["address"]: change["reason"] for change in applied["changes"] if change["address"].startswith("roles")
    }
    assert roles == dict.fromkeys(["roles.gpu_reads", "roles.gpu_writes"], "compute.gpu gets a new identity")
    assert project.read("out") == {"a.txt": "two"}


def test_roles_that_take_a_while_to_arrive_are_waited_for(project, sandbox, keyless):
    sandbox.configure(role_delay_seconds=3)
    project.variables = {"RECONCILE_ROLE_WAIT_SECONDS": "3"}
    assert project.apply()["result"]["warnings"] == []
    assert project.read("out") == {"a.txt": "one"}
    assert any(request.status == 403 and ".blob." in request.host for request in sandbox.requests())


def test_a_job_without_its_role_fails_on_its_mount(project, keyless):
    project.declare(roles={"gpu_reads": None})
    (job,) = project.apply(code=3)["result"]["jobs"]
    assert "AuthorizationPermissionMismatch" in job["note"]


def test_a_role_that_is_inherited_is_not_assigned_again_and_an_unknown_one_is_named(project, sandbox):
    project.apply()
    project.declare(
        roles={"mine": {"principal": sandbox.object_id.upper(), "role": "Owner", "scope": "workspace.vault"}}
    )
    assert project.plan()["changes"] == []

    project.declare(roles={"mine": {"role": "Key Vault Secret Officer"}})
    (error,) = project.plan(code=1)["errors"]
    assert error["hint"] == "Did you mean 'Key Vault Secrets Officer'?"


def test_a_contributor_is_told_who_can_assign_a_role(project, portal, sandbox):
    project.login = sandbox.add_principal([("Contributor", portal.subscription)])
    project.declare(
        roles={"mine": {"principal": "me", "role": "Storage Blob Data Reader", "scope": "workspace.storage"}}
    )
    ((message, _),) = errors(project.apply(code=1))
    assert message.endswith("that needs the role Role Based Access Control Administrator")


def test_rights_on_one_resource_group_are_enough(project, portal, sandbox):
    portal.call("PUT", portal.group, {"location": "westeurope"})
    project.login = sandbox.add_principal([("Owner", portal.group)])
    project.write({"data/a.txt": "one"})
    project.declare(
        storage_accounts={"stdata": {}},
        containers={"images": {"account_name": "stdata"}},
        datastores={"images": {"account_name": "stdata", "container_name": "images"}},
        roles={"mine": {"principal": "me", "role": "Storage Blob Data Contributor", "scope": "containers.images"}},
        uploads={"scans": {"source": "data", "datastore": "images"}},
    )
    project.declare_job()
    assert project.converge()["result"]["jobs"][0]["status"] == "Completed"


def test_the_reader_roles_are_enough_for_a_whole_plan(project, portal, sandbox, keyless):
    mine = {name: {"principal": sandbox.object_id} for name in KEYLESS["roles"] if name.startswith("my_")}
    project.declare(roles=mine)
    project.apply()
    project.write({"data/a.txt": "two"})
    readers = ("Reader", "Storage Blob Data Reader", "Storage File Data Privileged Reader")
    project.login = sandbox.add_principal([(role, portal.group) for role in readers])

    plan = project.plan()

    assert actions(plan) == {"uploads.scans": "upload", "uploads.notes": "upload", "jobs.train": "submit"}
    assert (plan["unchecked"], plan["warnings"]) == ([], [])


def test_a_provider_is_registered_on_first_use_or_the_command_is_given(project, portal, sandbox):
    sandbox.configure(unregistered_providers=["Microsoft.MachineLearningServices", "Microsoft.KeyVault"])
    portal.call("PUT", portal.group, {"location": "westeurope"})
    project.login = sandbox.add_principal([("Contributor", portal.group)])
    ((message, hint),) = errors(project.apply(code=1))
    assert message == "the subscription is not registered for Microsoft.KeyVault, and you may not register it"
    assert hint.endswith(
        f"az provider register --namespace Microsoft.KeyVault --subscription {sandbox.subscription_id}"
    )

    project.login = None
    assert actions(project.converge()) == {"workspace": "create"}


def test_a_policy_denial_names_the_rule_and_the_way_to_comply(project, sandbox):
    sandbox.configure(shared_keys_denied=True)
    ((message, hint),) = errors(project.apply(code=1))
    assert message.startswith("Azure answered 403 RequestDisallowedByPolicy")
    assert "az policy assignment show --name " in hint
    assert "`system_datastores_auth_mode: identity`" in hint


def test_a_soft_deleted_workspace_is_neither_retried_nor_purged(project, portal, sandbox):
    project.apply()
    portal.call("DELETE", portal.workspace)
    sandbox.clear_requests()

    ((message, hint),) = errors(project.apply(code=1))

    assert "soft-deleted" in message.lower()
    assert hint.startswith("Recover mlw-test, or delete it for good, in the Azure portal")
    assert [(request.method, request.status) for request in writes(sandbox)] == [("PUT", 400)]


@pytest.mark.parametrize("rights", ["on the subscription", "on the group"])
def test_a_soft_deleted_vault_is_named_with_its_commands(project, portal, sandbox, rights):
    project.apply()
    vault = portal.get(portal.workspace)["properties"]["keyVault"]
    portal.call("DELETE", portal.workspace, forceToPurge="true")
    portal.call("DELETE", vault)
    if rights == "on the group":
        project.login = sandbox.add_principal([("Contributor", portal.group)])

    applied = project.apply(code=1)

    (error,) = applied["errors"] if rights == "on the subscription" else applied["result"]["errors"]
    assert f"`az keyvault recover --name {vault.rpartition('/')[2]}`" in error["hint"]


def test_a_taken_account_name_fails_in_the_plan(project, portal, sandbox):
    portal.create_account("stdata", subscription=sandbox.other_subscription_id)
    project.declare(storage_accounts={"stdata": {}})
    assert messages(project.plan(code=1)["errors"]) == ["the name stdata is taken elsewhere in Azure"]


@pytest.mark.parametrize("headers", [{"Retry-After": "1"}, {}], ids=["with Retry-After", "without"])
def test_throttling_is_waited_out(project, sandbox, headers):
    project.declare(
        containers={"images": {}}, datastores={"images": {"container_name": "images", "auth": "account_key"}}
    )
    for method, path in [("GET", "/datastores/images"), ("PUT", "/containers/images"), ("POST", "/listKeys")]:
        sandbox.inject(method, path, status=429, code="TooManyRequests", headers=headers)
    project.converge()
    assert sorted(request.method for request in sandbox.requests() if request.status == 429) == ["GET", "POST", "PUT"]
