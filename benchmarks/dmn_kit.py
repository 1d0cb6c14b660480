"""Runs the cases of the DMN Technology Compatibility Kit through imported models.

    python -m benchmarks.dmn_kit FOLDER [--verbose]

FOLDER is searched for the kit's test files, each of which names its model. It exits with 1 on a wrong answer.
"""

from __future__ import annotations

import argparse
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from defusedxml.ElementTree import parse

import neurules
from benchmarks.report import print_heading, print_row
from neurules.engine.system import System
from neurules.importing.decisions import translate
from neurules.importing.dmn import read_model
from neurules.kb.errors import NeurulesError

# From best to worst. A case counts as the worst of its results.
OUTCOMES = PASSED, AS_A_SET, REFUSED, UNKNOWN, WRONG = (
    "passed",
    "right as a set",
    "refused",
    "unknown",
    "wrong",
)
TOLERANCE = 1e-8  # the kit's own runners allow this much


def value_of(node: Any) -> Any:
    if (items := node.find("{*}list")) is not None:
        return [value_of(item) for item in items.findall("{*}item")]
    if components := node.findall("{*}component"):
        return {component.get("name"): value_of(component) for component in components}
    value = node.find("{*}value")
    marks = {} if value is None else {key.rpartition("}")[2]: text for key, text in value.attrib.items()}
    if value is None or marks.get("nil") == "true":
        return None
    kind = marks.get("type", "").rpartition(":")[2]
    if kind in ("decimal", "double", "integer", "int", "long"):
        return float(value.text)
    return value.text == "true" if kind == "boolean" else value.text or ""


def flattened(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for part, inner in value.items():
            yield from flattened(f"{name}.{part}", inner)
    else:
        yield name, value


def cases_in(file: Path) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The facts and the expected results of each."""
    for case in parse(file).findall("{*}testCase"):
        given = {node.get("name"): value_of(node) for node in case.findall("{*}inputNode")}
        wanted = {n.get("name"): value_of(n.find("{*}expected")) for n in case.findall("{*}resultNode")}
        yield given, wanted


def flat(values: dict[str, Any]) -> dict[str, Any]:
    return dict(pair for name, value in values.items() for pair in flattened(name, value))


def imported(model: Path) -> tuple[System, list[str]]:
    translation = translate(read_model(model.read_bytes(), str(model)), "")
    return neurules.loads(translation.text), translation.refusals


def judged(found: Any, wanted: Any) -> str:
    if found is None:
        return PASSED if wanted is None else UNKNOWN
    if isinstance(wanted, list):
        spelled = {f"{one:g}" if isinstance(one, float) else str(one) for one in wanted}
        return AS_A_SET if found == spelled else WRONG
    if isinstance(wanted, float) and type(found) in (int, float):
        return PASSED if math.isclose(found, wanted, rel_tol=1e-12, abs_tol=TOLERANCE) else WRONG
    found = found.isoformat() if hasattr(found, "isoformat") else found
    return PASSED if type(found) is type(wanted) and found == wanted else WRONG


def outcome(system: System, given: dict[str, Any], wanted: dict[str, Any]) -> str:
    try:
        result = system.infer({name: value for name, value in flat(given).items() if name in system.inputs})
    except NeurulesError:
        return REFUSED
    outcomes = (
        judged(result[n], value) if n in system.outputs else REFUSED for n, value in flat(wanted).items()
    )
    return max(outcomes, key=OUTCOMES.index, default=PASSED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--verbose", action="store_true", help="say why each decision is refused")
    arguments = parser.parse_args()
    print_heading(
        f"The DMN kit in {arguments.folder.name}", ["model with a case that did not pass", *OUTCOMES]
    )
    total: Counter[str] = Counter()
    for file in sorted(arguments.folder.rglob("*-test-*.xml")):
        model, cases = file.with_name(parse(file).findtext("{*}modelName").strip()), list(cases_in(file))
        try:
            system, refusals = imported(model)
            counts = Counter(outcome(system, *case) for case in cases)
        except NeurulesError as error:
            counts, refusals = Counter({REFUSED: len(cases)}), [str(error)]
        total += counts
        if counts[PASSED] < len(cases):
            print_row(model.stem, *(counts[one] for one in OUTCOMES))
        for refusal in refusals * arguments.verbose:
            print(f"    {refusal}")
    print_row(f"all {total.total()} cases", *(total[one] for one in OUTCOMES))
    raise SystemExit(bool(total[WRONG]))


if __name__ == "__main__":
    main()
