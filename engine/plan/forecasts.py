"""Models and cluster rules as slots, and the choice of least expected cost."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from neurules.engine.explaining.wording import rule_name
from neurules.engine.models.clusters import NearestCluster
from neurules.engine.models.protocol import Model, ModelLoader, Prediction, classes_of
from neurules.engine.models.risks import Group, RiskTables
from neurules.engine.plan.logic import scaled, share_of
from neurules.engine.plan.slots import TRUE, Forecast, LeastCost, Slot, Test
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import Condition
from neurules.kb.errors import FileError, NeurulesError, Problem, RuleFileError, listing
from neurules.kb.spelling import composed
from neurules.kb.statements import AnyRule, ClusterRule, CostTable, Declaration, ModelRule, Neurule, Variable
from neurules.kb.syntax.printer import print_condition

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


def risk_slot(
    variable: Variable,
    rules: Sequence[Neurule],
    truth_of: Callable[[Condition], tuple[Test, int]],
    slots: Sequence[Slot],
) -> Forecast:
    conditions = dict.fromkeys(term.condition for rule in rules for term in rule.terms)
    tests = {condition: truth_of(condition) for condition in conditions}

    def groups(rule: Neurule) -> Iterator[Group]:
        (_, *factors), scale = scaled([rule.bias, *(term.factor for term in rule.terms)])
        by_slot = defaultdict(list)
        for place, term in enumerate(rule.terms):
            by_slot[tests[term.condition][0].slot].append(place)
        for slot, places in by_slot.items():
            terms = [(tests[rule.terms[place].condition][0].mask, factors[place]) for place in places]
            low, high = share_of(slot, slots[slot].full, terms).bounds(slots[slot].full)
            yield Group(places, low / scale, high / scale)

    return Forecast(
        model=RiskTables(variable, rules, [*conditions], [[*groups(rule)] for rule in rules]),
        names=tuple(map(print_condition, conditions)),
        reads=tuple(slot for _, slot in tests.values()),
        codes=(tuple(float(region == TRUE) for region in range(2)),) * len(tests),
        regions=tuple(range(len(variable.choices))),
        clusters=False,
        strict=variable.strict,
    )


def as_model(rule: AnyRule, risks: Mapping[str, Sequence[Neurule]]) -> AnyRule:
    """Where a variable has costs, its neurules with a `risk` answer together, as a model does."""
    if not (isinstance(rule, Neurule) and rule.risk):
        return rule
    name = rule.conclusions[0].variable
    return ModelRule(
        "", (), name, "", "", f"the risk by {listing(map(rule_name, risks[name]))}", place=rule.place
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
