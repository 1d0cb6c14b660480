"""The slots of formulas in many rows: steps of arithmetic and of text, and what a decision picks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.bitsets import NO_TEXT, ByCode, ByNumbers, ByRegion, Rows, pack, unpack
from neurules.engine.batch.numbers import Numbers, operated, picked, table_of
from neurules.engine.plan.arithmetic import ON_TEXTS, calculate
from neurules.engine.plan.slots import Operation, Pick, Slot
from neurules.kb.types import TEXT

FEW_CONSTANTS = 3  # choosing among these takes less time than a look-up

Texts = NDArray[np.object_]
_TABLES: WeakKeyDictionary[Pick, Any] = WeakKeyDictionary()


def texts_of(rows: Rows) -> Texts:
    """Each row's text, or its named or unlisted value; None if it has none."""
    own = rows.slot.type
    if own == TEXT:
        return np.asarray(rows.texts)
    codes = rows.codes()
    texts: Texts = np.array([*own.offered, None, None], object)[codes]
    return texts if rows.texts is None else np.where(codes == len(own.choices), rows.texts, texts)


def _text_rows(slot: Slot, texts: Sequence[str | None]) -> Rows:
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return ByCode.of_texts(slot, np.fromiter(map(codes.__getitem__, texts), np.intp, len(texts)), [*codes])


def operation_rows(slot: Operation, operands: Sequence[Rows], count: int) -> Rows:
    if slot.constant and slot.type == TEXT:
        return ByCode.of_texts(slot, np.zeros(count, np.uint8), slot.constant[:1])
    if slot.constant:
        return ByNumbers(slot, Numbers.constant(count, slot.constant))
    if slot.operator in ON_TEXTS:
        pairs = list(zip(*(texts_of(operand).tolist() for operand in operands), strict=True))
        spans = {p: calculate(slot.operator, [None if t is None else (t, t) for t in p]) for p in set(pairs)}
        values = [span and span[0] for span in map(spans.__getitem__, pairs)]
        if slot.type == TEXT:
            return _text_rows(slot, values)
        return ByNumbers(slot, Numbers.of_facts(np.array(values, np.float64), None))
    if slot.type == TEXT:
        return _text_rows(slot, texts_of(operands[0]).tolist())
    numbers = [operand.numbers for operand in operands]
    return ByNumbers(slot, numbers[0] if slot.operator == "same" else operated(slot.operator, numbers))


def pick_rows(slot: Pick, which: Rows, formulas: Sequence[Rows]) -> Rows:
    count, is_text = which.count, slot.type == TEXT
    holes, lacking = which.reaching(1 << slot.hole), which.reaching(3 << slot.hole)
    regions = [holes] * (len(slot.edges) + 1) + [lacking] * slot.may_not_conclude
    options: list[tuple[int, Any]] = []  # the rows that may have each, and its numbers or texts
    if not is_text and len(slot.constants) <= FEW_CONSTANTS:
        constants = enumerate(slot.constants)
        options += [(which.reaching(1 << at), Numbers.constant(count, (one, one))) for at, one in constants]
    elif slot.constants:
        low, high = which.extremes(len(slot.constants))
        texts = np.where(low == high, _table(slot)[low], NO_TEXT) if is_text else None
        values = Numbers.of_places(slot.constants, _table(slot), low, high) if texts is None else texts
        options.append((which.reaching((1 << len(slot.constants)) - 1), values))
    for region, places in slot.by_region if slot.edges else ():
        regions[region] |= which.reaching(places)
    for place, formula in enumerate(formulas, len(slot.constants)):
        options.append((chosen := which.reaching(1 << place), formula.texts if is_text else formula.numbers))
        if slot.edges:
            cut = (
                _text_rows(slot, texts_of(formula).tolist()) if is_text else ByNumbers(slot, formula.numbers)
            )
            for region in range(len(slot.edges) + 1):
                regions[region] |= chosen & cut.reaching(1 << region)
    if not slot.edges:
        regions[0] |= which.reaching((1 << slot.hole) - 1)
    if lacking:
        options.append((lacking, np.full(count, None) if is_text else Numbers.constant(count, None)))
    flagged = [(unpack(chosen, count), values) for chosen, values in options if chosen or not count]
    rows = ByRegion(slot, count, regions)
    rows.lacking |= which[1 << slot.hole][0]
    if is_text:
        rows.texts = _agreed(flagged, count)
        unsettled = np.equal(rows.texts, NO_TEXT)
    else:
        rows.numbers = picked(count, flagged, unpack(which.doubtful, count) if which.doubtful else np.False_)
        unsettled = rows.numbers.unsettled
    rows.unsettled = pack(unsettled) & ~rows.lacking
    return rows


def _table(slot: Pick) -> Any:
    """Its constants, as texts or as floats."""
    if slot not in _TABLES:
        _TABLES[slot] = np.array(slot.constants, object) if slot.type == TEXT else table_of(slot.constants)
    return _TABLES[slot]


def _agreed(options: Sequence[tuple[NDArray[np.bool_], Texts]], count: int) -> Texts:
    """The text of each row where all the options that it may have are alike."""
    texts, seen = np.full(count, None), np.zeros(count, np.bool_)
    for chosen, own in options:
        texts = np.where(chosen, np.where(seen & (texts != own), NO_TEXT, own), texts)
        seen |= chosen
    return texts
