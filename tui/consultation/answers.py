"""The answers so far. Choosing one reopens it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import OptionList

from neurules.engine.consulting.view import DONT_KNOW, Answer
from neurules.tui.text import MUTED, one_line


class Answers(OptionList):
    BORDER_TITLE = "Answers"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("delete,backspace", "withdraw", show=False)]

    @dataclass
    class Picked(Message):
        name: str
        withdrawn: bool

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._said: list[Answer] = []

    def show(self, said: list[Answer]) -> None:
        kept = len(self._said) if said[: len(self._said)] == self._said else 0
        if not kept:
            self.clear_options()
        self.add_options(
            one_line(f"{label}  ", MUTED)
            + one_line(words, "italic $text-warning" if words == DONT_KNOW else "")
            for _, label, words in said[kept:]
        )
        self._said = said
        self.highlighted = len(said) - 1 if said else None

    def on_focus(self) -> None:
        self.border_subtitle = "↵ change · Del withdraw" if self._said else ""

    def on_blur(self) -> None:
        self.border_subtitle = ""

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self.post_message(self.Picked(self._said[event.option_index].name, withdrawn=False))

    def action_withdraw(self) -> None:
        if self.highlighted is not None:
            self.post_message(self.Picked(self._said[self.highlighted].name, withdrawn=True))
