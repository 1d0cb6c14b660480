"""A compiled base, ready to answer."""

from __future__ import annotations

import datetime
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from neurules.engine.batch.result import BatchResult, infer_batch
from neurules.engine.consulting.consultation import Consultation
from neurules.engine.consulting.relevance import Relevance
from neurules.engine.facts.schema import Schema, spelled_key
from neurules.engine.models.protocol import Model, ModelLoader
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import Forecast, Input, Slot
from neurules.engine.result import Result
from neurules.engine.single.program import Program
from neurules.engine.values import text_of
from neurules.engine.verdicts import values_by_region
from neurules.kb.analysis.graph import Subject
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import TODAY
from neurules.kb.errors import UnknownNameError, did_you_mean, listing
from neurules.kb.garbage import collector_paused
from neurules.kb.statements import Declaration, Kind, Variable

Day = datetime.date | str


class System:
    """Immutable, safe to share between threads, and picklable, models included."""

    base: KnowledgeBase
    plan: Plan
    schema: Schema
    program: Program
    outputs: tuple[str, ...]
    output_names: frozenset[str]
    output_values: dict[str, tuple[int, tuple[Any, ...]]]

    @collector_paused()
    def __init__(self, base: KnowledgeBase, load_model: ModelLoader | None = None) -> None:
        plan = Plan(base, load_model)
        vars(self).update(
            base=base,
            plan=plan,
            schema=Schema(plan),
            program=Program(plan, plan.goals, lazy=True),
            outputs=base.outputs,
            output_names=frozenset(base.outputs),
            output_values={
                goal.subject.name: (goal.index, values_by_region(base.declarations[goal.subject.name]))
                for goal in plan.goals
                if goal.subject and goal.subject.value is None and goal.cuts is None
            },
        )

    def infer(self, facts: Mapping[str, Any], *, today: Day | None = None) -> Result:
        """One case. An absent key, None and NaN are unknown."""
        if today is not None and self.plan.has_today:
            facts = {**facts, TODAY: today}
        memory, numbers = self.schema.read(facts)
        return Result(self, self.program.settle(memory), numbers)

    def infer_batch(
        self, table: Any, *, unknown: Collection[str] = (), today: Day | None = None
    ) -> BatchResult:
        """A pandas or polars frame, a dict of columns, or a list of dicts.

        A table needs a column for each input that the rules read, but for those named in `unknown`.
        """
        return infer_batch(self, table, unknown, today)

    def consult(self, facts: Mapping[str, Any] | None = None, *, today: Day | None = None) -> Consultation:
        """A dialogue that asks only for what it needs, starting from `facts`."""
        return Consultation(self, {} if facts is None else facts, today)

    @property
    def title(self) -> str:
        return self.base.title

    @property
    def inputs(self) -> Mapping[str, Variable]:
        """The declaration of each input, by name."""
        return self.schema.variables

    @cached_property
    def whole_program(self) -> Program:
        """Works out every slot, for explanations. Often the outputs need them all anyway."""
        worked_out = [slot for slot in self.plan.needed if type(slot) not in (Input, Forecast)]
        if len(worked_out) + len(self.plan.inputs) == len(self.plan.slots):
            return self.program
        return Program(self.plan, self.plan.slots, lazy=False)

    def relevance(self) -> Relevance:
        """A new one, which starts from what matters while nothing is known."""
        return self._opening_relevance.copy()

    @cached_property
    def _opening_relevance(self) -> Relevance:
        relevance = Relevance(self.plan)
        relevance.pull(self.infer({}).memory, self.plan.goals)
        return relevance

    def declared(self, name: str) -> Declaration:
        declarations = self.plan.declarations
        if found := declarations.get(name) or declarations.get(spelled_key(name)):
            return found
        raise UnknownNameError(f"There is no variable '{name}'.{did_you_mean(name, declarations)}")

    def slots_of(self, name: str, value: str | None = None) -> list[Slot]:
        """A variable's slot. For an `any of` variable, that of one value or those of all."""
        name = self.declared(name).name
        if value is not None and (
            slot := self.plan.slot_of.get(Subject(name, self.value_named(name, value)))
        ):
            return [slot]
        return [self.plan.slot_of[subject] for subject in self.plan.graph.subjects(name)]

    def values_of(self, name: str) -> tuple[Any, ...]:
        return values_by_region(self.declared(name))

    def value_named(self, name: str, value: object) -> str:
        """A value as the rules spell it."""
        declared, text = self.declared(name), text_of(value)
        if not isinstance(declared, Variable) or declared.kind in (Kind.NUMBER, Kind.DATE):
            raise UnknownNameError(f"'{name}' has no named values. Ask how it got its value instead.")
        if text not in declared.choices:
            choices = declared.choices
            raise UnknownNameError(
                f"'{name}' has no value '{text}', only {listing(choices)}.{did_you_mean(text, choices)}"
            )
        return text

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A system cannot be changed. Load another.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, System) and self.base == other.base

    def __hash__(self) -> int:
        return hash(self.outputs)

    def __repr__(self) -> str:
        return f"<System {self.title!r}: {len(self.base.rules)} rules, outputs {listing(self.outputs)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        forecasts = (slot for slot in self.plan.slots if type(slot) is Forecast and not slot.clusters)
        return _restore, (self.base, {slot.subject.name: slot.model for slot in forecasts if slot.subject})


def _restore(base: KnowledgeBase, models: dict[str, Model]) -> System:
    return System(base, lambda statement: models[statement.variable])
