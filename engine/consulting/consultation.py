"""A dialogue with a base. It does no input or output of its own."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from neurules.engine.consulting.asking import Question, question_for
from neurules.engine.consulting.questions import Chooser
from neurules.engine.consulting.saved import Saved, SavedAnswer
from neurules.engine.consulting.view import View
from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.why import why
from neurules.engine.facts.members import flattened, no_such_member, renumbered, without_member
from neurules.engine.facts.schema import as_dict, spelled_key
from neurules.engine.facts.values import Day, is_unknown, read_several, read_value
from neurules.engine.inferring import infer
from neurules.engine.plan.slots import Input
from neurules.engine.result import Result
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.conditions import TODAY
from neurules.kb.errors import FactError, did_you_mean
from neurules.kb.spelling import home_of, numbered
from neurules.kb.statements import Role, Variable
from neurules.kb.types import Number

MOST_STEPS_BACK = 1000  # after resuming

Answers = dict[str, Any]


class Consultation:
    """`today` is fixed when the consultation starts. `result` is what `infer` gives on the answers so far.

    `rules_changed` says that it was resumed from answers that were saved with other rules.
    """

    def __init__(self, system: Evaluator, facts: Mapping[str, Any], today: Day | None) -> None:
        self.system, self._schema = system, system.schema
        self.rules_changed = False
        self._chooser = Chooser(system.plan, system.program, system.relevance(), system.parts)
        self._question: Question | None = None
        self._history: list[tuple[str, Answers]] = []
        self._answers: Answers = {}
        given = as_dict(facts)
        clock = given.pop(TODAY, None) if TODAY not in system.base.declarations else None
        day = read_value(TODAY_INPUT, today or clock)
        self.today = day if isinstance(day, datetime.date) else datetime.date.today()
        if given:
            system.reader.read(given | {TODAY: self.today} if system.plan.has_today else given)
        self._update(self._known(given))

    @property
    def answers(self) -> Answers:
        """What has been said, in order. None is "I don't know"; an `any of` answer is a dict by value.

        A list is the number of its members, whose answers have names like `person.2.age`.
        """
        return {name: dict(said) if type(said) is dict else said for name, said in self._answers.items()}

    def view(self) -> View:
        """What a front end shows now."""
        return View(self.system, self.result, self.answers, self.next_question(), self.today)

    def next_question(self) -> Question | None:
        """None once the outputs are settled, or nothing that is left to ask could change them."""
        if self._question is None:
            asked = {
                (slot.index, self._schema.scope(name)[2])
                for name, said in self._answers.items()
                for slot in self._slots(name, said)
            }
            slots, number, left = self._chooser.choose(self.result.memory, asked) or ([], 0, 0)
            reason = partial(self._why, self.result, slots, number)
            for name, own in self._shown_by(slots[0].variable if slots else None, number):
                slots, number, left = self._slots(name, None), own, max(left, 1)
                reason = partial(
                    Explanation, f"No rule needs {name} yet. It is asked for so that it can be shown"
                )
                break
            self._question = (
                question_for(self.system, self.result, slots, number, reason, left) if slots else None
            )
        return self._question

    def reopen(self, name: str, *, whole: bool = False) -> Question:
        """The question for any input. For an `any of`, it has the values answered, or with `whole` all."""
        name = self._input(name).name
        slots, number = (
            self._slots(name, (not whole and self._answers.get(name)) or None),
            self._schema.scope(name)[2],
        )
        others = {other: said for other, said in self._answers.items() if other != name}

        def reason() -> Explanation:
            if name in (result := infer(self.system, others, today=self.today)).missing:
                return self._why(result, slots, number)
            return Explanation(f"Given the other answers, {name} makes no difference to the result")

        return question_for(self.system, self.result, slots, number, reason, 0)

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

        For an `any of` input, a collection says which of the values asked about are true. A list takes the
        number of its members, and forgets any past that; or else a dict for each member.
        """
        variable = self._input(name)
        name, answers = variable.name, self._answers
        if name in self._schema.lists and isinstance(value, list | tuple):
            infer(self.system, {name: value}, today=self.today)  # which names every bad fact
            self._change(
                name, renumbered(self._schema, answers, name, lambda _: 0) | self._known({name: value})
            )
            return
        if isinstance(value, str) and isinstance(variable.type, Number):
            value = variable.type.parse(value, variable.unit, self.today)
        said: Any = (self._several if variable.type.several else read_value)(variable, value)
        if name in self._schema.lists and said is not None:
            answers = renumbered(self._schema, answers, name, lambda number: number * (number <= said))
        self._change(name, answers | {name: said})

    def add_member(self, name: str) -> int:
        """Adds a member to the end of a list, and returns its number."""
        self.answer(name, size := self._size(name) + 1)
        return size

    def remove_member(self, name: str, number: int) -> None:
        """Forgets one member of a list, counted from 1. Those after it move up."""
        size, name = self._size(name), spelled_key(name)
        if not 1 <= number <= size:
            raise no_such_member(f"{name}.{number}", name, size)
        self._change(name, without_member(self._schema, self._answers, name, number))

    def withdraw(self, name: str) -> None:
        """Forgets an answer, so that it is asked for again if it is needed."""
        if (name := self._input(name).name) in self._answers:
            self._change(name, {other: said for other, said in self._answers.items() if other != name})

    def undo(self) -> str | None:
        """Takes back the last change. Returns its input, or None if there was none."""
        if not self._history:
            return None
        name, answers = self._history.pop()
        self._update(answers)
        return name

    def to_json(self) -> str:
        """The whole consultation, for `System.resume` or `consult --resume`."""
        return self.saved().to_json()

    def saved(self) -> Saved:
        inputs = ((self._schema.variable(name), said) for name, said in self._answers.items())
        answers = tuple(SavedAnswer(v.name, v.type.name, v.unit, v.type.to_json(said)) for v, said in inputs)
        return Saved(self.system.checksum, self.today, self.next_question() is None, answers)

    def restore(self, saved: Saved) -> None:
        """Goes on from saved answers, whatever rules they were for. A `FactError` lists any misfits."""
        self.today, self._history, self._answers = saved.today, [], {}
        self.rules_changed = saved.checksum != self.system.checksum
        answers, faults = Answers(), dict[str, str]()
        for place, answer in enumerate(saved.answers):
            try:
                variable = self._schema.variable(answer.input)
                if len(saved.answers) - place <= MOST_STEPS_BACK:
                    self._history.append((variable.name, answers.copy()))
                answers[variable.name] = self._restored(variable, answer)
            except FactError as error:
                faults[answer.input] = str(error)
        if faults:
            raise FactError.of(faults)
        self._update(answers)

    def _known(self, facts: Mapping[str, Any]) -> Answers:
        """Facts that have been checked, as answers."""
        answers: Answers = {}
        for name, given in flattened(self._schema, dict(facts)).items():
            own, key, number = self._schema.scope(name)
            if key in own.by_value:
                name = numbered(own.by_value[key].variable.name, number)
                key, given = self._schema.scope(name)[1], answers.get(name, {}) | {key: given}
            if key in own.askable:
                answers[name] = read_several(self._schema.variable(name), given, own.askable[key])
            elif key in own.variables and not is_unknown(given):
                answers[name] = read_value(self._schema.variable(name), given)
        return {name: said for name, said in answers.items() if said != {}}

    def _input(self, name: str) -> Variable:
        variable, (own, _, number) = self._schema.variable(name), self._schema.scope(spelled_key(name))
        if variable is TODAY_INPUT:
            raise FactError("'today' is fixed when a consultation starts: call consult(today=...).", name)
        if number and name not in self._answers and number > (size := self._size(own.home)):
            raise no_such_member(name, own.home, size)
        return variable

    def _size(self, name: str) -> int:
        if (name := spelled_key(name)) not in self._schema.lists:
            raise FactError(f"'{name}' is not a list.{did_you_mean(name, self._schema.lists)}", name)
        if (size := self.result.size(name)) is None:
            raise FactError(f"Say first how many members '{name}' has.", name)
        return size

    def _shown_by(self, asked: Variable | None, number: int) -> Iterator[tuple[str, int]]:
        """The unanswered inputs that a question shows, a member's name first. At the end, the advice's."""
        base, labels = self.system.base, self.result.labels
        home = home_of(asked.name) if asked else ""
        texts = [asked.ask, asked.help] if asked else self._advice()
        shown = [base.declarations[base.naming[home]]] if home in base.naming else []
        for declared in [
            *shown,
            *(one for text in texts if "{" in text for one in labels.shown_in(text, home)),
        ]:
            name, own = numbered(declared.name, number), number * bool(home_of(declared.name))
            is_askable = (
                declared.role is Role.INPUT and declared.name in base.declarations and name not in base.lists
            )
            if (
                is_askable
                and declared is not asked
                and name not in self._answers
                and self.result.applies(name)
            ):
                yield name, own

    def _advice(self) -> list[str]:
        declared = (self.system.declared(name) for name in self.system.outputs)
        having = (one.name for one in declared if any("{" in text for _, text in getattr(one, "advice", ())))
        return [text for name in having for text in self.result.advice(name, filled=False)]

    def _exactly(self, variable: Variable, given: Any) -> dict[str, bool | None]:
        if not isinstance(given, Mapping):
            raise FactError(f"'{variable.name}' needs a yes or no for each of its values.", variable.name)
        askable = self._schema.slots_of(variable.name)
        known, given = read_several(variable, given, askable), as_dict(given)
        earlier = self._answers.get(variable.name, {})
        return {
            value: known.get(value) if value in given else earlier[value]
            for value in askable
            if value in given or value in earlier
        }

    def _restored(self, variable: Variable, answer: SavedAnswer) -> Any:
        then, now = (answer.type, answer.unit), (variable.type.name, variable.unit)
        if then != now:
            was, is_ = (f"'{name}'" + f" in {unit}" * bool(unit) for name, unit in (then, now))
            raise FactError(f"'{variable.name}' was answered as {was}, and is now {is_}.")
        if variable is TODAY_INPUT:
            raise FactError("'today' is no longer an input.")
        return (self._exactly if variable.type.several else read_value)(variable, answer.value)

    def _why(self, result: Result, slots: list[Input], number: int) -> Explanation:
        return why(self.system.plan, self.system.relevance(), result.memory, slots, number, result.labels)

    def _slots(self, name: str, values: Iterable[str] | None) -> list[Input]:
        """For an `any of`, those of some values, or of all."""
        slots = self._schema.slots_of(name)
        return [*slots.values()] if values is None or None in slots else [slots[value] for value in values]

    def _several(self, variable: Variable, given: Any) -> dict[str, bool | None]:
        askable, earlier = self._schema.slots_of(variable.name), self._answers.get(variable.name, {})
        said: dict[str, bool | None] = dict(read_several(variable, given, askable))
        asking = self._question.choices if self._question and self._question.variable == variable.name else ()
        (own, _, number), memory = self._schema.scope(variable.name), self.result.memory
        pull = self._chooser.relevance.pull(memory, self.system.plan.goals)
        needed = pull.members[memory.members[own.home][number - 1]] if number else pull
        fresh = asking or [
            value for value, slot in askable.items() if slot.index in needed and value not in earlier
        ]
        # With values still to ask about, this answers those. Otherwise it revises what was said.
        about = fresh or list(earlier) or list(askable)
        told = isinstance(given, Mapping)
        answer = earlier | dict.fromkeys(about) | {v: t for v, t in said.items() if t or told or v in about}
        return {value: answer[value] for value in askable if value in answer}

    def _change(self, name: str, answers: Answers) -> None:
        before = self._answers
        self._update(answers)
        self._history.append((name, before))

    def _update(self, answers: Answers) -> None:
        self.result = infer(self.system, answers, today=self.today)
        self._answers, self._question = answers, None
