"""From a DMN model to the text of a rule file, a decision at a time."""

from __future__ import annotations

import textwrap
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import accumulate, islice
from typing import Any

import networkx as nx

from neurules.importing.concluding import Target, Writer
from neurules.importing.dmn import Model, Part
from neurules.importing.expressions import Translator
from neurules.importing.feel import Parser
from neurules.importing.inputs import Inputs
from neurules.importing.values import (
    NUMBER,
    Function,
    RefusedError,
    UndeclaredError,
    UntypedError,
    Value,
    at,
    cannot_say,
)
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import TODAY, Arithmetic, Call, Choice, Comparison, In, Is, IsUnknown, Name
from neurules.kb.errors import DataError, RuleFileError, did_you_mean, listing
from neurules.kb.loading import UNNAMED, parse_base
from neurules.kb.statements import (
    Assignment,
    Comment,
    DecisionTable,
    Declaration,
    Definition,
    Let,
    Role,
    Score,
    Statement,
    Title,
)
from neurules.kb.syntax.printer import print_statements

COMMENT_WIDTH = 98
_FORMULAS: dict[type, tuple[str, ...]] = {
    Call: ("arguments",),
    Arithmetic: ("operands",),
    Choice: ("options",),
    Comparison: ("left", "right"),
    Assignment: ("value",),
    Let: ("expression",),
}


@dataclass
class Translation:
    """`refusals` has a message for each decision that is not in the text. `base` is the text, loaded."""

    text: str
    base: KnowledgeBase
    decisions: int
    notes: list[str]
    refusals: list[str]


def translate(model: Model, heading: str, file: str = UNNAMED) -> Translation:
    """Goes round again while that finds more about the inputs, or until what is written loads."""
    parser = Parser(model.names)
    own_names = {name for part in [*model.inputs, *model.decisions] for name in (part.name, part.variable)}
    inputs, assumed = Inputs(parser, own_names), []
    faults: dict[str, RefusedError] = {}
    while True:
        before = repr(inputs.found)
        attempt = _Round(model, parser, inputs, faults)
        if repr(inputs.found) != before:
            continue
        if untyped := [error.source for error in attempt.refused.values() if isinstance(error, UntypedError)]:
            for source in untyped:
                source.kind = NUMBER  # a fact of any other type is then refused, and not misread
                assumed.append(source.name)
            continue
        outcome = attempt.written(heading, file)
        if isinstance(outcome, Translation):
            if assumed:
                names = listing(dict.fromkeys(assumed))
                outcome.notes.append(f"Nothing shows the type of {names}. Declared as a number.")
            return outcome
        faults |= outcome


class _Round:
    """One translation of every decision. `faults` has those that are known not to load."""

    def __init__(self, model: Model, parser: Parser, inputs: Inputs, faults: dict[str, RefusedError]) -> None:
        self.model, self.parser, self.inputs = model, parser, inputs
        self.definitions: dict[str, tuple[Definition, Function]] = {}
        self.refused = dict(faults)
        self._taken = {
            TODAY,
            *(one.name for one in inputs.found.values()),
            *(part.name for part in model.decisions),
        }
        self._decisions = {part.name: part for part in model.decisions}
        self._by_id = {part.id: part for part in [*model.inputs, *model.knowledge, *model.decisions]}
        self._by_name = {name: p for p in self._by_id.values() for name in (p.variable, p.name)}
        self._values: dict[str, Value] = {}
        self._writers: dict[str, Writer] = {}
        self._open: list[str] = []
        self._headings = {column.name.partition(".")[0] for column in model.headings}
        for part in [*model.inputs, *(part for part in model.decisions if part.logic is None)]:
            name = part.name if part.name in self._decisions else part.variable
            self._values[part.id] = inputs.declare(name, part.shape, part.description, part.question)
        self._requires = nx.DiGraph({part.id: part.requires for part in self._by_id.values()})
        for part in self._in_order():
            with suppress(RefusedError):
                self._decide(part)

    def _in_order(self) -> list[Part]:
        """Each after those that it requires, and otherwise as in the file."""
        ids = nx.dfs_postorder_nodes(nx.DiGraph({p.id: p.requires for p in self.model.decisions}))
        return [
            part for one in ids if (part := self._by_id.get(one)) and self._decisions.get(part.name) is part
        ]

    def declares(self, name: str) -> bool:
        return any(name in (part.name, part.variable) for part in self.model.knowledge)

    def look_up(self, name: str, decision: str, may_be_new: bool) -> Value:
        own = self._decisions[decision]
        if self.model.is_camunda and (giver := self._giver(name, own)):
            value = self._of(giver)
            return (
                value[name]
                if isinstance(value, dict) and name in _outputs(giver) and name in value
                else value
            )
        found = self._by_name.get(name)
        if found and (found is not own or name == own.name):
            return self._of(found)
        if name in self.model.imports or ("" in self.model.imports and "." not in name):
            raise RefusedError(f"'{name}' comes from another model, and those are not read")
        if any(one.home and one.name == name for one in self.inputs.found.values()):
            raise RefusedError(f"'{name}' is a field of a list's members, and is used outside that list")
        if may_be_new or name in self._headings:
            return self.inputs.term(name)
        hint = did_you_mean(name, self._by_name).rstrip("?") or " A text needs quotes"
        raise UndeclaredError(f"the model does not declare '{name}'.{hint}")

    def _giver(self, name: str, own: Part) -> Part | None:
        """In Camunda a decision goes by its id, or by the names of its outputs. The nearest one counts."""
        for layer in islice(nx.bfs_layers(self._requires, own.id), 1, None):
            parts = (p for p in map(self._by_id.get, layer) if p and self._decisions.get(p.name) is p)
            givers = [part for part in parts if name in (part.id, part.variable, *_outputs(part))]
            if len(givers) > 1:
                raise RefusedError(f"'{name}' may be from '{givers[0].name}' or from '{givers[1].name}'")
            if givers:
                return givers[0]
        return None

    def _of(self, part: Part) -> Value:
        if part.id not in self._values and self._decisions.get(part.name) is not part:
            if part.logic is None or part.logic.data != "function":
                raise cannot_say(f"'{part.name}', which has no logic in FEEL")
            function = Translator(self, Writer(part.name, set())).value(part.logic, {})
            assert isinstance(function, Function)
            self._values[part.id] = replace(function, name=part.name, description=part.description)
        if part.name in self._open and part.id not in self._values:
            raise RefusedError(f"'{part.name}' needs its own result")
        with suppress(RefusedError):
            return self._decide(part)
        raise RefusedError(f"it needs the decision '{part.name}', which is refused")

    def _decide(self, part: Part) -> Value:
        if part.id in self._values:
            return self._values[part.id]
        if part.name in self.refused:
            raise self.refused[part.name]
        assert part.logic
        writer = Writer(part.name, self._taken)
        self._open.append(part.name)
        try:
            with at(f"decision '{part.name}'"):
                try:
                    target = Target(part.name, Role.OUTPUT, part.shape)
                    self._values[part.id] = Translator(self, writer).defined(part.logic, {}, target)
                except RecursionError:
                    raise RefusedError("it is nested too deep") from None
        except RefusedError as error:
            self.refused[part.name] = error
            raise
        finally:
            self._open.pop()
        self._writers[part.name] = writer
        return self._values[part.id]

    def written(self, heading: str, file: str) -> Translation | dict[str, RefusedError]:
        """The text, or else the decisions in it that do not load."""
        every = [statement for writer in self._writers.values() for statement in writer.statements]
        read = set(_names_in(every))
        inputs = list(self.inputs.declarations(read))
        declared = {TODAY, *(one.name for one in [*inputs, *every] if isinstance(one, Declaration))}
        blocks: list[tuple[str, list[Statement]]] = [
            ("", [*_comment(heading), *[Title(self.model.name)] * bool(self.model.name)]),
            ("", _comment(self.model.description)),
            ("", [*inputs]),
            *(("", [*_comment(function.description), one]) for one, function in self.definitions.values()),
        ]
        failed: dict[str, RefusedError] = {}
        for name, writer in self._writers.items():
            try:
                blocks.append(
                    (name, _described(self._decisions[name], _unclashed(writer.statements, declared)))
                )
            except RefusedError as error:
                failed[name] = error
            except RecursionError:
                failed[name] = RefusedError("it is nested too deep")
        blocks = [block for block in blocks if block[1]]
        texts = [print_statements(statements) + "\n" for _, statements in blocks]
        text, ends = "".join(texts)[:-1], list(accumulate(map(len, texts)))
        try:
            base = parse_base("" if failed else text, file)
        except RuleFileError as error:
            for problem in error.problems:
                name = blocks[min(bisect_right(ends, problem.place.start), len(blocks) - 1)][0]
                if not name:
                    raise DataError(
                        f"Its inputs and functions do not load as rules: {problem.message}"
                    ) from None
                failed.setdefault(
                    name, RefusedError(f"it does not load as rules: {problem.message.rstrip('.')}")
                )
        for name, refusal in failed.items():
            refusal.places = [f"decision '{name}'"]
        if failed:
            return failed
        notes = [f"Decision '{name}': {note}" for name, one in self._writers.items() for note in one.notes]
        notes += [
            f"Decision '{p.name}' has no logic, so it is an input."
            for p in self.model.decisions
            if not p.logic
        ]
        refusals = [str(self.refused[name]) for name in self._decisions if name in self.refused]
        return Translation(text, base, len(self._writers), notes, refusals)


def _outputs(decision: Part) -> list[str]:
    logic = decision.logic
    return [column.name for column in logic.children[0].outputs] if logic and logic.data == "table" else []


def _comment(text: str) -> list[Statement]:
    lines = [line for paragraph in text.splitlines() for line in textwrap.wrap(paragraph, COMMENT_WIDTH)]
    return [Comment("\n".join(lines))] * bool(lines)


def _described(decision: Part, statements: list[Statement]) -> list[Statement]:
    """The description of a formula is its `because`, and that of anything else a comment."""
    last = statements[-1]
    if isinstance(last, Let | Score) and last.name == decision.name and decision.description:
        because = " ".join(decision.description.split())
        return [*_comment(decision.question), *statements[:-1], replace(last, because=because)]
    return [*_comment(f"{decision.question}\n{decision.description}"), *statements]


def _names_in(statements: list[Statement]) -> Iterator[str]:
    parts: list[Any] = [*statements]
    while parts:
        if isinstance(part := parts.pop(), Name | Is | In | IsUnknown):
            yield part.name if isinstance(part, Name) else part.variable
        elif isinstance(part, tuple):
            parts += part
        elif is_dataclass(part):
            yield from part.columns if isinstance(part, DecisionTable) else ()
            parts += (getattr(part, field.name) for field in fields(part) if field.compare)


def _unclashed(part: Any, names: set[str], is_formula: bool = False) -> Any:
    """In a formula, a text that spells a variable's name would be that variable, so it is cut in two."""
    if isinstance(part, str) and is_formula and part in names:
        for cut in range(1, len(part)):
            if names.isdisjoint(halves := (part[:cut], part[cut:])):
                return Arithmetic(halves, ("+",))
        raise cannot_say(f'the text "{part}" in a formula, where it is also the name of a variable')
    if isinstance(part, tuple | list):
        return type(part)(_unclashed(one, names, is_formula) for one in part)
    if not is_dataclass(part) or isinstance(part, Is | In | Name | type):
        return part
    formulas = _FORMULAS.get(type(part), ())
    inner = (field.name for field in fields(part) if field.compare)
    return replace(part, **{one: _unclashed(getattr(part, one), names, one in formulas) for one in inner})
