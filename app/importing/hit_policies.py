"""DMN's decision tables, by their hit policies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import reduce
from operator import eq
from typing import TYPE_CHECKING, Any

from neurules.importing.concluding import Arm, Frame, Target, Writer
from neurules.importing.dmn import Column, Entry, Table
from neurules.importing.feel import Node
from neurules.importing.inputs import allowed_by
from neurules.importing.layout import as_table, fits
from neurules.importing.operators import arithmetic, number
from neurules.importing.overlaps import overlapping
from neurules.importing.values import (
    DATE,
    DECLARABLE,
    FALSE,
    NEVER,
    NUMBER,
    SEVERAL,
    TEXT,
    TRUE,
    RefusedError,
    Term,
    Truth,
    Value,
    all_of,
    any_of,
    at,
    cannot_say,
    constant_of,
    excerpt,
    expect,
    formula_of,
    kind_of,
    name_of,
    shared_kind,
    spelling_of,
    unless,
)
from neurules.kb import statements
from neurules.kb.conditions import ALWAYS, Call, Choice, Comparison, Condition, In, Is, Name, Or
from neurules.kb.statements import Comment, Role, Row, Rule, Score, Variable
from neurules.kb.types import NO, YES, YES_NO, AnyOf

if TYPE_CHECKING:
    from neurules.importing.expressions import Scope, Translator

SINGLE_HIT, MULTI_HIT = ("UNIQUE", "ANY", "FIRST", "PRIORITY"), ("COLLECT", "RULE ORDER", "OUTPUT ORDER")
MOST_RIVAL_FORMULAS = 100  # in a MIN or MAX, where each row is compared with all that follow
MOST_CLASHES = 1000


def is_blank(entry: Entry) -> bool:
    return entry.text in ("", "-")


def table_value(translator: Translator, table: Table, scope: Scope, target: Target | None) -> Value:
    writer = translator.writer
    target = target or writer.step("table")
    aggregation = table.aggregation if table.policy == "COLLECT" else ""
    if table.policy not in SINGLE_HIT + MULTI_HIT or aggregation not in ("", "SUM", "COUNT", "MIN", "MAX"):
        raise RefusedError(f"DMN has no hit policy {table.policy} {aggregation}".strip())
    names = [column.name for column in table.outputs]
    if not names or (len(names) > 1 and len(set(names) - {""}) < len(names)):
        raise RefusedError("a table needs an output, and each of several needs a name of its own")
    if table.policy in MULTI_HIT and len(names) > 1:
        raise cannot_say(
            f"the hit policy {table.policy} with several outputs, which gives a list of structures"
        )
    reader = _Reader(translator, table, scope)
    arms, default = reader.arms(), reader.default()
    # A count, like a list, is there even where no row matches.
    has_more = aggregation == "COUNT" or (table.policy in MULTI_HIT and not aggregation)
    frame = reader.frame(arms + default, inherits=not has_more)
    targets = [reader.target(c, target.part(c.name) if len(names) > 1 else target) for c in table.outputs]
    if aggregation in ("SUM", "COUNT"):
        return _total(writer, target, arms, frame, default, reader, counts=aggregation == "COUNT")
    reader.check_allowed(targets, arms)
    if aggregation:
        arms = _extreme(aggregation.lower(), arms)
    elif table.policy in MULTI_HIT:
        return _several(writer, targets[0], arms, frame, default)
    elif table.policy == "PRIORITY":
        arms = reader.by_priority(targets, arms)
    elif table.policy != "FIRST":
        frame = replace(frame, guard=all_of([frame.guard, reader.no_clash(arms)]))
    if [arm.place for arm in arms] != sorted(
        (arm.place for arm in arms), key=lambda place: (len(place), place)
    ):
        order = ", ".join(arm.place.removeprefix("row ") for arm in arms[:20]) + ", ..." * (len(arms) > 20)
        writer.statements.append(
            Comment(f"{aggregation or 'PRIORITY'}: the model's rows in the order {order}.")
        )
    values = writer.conclude(targets, arms + default, frame, target.name)
    return dict(zip(names, values, strict=True)) if len(names) > 1 else values[0]


class _Reader:
    """Reads the headings and cells of one table."""

    def __init__(self, translator: Translator, table: Table, scope: Scope) -> None:
        self._translator, self._table, self._scope = translator, table, scope
        self._parser = translator.around.parser
        # Camunda offers its lists of values to the author, and holds nobody to them.
        self._is_strict = not translator.around.model.is_camunda
        for number_, rule in enumerate(table.rules, 1):
            if (len(rule.tests), len(rule.results)) != (len(table.inputs), len(table.outputs)):
                with at(f"row {number_}"):
                    raise RefusedError("it does not have one cell for each column")
        self._subjects = {
            place: self._subject(column)
            for place, column in enumerate(table.inputs)
            if not all(is_blank(rule.tests[place]) for rule in table.rules)
        }
        self._variables = {place: name for place, one in self._subjects.items() if (name := name_of(one))}
        self._cells: dict[tuple[int, Entry], Condition] = {}

    def _subject(self, column: Column) -> Value:
        translator = self._translator
        if not column.name:
            return None
        with at(f"column {excerpt(column.name)}"):
            before, translator.may_name_inputs = translator.may_name_inputs, True
            node = translator.parsed(column.entry) if column.entry.text else Node("name", [column.name])
            value = translator.value(node, self._scope)
            translator.may_name_inputs = before
            if isinstance(value, Term) and (source := value.source):
                # Editors start every column as a string, so the cells have the first word on that.
                if not source.kind and column.shape.kind not in (TEXT, ""):
                    if column.shape.kind not in DECLARABLE:
                        raise cannot_say(f"an input of {column.shape.kind}")
                    source.kind = column.shape.kind
                    source.whole = column.shape.whole
                if not source.is_declared and column.label != source.name:
                    source.label = source.label or column.label
                texts = allowed_by(column.allowed or column.shape.allowed, self._parser).texts
                if texts and source.kind in (TEXT, ""):
                    source.kind, source.is_closed = TEXT, source.is_closed or self._is_strict
                    source.values |= dict.fromkeys(texts)
            elif kind_of(value) in DECLARABLE and not name_of(value) and value not in (TRUE, FALSE):
                return translator.writer.define(
                    translator.writer.step(column.label or column.name[:60]), value
                )
            return value

    def _cell(self, place: int, entry: Entry) -> Condition:
        if is_blank(entry):
            return ALWAYS
        if (place, entry) not in self._cells:
            column, subject = self._table.inputs[place], self._subjects[place]
            with at(f"{excerpt(entry.text)} under '{column.label or column.name}'"):
                tests = self._translator.parsed(entry, as_tests=True)
                scope = {column.alias: subject, **self._scope, "?": subject}
                before = self._refuse_bare_words(tests.children, subject)
                self._cells[place, entry] = self._translator.test(subject, tests, scope).true
                self._translator.may_name_inputs = before
                if not column.name and self._cells[place, entry] in (ALWAYS, NEVER):
                    raise RefusedError("its column does not say what is tested")
        return self._cells[place, entry]

    def _refuse_bare_words(self, nodes: Sequence[Any], like: Value) -> bool:
        """An unknown word alone is more likely a text that lacks its quotes than a new input."""
        before = self._translator.may_name_inputs
        if kind_of(like) not in (NUMBER, DATE) and any(node.data == "name" for node in nodes):
            self._translator.may_name_inputs = False
        return before

    def _result(self, column: Column, entry: Entry) -> Value:
        if is_blank(entry):
            return None
        with at(excerpt(entry.text)):
            node = self._translator.parsed(entry)
            before = self._refuse_bare_words([node], Term("", column.shape.kind))
            value = self._translator.value(node, self._scope)
            self._translator.may_name_inputs = before
            if not kind_of(value) and column.shape.kind in DECLARABLE:
                expect(value, column.shape.kind)
            return value

    def arms(self) -> list[Arm]:
        arms, in_order = [], sorted(self._subjects, key=lambda column: column not in self._variables)
        for number_, rule in enumerate(self._table.rules, 1):
            with at(place := f"row {number_}"):
                cells = {column: self._cell(column, rule.tests[column]) for column in self._subjects}
                values = tuple(map(self._result, self._table.outputs, rule.results))
            tests, otherwise = (
                tuple(map(cells.__getitem__, in_order)),
                self._table.policy not in SINGLE_HIT[:2],
            )
            arms.append(Arm(tests, values, rule.annotation, otherwise, place))
            if arms[-1].condition == NEVER:
                self._translator.writer.notes.append(f"{place} is left out, since it can never match.")
        return [arm for arm in arms if arm.condition != NEVER]

    def default(self) -> list[Arm]:
        with at("the default"):
            values = tuple(self._result(column, column.entry) for column in self._table.outputs)
        return [Arm((ALWAYS,) * len(self._subjects), values)] * any(value is not None for value in values)

    def frame(self, arms: Sequence[Arm], inherits: bool) -> Frame:
        """A table gives null for an input outside its column's allowed values.

        It also takes over the guard of a variable that no row can do without, or `check` would report that
        as its gap, and no real one.
        """
        guards = []
        for place, subject in self._subjects.items():
            column = self._table.inputs[place]
            if not (self._is_strict and column.allowed and isinstance(subject, Term)):
                continue
            allowed, source = allowed_by(column.allowed, self._parser), subject.source
            if subject.kind == TEXT:
                is_met = {*(source.values if source else subject.choices or [None])} <= {*allowed.texts}
            else:
                is_met = subject.kind not in (NUMBER, DATE) or (
                    source is not None and (source.low, source.high) == (allowed.low, allowed.high)
                )
            if not is_met:
                with at("the allowed values"):
                    guards.append(self._cell(place, Entry(column.allowed)))
        for at_, place in enumerate(self._variables if inherits else ()):
            subject = self._subjects[place]
            if isinstance(subject, Term) and all(
                _fails_for_null(arm.cells[at_], subject.name) for arm in arms
            ):
                guards.append(subject.guard)
        return Frame(tuple(self._variables.values()), all_of(guards))

    def target(self, column: Column, target: Target) -> Target:
        allowed = column.allowed or target.shape.allowed or column.shape.allowed
        return replace(target, values=allowed_by(allowed, self._parser).texts)

    def check_allowed(self, targets: Sequence[Target], arms: Sequence[Arm]) -> None:
        for arm in arms if self._is_strict else ():
            for target, text in zip(targets, map(constant_of, arm.values), strict=True):
                if target.values and isinstance(text, str) and text not in target.values:
                    with at(arm.place):
                        raise RefusedError(f'"{text}" is not among the allowed values of its output')

    def by_priority(self, targets: Sequence[Target], arms: Sequence[Arm]) -> list[Arm]:
        orders = [
            allowed_by(column.allowed or target.shape.allowed or column.shape.allowed, self._parser).listed
            for column, target in zip(self._table.outputs, targets, strict=True)
        ]
        if not any(orders):
            raise RefusedError("the hit policy PRIORITY needs a list of output values, and there is none")

        def rank(arm: Arm) -> list[int]:
            ranks = []
            for order, value in zip(orders, arm.values, strict=True):
                constant = value == TRUE if isinstance(value, Truth) else constant_of(value)
                if order and value is not None and (spelling_of(value) is None or constant not in order):
                    with at(arm.place):
                        raise RefusedError("its output is not among the listed values, so it has no priority")
                ranks.append(order.index(constant) if constant in order else len(order))
            return ranks

        return sorted(arms, key=rank)

    def no_clash(self, arms: Sequence[Arm]) -> Condition:
        """Where rows of a UNIQUE or ANY table disagree, DMN gives an error, and so no result."""
        writer, clashes = self._translator.writer, {}
        kinds = {name: kind_of(self._subjects[place]) for place, name in self._variables.items()}
        for first, second in overlapping([arm.condition for arm in arms], kinds):
            one, other = arms[first], arms[second]
            if one.values == other.values or any(map(eq, map(unless, one.cells), other.cells)):
                continue
            with at(places := f"{one.place} and {other.place}"):
                pairs = (pair for pair in zip(one.values, other.values, strict=True) if pair[0] != pair[1])
                differ = any_of(self._differ(*pair) for pair in pairs)
                if (clash := all_of([one.condition, other.condition, differ])) != NEVER:
                    clashes[first, second] = clash, places
                if len(clashes) > MOST_CLASHES or clash == ALWAYS:
                    raise RefusedError(
                        f"they disagree, which {self._table.policy} forbids, and "
                        f"{'always match' if clash == ALWAYS else f'so may {MOST_CLASHES:,} other pairs'}. "
                        "If the earlier row is to win, the hit policy is FIRST"
                    )
        if not clashes:
            return ALWAYS
        name = writer.step("rows disagree").name
        writer.declare(Variable(Role.DERIVED, name, YES_NO, default=NO))
        for _, (clash, places) in sorted(clashes.items()):
            because = f"The hit policy {self._table.policy} forbids {places} to disagree."
            writer.statements.append(Rule(clash, (Is(name, YES),), because=because))
            writer.notes.append(f"{places} disagree. If both match there is no result, as in DMN.")
        return Is(name, NO)

    def _differ(self, one: Value, other: Value) -> Condition:
        if kind_of(one) not in DECLARABLE or kind_of(other) not in DECLARABLE:
            return ALWAYS
        return unless(self._translator.compared(one, "=", other).true)

    def covers_every_case(self, arms: Sequence[Arm]) -> bool:
        """Whether some row is sure to match, as far as that shows in one column."""
        tested: dict[str, set[str]] = defaultdict(set)
        for condition in (arm.condition for arm in arms):
            if condition == ALWAYS:
                return True
            if isinstance(condition, In) or (isinstance(condition, Is) and not condition.negated):
                tested[condition.variable].update(
                    condition.values if isinstance(condition, In) else [condition.value]
                )
        sources = (s.source for s in self._subjects.values() if isinstance(s, Term) and s.source)
        return any(source.is_closed and tested[source.name] >= {*source.values} for source in sources)


def _fails_for_null(cell: Condition, name: str) -> bool:
    parts = cell.parts if isinstance(cell, Or) else (cell,)
    return all(part != ALWAYS and fits(name, part) and not getattr(part, "negated", False) for part in parts)


def _extreme(function: str, arms: Sequence[Arm]) -> list[Arm]:
    """Constants are put in order, so that the first row to match has the least, or the greatest."""
    arms = [arm for arm in arms if arm.values[0] is not None]
    if (kind := shared_kind(arm.values[0] for arm in arms)) not in (NUMBER, DATE, ""):
        raise cannot_say(f"{function.upper()} of {kind}")
    constants: dict[str, Any] = {arm.place: constant_of(arm.values[0]) for arm in arms}
    if None not in constants.values():
        return sorted(arms, key=lambda arm: constants[arm.place], reverse=function == "max")
    if len(arms) > MOST_RIVAL_FORMULAS:
        raise cannot_say(f"{function.upper()} of formulas in more than {MOST_RIVAL_FORMULAS} rows")
    best = []
    for place, arm in enumerate(arms):
        own = formula_of(arm.values[0])
        rivals = [formula_of(_where(other, Term(own, kind))) for other in arms[place + 1 :]]
        best.append(replace(arm, values=(Term(Call(function, (own, *rivals)) if rivals else own, kind),)))
    return best


def _where(arm: Arm, otherwise: Term) -> Value:
    if arm.condition == ALWAYS:
        return arm.values[0]
    return Term(Choice((arm.condition,), (formula_of(arm.values[0]), otherwise.expression)), otherwise.kind)


def _total(
    writer: Writer,
    target: Target,
    arms: list[Arm],
    frame: Frame,
    default: list[Arm],
    reader: _Reader,
    counts: bool,
) -> Value:
    """A score. Where no row matches, a count is 0, but a sum is null."""
    arms = [replace(arm, values=(number(1),)) if counts else arm for arm in arms if arm.values[0] is not None]
    terms, others = [], []
    for arm in arms:
        with at(arm.place):
            expect(arm.values[0], NUMBER)
        if isinstance(points := constant_of(arm.values[0]), Decimal) and arm.condition != ALWAYS:
            terms.append(statements.Term(arm.condition, points))
        else:
            others.append(_where(arm, number(0)))
    is_sure = (counts and not default) or reader.covers_every_case(arms)
    is_final = is_sure and frame.guard == ALWAYS
    if notes := [f"{arm.place.capitalize()}: {arm.because}" for arm in arms if arm.because]:
        writer.statements.append(Comment("\n".join(notes)))
    if terms:
        score = target if is_final and not others else writer.step("points")
        writer.declare(Score(score.name, tuple(terms), score.role))
        others.insert(0, Term(Name(score.name), NUMBER))
    total = reduce(lambda one, other: arithmetic(one, "+", other), others) if others else number(0)
    if is_final:
        return total
    matches = any_of(arm.condition for arm in arms)
    if (
        terms
        and len(terms) == len(arms)
        and all(term.factor > 0 for term in terms)
        and not (counts and is_sure)
    ):
        matches = Comparison(formula_of(total), ">", Decimal(0))
    elif is_sure:
        matches = frame.guard
    rows = [Arm((matches,), (total,)), *default * (not is_sure)]
    return writer.conclude([target], rows, Frame((), frame.guard))[0]


def _several(writer: Writer, target: Target, arms: list[Arm], frame: Frame, default: list[Arm]) -> Value:
    arms = [arm for arm in arms if arm.values[0] is not None]
    for arm in default:
        if (none := all_of(unless(one.condition) for one in arms)) != NEVER:
            arms.append(replace(arm, cells=(*arm.cells, none), place="the default"))
    rows = []
    for arm in arms:
        if not (value := spelling_of(arm.values[0])):
            with at(arm.place):
                raise cannot_say("a list of results that are not constants")
        rows.append(Row(arm.cells, (Is(target.name, value),), arm.because))
    values = tuple(dict.fromkeys([*target.values, *(str(row.conclusions[0].value) for row in rows)]))
    if not rows:
        raise cannot_say("a list that is always empty")
    only_if = None if frame.guard == ALWAYS else frame.guard
    writer.declare(Variable(target.role, target.name, AnyOf(values), only_if=only_if))
    writer.statements += as_table(target.name, frame.columns, rows, writer.fresh)
    writer.notes.append("its list of results becomes an 'any of', so order and repeats are not kept.")
    return Term(Name(target.name), SEVERAL, choices=values)
