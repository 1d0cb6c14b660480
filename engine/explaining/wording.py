"""How explanations and findings name rules, numbers and values."""

from __future__ import annotations

import datetime
import math
from dataclasses import replace
from decimal import ROUND_HALF_UP, Decimal
from pathlib import PurePath
from typing import Any

from neurules.engine.facts.values import text_of
from neurules.engine.plan.exact import DIGITS, FEWEST_PLACES, LONG
from neurules.kb.errors import NOWHERE
from neurules.kb.figures import money_in
from neurules.kb.statements import AnyRule, ClusterRule, Definition, Let, ModelRule, Neurule, Rule, Score
from neurules.kb.syntax.printer import print_statement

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
    """To 13 significant digits, or to the cent if that is finer."""
    if 10 ** (DIGITS - FEWEST_PLACES) <= abs(number) < LONG:
        return f"{number:{sign}.{FEWEST_PLACES}f}".rstrip("0").rstrip(".")
    return f"{number + 0.0:{sign}.{DIGITS}g}"


def amount(number: float, unit: str = "", exactly: bool = False) -> str:
    """A figure with its unit. Money has its cents, and no finer unless it is small or wanted `exactly`."""
    if not (money := money_in(unit)) or not abs(number) < LONG:
        return f"{figure(number)} {unit}".rstrip()
    size = Decimal(figure(abs(number)))
    is_fine = (exactly or size < 1) and size != round(size, FEWEST_PLACES)
    size = size if is_fine else size.quantize(Decimal("0.01"), ROUND_HALF_UP)
    return f"{'-' * (number < 0)}{money[0]}{size:,f}{money[1]}"


def stretch(low: Any, high: Any, sign: str = "", unit: str = "", exactly: bool = False) -> str:
    """Of numbers or dates. An open end is left unsaid."""
    least, most = (
        str(end)
        if isinstance(end, datetime.date)
        else figure(end, sign)
        if sign
        else amount(end, unit, exactly)
        for end in (low, high)
    )
    if high in (math.inf, datetime.date.max) or low in (-math.inf, datetime.date.min):
        return f"at least {least}" if high in (math.inf, datetime.date.max) else f"at most {most}"
    return (
        least
        if low == high
        else f"from {least if money_in(unit) else least.removesuffix(f' {unit}')} to {most}"
    )


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def on_one_line(statement: Rule | Neurule | Definition | Let | Score) -> str:
    """As it is written, without its notes."""
    notes = {note: "" for note in ("because", "label", "unit", "risk") if hasattr(statement, note)}
    return " ".join(map(str.strip, print_statement(replace(statement, fixed=False, **notes)).splitlines()))  # type: ignore[arg-type]


def value_text(value: Any) -> str:
    """A result's value in words."""
    if isinstance(value, frozenset):
        return ", ".join(sorted(value)) or "none"
    if value is None:
        return "no conclusion"
    return figure(value) if isinstance(value, float) else text_of(value)
