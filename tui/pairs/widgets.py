"""The two cases side by side, and the clusters as they stand."""

from __future__ import annotations

from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual.content import Content
from textual.widget import Widget
from textual.widgets import DataTable

from neurules.learners.clustering.profiles import EMPTY, symbol_of
from neurules.tui.pairs.views import Clusters, Comparison, Question
from neurules.tui.text import one_line

COLOURS = (
    "$text-primary",
    "$text-success",
    "$text-warning",
    "$text-error",
    "$text-secondary",
    "$text-accent",
)
GAP_MARKS = ((2.0, "≠≠≠"), (1.0, "≠≠"), (0.5, "≠"))
MARK_WIDTH = 3


def badge(cluster: int) -> Content:
    return Content.styled(symbol_of(cluster), f"bold {COLOURS[cluster % len(COLOURS)]}")


class PairTable(DataTable[Text]):
    """When the readings do not all fit, those that differ most come first."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"pair-table--different", "pair-table--aside"}
    question: Question | None = None

    def show(self, question: Question | None) -> None:
        self.question = question
        self.clear(columns=True)
        if question is None:
            return
        lines = list(question.comparisons)
        if len(lines) > self.size.height - self.header_height:
            lines.sort(key=lambda line: 1 if line.gap is None else -line.gap)
        room = max(
            12, self.size.width - MARK_WIDTH - 4 * 2 * self.cell_padding - self.styles.scrollbar_size_vertical
        )
        titles = [one_line(title).plain for title in question.titles]
        widest_cell = max(map(cell_len, [*titles, *(cell for line in lines for cell in line.cells)]))
        names = min(max(cell_len(line.name) for line in lines), max(room * 2 // 5, room - 2 * widest_cell))
        self.add_column("", width=names)
        for letter, title in zip("AB", titles, strict=True):
            self.add_column(Text(f"{letter}\n{title}"), width=(room - names) // 2)
        self.add_column("", width=MARK_WIDTH)
        for line in lines:
            self.add_row(*self._cells(line), height=None)

    def on_resize(self) -> None:
        self.show(self.question)

    def _cells(self, line: Comparison) -> list[Text]:
        mark = next((mark for least, mark in GAP_MARKS if (line.gap or 0) >= least), "")
        cells = [Text(one_line(text).plain, overflow="fold") for text in (line.name, *line.cells, mark)]
        if mark or line.gap is None:
            style = self.get_component_rich_style(
                f"pair-table--{'different' if mark else 'aside'}", partial=True
            )
            for cell in cells:
                cell.stylize(style)
        return cells


class ClusterMap(Widget):
    """The clusters on a plane, with the two cases in question as A and B."""

    clusters: Clusters | None = None
    rows: tuple[int, ...] = ()

    def render(self) -> Content:
        width, height = self.size
        if self.clusters is None or width < 2 or height < 2:
            return Content()
        picture = self.clusters.picture
        marks = [
            [
                (" ", "") if cluster == EMPTY else (symbol_of(cluster), COLOURS[cluster % len(COLOURS)])
                for cluster in line
            ]
            for line in picture.grid(self.clusters.labels, width, height).tolist()
        ]
        for letter, line, column in zip("AB", *picture.cells(self.rows, width, height), strict=False):
            marks[line][column] = letter, "bold reverse"
        return Content("\n").join(Content.assemble(*line) for line in marks)
