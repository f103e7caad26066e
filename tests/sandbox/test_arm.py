import pytest
import requests
from azure.core.exceptions import ClientAuthenticationError
from azure.identity import ClientSecretCredential

SUBSCRIPTIONS = "https://management.azure.com/subscriptions?api-version=2022-12-01"


def test_tokens_are_checked(azure):
    def code_for(token):
        return requests.get(SUBSCRIPTIONS, headers={"Authorization": f"Bearer {token}"}).json()["error"]["code"]

    sandbox = azure.sandbox
    with pytest.raises(ClientAuthenticationError, match="AADSTS7000215"):
        ClientSecretCredential(sandbox.tenant_id, sandbox.client_id, "wrong").get_token("https://ml.azure.com/.default")
    for_storage = azure.credential.get_token("https://storage.azure.com/.default").token
    assert code_for(for_storage) == "InvalidAuthenticationTokenAudience"
    assert code_for(for_storage[:-2]) == "InvalidAuthenticationToken"
    sandbox.configure(token_seconds=0)
    assert azure.as_principal().refusal("GET", "/subscriptions") == (401, "ExpiredAuthenticationToken")


def test_what_is_not_modelled_is_refused_by_name(azure):
    for response, name in (
        (azure.send("GET", f"{azure.group}/providers/Microsoft.Network/virtualNetworks/net"), "virtualNetworks"),
        (azure.create_account(isSftpEnabled=True), "properties.isSftpEnabled"),
        (azure.send("GET", azure.group, colour="red"), "colour"),
    ):
        assert (response.status_code, response.json()["error"]["code"]) == (501, "SandboxNotModelled")
        assert name in response.json()["error"]["message"]


def test_a_group_replaces_its_tags_and_takes_its_resources_with_it(azure):
    azure.call("PUT", azure.group, {"location": "westeurope", "tags": {"a": "1"}})
    assert azure.call("PUT", azure.group.upper(), {"location": "West Europe", "tags": {"b": "2"}})["tags"] == {"b": "2"}
    assert azure.refusal("PUT", azure.group, {"location": "eastus"}) == (409, "InvalidResourceGroupLocation")
    azure.create_account()

    assert azure.send("GET", azure.send("DELETE", azure.group).headers["Location"]).status_code == 200
    assert azure.refusal("GET", azure.account) == (404, "ResourceGroupNotFound")
    azure.call("PUT", azure.group, {"location": "eastus"})
    assert azure.refusal("GET", azure.account) == (404, "ResourceNotFound")


def test_an_account_takes_time_and_its_name_is_global(azure):
    azure.sandbox.configure(provisioning_seconds=600)
    slow = azure.create_account(f"{azure.account}slow")
    assert azure.send("GET", slow.headers["Location"]).status_code == 202
    assert azure.call("GET", f"{azure.account}slow")["properties"]["provisioningState"] == "Creating"

    azure.sandbox.configure(provisioning_seconds=0)
    assert (
        azure.call("GET", azure.create_account().headers["Location"])["properties"]["provisioningState"] == "Succeeded"
    )
    assert azure.refusal("PATCH", azure.account, {"properties": {"isHnsEnabled": True}})[0] == 400

    def elsewhere(id):
        return id.replace(azure.sandbox.subscription_id, azure.sandbox.other_subscription_id)

    azure.call("PUT", elsewhere(azure.group), {"location": "westeurope"})
    assert azure.create_account(elsewhere(azure.account)).json()["error"]["code"] == "StorageAccountAlreadyTaken"


def test_containers_and_shares_are_the_same_on_both_planes(azure):
    azure.create_account()
    containers, shares = (
        f"{azure.account}/{path}" for path in ("blobServices/default/containers", "fileServices/default/shares")
    )
    azure.call("PUT", f"{containers}/images", {"properties": {"metadata": {"owner": "me"}}})
    azure.files().create_share("results", quota=7)

    assert azure.blobs().get_container_client("images").get_container_properties().metadata == {"owner": "me"}
    assert [share["properties"]["shareQuota"] for share in azure.call("GET", shares)["value"]] == [7]
    azure.call("PATCH", f"{shares}/results", {"properties": {"shareQuota": 9}})
    assert [(share.name, share.quota) for share in azure.files().list_shares()] == [("results", 9)]
    azure.blobs().delete_container("images")
    assert azure.refusal("GET", f"{containers}/images") == (404, "ContainerNotFound")


def test_a_deleted_vault_holds_its_name_until_it_is_purged(azure):
    azure.create_vault()
    azure.call("DELETE", azure.vault)
    assert azure.create_vault().status_code == 409
    provider = f"/subscriptions/{azure.sandbox.subscription_id}/providers/Microsoft.KeyVault"
    azure.call("POST", f"{provider}/locations/westeurope/deletedVaults/{azure.name}/purge")
    assert azure.create_vault().ok


def test_each_role_allows_what_it_does_on_azure(azure):
    azure.create_workspace()
    settings = {"vmSize": "Standard_DS3_v2", "scaleSettings": {"maxNodeCount": 1}}
    cluster = {"computeType": "AmlCompute", "properties": settings}

    def abilities(role):
        user = azure.as_principal((role, azure.group))
        assignment = {"roleDefinitionId": "acdd72a7-3385-48ef-bd42-f606fba81ae7", "principalId": user.sandbox.object_id}
        assignments = f"{azure.account}/providers/Microsoft.Authorization/roleAssignments"
        attempts = {
            "read": user.send("GET", azure.workspace),
            "secrets": user.send("POST", f"{azure.workspace}/datastores/workspaceblobstore/listSecrets"),
            "keys": user.send("POST", f"{azure.account}/listKeys"),
            "compute": user.send("PUT", f"{azure.workspace}/computes/cpu", {"properties": cluster}),
            "assign": user.send("PUT", f"{assignments}/{user.sandbox.client_id}", {"properties": assignment}),
        }
        assert all(reply.ok or reply.json()["error"]["code"] == "AuthorizationFailed" for reply in attempts.values())
        return " ".join(name for name, reply in attempts.items() if reply.ok)

    assert abilities("Owner") == "read secrets keys compute assign"
    assert abilities("Contributor") == "read secrets keys compute"
    assert abilities("AzureML Data Scientist") == "read secrets"
    assert abilities("Reader") == "read"
    assert abilities("Storage Blob Data Contributor") == ""


def test_a_role_holds_within_its_scope_and_until_it_is_deleted(azure):
    user = azure.as_principal()
    assignment = azure.grant("Reader", azure.group, user.sandbox.object_id).json()
    assert azure.grant("Reader", azure.group, user.sandbox.object_id).json()["error"]["code"] == "RoleAssignmentExists"
    mine = {"$filter": f"principalId eq '{user.sandbox.object_id}'"}
    assert user.call("GET", assignment["id"].rpartition("/")[0], **mine)["value"] == [assignment]
    assert [group["name"] for group in user.call("GET", azure.group.rpartition("/")[0])["value"]] == [azure.name]
    assert len(user.call("GET", "/subscriptions")["value"]) == 1
    refusal = user.send("GET", f"{azure.group}x").json()["error"]["message"]
    assert "action 'Microsoft.Resources/subscriptions/resourceGroups/read'" in refusal

    azure.call("DELETE", assignment["id"])
    assert user.refusal("GET", azure.group) == (403, "AuthorizationFailed")
