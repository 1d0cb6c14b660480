"""What every front end shows of a consultation: its answers, and where each output stands."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from neurules.engine.consulting.consultation import Consultation
from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.reasoning import Activation
from neurules.engine.explaining.what_if import value_in_words
from neurules.engine.facts.values import text_of
from neurules.engine.result import Result
from neurules.engine.verdicts import Status
from neurules.kb.errors import did_you_mean

DONT_KNOW = "don't know"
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


def answer_in_words(talk: Consultation, name: str) -> str:
    variable, said = talk.system.inputs[name], talk.answers[name]
    if type(said) is dict:
        unsure = [f"{value}?" for value, holds in said.items() if holds is None]
        true = [value for value, holds in said.items() if holds]
        words = DONT_KNOW if len(unsure) == len(said) else ", ".join(true + unsure) or "none of these"
    else:
        words = DONT_KNOW if said is None else f"{text_of(said)} {variable.unit}".rstrip()
    words += " (not listed)" * _is_unlisted(talk, name)
    return words + " (ignored: it does not apply)" * _is_ignored(talk, name)


def remark_on(talk: Consultation, name: str) -> str:
    """What the user should know about an answer that was just given, if anything."""
    if _is_ignored(talk, name):
        return f"{name} does not apply in this case, so that answer is ignored."
    said = talk.answers[name]
    hint = did_you_mean(said, talk.system.inputs[name].choices) if _is_unlisted(talk, name) else None
    return "" if hint is None else f"'{said}' is not a listed value, so it counts as something else.{hint}"


def _is_unlisted(talk: Consultation, name: str) -> bool:
    return talk.result.unlisted.get(name) not in (None, *talk.system.inputs[name].type.offered[-1:])


def _is_ignored(talk: Consultation, name: str) -> bool:
    return bool(talk.system.inputs[name].only_if) and name in talk.result.ignored


def held_values(result: Result, name: str) -> frozenset[str]:
    value = result[name]
    return value if isinstance(value, frozenset) else frozenset(() if value is None else [text_of(value)])


def verdict(system: Evaluator, result: Result, name: str) -> str:
    """'advice: admit (certain)'."""
    words, status = value_in_words(system, result, name), result.status(name)
    return f"{name}: {words}" + f" ({status})" * (words != status)


def candidates(system: Evaluator, result: Result, name: str) -> list[Candidate]:
    """Each named value of an output, the most promising first."""
    values = system.type_of(name).choices
    if not values:
        return []
    several = system.type_of(name).several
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
