"""Saying so, when what a rule has really learned is that a cell is missing."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from neurules.learners.neurule.candidates import activations_of
from neurules.learners.neurule.examples import ABSENT, Examples, Split
from neurules.learners.neurule.soft_list import DecisionList, Unit


def with_absences(model: DecisionList, examples: Examples) -> DecisionList:
    """A rule that decides only rows in which an input is unknown tests `is unknown`, not that input's values.

    An undecided condition counts a half, so a rule can pick out such rows by a value that none of them has.
    That would read as knowledge of the value. Each training row keeps its rule. An author's conditions stay.
    """
    unknown = np.isnan(examples.cases)
    if examples.allowed is not None or not unknown.any():
        return model
    deciders = model.deciders(examples.cases, examples.variables)
    for place, rule in enumerate(model.rules):
        always_unknown = unknown[deciders == place].all(axis=0)
        on_absent = np.array([always_unknown[split.column] for split in rule.splits])
        if on_absent.any() and (deciders == place).any():
            model = model.spliced(place, place + 1, _testing_absence(rule, on_absent, examples))
    return model


def _testing_absence(rule: Unit, on_absent: NDArray[np.bool_], examples: Examples) -> Unit:
    folded = [split for split, absent in zip(rule.splits, on_absent, strict=True) if absent]
    kept = [split for split in rule.splits if split not in folded]
    blank = np.full((1, len(examples.variables)), np.nan)
    bias = activations_of(folded, rule.factors[np.append(True, on_absent)], blank, examples.variables)[0]
    factors = np.append(bias if kept else 1, rule.factors[1:][~on_absent])
    factors *= 2 if factors[0] % 1 else 1
    absences = list(dict.fromkeys(Split(split.column, ABSENT) for split in folded))
    veto = factors[0] + np.maximum(factors[1:], 0).sum()  # so that no other conditions can make up for it
    factors[0] -= veto * len(absences)
    return Unit(rule.label, (*kept, *absences), np.append(factors, [veto] * len(absences)))
