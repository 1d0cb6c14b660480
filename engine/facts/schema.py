"""The keys that a case may have."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from neurules.engine.facts.values import yes_or_no
from neurules.engine.plan.compiler import Plan
from neurules.engine.plan.slots import Input
from neurules.kb.analysis.lists import member_key
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.errors import FactError, did_you_mean, listing
from neurules.kb.spelling import composed, home_of, short
from neurules.kb.statements import Variable
from neurules.kb.types import AnyOf


def keys_of(variables: Iterable[Variable]) -> dict[str, Variable]:
    """The keys that can speak of these variables: their names, and each value that only one `any of` has."""
    named = {variable.name: variable for variable in variables}
    members = [(v, value) for v in named.values() if v.type.several for value in v.choices]
    uses = Counter(value for _, value in members)
    return {value: yes_or_no(variable, value) for variable, value in members if uses[value] == 1} | named


class Schema:
    """`variables` has the inputs by name, and `askable` the slots of each `any of` input by value.

    `keys` has what may be given: the inputs, and those `by_value`, which are values of an `any of`.
    `lists` has the schema of a member of each list, in which names are as the rules spell them.
    Lists of a fixed size are `optional`: names like `wheel.2.worn` can stand for them.
    """

    def __init__(self, plan: Plan, home: str = "") -> None:
        self.home = home
        self.lists = {} if home else {name: Schema(plan, name) for name in plan.base.lists}
        self._declarations = {short(name) for name in plan.declarations if home_of(name) == home}
        self.inputs = [slot for slot in plan.inputs if slot.home == home]
        self.variables: dict[str, Variable] = {}
        self.slots: dict[str, Input] = {}
        self.askable: dict[str, dict[str, Input]] = {}
        for slot in sorted(self.inputs, key=lambda slot: plan.positions[slot.variable.name]):
            name, value = short(slot.variable.name), slot.subject and slot.subject.value
            self.variables[name] = slot.variable
            if value is None:
                self.slots[name] = slot
            else:
                self.askable.setdefault(name, {})[value] = slot
        asked = [
            replace(self.variables[name], name=name, type=AnyOf(tuple(slots)))
            for name, slots in self.askable.items()
        ]
        self.keys = self.variables | {k: v for k, v in keys_of(asked).items() if k not in self._declarations}
        self.by_value = {
            value: slot
            for slots in self.askable.values()
            for value, slot in slots.items()
            if value in self.keys and value not in self.variables
        }
        self.optional = [
            name for name, v in self.variables.items() if getattr(v.type, "fixed", None) is not None
        ]
        self.ending_today = [slot for slot in self.inputs if slot.type.ends_today]
        read = (slot for slot in plan.needed if type(slot) is Input and slot.home == home)
        self.read_slots = [slot for slot in read if slot.variable is not TODAY_INPUT]
        self._read_names = {short(slot.variable.name) for slot in self.read_slots}

    def unknown(self, names: Iterable[str]) -> list[str]:
        """The keys that a caller names as unknown, checked."""
        keys = list(map(spelled_key, [names] if isinstance(names, str) else names))
        of_members = {f"{home}.{key}" for home, own in self.lists.items() for key in own.keys}
        for key in (key for key in keys if key not in self.keys and key not in of_members):
            raise FactError(f"'{key}' is not an input.{self.hint(key)}", key)
        return keys

    def scope(self, name: str) -> tuple[Schema, str, int]:
        """For `person.2.age`: the schema of that list, `age` and 2. For another name: this, it and 0."""
        key = None if name in self.keys else member_key(name, self.lists)
        return (self.lists[key[0]], key[2], key[1]) if key else (self, name, 0)

    def variable(self, name: str) -> Variable:
        """An input's declaration. That of a member's has the name as it is given here."""
        own, key, number = self.scope(name := spelled_key(name))
        if key not in own.variables or (own.home and not number):
            is_derived = key in own._declarations and key not in own.variables
            reason = "is worked out by rules, so it cannot be answered." if is_derived else "is not an input."
            raise FactError(f"'{name}' {reason}{'' if is_derived else own.hint(key)}", name)
        return replace(own.variables[key], name=name) if number else own.variables[key]

    def slots_of(self, name: str) -> dict[Any, Input]:
        """Those of an `any of` input by value, or else the input's one slot, under None."""
        own, key, _ = self.scope(name)
        return own.askable.get(key) or {None: own.slots[key]}

    def hint(self, key: object) -> str:
        """For a key that is no input."""
        for home, own in self.lists.items():
            if (name := str(key).removeprefix(f"{home}.")) in own.keys:
                return f" Each member of '{home}' has its own, as in '{home}.1.{name}'."
        return did_you_mean(key, self.variables)

    def check_keys(self, present: Collection[Any], keys: Iterable[Any], noun: str = "key") -> None:
        """Refuses keys for what rules conclude, and strange keys that may be an input mistyped."""
        strange = []
        for key in keys:
            if key in self.variables:
                twice = [
                    value
                    for value in self.askable.get(key, ())
                    if value in self.by_value and value in present
                ]
                if twice:
                    raise FactError(f"'{key}' is given twice: under its own name, and as '{twice[0]}'.", key)
            elif key in self._declarations:
                raise FactError(
                    f"'{key}' is worked out by rules, so it cannot be given. Leave that {noun} out.", key
                )
            elif key not in self.by_value and not member_key(key, self.lists):
                strange.append(key)
        if strange and not self.has_all(present):
            absent = self.absent(present)
            for key in strange[:100]:
                if hint := did_you_mean(key, absent):
                    raise FactError(f"'{key}' is not an input.{hint}", key)
            raise FactError(
                f"'{strange[0]}' is not an input.{self.hint(strange[0])} Other {noun}s "
                f"are ignored only when every input that the rules read is there; absent: {listing(absent)}.",
                strange[0],
            )

    def are_ignored(self, facts: Collection[Any]) -> bool:
        """Whether every key that is no input's name is plainly of no interest. Raises as `check_keys`."""
        others = [key for key in facts if key not in self.variables]
        if not all(type(key) is str and key.isascii() and key not in self.by_value for key in others):
            return False
        if any(member_key(key, self.lists) for key in others):
            return False
        self.check_keys(facts, others)
        return True

    def has_all(self, keys: Collection[Any]) -> bool:
        return all(map(keys.__contains__, self._read_names)) or not self.absent(keys)

    def absent(self, present: Collection[Any]) -> list[str]:
        """The inputs that the rules read and that no key gives."""
        absent: dict[str, None] = {}
        for slot in self.read_slots:
            name, value = short(slot.variable.name), slot.subject and slot.subject.value
            if name not in present and not (value in self.by_value and value in present):
                by_value = any(
                    other in present for other in self.askable.get(name, ()) if other in self.by_value
                )
                absent[value if value in self.by_value and by_value else name] = None
        return list(absent)


def as_dict(facts: Any) -> dict[str, Any]:
    if not hasattr(facts, "keys"):
        raise FactError(f"The facts of a case are a dict of name to value, not a {type(facts).__name__}.")
    return by_spelled_key(dict(facts))


def spelled_key(key: Any) -> Any:
    return composed(key) if isinstance(key, str) else key


def by_spelled_key(named: dict[Any, Any]) -> dict[Any, Any]:
    spelled = {spelled_key(key): value for key, value in named.items()}
    if len(spelled) < len(named):
        twice = next(key for key, count in Counter(map(spelled_key, named)).items() if count > 1)
        raise FactError(f"'{twice}' is given twice, with its accents typed in two ways.", twice)
    return spelled
