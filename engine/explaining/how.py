"""Explains a case in the author's own rules: how a value came about, and why another did not."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence

from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.reasoning import Reasoning, RuleState
from neurules.engine.explaining.totals import Share, shares_in
from neurules.engine.explaining.wording import (
    figure,
    on_one_line,
    rule_details,
    rule_name,
    stretch,
    value_text,
)
from neurules.engine.plan.exact import Span
from neurules.engine.plan.forecasts import expected_costs
from neurules.engine.plan.keyed import Keyed
from neurules.engine.plan.logic import truth
from neurules.engine.plan.slots import (
    TRUE,
    Aggregate,
    Decision,
    Forecast,
    Gated,
    Input,
    LeastCost,
    Pick,
    Points,
    Slot,
    regions_in,
)
from neurules.engine.single.steps import case_for
from neurules.engine.verdicts import Status, plain_value, span_shown, weakest
from neurules.kb.conditions import (
    ALWAYS,
    COUNT,
    EVERY,
    SUM,
    And,
    Arithmetic,
    Call,
    Choice,
    Comparison,
    Condition,
    Expression,
    Negative,
    Not,
    Or,
    Total,
)
from neurules.kb.errors import listing
from neurules.kb.garbage import collector_paused
from neurules.kb.spelling import short
from neurules.kb.statements import (
    AnyRule,
    Assignment,
    ClusterRule,
    Definition,
    Let,
    Neurule,
    Rule,
    Score,
    Term,
)
from neurules.kb.syntax.printer import print_conclusion, print_condition, print_expression

DEEPEST_CHAIN = 8  # variables inside one another; the next starts a new branch
MOST_RULES_SHOWN = 100  # for one variable
_TRUTHS = {True: "true", False: "false", None: "undecided"}


@collector_paused()
def how(case: Reasoning, name: str, slots: Sequence[Slot]) -> Explanation:
    """`slots` has one slot, or those of the values of an `any of` variable."""
    writer = _Writer(case)
    if len(slots) == 1:
        return writer.finish(writer.variable(slots[0]))
    true = frozenset(s.subject.value for s in slots if s.subject and case.estimated.states[s.index] == TRUE)
    status = weakest(map(case.status, slots))
    own = case.plan.variable_of(slots[0]).name
    label, values = case.labels.name(own, case.number), case.labels.value(own, true)
    lacking = {Status.UNKNOWN: f"{label} is unknown", Status.NONE: f"{label} does not apply"}
    text = lacking[status] if not true and status in lacking else f"{label}: {values} ({status})"
    details = {"kind": "variable", "variable": name, "value": sorted(map(str, true)), "status": status.value}
    return writer.finish(Explanation(text, [writer.variable(slot) for slot in slots], details))


def why_not(case: Reasoning, slot: Slot, value: str) -> Explanation:
    writer = _Writer(case)
    return writer.finish(writer.why_not(slot, value))


class _Writer:
    """Writes one explanation, breadth first. Each variable is explained once, where it is first met."""

    def __init__(self, case: Reasoning) -> None:
        self.case = case
        self.plan = case.plan
        self.agenda: deque[tuple[Explanation, Slot, Reasoning, int]] = deque()
        self.met: set[tuple[int, int]] = set()
        self.defined: set[str] = set()
        self.continued: list[Explanation] = []
        self.depth = 0

    def finish(self, root: Explanation) -> Explanation:
        while self.agenda:
            node, slot, self.case, self.depth = self.agenda.popleft()
            self._reasons(node, slot)
        root.children += self.continued
        return root

    def variable(self, slot: Slot) -> Explanation:
        assert slot.subject
        case = self.case.of(slot)
        status, text, value = case.status(slot), case.statement(slot), plain_value(slot, case.estimated)
        details = {"kind": "variable", "variable": case.address(slot.subject.name)}
        details |= {"value": slot.type.to_json(value), "status": status.value}
        if type(slot) is Input or (type(slot) is Gated and self.case.applies(slot)):
            return Explanation(text + " (given)" * (value is not None), [], details | {"kind": "fact"})
        node = Explanation(text + f" ({status})" * (value is not None), [], details)
        if (slot.index, case.number) in self.met:
            node.text += ", explained elsewhere"
        elif self.depth < DEEPEST_CHAIN:
            self.agenda.append((node, slot, case, self.depth + 1))
        else:
            self.continued.append(Explanation(f"Continued: {node.text}", [], details))
            self.agenda.append((self.continued[-1], slot, case, 1))
            node.text += ", continued below"
        self.met.add((slot.index, case.number))
        return node

    def why_not(self, slot: Slot, value: str) -> Explanation:
        assert slot.subject
        name, member, _ = slot.subject
        region = TRUE if member else slot.type.choices.index(value)
        given = type(slot) in (Input, Gated)
        if given or self.case.estimated.states[slot.index] == region or self.case.applies(slot) is False:
            return self.variable(slot)
        assert isinstance(slot, Decision)
        self.met.add((slot.index, self.case.number))
        status = self.case.status(slot)
        outlook = "may yet be" if self.case.sound_masks[slot.index] >> region & 1 else "is not"
        shown = self.case.labels.value(name, value)
        lead = f"{self.case.labels.name(name, self.case.number)} {outlook} {shown}"
        root = Explanation(
            f"{lead} ({status})" if member else f"{lead}: {self.case.statement(slot)} ({status})"
        )
        root.details = {
            "kind": "why not",
            "variable": self.case.address(name),
            "value": value,
            "status": status.value,
        }
        self._gate(root, slot)
        rule_states = self.case.rule_states(slot)
        winner = next((standing for standing in rule_states if standing.fired), None)
        beaten = outranked = False
        for standing in rule_states:
            if standing.region == region:
                node = self._rule(root, slot, standing, status is Status.UNKNOWN, outranked=beaten)
                outranked = outranked or (beaten and standing.fired is not False)
                if winner and winner.rule is standing.rule:
                    node.text += ", and it chose another value"
            beaten = beaten or standing is winner
        if region == slot.fallback:
            root.add(f"{shown} is the default, which holds only when no rule fires")
        elif not root.children:
            root.add(f"No rule {'for this case ' * (type(slot.clauses) is Keyed)}concludes {shown}")
        self._key(root, slot)
        rivals_matter = outranked or region == slot.fallback or status is Status.UNKNOWN
        for standing in rule_states if rivals_matter else ():
            if standing.region != region and standing.fired is not False:
                self._rule(root, slot, standing, waiting=status is Status.UNKNOWN)
            if standing is winner:
                break
        return root

    def _reasons(self, node: Explanation, slot: Slot) -> None:
        assert slot.subject
        declared = self.plan.declarations[slot.subject.name]
        if not self._gate(node, slot):
            return
        if isinstance(declared, Let):
            node.add(f"{short(declared.name)} = {print_expression(declared.expression)}", kind="formula")
        if isinstance(declared, Let | Score) and self.case.gave_a_value(slot):
            self._because(node, declared.because)
        if isinstance(declared, Let):
            self._formula(node, declared.expression, self.case.masks(slot))
            self._sources(node, [slot], own=slot)
        elif isinstance(declared, Score):
            assert isinstance(slot, Points)
            self._terms(node, declared.terms, self.case.masks(slot), guessing=False)
        else:
            self._decision(node, slot)
            if isinstance(slot, Pick):
                self._sources(node, self._chosen(slot))
            elif declared.name not in self.plan.choices and (risk := self.plan.model_of(declared.name)):
                self._probabilities(node, risk)

    def _because(self, node: Explanation, reason: str) -> None:
        if reason:
            node.add(f"Because: {self.case.filled(reason)}", kind="because")

    def _total(self, parent: Explanation, slot: Aggregate) -> None:
        case, source = self.case.case, slot.source
        unit = getattr(self.plan.declarations.get(getattr(source.formula, "name", "")), "unit", "")

        def in_words(span: Span | None) -> str:
            shown = span_shown(slot, span)
            return stretch(*shown, unit=unit, exactly=True) if shown else "unknown"

        text = print_expression(Total(slot.operator, source.over, source.formula, source.where))
        if source.formula is None:
            where = source.where and (Not(source.where) if source.function == EVERY else source.where)
            text = print_expression(Total(COUNT, source.over, None, None if where == ALWAYS else where))
        node = parent.add(f"{text} is {in_words(case.estimated.spans.get(slot.index))}", kind="total")
        if (slot.index, 0) in self.met:
            node.text += ", explained elsewhere"
        elif not case.sound.is_settled(size := self.plan.slots[slot.reads[0]]):
            node.children.append(self.variable(size))
        elif source.where or source.formula is not None:
            shares = shares_in(case.sound.is_settled(slot), case, slot)
            for share in [*shares.named, *shares.left_out]:
                self._share(node, slot, share, in_words)
            if rest := shares.rest(slot, in_words) or "It has no members" * (not node.children):
                node.add(rest, kind="note")
        self.met.add((slot.index, 0))

    def _share(
        self, parent: Explanation, slot: Aggregate, share: Share, in_words: Callable[[Span | None], str]
    ) -> None:
        source, outer = slot.source, self.case
        self.case = member = outer.member(source.over, share.number)
        address, called = f"{source.over}.{share.number}", member.labels.member(source.over, share.number)
        brings = {True: "counts", False: "does not count", None: "may count"}[share.counts]
        if source.formula is not None and share.counts is not False:
            brings = f"{'adds' if slot.operator == SUM else 'has'} {in_words(share.span)}"
        who = address if called == f"{source.over} {share.number}" else f"{called} ({address})"
        node = parent.add(f"{who} {brings}", kind="member", member=address)
        if source.where:
            self._condition(node, source.where, member.estimated_masks)
        if source.formula is not None and share.counts is not False:
            self._formula(node, source.formula, member.estimated_masks)
            self._sources(node, [self.plan.slots[slot.term]])
        self.case = outer

    def _formula(self, node: Explanation, formula: Expression, masks: Sequence[int]) -> None:
        """Tells what its functions stand for, and how its choices went."""
        match formula:
            case Choice(conditions, options):
                for condition, option in zip([*conditions, None], options, strict=True):
                    holds = condition is None or self._condition(node, condition, masks).details["truth"]
                    if holds is not False:
                        self._formula(node, option, masks)
                    if holds:
                        break
            case Call(function, _, body) if body is not None:
                if function not in self.defined:
                    self.defined.add(function)
                    definition = next(d for d in self.plan.base.all(Definition) if d.name == function)
                    node.add(on_one_line(definition), kind="formula")
                self._formula(node, body, masks)
            case Call(_, parts) | Arithmetic(parts):
                for part in parts:
                    self._formula(node, part, masks)
            case Negative(part):
                self._formula(node, part, masks)

    def _chosen(self, slot: Pick) -> list[Slot]:
        return [self.plan.slots[read] for _, read in slot.formulas(self.case.masks(slot)[slot.reads[0]])]

    def _gate(self, node: Explanation, slot: Slot) -> bool:
        """Tells of an `only if` that fails or is undecided. Returns whether rules are left to tell of."""
        applies = self.case.applies(slot)
        if applies:
            return True
        variable = self.plan.variable_of(slot)
        assert variable.only_if
        line = self._condition(node, variable.only_if, self.case.masks(slot))
        line.text = f"It applies only if {line.text}"
        if applies is False and variable.default is not None:
            node.add(f"So the default holds: {variable.default}", kind="default")
        if isinstance(slot, Gated) and self.case.sound.is_settled(given := self.plan.inputs[slot.given]):
            fact = value_text(plain_value(given, self.case.sound))
            node.add(
                f"What was given, {fact}, {'is ignored' if applies is False else 'waits on that'}",
                kind="note",
            )
        return applies is None and not isinstance(slot, Gated)

    def _decision(self, node: Explanation, slot: Slot) -> None:
        decision = self.plan.decision_of(slot)
        assert slot.subject
        rule_states = self.case.rule_states(decision)
        stop = next((place for place, standing in enumerate(rule_states) if standing.fired), len(rule_states))
        region = self.case.estimated.states[decision.index]
        settled = region < decision.size
        failed = [standing for standing in rule_states[:stop] if standing.fired is False]
        moot = settled and stop < len(rule_states)
        standing = [s for s in rule_states[:stop] if s.overruled or (s.fired is None and not moot)]
        standing += rule_states[stop : stop + 1]
        if self.case.status(slot) is Status.UNKNOWN and slot.cuts is None and slot.subject.value is None:
            left = [slot.values[region] for region in regions_in(self.case.sound_masks[slot.index])]
            node.add(
                f"Candidates: {listing(self.case.labels.value(slot.subject.name, one) for one in left)}",
                kind="candidates",
                candidates=left,
            )
        shown = {id(s.rule): s for s in standing or failed}
        for one in list(shown.values())[:MOST_RULES_SHOWN]:
            self._rule(node, slot, one, waiting=not (settled and self.case.applies(slot)))
        if len(shown) > MOST_RULES_SHOWN:
            node.add(f"And {len(shown) - MOST_RULES_SHOWN:,} more rules like these", kind="note")
        self._key(node, decision)
        passed = dict.fromkeys(rule_name(s.rule) for s in failed if id(s.rule) not in shown)
        if passed and slot.subject.value is None:
            node.add(f"Did not fire: {listing(passed)}", kind="note")
        default = getattr(self.plan.declarations[slot.subject.name], "default", None)
        if settled and stop == len(rule_states) and region != decision.fallback:
            node.add("The rules cover every case, and those still open all give this value", kind="note")
        elif settled and stop == len(rule_states) and default is not None:
            node.add(f"No rule gives another value, so the default holds: {default}", kind="default")
        elif not rule_states and type(decision.clauses) is not Keyed:
            node.add("No rule concludes it", kind="note")
        if isinstance(slot, Pick) and region == slot.hole:
            node.add(f"This is a hole in {slot.subject}, so no comparison with it is decided", kind="hole")
        if not settled and any(s.weighted and s.fired is None for s in standing):
            reason = "none of the inputs behind it is known"
            if decision.strict or self.case.guessed(decision):
                reason = "it is declared strict" if decision.strict else "a condition cannot be worked out"
            node.add(f"No estimate is made, because {reason}", kind="note")

    def _key(self, node: Explanation, decision: Decision) -> None:
        if type(decision.clauses) is Keyed:
            key = self.plan.slots[decision.clauses.key]
            left_out = "those for other values" if self.case.sound.is_settled(key) else "most"
            line = node.add(
                f"Its rules are keyed by {key.subject}, and {left_out} are left out here", kind="note"
            )
            line.children.append(self.variable(key))

    def _rule(
        self, parent: Explanation, slot: Slot, standing: RuleState, waiting: bool, outranked: bool = False
    ) -> Explanation:
        rule, fired = standing.rule, standing.fired
        if not isinstance(rule, Rule | Neurule):
            return self._model(parent, slot, rule)
        verb = {True: "fired", False: "did not fire", None: "is undecided"}[fired]
        if outranked and fired is not False:
            verb = f"{'holds' if fired else 'may hold'}, but an earlier rule fired first"
        elif waiting and fired:
            verb = "holds, but what comes before it is undecided"
        elif standing.overruled:
            verb = "counts as failed, because a later rule is for when this is unknown"
        concluded = ", ".join(map(print_conclusion, rule.conclusions))
        node = parent.add(f"{rule_name(rule)} ({concluded}) {verb}", **rule_details(rule), fired=fired)
        self._because(node, rule.because * (verb == "fired"))
        masks = self.case.masks(self.plan.decision_of(slot))
        if isinstance(rule, Rule):
            parts = rule.condition.parts if isinstance(rule.condition, And) else (rule.condition,)
            failing = [part for part in parts if truth(self.plan.logic(part), masks) is False]
            for part in failing or parts:
                self._condition(node, part, masks)
            for one in rule.conclusions if verb == "fired" else ():
                if isinstance(one, Assignment) and slot.subject and one.variable == slot.subject.name:
                    self._formula(node, one.value, masks)
            return node
        weighted = standing.weighted
        assert weighted
        low, high = (end / weighted.scale for end in weighted.bounds(masks))
        guessing = low <= 0 < high and fired is not None and not standing.overruled
        node.text += f": its sum is {stretch(low, high)}"
        node.details |= {"low": low, "high": high}
        if guessing:
            node.details["estimate"] = weighted.estimate(masks) / weighted.scale
            node.text += f", estimated at {figure(node.details['estimate'])}"
        node.text += "" if fired is None or standing.overruled else ", above 0" if fired else ", not above 0"
        node.add(f"{figure(float(rule.bias), '+')} bias", kind="bias", contribution=float(rule.bias))
        self._terms(node, rule.terms, masks, guessing)
        for share in weighted.shares if guessing and len(weighted.shares) < len(rule.terms) else ():
            regions, grouped = masks[share.slot], self.plan.slots[share.slot].subject or "one number"
            if change := (share.estimate(regions) - share.halves(regions)) / weighted.scale:
                text = (
                    f"{figure(change, '+')} to keep the conditions on {grouped} within what they can sum to"
                )
                node.add(text, kind="group", contribution=change)
        return node

    def _terms(
        self, parent: Explanation, terms: Sequence[Term], masks: Sequence[int], guessing: bool
    ) -> None:
        for term in terms:
            node, factor = self._condition(parent, term.condition, masks), float(term.factor)
            holds = node.details["truth"]
            share = factor * holds if holds is not None else factor / 2 if guessing else None
            node.details |= {"factor": factor, "contribution": share}
            amount = f"0 or {figure(factor, '+')}" if share is None else figure(share, "+")
            half = f", so half of {figure(factor)}" * (holds is None and guessing)
            node.text = f"{amount} {node.text}{half}"

    def _condition(self, parent: Explanation, condition: Condition, masks: Sequence[int]) -> Explanation:
        logic = self.plan.logic(condition)
        holds, text = truth(logic, masks), print_condition(condition)
        node = parent.add(f"{text}: {_TRUTHS[holds]}", kind="condition", condition=text, truth=holds)
        while isinstance(condition, Not):
            condition = condition.operand
        if isinstance(condition, And | Or):
            for part in condition.parts:
                self._condition(node, part, masks)
            return node
        tested, slots = [logic], []
        for part_logic in tested:
            if isinstance(part_logic[1], tuple):
                tested += part_logic[1]
            else:
                slots.append(self.plan.slots[part_logic[0]])
        for side in (condition.left, condition.right) if isinstance(condition, Comparison) else ():
            self._formula(node, side, masks)
        self._sources(node, slots)
        facts = [child for child in node.children if child.details["kind"] == "fact"]
        if len(facts) == len(node.children) == 1:  # a single fact reads better on the condition's own line
            fact = node.children.pop().text.removesuffix(" (given)")
            node.text += f" ({fact})" * (fact != text)
        return node

    def _sources(self, node: Explanation, slots: Iterable[Slot], own: Slot | None = None) -> None:
        """Adds the named slots among these, or nearest behind them."""
        stack, seen = list(slots)[::-1], set()
        while stack:
            slot = stack.pop()
            if slot.index in seen:
                continue
            seen.add(slot.index)
            if isinstance(slot, Forecast):
                self._forecast(node.add(f"{slot.subject}", kind="model"), slot)
            elif slot.subject and slot is not own:
                node.children.append(self.variable(slot))
            elif isinstance(slot, Aggregate):
                self._total(node, slot)
            elif isinstance(slot, Pick) and self.case.estimated.has_no_conclusion(slot):
                node.add("No member counts, so this has no value, and no comparison is decided", kind="hole")
            elif isinstance(slot, Pick):  # a choice, or a min or max
                stack += self._chosen(slot)[::-1]
            else:
                stack += [self.plan.slots[read] for read in reversed(slot.reads)]
                if fault := self.case.fault(slot):
                    node.add(f"This is {fault}, which gives unknown", kind="note")

    def _model(self, parent: Explanation, slot: Slot, rule: AnyRule) -> Explanation:
        assert slot.subject
        choice = self.plan.choices[slot.subject.name]
        forecast, which = (self.plan.slots[read] for read in choice.reads)
        assert isinstance(choice, LeastCost)
        assert isinstance(forecast, Forecast)
        values, memory = slot.values, self.case.estimated
        who = "the cluster rules" if isinstance(rule, ClusterRule) else rule_name(rule)
        chosen = memory.states[choice.index]
        outcome = value_text(values[chosen]) if memory.is_settled(choice) else "no answer"
        node = parent.add(f"{who} gave {outcome}", **rule_details(rule))
        self._because(node, rule.because * (memory.is_settled(choice) and not forecast.clusters))
        is_costed = choice.tables and memory.states[forecast.index] == TRUE
        for table in regions_in(memory.mask(which)) if is_costed else ():
            costs = expected_costs(memory.predictions[forecast.index].probabilities, choice.costs[table])[0]
            by_value = dict(zip(forecast.model.classes, costs.tolist(), strict=True))
            condition = choice.tables[table].condition if table < len(choice.tables) else None
            text = ", ".join(
                f"{value} {cost:.3g}" for value, cost in sorted(by_value.items(), key=lambda i: i[1])
            )
            line = node.add(f"Expected cost of each choice: {text}", kind="costs", costs=by_value)
            if condition:
                self._condition(line, condition, self.case.estimated_masks)
        self._forecast(node, forecast)
        return node

    def _probabilities(self, node: Explanation, forecast: Forecast) -> None:
        assert forecast.subject
        if chances := self.case.of(forecast).probabilities(forecast.subject.name):
            ranked = sorted(chances.items(), key=lambda item: -item[1])
            named = {value_text(value): chance for value, chance in ranked}
            text = ", ".join(f"{value} {chance:.3f}" for value, chance in named.items())
            node.add(f"Probabilities: {text}", kind="probabilities", probabilities=named)

    def _forecast(self, node: Explanation, forecast: Forecast) -> None:
        memory = self.case.of(forecast).estimated
        self._probabilities(node, forecast)
        if prediction := memory.predictions.get(forecast.index):
            if prediction.unfamiliar[0] and not forecast.clusters:
                node.add("The case lies far outside the training data", kind="note")
            given = case_for(forecast, self.plan.slots, memory)
            for sentence in forecast.model.explain(given, tuple(map(short, forecast.names))):
                node.add(sentence, kind="note")
        else:
            reason = ", because it is declared strict" * forecast.strict
            node.add(f"It needs more of its inputs{reason}", kind="note")
        inputs = node.add("Its inputs", kind="note")
        self._sources(inputs, [self.plan.slots[read] for read in forecast.reads])
