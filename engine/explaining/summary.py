"""A result for the person concerned: only what decided it, with the author's reasons."""

from __future__ import annotations

from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from neurules.engine.explaining.explanation import Explanation
from neurules.engine.explaining.reasoning import Reasoning, RuleState
from neurules.engine.explaining.sentences import Speaker, Topic
from neurules.engine.explaining.totals import shares_in
from neurules.engine.explaining.wording import capitalised
from neurules.engine.facts.values import text_of
from neurules.engine.plan.exact import ZERO
from neurules.engine.plan.slots import TRUE, Gated, Input, Slot
from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import EVERY, SOME, SUM, Condition, Expression, Name, Total
from neurules.kb.errors import listing
from neurules.kb.statements import Assignment, ClusterRule, Let, Neurule, Rule, Score, Term

MOST_LINES = 15
MOST_BESIDE = (9, 4, 3)  # lines at each depth, under one line
MOST_IN_A_LINE = 4
_ANY_WAY = "every answer that is still open leads to this"
_BECAUSE, _ENDS = ", because ", (".", "!", "?")
_OUR_WORDS = ("the ", "there is ", "for every ", "not for every ", "no rule ", "every answer ")


class _Line(NamedTuple):
    """`further` has what it speaks of, each with who is to speak of that."""

    text: str
    further: Sequence[tuple[Speaker, Topic | Condition]] = ()
    kind: str = "reason"


def add_reasons(root: Explanation, case: Reasoning, slots: Sequence[Slot], room: int) -> None:
    """Adds at most `room` lines under the result of a variable, the nearest reasons first."""
    writer = _Writer()
    held = [slot for slot in slots if case.estimated.states[slot.index] == TRUE]
    if len(slots) > 1 and held:
        lines: Iterator[_Line] = (line for slot in held for line in writer.in_one_line(case, slot, False))
    else:
        lines = (line for slot in slots for line in writer.about(case, slot, False))
    agenda, told = deque([(root, lines, 0)]), set[str]()
    while agenda and room > 0:
        parent, lines, depth = agenda.popleft()
        most = min(room if len(held) > 1 and not depth else MOST_BESIDE[depth], room)
        shown = _distinct(lines, told, most + 1)
        if len(shown) > most:
            shown[most - (not depth) :] = [_Line("There is more in the full reasoning", kind="note")] * (
                not depth
            )
        for line in shown:
            text = _as_a_sentence(line.text)
            head, _, reasons = text.partition(_BECAUSE)
            if depth and reasons and parent.text.partition(", not ")[0].removesuffix(".") == head:
                node, parent.text = parent, parent.text.removesuffix(".") + _BECAUSE + reasons
            else:
                node, room = parent.add(text, kind=line.kind), room - 1
            told.add(line.text)
            if depth + 1 < len(MOST_BESIDE):
                agenda.append((node, writer.further(line), depth + 1))


def _distinct(lines: Iterable[_Line], told: Container[str], most: int) -> list[_Line]:
    found: dict[str, _Line] = {}
    for line in lines:
        if line.text not in told and found.setdefault(line.text, line) and len(found) == most:
            break
    return list(found.values())


def _as_a_sentence(text: str) -> str:
    """Our own first word gets a capital. A name stays as it is."""
    text = capitalised(text) if text.startswith(_OUR_WORDS) else text
    return text if text.endswith(_ENDS) else f"{text}."


class _Writer:
    """Tells of each variable and total once."""

    def __init__(self) -> None:
        self._met: set[tuple[object, int]] = set()

    def further(self, line: _Line) -> Iterator[_Line]:
        for speaker, source in line.further:
            case, plan = speaker.case, speaker.plan
            if isinstance(source, Total):
                yield from self._total(speaker, source)
            elif isinstance(source, Name | Subject):
                if slot := plan.slot_of.get(source if isinstance(source, Subject) else Subject(source.name)):
                    yield from self.in_one_line(case.of(slot), slot, speaker.is_sound)
            elif isinstance(source, Condition) and (holds := speaker.holds(source)) is not None:
                for found in _conditions(speaker, source, holds):
                    yield next(self.further(found), found)

    def in_one_line(self, case: Reasoning, slot: Slot, is_sound: bool) -> Iterator[_Line]:
        """What rules concluded, with why. A formula keeps its own lines."""
        assert slot.subject
        (name, one_of, _), lines = slot.subject, self.about(case, slot, is_sound)
        speaker = Speaker(case, is_sound or case.sound.is_settled(slot))
        if isinstance(case.plan.declarations[name], Let | Score) or speaker.memory.has_no_conclusion(slot):
            yield from lines
        elif shown := _distinct(lines, (), MOST_IN_A_LINE + 2):
            value = (
                f"includes {case.labels.in_a_sentence(name, one_of)}"
                if one_of
                else f"is {speaker.value(Name(name))}"
            )
            reasons = [line.text for line in shown if line.kind != "because"]
            text = f"{speaker.name(name)} {value}" + (_BECAUSE + "; ".join(reasons[:MOST_IN_A_LINE])) * bool(
                reasons
            )
            text += "; and more" * (len(reasons) > MOST_IN_A_LINE)
            sentences = [line.text for line in shown if line.kind == "because"]
            yield _Line(". ".join([text, *sentences]), [one for line in shown for one in line.further])

    def about(self, case: Reasoning, slot: Slot, is_sound: bool) -> Iterator[_Line]:
        assert slot.subject
        if type(slot) is Input or (slot.index, case.number) in self._met:
            return
        self._met.add((slot.index, case.number))
        speaker = Speaker(case, is_sound or case.sound.is_settled(slot))
        declared, is_settled = case.plan.declarations[slot.subject.name], speaker.memory.is_settled(slot)
        name = speaker.name(declared.name)
        if isinstance(declared, Let | Score):
            lines = (
                self._formula(speaker, name, declared.expression)
                if isinstance(declared, Let)
                else _score(speaker, declared)
            )
            yield from _with_reason(
                list(lines), case.filled(declared.because) * (is_settled and case.gave_a_value(slot))
            )
        elif declared.only_if and speaker.holds(declared.only_if) is False:
            failed = list(_conditions(speaker, declared.only_if, False))
            lead = f"{name} does not apply{_BECAUSE}" * (declared.default is None)
            yield _Line(
                lead + "; ".join(line.text for line in failed), [f for line in failed for f in line.further]
            )
        elif declared.only_if and speaker.holds(declared.only_if) is None:
            yield from [_Line(_ANY_WAY)] * is_settled
        elif type(slot) is not Gated and is_settled:
            yield from self._decided(speaker, slot)
            yield from _risk(case, slot)

    def _decided(self, speaker: Speaker, slot: Slot) -> Iterator[_Line]:
        """By the rule that fired, or else by what kept each rule for another value from firing."""
        assert slot.subject
        name, decision = slot.subject.name, speaker.plan.decision_of(slot)
        states, region = speaker.case.rule_states(decision), speaker.memory.states[decision.index]
        if (winner := next((state for state in states if state.fired), None)) and winner.region == region:
            yield from self._fired(speaker, slot, winner)
            return
        if speaker.memory.has_no_conclusion(slot):
            yield _Line(f"no rule gives {speaker.name(name)} a value in this case")
        for state in (state for state in states if state.region != region and state.fired is False):
            if isinstance(state.rule, Rule) and speaker.holds(state.rule.condition) is False:
                yield from _conditions(speaker, state.rule.condition, False)
            elif isinstance(state.rule, Neurule) and not state.overruled:
                value = slot.subject.value or (
                    slot.values[state.region] if slot.cuts is None else "another value"
                )
                if all(other.fired is False for other in states if other.region == state.region):
                    yield _Line(f"the signs for {speaker.labels.in_a_sentence(name, value)} are too weak")
        if region != decision.fallback:
            yield _Line(_ANY_WAY)

    def _fired(self, speaker: Speaker, slot: Slot, state: RuleState) -> Iterator[_Line]:
        assert slot.subject
        rule, name, reason = state.rule, slot.subject.name, speaker.case.filled(state.rule.because)
        if isinstance(rule, Rule):
            lines = list(_conditions(speaker, rule.condition, True))
        elif isinstance(rule, Neurule):
            lines = [_with_signs(speaker, "the signs, weighed together, point to it", rule.terms)]
        elif isinstance(rule, ClusterRule):
            lines, reason = [_Line("the readings are nearest to those of this group")], ""
        else:
            chances = speaker.case.probabilities(name) or {}
            chance = chances.get(slot.values[state.region], 0.0)
            costs = ", and it is the choice of least expected cost" * (
                chance < max(chances.values(), default=0)
            )
            risks, value = speaker.plan.graph.risks.get(name, ()), text_of(slot.values[state.region])
            terms = [term for one in risks if one.conclusions[0].value == value for term in one.terms]
            who = "the points give" if risks else "the learned model gives"
            lines = [_with_signs(speaker, f"{who} it a probability of {_percent(chance)}{costs}", terms)]
        yield from _with_reason(lines, reason)
        for one in getattr(rule, "conclusions", ()):
            if isinstance(one, Assignment) and one.variable == name:
                yield from self._formula(speaker, speaker.name(name), one.value)

    def _formula(self, speaker: Speaker, name: str, formula: Expression) -> Iterator[_Line]:
        sources = dict.fromkeys(speaker.sources(formula))
        if isinstance(formula, Total):
            yield from self._total(speaker, formula, name)
        elif known := [(one, value) for one in sources if (value := speaker.value(one))]:
            telling = [pair for pair in known if speaker.span(pair[0]) != (ZERO, ZERO)]
            named = known if len(known) <= MOST_IN_A_LINE + 1 else telling[: MOST_IN_A_LINE + 1]
            parts = [f"{speaker.called(one)}, {value}" for one, value in named]
            if len(named) < len(known):
                zeros = f"{'other ' * bool(named)}figures that are 0"
                parts.append("and more" if len(named) < len(telling) else f"{'and ' * bool(named)}{zeros}")
            yield _Line(f"{name} comes from {'; '.join(parts)}", [(speaker, one) for one, _ in telling])

    def _total(self, speaker: Speaker, total: Total, name: str = "") -> Iterator[_Line]:
        case, slot, term = speaker.case.case, speaker.plan.aggregate_of(total), total.formula
        if (total, 0) in self._met or not case.sound.is_settled(case.plan.size_of(total.over)):
            return
        self._met.add((total, 0))
        shares = shares_in(speaker.is_sound, case, slot, with_open=False)
        numbers = [one.number for one in [*shares.named, *shares.left_out]]
        members = {number: Speaker(case.member(total.over, number), speaker.is_sound) for number in numbers}
        if total.where and total.function in (SOME, EVERY):  # who meets it, or fails it, and how
            for number in numbers:
                lines = list(_conditions(members[number], total.where, total.function == SOME))
                yield _Line(
                    "; ".join(line.text for line in lines), [one for line in lines for one in line.further]
                )
            return
        called = {number: case.labels.member(total.over, number) for number in numbers}
        if term is None:
            parts = [f"counts {listing(called[one.number] for one in shares.named)}"] * bool(shares.named)
        else:
            brings = "from" if total.function == SUM else "for"
            amounts = [
                f"{speaker.in_words(one.span, term)} {brings} {called[one.number]}" for one in shares.named
            ]
            parts = [f"{'has' if total.function == SUM else 'is'} {', '.join(amounts)}"] * bool(amounts)
        parts += [f"leaves out {listing(called[one.number] for one in shares.left_out)}"] * bool(
            shares.left_out
        )
        rest = shares.rest(slot, lambda span: speaker.in_words(span, total))
        further: list[tuple[Speaker, Topic | Condition]] = []
        further += [(members[one.number], total.where) for one in shares.left_out if total.where]
        for member in (members[one.number] for one in shares.named):
            further += [(member, source) for source in (() if term is None else member.sources(term))]
        if parts and (total.where or term is not None):
            yield _Line(
                f"{name or speaker.called(total)} {', and '.join(parts)}" + f"; {rest}" * bool(rest), further
            )


def _conditions(speaker: Speaker, condition: Condition, holds: bool) -> Iterator[_Line]:
    sentences = (speaker.sentence(*pair) for pair in speaker.deciding(condition, holds))
    for subject, group in groupby(sentences, lambda sentence: sentence.subject):
        alike = list(group)
        predicates = " and ".join(dict.fromkeys(sentence.predicate for sentence in alike))
        yield _Line(f"{subject} {predicates}", [(speaker, source) for one in alike for source in one.sources])


def _sign(speaker: Speaker, term: Term, holds: bool) -> _Line | None:
    """A term of a neurule or score, if it has this truth."""
    is_so = speaker.holds(term.condition) is holds
    return next(_conditions(speaker, term.condition, holds), None) if is_so else None


def _score(speaker: Speaker, score: Score) -> Iterator[_Line]:
    for term in sorted(score.terms, key=lambda term: -abs(term.factor)):
        if term.factor and (line := _sign(speaker, term, True)):
            yield line._replace(text=f"{line.text}, which adds {term.factor} to {speaker.name(score.name)}")


def _with_signs(speaker: Speaker, text: str, terms: Iterable[Term]) -> _Line:
    """With the weightiest of the terms that speak for it."""
    ranked = sorted(terms, key=lambda term: (term.factor < 0, -abs(term.factor)))
    by_topic: dict[object, _Line] = {}
    for line in filter(None, (_sign(speaker, term, term.factor > 0) for term in ranked if term.factor)):
        by_topic.setdefault(line.further[0][1] if line.further else line.text, line)
    signs = list(by_topic.values())[:MOST_IN_A_LINE]
    words = f": {'; '.join(line.text for line in signs)}" * bool(signs)
    return _Line(text + words, [one for line in signs for one in line.further])


def _percent(chance: float) -> str:
    return "over 99.9%" if 0.999 < chance < 1 else "under 0.1%" if 0 < chance < 0.001 else f"{chance:.1%}"


def _risk(case: Reasoning, slot: Slot) -> Iterator[_Line]:
    """Of the likeliest value that a neurule with a `risk` concludes."""
    assert slot.subject
    name, plan = slot.subject.name, case.plan
    if name in plan.graph.risks and name not in plan.choices and (chances := case.probabilities(name)):
        concluded = {rule.conclusions[0].value for rule in plan.graph.risks[name]}
        value = max((one for one in chances if text_of(one) in concluded), key=chances.__getitem__)
        about = "about " * (not case.sound.is_settled(plan.slot_of[Subject(name, model=True)]))
        what = f"{case.labels.name(name, case.number)} is {case.labels.in_a_sentence(name, value)}"
        yield _Line(f"the chance that {what} is {about}{_percent(chances[value])}")


def _with_reason(lines: list[_Line], reason: str) -> list[_Line]:
    """A whole sentence has a line of its own. A citation goes in brackets, after the last figure."""
    reason = " ".join(reason.split())
    if not reason or not lines or reason.endswith(_ENDS):
        return [_Line(reason, kind="because")] * bool(reason) + lines
    place = max(range(len(lines)), key=lambda at: (", is " in lines[at].text, at))
    lines[place] = lines[place]._replace(text=f"{lines[place].text} ({reason})")
    return lines
