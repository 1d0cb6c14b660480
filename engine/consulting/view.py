"""Where each output stands, in words, and which of its values are still in the running."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from neurules.engine.explaining.reasoning import Activation
from neurules.engine.explaining.wording import stretch, value_text
from neurules.engine.result import Result
from neurules.engine.system import System
from neurules.engine.values import text_of
from neurules.engine.verdicts import Status
from neurules.kb.statements import Kind, Variable

MEANINGS = {
    Status.CERTAIN: "No further answer can change this.",
    Status.PROVISIONAL: "An estimate, because some answers are missing.",
    Status.UNKNOWN: "The answers so far do not settle this.",
    Status.NONE: "No rule gives it a value in this case.",
}


class Standing(StrEnum):
    HOLDS = "holds"
    LIKELY = "likely"
    POSSIBLE = "possible"
    OUT = "ruled out"


class Candidate(NamedTuple):
    """`activation` is that of the value's neurule that is nearest to firing."""

    value: str
    standing: Standing
    activation: Activation | None
    probability: float | None


def named_values(system: System, name: str) -> tuple[str, ...]:
    declared = system.base.declarations[name]
    return declared.choices if isinstance(declared, Variable) else ()


def held_values(result: Result, name: str) -> frozenset[str]:
    value = result[name]
    return value if isinstance(value, frozenset) else frozenset(() if value is None else [text_of(value)])


def value_in_words(system: System, result: Result, name: str) -> str:
    value, unit = result[name], getattr(system.base.declarations[name], "unit", "")
    if value is not None:
        return f"{value_text(value)} {unit}".rstrip()
    if result.status(name) is Status.NONE:
        return "no conclusion"
    span = None if named_values(system, name) else result.interval(name)
    return f"{stretch(*span)} {unit}".rstrip() if span and max(map(abs, span)) < 1e15 else "unknown"


def verdict(system: System, result: Result, name: str) -> str:
    """'advice: admit (certain)'."""
    words, status = value_in_words(system, result, name), result.status(name)
    return f"{name}: {words}" + f" ({status})" * (words != status)


def candidates(system: System, result: Result, name: str) -> list[Candidate]:
    """Each named value of an output, the most promising first."""
    values = named_values(system, name)
    if not values:
        return []
    several = getattr(system.base.declarations[name], "kind", None) is Kind.ANY_OF
    possible = {text_of(value) for value in result.candidates(name) if value is not None}
    held = held_values(result, name)
    chances = {text_of(value): chance for value, chance in (result.probabilities(name) or {}).items()}
    nearest: dict[str, Activation] = {}
    for activation in result.activations(name):
        rival = nearest.setdefault(activation.value, activation)
        if _promise(activation) > _promise(rival):
            nearest[activation.value] = activation
    found = []
    for value in values:
        standing = Standing.POSSIBLE if value in possible else Standing.OUT
        if value in held:
            certain = result.status(name, value if several else None) is Status.CERTAIN
            standing = Standing.HOLDS if certain else Standing.LIKELY
        found.append(Candidate(value, standing, nearest.get(value), chances.get(value)))
    order = list(Standing)
    return sorted(found, key=lambda one: (order.index(one.standing), -_strength(one)))


def _strength(candidate: Candidate) -> float:
    if candidate.probability is not None:
        return candidate.probability
    return candidate.activation.low + candidate.activation.high if candidate.activation else 0.0


def _promise(activation: Activation) -> tuple[bool, bool, float]:
    return activation.low > 0, activation.high > 0, activation.low + activation.high
