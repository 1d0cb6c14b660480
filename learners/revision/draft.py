"""A base with some of its statements changed, removed or added."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import ALWAYS, And, Comparison, Condition, In, Is, IsUnknown, Name
from neurules.kb.statements import Conclusion, DecisionTable, Neurule, Row, Rule, Statement

Key = tuple[int, float]
"""A place: that of a written statement, and 0. What is added goes before it or after it, by the sign."""
Changes = Mapping[Key, Statement | None]
Written = Rule | Neurule


class Original:
    """The base as it was written. Each row of a table is a rule of its own among the `statements`."""

    def __init__(self, base: KnowledgeBase) -> None:
        self.base = base
        self.statements: dict[Key, Statement] = {}
        self.rows: dict[Key, tuple[DecisionTable, int]] = {}
        for statement in base.statements:
            is_table = isinstance(statement, DecisionTable)
            for number, part in enumerate(statement.rules() if is_table else [statement]):  # type: ignore[attr-defined]
                self.statements[key := (len(self.statements), 0.0)] = part
                if isinstance(statement, DecisionTable):
                    self.rows[key] = statement, number


class Draft:
    """In `changes`, None stands for a statement that is removed."""

    def __init__(self, original: Original, changes: Changes | None = None) -> None:
        self.original = original
        self.changes = {
            key: new for key, new in (changes or {}).items() if new != original.statements.get(key)
        }

    def having(self, changes: Changes) -> Draft:
        return Draft(self.original, {**self.changes, **changes})

    def without(self, keys: Collection[Key]) -> Draft:
        return Draft(self.original, {key: new for key, new in self.changes.items() if key not in keys})

    def __getitem__(self, key: Key) -> Statement | None:
        return self.changes.get(key, self.original.statements.get(key))

    @cached_property
    def statements(self) -> dict[Key, Statement]:
        merged = {**self.original.statements, **self.changes}
        return {key: statement for key in sorted(merged) if (statement := merged[key])}

    @cached_property
    def keys(self) -> dict[int, Key]:
        """By the id of each statement."""
        return {id(statement): key for key, statement in self.statements.items()}

    @cached_property
    def base(self) -> KnowledgeBase:
        return KnowledgeBase(self.statements.values())

    def may_change(self, statement: Statement) -> bool:
        return not self.original.base.is_fixed(statement)

    def can_be_written(self) -> bool:
        """Each changed row must still be a row of its table, and a table must keep one."""
        for key, new in self.changes.items():
            if key in self.original.rows:
                table, number = self.original.rows[key]
                rows = (self[key[0] - number + other, 0.0] for other in range(len(table.rows)))
                if not (as_row(new, table) if new else any(rows)):
                    return False
        return True

    def before(self, key: Key) -> Key:
        """A free place just before a statement, or before its table."""
        place = key[0] - self.original.rows.get((key[0], 0.0), (None, 0))[1]
        return place, min([0.0, *(offset for at, offset in self.changes if at == place)]) - 1

    def after(self, key: Key) -> Key:
        table, number = self.original.rows.get((key[0], 0.0), (None, 0))
        place = key[0] + (len(table.rows) - 1 - number if table else 0)
        return place, max([0.0, *(offset for at, offset in self.changes if at == place)]) + 1


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    return condition.parts if isinstance(condition, And) else (condition,)


def all_of(parts: Collection[Condition]) -> Condition:
    return next(iter(parts)) if len(parts) == 1 else And(tuple(parts))


def tested_by(condition: Condition) -> str | None:
    """The variable that a simple condition is about."""
    if isinstance(condition, Comparison):
        return condition.left.name if isinstance(condition.left, Name) else None
    return condition.variable if isinstance(condition, Is | In | IsUnknown) else None


def as_row(rule: Statement, table: DecisionTable) -> Row | None:
    """None if the table's columns cannot say it."""
    if not isinstance(rule, Rule) or tuple(one.variable for one in rule.conclusions) != table.results:
        return None
    parts, cells = conjuncts(rule.condition), []
    for column in table.columns:
        own = [part for part in parts if tested_by(part) == column]
        own.sort(key=lambda part: getattr(part, "operator", "")[:1], reverse=True)
        if len(own) > 1 and [getattr(part, "operator", "")[:1] for part in own] != [">", "<"]:
            return None
        cells.append(all_of(own) if own else ALWAYS)
    if any(tested_by(part) not in table.columns for part in parts):
        return None
    return Row(tuple(cells), rule.conclusions, rule.because, rule.otherwise, place=rule.place)


def with_conclusion(rule: Written, variable: str, new: Conclusion) -> Written:
    conclusions = tuple(new if old.variable == variable else old for old in rule.conclusions)
    return replace(rule, conclusions=conclusions)
