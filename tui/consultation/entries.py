"""Reads what a person types in answer to a question."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from typing import Any

from neurules.engine.consulting.consultation import Question
from neurules.engine.values import NOTHING, SPELLINGS, read_value, value_for_truth
from neurules.kb.errors import FactError, did_you_mean, listing
from neurules.kb.figures import DecimalMark, converted, figure_in
from neurules.kb.spelling import TOO_LONG, spell_number
from neurules.kb.statements import Kind, Variable
from neurules.kb.words import Spellings, folded, means_unknown

LONGEST_ENTRY = 10_000
_NONE_WORDS = frozenset({NOTHING, "none of these", "nothing", "neither", "no", "n", "0", "-"})
_DAYS_AGO = {"today": 0, "yesterday": 1}


def are_numbered(choices: Sequence[str]) -> bool:
    """Whether a choice can be picked by its place. Not if a value is a number: 2 would mean two things."""
    return not any(choice.strip().isdecimal() for choice in choices)


def what_to_type(variable: Variable) -> str:
    """For a number or date: 'A whole number from 0 to 120, in years'."""
    if variable.kind is Kind.DATE:
        return "A date, as year-month-day"
    low, high = (None if end is None else spell_number(end) for end in (variable.low, variable.high))
    span = f" from {low} to {high}" if low and high else f", at least {low}" if low else ""
    span = span or (f", at most {high}" if high else "")
    return f"A {'whole ' * variable.whole}number{span}" + f", in {variable.unit}" * bool(variable.unit)


def read_entry(question: Question, text: str, today: datetime.date) -> Any:
    """The answer that a text gives, None for "I don't know". A declared value beats every other reading."""
    variable, text = question.declaration, text.strip()
    if not text:
        raise FactError("Type an answer, or ? if you don't know.")
    if len(text) > LONGEST_ENTRY:
        raise FactError(f"An answer may have {LONGEST_ENTRY:,} characters at most.")
    picker = _Picker(question.choices)
    nothing = variable.kind is Kind.ANY_OF and folded(text) in _NONE_WORDS
    if means_unknown(text, may_be_a_value=variable.open) and picker.find(text) is None and not nothing:
        return None
    if variable.kind is Kind.DATE:
        days_ago = _DAYS_AGO.get(text.lower())
        return read_value(variable, text) if days_ago is None else today - datetime.timedelta(days_ago)
    if variable.kind is Kind.NUMBER:
        return _number(variable, text)
    if variable.kind is Kind.ANY_OF:
        return _several(picker, text)
    choice = picker.find(text) or text
    if choice not in question.choices and variable.kind is Kind.ONE_OF:
        choice = value_for_truth(question.choices, text) or text
    return read_value(variable, choice)


def matching(choices: Sequence[str], text: str) -> list[int]:
    """The places of the choices that fit what has been typed so far, the best first."""
    wanted, exact = folded(text), _Picker(choices).find(text)
    names = [folded(choice) for choice in choices]
    fitting = [place for place, name in enumerate(names) if wanted in name or choices[place] == exact]
    return sorted(fitting, key=lambda place: (choices[place] != exact, not names[place].startswith(wanted)))


class _Picker:
    def __init__(self, choices: Sequence[str]) -> None:
        self.choices = choices
        self._spellings = Spellings(choices)
        self._places = {str(n): c for n, c in enumerate(choices, 1)} if are_numbered(choices) else {}

    def find(self, text: str) -> str | None:
        found = self._spellings.find(text) or self._spellings.find(text.strip().strip("\"'"))
        return found or self._places.get(text.strip())


def _number(variable: Variable, text: str) -> Any:
    figure = figure_in(text, variable.unit)
    if figure and figure.reads_two_ways and "," in text:
        raise FactError(f"'{text}' may be {figure.ways()}. Type one of those.")
    amount = figure and converted(figure.amount(DecimalMark.POINT), figure.unit, variable.unit)
    try:
        return read_value(variable, text if amount is None else amount)
    except FactError as error:
        if TOO_LONG in str(error):
            raise
        allowed = what_to_type(variable).removeprefix("A ")
        raise FactError(f"'{variable.name}' cannot be '{text[:60]}'. Type a {allowed}.") from None


def _several(picker: _Picker, text: str) -> dict[str, bool | None]:
    """The values named are true, those followed by `?` unknown, and the rest false."""
    said: dict[str, bool | None] = dict.fromkeys(picker.choices, False)
    if only := picker.find(text):
        return said | {only: True}
    if folded(text) in _NONE_WORDS:
        return said
    if folded(text) == "all" or (len(said) == 1 and SPELLINGS.get(text.lower())):
        return dict.fromkeys(said, True)
    for part in re.split("[,;]", text):
        for word in [part] if picker.find(part) or picker.find(part.rstrip("? ")) else part.split():
            if sure := picker.find(word):
                said[sure] = True
            elif unsure := picker.find(word.rstrip("? ")):
                said[unsure] = None
            elif word != "and":
                hint = did_you_mean(word, picker.choices)
                raise FactError(f"'{word}' is not among {listing(picker.choices)}.{hint}")
    if all(holds is False for holds in said.values()):
        raise FactError(f"Name the values that apply, or type {NOTHING}.")
    return said
