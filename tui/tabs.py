"""A row of tabs, one line high."""

from __future__ import annotations

from collections.abc import Sequence

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from neurules.tui.text import MUTED, literal


class TabStrip(Widget):
    ALLOW_SELECT = False

    class Chosen(Message):
        pass

    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__()
        self.labels = list(labels)
        self.current = 0

    def render(self) -> Content:
        styles = {self.current: "bold reverse $text-primary"}
        tabs = (literal(f" {label} ", styles.get(place, MUTED)) for place, label in enumerate(self.labels))
        return Content(" ").join(tabs)

    def relabel(self, labels: Sequence[str]) -> None:
        self.labels = list(labels)
        self.refresh()

    def choose(self, place: int) -> None:
        self.current = place % len(self.labels)
        self.refresh()
        self.post_message(self.Chosen())

    def on_click(self, event: events.Click) -> None:
        end = self.gutter.left
        for place, label in enumerate(self.labels):
            end += len(label) + 3
            if event.x < end:
                self.choose(place)
                return
