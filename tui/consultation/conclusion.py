"""The result, with its reasons in brief, how it came about, why another did not, and what would change it."""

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

from neurules.engine.consulting.view import MEANINGS, View
from neurules.engine.explaining.explanation import Explanation
from neurules.tui.background import Background
from neurules.tui.tabs import TabStrip
from neurules.tui.text import MUTED, STATUS_STYLES, lines, literal, one_line
from neurules.tui.tree import ExplanationTree, Pending

MOST_HEADLINES = 40
WORKED_OUT_AT_ONCE = 3
SUMMED_UP_AT_ONCE = 16


class Conclusion(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "turn(-1)", show=False),
        Binding("right", "turn(1)", show=False),
        *(Binding(str(place + 1), f"tab({place})", show=False) for place in range(4)),
    ]

    def __init__(self, view: View) -> None:
        super().__init__(classes="pane")
        self.view = view
        self._headline = Static()
        self._tabs = TabStrip(["1 Why", "2 In full", "3 Why not", "4 What if"])
        self.reasons = ExplanationTree()
        self.background = Background(self)

    def compose(self) -> ComposeResult:
        yield VerticalScroll(self._headline, id="headline")
        yield self._tabs
        yield self.reasons

    def show(self) -> None:
        finished = self.view.question is None
        self.border_title = "Result" if finished else "Result so far"
        self._headline.update(_headline(self.view))
        self.on_tab_strip_chosen()

    def action_tab(self, place: int) -> None:
        self._tabs.choose(place)

    def action_turn(self, step: int) -> None:
        self._tabs.choose(self._tabs.current + step)

    def on_tab_strip_chosen(self) -> None:
        self.reasons.show([])
        work_out = (_why, _how, _why_not, _what_if)[self._tabs.current]
        self.background.run(partial(work_out, self.view), self.reasons.show)


def _headline(view: View) -> Content:
    parts, names = [], view.result.names
    for _, label, words, status, advice in map(view.outcome, names[:MOST_HEADLINES]):
        badge = one_line(f" {status} ", f"reverse {STATUS_STYLES[status]}")
        value = one_line(f"{words}  " * (words != status), f"bold {STATUS_STYLES[status]}")
        parts += [one_line(f"{label}: ", "bold") + value + badge, *map(literal, advice)]
        if len(names) == 1:
            parts.append(literal(MEANINGS[status], MUTED))
    if (rest := len(names) - MOST_HEADLINES) > 0:
        parts.append(literal(f"and {rest:,} more outputs, listed below", MUTED))
    if missing := view.missing:
        waits = one_line(f"To settle it, find out {missing}.", "$text-warning")
        parts.insert(len(parts) if len(names) < 4 else 0, waits)
    return lines(parts)


def _first_worked_out(branches: list[Pending], count: int = WORKED_OUT_AT_ONCE) -> list[Explanation]:
    for branch in islice(branches, count):
        branch.resolve()
    return list(branches)


def _by_output(view: View, explain: Callable[[str], Explanation]) -> list[Pending]:
    return [Pending(str(view.outcome(name)), work_out=partial(explain, name)) for name in view.result.names]


def _why(view: View) -> list[Explanation]:
    return _first_worked_out(_by_output(view, view.result.reasons), SUMMED_UP_AT_ONCE)


def _how(view: View) -> list[Explanation]:
    return _first_worked_out(_by_output(view, view.result.how))


def _why_not(view: View) -> list[Explanation]:
    result, branches = view.result, []
    for name in result.names:
        held, label, own = view.held_values(name), result.label(name), view.system.declared(name).name
        branches += [
            Pending(
                f"Why not {label} is {result.labels.value(own, value)}?",
                work_out=partial(result.why_not, name, value),
            )
            for value in view.system.type_of(name).choices
            if value not in held
        ]
    return _first_worked_out(branches) or [Explanation("There is no other named value", [], {"kind": "note"})]


def _what_if(view: View) -> list[Explanation]:
    return view.result.what_if().children
