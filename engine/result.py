"""What one case came to."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from neurules.engine.consulting.relevance import known_members, missing_in
from neurules.engine.evaluator import Evaluator
from neurules.engine.explaining.decisive import decisive
from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.how import how, why_not
from neurules.engine.explaining.labels import Labels
from neurules.engine.explaining.reasoning import Activation, Reasoning
from neurules.engine.explaining.summary import MOST_LINES, add_reasons
from neurules.engine.explaining.waiting import needs_of, waiting_for
from neurules.engine.explaining.what_if import WhatIf
from neurules.engine.facts.members import no_such_member
from neurules.engine.memory import WorkingMemory
from neurules.engine.plan.exact import LONG
from neurules.engine.plan.slots import TRUE, regions_in
from neurules.engine.verdicts import Status, interval_of, plain_value, status_of, weakest
from neurules.kb.conditions import TODAY
from neurules.kb.errors import FactError, UnknownNameError, counted
from neurules.kb.spelling import home_of, numbered, short
from neurules.kb.statements import AnyRule, Declaration, Role

MOST_SHOWN = 20


class Result(Mapping[str, Any]):
    """A mapping from each output to its value. Any other declared name can be looked up too.

    A value is text, a bool for yes/no, a frozenset for any-of, a number or a date. It is None when it is
    unknown or nothing concludes it, so read `status` beside it. A list gives a tuple with a dict of each
    member's outputs, and `person.2.age` names what one member has.
    """

    __slots__ = ("_detail", "_estimates", "_is_dated", "_numbers", "_system", "memory")

    _is_dated: bool  # set where `today=` was passed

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
        if name in self._system.base.lists:
            return self._members(name, self.__getitem__)
        slots, estimated = self._system.slots_of(name), self._memories(name)[1]
        if not slots[0].subject or slots[0].subject.value is None:
            return plain_value(slots[0], estimated)
        true = frozenset(s.subject.value for s in slots if s.subject and estimated.states[s.index] == TRUE)
        return true if true or self.status(name) not in (Status.UNKNOWN, Status.NONE) else None

    def __iter__(self) -> Iterator[str]:
        return chain(self._system.outputs, self._system.member_outputs)

    def __len__(self) -> int:
        return len(self._system.outputs) + len(self._system.member_outputs)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Result):
            return self.to_dict() == other.to_dict()
        return super().__eq__(other)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"_is_dated": getattr(self, "_is_dated", False)}
        return Result, (self._system, self.memory, self._numbers), (None, state)

    def __repr__(self) -> str:
        return f"<Result {', '.join(f'{name}={self[name]!r} ({self.status(name)})' for name in self)}>"

    def _repr_html_(self) -> str:
        """A notebook shows the summaries."""
        return f"<pre>{html.escape(chr(10).join(map(self.summary, self.names[:MOST_SHOWN])))}</pre>"

    def status(self, name: str, value: str | None = None) -> Status:
        """For an `any of` variable: the status of one value, or else the weakest of them.

        A list has the weakest status of its members' outputs, where `none` counts as `certain`.
        """
        output = self._system.output_values.get(name)
        if output and value is None and (state := self.memory.states[output[0]]) < len(output[1]):
            return Status.NONE if output[1][state] is None else Status.CERTAIN
        if name in self._system.base.lists:
            members = self._members(name, self.status)
            found = {status for member in members or () for status in member.values()} - {Status.NONE}
            return Status.UNKNOWN if members is None else weakest([Status.CERTAIN, *found])
        sound, estimated = self._memories(name)
        return weakest(status_of(slot, sound, estimated) for slot in self._system.slots_of(name, value))

    def size(self, name: str) -> int | None:
        """The number of members of a list. None if it is unknown."""
        is_known = self.memory.is_settled(self._system.plan.size_of(name))
        return len(self.memory.members[name]) if is_known else None

    @property
    def names(self) -> list[str]:
        """Of all the outputs: the case's, and then each member's, as in `person.2.counted`."""
        lists = self._system.member_outputs.items()
        own = (
            numbered(name, n + 1)
            for home, names in lists
            for n in range(self.size(home) or 0)
            for name in names
        )
        return [*self._system.outputs, *own]

    def _members(self, home: str, read: Callable[[str], Any]) -> tuple[dict[str, Any], ...] | None:
        size, names = self.size(home), self._system.member_outputs.get(home, ())
        members = ({short(name): read(numbered(name, n + 1)) for name in names} for n in range(size or 0))
        return None if size is None else tuple(members)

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

    def applies(self, name: str) -> bool | None:
        """Whether a variable's `only if` holds. None while that is undecided."""
        is_gated = self._system.declared(name).name in self._system.plan.gates
        return self._about(name).applies(self._system.slots_of(name)[0]) if is_gated else True

    @property
    def labels(self) -> Labels:
        return Labels(self._system.plan, self.__getitem__)

    def label(self, name: str) -> str:
        """A variable's name as a person reads it."""
        declared, number = self._system.address(name)
        return self.labels.name(declared.name, number)

    def in_words(self, name: str) -> str:
        """Its value as a person reads it: `$1,672.00`, a value's label, a range, or why there is none."""
        own, value = self._system.declared(name).name, self[name]
        if own in self._system.base.lists:
            return "unknown" if value is None else counted(len(value), "member")
        if value is not None:
            return self.labels.value(own, value)
        if self.status(name) is Status.NONE:
            return "does not apply" if self.applies(name) is False else "no conclusion"
        span = self.interval(name)
        is_narrow = span and all(abs(end) < LONG for end in span if isinstance(end, float))
        return self.labels.span(own, span) if span and is_narrow else "unknown"

    def advice(self, name: str, *, filled: bool = True) -> tuple[str, ...]:
        """The author's advice for the value, or values, that a variable has."""
        (declared, number), value = self._system.address(name), self[name]
        if not (advice := getattr(declared, "advice", ())):
            return ()
        held = value if isinstance(value, frozenset) else {{True: "yes", False: "no"}.get(value, value)}
        texts = (text for of, text in advice if of in held)
        return tuple(
            self.labels.filled(text, home_of(declared.name), number) if filled else text for text in texts
        )

    @property
    def missing(self) -> list[str]:
        """The unknown inputs that could still change an output, in the order of their declarations.

        After a list come its members, one by one.
        """
        plan = self._system.plan
        pull = self._system.relevance().pull(self.memory, plan.goals)
        return [numbered(*pair) for pair in missing_in(plan, self.memory, pull)]

    def missing_for(self, name: str) -> list[str]:
        """Those that could still change one variable."""
        return [
            numbered(*pair)
            for pair in needs_of(self._about(name), self._system.slots_of(name), self._system.relevance())[0]
        ]

    @property
    def unlisted(self) -> dict[str, str]:
        """The values given for `open` inputs that are none of the listed ones."""
        members = known_members(self._system.plan, self.memory)
        own = {numbered(name, n): text for _, n, member in members for name, text in member.unlisted.items()}
        return {**self.memory.unlisted, **own}

    @property
    def ignored(self) -> dict[str, Any]:
        """The facts given for inputs that do not apply, as their `only if` fails."""
        return self._reasoning.ignored() if self._system.plan.gated_inputs else {}

    def probabilities(self, name: str) -> dict[Any, float] | None:
        """Each value's probability by the variable's model; None where no model gave any."""
        return self._about(name).probabilities(self._system.declared(name).name)

    def activations(self, name: str) -> list[Activation]:
        """The range that the sum of each of a variable's neurules can still have. One fires above zero."""
        case = self._about(name)
        return [found for slot in self._system.slots_of(name) for found in case.activations(slot)]

    def how(self, name: str, value: str | None = None) -> Explanation:
        """How a variable got its value, or why it has none, back to the facts."""
        slots = self._system.slots_of(name, value)
        return self._of_a_list(name, self.how) or how(self._about(name), name, slots)

    def why_not(self, name: str, value: str | bool) -> Explanation:
        """What kept each rule for another value from concluding it."""
        text = self._system.value_named(name, value)
        slot = self._system.slots_of(name, text)[0]
        return self._of_a_list(name, self.how) or why_not(self._about(name), slot, text)

    def _of_a_list(self, name: str, explain: Callable[[str], Explanation]) -> Explanation | None:
        """For a list, which is explained by its members' outputs, and for a member of an unknown list."""
        own = self._system.declared(name).name
        home = own if own in self._system.base.lists else home_of(own)
        if not home or (home != own and self.size(home) is not None):
            return None
        details = {"kind": "variable", "variable": name, "status": self.status(name).value}
        root = Explanation(f"{self.label(name)}: {self.in_words(name)}", [], details)
        if (size := self.size(home)) is None:
            root.add(f"It waits for the number of members of {home}.", kind="waiting")
        names = (
            numbered(one, n + 1)
            for n in range(size or 0)
            for one in self._system.member_outputs.get(home, ())
        )
        root.children += map(explain, islice(names, MOST_LINES - 2))
        if rest := sum(1 for _ in names):
            root.add(f"And {rest:,} more.", kind="note")
        return root

    def reasons(self, name: str) -> Explanation:
        """The `summary` as a tree, without the advice."""
        if root := self._of_a_list(name, lambda own: Explanation(f"{self.label(own)}: {self.in_words(own)}")):
            return root
        status, case, slots = self.status(name), self._about(name), self._system.slots_of(name)
        details = {"kind": "variable", "variable": name, "status": status.value}
        root = Explanation(f"{self.label(name)}: {self.in_words(name)}", [], details)
        if status in (Status.UNKNOWN, Status.PROVISIONAL):
            lead = (
                "This is an estimate. To be certain it needs"
                if status is Status.PROVISIONAL
                else "It waits for"
            )
            root.add(waiting_for(case, slots, self._system.relevance(), lead), kind="waiting")
        if status is not Status.UNKNOWN or self[name]:
            room = MOST_LINES - 1 - len(root.children) - bool(self.advice(name))
            add_reasons(root, case, slots, room)
        return root

    def summary(self, name: str) -> str:
        """For the person concerned: the result, the rules that decided it, and the deciding figures."""
        root, advice = self.reasons(name), self.advice(name)
        root.children += [Explanation(" ".join(advice))] * bool(advice)
        return str(root)

    def decisive(self, name: str) -> dict[str, Any]:
        """Given facts that alone give the same value and status, none of which can be left out.

        A date that was passed as `today=` is taken to be passed again.
        """
        plan, facts, wanted = self._system.plan, self._reasoning.facts(), (self[name], self.status(name))
        clock = {TODAY: facts.pop(TODAY)} if getattr(self, "_is_dated", False) else {}

        def are_enough(some: dict[str, Any]) -> bool:
            try:
                other = self.given(some | clock)
            except FactError:  # a date whose range ends today, without that
                return False
            return (other[name], other.status(name)) == wanted

        behind = {s.subject.name for s in plan.leading_to(self._system.slots_of(name)) if s.subject}
        behind |= set(self._system.base.lists)
        return decisive(
            facts, {key for key in facts if self._system.declared(key).name in behind}, are_enough
        )

    def what_if(self, name: str | None = None) -> Explanation:
        """What would change a variable, or any output, one fact at a time. Decisions come first."""
        trials = WhatIf(self._system, self, name)
        root = trials.changes()
        root.children[:0] = filter(None, [trials.settling()])
        return root

    @property
    def facts(self) -> dict[str, Any]:
        """What was given, flat: a list as its size, and an `any of` as a dict of its known values."""
        return self._reasoning.facts()

    def given(self, facts: Mapping[str, Any]) -> Result:
        """What the same rules make of other facts."""
        from neurules.engine.inferring import infer  # which makes results

        return infer(self._system, facts)

    def fired_rules(self) -> list[AnyRule]:
        """The rules that gave a value in this case, whether or not an output needed it."""
        return list(self._reasoning.fired_rules())

    def to_dict(self) -> dict[str, dict[str, Any]]:
        """The value and status of each output, ready for JSON."""
        found = {name: self._entry(name) for name in self._system.outputs}
        for home in self._system.member_outputs:
            members = self._members(home, self._entry)
            found[home] = {
                "value": members if members is None else list(members),
                "status": self.status(home).value,
            }
        return found

    def _entry(self, name: str) -> dict[str, Any]:
        return {"value": self._system.type_of(name).to_json(self[name]), "status": self.status(name).value}

    def _memories(self, name: str) -> tuple[WorkingMemory, WorkingMemory]:
        if name in self._system.output_names:
            return self.memory, self._estimated
        declared, number = self._address(name)
        home = home_of(declared.name)
        if number and declared.role is Role.OUTPUT:
            return self.memory.members[home][number - 1], self._estimated.members[home][number - 1]
        return (case := self._about(name)).sound, case.estimated

    def _address(self, name: str) -> tuple[Declaration, int]:
        """The number is 0 for the case, and for a member of an unknown list."""
        declared, number = self._system.address(name)
        size = self.size(home := home_of(declared.name)) if number else None
        if size is not None and number > size:
            raise UnknownNameError(str(no_such_member(name, home, size)))
        return declared, 0 if size is None else number

    def _about(self, name: str) -> Reasoning:
        """That of the case, or of the member that a name speaks of."""
        declared, number = self._address(name)
        if not (home := home_of(declared.name)):
            return self._reasoning
        blank = None if number else self._system.reader.lists[home].blank()
        return self._reasoning.member(home, self._system.address(name)[1], blank)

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
            self._detail = Reasoning(self._system.plan, sound, estimated, self.labels)
        return self._detail
