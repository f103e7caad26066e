"""Which request fields a route models. Any other field is refused by name, so that none is silently dropped."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from reconciler.sandbox.core.messages import Json, Refusal, not_modelled


@dataclass(frozen=True)
class Each:
    """A map with free keys."""

    value: "Shape"


# A type, the choices of an enum, an object's fields, a map, or None for any value.
Shape = type | tuple[Any, ...] | Mapping[str, "Shape"] | Each | None

TAGS = Each(str)


def fields(unchecked: str = "", /, **checked: Shape) -> dict[str, Shape]:
    return dict.fromkeys(unchecked.split()) | checked


def conform(value: Any, shape: Shape, path: str = "") -> Any:
    """The value without its null fields, and with each enum in Azure's spelling."""
    if shape is None or value is None:
        return value
    if isinstance(shape, tuple):
        for choice in shape:
            if str(choice).lower() == str(value).lower():
                return choice
        raise not_modelled(f"the value {value!r} of the field {path}")
    if shape is str and isinstance(value, int | float):  # The SDK sends a code's hash version as a number.
        return str(value)
    if shape is float and isinstance(value, int):
        return float(value)
    if isinstance(shape, type) and isinstance(value, shape):
        return value
    if isinstance(shape, type) or not isinstance(value, dict):
        raise Refusal(400, "InvalidRequestContent", f"The field {path} has a value of the wrong type.")
    if isinstance(shape, Each):
        return {key: conform(item, shape.value, f"{path}.{key}") for key, item in value.items()}
    given = {key: item for key, item in value.items() if item is not None}
    prefix = f"{path}." if path else ""
    if unknown := [prefix + key for key in given if key not in shape]:
        raise not_modelled(f"the field {', '.join(unknown)}")
    return {key: conform(item, shape[key], prefix + key) for key, item in given.items()}


def required(document: Json, path: str) -> Any:
    value: Any = document
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if value is None or value == "":
        raise Refusal(400, "BadRequest", f"The field {path} is required.")
    return value


def pick(document: Json, names: str | Iterable[str]) -> Json:
    wanted = names.split() if isinstance(names, str) else names
    return {name: document[name] for name in wanted if name in document}
