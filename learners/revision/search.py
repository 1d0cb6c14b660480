"""Takes the change whose evidence most exceeds its price, and repeats."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from functools import cache, partial
from itertools import chain

from neurules.engine.plan.slots import Decision, Pick
from neurules.kb.analysis.graph import Subject
from neurules.kb.statements import Variable
from neurules.learners.revision.columns import Columns
from neurules.learners.revision.contest import Contest, Proposal, has_contest
from neurules.learners.revision.draft import Key
from neurules.learners.revision.growing import let_outs, new_rules
from neurules.learners.revision.prices import Prices
from neurules.learners.revision.probing import Proposer, probes
from neurules.learners.revision.slips import slips
from neurules.learners.revision.trial import Trial

MOST_CHANGES = 200
MOST_FAILURES = 12  # proposals of a round that the engine does not bear out
MOST_SECOND_THOUGHTS = 3
MOST_RULES_SEARCHED_AGAIN = 200  # in a larger base, a change is weighed against others of its variable alone
CLEAN, AMPLE = 2.0, 4.0  # a change stays if it breaks no more than noise would, and is well worth its price
SLACK = 0.01
RIVALS = 3  # that are borne out, among which the first change of a round is chosen
AS_GUESSED = 0.9  # a further change of the same round must have kept this share of its gain
Progress = Callable[[int, int], None]
Ranked = list[tuple[float, Proposal]]


def _contested(trial: Trial, columns: Callable[[], Columns], subject: Subject) -> Iterator[Proposal]:
    contest = Contest(trial, columns(), subject)
    return chain(slips(contest), new_rules(contest), let_outs(contest)) if len(contest.rows) else iter(())


def _proposers(trial: Trial) -> dict[object, Proposer]:
    columns, found = cache(partial(Columns, trial)), dict[object, Proposer]()
    for slot in trial.slots:
        is_concluded = slot.subject and isinstance(trial.plan.declarations[slot.subject.name], Variable)
        if (
            slot.subject
            and is_concluded
            and type(slot) in (Decision, Pick)
            and has_contest(trial, slot.subject)
        ):
            found[slot.subject] = partial(_contested, trial, columns, slot.subject)
    return found | dict(probes(trial, columns))


class Search:
    """A proposer that had nothing worth its price rests until the others have nothing either."""

    def __init__(self, start: Trial, progress: Progress) -> None:
        self.trial, self.prices, self._progress = start, Prices(start.draft), progress
        self._wrong_at_first = self.trial.errors
        self._steps = 0
        self._makers: dict[Key, object] = {}  # the proposer of each change

    def run(self) -> Trial:
        self._climb()
        for _ in range(MOST_SECOND_THOUGHTS):
            if not sum(map(self._reconsider, self.prices.groups(self.trial.draft))):
                break
            self._climb()
        return self.trial

    def _climb(self, among: Container[object] | None = None) -> None:
        resting: set[object] = set()
        while self._steps < MOST_CHANGES:
            ranked, were_resting = {}, set(resting)
            for name, propose in _proposers(self.trial).items():
                if name not in resting and (among is None or name in among):
                    ranked[name] = self._ranked(propose)
                    self._makers |= {key: name for _, one in ranked[name][:RIVALS] for key in one.changes}
                    self._progress(self._wrong_at_first - self.trial.errors, self._wrong_at_first)
            resting |= {name for name, own in ranked.items() if not own}
            if not self._advance(ranked):
                if not were_resting:
                    break
                resting = set()

    def _reconsider(self, keys: list[Key]) -> bool:
        """Takes a change back, and looks for a better one now that other faults no longer blur the cases."""
        before, steps = self.trial, self._steps
        if not (without := self._tried(Proposal(self.prices.at_start(keys), 0))):
            return False
        effect, price = (
            without.effect_of(before),
            self.prices.of(before.draft) - self.prices.of(without.draft),
        )
        is_clean = effect.broke.sum() <= CLEAN * effect.mended.sum() * self.trial.errors / before.rows.sum()
        if is_clean and effect.evidence > AMPLE * price and all(key[1] == 0 for key in keys):
            return False
        self.trial = without
        is_small = len(before.draft.base.rules) <= MOST_RULES_SEARCHED_AGAIN
        self._climb(None if is_small else {self._makers.get(key) for key in keys})
        self.trial, after = before, self.trial
        dearer = self.prices.of(before.draft) - self.prices.of(after.draft)
        lost = after.effect_of(before)
        is_better = lost.evidence < dearer - SLACK and (dearer > 0 or lost.balance < 0)
        self.trial, self._steps = after if is_better else before, steps + is_better
        return is_better

    def _net(self, proposal: Proposal) -> float:
        draft = self.trial.draft
        return proposal.gain - self.prices.of(draft.having(proposal.changes)) + self.prices.of(draft)

    def _ranked(self, propose: Proposer) -> Ranked:
        changed = self.trial.draft.changes.keys()
        hopeful = (one for one in propose() if one.gain > 0 or changed & one.changes.keys())
        return sorted(
            (pair for one in hopeful if (pair := (self._net(one), one))[0] > 0), key=lambda pair: -pair[0]
        )

    def _judged(self, after: Trial | None) -> float:
        """The evidence less the price.

        A change must mend more than it breaks, unless it makes the draft simpler.
        """
        if after is None:
            return 0
        effect, price = (
            self.trial.effect_of(after),
            self.prices.of(after.draft) - self.prices.of(self.trial.draft),
        )
        return effect.evidence - price if effect.balance > 0 or price < 0 else 0

    def _tried(self, proposal: Proposal) -> Trial | None:
        return self.trial.bench.tried(self.trial.draft.having(proposal.changes), self.trial.rows)

    def _advance(self, ranked: dict[object, Ranked]) -> bool:
        """Takes the best proposal, and then the best of each other proposer that this has left as good."""
        start, borne_out, failures = self.trial, list[tuple[float, Trial]](), 0
        for _, proposal in sorted(chain(*ranked.values()), key=lambda pair: -pair[0]):
            if (after := self._tried(proposal)) and (net := self._judged(after)) > 0:
                borne_out.append((net, after))
            else:
                failures += 1
            if len(borne_out) == RIVALS or failures == MOST_FAILURES:
                break
        if not borne_out:
            return False
        self._take(max(borne_out, key=lambda pair: pair[0])[1])
        for _, proposal in sorted((own[0] for own in ranked.values() if own), key=lambda pair: -pair[0]):
            if any(self.trial.draft[key] is not start.draft[key] for key in proposal.changes):
                continue
            after = self._tried(proposal)
            if not after or self._judged(after) <= 0:
                break
            if (
                start.gains(after.outcomes).sum() - start.gains(self.trial.outcomes).sum()
                < AS_GUESSED * proposal.gain
            ):
                break
            self._take(after)
        return True

    def _take(self, after: Trial) -> None:
        self.trial, self._steps = after, self._steps + 1
