"""Masks a plan, a result or an error as a whole, so that no renderer and no caller can leak from it."""

from dataclasses import fields, is_dataclass, replace
from enum import Enum
from typing import Any, TypeVar

from reconciler.engine.values import FieldChange
from reconciler.errors import ProfileError, ReconcileError, explained
from reconciler.masking import MASK, Masker

T = TypeVar("T")


def masked(value: T, masker: Masker) -> T:
    result: T = _masked(value, masker)
    return result


def masked_error(error: Exception, masker: Masker) -> ReconcileError:
    """Any failure, in words for a user and without a secret."""
    failure = explained(error)
    problems = masked(failure.problems, masker)
    if isinstance(failure, ProfileError):
        return ProfileError(problems)
    shown = ReconcileError(problems[0].message, problems[0].hint)
    shown.passing = failure.passing
    return shown


def _masked(value: Any, masker: Masker) -> Any:
    if isinstance(value, FieldChange) and value.before is not None and masker.value(value.after) != value.after:
        # What a secret replaces is most likely the secret before it, which the masker never saw.
        value = replace(value, before=MASK)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{field.name: _masked(getattr(value, field.name), masker) for field in fields(value)})
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(_masked(item, masker) for item in value)
    if isinstance(value, tuple | list):
        return type(value)(_masked(item, masker) for item in value)
    if isinstance(value, dict):
        return {_masked(key, masker): _masked(item, masker) for key, item in value.items()}
    return value if isinstance(value, Enum) else masker.value(value)
