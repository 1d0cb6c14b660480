"""Authors' text as screen content. It is never read as markup, and cannot steer the terminal."""

from __future__ import annotations

from textual.content import Content

from neurules.engine.verdicts import Status
from neurules.kb.errors import printable

MUTED = "$foreground-muted"
STATUS_STYLES = {
    Status.CERTAIN: "$text-success",
    Status.PROVISIONAL: "$text-warning",
    Status.UNKNOWN: "$text-accent",
    Status.NONE: MUTED,
}


def literal(text: str, style: str = "") -> Content:
    shown = printable(text).replace("\t", " ")
    return Content.styled(shown, style) if style else Content(shown)


def one_line(text: str, style: str = "") -> Content:
    return literal(text.replace("\n", " "), style)


def lines(parts: list[Content]) -> Content:
    return Content("\n").join(parts)
