"""A list of changes to tick, with the chosen one in full beside what they come to."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Footer, SelectionList, Static

from neurules.kb.errors import NeurulesError
from neurules.tui.shell import Page
from neurules.tui.text import MUTED, lines, literal, one_line

STYLES = {"-": "$text-error", "+": "$text-success"}


class ReviewScreen(Page):
    """The application returns the numbers of the accepted changes, or None if the user quits.

    Each change is a heading and its lines. `outcome` says what some of them come to, or raises why they will
    not do.
    """

    HELP = (
        "Each line at the top is one change to the rules. Below stand the rule before (-) and after (+), "
        "and the cases that are right or wrong only through the change. Nothing is written until you say so."
    )
    CSS_PATH = "page.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "decide(True)", "Accept", tooltip="Accept this change, and go to the next"),
        Binding("r", "decide(False)", "Reject", tooltip="Reject this change, and go to the next"),
        Binding("w", "write", "Write", tooltip="Write the rules with the accepted changes"),
        Binding("q", "app.quit", "Quit", tooltip="Leave, and write nothing"),
    ]

    def __init__(
        self,
        changes: Sequence[Sequence[str]],
        held_out: Sequence[str],
        outcome: Callable[[Collection[int]], str],
    ) -> None:
        super().__init__()
        self._changes, self._held_out, self._outcome = changes, held_out, outcome
        self._list = SelectionList[int](
            *((one_line(c[0]), n, True) for n, c in enumerate(changes)), compact=True
        )

    def compose(self) -> ComposeResult:
        yield Static("Which of these changes do you accept?", classes="heading")
        yield self._list
        with VerticalScroll():
            yield Static(id="change")
        yield Static(id="outcome")
        yield Footer(show_command_palette=False)

    def on_mount(self) -> None:
        self._weigh()

    def on_selection_list_selection_highlighted(self, event: SelectionList.SelectionHighlighted[int]) -> None:
        own = [
            literal(line[3:], STYLES.get(line[3:4], "")) for line in self._changes[event.selection_index][1:]
        ]
        rest = ["", "With every change:", *self._held_out] if self._held_out else []
        self.query_one("#change", Static).update(lines([*own, *(literal(line, MUTED) for line in rest)]))

    def on_selection_list_selected_changed(self) -> None:
        self._weigh()

    def _weigh(self) -> bool:
        accepted, shown = self._list.selected, self.query_one("#outcome", Static)
        try:
            shown.update(
                literal(f"{len(accepted)} of {len(self._changes)} accepted. {self._outcome(accepted)}")
            )
        except NeurulesError as error:
            shown.update(literal(str(error), "$text-error"))
            return False
        return True

    def action_decide(self, accept: bool) -> None:
        if (number := self._list.highlighted) is not None:
            (self._list.select if accept else self._list.deselect)(number)
            self._list.highlighted = min(number + 1, len(self._changes) - 1)

    def action_write(self) -> None:
        if self._weigh():
            self.app.exit(self._list.selected)
        else:
            self.tell("Accept more of the changes, or fewer.", title="Not written", severity="error")
