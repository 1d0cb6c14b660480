"""A dialogue with a base. It does no input or output of its own."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from neurules.engine.consulting.questions import Chooser
from neurules.engine.consulting.relevance import missing_inputs
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.why import why
from neurules.engine.facts.schema import as_dict, spelled_key
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.slots import Input
from neurules.engine.result import Result
from neurules.engine.values import is_unknown, read_several, read_value
from neurules.engine.verdicts import plain_number
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.conditions import TODAY
from neurules.kb.errors import FactError, did_you_mean
from neurules.kb.statements import Kind, Variable

if TYPE_CHECKING:
    from neurules.engine.system import System


@dataclass(frozen=True)
class Question:
    """`choices` is empty for a number or date. For an `any of` input it has only the values needed.

    For an `open` input it ends with "something else".
    """

    variable: str
    text: str
    choices: tuple[str, ...]
    declaration: Variable = field(repr=False)
    _system: System = field(repr=False, compare=False)
    _memory: WorkingMemory = field(repr=False, compare=False)
    _slots: list[Input] = field(repr=False, compare=False)

    def why(self) -> Explanation:
        """The chain of rules from this question to an output."""
        return why(self._system.plan, self._system.relevance(), self._memory, self._slots)


def question_text(variable: Variable) -> str:
    """The author's `ask`, or a plain question."""
    name = variable.name
    plain = {Kind.YES_NO: f"{name.rstrip('?')}?", Kind.ANY_OF: f"Which of these apply to {name}?"}
    return variable.ask or plain.get(variable.kind, f"What is {name.rstrip('?')}?")


class Consultation:
    """`today` is fixed when the consultation starts."""

    def __init__(self, system: System, facts: Mapping[str, Any], today: datetime.date | str | None) -> None:
        self.system = system
        self._chooser = Chooser(system.plan, system.program, system.relevance())
        self._question: Question | None = None
        self._answers: dict[str, Any] = {}
        self._history: list[tuple[str, dict[str, Any]]] = []
        given = as_dict(facts)
        clock = given.pop(TODAY, None) if TODAY not in system.base.declarations else None
        day = read_value(TODAY_INPUT, today or clock)
        self.today = day if isinstance(day, datetime.date) else datetime.date.today()
        system.schema.check_keys(given, given)
        for key, value in given.items():
            if key in system.schema.members:
                variable = system.schema.members[key].variable
                key, value = variable.name, self._answers.get(variable.name, {}) | {key: value}
            if key in system.schema.askable:
                self._answers[key] = read_several(system.inputs[key], value, system.schema.askable[key])
            elif key in system.inputs and not is_unknown(value):
                self._answers[key] = self._checked(system.inputs[key], value)
        self._update({name: answer for name, answer in self._answers.items() if answer != {}})

    @property
    def answers(self) -> dict[str, Any]:
        """What has been said, in order. None is "I don't know"; an `any of` answer is a dict by value."""
        return {name: dict(said) if type(said) is dict else said for name, said in self._answers.items()}

    @property
    def result(self) -> Result:
        """What `infer` gives on the answers so far."""
        return self._result

    def next_question(self) -> Question | None:
        """None once the outputs are settled, or nothing that is left to ask could change them."""
        if self._question is None:
            slots = self._chooser.choose(self._memory, self._asked())
            if not slots:
                return None
            variable = slots[0].variable
            needed = tuple(
                slot.subject.value for slot in slots if slot.subject and slot.subject.value is not None
            )
            choices = needed or variable.offered
            self._question = Question(
                variable.name, question_text(variable), choices, variable, self.system, self._memory, slots
            )
        return self._question

    def answer(self, name: str, value: Any) -> None:
        """None means "I don't know". Answering again revises. A refused answer changes nothing.

        For an `any of` input, a collection says which of the values asked about are true.
        """
        variable = self._input(name)
        said = (
            self._several(variable, value) if variable.kind is Kind.ANY_OF else self._checked(variable, value)
        )
        self._change(variable.name, self._answers | {variable.name: said})

    def withdraw(self, name: str) -> None:
        """Forgets an answer, so that it is asked for again if it is needed."""
        if (name := self._input(name).name) in self._answers:
            self._change(name, {other: said for other, said in self._answers.items() if other != name})

    def undo(self) -> str | None:
        """Takes back the last answer or withdrawal. Returns its input, or None if there was none."""
        if not self._history:
            return None
        name, answers = self._history.pop()
        self._update(answers)
        return name

    def _input(self, name: str) -> Variable:
        variable = self.system.inputs.get(name := spelled_key(name))
        if variable is TODAY_INPUT:
            raise FactError("'today' is fixed when a consultation starts: call consult(today=...).")
        if variable is None:
            worked_out = name in self.system.plan.declarations
            reason = "is worked out by rules, so it cannot be answered." if worked_out else "is not an input."
            raise FactError(
                f"'{name}' {reason}{'' if worked_out else did_you_mean(name, self.system.inputs)}"
            )
        return variable

    def _checked(self, variable: Variable, given: Any) -> Any:
        value = read_value(variable, given)
        return plain_number(value) if type(value) is float else value

    def _several(self, variable: Variable, given: Any) -> dict[str, bool | None]:
        askable, earlier = self.system.schema.askable[variable.name], self._answers.get(variable.name, {})
        said: dict[str, bool | None] = dict(read_several(variable, given, askable))
        plan = self.system.plan
        needed = set(missing_inputs(plan, self._chooser.relevance.pull(self._memory, plan.goals)))
        asking = self._question.choices if self._question and self._question.variable == variable.name else ()
        fresh = asking or [
            value for value, slot in askable.items() if slot in needed and value not in earlier
        ]
        # With values still to ask about, this answers those. Otherwise it revises what was said.
        about = fresh or list(earlier) or list(askable)
        told = isinstance(given, Mapping)
        answer = earlier | dict.fromkeys(about) | {v: t for v, t in said.items() if t or told or v in about}
        return {value: answer[value] for value in askable if value in answer}

    def _asked(self) -> set[int]:
        schema = self.system.schema
        asked: set[int] = set()
        for name, said in self._answers.items():
            slots = (
                [schema.askable[name][value] for value in said]
                if name in schema.askable
                else [schema.slots[name]]
            )
            asked.update(slot.index for slot in slots)
        return asked

    def _change(self, name: str, answers: dict[str, Any]) -> None:
        self._history.append((name, self._answers))
        self._update(answers)

    def _update(self, answers: dict[str, Any]) -> None:
        self._answers = answers
        self._result = self.system.infer(answers, today=self.today)
        self._memory = self._result.memory
        self._question = None
