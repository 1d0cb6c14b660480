"""Explanations as a tree that folds. Textual's own tree cannot wrap, and these lines are sentences."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList

from neurules.engine.explaining.explanation import Explanation
from neurules.engine.verdicts import Status
from neurules.tui.consultation.bars import contribution_bar
from neurules.tui.text import MUTED, STATUS_STYLES, lines, one_line

ROWS_AT_A_TIME = 100
LONGEST_TEXT = 1500
BAR_WIDTH = 13
NARROW, NARROW_BAR_WIDTH = 70, 5
NARROWEST_TEXT = 24
_STATUS = re.compile(rf"\((?P<status>{'|'.join(Status)})\)")
_TRUTH = re.compile(r"(?<=: )(true|false|undecided)\b")
_TRUTH_STYLES = {"true": "$text-success", "false": "$text-error", "undecided": "$text-warning"}
_KIND_STYLES = {
    "variable": "bold",
    "why not": "bold",
    "settle": "bold",
    "goal": "bold",
    "waiting": "$text-warning",
    "because": "italic $text-accent",
    "source": MUTED,
    "note": MUTED,
    "error": "$text-error",
    "failure": "$text-error",
    "warning": "$text-warning",
    "passed": "$text-success",
}


@dataclass
class Pending(Explanation):
    """A branch that is worked out when it is first opened."""

    work_out: Callable[[], Explanation] | None = None

    def resolve(self) -> None:
        if self.work_out:
            found, self.work_out = self.work_out(), None
            self.text, self.children, self.details = found.text, found.children, found.details


@dataclass
class _Row:
    node: Explanation
    depth: int
    reach: float = 0.0  # the largest contribution among its siblings
    is_rest: bool = False  # stands for the children of `node` that are not shown yet


class ExplanationTree(OptionList):
    """Choosing a row folds it, unless it names a line of a rule file and the tree has `links`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "fold", "Fold", show=False)]

    @dataclass
    class Followed(Message):
        node: Explanation

    def __init__(self, *, links: bool = False, id: str | None = None) -> None:
        super().__init__(id=id, compact=True)
        self._links = links
        self._root = Explanation("")
        self._shown: dict[int, int] = {}  # for each open node, by identity, how many children show
        self._rows: list[_Row] = []
        self._drawn_width = 0

    def show(self, branches: Sequence[Explanation], open_depth: int = 99) -> None:
        """Opens the nearest levels first, while there are few rows."""
        self._root, self._shown = Explanation("", list(branches)), {}
        agenda, rows = [(0, self._root)], 0
        for depth, node in agenda:
            count = min(len(node.children), ROWS_AT_A_TIME)
            if count and depth <= open_depth and rows + count <= 3 * ROWS_AT_A_TIME // 2:
                self._shown[id(node)], rows = count, rows + count
                agenda += [(depth + 1, child) for child in node.children[:count]]
        self._draw(0, 0)

    def on_resize(self) -> None:
        if self._width() != self._drawn_width:
            self._draw(self.highlighted, self.scroll_y)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        row = self._rows[event.option_index]
        if self._links and "line" in row.node.details and not row.is_rest:
            self.post_message(self.Followed(row.node))
        else:
            self.action_fold()

    def action_fold(self) -> None:
        if self.highlighted is None:
            return
        row = self._rows[self.highlighted]
        if isinstance(row.node, Pending):
            row.node.resolve()
        if row.is_rest or id(row.node) not in self._shown:
            self._shown[id(row.node)] = self._shown.get(id(row.node), 0) + ROWS_AT_A_TIME
        else:
            del self._shown[id(row.node)]
        self._draw(self.highlighted, self.scroll_y)

    def _width(self) -> int:
        return self.content_size.width - self.styles.scrollbar_size_vertical

    def _draw(self, highlighted: int | None, scroll: float) -> None:
        self._drawn_width = self._width()
        self._rows = list(self._visible(self._root, 0)) if self._drawn_width > 0 else []
        self.set_options(map(self._prompt, self._rows))
        self.scroll_y = scroll
        self.highlighted = highlighted or 0

    def _visible(self, parent: Explanation, depth: int) -> Iterator[_Row]:
        count = self._shown.get(id(parent), 0)
        reach = max((abs(child.details.get("contribution") or 0) for child in parent.children), default=0)
        for child in parent.children[:count]:
            yield _Row(child, depth, reach)
            if id(child) in self._shown:
                yield from self._visible(child, depth + 1)
        if 0 < count < len(parent.children):
            yield _Row(parent, depth, is_rest=True)

    def _prompt(self, row: _Row) -> Content:
        node = row.node
        indent = " " * min(2 * row.depth, max(self._drawn_width - NARROWEST_TEXT - NARROW_BAR_WIDTH, 0))
        if row.is_rest:
            return one_line(f"{indent}▸ {len(node.children) - self._shown[id(node)]:,} more", MUTED)
        folds = node.children or getattr(node, "work_out", None)
        head = one_line(
            indent + (("▾ " if id(node) in self._shown else "▸ ") if folds else "  " if row.depth else "• "),
            MUTED,
        )
        if row.reach and "contribution" in node.details:
            width = BAR_WIDTH if self._drawn_width > NARROW else NARROW_BAR_WIDTH
            head += contribution_bar(node.details["contribution"] or 0, row.reach, width) + " "
        first, *rest = _styled(node).wrap(max(self._drawn_width - head.cell_length, 8)) or [Content("")]
        return lines([head + first, *(Content(" " * head.cell_length) + line for line in rest)])


def _styled(node: Explanation) -> Content:
    text = node.text if len(node.text) <= LONGEST_TEXT else node.text[:LONGEST_TEXT] + "…"
    kind = node.details.get("kind", "")
    content = one_line(text, _KIND_STYLES.get(kind, ""))
    for match in _STATUS.finditer(text):
        content = content.stylize(f"not bold {STATUS_STYLES[Status(match['status'])]}", *match.span())
    if kind == "condition" and (truth := _TRUTH.search(text, len(node.details["condition"]))):
        content = content.stylize(_TRUTH_STYLES[truth[0]], *truth.span())
    return content
