"""A consultation as a `test` statement."""

from __future__ import annotations

from collections.abc import Iterator

from neurules.engine.checks.casetests import unmet
from neurules.engine.consulting.consultation import Consultation
from neurules.engine.facts.values import NOTHING, read_several, read_value, text_of
from neurules.engine.verdicts import Status
from neurules.kb.analysis.stated_tests import unused_test_name
from neurules.kb.conditions import TODAY, Is, IsUnknown
from neurules.kb.errors import FactError
from neurules.kb.statements import CaseTest, Comment, Expectation, Role, Variable
from neurules.kb.syntax.printer import print_statements
from neurules.kb.types import Number
from neurules.kb.words import Spellings, folded


def as_test(talk: Consultation, *, noted: bool = False) -> str:
    """A statement that passes on these rules, under a name that none of their tests has.

    If it is `noted`, a comment gives their checksum.
    """
    test = CaseTest(_unused(talk, "consultation"), tuple(_given(talk)), tuple(_expected(talk)))
    return print_statements([Comment(f"With the rules of checksum {talk.system.checksum}")] * noted + [test])


def correction(talk: Consultation, name: str, typed: str) -> CaseTest:
    """A test that expects what an expert says that an output should have been.

    For an `any of`, that is all the values that apply, with commas between.
    """
    declared, own = talk.system.address(name)[0], talk.system.type_of(name)
    right = Variable(Role.OUTPUT, name, Number() if isinstance(own, Number) else own, declared.unit)
    words = {label: value for value, label in getattr(declared, "labels", ())} | {v: v for v in own.choices}
    if own.choices:
        parts = (
            [typed] if typed in words or not own.several else filter(None, map(str.strip, typed.split(",")))
        )
        values = [words.get(Spellings(words).find(part) or "", part) for part in parts]
    else:
        values = [typed if folded(typed) == NOTHING else right.type.parse(typed, right.unit, talk.today)]
    if values == [NOTHING] and NOTHING not in own.choices:
        facts = [Is(name, NOTHING)]
    elif own.several:
        truths = read_several(right, values, own.choices)
        facts = [Is(name, value, not truths[value]) for value in own.choices]
    elif (value := read_value(right, values[0])) is None:
        raise FactError(f"Give the right value of {talk.result.label(name)}, or {NOTHING}.")
    else:
        facts = [Is(name, _spelled(value))]
    test = CaseTest(_unused(talk, "correction"), tuple(_given(talk)), tuple(map(Expectation, facts)))
    if not unmet(talk.system, test):
        raise FactError("That is what the rules give already.")
    return test


def _unused(talk: Consultation, kind: str) -> str:
    return unused_test_name(f"{kind} of {talk.today}", talk.system.base.all(CaseTest))


def _given(talk: Consultation) -> Iterator[Is | IsUnknown]:
    system = talk.system
    if system.plan.has_today:
        yield Is(TODAY, talk.today.isoformat())
    for name, said in talk.answers.items():
        if (home := system.schema.scope(name)[0].home) and talk.result.size(home) is None:
            continue
        if type(said) is dict:
            known = {value: holds for value, holds in said.items() if holds is not None}
            yield from (Is(name, value, not holds) for value, holds in known.items())
            if len(known) < len(system.schema.slots_of(name)):
                yield IsUnknown(name)
        elif said is None:
            yield IsUnknown(name)
        else:
            yield Is(name, _spelled(said))


def _expected(talk: Consultation) -> Iterator[Expectation]:
    system, result = talk.system, talk.result
    for home in (home for home in system.member_outputs if result.size(home) is None):
        yield Expectation(IsUnknown(home))
    if not result.names:
        yield from (
            Expectation(IsUnknown(home, True)) for home in system.member_outputs if result.size(home) == 0
        )
    for name in result.names:
        value, status = result[name], result.status(name)
        if system.type_of(name).several and value is not None:
            for member in system.type_of(name).choices:
                if (of_member := result.status(name, member)) is not Status.UNKNOWN:
                    yield Expectation(Is(name, member, member not in value), of_member.value)
        elif status is Status.UNKNOWN:
            yield Expectation(IsUnknown(name))
        elif status is not Status.NONE:
            yield Expectation(Is(name, _spelled(value)), status.value)
        elif NOTHING in system.type_of(name).choices:  # there, `is none` names the value
            yield from (Expectation(Is(name, other, True)) for other in system.type_of(name).choices)
        else:
            yield Expectation(Is(name, NOTHING))


def _spelled(value: object) -> str:
    return repr(value) if type(value) is float else text_of(value)
