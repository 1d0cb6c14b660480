"""A compiled base: what results, batches and consultations all stand on."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from neurules.engine.consulting.relevance import Relevance
from neurules.engine.consulting.sections import Part, parts_of
from neurules.engine.facts.case import CaseReader
from neurules.engine.facts.schema import Schema, spelled_key
from neurules.engine.facts.values import text_of
from neurules.engine.memory import WorkingMemory
from neurules.engine.models.protocol import ModelLoader
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import Forecast, Input, Slot
from neurules.engine.single.generated import Complete, generate, is_worth_generating
from neurules.engine.single.program import Program
from neurules.kb.analysis.graph import Subject
from neurules.kb.analysis.lists import member_key
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import Name
from neurules.kb.errors import UnknownNameError, did_you_mean, listing
from neurules.kb.garbage import collector_paused
from neurules.kb.spelling import home_of, numbered, short
from neurules.kb.statements import Declaration, Variable
from neurules.kb.types import Type

WARM_UP = 8  # settled cases, before it pays to generate a function for them


class ShortCut:
    """`run` is the generated function, once there is one. Threads may race here, and at worst make two."""

    def __init__(self, system: Evaluator) -> None:
        self._system = system
        self.run: Complete | None = None
        self.is_pending = True
        self._seen = 0

    def note(self, memory: WorkingMemory) -> None:
        system = self._system
        self.is_pending = self._is_worth_it
        self._seen += self.is_pending and memory.has_settled(system.plan.goals)
        if self.is_pending and self._seen >= WARM_UP:
            self.is_pending = False
            self.run = generate(system.plan, system.schema, system.reader)

    @cached_property
    def _is_worth_it(self) -> bool:
        return is_worth_generating(self._system.plan)


class Evaluator:
    """It cannot be changed, so threads can share it."""

    base: KnowledgeBase
    plan: Plan
    schema: Schema
    reader: CaseReader
    program: Program
    short_cut: ShortCut
    outputs: tuple[str, ...]
    output_names: frozenset[str]
    member_outputs: dict[str, tuple[str, ...]]  # of each list that has any
    output_values: dict[str, tuple[int, tuple[Any, ...]]]  # for named values: the slot, and its values

    @collector_paused()
    def __init__(self, base: KnowledgeBase, load_model: ModelLoader | None = None) -> None:
        plan = Plan(base, load_model)
        schema = Schema(plan)
        vars(self).update(
            base=base,
            plan=plan,
            schema=schema,
            reader=CaseReader(plan, schema),
            program=Program(plan, plan.goals, lambda memory: Relevance(plan).pull(memory, plan.goals)),
            short_cut=ShortCut(self),
            outputs=base.outputs,
            output_names=frozenset(base.outputs),
            member_outputs={home: names for home in base.lists if (names := base.outputs_of(home))},
            output_values={
                goal.subject.name: (goal.index, goal.values)
                for goal in plan.goals
                if goal.subject and goal.subject.value is None and goal.type.choices and not goal.home
            },
        )

    @property
    def title(self) -> str:
        return self.base.title

    @property
    def inputs(self) -> Mapping[str, Variable]:
        """The declaration of each input, by name."""
        return self.schema.variables

    @cached_property
    def checksum(self) -> str:
        """Of the text of the rule file and its includes. That text has the checksum of each model."""
        sources = dict.fromkeys(statement.place.source for statement in self.base.statements)
        return hashlib.sha256("".join(source.text for source in sources).encode(errors="replace")).hexdigest()

    @cached_property
    def whole_program(self) -> Program:
        """Works out every slot, for explanations. Often the outputs need them all anyway."""
        worked_out = [slot for slot in self.plan.needed if type(slot) not in (Input, Forecast)]
        if len(worked_out) + len(self.plan.inputs) == len(self.plan.slots):
            return self.program
        return Program(self.plan, self.plan.slots)

    @cached_property
    def parts(self) -> dict[str, Part]:
        return parts_of(self.base)

    def relevance(self) -> Relevance:
        """A new one, which starts from what matters while nothing is known."""
        return self._opening_relevance.copy()

    @cached_property
    def _opening_relevance(self) -> Relevance:
        relevance = Relevance(self.plan)
        relevance.pull(self.program.settle(self.reader.read({})[0]), self.plan.goals)
        return relevance

    def declared(self, name: str) -> Declaration:
        """`person.age` and `person.2.age` have the same declaration."""
        return self._find(name)[0]

    def address(self, name: str) -> tuple[Declaration, int]:
        """Of a name that has one value in a case: its declaration, and the member's number or else 0."""
        declared, number = self._find(name)
        if home_of(declared.name) and not number:
            raise UnknownNameError(f"Say which member's is meant, from 1: '{numbered(declared.name, 1)}'.")
        return declared, number

    def _find(self, name: str) -> tuple[Declaration, int]:
        declarations = self.plan.declarations
        if found := declarations.get(name) or declarations.get(spelled_key(name)):
            return found, 0
        key = member_key(spelled_key(name), self.base.lists)
        if key and (found := declarations.get(f"{key[0]}.{key[2]}")):
            return found, key[1]
        known = {numbered(other, key[1] if key else 1): short(other) for other in declarations}
        meant = next((full for full, own in known.items() if own == name), name)
        raise UnknownNameError(f"There is no variable '{name}'.{did_you_mean(meant, known)}")

    def type_of(self, name: str) -> Type:
        return self.base.types.of(Name(self.declared(name).name))

    def slots_of(self, name: str, value: str | None = None) -> list[Slot]:
        """A variable's slot. For an `any of` variable, that of one value or those of all."""
        name = self.declared(name).name
        if value is not None and (
            slot := self.plan.slot_of.get(Subject(name, self.value_named(name, value)))
        ):
            return [slot]
        return [self.plan.slot_of[subject] for subject in self.plan.graph.subjects(name)]

    def value_named(self, name: str, value: object) -> str:
        """A value as the rules spell it."""
        choices, text = self.type_of(name).choices, text_of(value)
        if not choices:
            raise UnknownNameError(f"'{name}' has no named values. Ask how it got its value instead.")
        if text not in choices:
            hint = did_you_mean(text, choices)
            raise UnknownNameError(f"'{name}' has no value '{text}', only {listing(choices)}.{hint}")
        return text

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A system cannot be changed. Load another.")
