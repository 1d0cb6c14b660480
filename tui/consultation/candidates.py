"""The values that each output may still take, each with a bar for its neurule or its probability."""

from __future__ import annotations

from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from neurules.engine.consulting.view import Candidate, Standing, View
from neurules.engine.verdicts import Status
from neurules.tui.consultation.bars import probability_bar, range_bar
from neurules.tui.text import MUTED, STATUS_STYLES, lines, one_line

MOST_OUTPUTS = 20
MOST_CANDIDATES = 12
NARROWEST_BAR, WIDEST_BAR = 7, 25
MARKS = {
    Standing.HOLDS: ("✓", "bold $text-success"),
    Standing.LIKELY: ("~", "bold $text-warning"),
    Standing.POSSIBLE: ("•", ""),
    Standing.OUT: ("✗", MUTED),
}


class Prospect(NamedTuple):
    name: str
    words: str
    status: Status
    candidates: list[Candidate]


def prospects(view: View) -> tuple[list[Prospect], int]:
    """Those of the first outputs, and how many outputs are left over."""
    result, names = view.result, view.result.names
    shown = names[:MOST_OUTPUTS]
    found = [
        Prospect(result.label(n), result.in_words(n), result.status(n), view.candidates(n)) for n in shown
    ]
    return found, len(names) - len(shown)


class Candidates(VerticalScroll):
    BORDER_TITLE = "Candidates"

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._text = Static()
        self._unlisted = 0
        self._prospects: list[Prospect] = []

    def compose(self) -> ComposeResult:
        yield self._text

    def show(self, found: list[Prospect], unlisted: int) -> None:
        self._prospects, self._unlisted = found, unlisted
        self.on_resize()

    def on_resize(self) -> None:
        width = self.content_size.width - self.styles.scrollbar_size_vertical
        blocks = [lines(_block(prospect, width)) for prospect in self._prospects]
        blocks += [one_line(f"and {self._unlisted:,} more outputs", MUTED)] * (self._unlisted > 0)
        self._text.update(Content("\n\n").join(blocks))


def _block(prospect: Prospect, width: int) -> list[Content]:
    shown = prospect.candidates[:MOST_CANDIDATES]
    heading = one_line(prospect.name, "bold")
    if not shown and prospect.words != prospect.status:
        heading += one_line(f" {prospect.words}")
    rows = [heading + one_line(f" {prospect.status}", STATUS_STYLES[prospect.status])]
    figures = [_figure(candidate) for candidate in shown]
    figure_width = max(map(len, figures), default=0)
    labels = [one_line(f"{MARKS[c.standing][0]} {c.label}", MARKS[c.standing][1]) for c in shown]
    label_width = max((label.cell_length for label in labels), default=0)
    if label_width + NARROWEST_BAR + figure_width + 2 > width and figure_width > len("100%"):
        figures, figure_width = [""] * len(shown), -1
    label_width = min(label_width, width - NARROWEST_BAR - figure_width - 2)
    bar_width = min(width - label_width - figure_width - 2, WIDEST_BAR)
    bar_width -= 1 - bar_width % 2
    reach = max((max(-c.activation.lowest, c.activation.highest) for c in shown if c.activation), default=0)
    for candidate, label, figure in zip(shown, labels, figures, strict=True):
        if candidate.probability is not None:
            bar = probability_bar(candidate.probability, bar_width)
        elif candidate.activation:
            bar = range_bar(candidate.activation.low, candidate.activation.high, reach, bar_width)
        else:
            rows.append(label)
            continue
        label = label.truncate(max(label_width, 3), ellipsis=True, pad=True)
        rows.append(label + " " + bar + one_line(f" {figure:>{figure_width}}" if figure else "", MUTED))
    if rest := prospect.candidates[MOST_CANDIDATES:]:
        running = sum(candidate.standing is not Standing.OUT for candidate in rest)
        rows.append(one_line(f"  {len(rest):,} more, {running:,} still in", MUTED))
    return rows


def _figure(candidate: Candidate) -> str:
    if candidate.probability is not None:
        return f"{candidate.probability:.0%}"
    if not candidate.activation:
        return ""
    low, high = candidate.activation.low, candidate.activation.high
    return f"{low:+.3g}" if low == high else f"{low:+.3g}…{high:+.3g}"
