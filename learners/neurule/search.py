"""The search for the soft list of least penalised loss."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from neurules.learners.neurule.seeds import conjunction
from neurules.learners.neurule.soft_list import NOISE, DecisionList, Likelihood, Unit
from neurules.learners.neurule.stepwise import Fit, Outcomes, Penalty, Stepwise
from neurules.learners.neurule.thresholds import entropy

RULE_COST = 0.5
"""What a rule costs beyond its conditions. This and the next two are in conditions."""
LEAST_GAIN = 0.5
LEAST_LOSS = 3.0
GAIN_WHEN_RARE = 12.0  # times as much, as a few rare rows can always be covered by one more rule
MOVES = 40
MOVES_A_CLASS = 6
WORK = 150_000_000
"""Growth has a budget in moves and in work, not in seconds, so that results repeat."""
SEED_FACTOR = 4.0
COVER_FACTOR = 12.0
COVER_PURITY = 12.0
MOST_COVERING_RULES = 12
COVER_SLACK = 1.5
COST_STEP = 1.25
UNLIMITED = 10**9


@dataclass(frozen=True)
class Search:
    """`limit` bounds the conditions. With `one_sided`, every rule concludes class 1 and the default is 0."""

    likelihood: Likelihood
    penalty: Penalty
    limit: int = UNLIMITED
    one_sided: bool = False

    def objective(self, model: DecisionList) -> float:
        penalties = sum(self.penalty.of(rule.factors) + RULE_COST * self.penalty.cost for rule in model.rules)
        turns = sum(
            self.likelihood.candidates.turns(one.splits, one.factors, one.label) for one in model.rules
        )
        return penalties + self.penalty.turn * turns + float(self.likelihood.losses(model).sum())

    def first_list(self) -> DecisionList:
        """One rule for each class but the last. Next is always the easiest to tell from the rest."""
        totals = self.likelihood.totals
        if self.one_sided:
            fit = self._contrast(1, [0, 1], None)
            return DecisionList((Unit(1, fit.splits, fit.factors),), 0)
        left: list[int] = np.flatnonzero(totals).tolist()
        rules: list[Unit] = []
        fits: dict[int, Fit] = {}
        hardness = dict.fromkeys(left, -np.inf)
        current: set[int] = set()  # the classes whose fit is against just those that are left
        while len(left) > 1:
            label = min(left, key=lambda label: totals[label] if len(left) == 2 else hardness[label])
            if label in current:
                rules.append(Unit(label, fits[label].splits, fits[label].factors))
                left.remove(label)
                current.clear()
            else:
                fits[label] = self._contrast(label, left, fits.get(label))
                rest = totals[left].sum() - totals[label]
                hardness[label] = fits[label].objective / float(
                    entropy(np.array([totals[label], rest])) + 1e-9
                )
                current.add(label)
        return DecisionList(tuple(rules), left[0])

    def grown(self, model: DecisionList) -> DecisionList:
        """The list after every move that pays, tried for the class with the greatest loss first."""
        moves: list[Callable[[DecisionList, int], DecisionList | None]]
        moves = [self._with_sibling, self._with_exception, self._covered_afresh]
        failed: set[tuple[int, int]] = set()
        covered: set[tuple[int, int]] = set()
        objective = self.objective(model)
        deadline = self.likelihood.candidates.work + WORK
        for _ in range(MOVES + MOVES_A_CLASS * len(self.likelihood.totals)):
            losses = np.bincount(self.likelihood.candidates.labels, self.likelihood.losses(model), 2)
            labels = [1] if self.one_sided else np.argsort(-losses, kind="stable").tolist()
            open_moves = (
                (label, number)
                for label in labels
                for number in range(len(moves))
                if (losses.sum() if self.one_sided else losses[label]) > LEAST_LOSS * self.penalty.cost
                and (label, number) not in failed | covered
            )
            if not (choice := next(open_moves, None)) or self.likelihood.candidates.work > deadline:
                break
            label, number = choice
            (covered if moves[number] == self._covered_afresh else failed).add(choice)
            trial = moves[number](model, label)
            if trial is None:
                continue
            trial = self._settled(trial, model, objective)
            least = LEAST_GAIN * self.penalty.cost * self.likelihood.if_rare(GAIN_WHEN_RARE)
            if self.objective(trial) < objective - least:
                model = self._thinned(trial)
                objective = self.objective(model)
                failed = {move for move in failed if move[0] != label}
        return self.tidied(model)

    def tidied(self, model: DecisionList, *, adding: bool = True) -> DecisionList:
        """Each rule refitted given the others, and those that do not pay left out."""
        for place in range(len(model.rules)):
            model = self._refitted(model, place, adding=adding)
        return self._thinned(model)

    def shrunk(self, model: DecisionList, limit: int) -> DecisionList:
        """Conditions get dearer until the list fits the limit. Then it grows into the room that is left."""
        dearer = self
        while model.size > limit:
            dearer = replace(dearer, penalty=replace(self.penalty, cost=dearer.penalty.cost * COST_STEP))
            model = dearer.tidied(model)
        for cost in np.geomspace(dearer.penalty.cost, self.penalty.cost, 6):
            model = replace(self, penalty=replace(self.penalty, cost=float(cost)), limit=limit).grown(model)
        return model

    def _stepwise(self, outcomes: Outcomes) -> Stepwise:
        return Stepwise(self.likelihood.candidates, outcomes, self.penalty)

    def _contrast(self, label: int, among: list[int], start: Fit | None) -> Fit:
        """A rule that tells one class from the others of `among`."""
        rows = np.flatnonzero(self.likelihood.is_class[among].any(axis=0))
        wanted, weights = self.likelihood.is_class[label, rows], self.likelihood.weights[rows]
        stepwise = self._stepwise(Outcomes(rows, weights, wanted + NOISE, ~wanted + NOISE, label))
        if start is not None:
            return stepwise.improve(stepwise.refit(start.splits, start.factors), self.limit)
        odds = (weights @ wanted + 0.5) / (weights @ ~wanted + 0.5)
        return stepwise.improve(stepwise.refit((), np.log([odds])), self.limit)

    def _refitted(self, model: DecisionList, place: int, *, adding: bool = True) -> DecisionList:
        rule = model.rules[place]
        stepwise = self._stepwise(self.likelihood.outcomes(model, place, place + 1, rule.label))
        fit = stepwise.refit(rule.splits, rule.factors)
        room = self.limit - model.size + len(rule.splits)
        fit = stepwise.improve(fit, room) if adding else stepwise.moved(fit)
        return model.spliced(place, place + 1, Unit(rule.label, fit.splits, fit.factors))

    def _thinned(self, model: DecisionList) -> DecisionList:
        objective = self.objective(model)
        for place in reversed(range(len(model.rules))):
            trials = [model.spliced(place, place + 1)]
            if not self.one_sided and place == len(model.rules) - 1:
                trials.append(DecisionList(model.rules[:-1], model.rules[-1].label))
            for trial in trials:
                if (after := self.objective(trial)) < objective:
                    model, objective = trial, after
        return model

    def _settled(self, trial: DecisionList, model: DecisionList, goal: float) -> DecisionList:
        """A trial list with its new rules and their rivals refitted; twice, if it may yet reach the goal."""
        new = [place for place, rule in enumerate(trial.rules) if rule not in model.rules]
        label = trial.rules[new[0]].label
        rivals = trial.places_of(label) + ([new[-1] + 1] if label == trial.default else [])
        places = [place for place in dict.fromkeys(new + rivals) if place < len(trial.rules)]
        for _ in range(2):
            before = self.objective(trial)
            for place in places:
                trial = self._refitted(trial, place)
            after = self.objective(trial)
            if after - goal > LEAST_LOSS * self.penalty.cost + 0.3 * (before - after):
                break
        return trial

    def _with_seed(
        self, model: DecisionList, place: int, label: int, size: float = SEED_FACTOR, purity: float = 1.0
    ) -> DecisionList | None:
        outcomes = self.likelihood.outcomes(model, place, place, label)
        room, cost = self.limit - model.size, self.penalty.cost
        splits, factors = conjunction(self.likelihood.candidates, outcomes, room, purity, cost)
        return model.spliced(place, place, Unit(label, splits, size * factors)) if splits else None

    def _with_sibling(self, model: DecisionList, label: int) -> DecisionList | None:
        """A further rule for the class, after those that it has."""
        if label == model.default:
            return None
        own = model.places_of(label)
        return self._with_seed(model, own[-1] + 1 if own else len(model.rules), label)

    def _with_exception(self, model: DecisionList, label: int) -> DecisionList | None:
        """A rule for the class, ahead of the rules that take most of its rows from it."""
        reach, taken = self.likelihood.weights * self.likelihood.is_class[label], []
        for rule in model.rules:
            firing = self.likelihood.firing(rule)
            taken.append(0.0 if rule.label == label else float(reach @ firing))
            reach = reach * (1 - firing)
        if max(taken, default=0) <= min(1, self.penalty.cost):
            return None
        place = int(np.argmax(taken))
        while place and model.rules[place - 1].label == model.rules[place].label:
            place -= 1
        return self._with_seed(model, place, label)

    def _covered_afresh(self, model: DecisionList, label: int) -> DecisionList | None:
        """The class's rules replaced by pure conjunctions, which suit a class that is a list of patterns.

        The default class swaps roles with the class of the last rule.
        """
        default = model.rules[-1].label if label == model.default and model.rules else model.default
        if label == default:
            return None
        gone = (label, default) if default != model.default else (label,)
        trial = DecisionList(tuple(rule for rule in model.rules if rule.label not in gone), default)
        own = model.places_of(label)
        first = own[-1] + 1 - len(own) if own and default == model.default else len(trial.rules)
        goal, objective, added = self.objective(model), self.objective(trial), 0
        while added < MOST_COVERING_RULES:
            longer = self._with_seed(trial, first + added, label, COVER_FACTOR, COVER_PURITY)
            if longer is None or (after := self.objective(longer)) > objective:
                break
            if after - goal > (objective - after) * (MOST_COVERING_RULES - added):
                return None
            trial, objective, added = longer, after, added + 1
        return trial if added and objective < COVER_SLACK * goal else None
