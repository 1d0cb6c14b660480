"""Models and cluster rules as slots, and the choice of least expected cost."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from neurules.engine.models.clusters import NearestCluster
from neurules.engine.models.protocol import Model, ModelLoader, Prediction, classes_of
from neurules.engine.plan.slots import Forecast, LeastCost, Slot
from neurules.kb.analysis.graph import Subject
from neurules.kb.errors import FileError, NeurulesError, Problem, RuleFileError, listing
from neurules.kb.spelling import composed
from neurules.kb.statements import AnyRule, ClusterRule, CostTable, Declaration, ModelRule, Variable

# A row's last bits can depend on how many rows share a matrix product, and a result must not.
DECIMALS = 9


def forecast_slot(
    variable: Variable,
    rules: Sequence[AnyRule],
    declarations: Mapping[str, Declaration],
    slot_of: Mapping[Subject, Slot],
    load_model: ModelLoader | None,
) -> Forecast:
    variables = {name: declared for name, declared in declarations.items() if isinstance(declared, Variable)}
    statement = next((rule for rule in rules if isinstance(rule, ModelRule)), None)
    model: Model
    if statement is None:
        clusters = NearestCluster([rule for rule in rules if isinstance(rule, ClusterRule)], variables)
        model, names = clusters, clusters.inputs
    else:
        model, names = _open(statement, variables, load_model), statement.inputs
    codes = []
    for name, known in zip(names, model.categories, strict=True):
        code_of = {composed(value): float(code) for code, value in enumerate(known or ())}
        choices = variables[name].choices if known is not None else ()
        spare = (math.nan,) * 2  # for an unlisted value, and for no conclusion
        codes.append((*(code_of.get(value, math.nan) for value in choices), *spare) if choices else None)
    return Forecast(
        model=model,
        names=names,
        reads=tuple(slot_of[Subject(name)].index for name in names),
        codes=tuple(codes),
        regions=tuple(map(variable.choices.index, classes_of(model))),
        clusters=statement is None,
        strict=variable.strict,
    )


def _open(statement: ModelRule, variables: Mapping[str, Variable], load_model: ModelLoader | None) -> Model:
    try:
        if load_model is None:
            raise FileError("This system was given no way to open models. Use neurules.load.")
        model = load_model(statement)
        if len(model.categories) != len(statement.inputs):
            raise FileError(f"The model reads {len(model.categories)} inputs, not {len(statement.inputs)}.")
        for name, known in zip(statement.inputs, model.categories, strict=True):
            choices = variables[name].choices if name in variables else ()
            if bool(choices) != (known is not None):
                learned = "a number" if known is None else f"one of {listing(known)}"
                raise FileError(f"The model learned the input in the place of '{name}' as {learned}.")
        if strangers := [
            value for value in classes_of(model) if value not in variables[statement.variable].choices
        ]:
            raise FileError(f"The model can give {listing(strangers)}, which '{statement.variable}' lacks.")
    except NeurulesError as error:
        raise RuleFileError([Problem("model", str(error), statement.place)]) from error
    return model


def choice_slot(
    variable: Variable, forecast: Forecast, which: Slot, tables: Sequence[CostTable]
) -> LeastCost:
    classes = np.array(classes_of(forecast.model), dtype=object)
    errors = 1.0 - np.eye(len(classes))
    matrices = []
    for table in tables:
        matrix = errors.copy()
        for cost in reversed(table.costs):
            entries = errors > 0 if None in (cost.actual, cost.chosen) else np.ones_like(errors, dtype=bool)
            if cost.actual is not None:
                entries &= (classes == cost.actual)[:, None]
            if cost.chosen is not None:
                entries &= classes == cost.chosen
            matrix[entries] = float(cost.amount)
        matrices.append(matrix)
    none = len(variable.choices)
    return LeastCost(
        type=variable.type,
        reads=(forecast.index, which.index),
        costs=(*matrices, errors),
        tables=tuple(tables),
        size=none + 1,
        full=sum(1 << region for region in forecast.regions) | forecast.clusters << none,
    )


def predict(forecast: Forecast, cases: NDArray[np.float64]) -> Prediction:
    prediction = forecast.model.predict(cases)
    return Prediction(prediction.probabilities.round(DECIMALS), prediction.unfamiliar)


def expected_costs(probabilities: NDArray[np.float64], costs: NDArray[np.float64]) -> NDArray[np.float64]:
    """(rows, classes) to (rows, choices). The sum is in a fixed order, whatever the number of rows."""
    total = np.zeros_like(probabilities)
    for actual, row in enumerate(costs):
        total += probabilities[:, actual, None] * row
    return total.round(DECIMALS + 3)
