"""Reads what a person types in answer to a question."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from neurules.engine.consulting.asking import Question
from neurules.engine.facts.values import NOTHING, read_value, text_of
from neurules.kb.errors import FactError, did_you_mean, listing
from neurules.kb.types import TEXT, TRUTHS, MisfitError
from neurules.kb.words import Spellings, folded, means_unknown

LONGEST_ENTRY = 10_000
_NONE_WORDS = frozenset({NOTHING, "none of these", "nothing", "neither", "no", "n", "0", "-"})


def are_numbered(choices: Sequence[str]) -> bool:
    """Whether a choice can be picked by its place. Not if a value is a number: 2 would mean two things."""
    return not any(choice.strip().isdecimal() for choice in choices)


def read_entry(question: Question, text: str, today: datetime.date) -> Any:
    """The answer that a text gives, None for "I don't know". A declared value beats every other reading."""
    variable, text = question.declaration, text.strip()
    declared = variable.type.on(today)
    variable = replace(variable, type=declared)
    if not text:
        raise FactError("Type an answer, or ? if you don't know.")
    if len(text) > LONGEST_ENTRY:
        raise FactError(f"An answer may have {LONGEST_ENTRY:,} characters at most.")
    picker = _Picker(question.choices, question.labels)
    nothing = declared.several and folded(text) in _NONE_WORDS
    is_free = variable.open or declared == TEXT
    if means_unknown(text, may_be_a_value=is_free) and picker.find(text) is None and not nothing:
        return None
    if declared.several:
        return _several(picker, text)
    given = picker.find(text) or declared.parse(text, variable.unit, today)
    try:
        return declared.accept(given)
    except MisfitError as hint:
        if str(hint) or not (prompt := declared.prompt(variable.unit)):
            return read_value(variable, given)  # which words the refusal
        raise FactError(
            f"'{variable.name}' cannot be '{text[:60]}'. Type {prompt[0].lower()}{prompt[1:]}."
        ) from None


def as_entry(answer: Any) -> str:
    """What to type for a number, date or text."""
    text = text_of(answer)
    needs_quotes = means_unknown(text) or text != text.strip() or text.startswith('"')
    return f'"{text}"' if needs_quotes else text


def is_choice(question: Question, text: str) -> bool:
    return Spellings([*question.choices, *question.labels]).find(text) is not None


def matching(question: Question, text: str) -> list[int]:
    """The places of the choices that fit what has been typed so far, the best first."""
    choices, labels = question.choices, question.labels or question.choices
    wanted, exact = folded(text), _Picker(choices, labels).find(text)
    names = [folded(label) for label in labels]
    fitting = [place for place, name in enumerate(names) if wanted in name or choices[place] == exact]
    return sorted(fitting, key=lambda place: (choices[place] != exact, not names[place].startswith(wanted)))


class _Picker:
    def __init__(self, choices: Sequence[str], labels: Sequence[str]) -> None:
        self.choices = choices
        self._spellings = Spellings(choices)
        self._labelled = {
            label: choice for label, choice in zip(labels, choices, strict=False) if label != choice
        }
        self._labels = Spellings(self._labelled)
        self._places = (
            {str(n): c for n, c in enumerate(choices, 1)} if are_numbered([*choices, *self._labelled]) else {}
        )

    def find(self, text: str) -> str | None:
        found = self._spellings.find(text) or self._spellings.find(text.strip().strip("\"'"))
        found = found or self._labelled.get(self._labels.find(text) or "")
        return found or self._places.get(text.strip())


def _several(picker: _Picker, text: str) -> dict[str, bool | None]:
    """The values named are true, those followed by `?` unknown, and the rest false."""
    said: dict[str, bool | None] = dict.fromkeys(picker.choices, False)
    if only := picker.find(text):
        return said | {only: True}
    if folded(text) in _NONE_WORDS:
        return said
    if folded(text) == "all" or (len(said) == 1 and TRUTHS.get(text.lower())):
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
