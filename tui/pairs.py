"""Active clustering on screen: same or different, a pair at a time, and then the clusters' names."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from typing import ClassVar

from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Button, Footer, Static

from neurules.kb.errors import NeurulesError
from neurules.tui.pairs_naming import NamingScreen
from neurules.tui.pairs_views import Clusters, Question, Sitting
from neurules.tui.pairs_widgets import ClusterMap, PairTable, badge, one_line


class PairScreen(Screen[None]):
    """Say whether A and B are of the same kind, by your own idea of the kinds.

    The more **≠** beside a reading, the more the two differ in it. Each answer is saved as you give it,
    so you can quit and carry on later. **Finish** whenever the clusters look right.
    """

    HELP = inspect.cleandoc(__doc__ or "")
    AUTO_FOCUS = "PairTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "answer(True)", "Same"),
        Binding("d", "answer(False)", "Different"),
        Binding("n,question_mark", "answer(None)", "Don't know", key_display="n"),
        Binding("u,ctrl+z", "undo", "Undo", key_display="u"),
        Binding("f", "finish", "Finish"),
        Binding("q", "app.quit", "Quit"),
    ]

    def __init__(self, sitting: Sitting) -> None:
        super().__init__()
        self._sitting = sitting
        self._question: Question | None = (
            None  # None while the next is on its way, so no key answers it unseen
        )
        self._turn = asyncio.Lock()
        self._changes = 0

    def compose(self) -> ComposeResult:
        yield Static("Choosing a question...", id="question", classes="heading", markup=False)
        with Horizontal(id="panels"):
            yield PairTable(cursor_type="none")
            with Vertical(id="clusters"):
                with VerticalScroll(can_focus=False):
                    yield Static(id="sizes")
                yield ClusterMap()
        with Horizontal(classes="buttons"):
            yield Button("Same", "success", id="same", action="screen.answer(True)")
            yield Button("Different", "error", id="different", action="screen.answer(False)")
            yield Button("Don't know", id="unknown", action="screen.answer(None)")
            yield Button("Undo", id="undo", action="screen.undo")
            yield Button("Finish", "primary", id="finish", action="screen.finish")
        yield Footer(show_command_palette=False)

    def on_mount(self) -> None:
        for button in self.query(Button):
            button.active_effect_duration = 0  # a button ignores clicks while the effect lasts
        self._advance(self._changes)

    def action_answer(self, same: bool | None) -> None:
        if (question := self._question) is not None:
            self._change(lambda: self._sitting.answer(question, same))

    def action_undo(self) -> None:
        def undo() -> None:
            if not self._sitting.undo():
                self.notify("There is no answer to undo.")

        self._change(undo)

    @work(group="finish", exclusive=False)
    async def action_finish(self) -> None:
        if not self.is_active or self.disabled:
            return
        self.disabled = True
        async with self._turn:
            await asyncio.to_thread(self._sitting.question)
            clusters = await asyncio.to_thread(self._sitting.clusters)
        self.disabled = False
        if names := await self.app.push_screen_wait(NamingScreen(clusters.profiles)):
            self.app.exit(names)

    def _change(self, write: Callable[[], None]) -> None:
        if self.disabled:
            return
        try:
            write()
        except NeurulesError as error:
            self.notify(one_line(str(error)), title="Not saved", severity="error", markup=False)
            return
        self._question = None
        self._changes += 1
        self._advance(self._changes)

    @work
    async def _advance(self, change: int) -> None:
        """The question comes first, and the clusters while it is being read. Neither is shown once stale."""
        async with self._turn:
            question = await asyncio.to_thread(self._sitting.question)
            if change == self._changes:
                self._show_question(question)
                self._show_clusters(await asyncio.to_thread(self._sitting.clusters))

    def _show_question(self, question: Question | None) -> None:
        self._question = question
        self.query_one("#question", Static).update(
            "No more questions. Finish to name the clusters, or undo."
            if question is None
            else f"Question {question.number} of up to {question.budget}: are A and B of the same kind?"
        )
        self.query_one(PairTable).show(question)
        for button in self.query("#same, #different, #unknown"):
            button.disabled = question is None
        chart = self.query_one(ClusterMap)
        chart.rows = question.rows if question else ()
        chart.refresh()

    def _show_clusters(self, clusters: Clusters) -> None:
        count, width = len(clusters.profiles), len(f"{clusters.profiles[0].size:,}")
        panel = self.query_one("#clusters")
        panel.border_title = f"{count} {'cluster' if count == 1 else 'clusters'}"
        panel.border_subtitle = f"answers overruled: {clusters.overruled}" if clusters.overruled else ""
        self.query_one("#sizes", Static).update(
            Content("\n").join(
                badge(cluster) + f" {profile.size:>{width},} {one_line(profile.sketch())}"
                for cluster, profile in enumerate(clusters.profiles)
            )
        )
        chart = self.query_one(ClusterMap)
        chart.clusters = clusters
        chart.refresh()


class PairsApp(App[list[str]]):
    """Returns a name for each cluster, largest first, or None if the user quits."""

    TITLE = "neurules cluster"
    CSS_PATH = "pairs.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f1", "toggle_help", "Help")]

    def __init__(self, sitting: Sitting) -> None:
        super().__init__()
        self._sitting = sitting

    def on_mount(self) -> None:
        self.push_screen(PairScreen(self._sitting))

    def action_toggle_help(self) -> None:
        if self.screen.query("HelpPanel"):
            self.action_hide_help_panel()
        else:
            self.action_show_help_panel()
