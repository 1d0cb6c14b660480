"""One case at a time through the DMN kit's lending model: imported, and in other engines.

    python -m benchmarks.dmn_speed FOLDER

FOLDER is searched for 0004-lending.dmn. ZEN reads no DMN, so it gets the imported rules in two forms, and
must give the same results on every case.
"""

from __future__ import annotations

import argparse
import json
import math
import random
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyDMNrules
import zen

from benchmarks.dmn_kit import cases_in, flat, imported
from benchmarks.report import print_table
from benchmarks.translation import ZEN, Decide, Translation, zen_expression
from neurules.kb.analysis.graph import Subject
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import ALWAYS, Is
from neurules.kb.statements import DecisionTable

CASES, ROUNDS = 500, 7


def applicant(draw: random.Random) -> dict[str, Any]:
    return {
        "ApplicantData.Monthly.Income": draw.randrange(1500, 12000),
        "ApplicantData.Monthly.Expenses": draw.randrange(500, 4000),
        "ApplicantData.Monthly.Repayments": draw.randrange(1500),
        "ApplicantData.Age": draw.randrange(18, 80),
        "ApplicantData.ExistingCustomer": draw.choice(["yes", "no"]),
        "ApplicantData.MaritalStatus": draw.choice("SM"),
        "ApplicantData.EmploymentStatus": draw.choice(["EMPLOYED", "SELF-EMPLOYED", "STUDENT", "UNEMPLOYED"]),
        "BureauData.CreditScore": draw.randrange(500, 700),
        "BureauData.Bankrupt": "yes" if draw.random() < 0.1 else "no",
        "RequestedProduct.ProductType": draw.choice(["STANDARD LOAN", "SPECIAL LOAN"]),
        "RequestedProduct.Amount": draw.randrange(10, 500) * 1000,
        "RequestedProduct.Rate": draw.randrange(200, 900) / 10_000,
        "RequestedProduct.Term": draw.choice([60, 120, 240, 360]),
    }


def zen_graph(base: KnowledgeBase) -> Decide:
    """As a ZEN user would draw it: a table for each table, and an expression for each other variable."""
    text = Translation(base, ZEN)
    tables = {text.names[Subject(s.results[0])]: s for s in base.statements if isinstance(s, DecisionTable)}
    nodes = [{"id": end, "name": end, "type": f"{end}putNode"} for end in ("in", "out")]
    edges = [(text.names[goal], "out") for goal in text.goals]
    steps = dict(text.steps())
    for name, formula in steps.items():
        kind, content = "expressionNode", {"expressions": [{"id": name, "key": name, "value": formula}]}
        if table := tables.get(name):
            rows = [
                {str(at): "" if cell == ALWAYS else text.condition(cell) for at, cell in enumerate(row.cells)}
                | {"_id": str(number), "result": text.constant(result.variable, result.value)}
                for number, row in enumerate(table.rows)
                if isinstance(result := row.conclusions[0], Is)
            ]
            columns = [{"id": str(at), "name": column} for at, column in enumerate(table.columns)]
            outputs = [{"id": "result", "name": name, "field": name}]
            kind = "decisionTableNode"
            content = {"hitPolicy": "first", "inputs": columns, "outputs": outputs, "rules": rows}
        nodes.append({"id": name, "name": name, "type": kind, "content": content})
        edges += [(source, name) for source in ["in", *({*re.findall(r"v\d+", formula)} & {*steps})]]
    graph = {"nodes": nodes, "edges": [{"id": f"{a}-{b}", "sourceId": a, "targetId": b} for a, b in edges]}
    decision = zen.ZenEngine().create_decision(zen.ZenDecisionContent(json.dumps(graph)))
    goals = [text.names[goal] for goal in text.goals]
    return lambda case: tuple(map(decision.evaluate(case)["result"].get, goals))


def runs_in_pydmnrules(model: Path) -> str:
    engine = pyDMNrules.DMN()
    given, _ = next(cases_in(model.with_name(f"{model.stem}-test-01.xml")))
    errors = engine.loadXML(str(model)).get("errors") or engine.decide(flat(given))[0].get("errors")
    return (
        f"pyDMNrules does not run the kit's own case: {errors[0]}"
        if errors
        else "pyDMNrules runs it: time it."
    )


def is_same(ours: Any, theirs: Any) -> bool:
    ours = {True: "yes", False: "no"}[ours] if isinstance(ours, bool) else ours
    return ours == theirs if isinstance(ours, str) else math.isclose(ours, float(theirs), rel_tol=1e-9)


def microseconds(decide: Callable[[Any], Any], cases: list[Any]) -> float:
    start = time.process_time()
    for case in cases:
        decide(case)
    return (time.process_time() - start) / len(cases) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    model = next(parser.parse_args().folder.rglob("0004-lending.dmn"))
    print(runs_in_pydmnrules(model))
    system, draw = imported(model)[0], random.Random(0)

    def ours(case: dict[str, Any]) -> tuple[Any, ...]:
        return tuple(map(system.infer(case).__getitem__, system.outputs))

    # The model has a gap, in which the translations for ZEN have no results to compare.
    cases = [case for case in (applicant(draw) for _ in range(CASES)) if None not in ours(case)]
    translated = [*map(Translation(system.base, ZEN).arguments, cases)]
    engines = {
        "neurules": (ours, cases),
        "ZEN, a graph of tables": (zen_graph(system.base), translated),
        "ZEN, one compiled expression": (zen_expression(system.base), translated),
    }
    for name, (decide, facts) in list(engines.items())[1:]:
        for case, own in zip(cases, facts, strict=True):
            if not all(map(is_same, ours(case), decide(own))):
                raise SystemExit(f"{name} disagrees on {case}: {decide(own)}, not {ours(case)}")
    rounds = [[microseconds(*engine) for engine in engines.values()] for _ in range(ROUNDS)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    rows = (
        [name, f"{taken:.1f}", f"{taken / best[0]:.1f}"] for name, taken in zip(engines, best, strict=True)
    )
    print_table(f"Lending, {len(cases)} cases", ["engine", "CPU µs a case", "times neurules"], rows)


if __name__ == "__main__":
    main()
