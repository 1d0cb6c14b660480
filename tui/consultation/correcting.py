"""The dialogs of "That is wrong": which result, what it should be, and what else sets the case apart."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from neurules.engine.consulting.as_test import correction
from neurules.engine.consulting.consultation import Consultation
from neurules.kb.errors import NeurulesError
from neurules.kb.spelling import home_of
from neurules.kb.statements import CaseTest
from neurules.tui.dialogs import Ask, Choose
from neurules.tui.shell import Page

TITLE = "That is wrong"
KEPT = "The answers and the right result are added to the rule file, as a test."
MORE = "\0more"  # which is no value


class Correcting:
    """`keep` takes the test, and `ask` opens the question for an input."""

    def __init__(
        self, page: Page, talk: Consultation, keep: Callable[[CaseTest], None], ask: Callable[[str], None]
    ) -> None:
        self._page, self._talk, self._keep, self._ask = page, talk, keep, ask
        inputs = (name for name in talk.system.inputs if name in talk.system.base.declarations)
        self._unasked = [name for name in inputs if name not in talk.answers and not home_of(name)]

    def _choose(self, message: str, options: dict[str, str], then: Callable[[str], None]) -> None:
        def chosen(key: str | None) -> None:
            try:
                if key is not None:
                    self._add_a_fact() if key == MORE else then(key)
            except NeurulesError as error:
                self._page.tell(str(error), title="Not kept", severity="error", timeout=20)

        self._page.app.push_screen(Choose(TITLE, message, options), chosen)

    def _with_more(self, options: dict[str, str]) -> dict[str, str]:
        return options | ({MORE: "First give a fact that was not asked for"} if self._unasked else {})

    def start(self) -> None:
        view, names = self._talk.view(), self._talk.result.names
        if len(names) == 1 and self._talk.system.type_of(names[0]).choices:
            self._right_value(names[0])
        else:
            options = {name: str(view.outcome(name)) for name in names}
            self._choose("Which result is wrong?", self._with_more(options), self._right_value)

    def _add_a_fact(self) -> None:
        options = {name: self._talk.result.label(name) for name in self._unasked}
        self._choose("What sets this case apart? Answer it, and press F7 again.", options, self._ask)

    def _right_value(self, name: str) -> None:
        result, view, own = self._talk.result, self._talk.view(), self._talk.system.type_of(name)
        question, held = f"What should {result.label(name)} be?", view.held_values(name)
        if own.choices and not own.several:
            labels = partial(result.labels.value, self._talk.system.declared(name).name)
            options = {value: labels(value) for value in own.choices if value not in held}
            self._choose(f"{question} {KEPT}", self._with_more(options), partial(self._correct, name))
        else:
            hint = f" Give all that apply, of: {', '.join(own.choices)}." * own.several
            typed = ", ".join(value for value in own.choices if value in held)
            self._page.app.push_screen(
                Ask(TITLE, f"{question}{hint} {KEPT}", typed, "Keep", partial(self._correct, name))
            )

    def _correct(self, name: str, typed: str) -> None:
        self._keep(correction(self._talk, name, typed))
