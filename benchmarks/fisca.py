"""The bundled food benefit, written again for OpenFisca."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from openfisca_core.entities import build_entity
from openfisca_core.parameters import ParameterNode
from openfisca_core.periods import MONTH, period
from openfisca_core.simulations import SimulationBuilder
from openfisca_core.taxbenefitsystems import TaxBenefitSystem
from openfisca_core.variables import Variable

DECISIONS = ("eligible", "nobody", "savings", "gross", "net")
WHEN = period("2027-01")
PERSON = build_entity("person", "persons", "", is_person=True)
HOUSEHOLD = build_entity("household", "households", "", roles=[{"key": "member", "plural": "members"}])
INPUTS = {
    PERSON: {"age": int, "disabled": bool, "student": bool, "wages": float, "other-income": float},
    HOUSEHOLD: {"savings": float, "rent": float},
}
RATES = {"first_person": (1250, 1300, 1340), "each_further": (450, 470, 485), "shelter_cap": (700, 740, 760)}


def earnings(person: Any, when: Any) -> Any:
    return person("wages", when) * (person("age", when) >= 16)


def counted(person: Any, when: Any) -> Any:
    age = person("age", when)
    studies = person("student", when) & (age >= 18) & (age < 50)
    return ~(studies & ~person("disabled", when) & (person("earnings", when) < 600))


def frail(home: Any, when: Any) -> Any:
    return home.any(
        home.members("counted", when) & ((home.members("age", when) >= 60) | home.members("disabled", when))
    )


def size(home: Any, when: Any) -> Any:
    return home.sum(home.members("counted", when))


def earned(home: Any, when: Any) -> Any:
    return home.sum(home.members("earnings", when) * home.members("counted", when))


def gross(home: Any, when: Any) -> Any:
    return home("earned", when) + home.sum(home.members("other-income", when) * home.members("counted", when))


def line(home: Any, when: Any, parameters: Any) -> Any:
    return parameters(when).first_person + parameters(when).each_further * (home("size", when) - 1)


def net(home: Any, when: Any, parameters: Any) -> Any:
    adjusted = np.maximum(0, home("gross", when) - 0.2 * home("earned", when) - 200)
    excess = np.maximum(0, home("rent", when) - adjusted / 2)
    shelter = np.where(home("frail", when), excess, np.minimum(excess, parameters(when).shelter_cap))
    return np.floor(np.maximum(0, adjusted - shelter) + 0.5)


def decision(home: Any, when: Any) -> Any:
    is_frail, limit = home("frail", when), home("line", when)
    refusals = [
        home("size", when) == 0,
        home("savings", when) > np.where(is_frail, 4500, 3000),
        ~is_frail & (home("gross", when) > np.ceil(1.3 * limit)),
        home("net", when) > limit,
    ]
    return np.select(refusals, range(1, len(DECISIONS)))


def benefit(home: Any, when: Any) -> Any:
    allowance = np.floor(0.23 * home("line", when)) + 90 * home("size", when)
    return np.maximum(allowance - np.ceil(0.3 * home("net", when)), 20) * (home("decision", when) == 0)


def policy() -> Any:
    system = TaxBenefitSystem([PERSON, HOUSEHOLD])
    dated = {
        name: {"values": {f"{2025 + n}-01-01": v for n, v in enumerate(rates)}}
        for name, rates in RATES.items()
    }
    system.parameters = ParameterNode("", data=dated)
    formulas: dict[Any, dict[Callable[..., Any], type]] = {
        PERSON: {earnings: float, counted: bool},
        HOUSEHOLD: {frail: bool, size: int, decision: int}
        | dict.fromkeys((earned, gross, line, net, benefit), float),
    }
    for entity, inputs in INPUTS.items():
        given = [(name, {"value_type": kind}) for name, kind in inputs.items()]
        derived = [(f.__name__, {"value_type": kind, "formula": f}) for f, kind in formulas[entity].items()]
        for name, fields in given + derived:
            system.add_variable(
                type(name, (Variable,), fields | {"entity": entity, "definition_period": MONTH})
            )
    return system


def as_documented(system: Any, case: Mapping[str, Any]) -> tuple[Any, Any]:
    """One household, through the builder that OpenFisca's documentation uses."""
    people = {str(n): {k: {str(WHEN): v} for k, v in one.items()} for n, one in enumerate(case["person"])}
    home = {"members": list(people)} | {name: {str(WHEN): case[name]} for name in INPUTS[HOUSEHOLD]}
    simulation = SimulationBuilder().build_from_entities(
        system, {"persons": people, "households": {"h": home}}
    )
    return simulation.calculate("decision", WHEN), simulation.calculate("benefit", WHEN)


def from_columns(system: Any, cases: Any, people: Any) -> tuple[Any, Any]:
    """Its fastest way: arrays are set by hand, and the cases must be sorted by their key."""
    builder = SimulationBuilder()
    builder.create_entities(system)
    persons, homes, keys = (
        builder.populations["person"],
        builder.populations["household"],
        np.asarray(cases["id"]),
    )
    homes.members_entity_id = np.searchsorted(keys, np.asarray(people["id"]))
    persons.count, homes.count = len(homes.members_entity_id), len(keys)
    simulation = builder.build(system)
    for table, inputs in ((people, INPUTS[PERSON]), (cases, INPUTS[HOUSEHOLD])):
        for name in inputs:
            simulation.set_input(name, WHEN, np.asarray(table[name]))
    return simulation.calculate("decision", WHEN), simulation.calculate("benefit", WHEN)


def joined_as_documented(system: Any, cases: Any, people: Any) -> tuple[Any, Any]:
    """Two tables, through the builder."""
    builder = SimulationBuilder()
    builder.create_entities(system)
    builder.declare_person_entity("person", range(len(people)))
    homes = builder.declare_entity("household", np.asarray(cases["id"]))
    builder.join_with_persons(homes, np.asarray(people["id"]), np.zeros(len(people), int))
    simulation = builder.build(system)
    for table, inputs in ((people, INPUTS[PERSON]), (cases, INPUTS[HOUSEHOLD])):
        for name in inputs:
            simulation.set_input(name, WHEN, np.asarray(table[name]))
    return simulation.calculate("decision", WHEN), simulation.calculate("benefit", WHEN)
