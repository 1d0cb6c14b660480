"""What bare `neurules` shows: the rule files here, and the examples."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Footer, OptionList, Static
from textual.widgets.option_list import Option

from neurules.engine.system import System
from neurules.kb.errors import DataError, NeurulesError
from neurules.kb.files import refuse_to_replace
from neurules.kb.loading import SUFFIX
from neurules.tui.consultation.prompts import path_of
from neurules.tui.dialogs import Ask
from neurules.tui.shell import QUIT, Page
from neurules.tui.text import MUTED, literal, one_line

WIDEST_NAME = 32


class Offer(NamedTuple):
    name: str
    title: str
    path: Path
    is_example: bool = False


class Launch(NamedTuple):
    """The page's outcome. With a `system`, consult it; without, edit the file."""

    offer: Offer
    system: System | None


class LauncherPage(Page):
    CSS_PATH = "launcher.tcss"
    HELP = "Choose with the arrows and Enter, or click. Run [b]neurules --help[/b] for the other commands."
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "consult", "Consult", priority=True, tooltip="Consult the highlighted rules"),
        Binding("e", "edit", "Edit", tooltip="Open the highlighted rules in the workbench"),
        Binding("n", "new", "New file", tooltip="Start a rule file in the workbench"),
        Binding("q,escape,ctrl+c", "app.quit", show=False),
        QUIT,
    ]

    def __init__(self, offers: Sequence[Offer], load: Callable[[Path], System]) -> None:
        super().__init__()
        self._offers = offers
        self._load = load
        self._fault = Static(classes="fault")
        width = min(max((one_line(offer.name).cell_length for offer in offers), default=0), WIDEST_NAME)
        options: list[Option] = []
        for heading, of_examples in (("In this folder", False), ("Examples", True)):
            group = [(place, offer) for place, offer in enumerate(offers) if offer.is_example is of_examples]
            options += [Option("\n" * bool(options) + heading, disabled=True)] * bool(group)
            for place, offer in group:
                name = one_line(offer.name).truncate(width, ellipsis=True, pad=True)
                options.append(Option(literal("  ") + name + one_line(f"   {offer.title}"), id=str(place)))
        self._list = OptionList(*options, id="bases", compact=True)

    def compose(self) -> ComposeResult:
        yield Horizontal(
            Static("neurules", id="title"), Static("an expert-system shell", id="state"), id="top"
        )
        with Vertical(classes="pane") as pane:
            pane.border_title = "Choose a rule base"
            yield self._list
            yield self._fault
            yield Static(
                literal("To run a table through rules, or to learn them from data: neurules --help", MUTED)
            )
        yield Footer(compact=True)

    def on_option_list_option_selected(self) -> None:
        self.action_consult()

    def on_option_list_option_highlighted(self) -> None:
        self._fault.update("")

    def action_consult(self) -> None:
        if offer := self._highlighted():
            try:
                self.app.exit(Launch(offer, self._load(offer.path)))
            except NeurulesError as error:
                self._fault.update(literal(f"Press e to mend it in the workbench.\n{error}"))

    def action_edit(self) -> None:
        offer = self._highlighted()
        if offer and offer.is_example:
            self._fault.update(
                literal(f"To edit an example, first copy it here: neurules examples {offer.name}")
            )
        elif offer:
            self.app.exit(Launch(offer, None))

    def action_new(self) -> None:
        def start(typed: str) -> None:
            if not typed.strip():
                raise DataError("Type a name for the file.")
            path = path_of(typed.strip().removesuffix(SUFFIX) + SUFFIX)
            refuse_to_replace(path, force=True)
            self.app.exit(Launch(Offer(str(path), "", path), None))

        self.app.push_screen(Ask("New file", "Its name", "", "Start", start))

    def _highlighted(self) -> Offer | None:
        option = self._list.highlighted_option
        return self._offers[int(option.id)] if option and option.id else None
