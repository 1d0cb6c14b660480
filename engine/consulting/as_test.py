"""A consultation as a `test` statement."""

from __future__ import annotations

from collections.abc import Iterator

from neurules.engine.consulting.consultation import Consultation
from neurules.engine.facts.values import NOTHING, text_of
from neurules.engine.verdicts import Status
from neurules.kb.conditions import TODAY, Is, IsUnknown
from neurules.kb.statements import CaseTest, Comment, Expectation
from neurules.kb.syntax.printer import print_statements


def as_test(talk: Consultation, *, noted: bool = False) -> str:
    """A statement that passes on these rules, under a name that none of their tests has.

    If it is `noted`, a comment gives their checksum.
    """
    taken = {test.name for test in talk.system.base.all(CaseTest)}
    name = stem = f"consultation of {talk.today}"
    for number in range(2, len(taken) + 2):
        name = f"{stem}, case {number}" if name in taken else name
    test = CaseTest(name, tuple(_given(talk)), tuple(_expected(talk)))
    return print_statements([Comment(f"With the rules of checksum {talk.system.checksum}")] * noted + [test])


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
