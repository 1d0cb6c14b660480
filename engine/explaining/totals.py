"""Which members mattered to a total, and what the rest came to."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from neurules.engine.explaining.reasoning import Reasoning
from neurules.engine.plan.arithmetic import aggregated
from neurules.engine.plan.exact import ZERO, Span
from neurules.engine.plan.logic import Truth, truth
from neurules.engine.plan.slots import Aggregate
from neurules.engine.single.plain import OneCase
from neurules.kb.conditions import COUNT, EVERY, SUM
from neurules.kb.errors import counted

MOST_NAMED = 5


class Share(NamedTuple):
    """What one member brings. `counts` says whether it meets the condition, or for `every`, fails it."""

    number: int
    span: Span | None
    counts: Truth

    @property
    def is_known(self) -> bool:
        return self.span is not None and self.span[0] is self.span[1] and self.counts is not None


class Shares(NamedTuple):
    """`named` mattered most. `left_out` has the members that its condition kept out, if they are the few."""

    named: list[Share]
    left_out: list[Share]
    others: list[Share]

    def rest(self, total: Aggregate, in_words: Callable[[Span], str]) -> str:
        """The other members, in a few words."""
        open_ones = [one for one in self.others if not one.is_known and one.counts is not False]
        adding = [one for one in self.others if one.is_known and one.counts and one.span != (ZERO, ZERO)]
        idle = len(self.others) - len(open_ones) - len(adding)
        verbs = (
            ["add nothing", "adds nothing"]
            if total.operator == SUM
            else ["do not reach it", "does not reach it"]
        )
        if total.operator == SUM and total.source.formula is None:
            verbs = (
                ["meet it", "meets it"]
                if total.source.function == EVERY
                else ["do not count", "does not count"]
            )
        parts = []
        if total.operator != SUM:
            idle += len(adding)
        elif adding and (together := aggregated(SUM, [one.span for one in adding])):
            is_count = total.source.formula is None
            parts.append(
                f"{len(adding):,} more"
                + f" add{'s' * (len(adding) == 1)} {in_words(together)}" * (not is_count)
            )
        other = "other" if self.named or self.left_out else "member"
        parts += [f"{counted(idle, other)} {verbs[idle == 1]}"] * bool(idle)
        parts += [
            f"{counted(len(open_ones), other)} {'is' if len(open_ones) == 1 else 'are'} not yet known"
        ] * bool(open_ones)
        return "; ".join(parts)


def shares_in(is_sound: bool, case: Reasoning, total: Aggregate, *, with_open: bool = True) -> Shares:
    """For a list that is known."""
    source, plan = total.source, case.plan
    where, shares = source.where and plan.logic(source.where, negated=source.function == EVERY), []
    for number, member in enumerate((case.sound if is_sound else case.estimated).members[source.over], 1):
        counts = truth(where, OneCase(plan, member)) if where else True
        shares.append(Share(number, member.spans.get(total.term), counts))
    known = [one for one in shares if one.is_known and one.counts]
    if total.operator == SUM:
        named = sorted(
            (one for one in known if one.span != (ZERO, ZERO)), key=lambda one: -abs((one.span or (0,))[0])
        )
    else:
        best = aggregated(total.operator, [one.span for one in known], [True] * len(known))
        named = [one for one in known if one.span == best]
    unsure = [
        one for one in shares if one.counts is not False and not one.is_known and one.span != (ZERO, ZERO)
    ]
    adding = [
        one for one in unsure if total.operator == SUM and one.span and not one.span[0] <= 0 <= one.span[1]
    ]
    named = list({one.number: one for one in [*named, *adding, *unsure * with_open]}.values())[:MOST_NAMED]
    failing = [one for one in shares if one.counts is False]
    are_few = source.function in (COUNT, SUM) and len(failing) <= min(len(shares) // 2, MOST_NAMED)
    left_out = failing if are_few else []
    told = {one.number for one in [*named, *left_out]}
    return Shares(named, left_out, [one for one in shares if one.number not in told])
