"""Whether the profile still refers to something that it has stopped declaring."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from reconciler.profile.model import Entry, Profile

_ASSET = "(azureml:)?{}([:@].*)?"
# By section: the fields that can name one of its resources, and how they do.
_MENTIONS = {
    "compute": {"compute": "(azureml:)?{}", "default_compute": "(azureml:)?{}", "image_build_compute": "{}"},
    "datastores": {
        "datastore": "{}",
        "default_datastore": "(azureml:)?{}",
        **dict.fromkeys(("path", "rerun_on"), "azureml://(.*/)?datastores/{}/.*"),
    },
    "containers": {"container_name": "{}", "filesystem": "{}"},
    "shares": {"file_share_name": "{}"},
    "storage_accounts": {"account_name": "{}", "storage_account": ".*/{}"},
    "environments": {"environment": _ASSET},
    "data": {"path": "azureml:{}([:@].*)?"},
    "secrets": {"secret_url": ".*/secrets/{}(/.*)?"},
}


def mentions(profile: Profile, dropped: Entry) -> list[str]:
    """The addresses of the entries that do."""
    ways = {key: way.format(re.escape(dropped.name)) for key, way in _MENTIONS.get(dropped.section, {}).items()}
    if profile.named(dropped.section, dropped.name):
        return []  # They mean its namesake, in another account.
    return [
        entry.address
        for entry in profile.entries.values()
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
