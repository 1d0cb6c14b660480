"""`--on BASE`: what a base works out joins a table's columns, and what is learned joins the base."""

from __future__ import annotations

import datetime
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neurules.engine.batch.floats import UNIX_EPOCH
from neurules.engine.batch.worked import Worked
from neurules.engine.facts.frames import as_coded
from neurules.engine.facts.values import text_of
from neurules.engine.plan.keyed import rows_of
from neurules.engine.plan.slots import TRUE, Decision, Slot
from neurules.engine.verdicts import NONE, UNKNOWN
from neurules.kb.analysis.graph import Subject
from neurules.kb.analysis.lists import member_key
from neurules.kb.conditions import TODAY, Comparison, Condition, Is, IsUnknown, Name, Not, Or
from neurules.kb.errors import DataError, RuleFileError, listing
from neurules.kb.loading import parse_base
from neurules.kb.rewriting import rewritten
from neurules.kb.statements import Include, Neurule, Role, Statement, Term, Title, Variable
from neurules.kb.syntax.printer import print_condition, print_statements
from neurules.kb.types import TEXT, YES, Date, Members
from neurules.kb.words import Spellings
from neurules.learners.revision.labels import concluded_keys
from neurules.loading import load
from neurules.running.run import Run
from neurules.tables.files import Block, TableFile, open_table
from neurules.tables.options import TableOptions
from neurules.tables.reading import Learnable, columns_of, learnable, match_headings, words_of


class Groundwork:
    """`for_neurules`, a column may stand for a condition, such as `cause is heat`.

    What is worked out from a name in `learned` is no column, as it would give that away.
    """

    def __init__(self, path: Path, *, for_neurules: bool) -> None:
        self.path, self.system, self._for_neurules = path, load(path), for_neurules
        self.base = self.system.base
        self._conditions: dict[str, Is] = {}
        self._gated: set[str] = (
            set()
        )  # numbers that do not apply in some rows, where they stand below all others

    def read(
        self,
        data: Path,
        options: TableOptions,
        learned: Collection[str],
        named: Sequence[str],
        ignored: Sequence[str],
    ) -> Learnable:
        """As `read_for_learning`. The base's variables stand under their own names."""
        system, concluded = self.system, concluded_keys(self.base)
        keys = concluded | system.schema.keys
        with open_table(data, options, [*keys, *named, *ignored], words_of(keys.values())) as table:
            headings = match_headings(table, keys)
            given = {keys[key].name for key in headings} | {*headings}
            of_members = {h: key[0] for h in table.header if (key := member_key(h, self.base.lists))}
            absent = system.schema.absent({*given, *of_members.values()})
            block, facts = Run(system, table, options, absent, datetime.date.today().isoformat()).whole()
        if not (given & system.inputs.keys() or of_members):
            raise DataError(f"{table.name} has no column for any input of {self.path}.")
        table.notes += [f"The table has no column for {listing(absent)}, so that is unknown."] * bool(absent)
        self.worked = Worked.of(system.plan, system.plan.slots, facts.read(system.plan))
        labels = {key: keys[key] for key in headings if key in map(Spellings(keys).find, named)}
        own = [*self._labels(table, block, labels, options), *self._columns({*learned}, labels, table.notes)]
        taken = {*headings.values(), *of_members, *self.base.declarations, *(column.name for column in own)}
        spare = [heading for heading in table.header if heading not in taken]
        ours = Spellings([*self.base.declarations, *(column.name for column in own)])
        named, ignored = ([name for name in names if not ours.find(name)] for names in (named, ignored))
        frame, units, notes = learnable(table, block, options, named, ignored, spare)
        return Learnable(pl.DataFrame([*own, *frame]), units, notes)

    def _labels(
        self, table: TableFile, block: Block, keys: dict[str, Variable], options: TableOptions
    ) -> Iterator[pl.Series]:
        """As the table has them, in the base's spelling."""
        for key, column in columns_of(table, block, keys, options).items():
            coded = as_coded(column)
            texts = [None if cell is None or cell != cell else text_of(cell) for cell in coded.cells]
            yield pl.Series(key, texts, pl.String).gather(coded.codes)

    def _columns(self, learned: set[str], labels: Collection[str], notes: list[str]) -> Iterator[pl.Series]:
        graph, faulty = self.base.graph, []
        subjects = [subject for subject in graph.edges if subject.name in {*learned, *labels}]
        later = {other.name for subject in subjects for other in graph.reading(subject)}
        for name, declared in self.base.declarations.items():
            for subject in graph.subjects(name) if name not in later else ():
                slot = self.system.plan.slot_of[subject]
                values, statuses = self.worked.verdicts(slot)
                if (
                    slot.home
                    or slot.type == TEXT
                    or isinstance(slot.type, Members)
                    or (statuses == UNKNOWN).all()
                ):
                    continue
                is_hole = (statuses == NONE) & slot.type.ordered & (not getattr(declared, "only_if", None))
                if (is_hole | ((statuses == UNKNOWN) & self.worked.are_complete(slot))).any():
                    faulty.append(name)
                elif slot.type.ordered:
                    yield self._numbers(slot, name, values, statuses == NONE)
                else:
                    yield from self._named(slot, subject, values, statuses == UNKNOWN)
        notes += [f"Left out, as some rows give them no value: {listing(faulty)}."] * bool(faulty)

    def _numbers(self, slot: Slot, name: str, values: Any, lacking: Any) -> pl.Series:
        if self._for_neurules and lacking.any() and not np.isnan(values).all():
            values = np.where(lacking, np.floor(np.nanmin(values)) - 1, values)
            self._gated.add(name)
        column = pl.Series(name, values, nan_to_null=True)
        return (column - UNIX_EPOCH).cast(pl.Int32).cast(pl.Date) if isinstance(slot.type, Date) else column

    def _named(self, slot: Slot, subject: Subject, regions: Any, unknown: Any) -> Iterator[pl.Series]:
        choices = slot.type.choices
        is_plain = subject.value is None and (regions[~unknown] < len(choices)).all()
        if is_plain or (subject.value is None and not self._for_neurules):
            texts = pl.Series(subject.name, [*choices, None], pl.String)
            yield texts.gather(np.where(unknown, len(choices), np.minimum(regions, len(choices))))
        elif self._for_neurules:
            for region, value in enumerate(choices) if subject.value is None else [(TRUE, subject.value)]:
                self._conditions[name := print_condition(Is(subject.name, value))] = Is(subject.name, value)
                yield pl.Series(name, regions == region).scatter(np.flatnonzero(unknown), None)

    def works_out(self, column: str) -> bool:
        return self._is_ours(column) and column not in self.system.inputs

    def verdicts(self, name: str, rows: NDArray[np.bool_]) -> NDArray[np.object_]:
        """What the base's own rules for a variable conclude in some rows; None where none of them fires."""
        slot = self.system.plan.slot_of.get(Subject(name))
        if type(slot) is not Decision:
            return np.full(rows.sum(), None)
        values = [text_of(slot.values[clause.region]) if clause.rule else None for clause in rows_of(slot)]
        return np.array([*values, None], object)[self.worked.deciders(slot)[rows]]

    def check_learnable(self, name: str) -> None:
        """That rules may be added for it."""
        declared = self.base.declarations.get(name)
        if declared is None:
            return
        if (
            not isinstance(declared, Variable)
            or declared.role is Role.INPUT
            or declared.type.several
            or not declared.choices
        ):
            raise DataError(
                f"{declared.place}: '{name}' is declared here, but not as a 'one of' or 'yes/no' that rules "
                "conclude, so it cannot be learned. Give the column another heading."
            )
        if declared.fixed:
            raise DataError(f"{declared.place}: '{name}' is fixed, so no rule may be added for it.")

    def joined(self, learned: Sequence[Statement]) -> list[Statement]:
        """Without what the base declares already."""
        kept: list[Statement] = []
        closing: list[Variable] = []
        for statement in learned:
            if not (isinstance(statement, Variable) and self._is_ours(statement.name)):
                kept.append(rewritten(statement, self._in_our_words))
            elif statement.default not in (
                None,
                getattr(self.base.declarations.get(statement.name), "default", None),
            ):
                closing.append(statement)
        last = [rule for rule in kept if isinstance(rule, Neurule)][-1:]
        return [*kept, *(_closing(rule, output) for rule in last for output in closing)]

    def text(self, learned: Sequence[Statement], output: Path) -> str:
        """Of a file that includes the base."""
        path = Path(os.path.relpath(self.path.resolve(), output.resolve().parent)).as_posix()
        text = print_statements(
            [*[Title(self.base.title)] * bool(self.base.title), Include(path), *self.joined(learned)]
        )
        try:
            parse_base(text, str(output))
        except RuleFileError as error:
            raise DataError(
                f"What was learned does not fit {self.path}: {error.problems[0].message}"
            ) from None
        return text

    def _is_ours(self, name: str) -> bool:
        return name in self.base.declarations or name in self._conditions

    def _in_our_words(self, part: object) -> Condition | None:
        match part:
            case Is(name, value, negated) if name in self._conditions:
                return replace(self._conditions[name], negated=negated == (value == YES))
            case Comparison(Name(name), "<=", limit) if name in self._gated:
                return Not(Comparison(Name(name), ">", limit))
            case IsUnknown(name) if self._is_ours(name):  # only an input can be called unknown
                name = self._conditions[name].variable if name in self._conditions else name
                graph = self.base.graph
                behind = {one.name for one in graph.behind(graph.subjects(name))} & self.system.inputs.keys()
                inputs = [IsUnknown(one) for one in self.system.inputs if one in behind and one != TODAY]
                return Or(tuple(inputs)) if len(inputs) > 1 else inputs[0]
        return None


def _closing(last: Neurule, output: Variable) -> Neurule:
    """It stands for a learned default that is not the declared one, and fires wherever `last` does not."""
    terms = tuple(Term(term.condition, -term.factor) for term in last.terms)
    return Neurule(
        1 - last.bias,
        terms,
        (Is(output.name, output.default or ""),),
        "Otherwise",
        risk=((Decimal(0), Decimal(100)),),
    )
