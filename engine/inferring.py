"""Runs one case by the quickest way that fits it."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping
from operator import length_hint
from typing import Any

from neurules.engine.batch.result import BatchResult
from neurules.engine.evaluator import Evaluator
from neurules.engine.facts.members import nested
from neurules.engine.facts.values import Day, is_unknown
from neurules.engine.memory import WorkingMemory
from neurules.engine.result import Result
from neurules.engine.verdicts import Status
from neurules.kb.conditions import TODAY
from neurules.kb.errors import FactError
from neurules.kb.spelling import home_of, short
from neurules.kb.statements import Role

MOST_MEMBERS_ONE_BY_ONE = 100  # in the two passes; more are run as a batch


class _EarlyResult(Result):
    """Its values were found in a quicker way. The two passes run when anything else is first needed."""

    __slots__ = ("_facts",)
    _facts: dict[str, Any]

    def __getattr__(self, name: str) -> Any:
        if name not in Result.__slots__ or name == "_is_dated":
            raise AttributeError(f"'Result' object has no attribute '{name}'")
        memory, numbers = self._system.reader.read(self._facts)
        Result.__init__(self, self._system, self._system.program.settle(memory), numbers)
        return getattr(self, name)

    def size(self, name: str) -> int:
        return len(self._facts[name])


class _CompleteResult(_EarlyResult):
    """From the generated function."""

    __slots__ = ("_values",)

    def __init__(self, system: Evaluator, facts: dict[str, Any], values: dict[str, Any]) -> None:
        self._system, self._facts, self._values = system, facts, values

    def __getitem__(self, name: str) -> Any:
        values = self._values
        if name in values:
            return values[name]
        declared, number = self._address(name)
        if number and declared.role is Role.OUTPUT:
            return values[home_of(declared.name)][number - 1][short(declared.name)]
        return super().__getitem__(name)

    def status(self, name: str, value: str | None = None) -> Status:
        if value is None and (name in self._values or self._system.declared(name).role is Role.OUTPUT):
            return Status.NONE if self[name] is None else Status.CERTAIN
        return super().status(name, value)


class _LongResult(_EarlyResult):
    """From a batch of one row, for a case with many members."""

    __slots__ = ("_batch", "_columns")

    def __init__(self, system: Evaluator, facts: dict[str, Any]) -> None:
        self._system, self._facts = system, facts
        self._batch = BatchResult(system, [facts], (), None)
        self._columns: dict[tuple[object, ...], list[Any]] = {}

    def __getitem__(self, name: str) -> Any:
        return self._cell(name, BatchResult.__getitem__)

    def status(self, name: str, value: str | None = None) -> Status:
        return Status(self._cell(name, BatchResult.status, value))

    def size(self, name: str) -> Any:
        return None if self._facts.get(name) is None else len(self._facts[name])

    def _cell(self, name: str, read: Callable[..., Any], *more: object) -> Any:
        declared, number = self._address(name)
        if not number:
            return read(self._batch, name, *more)[0]
        if (key := (declared.name, read, *more)) not in self._columns:
            members = self._batch.members(home_of(declared.name))
            self._columns[key] = read(members, short(declared.name), *more).tolist()
        return self._columns[key][number - 1]


def _as_a_batch(system: Evaluator, facts: Mapping[str, Any]) -> Result | None:
    """None if its lists are short. Bad facts are left to the reader, which names them all."""
    lists = system.schema.lists
    if type(facts) is not dict or not any(
        length_hint(facts.get(home)) > MOST_MEMBERS_ONE_BY_ONE for home in lists
    ):
        return None
    try:
        own, members = nested(system.schema, facts)
        own |= {home: [*map(dict.copy, given)] for home, given in members.items() if given is not None}
        if system.plan.has_today and is_unknown(own.get(TODAY)):
            own[TODAY] = datetime.date.today()
        return _LongResult(
            system, own | {home: None for home in lists if home in own and members[home] is None}
        )
    except FactError:
        return None


class _EstimatedResult(Result):
    """Each pass runs when it is first needed: the estimating one for values, the sound one for the rest."""

    __slots__ = ("_inputs", "_sound")

    def __init__(self, system: Evaluator, inputs: WorkingMemory, numbers: tuple[Any, ...]) -> None:
        self._system, self._inputs, self._numbers = system, inputs, numbers
        self._estimates = self._detail = None
        self._sound: WorkingMemory | None = None

    @property
    def memory(self) -> WorkingMemory:  # type: ignore[override]
        if self._sound is None:
            self._sound = self._system.program.settle(self._inputs.copy())
        return self._sound

    def __getitem__(self, name: str) -> Any:
        if not (output := self._system.output_values.get(name)):
            return super().__getitem__(name)
        if self._estimates is None:
            self._estimates = self._system.program.estimate_alone(self._inputs)
        state, values = (self._estimates or self._estimated).states[output[0]], output[1]
        return values[state] if state < len(values) else None


def infer(system: Evaluator, facts: Mapping[str, Any], *, today: Day | None = None) -> Result:
    """One case. An absent key, None and NaN are unknown."""
    if today is not None and system.plan.has_today:
        dated = infer(system, {**facts, TODAY: today})
        dated._is_dated = True
        return dated
    short_cut = system.short_cut
    if short_cut.run and type(facts) is dict and (values := short_cut.run(facts := facts.copy())):
        return _CompleteResult(system, facts, values)
    if system.reader.lists and (result := _as_a_batch(system, facts)) is not None:
        return result
    memory, numbers = system.reader.read(facts)
    if memory.in_doubt and system.program.may_estimate_alone and not short_cut.is_pending:
        return _EstimatedResult(system, memory, numbers)
    system.program.settle(memory)
    if short_cut.is_pending:
        short_cut.note(memory)
    return Result(system, memory, numbers)
