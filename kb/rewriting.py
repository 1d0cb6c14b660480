"""Walks through statements, conditions and formulas of any kind."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, TypeVar

from neurules.kb.types import Type

T = TypeVar("T")


@cache
def _fields(kind: type) -> tuple[str, ...]:
    is_node = is_dataclass(kind) and not issubclass(kind, Type)
    return tuple(field.name for field in fields(kind) if not field.kw_only) if is_node else ()


def parts_of(node: object) -> Iterator[Any]:
    """A node and all that is written in it, which leaves out the bodies of the functions that it calls."""
    yield node
    names = (name for name in _fields(type(node)) if name != "body")  # type: ignore[arg-type]
    for part in node if type(node) is tuple else (getattr(node, name) for name in names):
        yield from parts_of(part)


def rewritten(node: T, change: Callable[[Any], Any]) -> T:
    """With each part replaced for which `change` gives something other than None."""
    if (new := change(node)) is not None:
        return new  # type: ignore[no-any-return]
    names = _fields(type(node))  # type: ignore[arg-type]
    olds: Any = node if type(node) is tuple else [getattr(node, name) for name in names]
    news = tuple(rewritten(old, change) for old in olds)
    if all(new is old for new, old in zip(news, olds, strict=True)):
        return node
    return replace(node, **dict(zip(names, news, strict=True))) if names else news  # type: ignore[type-var, return-value]
