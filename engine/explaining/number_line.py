"""Finds how far a number or date must move for an outcome to change."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

from neurules.kb.types import Date, Ordered

HALVINGS = 44
_STRIDES = [2.0**power for power in range(-7, 11)]


class NumberLine:
    """Finds where an outcome changes: at the constants that rules compare with, or else by halving."""

    def __init__(
        self, ordered: Ordered, in_words: Callable[[Any], str], given: float, cuts: Sequence[float]
    ) -> None:
        self.fact = ordered.decode
        self._in_words = in_words
        self._given = self.before = given
        self._cuts = cuts
        self._dated = isinstance(ordered, Date)
        self._whole = ordered.whole
        low, high = ordered.bounds()
        self._low = float(math.ceil(low)) if self._whole else low
        self._high = float(math.floor(high)) if self._whole else high
        self._scale = 128.0 if self._dated else abs(given) or 1.0

    def edge(self, differs: Callable[[float], bool], upward: bool) -> tuple[str, float] | None:
        """The nearest change in words, and a number just past it. `before` is then one just short of it."""
        same = self._given
        for probe in self._probes(upward):
            if differs(probe):
                break
            same = probe
        else:
            return None
        for _ in range(HALVINGS):
            middle = float(math.floor(same / 2 + probe / 2)) if self._whole else same / 2 + probe / 2
            if middle in (same, probe):
                break
            same, probe = (same, middle) if differs(middle) else (middle, probe)
        self.before = same
        verb, beyond = ("rose", "above") if upward else ("fell", "below")
        if self._dated:
            return f"were as {'late' if upward else 'early'} as {self.fact(probe)}", probe
        if self._whole:
            return f"{verb} to {self._words(probe)}", probe
        tidy = float(f"{min(same, probe, key=abs):.8g}")
        if math.isclose(tidy, probe, rel_tol=1e-10, abs_tol=1e-12) and self._low <= tidy <= self._high:
            if differs(tidy):
                return f"{verb} to {self._words(tidy)}", tidy
            return f"{verb} {beyond} {self._words(tidy)}", probe
        outward = Context(prec=4, rounding=ROUND_CEILING if upward else ROUND_FLOOR)
        tidy = float(outward.create_decimal_from_float(probe))
        probe = tidy if self._low <= tidy <= self._high and differs(tidy) else probe
        return f"{verb} to {self._words(probe)}", probe

    def _probes(self, upward: bool) -> list[float]:
        """Both sides of each constant, and ever longer strides for a number that goes into arithmetic."""
        points = [self._given + stride * self._scale * (1 if upward else -1) for stride in _STRIDES]
        points = [min(max(point, self._low), self._high) for point in points]
        for cut in self._cuts:
            points += cut, cut - 1 if self._whole else math.nextafter(cut, -math.inf)
        inside = {float(round(p)) if self._whole else p for p in points if self._low <= p <= self._high}
        return sorted(
            (p for p in inside if p != self._given and (p > self._given) == upward), reverse=not upward
        )

    def _words(self, number: float) -> str:
        return self._in_words(self.fact(number))
