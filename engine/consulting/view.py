"""What every front end shows of a consultation. `to_dict` gives it for one that is not written in Python."""

from __future__ import annotations

import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from neurules.engine.consulting.asking import Question, question_text
from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.reasoning import Activation
from neurules.engine.facts.values import text_of
from neurules.engine.result import Result
from neurules.engine.verdicts import Status
from neurules.kb.errors import counted, did_you_mean, listing
from neurules.kb.statements import Variable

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
    label: str
    standing: Standing
    activation: Activation | None
    probability: float | None


class Answer(NamedTuple):
    name: str
    label: str
    words: str


class Outcome(NamedTuple):
    """Where one output stands."""

    name: str
    label: str
    words: str
    status: Status
    advice: tuple[str, ...]

    def __str__(self) -> str:
        """'advice: admit (certain)'."""
        return f"{self.label}: {self.words}" + f" ({self.status})" * (self.words != self.status)


class Progress(NamedTuple):
    """`left` counts the inputs that may still be needed. `section` is the open one's place, or 0."""

    answered: int
    left: int
    section: int
    sections: int


class View:
    """One moment of a consultation. Each part is worked out when it is first read."""

    def __init__(
        self,
        system: Evaluator,
        result: Result,
        said: dict[str, Any],
        question: Question | None,
        today: datetime.date,
    ) -> None:
        self.system, self.result, self.question, self.today = system, result, question, today
        self._said = said

    @property
    def progress(self) -> Progress:
        parts, question = self.system.parts, self.question
        own = question and parts.get(self.system.declared(question.variable).name)
        sections = max((part.number for part in parts.values()), default=0)
        return Progress(len(self._said), question.left if question else 0, own.number if own else 0, sections)

    @property
    def section(self) -> str:
        """'Cough (2 of 5)'."""
        _, _, place, sections = self.progress
        return f"{self.question.section} ({place} of {sections})" if self.question and place else ""

    @property
    def how_far(self) -> str:
        """'Question 4 · up to 9 more'. While a list is unknown, there is no telling."""
        answered, left, _, _ = self.progress
        is_bounded = left > 1 and all(self.result.size(home) is not None for home in self.system.base.lists)
        return f"Question {answered + 1}" + f" · up to {left - 1:,} more" * is_bounded

    @cached_property
    def answers(self) -> list[Answer]:
        return [self.answer(name) for name in self._said]

    def answer(self, name: str) -> Answer:
        (declared, number), said, labels = self.system.address(name), self._said[name], self.result.labels
        if type(said) is dict:
            unsure = [
                f"{labels.value(declared.name, value)}?" for value, holds in said.items() if holds is None
            ]
            true = [labels.value(declared.name, value) for value, holds in said.items() if holds]
            words = DONT_KNOW if len(unsure) == len(said) else ", ".join(true + unsure) or "none of these"
        elif name in self.system.base.lists and said is not None:
            words = counted(said, "member")
        else:
            words = DONT_KNOW if said is None else labels.value(declared.name, said, exactly=True)
        words += " (not listed)" * self._is_unlisted(
            name
        ) + " (ignored: it does not apply)" * self._is_ignored(name)
        return Answer(name, labels.name(declared.name, number), words)

    def asked(self, name: str) -> str:
        """The question that an answer was given to."""
        declared, number = self.system.address(name)
        assert isinstance(declared, Variable)
        return question_text(declared, number, self.result.labels)

    def remark_on(self, name: str) -> str:
        """What the user should know about an answer that was just given, if anything."""
        if self._is_ignored(name):
            return f"{self.answer(name).label} does not apply in this case, so that answer is ignored."
        said = self._said[name]
        hint = did_you_mean(said, self.system.type_of(name).choices) if self._is_unlisted(name) else None
        return (
            "" if hint is None else f"'{said}' is not a listed value, so it counts as something else.{hint}"
        )

    def _is_unlisted(self, name: str) -> bool:
        declared = self.system.type_of(name)
        return getattr(declared, "open", False) and self.result.unlisted.get(name) not in (
            None,
            declared.offered[-1],
        )

    def _is_ignored(self, name: str) -> bool:
        return bool(getattr(self.system.declared(name), "only_if", None)) and name in self._ignored

    @cached_property
    def _ignored(self) -> dict[str, Any]:
        return self.result.ignored

    @property
    def missing(self) -> str:
        """The inputs that could still change an output, in words."""
        return listing(self.result.missing, self.result.label)

    def outcome(self, name: str) -> Outcome:
        result = self.result
        return Outcome(
            name, result.label(name), result.in_words(name), result.status(name), result.advice(name)
        )

    def held_values(self, name: str) -> frozenset[str]:
        value = self.result[name]
        return value if isinstance(value, frozenset) else frozenset(() if value is None else [text_of(value)])

    def candidates(self, name: str) -> list[Candidate]:
        """Each named value of an output, the most promising first."""
        result, declared = self.result, self.system.type_of(name)
        if not declared.choices:
            return []
        possible = {text_of(value) for value in result.candidates(name) if value is not None}
        held, labels = self.held_values(name), dict(getattr(self.system.declared(name), "labels", ()))
        chances = {text_of(value): chance for value, chance in (result.probabilities(name) or {}).items()}
        nearest: dict[str, Activation] = {}
        for activation in result.activations(name):
            rival = nearest.setdefault(activation.value, activation)
            if _promise(activation) > _promise(rival):
                nearest[activation.value] = activation
        found = []
        for value in declared.choices:
            standing = Standing.POSSIBLE if value in possible else Standing.OUT
            if value in held:
                certain = result.status(name, value if declared.several else None) is Status.CERTAIN
                standing = Standing.HOLDS if certain else Standing.LIKELY
            found.append(
                Candidate(value, labels.get(value, value), standing, nearest.get(value), chances.get(value))
            )
        order = list(Standing)
        return sorted(found, key=lambda one: (order.index(one.standing), -_strength(one)))

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON. An output has its `reasons` once no question is left."""
        outputs = []
        for name in self.result.names:
            outcome, value = self.outcome(name), self.system.type_of(name).to_json(self.result[name])
            candidates = [
                {
                    "value": one.value,
                    "label": one.label,
                    "standing": one.standing.value,
                    "probability": one.probability,
                }
                for one in self.candidates(name)
            ]
            reasons = [] if self.question else [line.to_dict() for line in self.result.reasons(name).children]
            more = {"status": outcome.status.value, "advice": [*outcome.advice], "value": value}
            outputs.append(outcome._asdict() | more | {"candidates": candidates, "reasons": reasons})
        return {
            "title": self.system.title,
            "checksum": self.system.checksum,
            "today": self.today.isoformat(),
            "finished": self.question is None,
            "question": self.question and self.question.to_dict(),
            "progress": self.progress._asdict(),
            "answers": [answer._asdict() for answer in self.answers],
            "outputs": outputs,
            "missing": self.result.missing,
        }


def _strength(candidate: Candidate) -> float:
    if candidate.probability is not None:
        return candidate.probability
    return candidate.activation.low + candidate.activation.high if candidate.activation else 0.0


def _promise(activation: Activation) -> tuple[bool, bool, float]:
    return activation.low > 0, activation.high > 0, activation.low + activation.high
