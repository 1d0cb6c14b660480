"""A model's dataclasses as named arrays and plain settings, and back, with every shape checked.

The field names of a stored model are the archive format: renaming one needs a new format version.
"""

from __future__ import annotations

import dataclasses
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Stored = TypeVar("Stored")


class Axes:
    """Annotates an array field. Axes of one name have one length; `indexes` is the axis it points into."""

    def __init__(self, *names: str, indexes: str = "") -> None:
        self.names, self.indexes = names, indexes


def flatten(stored: Any, prefix: str = "") -> dict[str, Any]:
    """Every array and setting under its dotted name."""
    parts: dict[str, Any] = {}
    for field in dataclasses.fields(stored):
        value = getattr(stored, field.name)
        if dataclasses.is_dataclass(value):
            parts |= flatten(value, f"{prefix}{field.name}.")
        else:
            parts[prefix + field.name] = value
    return parts


def rebuild(kind: type[Stored], parts: dict[str, Any], lengths: dict[str, int], prefix: str = "") -> Stored:
    """The inverse of `flatten`. `lengths` holds the axes known so far. Raises ValueError for a misfit."""
    hints = get_type_hints(kind, include_extras=True)
    values: dict[str, Any] = {}
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        name, hint = prefix + field.name, hints[field.name]
        if isinstance(hint, type) and dataclasses.is_dataclass(hint):
            values[field.name] = rebuild(hint, parts, lengths, f"{name}.")
        elif name not in parts:
            raise ValueError(f"'{name}' is missing")
        elif get_origin(hint) is Annotated:
            values[field.name] = _checked(name, parts[name], lengths, *get_args(hint))
        else:
            values[field.name] = _setting(name, parts[name], hint)
    return kind(**values)


def _checked(name: str, array: Any, lengths: dict[str, int], hint: Any, layout: Axes) -> NDArray[Any]:
    axes, indexes = layout.names, layout.indexes
    wanted = np.dtype(np.int64 if hint == Integers else np.float64)
    if not isinstance(array, np.ndarray) or array.dtype.kind != wanted.kind or array.ndim != len(axes):
        raise ValueError(f"'{name}' is not the kind of array that it should be")
    if any(lengths.setdefault(axis, size) != size for axis, size in zip(axes, array.shape, strict=True)):
        raise ValueError(f"the shape of '{name}' does not fit the other arrays")
    if not np.isfinite(array).all() or (indexes and ((array < 0) | (array >= lengths[indexes])).any()):
        raise ValueError(f"'{name}' holds values out of range")
    checked = np.ascontiguousarray(array, dtype=wanted)
    checked.flags.writeable = False
    return checked


def _setting(name: str, value: Any, hint: Any) -> Any:
    if isinstance(value, list):
        return tuple(_setting(name, item, None) for item in value)
    if hint in (int, float) and not (isinstance(value, int | hint) and np.isfinite(value)):
        raise ValueError(f"'{name}' is not a number")
    return value
