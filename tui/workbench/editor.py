"""A text area for rule files, with highlighting and marks on the findings."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import resources

from rich.style import Style
from rich.text import Text
from textual import events
from textual.message import Message
from textual.widgets import TextArea

from neurules.kb.errors import printable
from neurules.kb.spelling import DATE, NUMBER, VALUE, is_name
from neurules.tui.keys import act_in_turn

# The text area would turn these into line breaks, so they stay in it as non-characters.
_BREAKS = "\x0b\x0c\x1c\x1d\x1e\x85\u2028\u2029"
_STAND_INS = "".join(map(chr, range(0xFDD0, 0xFDD0 + len(_BREAKS))))
_HIDE, _RESTORE = str.maketrans(_BREAKS, _STAND_INS), str.maketrans(_STAND_INS, _BREAKS)
_SHOW = str.maketrans(dict.fromkeys(_STAND_INS, "\ufffd"))
_TOKEN = re.compile(
    rf'(?P<comment>#.*)|(?P<string>"(?:[^"\\]|\\.)*+"?)|(?P<number>(?:{DATE}|{NUMBER})(?![\w-]))'
    rf"|(?P<word>yes/no|{VALUE})(?P<colon>(?=\s*:))?"
)
_BEFORE_A_VALUE = ("is", "isnot", "default")
_KINDS = ("comment", "string", "number", "keyword", "name", "error", "warning")


@cache
def _keywords() -> frozenset[str]:
    grammar = resources.files("neurules.kb.syntax").joinpath("grammar.lark").read_text("utf-8")
    return frozenset({*re.findall(r'"([a-z][a-z/-]*)"', grammar), "probability"})


def highlights(line: str) -> Iterator[tuple[str, int, int]]:
    """The kind, start and end of each coloured word. A line is enough: no token runs over two."""
    earlier, listing_values = "", False
    for token in _TOKEN.finditer(line):
        word, kind = token["word"], token.lastgroup
        if kind == "colon":
            kind = "name"
        elif kind == "word":
            is_value = earlier in _BEFORE_A_VALUE or earlier == "of"
            is_value = is_value or (listing_values and line[: token.start()].rstrip().endswith(","))
            listing_values = earlier == "of" or (listing_values and is_value)
            is_call = line.startswith("(", token.end()) and is_name(word)
            kind = (
                "keyword" if word == "unknown" or is_call or (word in _keywords() and not is_value) else None
            )
        earlier = word if kind == "keyword" else ""
        if kind:
            yield kind, *token.span()


class RuleEditor(TextArea):
    COMPONENT_CLASSES = {f"rules--{kind}" for kind in _KINDS}  # noqa: RUF012

    class Completing(Message):
        """Tab was pressed after some text."""

    def __init__(self, source: str) -> None:
        super().__init__(
            source.translate(_HIDE),
            show_line_numbers=True,
            tab_behavior="indent",
            highlight_cursor_line=False,
        )
        self.cursor_blink = False
        self._marks: dict[int, list[tuple[str, int, int]]] = {}

    @property
    def source(self) -> str:
        text = self.text
        return text if text.isascii() else text.translate(_RESTORE)

    def open(self, source: str) -> None:
        """Another file's text, with nothing to undo."""
        self.load_text(source.translate(_HIDE))
        self.mark(())

    def rewrite(self, source: str) -> None:
        """Replaces the whole text, as one step that can be undone."""
        cursor = self.cursor_location
        self.history.checkpoint()
        self.replace(source.translate(_HIDE), (0, 0), self.document.end)
        self.history.checkpoint()
        self.move_cursor(self.clamp_visitable(cursor))

    def mark(self, marks: Iterable[tuple[str, int, int, int]]) -> None:
        """Each is a kind, a line and a column counted from 1, and a length."""
        self._marks = defaultdict(list)
        for kind, line, column, length in marks:
            self._marks[line - 1].append((kind, column - 1, column - 1 + max(length, 1)))
        self.notify_style_update()
        self.refresh()

    def go_to(self, line: int, column: int = 1) -> None:
        self.move_cursor(self.clamp_visitable((max(line, 1) - 1, column - 1)), center=True)
        self.focus()

    def get_line(self, line_index: int) -> Text:
        line = self.document.get_line(line_index)
        text = Text(printable(line).translate(_SHOW), end="", no_wrap=True)
        for kind, start, end in (*highlights(line), *self._marks.get(line_index, ())):
            style = self.get_component_rich_style(f"rules--{kind}")
            text.stylize(
                Style(color=style.color, bold=style.bold, italic=style.italic, underline=style.underline),
                start,
                end,
            )
        return text

    async def on_key(self, event: events.Key) -> None:
        """A new line keeps the indentation of the one before. Tab indents only before any text."""
        if event.key == "enter":
            event.stop()
            event.prevent_default()
            start, end = sorted(self.selection)
            before = self.document.get_line(start[0])[: start[1]]
            indent = before[: len(before) - len(before.lstrip())] if before.strip() else ""
            self.replace("\n" + indent, start, end, maintain_selection_offset=False)
        elif (
            event.key == "tab"
            and self.selection.is_empty
            and self.get_text_range((self.cursor_location[0], 0), self.cursor_location).strip()
        ):
            event.stop()
            event.prevent_default()
            self.post_message(self.Completing())
        elif event.key != "tab":
            await act_in_turn(self, event)
