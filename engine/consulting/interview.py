"""A consultation with a person: any answer can be reopened, and all are saved as they are given."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from neurules.engine.consulting.consultation import Consultation, Question, question_text
from neurules.engine.consulting.saved import Saved, SavedAnswer, Store, checksum_of
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.facts.schema import as_dict
from neurules.engine.system import System
from neurules.engine.values import read_several, text_of
from neurules.kb.errors import FactError, FileError, did_you_mean
from neurules.kb.statements import Kind, Variable

DONT_KNOW = "don't know"


class Interview(Consultation):
    """`name` stands in for a title. `store` is where `save` writes; with None, nothing is kept."""

    def __init__(
        self, system: System, name: str, today: datetime.date | str | None = None, store: Store | None = None
    ) -> None:
        super().__init__(system, {}, today)
        self.name = name
        self.title = system.title or name
        self.store = store
        self.rules_changed = False

    @classmethod
    def resume(cls, system: System, name: str, store: Store) -> Interview:
        """Goes on from a saved file. The rules may have changed since, as long as every answer still fits."""
        saved = store.read()
        interview = cls(system, name, saved.today, store)
        interview.rules_changed = saved.checksum != interview._checksum
        answers: dict[str, Any] = {}
        faults = []
        for answer in saved.answers:
            try:
                input_ = interview._input(answer.input).name
                interview._history.append((input_, answers))
                answers = answers | {input_: interview._restored(answer)}
            except FactError as error:
                faults.append(f"\n  {error}")
        if faults:
            cause = "was saved with other rules" if interview.rules_changed else "is damaged"
            raise FileError(
                f"{store.path} {cause}, and does not fit {name}:{''.join(faults)}\n"
                "Resume it with the rules that it was saved with, or take those answers out of it."
            )
        interview._update(answers)
        return interview

    def save(self) -> str:
        """Writes no file until there is an answer to keep. Returns a notice if the answers went elsewhere."""
        if self.store is None:
            return ""
        answers, path = [], self.store.path
        for name, value in self._answers.items():
            variable = self.system.inputs[name]
            answers.append(SavedAnswer(name, variable.kind.value, variable.unit, value))
        self.store.write(Saved(self._checksum, self.today, self.next_question() is None, tuple(answers)))
        if self.store.path == path or not self.store.is_written:
            return ""
        return f"Another consultation has changed {path}, so these answers go on in {self.store.path}."

    def whereabouts(self) -> str:
        """Where answers are kept without the user's asking."""
        if not (self.store and self.store.until_finished and self.next_question()):
            return ""
        return f"Until you finish, your answers are kept in {self.store.path.parent}"

    def reopen(self, name: str, *, whole: bool = False) -> Question:
        """The question for any input. For an `any of`, it has the values answered, or with `whole` all."""
        variable, schema = self._input(name), self.system.schema
        if variable.kind is Kind.ANY_OF:
            choices = tuple((not whole and self._answers.get(name)) or schema.askable[name])
            slots = [schema.askable[name][value] for value in choices]
        else:
            choices, slots = variable.offered, [schema.slots[name]]
        others = {other: said for other, said in self._answers.items() if other != name}
        memory = self.system.infer(others, today=self.today).memory
        return Question(name, question_text(variable), choices, variable, self.system, memory, slots)

    def reply(self, question: Question, value: Any) -> None:
        """Like `answer`, for a question that may be reopened. An `any of` takes a dict of its choices."""
        name, variable = question.variable, question.declaration
        if variable.kind is Kind.ANY_OF:
            said = self._exactly(variable, dict.fromkeys(question.choices) if value is None else value)
            self._change(name, self._answers | {name: said})
        else:
            self.answer(name, value)

    def remark(self, name: str) -> str:
        """What the user should know about an answer that was just given, if anything."""
        variable, said = self.system.inputs[name], self._answers[name]
        if self._is_ignored(name):
            return f"{name} does not apply in this case, so that answer is ignored."
        if name in self.result.unlisted and said not in variable.offered:
            hint = did_you_mean(said, variable.values)
            return f"'{said}' is not a listed value, so it counts as something else.{hint}"
        return ""

    def _is_ignored(self, name: str) -> bool:
        return bool(self.system.inputs[name].only_if) and name in self.result.ignored

    def said(self, name: str) -> str:
        """An answer in words."""
        return self._in_words(name) + " (ignored: it does not apply)" * self._is_ignored(name)

    def _in_words(self, name: str) -> str:
        said = self._answers[name]
        if type(said) is dict:
            unsure = [f"{value}?" for value, holds in said.items() if holds is None]
            true = [value for value, holds in said.items() if holds]
            return DONT_KNOW if len(unsure) == len(said) else ", ".join(true + unsure) or "none of these"
        if said is None:
            return DONT_KNOW
        if said not in self.system.inputs[name].offered and name in self.result.unlisted:
            return f"{said} (not listed)"
        return f"{text_of(said)} {self.system.inputs[name].unit}".rstrip()

    def why_reopened(self, name: str) -> Explanation:
        """`Question.why` for an input that the other answers may have made needless."""
        others = {other: said for other, said in self._answers.items() if other != name}
        if name in self.system.infer(others, today=self.today).missing:
            return self.reopen(name).why()
        return Explanation(f"Given the other answers, {name} makes no difference to the result")

    @cached_property
    def _checksum(self) -> str:
        return checksum_of(self.system.base)

    def _restored(self, answer: SavedAnswer) -> Any:
        variable = self._input(answer.input)
        if (answer.type, answer.unit) != (variable.kind.value, variable.unit):
            was, now = (
                f"'{kind}'" + f" in {unit}" * bool(unit)
                for kind, unit in ((answer.type, answer.unit), (variable.kind.value, variable.unit))
            )
            raise FactError(f"'{variable.name}' was answered as {was}, and is now {now}.")
        if variable.kind is Kind.ANY_OF:
            return self._exactly(variable, answer.value)
        return self._checked(variable, answer.value)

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
