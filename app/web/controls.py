"""The form control for a question: what it shows, and the answer that comes back from it."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

from neurules.engine.consulting.asking import Question
from neurules.engine.facts.values import text_of
from neurules.kb.errors import FactError
from neurules.kb.types import TEXT, Date, Number
from neurules.tui.consultation.entries import read_entry

MOST_RADIOS = 20
DATE_PARTS = ("day", "month", "year")
Fields = Mapping[str, Sequence[str]]
"""Of a form, by name."""


def first(fields: Fields, name: str) -> str:
    return next(iter(fields.get(name, ())), "")


def control_for(question: Question) -> str:
    own = question.declaration.type
    if own.choices:
        return "checkboxes" if own.several else "radios" if len(question.choices) <= MOST_RADIOS else "select"
    return "date" if isinstance(own, Date) else "number" if isinstance(own, Number) else "text"


def keyboard_for(question: Question) -> str:
    """A phone's keys for numbers have no minus."""
    own = question.declaration.type
    return (
        "text"
        if not isinstance(own, Number) or own.bounds()[0] < 0
        else "numeric"
        if own.whole
        else "decimal"
    )


def as_fields(question: Question, said: Any) -> Fields:
    """An earlier answer, as the control would send it."""
    if isinstance(said, dict):
        ticked = [value for value, holds in said.items() if holds]
        return {"value": ticked, "none": ["yes"] * (not ticked and False in said.values())}
    if isinstance(said, datetime.date):
        return {part: [str(getattr(said, part))] for part in DATE_PARTS}
    if said is None:
        return {}
    is_unlisted = question.declaration.open and said not in question.choices
    return {"value": [question.choices[-1] if is_unlisted else text_of(said)]}


def answer_in(fields: Fields, question: Question, today: datetime.date) -> Any:
    """Raises a `FactError` whose text can stand beside the control."""
    control, typed = control_for(question), first(fields, "value")
    if control == "checkboxes":
        ticked = [value for value in question.choices if value in fields.get("value", ())]
        if bool(ticked) == bool(first(fields, "none")):
            raise FactError("Tick all that apply, or else only 'None of these'.")
        return {value: value in ticked for value in question.choices}
    if question.choices:
        if typed not in question.choices:
            raise FactError("Choose an answer, or say that you don't know.")
        return typed
    if control == "date":
        day, month, year = (first(fields, part).strip() for part in DATE_PARTS)
        try:
            typed = datetime.date(int(year if len(year) == 4 else ""), int(month), int(day)).isoformat()
        except (ValueError, OverflowError):
            raise FactError("Enter a real date, with four figures for the year, such as 27 3 2007.") from None
    if not typed.strip():
        raise FactError("Enter an answer, or say that you don't know.")
    try:  # there is a button for "I don't know", so a text is whatever was typed
        return typed.strip() if question.declaration.type == TEXT else read_entry(question, typed, today)
    except FactError as error:
        raise FactError(str(error).replace(f"'{question.variable}'", "This", 1)) from None
