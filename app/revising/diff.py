"""`neurules diff`: what it finds, as the data of its JSON form, and that as text."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from neurules.console import say
from neurules.engine.checks.findings import case_text
from neurules.engine.comparing.examples import differences
from neurules.engine.comparing.flips import AMOUNT, Comparison, Flip
from neurules.engine.comparing.meanings import mismatches
from neurules.engine.explaining.wording import amount, figure
from neurules.engine.facts.values import text_of
from neurules.engine.system import System
from neurules.kb.errors import counted, listing
from neurules.kb.spelling import home_of
from neurules.kb.statements import Role
from neurules.learners.models.opening import open_model
from neurules.revising.report import rows_text
from neurules.running.sources import Sources

MOST_LINES = 20  # for one output
Findings = dict[str, Any]


def _way(flip: Flip) -> Findings:
    return {"output": str(flip.output), "from": flip.before, "to": flip.after, "through": flip.through}


def _declarations(old: System, new: System) -> list[Findings]:
    return [one._asdict() for one in mismatches(old.base, new.base)]


def on_cases(old: System, new: System, sources: Sources) -> Findings:
    with sources.opened(old, new) as runs:
        (block, before), (_, after) = (run.whole() for run in runs)
    for note in dict.fromkeys(runs[0].table.notes):
        say(note)
    comparison, numbers = Comparison(old, new, before, after), block.numbers.to_numpy()
    flips, declarations = list(comparison.flips()), _declarations(old, new)
    return {
        "differ": bool(flips) or any(one["role"] is Role.OUTPUT for one in declarations),
        "declarations": declarations,
        "cases": len(numbers),
        "changed": len(np.unique(np.concatenate([[], *(flip.cases for flip in flips)]))),
        "flips": [
            _way(flip)
            | {"count": len(flip.cases), "rows": numbers[np.unique(flip.cases)].tolist()}
            | ({} if flip.total is None else {"change": _plain(flip.total)})
            for flip in flips
        ],
        "totals": [
            {
                "output": name,
                "before": _plain(was),
                "after": _plain(now),
                "change": _plain(round(now - was, 6)),
            }
            for name, was, now in comparison.sums()
        ],
    }


def _plain(number: float) -> float:
    return float(figure(number))


def without_cases(old: System, new: System) -> Findings:
    found, declarations = differences(old, new, open_model), _declarations(old, new)
    flips = []
    for flip, facts, *values in found.examples:
        ends = {
            end: value
            for end, value in zip(("from", "to"), values, strict=True)
            if type(value) in (int, float)
        }
        example = {
            name: fact if isinstance(fact, bool | int | float | dict) else text_of(fact)
            for name, fact in facts.items()
        }
        flips.append(_way(flip) | ends | {"example": example})
    return {
        "differ": bool(flips or declarations),
        "declarations": declarations,
        "flips": flips,
        "unproved": found.unproved,
    }


def as_lines(found: Findings, new: System) -> Iterator[str]:
    for one in found["declarations"]:
        yield f"The {one['role']} {one['name']} {one['change']}."
    totals = {one["output"]: one for one in found.get("totals", ())}
    for output, group in groupby(found["flips"], lambda flip: flip["output"]):
        declared, flips = new.base.declarations.get(output), list(group)
        unit, total = declared.unit if declared else "", totals.get(output)
        if total:
            ends = f"{amount(total['before'], unit)} to {amount(total['after'], unit)}"
            yield f"{output}: in all from {ends} ({_signed(total['change'], unit)})"
        else:
            yield f"{output}:"
        for flip in flips[:MOST_LINES]:
            yield from _flip_lines(flip, unit, "member" if declared and home_of(declared.name) else "case")
        if len(flips) > MOST_LINES:
            yield f"  and {counted(len(flips) - MOST_LINES, 'more way')}, which --format json lists"
    if "cases" in found:
        yield f"Results differ in {found['changed']:,} of {counted(found['cases'], 'case')}."
    elif unproved := found["unproved"]:
        yield f"No difference was found in {listing(unproved)}, but it is not proved that there is none."
    elif not found["flips"]:
        yield "The results are the same for every case that has all its facts."


def _signed(change: float, unit: str) -> str:
    return "+" * (change > 0) + amount(change, unit)


def _flip_lines(flip: Findings, unit: str, noun: str) -> Iterator[str]:
    ends = [end if isinstance(end, str) else amount(end, unit) for end in (flip["from"], flip["to"])]
    way = "changes" if ends == [AMOUNT] * 2 else " -> ".join(ends)
    if "example" in flip:
        yield f"  {way}, through {flip['through']}"
        yield f"    For example: {case_text(flip['example'])}"
    else:
        by = f" by {_signed(flip['change'], unit)} in all" if "change" in flip else ""
        cases = f"{counted(flip['count'], noun)} ({rows_text(flip['rows'])})"
        yield f"  {way}{by}, through {flip['through']}: {cases}"
