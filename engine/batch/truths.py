"""The truth of conditions in the rows of a table, for learners."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.blocks import run_cases
from neurules.engine.facts.case import CaseReader
from neurules.engine.facts.frames import read_table
from neurules.engine.facts.schema import Schema
from neurules.engine.models.protocol import ModelLoader
from neurules.engine.plan.compiler import Plan
from neurules.kb.analysis.graph import Subject
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import Condition
from neurules.kb.errors import DataError, listing
from neurules.kb.statements import Neurule, Rule


def truths_in(
    table: Mapping[str, Any],
    tests: Sequence[Condition | Rule | Neurule],
    base: KnowledgeBase,
    given: Container[Subject] = (),
    load_model: ModelLoader | None = None,
) -> dict[object, NDArray[np.float64]]:
    """Whether each condition holds and each rule fires, in each row: 1, 0 or NaN. An estimate counts.

    The `given` subjects are taken from the table, though rules conclude them.
    """
    distinct = list(dict.fromkeys(tests))
    plan = Plan(base, load_model, given=given, goals=distinct)
    schema = Schema(plan)
    if absent := schema.absent(table):
        raise DataError(f"The table has no column for {listing(absent)}, which the rules need.")
    columns = {key: column for key, column in table.items() if key in schema.keys}
    verdicts = run_cases(plan, plan.goals, read_table(schema, CaseReader(plan, schema), columns, (), None))[0]
    truths = np.array([1.0, 0.0, np.nan])
    return {
        test: truths[verdicts[goal.index].values] for test, goal in zip(distinct, plan.goals, strict=True)
    }
