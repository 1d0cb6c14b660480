"""What a table of cases came to."""

from __future__ import annotations

import importlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurules.engine.batch.blocks import Verdicts, passes, run_cases
from neurules.engine.evaluator import Evaluator
from neurules.engine.facts.columns import Coded, Column, coded_cells, library_of
from neurules.engine.facts.frames import key_column, read_table
from neurules.engine.facts.joining import Indices
from neurules.engine.facts.schema import spelled_key
from neurules.engine.facts.values import Day, text_of
from neurules.engine.plan.slots import TRUE, Slot
from neurules.engine.verdicts import CERTAIN, NONE, STATUSES, UNKNOWN
from neurules.kb.errors import UnknownNameError, did_you_mean
from neurules.kb.spelling import LARGEST_WHOLE, MemberName, composed, home_of, short
from neurules.kb.types import Number


def _expanded(column: Coded) -> NDArray[np.object_]:
    return np.fromiter(column.cells, object, len(column.cells)).take(column.codes)


class BatchResult:
    """`batch[name]` and `batch.status(name)` are arrays with what `infer` gives for each row."""

    _home = ""  # the list whose members the rows are

    def __init__(
        self,
        system: Evaluator,
        table: Any,
        unknown: Collection[str],
        today: Day | None,
        members: Mapping[str, Any] = {},
        key: str | None = None,
    ) -> None:
        self._system = system
        self._cases = read_table(system.schema, system.reader, table, unknown, today, members, key)
        self._index = table.index if library_of(table) == "pandas" else None
        self._keys = dict.fromkeys(map(spelled_key, members), key)
        self._verdicts, self._probabilities = run_cases(system.plan, system.plan.goals, self._cases)

    def members(self, name: str) -> BatchResult:
        """The results of the members of a list: a row for each, in the order in which they were given."""
        if (home := spelled_key(name)) not in self._cases.lists:
            raise UnknownNameError(f"'{name}' is not a list.{did_you_mean(name, self._cases.lists)}")
        return MemberResults(self, home)

    @cached_property
    def unlisted(self) -> dict[str, Counter[str]]:
        """For each `open` input, how many rows had each unlisted value."""
        slots = (slot for slot in self._system.plan.inputs if slot.variable.open)
        return {slot.variable.name: counts for slot in slots if (counts := self._cases.count_unlisted(slot))}

    @cached_property
    def ignored(self) -> dict[str, int]:
        """For each input with `only if`, how many rows gave a fact for it where it does not apply."""
        plan, counts = self._system.plan, Counter[str]()
        for _, cases in passes(plan, [*plan.gated_inputs], self._cases) if plan.gated_inputs else ():
            rows: dict[str, int] = defaultdict(int)
            for slot in plan.gated_inputs:
                final = cases.of(slot)
                excluded = final.unsettled(slot.given) | final.test(slot.gate)[1]
                rows[plan.variable_of(slot).name] |= final.every ^ excluded
            counts.update({name: ignored.bit_count() for name, ignored in rows.items() if ignored})
        return dict(counts)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._full(composed(name)) in self._system.plan.declarations

    def __iter__(self) -> Iterator[str]:
        return map(short, self._system.base.outputs_of(self._home) if self._home else self._system.outputs)

    def __len__(self) -> int:
        return self._cases.count

    def __getitem__(self, name: str) -> NDArray[np.object_]:
        if self._is_list(name):
            return self._by_case(name)
        if not isinstance(self._system.type_of(self._full(name)), Number):
            return _expanded(self.coded(name))
        floats = self._floats(name)
        values = floats.astype(object)
        whole = np.flatnonzero((floats == np.floor(floats)) & (np.abs(floats) <= LARGEST_WHOLE))
        values[whole], values[np.isnan(floats)] = floats[whole].astype(np.int64).astype(object), None
        return values

    def _full(self, name: str) -> str:
        return name

    def _is_list(self, name: str) -> bool:
        return self._full(name) in self._system.base.lists

    def _by_case(self, home: str) -> NDArray[np.object_]:
        """For each case, a tuple with a dict of each member's outputs."""
        own = self._cases.lists[home]
        results = MemberResults(self, home, np.arange(own.starts[-1]))
        names, starts = list(results), own.starts.tolist()
        rows = zip(*(results[name].tolist() for name in names), strict=True) if names else [()] * len(results)
        members = tuple(dict(zip(names, row, strict=True)) for row in rows)
        cells = (
            None if lacking else members[a:b]
            for lacking, (a, b) in zip(own.is_unknown, pairwise(starts), strict=True)
        )
        return np.fromiter(cells, object, len(own.sizes))

    def _list_statuses(self, home: str) -> NDArray[np.uint8]:
        """A list is as settled as the least settled output of its members."""
        own = self._cases.lists[home]
        statuses = np.where(own.is_unknown, UNKNOWN, CERTAIN).astype(np.uint8)
        for found in self._worked_out([goal for goal in self._system.plan.goals if goal.home == home]):
            owners = np.repeat(np.arange(len(own.sizes)), own.sizes)
            np.maximum.at(statuses, owners, np.where(found.statuses == NONE, CERTAIN, found.statuses))
        return statuses

    def _floats(self, name: str) -> NDArray[np.float64]:
        return self._of(name)[0].values

    def __repr__(self) -> str:
        return f"<BatchResult of {len(self):,} rows: {', '.join(self)}>"

    def status(self, name: str, value: str | None = None) -> NDArray[np.object_]:
        return _expanded(self.coded_status(name, value))

    def coded_status(self, name: str, value: str | None = None) -> Coded:
        statuses = (
            [self._list_statuses(name)]
            if self._is_list(name)
            else [v.statuses for v in self._of(name, value)]
        )
        return Coded([status.value for status in STATUSES], np.maximum.reduce(statuses))

    def coded(self, name: str) -> Coded:
        """A variable's distinct values, and each row's index among them."""
        slots, verdicts = self._system.slots_of(self._full(name)), self._of(name)
        if slots[0].type.ordered:
            numbers, codes = np.unique(verdicts[0].values, return_inverse=True)
            return Coded([slots[0].type.decode(n) if n == n else None for n in numbers.tolist()], codes)
        names = [slot.subject.value for slot in slots if slot.subject]
        if verdicts[0].values.dtype == object:
            return coded_cells(verdicts[0].values.tolist())
        if names[0] is None:
            return Coded([*slots[0].values, None], verdicts[0].values)
        flags = [found.values == TRUE for found in verdicts]
        flags.append(np.isin(self.coded_status(name).codes, [NONE, UNKNOWN]))
        packed = np.packbits(np.column_stack(flags), axis=1)
        _, firsts, codes = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        sets = [frozenset(n for n, true in zip(names, flags, strict=False) if true[row]) for row in firsts]
        return Coded(
            [None if flags[-1][row] and not s else s for s, row in zip(sets, firsts, strict=True)], codes
        )

    def coded_truth(self, name: str, value: str) -> Coded:
        """Of one value of an `any of` variable: False, True, or None where it is unknown."""
        sets = self.coded(name)
        holds = np.array([value in (cell or ()) for cell in sets.cells], np.intp)[sets.codes]
        return Coded([False, True, None], np.where(self.coded_status(name, value).codes == UNKNOWN, 2, holds))

    def probabilities(self, name: str) -> dict[Any, NDArray[np.float64]] | None:
        """Each value's probability by the variable's model, NaN in rows where it gave none."""
        if not (forecast := self._system.plan.model_of(self._system.declared(full := self._full(name)).name)):
            return None
        if forecast.index not in self._probabilities:
            self._worked_out([forecast])
        values, chances = self._system.slots_of(full)[0].values, self._probabilities[forecast.index]
        if selection := self._selection(full):
            chances = _taken(chances, selection[0], np.nan)
        return {values[r]: chances[:, at] for at, r in enumerate(forecast.regions)}

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """NAME and NAME.status for each output, and NAME.probability.VALUE for one with a model."""
        outputs = set(self)
        return {
            name: self[name] if name in outputs else _expanded(c) if isinstance(c, Coded) else c
            for name, _, c in self._columns(as_lists=False)
        }

    def to_frame(self) -> Any:
        """A pandas frame if the table was one, else a polars frame."""
        return self.to_pandas() if self._index is not None else self.to_polars()

    def to_pandas(self) -> Any:
        """A column's type follows from its declaration, whatever the rows hold."""
        pandas = _library("pandas")
        types = {
            "text": "str" if int(pandas.__version__.partition(".")[0]) >= 3 else "string",
            "boolean": "boolean",
            "float": "float64",
        }
        with suppress(ImportError):  # pandas has no dates or lists of its own
            arrow = _library("pyarrow")
            types["date"] = pandas.ArrowDtype(arrow.date32())
            types["list"] = pandas.ArrowDtype(arrow.list_(arrow.string()))
        columns = {
            name: pandas.Series(c.cells, dtype=types.get(kind, object)).array.take(c.codes)
            if isinstance(c, Coded)
            else c
            for name, kind, c in self._columns(as_lists=True)
        }
        return pandas.DataFrame(columns, index=self._index)

    def to_polars(self) -> Any:
        """A column's type follows from its declaration, whatever the rows hold."""
        polars = _library("polars")
        types = {
            "text": polars.String,
            "boolean": polars.Boolean,
            "float": polars.Float64,
            "date": polars.Date,
            "list": polars.List(polars.String),
        }
        return polars.DataFrame(
            polars.Series(name, column.cells, types[kind], strict=False).gather(column.codes)
            if isinstance(column, Coded)
            else polars.Series(name, column, nan_to_null=True)
            for name, kind, column in self._columns(as_lists=True)
        )

    def _columns(self, as_lists: bool) -> Iterator[tuple[str, str, Column]]:
        """With `as_lists`, an `any of` value is a list in the declared order."""
        for name in self:
            declared = self._system.type_of(self._full(name))
            column = self._floats(name) if isinstance(declared, Number) else self.coded(name)
            if isinstance(column, Coded) and declared.several and as_lists:
                lists = [c if c is None else [v for v in declared.choices if v in c] for c in column.cells]
                column = Coded(lists, column.codes)
            yield name, declared.column, column
            yield f"{name}.status", "text", self.coded_status(name)
            for value, chances in (self.probabilities(name) or {}).items():
                yield f"{name}.probability.{text_of(value)}", "float", chances

    def _of(self, name: str, value: str | None = None) -> list[Verdicts]:
        slots = self._system.slots_of(full := self._full(name), value)
        verdicts = self._worked_out(slots)
        if not (selection := self._selection(full)):
            return verdicts
        places, lacking = selection
        blank = (
            None if verdicts[0].values.dtype == object else slots[0].size if slots[0].cuts is None else np.nan
        )
        return [
            Verdicts(
                _taken(values, places, blank), np.where(places < 0, lacking, _taken(statuses, places, 0))
            )
            for values, statuses in verdicts
        ]

    def _selection(self, name: str) -> tuple[Indices, Any] | None:
        """For a member's variable: the member in each row, or -1 with the status that it has then."""
        declared, number = self._system.address(name)
        if not number:
            return None
        own = self._cases.lists[home_of(declared.name)]
        places = np.where(own.is_unknown | (own.sizes < number), -1, own.starts[:-1] + number - 1)
        return places, np.where(own.is_unknown, UNKNOWN, NONE).astype(np.uint8)

    def _worked_out(self, slots: list[Slot]) -> list[Verdicts]:
        """Works out, when first asked for, what is not an output."""
        if any(slot.index not in self._verdicts for slot in slots):
            verdicts, probabilities = run_cases(self._system.plan, slots, self._cases)
            self._verdicts |= verdicts
            self._probabilities |= probabilities
        return [self._verdicts[slot.index] for slot in slots]


class MemberResults(BatchResult):
    """Names are as the rules inside the list spell them.

    A frame starts with the key, or else with each member's `case`, counted from 0. Then comes the member's
    number in its case, under the name of the list.
    """

    def __init__(self, cases: BatchResult, home: str, places: Indices | None = None) -> None:
        self._system, self._cases, self._home = cases._system, cases._cases, home
        self._verdicts, self._probabilities = cases._verdicts, cases._probabilities
        self._own, self._key = self._cases.lists[home], cases._keys.get(home)
        self._places = self._own.places() if places is None else places
        table = self._own.listed.table
        self._index = table.index if library_of(table) == "pandas" else None
        if not self._key and cases._index is not None:
            self._index = cases._index[self._own.listed.owners]

    def __len__(self) -> int:
        return len(self._places)

    def _full(self, name: str) -> str:
        return MemberName(self._home, name)

    def _selection(self, name: str) -> tuple[Indices, Any]:
        return self._places, np.uint8(NONE)

    def _columns(self, as_lists: bool) -> Iterator[tuple[str, str, Any]]:
        owners, taken = self._own.listed.owners, {*self, self._home}
        if not self._key:
            yield "case" + ".row" * ("case" in taken), "", owners
        elif self._key not in {*taken, *getattr(self._index, "names", ())}:
            keys = key_column(self._own.listed.table, self._key, "members")
            yield self._key, "", keys.to_numpy() if library_of(keys) == "pyarrow" else keys
        yield (
            self._home + ".number" * (self._home in {*self, self._key}),
            "",
            self._places - self._own.starts[owners] + 1,
        )
        yield from super()._columns(as_lists)


def _taken(cells: NDArray[Any], places: Indices, blank: Any) -> NDArray[Any]:
    """-1 takes the `blank`."""
    if not (places < 0).any():
        return cells[places]
    taken = np.full((len(places), *cells.shape[1:]), blank, cells.dtype)
    taken[places >= 0] = cells[places[places >= 0]]
    return taken


def _library(name: str) -> Any:
    """The frame library that a caller asks for. The engine itself needs neither."""
    return importlib.import_module(name)
