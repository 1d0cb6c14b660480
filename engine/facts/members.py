"""The facts of a list, given as a list of dicts, or flat as a number and names like `person.2.age`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

from neurules.engine.facts.schema import Schema, as_dict
from neurules.engine.facts.values import is_unknown, read_value
from neurules.kb.analysis.lists import member_key
from neurules.kb.errors import FactError, counted
from neurules.kb.statements import Variable
from neurules.kb.types import Members

Facts = dict[str, Any]


def nested(schema: Schema, facts: Facts) -> tuple[Facts, dict[str, list[Facts] | None]]:
    """The case's own facts, with the size of each list that they speak of, and the members of each list."""
    own: Facts = {}
    flat: dict[str, dict[tuple[int, str], Any]] = {home: {} for home in schema.lists}
    for key, given in facts.items():
        if key not in schema.keys and (found := member_key(key, schema.lists)):
            flat[found[0]][found[1:]] = given
        else:
            own[key] = given
    lists = {home: members_of(schema.variables[home], own.get(home), flat[home]) for home in schema.lists}
    if any(members is not None and home not in own for home, members in lists.items()):
        schema.check_keys(own, own)  # while it shows that the list is absent
    return own | {home: len(members) for home, members in lists.items() if members is not None}, lists


def members_of(head: Variable, given: Any, flat: Mapping[tuple[int, str], Any]) -> list[Facts] | None:
    """None if the list is unknown. `flat` has facts by a member's number and its variable.

    While the number of members is unknown, such facts wait.
    """
    assert isinstance(head.type, Members)
    home, members = head.name, None
    if isinstance(given, Mapping) or hasattr(given, "columns"):
        raise FactError(
            f"'{home}' is a list with a dict for each member, not a {type(given).__name__}.", home
        )
    if (
        isinstance(given, Collection)
        and not isinstance(given, str | bytes)
        and getattr(given, "ndim", None) != 0
    ):
        read_value(head, len(given))
        members = [one if type(one) is dict else _member(home, n, one) for n, one in enumerate(given, 1)]
    elif (size := head.type.fixed if is_unknown(given) else read_value(head, given)) is not None:
        members = [{}] * size
    for (number, key), fact in flat.items():
        name = f"{home}.{number}.{key}"
        if members is not None and 1 <= number <= len(members):
            if key in members[number - 1]:
                raise FactError(f"'{name}' is given twice: under that name, and in the list.", name)
            members[number - 1] = members[number - 1] | {key: fact}
        elif members is not None and not is_unknown(fact):
            raise no_such_member(name, home, len(members))
    return members


def no_such_member(name: str, home: str, size: int) -> FactError:
    return FactError(f"There is no '{name}': '{home}' has {counted(size, 'member')}, counted from 1.", name)


def _member(home: str, number: int, given: Any) -> Facts:
    if not (is_unknown(given) or hasattr(given, "keys")):
        name = f"{home}.{number}"
        raise FactError(f"'{name}' is a dict of name to value, not a {type(given).__name__}.", name)
    return {} if is_unknown(given) else as_dict(given)


def flattened(schema: Schema, facts: Facts) -> Facts:
    """With each list as its size, followed by what is given of its members."""
    flat: Facts = {}
    for key, given in facts.items():
        is_list = key in schema.lists and not (is_unknown(given) or isinstance(given, int))
        members = members_of(schema.variables[key], given, {}) if is_list else None
        flat[key] = given if members is None else len(members)
        for number, member in enumerate(members or (), 1):
            flat |= {f"{key}.{number}.{name}": fact for name, fact in as_dict(member).items()}
    return flat


def renumbered(schema: Schema, facts: Facts, home: str, new_number: Callable[[int], int]) -> Facts:
    """Flat facts, with each member of a list under a new number. 0 leaves it out."""
    kept = {}
    for name, given in facts.items():
        own, key, number = schema.scope(name)
        if own.home != home:
            kept[name] = given
        elif new_number(number):
            kept[f"{home}.{new_number(number)}.{key}"] = given
    return kept


def without_member(schema: Schema, facts: Facts, home: str, number: int) -> Facts:
    """Flat facts. The members after it move up."""
    others = renumbered(schema, facts, home, lambda other: 0 if other == number else other - (other > number))
    return others | {home: facts.get(home, getattr(schema.variables[home].type, "fixed", 0)) - 1}


def of_member(error: FactError, home: str, number: int) -> FactError:
    """An error in what one member was given, with that member's names in it."""
    prefix = f"{home}.{number}."
    return FactError.of(
        {prefix + k: text.replace(f"'{k}", f"'{prefix}{k}", 1) for k, text in error.faults.items()}
    )
