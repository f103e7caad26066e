"""Accounts, containers, shares and the datastores that point at them."""

import pytest

from tests.support.project import actions, changed_fields, messages


@pytest.mark.parametrize("declared", ["nowhere", "as existing", "in another subscription"])
def test_storage_outside_the_workspaces_group_converges(project, portal, sandbox, declared):
    subscription = sandbox.other_subscription_id if declared == "in another subscription" else sandbox.subscription_id
    account = portal.create_account("stshared", "rg-data", subscription)
    project.write({"data/a.txt": "a"})
    project.declare(
        containers={"images": {"account_name": "stshared"}},
        datastores={"images": {"account_name": "stshared", "container_name": "images", "auth": "account_key"}},
        uploads={"scans": {"source": "data", "datastore": "images"}},
    )
    if declared != "nowhere":
        entry = {"existing": True, "resource_group": "rg-data", "subscription_id": subscription}
        project.declare(storage_accounts={"stshared": entry})

    project.converge()

    assert portal.blobs("images", account) == {"a.txt": "a"}
    assert portal.get(account)["tags"] == {}


def test_an_unknown_account_says_where_to_declare_it(project):
    project.declare(containers={"images": {"account_name": "sttypo"}})
    (error,) = project.plan(code=1)["errors"]
    assert error["message"] == "the storage account sttypo is not among those that you can see in this subscription"
    assert error["hint"].startswith("Declare it under storage_accounts")


def test_an_accounts_own_group_must_exist(project):
    project.declare(storage_accounts={"stdata": {"resource_group": "rg-typo"}})
    assert messages(project.plan(code=1)["errors"]) == ["its resource group rg-typo does not exist"]


def test_a_datastore_on_a_missing_container_says_where_to_declare_it(project):
    project.declare(datastores={"images": {"container_name": "images"}})
    (error,) = project.plan(code=1)["errors"]
    assert error["message"].startswith("the container images does not exist in stmlwtest")
    assert error["hint"] == "Declare it under containers."


def test_a_datastore_that_points_elsewhere_leaves_the_data_alone(project, portal):
    project.write({"data/a.txt": "a"})
    project.declare(
        containers={"old": {}, "new": {}},
        datastores={"images": {"container_name": "old", "auth": "account_key"}},
        uploads={"scans": {"source": "data", "datastore": "images"}},
    )
    project.apply()
    project.declare(datastores={"images": {"container_name": "new"}})

    assert actions(project.converge("--yes")) == {"datastores.images": "replace", "uploads.scans": "upload"}
    assert portal.blobs("old") == portal.blobs("new") == {"a.txt": "a"}


def test_an_undeclared_credential_survives_an_update_and_blocks_a_replacement(project, portal):
    project.declare(
        containers={"old": {}, "new": {}}, datastores={"images": {"container_name": "old", "auth": "account_key"}}
    )
    project.apply()

    project.declare(datastores={"images": {"auth": None, "description": "Scans"}})
    project.converge()
    assert portal.call("POST", "datastores/images/listSecrets")["key"] == portal.keys()[0]

    project.declare(datastores={"images": {"container_name": "new"}})
    assert messages(project.plan(code=1)["errors"]) == [
        "registering it again would lose its account_key credential, which is not declared"
    ]


def test_a_rotated_account_key_reaches_the_datastore(project, portal):
    project.declare(
        containers={"images": {}}, datastores={"images": {"container_name": "images", "auth": "account_key"}}
    )
    project.apply()
    portal.call("POST", f"{portal.own_account}/regenerateKey", {"keyName": "key1"})

    assert changed_fields(project.converge()) == {"credentials.account_key": ("***", "***")}
    assert portal.call("POST", "datastores/images/listSecrets")["key"] == portal.keys()[0]


def test_keys_are_never_listed_unasked(project, sandbox):
    project.declare(containers={"images": {}}, datastores={"images": {"container_name": "images"}})
    project.converge()
    assert [request for request in sandbox.requests() if "listKeys" in request.path] == []


def test_a_key_cannot_be_looked_up_where_keys_are_disabled(project, portal):
    portal.create_account("stdata", allowSharedKeyAccess=False)
    project.declare(
        containers={"images": {"account_name": "stdata"}},
        datastores={"images": {"account_name": "stdata", "container_name": "images", "auth": "account_key"}},
    )
    assert messages(project.plan(code=1)["errors"]) == ["stdata has its keys disabled"]


def test_nor_in_the_account_that_a_keyless_workspace_is_yet_to_get(project):
    project.declare(
        workspace={"system_datastores_auth_mode": "identity"},
        containers={"images": {}},
        datastores={"images": {"container_name": "images", "auth": "account_key"}},
    )
    (message,) = messages(project.plan(code=1)["errors"])
    assert message.startswith("stmlwtest") and message.endswith(" has its keys disabled")


def test_no_token_is_sent_to_a_host_that_the_profile_chooses(project, sandbox):
    project.write({"data/a.txt": "a"})
    project.declare(containers={"images": {}})
    project.apply()
    project.declare(
        datastores={"images": {"container_name": "images", "endpoint": "example.com"}},
        uploads={"scans": {"source": "data", "datastore": "images"}},
    )
    assert messages(project.plan(code=1)["errors"]) == [
        "the datastore images is at example.com, outside this Azure cloud"
    ]
    assert not any("example.com" in request.host for request in sandbox.requests())
