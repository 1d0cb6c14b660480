"""The last step of active clustering: a name for each cluster."""

from __future__ import annotations

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Button, Footer, Input, Label, Static

from neurules.learners.clustering.profiles import Profile
from neurules.tui.pairs.widgets import badge
from neurules.tui.text import one_line

TRAITS_SHOWN = 4


class NamingScreen(Screen[list[str] | None]):
    """Gives the names, or None to go back to the questions."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "Save"),
        Binding("escape", "dismiss", "Back to the questions"),
        Binding("enter", "move_on", "Next", priority=True),  # or fast typing lands in the field before
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(self, profiles: list[Profile], names: list[str]) -> None:
        super().__init__()
        self._profiles, self._names = profiles, names

    def compose(self) -> ComposeResult:
        yield Static("Name the clusters. Two with the same name become one.", classes="heading")
        with VerticalScroll(can_focus=False):
            for cluster, (profile, name) in enumerate(zip(self._profiles, self._names, strict=True)):
                with Horizontal(classes="name"):
                    yield Label(
                        badge(cluster) + f" {profile.size:,} {'row' if profile.size == 1 else 'rows'}"
                    )
                    yield Input(one_line(name).plain, placeholder="a name is needed", compact=True)
                traits = (f"{trait}: {trait.detail}" for trait in profile.traits[:TRAITS_SHOWN])
                yield Static(Content("\n").join(map(one_line, traits)), classes="traits")
        with Horizontal(classes="choices"):
            yield Button("Save", "primary", action="screen.save")
            yield Button("Back", action="screen.dismiss")
        yield Footer()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "move_on" or isinstance(self.focused, Input)

    def action_move_on(self) -> None:
        self.focus_next()

    def action_save(self) -> None:
        fields = list(self.query(Input))
        if blank := next((field for field in fields if not field.value.strip()), None):
            blank.focus()
            self.notify("Each cluster needs a name.", severity="warning")
        else:
            self.dismiss([field.value.strip() for field in fields])
