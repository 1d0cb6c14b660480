"""Active clustering on screen: same or different, a pair at a time, and then the clusters' names."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Footer, Static

from neurules.kb.errors import NeurulesError
from neurules.learners.clustering.profiles import Profile, suggested_names
from neurules.learners.clustering.space import Indices
from neurules.tui.pairs.naming import NamingScreen
from neurules.tui.pairs.views import Clusters, Inquirer, Question
from neurules.tui.pairs.widgets import ClusterMap, PairTable, badge
from neurules.tui.shell import Page
from neurules.tui.text import one_line


class PairScreen(Page):
    """The application returns a name for each cluster, largest first, or None if the user quits."""

    HELP = (
        "Say whether A and B are of the same kind, by your own idea of the kinds. The more ≠ signs beside a "
        "reading, the more the two differ in it. Each answer is saved as you give it, so you can quit and "
        "carry on later. End whenever the clusters look right."
    )
    CSS_PATH = "page.tcss"
    AUTO_FOCUS = "PairTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "answer(True)", "Same", tooltip="A and B are of one kind"),
        Binding("d", "answer(False)", "Different", tooltip="A and B are of different kinds"),
        Binding("n", "answer(None)", "Don't know", tooltip="Pass over this pair"),
        Binding("u", "undo", "Undo", tooltip="Take back the last answer"),
        Binding("e", "finish", "End", tooltip="Stop answering, and name the clusters"),
        Binding("q", "app.quit", "Quit", tooltip="Leave; the answers are kept"),
    ]

    def __init__(
        self,
        inquirer: Inquirer,
        suggest: Callable[[list[Profile], Indices], list[str]] = lambda profiles, _: suggested_names(
            profiles
        ),
    ) -> None:
        super().__init__()
        self._inquirer, self._suggest = inquirer, suggest
        self._question: Question | None = None  # while the next is on its way, no key answers it unseen
        self._turn = asyncio.Lock()
        self._changes = 0

    def compose(self) -> ComposeResult:
        yield Static("Choosing a question...", id="question", classes="heading", markup=False)
        with Horizontal(id="panels"):
            yield PairTable(cursor_type="none", header_height=2)
            with Vertical(id="clusters"):
                with VerticalScroll(can_focus=False):
                    yield Static(id="sizes")
                yield ClusterMap()
        with Horizontal(classes="choices"):
            yield Button("Same", "success", id="same", action="screen.answer(True)")
            yield Button("Different", "error", id="different", action="screen.answer(False)")
            yield Button("Don't know", id="unknown", action="screen.answer(None)")
            yield Button("Undo", id="undo", action="screen.undo")
            yield Button("End", "primary", id="finish", action="screen.finish")
        yield Footer(show_command_palette=False)

    def on_mount(self) -> None:
        for button in self.query(Button):
            button.active_effect_duration = 0  # a button ignores clicks while the effect lasts
        self._advance(self._changes)

    def action_answer(self, same: bool | None) -> None:
        if (question := self._question) is not None:
            self._change(lambda: self._inquirer.answer(question, same))

    def action_undo(self) -> None:
        def undo() -> None:
            if not self._inquirer.undo():
                self.notify("There is no answer to undo.")

        self._change(undo)

    @work
    async def action_finish(self) -> None:
        if not self.is_active or self.disabled:
            return
        self.disabled = True
        async with self._turn:
            await asyncio.to_thread(self._inquirer.question)
            clusters = await asyncio.to_thread(self._inquirer.clusters)
        self.disabled = False
        suggested = self._suggest(clusters.profiles, clusters.labels)
        if names := await self.app.push_screen_wait(NamingScreen(clusters.profiles, suggested)):
            self.app.exit(names)

    def _change(self, write: Callable[[], None]) -> None:
        if self.disabled:
            return
        try:
            write()
        except NeurulesError as error:
            self.tell(str(error), title="Not saved", severity="error")
            return
        self._question = None
        self._changes += 1
        self._advance(self._changes)

    @work
    async def _advance(self, change: int) -> None:
        """The question comes first, and the clusters while it is being read. Neither is shown once stale."""
        async with self._turn:
            question = await asyncio.to_thread(self._inquirer.question)
            if change == self._changes:
                self._show_question(question)
                self._show_clusters(await asyncio.to_thread(self._inquirer.clusters))

    def _show_question(self, question: Question | None) -> None:
        self._question = question
        self.query_one("#question", Static).update(
            "No more questions. End to name the clusters, or undo."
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
                badge(cluster) + f" {profile.size:>{width},} {one_line(profile.sketch()).plain}"
                for cluster, profile in enumerate(clusters.profiles)
            )
        )
        chart = self.query_one(ClusterMap)
        chart.clusters = clusters
        chart.refresh()
