"""How explanations and findings name rules, numbers and values."""

from __future__ import annotations

from pathlib import PurePath
from typing import Any

from neurules.engine.facts.values import text_of
from neurules.kb.errors import NOWHERE
from neurules.kb.statements import AnyRule, ClusterRule, ModelRule, Neurule

_NOUNS = {Neurule: "neurule", ModelRule: "model", ClusterRule: "cluster rule"}


def rule_name(rule: AnyRule) -> str:
    noun = _NOUNS.get(type(rule), "rule")
    if rule.name or rule.place is NOWHERE:
        return rule.name or f"a {noun}"
    file = PurePath(rule.place.source.name)
    return f"the {noun} at " + (f"{file.name}:" if file.suffix else "line ") + str(rule.place.line)


def rule_details(rule: AnyRule) -> dict[str, Any]:
    return {"kind": "rule", "rule": rule.name, "file": rule.place.source.name, "line": rule.place.line}


def figure(number: float, sign: str = "") -> str:
    return f"{number + 0.0:{sign}.13g}"


def stretch(low: float, high: float, sign: str = "") -> str:
    return figure(low, sign) if low == high else f"from {figure(low, sign)} to {figure(high, sign)}"


def value_text(value: Any) -> str:
    """A result's value in words."""
    if isinstance(value, frozenset):
        return ", ".join(sorted(value)) or "none"
    if value is None:
        return "no conclusion"
    return figure(value) if isinstance(value, float) else text_of(value)
