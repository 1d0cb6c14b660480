"""The application around every screen: its theme, command palette and way out."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from neurules.tui.text import one_line

SECONDS_A_TURN = 0.001  # a key passes through three threads, and each waits this long for background work
ROOMY_WIDTH = 120
ROOMY_HEIGHT = 34
QUIT = Binding("ctrl+q,f10", "app.quit", "Quit", priority=True, tooltip="Leave neurules")


class Page(Screen[Any]):
    """A main screen. Each of its bindings with a tooltip is in the command palette and the help too."""

    HELP = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (ROOMY_WIDTH, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (ROOMY_HEIGHT, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f1", "help", "Help", priority=True, tooltip="Show the keys, and what the screen shows"),
    ]

    def on_compose(self) -> None:
        """Takes the size's classes before there are children, which would all be styled a second time."""
        width, height = self.app.size
        self.add_class(
            "-wide" if width >= ROOMY_WIDTH else "-narrow", "-tall" if height >= ROOMY_HEIGHT else "-short"
        )

    def commands(self) -> list[Binding]:
        return [b for b in (*Page.BINDINGS, *self.BINDINGS) if isinstance(b, Binding) and b.tooltip]

    def action_help(self) -> None:
        from neurules.tui.dialogs import Help

        self.app.push_screen(Help(self.HELP, self.commands()))

    def tell(self, text: str, **options: Any) -> None:
        self.notify(one_line(text).plain, markup=False, **options)

    def leave(self) -> None:
        """Called on Quit. A page with unsaved work asks first."""
        self.app.exit()


class Shell(App[Any]):
    TITLE = "neurules"
    BINDINGS: ClassVar[list[BindingType]] = [QUIT]

    def __init__(self, page: Page) -> None:
        colourless = "NO_COLOR" in os.environ
        # Textual reads a screen's own sheet when it is pushed, which the first screen never is.
        own = Path(inspect.getfile(type(page))).parent / str(page.CSS_PATH)
        sheets: list[str | Path] = ["shell.tcss", own, *["no_color.tcss"] * colourless]
        super().__init__(css_path=[*sheets], ansi_color=colourless or None)
        self.page = page
        self.animation_level = "none"
        if self.no_color:
            self.theme = "ansi-dark"  # the terminal's own ink and paper, not shades of grey

    def run_to_end(self) -> Any:
        """Textual prints a crash and returns as if all were well."""
        sys.setswitchinterval(SECONDS_A_TURN)
        outcome = self.run()
        if self.return_code:
            raise SystemExit(self.return_code)
        return outcome

    def get_default_screen(self) -> Screen[Any]:
        return self.page

    def get_key_display(self, binding: Binding) -> str:
        return super().get_key_display(binding).replace("f", "F", binding.key.startswith("f"))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for binding in screen.commands() if isinstance(screen, Page) else ():

            async def perform(action: str = binding.action) -> None:
                await self.run_action(action, screen)

            if screen.check_action(binding.action, ()):
                yield SystemCommand(binding.description, binding.tooltip, perform)
        if not self.no_color:
            yield SystemCommand(
                "Light or dark", "Switch between the light and dark themes", self.action_toggle_dark
            )
            yield SystemCommand("Theme", "Choose among all the themes", self.action_change_theme)

    async def action_quit(self) -> None:
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        self.page.leave()
