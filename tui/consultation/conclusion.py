"""The result, with how it came about, why another did not, and what would change it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from neurules.engine.consulting.consultation import Consultation
from neurules.engine.consulting.view import MEANINGS, held_values, verdict
from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.what_if import WhatIf, value_in_words
from neurules.engine.result import Result
from neurules.kb.errors import listing
from neurules.tui.background import Background
from neurules.tui.tabs import TabStrip
from neurules.tui.text import MUTED, STATUS_STYLES, lines, literal, one_line
from neurules.tui.tree import ExplanationTree, Pending

MOST_HEADLINES = 40
WORKED_OUT_AT_ONCE = 3


class Conclusion(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "turn(-1)", show=False),
        Binding("right", "turn(1)", show=False),
        *(Binding(str(place + 1), f"tab({place})", show=False) for place in range(3)),
    ]

    def __init__(self, talk: Consultation) -> None:
        super().__init__(classes="pane")
        self.talk = talk
        self._headline = Static()
        self._tabs = TabStrip(["1 How", "2 Why not", "3 What would change it"])
        self.reasons = ExplanationTree()
        self.background = Background(self)

    def compose(self) -> ComposeResult:
        yield VerticalScroll(self._headline, id="headline")
        yield self._tabs
        yield self.reasons

    def show(self) -> None:
        finished = self.talk.next_question() is None
        self.border_title = "Result" if finished else "Result so far"
        self._headline.update(_headline(self.talk.system, self.talk.result))
        self.on_tab_strip_chosen()

    def action_tab(self, place: int) -> None:
        self._tabs.choose(place)

    def action_turn(self, step: int) -> None:
        self._tabs.choose(self._tabs.current + step)

    def on_tab_strip_chosen(self) -> None:
        system, result = self.talk.system, self.talk.result
        views: list[Callable[[], list[Explanation]]] = [
            partial(_how, system, result),
            partial(_why_not, system, result),
            partial(_what_if, WhatIf(system, self.talk.answers, self.talk.today)),
        ]
        self.reasons.show([])
        self.background.run(views[self._tabs.current], self.reasons.show)


def _headline(system: Evaluator, result: Result) -> Content:
    parts = []
    for name in system.outputs[:MOST_HEADLINES]:
        status, words = result.status(name), value_in_words(system, result, name)
        badge = one_line(f" {status} ", f"reverse {STATUS_STYLES[status]}")
        value = one_line(f"{words}  " * (words != status), f"bold {STATUS_STYLES[status]}")
        parts.append(one_line(f"{name}: ", "bold") + value + badge)
        parts += [literal(advice) for advice in result.advice(name)]
        if len(system.outputs) == 1:
            parts.append(literal(MEANINGS[status], MUTED))
    if (rest := len(system.outputs) - MOST_HEADLINES) > 0:
        parts.append(literal(f"and {rest:,} more outputs, listed under How", MUTED))
    if missing := result.missing:
        parts.insert(
            len(parts) if len(system.outputs) < 4 else 0,
            one_line(f"To settle it, find out {listing(missing)}.", "$text-warning"),
        )
    return lines(parts)


def _first_worked_out(branches: list[Pending]) -> list[Explanation]:
    for branch in islice(branches, WORKED_OUT_AT_ONCE):
        branch.resolve()
    return list(branches)


def _how(system: Evaluator, result: Result) -> list[Explanation]:
    return _first_worked_out(
        [
            Pending(verdict(system, result, name), work_out=partial(result.how, name))
            for name in system.outputs
        ]
    )


def _why_not(system: Evaluator, result: Result) -> list[Explanation]:
    branches = []
    for name in system.outputs:
        held = held_values(result, name)
        branches += [
            Pending(f"Why not {name} is {value}?", work_out=partial(result.why_not, name, value))
            for value in system.type_of(name).choices
            if value not in held
        ]
    return _first_worked_out(branches) or [Explanation("There is no other named value", [], {"kind": "note"})]


def _what_if(what_if: WhatIf) -> list[Explanation]:
    return [*filter(None, [what_if.settling()]), *what_if.changes().children]
