"""Bars drawn in text. Their shapes carry the meaning, so they read without colour too."""

from __future__ import annotations

import math

from textual.content import Content

from neurules.tui.text import MUTED, literal

FILLED, TRACK, THRESHOLD = "■", "·", "│"


def probability_bar(chance: float, width: int) -> Content:
    filled = round(chance * width)
    return literal(FILLED * filled, "$text-primary") + literal(TRACK * (width - filled), MUTED)


def range_bar(low: float, high: float, reach: float, width: int, track: str = TRACK) -> Content:
    """The stretch from `low` to `high`, on a scale from -`reach` to `reach` with zero marked."""
    half = max((width - 1) // 2, 1)

    def side(nearest: float, farthest: float, reached: bool, style: str) -> list[Content]:
        last = min(max(math.ceil(farthest / (reach or 1) * half), 1), half) if reached else 0
        first = max(min(math.floor(nearest / (reach or 1) * half), last - 1), 0)
        return [
            literal(track * first, MUTED),
            literal(FILLED * (last - first), style),
            literal(track * (half - last), MUTED),
        ]

    below = side(-high, -low, low <= 0 and (low < 0 or track == TRACK), "$text-error")
    above = side(low, high, high > 0, "$text-success")
    return Content("").join([*reversed(below), Content(THRESHOLD), *above])


def contribution_bar(amount: float, reach: float, width: int) -> Content:
    """From zero to an amount. One of zero leaves only the mark."""
    return range_bar(min(amount, 0), max(amount, 0), reach, width, track=" ")
