"""What one case came to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from neurules.engine.consulting.relevance import missing_inputs
from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.how import how, why_not
from neurules.engine.explaining.reasoning import Activation, Reasoning
from neurules.engine.facts.values import Day
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.slots import TRUE, regions_in
from neurules.engine.verdicts import Status, interval_of, plain_value, status_of, weakest
from neurules.kb.conditions import TODAY
from neurules.kb.statements import AnyRule


class Result(Mapping[str, Any]):
    """A mapping from each output to its value. Any other declared name can be looked up too.

    A value is text, a bool for yes/no, a frozenset for any-of, a number or a date. It is None when it is
    unknown or nothing concludes it, so read `status` beside it.
    """

    __slots__ = ("_detail", "_estimates", "_numbers", "_system", "memory")

    def __init__(self, system: Evaluator, sound: WorkingMemory, numbers: tuple[Any, ...]) -> None:
        self._system = system
        self.memory = sound
        self._estimates: WorkingMemory | None = None
        self._numbers = numbers
        self._detail: Reasoning | None = None

    def __getitem__(self, name: str) -> Any:
        if output := self._system.output_values.get(name):
            slot, values = output
            state = self.memory.states[slot]
            if state >= len(values):
                state = (self._estimates or self._estimated).states[slot]
            return values[state] if state < len(values) else None
        slots, estimated = self._system.slots_of(name), self._memories(name)[1]
        if not slots[0].subject or slots[0].subject.value is None:
            return plain_value(slots[0], estimated)
        true = frozenset(s.subject.value for s in slots if s.subject and estimated.states[s.index] == TRUE)
        return true if true or self.status(name) not in (Status.UNKNOWN, Status.NONE) else None

    def __iter__(self) -> Iterator[str]:
        return iter(self._system.outputs)

    def __len__(self) -> int:
        return len(self._system.outputs)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Result):
            return self.to_dict() == other.to_dict()
        return super().__eq__(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self._system, self.memory, self._numbers)

    def __repr__(self) -> str:
        return f"<Result {', '.join(f'{name}={self[name]!r} ({self.status(name)})' for name in self)}>"

    def status(self, name: str, value: str | None = None) -> Status:
        """For an `any of` variable: the status of one value, or else the weakest of them."""
        output = self._system.output_values.get(name)
        if output and value is None and (state := self.memory.states[output[0]]) < len(output[1]):
            return Status.NONE if output[1][state] is None else Status.CERTAIN
        sound, estimated = self._memories(name)
        return weakest(status_of(slot, sound, estimated) for slot in self._system.slots_of(name, value))

    def candidates(self, name: str) -> tuple[Any, ...]:
        """The named values that further facts could still give. None stands for no conclusion."""
        slots, sound = self._system.slots_of(name), self._memories(name)[0]
        if slots[0].subject and slots[0].subject.value is not None:
            return tuple(s.subject.value for s in slots if s.subject and sound.mask(s) >> TRUE & 1)
        if slots[0].cuts is not None:
            return ()
        values = slots[0].values
        return tuple(values[region] for region in regions_in(sound.mask(slots[0])))

    def interval(self, name: str) -> tuple[Any, Any] | None:
        """The lowest and highest that a number or date can still be; None if nothing bounds it.

        An open end is infinite.
        """
        return interval_of(self._system.slots_of(name)[0], self._memories(name)[0])

    def advice(self, name: str) -> tuple[str, ...]:
        """The author's advice for the value, or values, that a variable has."""
        value = self[name]
        held = value if isinstance(value, frozenset) else {{True: "yes", False: "no"}.get(value, value)}
        return tuple(text for of, text in getattr(self._system.declared(name), "advice", ()) if of in held)

    @property
    def missing(self) -> list[str]:
        """The unknown inputs that could still change an output, in the order of their declarations."""
        plan = self._system.plan
        names = {
            slot.variable.name
            for slot in missing_inputs(plan, self._system.relevance().pull(self.memory, plan.goals))
        }
        return [name for name in self._system.inputs if name in names]

    @property
    def unlisted(self) -> dict[str, str]:
        """The values given for `open` inputs that are none of the listed ones."""
        return dict(self.memory.unlisted)

    @property
    def ignored(self) -> dict[str, Any]:
        """The facts given for inputs that do not apply, as their `only if` fails."""
        return self._reasoning.ignored() if self._system.plan.gated_inputs else {}

    def probabilities(self, name: str) -> dict[Any, float] | None:
        """Each value's probability by the variable's model; None where no model gave any."""
        return self._reasoning.probabilities(self._system.declared(name).name)

    def activations(self, name: str) -> list[Activation]:
        """The range that the sum of each of a variable's neurules can still have. One fires above zero."""
        return [found for slot in self._system.slots_of(name) for found in self._reasoning.activations(slot)]

    def how(self, name: str, value: str | None = None) -> Explanation:
        """How a variable got its value, or why it has none, back to the facts."""
        return how(self._reasoning, name, self._system.slots_of(name, value))

    def why_not(self, name: str, value: str | bool) -> Explanation:
        """What kept each rule for another value from concluding it."""
        text = self._system.value_named(name, value)
        return why_not(self._reasoning, self._system.slots_of(name, text)[0], text)

    def fired_rules(self) -> list[AnyRule]:
        """The rules that gave a value in this case, whether or not an output needed it."""
        return list(self._reasoning.fired_rules())

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """The value and status of each output, ready for JSON."""
        return {
            name: {"value": self._system.type_of(name).to_json(self[name]), "status": self.status(name).value}
            for name in self
        }

    def _memories(self, name: str) -> tuple[WorkingMemory, WorkingMemory]:
        if name in self._system.output_names:
            return self.memory, self._estimated
        return self._reasoning.sound, self._reasoning.estimated

    @property
    def _estimated(self) -> WorkingMemory:
        """Made when first needed, which spares a consultation the wait between questions."""
        if self._estimates is None:
            self._estimates = self._system.program.estimate(self.memory)
        return self._estimates

    @property
    def _reasoning(self) -> Reasoning:
        """Works out everything, whether or not the outputs needed it."""
        if self._detail is None:
            program = self._system.whole_program
            sound = program.settle(self._system.reader.fill_in(self.memory, self._numbers))
            estimated = program.estimate(sound, everything=True)
            self._detail = Reasoning(self._system.plan, sound, estimated)
        return self._detail


class _CompleteResult(Result):
    """The values that the generated function gave. All else is worked out when first needed."""

    __slots__ = ("_facts", "_values")

    def __init__(self, system: Evaluator, facts: dict[str, Any], values: dict[str, Any]) -> None:
        self._system, self._facts, self._values = system, facts, values

    def __getattr__(self, name: str) -> Any:
        if name not in Result.__slots__:
            raise AttributeError(f"'Result' object has no attribute '{name}'")
        memory, numbers = self._system.reader.read(self._facts)
        super().__init__(self._system, self._system.program.settle(memory), numbers)
        return getattr(self, name)

    def __getitem__(self, name: str) -> Any:
        values = self._values
        return values[name] if name in values else super().__getitem__(name)

    def status(self, name: str, value: str | None = None) -> Status:
        if value is None and name in self._values:
            return Status.NONE if self._values[name] is None else Status.CERTAIN
        return super().status(name, value)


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
        facts = {**facts, TODAY: today}
    short_cut = system.short_cut
    if short_cut.run and type(facts) is dict and (values := short_cut.run(facts := facts.copy())):
        return _CompleteResult(system, facts, values)
    memory, numbers = system.reader.read(facts)
    if memory.in_doubt and system.program.may_estimate_alone and not short_cut.is_pending:
        return _EstimatedResult(system, memory, numbers)
    system.program.settle(memory)
    if short_cut.is_pending:
        short_cut.note(memory)
    return Result(system, memory, numbers)
