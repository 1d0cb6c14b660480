"""Checks the rules of one variable against each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, cached_property, reduce
from itertools import groupby
from operator import and_, or_
from typing import Any

from neurules.engine.checks.examples import Case, Finder
from neurules.engine.explaining.wording import rule_name
from neurules.engine.plan.keyed import Keyed, rows_of
from neurules.engine.plan.search import Demand, Possible, gap_in
from neurules.engine.plan.slots import Clause, Decision, Test, mask_of, regions_in, sums_by_region
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import And, Or
from neurules.kb.errors import Problem, listing
from neurules.kb.statements import AnyRule, Neurule, Rule, Variable
from neurules.kb.syntax.mentions import locate
from neurules.kb.syntax.printer import print_conclusion

MOST_OVERLAPS = 10  # for one variable
MOST_RIVALS_TRIED = 20


def _sentence(text: str) -> str:
    return "T" + text[1:] if text.startswith("the ") else text


class DecisionCheck:
    """A set of this decision's clauses is an integer with a bit for each, the first lowest."""

    tries_cases = True

    def __init__(self, finder: Finder, decision: Decision, subject: Subject, variable: Variable) -> None:
        self.finder = finder
        self.decision = decision
        self.clauses = decision.clauses
        self.subject = subject
        self.variable = variable
        self.overlaps = 0
        self._rows = rows_of(decision)
        self._has_rules = any(row.rule for row in self._rows)
        self._table = cache(self._make_table)
        self._allowing = cache(self._make_allowing)

    @cached_property
    def _testing(self) -> dict[int, dict[int, int]]:
        testing: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for place, row in enumerate(self._rows):
            for slot, mask in row.tests:
                testing[slot][mask] |= 1 << place
        return testing

    def _is_plain(self, place: int) -> bool:
        """Whether a clause is sure to be without fault."""
        return False

    def _make_table(self, slot: int) -> list[int]:
        tests = self._testing[slot]
        untested = (1 << len(self.clauses)) - 1 ^ reduce(or_, tests.values(), 0)
        return sums_by_region(self.finder.plan.slots[slot].size, untested, tests.items())

    def _make_allowing(self, test: Test) -> int:
        return reduce(or_, map(self._table(test.slot).__getitem__, regions_in(test.mask)), 0)

    def _earlier_that_fit(self, place: int, before: int) -> int:
        """The clauses before `before` that no single test sets apart from this one."""
        return reduce(and_, map(self._allowing, self.clauses[place].tests), (1 << before) - 1)

    def _failing(self, clauses: int) -> list[Demand]:
        return [(self.clauses[place], False) for place in regions_in(clauses)]

    def problems(self) -> Iterator[Problem]:
        run = self.finder.trials.run
        untaken, alive = run.every, {self.decision.fallback}
        first_of: dict[object, Any] = {}
        for _, group in groupby(range(len(self.clauses)), lambda place: id(self._rows[place].rule)):
            if self._is_plain((places := list(group))[0]):
                first_of.setdefault(frozenset([self._meaning(places[0])]), self._rows[places[0]].rule)
                alive.add(self._rows[places[0]].region)
                continue
            rule, seen_first, seen_failing = self.clauses[places[0]].rule, False, False
            for place in places if self.tries_cases else ():
                sure, perhaps = run.holds(self.clauses[place])
                seen_first, seen_failing = seen_first or bool(sure & untaken), perhaps != run.every
                untaken &= ~perhaps
            if not isinstance(rule, Rule | Neurule) or getattr(rule, "risk", False):  # which needs no firing
                alive.update(self.clauses[place].region for place in places)
                continue
            twin = first_of.setdefault(frozenset(map(self._meaning, places)), rule)
            dead = (
                None
                if seen_first or (self.tries_cases and self._fires_first(places))
                else self._dead(rule, places, twin)
            )
            if dead:
                yield dead
                continue
            alive.add(self.clauses[places[0]].region)
            if isinstance(rule, Rule):
                yield from self._overlap(rule, places)
            elif not seen_failing and self.finder.impossible([(self.clauses[places[0]], False)]):
                message = f"{_sentence(rule_name(rule))} always fires: no case brings its sum down to 0."
                yield Problem("always-fires", message, rule.place, self._extreme(places[0], highest=False))
        yield from self._gap()
        yield from self._never_concluded(alive)

    @cached_property
    def _none_holds(self) -> Possible | None:
        """A case in which every clause fails, if they test only inputs."""
        inputs = len(self.finder.plan.inputs)
        if self.decision.weighted or any(read >= inputs for read in self.decision.reads):
            return None
        return self.finder.likely(gap_in(self.decision))

    def _fires_first(self, places: list[int]) -> bool:
        """Shows it by changing that case just enough. Among many inputs, random cases seldom do."""
        tests = self._rows[places[0]].tests
        touched = reduce(or_, (bits for slot, _ in tests for bits in self._testing[slot].values()), 0)
        if touched.bit_count() > MOST_RIVALS_TRIED or not all(mask for _, mask in tests):
            return False
        if (quiet := self._none_holds) is None:
            return False
        changed = {slot: mask & quiet[slot] or mask for slot, mask in tests}
        return all(
            any(not changed.get(slot, quiet[slot]) & mask for slot, mask in self.clauses[place].tests)
            for place in regions_in(touched & (1 << places[0]) - 1)
        )

    def _meaning(self, place: int) -> object:
        return frozenset(self._rows[place].tests), self._rows[place].region, self._rows[place].weighted

    def _dead(self, rule: Rule | Neurule, places: list[int], twin: AnyRule) -> Problem | None:
        name, finder = _sentence(rule_name(rule)), self.finder
        for place in places:
            rivals = [] if finder.exhausted else self._failing(self._earlier_that_fit(place, places[0]))
            if twin is rule and not finder.impossible([(self.clauses[place], True), *rivals]):
                return None
        live = [place for place in places if not finder.impossible([(self.clauses[place], True)])]
        if not live and isinstance(rule, Neurule):
            message = f"{name} never fires: no case brings its sum above 0."
            return Problem("never-fires", message, rule.place, self._extreme(places[0], highest=True))
        if not live and isinstance(rule, Rule):
            message = f"{name} can never fire: no case meets all its conditions."
            return Problem("never-fires", message, rule.place, self._nearest(rule, places[0]))
        holds: Demand = (self.clauses[live[0]], True)
        case = finder.example([holds])
        if twin is not rule:
            return Problem("duplicate", f"{name} is a duplicate of {rule_name(twin)}.", rule.place, case)
        earlier = [self.clauses[place] for place in regions_in(self._earlier_that_fit(live[0], places[0]))]
        tried = earlier[:MOST_RIVALS_TRIED] if len(live) == 1 else []
        alone = (rival for rival in tried if finder.impossible([holds, (rival, False)]))
        culprits = [one] if (one := next(alone, None)) else earlier
        names = list(dict.fromkeys(rule_name(clause.rule) for clause in culprits if clause.rule))
        if not names:
            message = f"{name} can never fire: whenever it holds, '{self.variable.name}' does not apply."
            return Problem("never-fires", message, rule.place, case)
        by = names[0] if len(names) == 1 else f"an earlier rule ({listing(names)})"
        message = f"{name} is shadowed: whenever it holds, {by} has already settled '{self.subject}'."
        return Problem("shadowed", message, rule.place, case)

    def _nearest(self, rule: Rule, first: int) -> Case | None:
        """A case that meets as many of a rule's conditions as can be met together."""
        condition = rule.condition.parts[0] if isinstance(rule.condition, Or) else rule.condition
        demands: list[Demand] = []
        for part in condition.parts if isinstance(condition, And) else ():
            test = self.finder.plan.logic(part)
            if isinstance(test, Test) and not self.finder.impossible([*demands, (Clause((test,), 0), True)]):
                demands.append((Clause((test,), 0), True))
        return self.finder.example(demands or [(self.clauses[first], False)], all_inputs=not demands)

    def _extreme(self, place: int, highest: bool) -> Case | None:
        """The case in which a neurule's sum is highest, or lowest."""
        weighted = self.clauses[place].weighted
        assert weighted
        slots = self.finder.plan.slots
        stairs = ((share.slot, share.stairs) for share in weighted.shares if share.stairs)
        tests = tuple(
            Test(slot, steps[-1][0] if highest else slots[slot].full & ~steps[0][0]) for slot, steps in stairs
        )
        case = self.finder.example([(Clause(tests, 0), True)])
        return case or self.finder.example([(self.clauses[place], not highest)], all_inputs=True)

    def _overlap(self, rule: Rule, places: list[int]) -> Iterator[Problem]:
        for place in places if not rule.otherwise and self.overlaps < MOST_OVERLAPS else ():
            clause = self.clauses[place]
            fitting = self._earlier_that_fit(place, places[0]) if clause.tests else 0
            others = (at for at in regions_in(fitting) if self._rows[at].region != clause.region)
            rivals = (at for at in others if isinstance(r := self._rows[at].rule, Rule) and not r.overrules)
            for _, rival in zip(range(MOST_RIVALS_TRIED), rivals, strict=False):
                winner = self.clauses[rival]
                before = self._failing(fitting & self._earlier_that_fit(rival, rival))
                case = self.finder.example([(clause, True), (winner, True), *before])
                if case is not None and winner.rule:
                    self.overlaps += 1
                    yield Problem("overlap", self._overlap_message(rule, winner.rule), rule.place, case)
                    return

    def _overlap_message(self, rule: Rule, winner: AnyRule) -> str:
        concluded = {
            id(r): print_conclusion(c)
            for r, c in self.finder.plan.graph.rules[self.subject]
            if r is rule or r is winner
        }
        word = "when" if rule.place.source.text.startswith("when", rule.place.start) else "if"
        more = f" Further overlaps for '{self.subject}' are not listed." * (self.overlaps == MOST_OVERLAPS)
        return (
            f"{_sentence(rule_name(rule))} ({concluded[id(rule)]}) overlaps {rule_name(winner)} "
            f"({concluded[id(winner)]}), which wins by coming first. "
            f"If that is meant, write 'else {word}'.{more}"
        )

    def _gap(self) -> Iterator[Problem]:
        plan, name = self.finder.plan, self.variable.name
        open_ended = self.decision.open_ended and self.decision.index not in plan.covered
        # Cluster rules leave strange cases without a conclusion on purpose.
        if open_ended and self._has_rules and name not in plan.choices:
            case = self.finder.example(gap_in(self.decision))
            if case is not None:
                message = (
                    f"There is a gap: in some cases nothing concludes '{name}'. Add a rule for them, or, if "
                    "it has no meaning there, say when it applies with 'only if'. A default fills every gap, "
                    "meant or not."
                )
                yield Problem("gap", message, locate(self.variable, name), case)

    def _never_concluded(self, alive: set[int]) -> Iterator[Problem]:
        variable, member = self.variable, self.subject.value
        if not variable.choices and not self._has_rules:
            message = f"No rule concludes '{variable.name}'."
            yield Problem("never-concluded", message, locate(variable, variable.name))
        own = variable.choices if member is None else [member]
        values = [value for region, value in enumerate(own) if region not in alive]
        if values:
            which = listing(f"'{variable.name} is {value}'" for value in values)
            place = locate(variable, variable.name, values[0])
            yield Problem("never-concluded", f"Never concluded by any rule that can fire: {which}.", place)


class KeyedCheck(DecisionCheck):
    """A row is compared with the rows of its key and the loose clauses, and a loose clause with its like."""

    tries_cases = False
    clauses: Keyed

    def _rivals(self, place: int, before: int) -> list[int]:
        keys, own = self.clauses.keys[place], dict(self._rows[place].tests)
        near = {at for key in keys for at in self.clauses.places(key)} if keys else self.clauses.loose
        return [at for at in near if at < before and all(own.get(s, m) & m for s, m in self._rows[at].tests)]

    def _earlier_that_fit(self, place: int, before: int) -> int:
        return mask_of(self._rivals(place, before))

    def _is_plain(self, place: int) -> bool:
        if not self.clauses.keys[place] or self._rivals(place, place):
            return False
        return not self._is_impossible(self._rows[place].tests)

    @cached_property
    def _is_impossible(self) -> Callable[[tuple[Test, ...]], bool]:
        return cache(lambda tests: self.finder.impossible([(Clause(tests, 0), True)]))

    def _meaning(self, place: int) -> object:
        return super()._meaning(place), self.clauses.keys[place]
