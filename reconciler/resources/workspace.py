"""The Azure ML workspace, with the storage account, vault and insights that it cannot be without."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress

from reconciler.cloud.arm import Ref
from reconciler.cloud.failures import Refused
from reconciler.cloud.remedies import deleted_vault_remedy
from reconciler.concurrency import parallel_map
from reconciler.engine import fields
from reconciler.engine.fields import Field, Json, Values
from reconciler.engine.lifecycle import OWNER_MARK
from reconciler.engine.resource import Decision, Progress
from reconciler.errors import AccessDenied, ReconcileError
from reconciler.profile.model import Entry
from reconciler.resources.arm_resource import ArmResource
from reconciler.resources.codecs import CASELESS, REGION
from reconciler.resources.scope import RESOURCE_GROUP, WORKSPACE

STORAGE_API_VERSION = "2023-05-01"
SAFE_STORAGE = {"supportsHttpsTrafficOnly": True, "minimumTlsVersion": "TLS1_2", "allowBlobPublicAccess": False}

# By field: the prefix of the derived name, the resource type, and its API version.
_COMPANIONS = {
    "storage_account": ("st", "Microsoft.Storage/storageAccounts", STORAGE_API_VERSION),
    "key_vault": ("kv", "Microsoft.KeyVault/vaults", "2023-07-01"),
    "application_insights": ("appi", "Microsoft.Insights/components", "2020-02-02"),
    "log_analytics": ("log", "Microsoft.OperationalInsights/workspaces", "2022-10-01"),
}


class Workspace(ArmResource):
    section = WORKSPACE
    noun = "workspace"
    irreplaceable = "Replacing it would lose its runs and assets. Undo the change, or give the workspace a new name."
    table = (
        Field("location", "location", REGION, fixed=True),
        Field("display_name", "properties.friendlyName"),
        Field("description", "properties.description"),
        Field("storage_account", "properties.storageAccount", CASELESS, fixed=True),
        Field("key_vault", "properties.keyVault", CASELESS, fixed=True),
        Field("application_insights", "properties.applicationInsights", CASELESS),
        Field("container_registry", "properties.containerRegistry", CASELESS),
        Field("hbi_workspace", "properties.hbiWorkspace", fixed=True, absent=False),
        Field("image_build_compute", "properties.imageBuildCompute", CASELESS),
        Field("public_network_access", "properties.publicNetworkAccess", CASELESS, absent="Enabled"),
        Field("system_datastores_auth_mode", "properties.systemDatastoresAuthMode", CASELESS, absent="accesskey"),
        Field("tags", "tags", labels=True),
    )
    patches = holds_data = True
    also_kept = ("identity.type", "identity.userAssignedIdentities", "properties.primaryUserAssignedIdentity")

    @property
    def ref(self) -> Ref:
        return self.scope.workspace

    def needs(self) -> Iterable[str]:
        account = self._declared_account()
        return [RESOURCE_GROUP, *([account.address] if account else [])]

    def whereabouts(self) -> None:
        return None

    def key_vault(self) -> Ref:
        return self._linked("key_vault", "properties.keyVault")

    def storage_account(self) -> Ref:
        """Its own account, also before it exists."""
        return self._linked("storage_account", "properties.storageAccount")

    def check(self, live: Json | None, decision: Decision) -> None:
        """What it is about to be linked to must exist."""
        if live is None and not self.entry.existing and "key_vault" not in self.entry.fields:
            self._check_vault_name(decision)
        linkable = [it for it in self.table if it.name in _COMPANIONS and not (live and it.fixed)]
        for link in () if self.entry.existing else fields.diff(linkable, self.entry.fields, live or {}):
            if link.path == "storage_account" and self._declared_account():
                continue
            try:
                if self.scope.arm.read(Ref(link.after, _COMPANIONS[link.path][2])) is None:
                    hint = f"Correct the id, or remove `{link.path}`."
                    decision.errors.append(self.entry.problem(f"{link.after} does not exist", hint, (link.path,)))
            except AccessDenied as denied:
                decision.unchecked.append(self.entry.problem(denied.message, denied.hint, (link.path,)))

    def defaults(self) -> Json:
        return {"identity": {"type": "SystemAssigned"}, "properties": {"friendlyName": self.entry.name}}

    def create(self, values: Values, former: Json | None, progress: Progress) -> None:
        missing = [field.name for field in self.table if field.name in _COMPANIONS and field.name not in values]
        progress("creating its storage, vault and insights")
        provided = dict(zip(missing, parallel_map(self._provide, missing, len(_COMPANIONS)), strict=True))
        progress("provisioning")
        self.put({**values, **provided}, None)

    def _check_vault_name(self, decision: Decision) -> None:
        """Deleting a resource group leaves its vault soft-deleted, and holding the name that we derive."""
        vault = self.companion("key_vault")
        name = vault.id.rpartition("/")[2]
        place = (
            f"/subscriptions/{self.scope.subscription}/providers/Microsoft.KeyVault/locations/{self.scope.location()}"
        )
        with suppress(AccessDenied, Refused):
            if self.scope.arm.read(Ref(f"{place}/deletedVaults/{name}", vault.api_version)):
                message = f"a soft-deleted vault holds the name {name}, which this workspace's vault is to have"
                decision.errors.append(self.entry.problem(message, deleted_vault_remedy(name)))

    def _linked(self, name: str, wire: str) -> Ref:
        known = self.entry.fields.get(name) or fields.lookup(self.read(), wire)
        return Ref(known, _COMPANIONS[name][2]) if known else self.companion(name)

    def _declared_account(self) -> Entry | None:
        name = self.entry.fields.get("storage_account", "").rpartition("/")[2]
        return self.scope.profile.named("storage_accounts", name)

    def companion(self, name: str) -> Ref:
        """Named after the workspace's id, so that a killed or doubled first apply finds what the other one made."""
        prefix, resource_type, api_version = _COMPANIONS[name]
        stem = re.sub(r"[^a-z0-9]", "", self.entry.name.lower())[:10]
        suffix = hashlib.sha256(self.ref.id.lower().encode()).hexdigest()[:12]
        return self.scope.group.child("providers", resource_type, prefix + stem + suffix, api_version=api_version)

    def _provide(self, name: str) -> str:
        ref = self.companion(name)
        arm = self.scope.arm
        if _state(arm.get(ref)) in (None, "failed"):
            tags = {**self.entry.fields.get("tags", {}), OWNER_MARK: self.scope.profile.name}
            arm.write("PUT", ref, {"location": self.scope.location(), "tags": tags, **self._companion_body(name)})
        # A vault answers 200 at once, while it is still registering its DNS name.
        states = (_state(arm.get(ref)) for _ in arm.polls(ref.id))
        if next(state for state in states if state in ("succeeded", "failed")) == "failed":
            raise ReconcileError(f"Azure failed to provision {ref.id}", "Run apply again.")
        return ref.id

    def _companion_body(self, name: str) -> Json:
        match name:
            case "storage_account":
                keyless = self.entry.fields.get("system_datastores_auth_mode") == "identity"
                properties = {**SAFE_STORAGE, "allowSharedKeyAccess": not keyless}
                return {"kind": "StorageV2", "sku": {"name": "Standard_LRS"}, "properties": properties}
            case "key_vault":
                vault = {
                    "sku": {"family": "A", "name": "standard"},
                    "accessPolicies": [],
                    "enableRbacAuthorization": True,
                }
                return {"properties": {"tenantId": self.scope.session.tenant, **vault}}
            case "application_insights":
                logs = self._provide("log_analytics")
                return {"kind": "web", "properties": {"Application_Type": "web", "WorkspaceResourceId": logs}}
        return {"properties": {"sku": {"name": "PerGB2018"}}}


def _state(live: Json | None) -> str | None:
    return None if live is None else str(fields.lookup(live, "properties.provisioningState") or "succeeded").lower()
