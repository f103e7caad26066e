"""Whether the profile still refers to something that it has stopped declaring."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from reconciler.engine.lifecycle import Managed
from reconciler.resources.datastore import Datastore
from reconciler.resources.scope import Scope
from reconciler.resources.volumes import StorageVolume

_ASSET = "(azureml:)?{}([:@].*)?"
# By section: the fields that can name one of its resources, and how they do.
_MENTIONS = {
    "compute": {"compute": "(azureml:)?{}", "default_compute": "(azureml:)?{}", "image_build_compute": "{}"},
    "datastores": {
        "datastore": "{}",
        "default_datastore": "(azureml:)?{}",
        **dict.fromkeys(("path", "rerun_on"), "azureml://(.*/)?datastores/{}/.*"),
    },
    "storage_accounts": {"account_name": "{}", "storage_account": ".*/{}"},
    "environments": {"environment": _ASSET},
    "data": {"path": "azureml:{}([:@].*)?"},
    "secrets": {"secret_url": ".*/secrets/{}(/.*)?"},
}


def mentions(scope: Scope, dropped: Managed) -> list[str]:
    """The addresses of the entries that do."""
    name = dropped.entry.name
    if isinstance(dropped, StorageVolume):
        on_it = (it for it in scope.all(Datastore) if isinstance(dropped, it.volume_kind) and it.volume_name == name)
        return [datastore.address for datastore in on_it if datastore.account.name == dropped.account.name]
    ways = {key: way.format(re.escape(name)) for key, way in _MENTIONS.get(dropped.entry.section, {}).items()}
    return [
        entry.address
        for entry in scope.profile.entries.values()
        if any(key in ways and re.fullmatch(ways[key], text, re.IGNORECASE) for key, text in _texts("", entry.fields))
    ]


def _texts(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, Mapping):
        for inner, item in value.items():
            yield from _texts(inner, item)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(key, item)
