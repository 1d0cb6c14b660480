"""Proposes new rules: exceptions that go before a variable's rules, and rules for what they leave."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from neurules.engine.batch.worked import HOLDS, Truths
from neurules.kb.conditions import Condition, Or
from neurules.kb.statements import Conclusion, Rule
from neurules.learners.revision.contest import Contest, Gains, Proposal
from neurules.learners.revision.cuts import best_place, moved, use_of
from neurules.learners.revision.draft import Key, Written, all_of, conjuncts
from neurules.learners.revision.prices import KIND, NUMBER
from neurules.learners.revision.trial import judged
from neurules.learners.revision.variants import unless

MOST_CONDITIONS = 6
MOST_SEEDS = 2
CONDITION = 2 * NUMBER  # about the price of one
LEAST_GAIN = 2 * KIND + CONDITION


def places_for_rules(contest: Contest) -> list[tuple[int, Key]]:
    """The last place, and the first that no fixed rule follows.

    Each is among the entries, and in the draft.
    """
    draft, entries = contest.trial.draft, contest.entries
    keys = [draft.keys[id(entry.rule)] if entry.rule else None for entry in entries]
    last = keys[-1] if keys and keys[-1] else draft.keys[id(contest.trial.plan.variable_of(contest.slot))]
    closed = (
        at + 1
        for at, e in enumerate(entries)
        if e.rule is None or (isinstance(e.rule, Written) and not e.key)
    )
    first = max(closed, default=0)
    while 0 < first < len(keys) and (key := keys[first]) and draft.before(key)[0] < key[0]:  # inside a table
        first += 1
    ahead = [(first, draft.before(key))] if first < len(keys) and (key := keys[first]) else []
    return [(len(entries), draft.after(last)), *ahead]


def new_rules(contest: Contest) -> Iterator[Proposal]:
    if contest.trial.plan.variable_of(contest.slot).fixed or not contest.usable.any():
        return
    for place, key in places_for_rules(contest):
        is_last = place == len(contest.entries)
        for region, conclusion in contest.conclusions().items():
            stakes = contest.stakes(place, region, place)
            for seed in (
                _seeds(contest, place, stakes) if stakes[HOLDS].clip(min=0).sum() > LEAST_GAIN else ()
            ):
                if parts := _grown(contest, stakes, seed):
                    gain = stakes[_truths(contest, parts), contest.every].sum()
                    yield Proposal(
                        {key: _rule(parts, conclusion, is_last, bool(contest.entries))}, float(gain)
                    )


def let_outs(contest: Contest) -> Iterator[Proposal]:
    """No rule can overrule one for a value of an `any of`, so its exception goes into its own conditions."""
    for place, (rule, key, region, truths) in enumerate(contest.entries):
        if contest.subject.value is not None and key and isinstance(rule, Rule) and contest.usable.any():
            firing = contest.stakes(place, region, place + 1) * (truths == HOLDS)
            stakes = firing[::-1] - firing[HOLDS]
            if len(parts := _grown(contest, stakes, ())) > 1:
                gain = stakes[_truths(contest, parts), contest.every].sum()
                yield Proposal({key: unless(rule, parts)}, float(gain))


def _rule(parts: Sequence[Condition], conclusion: Conclusion, is_last: bool, has_rivals: bool) -> Rule:
    return Rule(all_of(parts), (conclusion,), otherwise=is_last and has_rivals, overrules=not is_last)


def _seeds(contest: Contest, place: int, stakes: Gains) -> list[tuple[Condition, ...]]:
    """No conditions, and those of the rules that decide most of the cases to mend."""
    mendable, seeds = stakes[HOLDS].clip(min=0), []
    for entry, reached in zip(contest.entries[place:], contest.reached[place:], strict=False):
        if isinstance(entry.rule, Rule) and not isinstance(entry.rule.condition, Or):
            seeds.append((mendable @ (reached & (entry.truths == HOLDS)), conjuncts(entry.rule.condition)))
    seeds.sort(key=lambda seed: -seed[0])
    return [(), *(parts for gain, parts in seeds[:MOST_SEEDS] if gain > LEAST_GAIN)]


def _truths(contest: Contest, parts: Sequence[Condition]) -> Truths:
    return reduce(
        np.minimum,
        (judged(part, contest.truth) for part in parts),
        np.full(len(contest.rows), HOLDS, np.int8),
    )


def _grown(contest: Contest, stakes: Gains, seed: Sequence[Condition]) -> list[Condition]:
    """Adds conditions by FOIL's gain (Quinlan 1990), keeps as many as pay, and moves their thresholds."""
    parts, columns, best = [*seed], contest.columns, (0.0, [*seed])
    for added in range(MOST_CONDITIONS + 1):
        own = stakes[HOLDS] * (_truths(contest, parts) == HOLDS)
        mends, breaks = own.clip(min=0), -own.clip(max=0)
        good, bad = mends.sum(), breaks.sum()
        if parts and (net := good - bad - CONDITION * added) > best[0]:
            best = net, [*parts]
        if good - CONDITION * (added + 1) <= max(best[0], KIND):
            break
        goods, bads = (columns.sums(contest.rows, weights).clip(min=0) for weights in (mends, breaks))
        with np.errstate(divide="ignore", invalid="ignore"):
            purer = np.log(goods / (goods + bads)) - np.log(good / (good + bad + 1))
            scores = np.where(contest.usable & (goods > 0), goods * purer, -np.inf)
        if not scores.max() > 0:
            break
        parts.append(columns.condition(int(scores.argmax()), contest.rows[own != 0]))
    parts = best[1] if best[0] else []
    for place in range(len(seed), len(parts)):
        if use := use_of(parts[place], contest.trial):
            own = stakes[HOLDS] * (_truths(contest, parts[:place] + parts[place + 1 :]) == HOLDS)
            values, usual = columns.values(use.threshold.of)[contest.rows], columns.usual[use.threshold.of]
            if found := best_place(values, own if use.above else -own, use.threshold, usual):
                parts[place] = moved(parts[place], [use], found[0])
    return parts
