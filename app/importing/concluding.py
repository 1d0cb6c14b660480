"""Gives values their variables: writes the declarations, formulas, tables and rules of one decision."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from neurules.importing.layout import as_table
from neurules.importing.values import (
    BOOLEAN,
    DATE,
    DAYS,
    DECLARABLE,
    FALSE,
    MONTHS,
    NEVER,
    NUMBER,
    TEXT,
    TRUE,
    RefusedError,
    Shape,
    Term,
    Truth,
    Value,
    all_of,
    at,
    cannot_say,
    expect,
    formula_of,
    kind_of,
    name_of,
    shared_kind,
    spelling_of,
    truth_of,
    unless,
)
from neurules.kb import types
from neurules.kb.conditions import ALWAYS, Condition, Is, Name
from neurules.kb.statements import Assignment, Conclusion, Declaration, Let, Role, Row, Statement, Variable

MOST_VALUES = 20_000  # that one decision names
_NAMEABLE = (*DECLARABLE, DAYS, MONTHS)
MOST_NAMED_VALUES = 200  # a result with more is a text
TYPES: dict[str, types.Type] = {
    NUMBER: types.NUMBER,
    TEXT: types.TEXT,
    DATE: types.DATE,
    BOOLEAN: types.YES_NO,
}


@dataclass(frozen=True)
class Target:
    """The variable that a value is to become. `values` are the texts that its table allows."""

    name: str
    role: Role = Role.DERIVED
    shape: Shape = field(default_factory=Shape)
    values: tuple[str, ...] = ()

    def part(self, name: str) -> Target:
        return Target(f"{self.name}.{name}", self.role, self.shape.fields.get(name, Shape()))


@dataclass(frozen=True)
class Arm:
    """A row of a table or a branch of an `if`, with a value for each target."""

    cells: tuple[Condition, ...]
    values: tuple[Value, ...]
    because: str = ""
    otherwise: bool = True
    place: str = ""

    @property
    def condition(self) -> Condition:
        return all_of(self.cells)


@dataclass(frozen=True)
class Frame:
    """What arms share: a table's columns, and when it applies at all."""

    columns: tuple[str, ...] = ()
    guard: Condition = ALWAYS


class Writer:
    """`taken` has the names that a new variable must avoid, and is shared by all decisions."""

    def __init__(self, decision: str, taken: set[str]) -> None:
        self.decision = decision
        self.statements: list[Statement] = []
        self.notes: list[str] = []
        self._taken = taken
        self._concluded: set[str] = set()
        self._defined = 0

    def fresh(self, wanted: str) -> str:
        names = (f"{wanted} {number}" if number > 1 else wanted for number in count(1))
        self._taken.add(name := next(name for name in names if name not in self._taken))
        return name

    def declare(self, declaration: Declaration) -> None:
        self.statements.append(declaration)
        self._concluded.add(declaration.name)

    def step(self, label: str, shape: Shape | None = None) -> Target:
        """A variable on the way to the decision."""
        return Target(self.fresh(f"{label} ({self.decision})"), shape=shape or Shape())

    def simple(self, value: Value, label: str) -> Value:
        """A variable or a constant, so that each use of the value is short."""
        is_long = isinstance(value, Term | Truth) and spelling_of(value) is None
        is_long = is_long and kind_of(value) in _NAMEABLE and not name_of(value)
        return self.define(self.step(label), value) if is_long else value

    def define(self, target: Target, value: Value) -> Value:
        self._defined += 1
        if self._defined > MOST_VALUES:
            raise RefusedError("with its functions and structures written out, it is too long")
        if target.name in self._concluded:
            if value is not None and name_of(value) != target.name:
                raise RefusedError(f"two of its results would be called '{target.name}'")
            return value
        if isinstance(value, Term) and value.source and not value.kind and target.shape.fields:
            raise RefusedError(f"'{value.name}' has no type, and a structure is needed")
        if isinstance(value, dict) or (value is None and target.shape.fields):
            parts = value or dict.fromkeys(target.shape.fields)
            return {name: self.define(target.part(name), part) for name, part in parts.items()}
        self._check(target, [value])
        if target.role is Role.DERIVED:
            if kind_of(value) not in _NAMEABLE or name_of(value):
                return value
        elif value is not None and shared_kind([value]) not in DECLARABLE:
            raise cannot_say(f"a result that is {kind_of(value)}")
        if not isinstance(value, Term) or value.kind == BOOLEAN or isinstance(value.expression, str):
            return self.conclude([target], [Arm((), (value,), otherwise=False)], Frame())[0]
        self.declare(Let(target.name, formula_of(value), target.role))
        return Term(Name(target.name), value.kind, may_be_null=value.may_be_null)

    def _check(self, target: Target, values: Sequence[Value]) -> None:
        """DMN makes null of a value that is not of its declared type, which is hardly what was meant."""
        for value in values:
            if target.shape.is_list and value is not None and target.role is Role.OUTPUT:
                raise cannot_say("a result that is a list")
            if target.shape.kind in DECLARABLE and not target.shape.is_list:
                expect(value, target.shape.kind)

    def conclude(
        self, targets: Sequence[Target], arms: Sequence[Arm], frame: Frame, name: str = ""
    ) -> list[Value]:
        """The first arm that holds gives the values. With none they are null."""
        arms = [arm for arm in arms if arm.condition != NEVER]
        columns = [[arm.values[place] for arm in arms] for place in range(len(targets))]
        is_plain = all(
            spelling_of(value) is not None or (isinstance(value, Term) and value.kind != BOOLEAN)
            for values in columns
            for value in values
        )
        if len(targets) > 1 and not is_plain:
            return [
                self.conclude([target], [replace(arm, values=(arm.values[place],)) for arm in arms], frame)[0]
                for place, target in enumerate(targets)
            ]
        if not is_plain and shared_kind(columns[0]) == kind_of({}):
            names = list(
                dict.fromkeys(part for value in columns[0] if isinstance(value, dict) for part in value)
            )
            arms = [
                replace(arm, values=tuple(map((value if isinstance(value, dict) else {}).get, names)))
                for arm, value in zip(arms, columns[0], strict=True)
            ]
            parts = self.conclude([*map(targets[0].part, names)], arms, frame, targets[0].name)
            return [dict(zip(names, parts, strict=True))]
        if not is_plain:
            arms, guard = _without_nulls([one for arm in arms for one in _by_truth(arm)])
            frame = replace(frame, guard=all_of([frame.guard, guard]))
        return self._write(targets, arms if frame.guard != NEVER else [], frame, name or targets[0].name)

    def _write(self, targets: Sequence[Target], arms: Sequence[Arm], frame: Frame, name: str) -> list[Value]:
        last = arms[-1] if arms and arms[-1].condition == ALWAYS else None
        defaults = [spelling_of(value) for value in last.values] if last else [None]
        # A row for anything stays a row, unless it is the model's default or has no table to stand in.
        is_default = last and not last.because and not (frame.columns and last.place) and None not in defaults
        if not is_default or frame.guard != ALWAYS:
            is_default, defaults = False, [None] * len(targets)
        results: list[Value] = []
        for place, target in enumerate(targets):
            kind, choices = self._type(target, arms, place)
            declared = types.OneOf(choices) if kind == TEXT and choices else TYPES[kind]
            only_if = None if frame.guard in (ALWAYS, NEVER) else frame.guard
            self.declare(
                Variable(target.role, target.name, declared, default=defaults[place], only_if=only_if)
            )
            term = Term(
                Name(target.name), kind, None, declared.choices, not last or bool(only_if), frame.guard
            )
            results.append(term if arms else None)
        rows = [
            Row(
                arm.cells + (ALWAYS,) * (len(frame.columns) - len(arm.cells)),
                tuple(map(_conclusion, targets, arm.values)),
                arm.because,
                arm.otherwise and number > 0,
            )
            for number, arm in enumerate(arms[:-1] if is_default else arms)
        ]
        if rows:
            self.statements += as_table(name, frame.columns, rows, self.fresh)
        return results

    def _type(self, target: Target, arms: Sequence[Arm], place: int) -> tuple[str, tuple[str, ...]]:
        values = [arm.values[place] for arm in arms]
        kind = target.shape.kind if target.shape.kind in DECLARABLE else ""
        kind = kind or next(filter(None, map(kind_of, values)), "") or shared_kind(values) or NUMBER
        for arm, value in zip(arms, values, strict=True):
            with at(arm.place or "the result"):
                self._check(target, [value])
                expect(value, kind)
        if kind not in DECLARABLE:
            raise cannot_say(f"a result that is {kind}")
        texts = dict.fromkeys([*target.values, *map(spelling_of, values)])
        is_listed = None not in texts and "" not in texts and len(texts) <= MOST_NAMED_VALUES
        return kind, tuple(map(str, texts)) if is_listed else ()


def _conclusion(target: Target, value: Value) -> Conclusion:
    spelled = spelling_of(value)
    return Assignment(target.name, formula_of(value)) if spelled is None else Is(target.name, spelled)


def _by_truth(arm: Arm) -> Iterator[Arm]:
    """Rules conclude only a plain yes or no, so an arm that gives a condition is split by it."""
    if kind_of(value := arm.values[0]) != BOOLEAN or spelling_of(value):
        yield arm
        return
    truth = truth_of(value)
    if truth.true != NEVER:
        yield replace(arm, cells=(*arm.cells, truth.true), values=(TRUE,))
    if not truth.total and truth.false != NEVER:
        yield replace(arm, cells=(*arm.cells, truth.false), values=(FALSE,))
    yield replace(arm, values=(FALSE if truth.total else None,), otherwise=True)


def _without_nulls(arms: list[Arm]) -> tuple[list[Arm], Condition]:
    """No rule concludes null. So the variable applies only where no such arm is the first to hold."""
    while arms and arms[-1].values[0] is None and arms[-1].condition == ALWAYS:
        arms.pop()
    kept: list[Arm] = []
    nulls = []
    for arm in arms:
        if arm.values[0] is not None:
            kept.append(arm)
        else:
            earlier = [unless(one.condition) for one in kept] if arm.otherwise else []
            nulls.append(all_of([arm.condition, *earlier]))
    return kept, all_of(map(unless, nulls))
