"""Shows a loaded profile as the one YAML file that would mean the same."""

from pathlib import Path
from typing import Any

import yaml

from reconciler.profile import paths, scalars, variables
from reconciler.profile.model import Profile

_NO_FOLDING = 2**30


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def render(profile: Profile) -> str:
    return yaml.dump(portable(profile), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_NO_FOLDING)


def portable(profile: Profile) -> dict[str, Any]:
    """With overlays, files and variables worked in, paths relative to the profile, and secrets masked."""

    def written(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: written(item) for key, item in value.items()}
        if isinstance(value, list):
            return [written(item) for item in value]
        if isinstance(value, Path):
            value = _relative(value, profile.path.parent)
        return variables.escape(profile.masker.text(value)) if isinstance(value, str) else value

    return {key: written(value) for key, value in profile.document.items()}


def _relative(path: Path, folder: Path) -> str:
    text = paths.portable(path, folder)
    return f"./{text}" if text.startswith("~") or scalars.is_uri(text) else text
