"""A dialogue with a base. It does no input or output of its own."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from neurules.engine.consulting.questions import Chooser
from neurules.engine.consulting.relevance import missing_inputs
from neurules.engine.consulting.saved import Saved, SavedAnswer
from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.why import why
from neurules.engine.facts.schema import as_dict, spelled_key
from neurules.engine.facts.values import Day, is_unknown, read_several, read_value
from neurules.engine.plan.slots import Input
from neurules.engine.result import Result, infer
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.conditions import TODAY
from neurules.kb.errors import FactError, did_you_mean
from neurules.kb.statements import Variable
from neurules.kb.types import YES_NO


@dataclass(frozen=True)
class Question:
    """`choices` is empty for a number, date or text. For an `any of` input it has only the values needed.

    For an `open` input it ends with "something else".
    """

    variable: str
    text: str
    choices: tuple[str, ...]
    declaration: Variable = field(repr=False)
    why: Callable[[], Explanation] = field(repr=False, compare=False)
    """Gives the chain of rules from this question to an output."""


def question_text(variable: Variable) -> str:
    """The author's `ask`, or a plain question."""
    name = variable.name
    plain = f"{name.rstrip('?')}?" if variable.type == YES_NO else f"What is {name.rstrip('?')}?"
    return variable.ask or (f"Which of these apply to {name}?" if variable.type.several else plain)


class Consultation:
    """`today` is fixed when the consultation starts. `result` is what `infer` gives on the answers so far."""

    def __init__(self, system: Evaluator, facts: Mapping[str, Any], today: Day | None) -> None:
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
                self._answers[key] = read_value(system.inputs[key], value)
        self._update({name: answer for name, answer in self._answers.items() if answer != {}})

    @property
    def answers(self) -> dict[str, Any]:
        """What has been said, in order. None is "I don't know"; an `any of` answer is a dict by value."""
        return {name: dict(said) if type(said) is dict else said for name, said in self._answers.items()}

    def next_question(self) -> Question | None:
        """None once the outputs are settled, or nothing that is left to ask could change them."""
        if self._question is None:
            asked = {slot.index for name, said in self._answers.items() for slot in self._slots(name, said)}
            if slots := self._chooser.choose(self.result.memory, asked):
                self._question = self._asking(slots, partial(self._why, self.result, slots))
        return self._question

    def reopen(self, name: str, *, whole: bool = False) -> Question:
        """The question for any input. For an `any of`, it has the values answered, or with `whole` all."""
        name = self._input(name).name
        slots = self._slots(
            name, (not whole and self._answers.get(name)) or self.system.schema.askable.get(name, ())
        )
        others = {other: said for other, said in self._answers.items() if other != name}

        def reason() -> Explanation:
            if name in (result := infer(self.system, others, today=self.today)).missing:
                return self._why(result, slots)
            return Explanation(f"Given the other answers, {name} makes no difference to the result")

        return self._asking(slots, reason)

    def reply(self, question: Question, value: Any) -> None:
        """Like `answer`, for a question that may be reopened. An `any of` takes a dict of its choices."""
        if question.declaration.type.several:
            said = self._exactly(
                question.declaration, dict.fromkeys(question.choices) if value is None else value
            )
            self._change(question.variable, self._answers | {question.variable: said})
        else:
            self.answer(question.variable, value)

    def answer(self, name: str, value: Any) -> None:
        """None means "I don't know". Answering again revises. A refused answer changes nothing.

        For an `any of` input, a collection says which of the values asked about are true.
        """
        variable = self._input(name)
        said = (self._several if variable.type.several else read_value)(variable, value)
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

    def saved(self) -> Saved:
        inputs = ((self.system.inputs[name], said) for name, said in self._answers.items())
        answers = tuple(SavedAnswer(v.name, v.type.name, v.unit, v.type.to_json(said)) for v, said in inputs)
        return Saved(self.system.checksum, self.today, self.next_question() is None, answers)

    def restore(self, saved: Saved) -> None:
        """Goes on from saved answers, whatever rules they were for. A `FactError` lists any misfits."""
        self.today, self._history = saved.today, []
        answers: dict[str, Any] = {}
        faults = []
        for answer in saved.answers:
            try:
                self._history.append((self._input(answer.input).name, answers))
                answers = answers | {self._history[-1][0]: self._restored(answer)}
            except FactError as error:
                faults.append(str(error))
        if faults:
            raise FactError("\n  ".join(faults))
        self._update(answers)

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

    def _exactly(self, variable: Variable, given: Any) -> dict[str, bool | None]:
        if not isinstance(given, Mapping):
            raise FactError(f"'{variable.name}' needs a yes or no for each of its values.")
        askable = self.system.schema.askable[variable.name]
        known, given = read_several(variable, given, askable), as_dict(given)
        earlier = self._answers.get(variable.name, {})
        return {
            value: known.get(value) if value in given else earlier[value]
            for value in askable
            if value in given or value in earlier
        }

    def _restored(self, answer: SavedAnswer) -> Any:
        variable = self._input(answer.input)
        then, now = (answer.type, answer.unit), (variable.type.name, variable.unit)
        if then != now:
            was, is_ = (f"'{name}'" + f" in {unit}" * bool(unit) for name, unit in (then, now))
            raise FactError(f"'{variable.name}' was answered as {was}, and is now {is_}.")
        return (self._exactly if variable.type.several else read_value)(variable, answer.value)

    def _asking(self, slots: list[Input], reason: Callable[[], Explanation]) -> Question:
        variable = slots[0].variable
        needed = tuple(
            slot.subject.value for slot in slots if slot.subject and slot.subject.value is not None
        )
        return Question(
            variable.name, question_text(variable), needed or variable.type.offered, variable, reason
        )

    def _why(self, result: Result, slots: list[Input]) -> Explanation:
        return why(self.system.plan, self.system.relevance(), result.memory, slots)

    def _slots(self, name: str, values: Iterable[str]) -> list[Input]:
        members = self.system.schema.askable.get(name)
        return [members[value] for value in values] if members else [self.system.schema.slots[name]]

    def _several(self, variable: Variable, given: Any) -> dict[str, bool | None]:
        askable, earlier = self.system.schema.askable[variable.name], self._answers.get(variable.name, {})
        said: dict[str, bool | None] = dict(read_several(variable, given, askable))
        plan = self.system.plan
        needed = set(missing_inputs(plan, self._chooser.relevance.pull(self.result.memory, plan.goals)))
        asking = self._question.choices if self._question and self._question.variable == variable.name else ()
        fresh = asking or [
            value for value, slot in askable.items() if slot in needed and value not in earlier
        ]
        # With values still to ask about, this answers those. Otherwise it revises what was said.
        about = fresh or list(earlier) or list(askable)
        told = isinstance(given, Mapping)
        answer = earlier | dict.fromkeys(about) | {v: t for v, t in said.items() if t or told or v in about}
        return {value: answer[value] for value in askable if value in answer}

    def _change(self, name: str, answers: dict[str, Any]) -> None:
        before = self._answers
        self._update(answers)
        self._history.append((name, before))

    def _update(self, answers: dict[str, Any]) -> None:
        self.result = infer(self.system, answers, today=self.today)
        self._answers, self._question = answers, None
