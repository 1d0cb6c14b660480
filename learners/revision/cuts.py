"""Thresholds: where the rules have them, and where the cases would put them."""

from __future__ import annotations

import datetime
import math
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from neurules.kb.conditions import EVERY, SOME, Comparison, Expression, Total
from neurules.kb.rewriting import parts_of, rewritten
from neurules.learners.neurule.thresholds import Floats, as_decimal, shortest_between
from neurules.learners.revision.trial import Trial

T = TypeVar("T")
Bound = Decimal | datetime.date
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
TIE = 1e-3


def as_float(bound: Bound) -> float:
    return float(bound if isinstance(bound, Decimal) else bound.toordinal())


def as_bound(number: float, like: Bound) -> Bound:
    if isinstance(like, Decimal):
        return as_decimal(number)
    return datetime.date.fromordinal(int(np.clip(number, 1, datetime.date.max.toordinal())))


class Threshold(NamedTuple):
    """Values from `at` on lie above it. If it is `strict`, only those past `at` do.

    `x <= 40` and `x >= 41` are one threshold of a whole number, as in the bands of a score.
    """

    of: Expression
    at: float
    strict: bool
    whole: bool


class Use(NamedTuple):
    """A comparison with a constant, and whether it holds above its threshold or below."""

    atom: Comparison
    threshold: Threshold
    above: bool


def use_of(atom: object, trial: Trial) -> Use | None:
    if not isinstance(atom, Comparison) or atom.operator not in MIRRORED:
        return None
    measured, operator, bound = atom.left, atom.operator, atom.right
    if isinstance(measured, Bound):
        measured, operator, bound = bound, MIRRORED[operator], measured
    is_quantifier = isinstance(measured, Total) and measured.function in (SOME, EVERY)
    if not isinstance(bound, Bound) or isinstance(measured, Bound) or is_quantifier:
        return None
    at, strict = as_float(bound), operator in (">", "<=")
    if whole := trial.plan.base.types.of(measured).whole:
        at, strict = math.floor(at) + 1 if strict else math.ceil(at), False
    return Use(atom, Threshold(measured, at, strict, whole), operator[0] == ">")


def uses_in(node: object, trial: Trial) -> list[Use]:
    return [use for part in parts_of(node) if (use := use_of(part, trial))]


def moved(node: T, uses: Iterable[Use], to: float) -> T:
    """With a threshold in another place."""
    news = {}
    for atom, threshold, _ in uses:
        side = "right" if isinstance(atom.right, Bound) else "left"
        old = getattr(atom, side)
        number = to - (threshold.at - round(as_float(old))) if threshold.whole else to
        news[atom] = replace(atom, **{side: as_bound(number, old)})  # type: ignore[arg-type]
    return rewritten(node, lambda part: news.get(part) if type(part) is Comparison else None)


def best_place(
    values: Floats, gains: NDArray[Any], now: Threshold, usual: Iterable[float] = (), stay: bool = True
) -> tuple[float, float] | None:
    """Where a threshold gains most, and how much more than where it is. `gains` is for lying above it.

    In the gap between two cases it takes one of the `usual` places, or else the shortest figure. None if it
    is in the best gap already, and may `stay`.
    """
    rows = np.flatnonzero((gains != 0) & ~np.isnan(values))
    if not len(rows):
        return None
    distinct, places = np.unique(values[rows], return_inverse=True)
    above = np.append(np.bincount(places, gains[rows])[::-1].cumsum()[::-1], 0)
    here = int(np.searchsorted(distinct, now.at, "right" if now.strict else "left"))
    best = np.flatnonzero(above > above.max() - TIE)
    gap = int(best[np.abs(best - here).argmin()])
    if gap == here and stay:
        return None
    low, high = distinct[gap - 1] if gap else -np.inf, distinct[gap] if gap < len(distinct) else np.inf
    return _place_between(low, high, values, now, usual), float(above[gap] - above[here])


def _place_between(low: float, high: float, values: Floats, now: Threshold, usual: Iterable[float]) -> float:
    fitting = (at for at in usual if (low <= at < high if now.strict else low < at <= high))
    if (nearest := min(fitting, key=lambda at: abs(at - now.at), default=None)) is not None:
        return nearest
    if math.isinf(low) or math.isinf(high):  # then it goes no further than the cases ask
        end = high if math.isinf(low) else low
        step = max(float(np.nanstd(values)) / 10 or abs(end) / 10 or 1, float(now.whole))
        low, high = (end - step, end) if math.isinf(low) else (end, end + step)
    # Where an author wrote `x > 3000`, the figure to keep short is the last below the threshold.
    is_past = now.whole and not now.strict and _zeros(now.at - 1) > _zeros(now.at)
    sign = 1 if now.strict or is_past else -1
    place = sign * float(shortest_between(*np.sort([[sign * low], [sign * high]], axis=0))[0][0]) + 0.0
    return float((math.floor(place) + is_past) if sign > 0 else math.ceil(place)) if now.whole else place


def _zeros(whole: float) -> int:
    return len(text := f"{whole:.0f}") - len(text.rstrip("0"))
