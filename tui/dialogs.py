"""Small windows over a page: help, a choice, and a line of text."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static

from neurules.kb.errors import NeurulesError
from neurules.tui.text import MUTED, lines, literal, one_line

T = TypeVar("T")
KEYS_WIDTH = 16


class Dialog(ModalScreen[T | None]):
    CSS_PATH = "dialogs.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", "Close")]

    def action_close(self, outcome: T | None = None) -> None:
        if self.is_active:  # a key pressed twice must not close the screen beneath as well
            self.dismiss(outcome)

    def box(self, title: str) -> Vertical:
        box = Vertical(classes="dialog")
        box.border_title, box.border_subtitle = one_line(title), "Esc closes"
        return box


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f1", "close", "Close")]

    def __init__(self, text: str, commands: Sequence[Binding]) -> None:
        super().__init__()
        self._text = text
        self._keys = [(binding.key, binding.tooltip) for binding in commands]

    def compose(self) -> ComposeResult:
        rows = []
        for keys, purpose in [*self._keys, ("ctrl+p", "Search the commands, or change the theme")]:
            names = ", ".join(key.title().replace("Escape", "Esc") for key in keys.split(",")[:2])
            rows.append(literal(names.ljust(KEYS_WIDTH), "bold $text-accent") + literal(purpose))
        with self.box("Help"):
            with VerticalScroll(id="help"):
                yield Static(lines([*rows, Content(""), Content.from_markup(self._text)]))
            yield Horizontal(Button("Close", compact=True), classes="buttons")

    def on_button_pressed(self) -> None:
        self.action_close()


class Choose(Dialog[str]):
    """Gives the key of the option chosen."""

    def __init__(self, title: str, message: str, options: Mapping[str, str]) -> None:
        super().__init__()
        self._heading, self._message, self._options = title, message, options

    def compose(self) -> ComposeResult:
        with self.box(self._heading):
            yield Static(literal(self._message))
            numbered = enumerate(self._options.values(), 1)
            yield OptionList(
                *(literal(f" {n}  ", "bold") + one_line(text) for n, text in numbered), compact=True
            )

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.action_close(list(self._options)[event.option_index])

    def on_key(self, event: events.Key) -> None:
        for number, key in enumerate(self._options, 1):
            if event.key == str(number):
                self.action_close(key)


class Ask(Dialog[str]):
    """Hands a line of text to `use`, and stays open to show any error that it raises."""

    def __init__(self, title: str, message: str, text: str, verb: str, use: Callable[[str], None]) -> None:
        super().__init__()
        self._heading, self._message, self._verb, self._use = title, message, verb, use
        self._field = Input(one_line(text).plain, compact=True)
        self._fault = Static(classes="fault")

    def compose(self) -> ComposeResult:
        with self.box(self._heading):
            yield Static(literal(self._message, MUTED))
            yield self._field
            yield self._fault
            with Horizontal(classes="buttons"):
                yield Button(self._verb, variant="primary", id="use", compact=True)
                yield Button("Cancel", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "use":
            self.on_input_submitted()
        else:
            self.action_close()

    def on_input_submitted(self) -> None:
        if not self.is_active:
            return
        try:
            self._use(self._field.value)
        except NeurulesError as error:
            self._fault.update(literal(str(error)))
        else:
            self.action_close(self._field.value)
