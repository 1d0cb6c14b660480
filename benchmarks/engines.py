"""A workload in the language of each peer, called in the fastest way that we found."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path

import clips
import zen

from benchmarks.workloads import Condition, Rule, Workload

Case = dict[str, object]
Decide = Callable[[Case], tuple[object, ...]]


def clips_text(load: Workload) -> str:
    """A rule a rule where they exclude each other. Otherwise one rule a variable tries them in order."""
    parts = [f"(deftemplate case {' '.join(f'(slot {name})' for name in load.inputs)})"]
    parts += [f"(deftemplate {name} (slot v))" for name in load.rules]
    parts += [f"(defglobal ?*{name}* = nil)" for name in load.outputs]

    def conclude(name: str, value: str) -> str:
        return f'(bind ?*{name}* "{value}")' if name in load.outputs else f'(assert ({name} (v "{value}")))'

    def patterns(fields: dict[str, str]) -> str:
        given = " ".join(f"({name} {fields[name]})" for name in load.inputs if name in fields)
        derived = [f"({name} (v {field}))" for name, field in fields.items() if name in load.rules]
        return " ".join([f"(case {given})", *derived])

    def test(condition: Condition) -> str:
        name, operator, value = condition
        return f'(eq ?{name} "{value}")' if operator == "is" else f"({operator} ?{name} {value})"

    def fires(rule: Rule) -> str:
        if not rule.factors:
            return f"(and {' '.join(map(test, rule.conditions))})"
        terms = (
            f"(if {test(c)} then {factor} else 0)"
            for c, factor in zip(rule.conditions, rule.factors, strict=True)
        )
        return f"(> (+ {' '.join(terms)}) {-rule.bias})"

    for name, rules in load.rules.items():
        if name in load.defaults:
            steps = " ".join(
                f"(if {fires(rule)} then {conclude(name, rule.value)} (return))" for rule in rules
            )
            bound = patterns({read: f"?{read}" for read in load.reads(name)})
            parts.append(f"(defrule {name} {bound} => {steps} {conclude(name, load.defaults[name])})")
            continue
        for number, rule in enumerate(rules):
            fields = {
                c.name: f'"{c.value}"' if c.operator == "is" else f"?{c.name}&:{test(c)}"
                for c in rule.conditions
            }
            parts.append(f"(defrule {name}-{number} {patterns(fields)} => {conclude(name, rule.value)})")
    slots = " ".join(f"({name} ?{name})" for name in load.inputs)
    results = " ".join(f"?*{name}*" for name in load.outputs)
    parameters = " ".join(f"?{name}" for name in load.inputs)
    parts.append(
        f"(deffunction decide ({parameters}) (reset) (assert (case {slots})) (run) (create$ {results}))"
    )
    return "\n".join(parts)


def clips_engine(load: Workload, file: Path) -> Decide:
    """`file` holds `clips_text`. A case is one call of one function."""
    environment = clips.Environment()
    environment.load(str(file))
    decide, arguments = environment.find_function("decide"), itemgetter(*load.inputs)
    return lambda case: environment and decide(*arguments(case))


def zen_engine(load: Workload) -> Decide:
    """A first-hit table for each variable, in a graph that the engine has already compiled."""

    def test(condition: Condition) -> str:
        return (
            f"== '{condition.value}'"
            if condition.operator == "is"
            else f"{condition.operator} {condition.value}"
        )

    nodes = [
        {"id": "in", "name": "in", "type": "inputNode"},
        {"id": "out", "name": "out", "type": "outputNode"},
    ]
    edges = [(name, "out") for name in load.outputs]
    for name, rules in load.rules.items():
        weighted, reads = bool(rules[0].factors), load.reads(name)
        columns = (
            [{"id": "sum", "name": "sum"}] if weighted else [{"id": r, "name": r, "field": r} for r in reads]
        )
        rows = []
        for rule in [*rules, *([Rule((), load.defaults[name])] if name in load.defaults else [])]:
            cells = {column["id"]: "" for column in columns}
            if rule.factors:
                terms = (
                    f"({c.name} {test(c)} ? {f} : 0)"
                    for c, f in zip(rule.conditions, rule.factors, strict=True)
                )
                cells["sum"] = f"{' + '.join(terms)} > {-rule.bias}"
            else:
                cells |= {c.name: test(c).removeprefix("== ") for c in rule.conditions}
            rows.append({"_id": str(len(rows)), **cells, "result": f"'{rule.value}'"})
        outputs = [{"id": "result", "name": name, "field": name}]
        content = {"hitPolicy": "first", "inputs": columns, "outputs": outputs, "rules": rows}
        nodes.append({"id": name, "name": name, "type": "decisionTableNode", "content": content})
        edges += [(source, name) for source in ["in", *(read for read in reads if read in load.rules)]]
    graph = {"nodes": nodes, "edges": [{"id": f"{a}-{b}", "sourceId": a, "targetId": b} for a, b in edges]}
    decision = zen.ZenEngine().create_decision(zen.ZenDecisionContent(json.dumps(graph)))
    return lambda case: tuple(map(decision.evaluate(case)["result"].get, load.outputs))


def prolog(load: Workload, cases: list[Case]) -> tuple[float, list[tuple[object, ...]]]:
    """Seconds for the cases, and the answers. It is timed inside Prolog, with no bridge to Python."""

    def test(condition: Condition) -> str:
        name, operator, value = condition
        return f"{name.upper()} {'==' if operator == 'is' else operator} {value}"

    lines, calls = [":- style_check(-singleton)."], []
    for name, rules in load.rules.items():
        reads = load.reads(name)
        for rule in [*rules, *([Rule((), load.defaults[name])] if name in load.defaults else [])]:
            matched = {} if rule.factors else {c.name: c.value for c in rule.conditions if c.operator == "is"}
            goals = [test(c) for c in rule.conditions if c.name not in matched]
            if rule.factors:
                goals = [f"({goal} -> F{n} = {rule.factors[n]} ; F{n} = 0)" for n, goal in enumerate(goals)]
                goals.append(f"{' + '.join(f'F{n}' for n in range(len(goals)))} > {-rule.bias}")
            head = ", ".join(str(matched.get(read, read.upper())) for read in reads)
            lines.append(f"{name}({head}, {rule.value}) :- {', '.join([*goals, '!'])}.")
        calls.append(f"{name}({', '.join([*reads, name]).upper()})")
    inputs, outputs = ", ".join(load.inputs).upper(), ", ".join(load.outputs).upper()
    lines.append(f"decide(c({inputs}), [{outputs}]) :- {', '.join(calls)}.")
    lines += [f"case(c({', '.join(str(case[name]) for name in load.inputs)}))." for case in cases]
    lines.append(
        "main :- findall(C, case(C), Cases), Cases = [First|_], decide(First, _), "
        "garbage_collect, get_time(Start), "
        "maplist(decide, Cases, Answers), get_time(End), Seconds is End - Start, writeln(Seconds), "
        "forall(member(A, Answers), (atomic_list_concat(A, ' ', Line), writeln(Line)))."
    )
    with tempfile.TemporaryDirectory() as folder:
        (program := Path(folder) / "base.pl").write_text("\n".join(lines))
        command = ["swipl", "-O", "-g", "main", "-t", "halt", str(program)]
        seconds, *answers = subprocess.run(
            command, capture_output=True, text=True, check=True
        ).stdout.splitlines()
    return float(seconds), [tuple(answer.split()) for answer in answers]
