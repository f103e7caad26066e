"""What environments and data assets share: a version never changes, so new content gets a new one, named after it."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from reconciler.cloud.arm import Ref
from reconciler.engine import fields
from reconciler.engine.fields import Json, Values
from reconciler.engine.record import Note
from reconciler.engine.resource import Decision
from reconciler.engine.values import FieldChange
from reconciler.profile.references import DatastorePath, parse_asset_reference
from reconciler.resources.arm_resource import ArmResource
from reconciler.resources.local_content import staged_folder, staging_store
from reconciler.resources.scope import Scope
from reconciler.resources.stores import Datastores
from reconciler.sync.compare import compare
from reconciler.sync.store import list_folder
from reconciler.sync.tree import Tree

_ARCHIVED = "properties.isArchived"


def asset_ref(scope: Scope, collection: str, name: str, version: str | None = None) -> Ref:
    named = scope.workspace.child(collection, name, api_version="2023-04-01-preview")
    return named.child("versions", version) if version else named


class Asset(ArmResource):
    """Its section is also its collection in Azure."""

    irreplaceable = "Raise `version`, or remove it to have versions follow the content."
    also_kept: ClassVar[tuple[str, ...]] = ("properties.properties", "properties.isAnonymous", "properties.isArchived")

    @abstractmethod
    def digest(self) -> str: ...

    @property
    def version(self) -> str | None:
        """None for an existing one that is followed at its latest."""
        if "version" in self.entry.fields or self.entry.existing:
            return self.entry.fields.get("version")
        return self.digest()[:12]

    @property
    def ref(self) -> Ref:
        return asset_ref(self.scope, self.section, self.entry.name, self.version)

    @property
    def label(self) -> str:
        return f"{self.noun.removesuffix(' version')} {self.entry.name}" + (f":{self.version}" if self.version else "")

    def basis(self) -> Mapping[str, str]:
        return {} if self.entry.existing else {"its content": self.digest()}

    def hidden_differences(self, live: Json, note: Note, decision: Decision) -> list[FieldChange]:
        """A version that was pruned comes back with its entry."""
        was_pruned = fields.lookup(live, _ARCHIVED) and self.is_ours(live)
        return [FieldChange("archived", True, False)] if was_pruned else []

    def is_meant_by(self, text: str) -> bool:
        """`name@latest` of a declared asset means the declared version."""
        reference = parse_asset_reference(text)
        same_name = reference is not None and reference.name.lower() == self.entry.name.lower()
        return bool(reference and same_name and reference.version in (None, self.entry.fields.get("version")))

    def identity(self, as_written: str) -> str:
        """What stands for it in a job's fingerprint."""
        if not self.entry.existing:
            return self.digest()
        return f"azureml:{self.entry.name}:{self.version}" if self.version else as_written

    def put(self, values: Values, base: Json | None) -> None:
        if base is not None:
            # Azure refuses an update whose content differs at all, so it gets its own spelling back.
            values = {
                field.name: values[field.name] for field in self.table if not field.fixed and field.name in values
            }
            if self.is_ours(base):
                base = {**base, "properties": {**base["properties"], "isArchived": False}}
        super().put(values, base)

    def holds(self, place: DatastorePath, tree: Tree) -> bool:
        """Whether a folder in Azure has just these files, whoever put them there."""
        if place == (staging_store(self.entry.fields), staged_folder(tree)):
            return True
        store = Datastores(self.scope).open(place.datastore)
        found = compare(tree, list_folder(store, place.path), store, place.path)
        return len(found.equal) == len(tree.files) and not found.only_remote
