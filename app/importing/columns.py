"""One column of a sheet: finds its type from its cells, and reads each as a condition or a result."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import pairwise

from neurules.importing.cells import (
    ANYTHING,
    WORDS_FOR_ANYTHING,
    Bound,
    alternatives_in,
    figure_of,
    items_in,
    negated,
    refuse,
    unquoted,
)
from neurules.importing.inputs import MOST_OFFERED
from neurules.importing.values import all_of, any_of, unless
from neurules.kb.conditions import ALWAYS, Comparison, Condition, In, Is, Name
from neurules.kb.errors import FactError, listing
from neurules.kb.figures import DecimalMark, converted, is_known_unit, usual_unit
from neurules.kb.spelling import spell_number
from neurules.kb.statements import Role, Variable
from neurules.kb.types import DATE, NO, NUMBER, TEXT, TRUTHS, YES, YES_NO, Date, Number, OneOf, Type
from neurules.kb.words import folded, tidied
from neurules.tables.dates import DateReader, looks_like_a_date

_TRUTH_WORDS = frozenset(("yes", "no", "true", "false", "y", "n"))
_has_sign = re.compile(
    r"[<>\N{LESS-THAN OR EQUAL TO}\N{GREATER-THAN OR EQUAL TO}]=? ?[^a-zA-Z>]|\[.+\.\."
).match
_may_be_a_list = re.compile(r"\d+(,[1-9]\d*|,0)+").fullmatch
_is_whole = re.compile(r"[1-9][0-9]{0,14}|0").fullmatch
_two_figures = re.compile(r"([0-9]{1,15})-([0-9]{1,15})").fullmatch
_is_word = re.compile(r"[\w./-]*[^\W\d][\w./-]*").fullmatch


class Conventions:
    """How a sheet writes numbers and dates: as the user says, or as its cells show."""

    def __init__(self, stated: DecimalMark | None, suggested: DecimalMark | None, dates: DateReader) -> None:
        self.dates = dates
        self.shown: set[DecimalMark] = set()
        self._stated, self._suggested = stated, suggested

    @property
    def mark(self) -> DecimalMark | None:
        return self._stated or (next(iter(self.shown)) if len(self.shown) == 1 else None)

    def amount(self, text: str) -> tuple[Decimal, str]:
        """The number, and the unit that is written with it."""
        figure = figure_of(text)
        if figure is None:
            raise refuse(text, "is not a number, as others in its column are. For a text, put it in quotes.")
        if self._stated and figure.mark not in (None, self._stated):
            raise refuse(text, "has another decimal mark than --decimal names.")
        if figure.reads_two_ways and not self.mark and ("," in text or self.shown or not self._suggested):
            raise refuse(text, f"may be {figure.ways()}. Say which with --decimal point or --decimal comma.")
        return figure.amount(self.mark or DecimalMark.POINT), figure.unit


class Column:
    """`texts` are its different cells. `typed` has those that the file holds as numbers.

    With a `declared` variable, that gives the type.
    """

    def __init__(
        self,
        name: str,
        texts: Sequence[str],
        typed: dict[str, tuple[Decimal, str]],
        is_result: bool,
        declared: Variable | None,
        conventions: Conventions,
    ) -> None:
        self.name, self.is_result, self.declared = name, is_result, declared
        self.unit = declared.unit if declared else ""
        self.notes: list[str] = []
        self._texts = [text for text in texts if text not in ANYTHING]
        self._typed, self._conventions = typed, conventions
        self._values: dict[str, None] = {}
        self._spellings: dict[str, str] = {}  # the first of each word
        self._kind = declared.type if declared else self._found_kind()
        if self._kind.ordered:
            self._survey()

    @cached_property
    def _ordered(self) -> dict[str, list[tuple[Bound, ...]]]:
        """The cells that read as numbers or dates."""
        found: dict[str, list[tuple[Bound, ...]]] = {}
        for text in self._texts:
            if text in self._typed or _is_whole(text):
                found[text] = [(Bound("=", text),)]
            elif self.is_result:
                if figure_of(text) or looks_like_a_date(text):
                    found[text] = [(Bound("=", text),)]
            elif not (text[0].isalpha() and _is_word(text)) and (read := alternatives_in(negated(text)[1])):
                found[text] = read
        return found

    def _ends(self) -> Iterator[Bound]:
        return (bound for read in self._ordered.values() for bounds in read for bound in bounds)

    def _found_kind(self) -> Type:
        texts = [text for text in self._texts if text.lower() not in WORDS_FOR_ANYTHING or self.is_result]
        if texts and all(negated(text)[1].lower() in _TRUTH_WORDS for text in texts):
            return YES_NO
        has_bands = any(sign != "=" for sign, _ in self._ends())
        ends = [end for _, end in self._ends() if end not in self._typed and not _is_whole(end)]
        dates = sum(map(looks_like_a_date, ends))
        units = {usual_unit(figure.unit) for end in ends if (figure := figure_of(end)) and figure.unit}
        share = len(self._ordered) / max(len(texts), 1)
        if self._has_joined_codes() or (self.is_result and any(unquoted(text) != text for text in texts)):
            return TEXT
        if self.is_result:  # a price is more likely than a code, and a stray word among prices is a slip
            is_ordered = share >= 0.5 and not any(
                text.isdigit() and text not in self._ordered for text in texts
            )
        elif has_bands:
            is_ordered = share >= 0.5 or any(map(_has_sign, self._ordered))
        else:
            is_ordered = share == 1 and len(units) <= 1
        if not is_ordered:
            return TEXT
        return DATE if 2 * dates > sum(1 for _ in self._ends()) else NUMBER

    def _has_joined_codes(self) -> bool:
        """Codes such as 100-2001 look like bands. But many bands would not run backwards, or all overlap."""
        pairs = sorted((int(m[1]), int(m[2])) for text in self._texts if (m := _two_figures(text)))
        odd = sum(high < low or low < before for (_, before), (low, high) in pairwise(pairs))
        return len(pairs) > MOST_OFFERED and 2 * odd > len(pairs)

    def _survey(self) -> None:
        for text, read in self._ordered.items():
            if text in self._typed:
                self.unit = self.unit or self._typed[text][1] * (not self.declared)
                continue
            for end in (end for bounds in read for _, end in bounds if not _is_whole(end)):
                self._conventions.dates.survey([end])
                if isinstance(self._kind, Number) and (figure := figure_of(end)):
                    self.unit = self.unit or figure.unit * (not self.declared)
                    if figure.mark and (self.is_result or not _may_be_a_list(text)):
                        self._conventions.shown.add(figure.mark)

    def variable(self) -> Variable:
        """Once every cell has been read."""
        kind = self._kind
        if kind == TEXT and 0 < len(self._values) <= MOST_OFFERED:
            kind = OneOf(tuple(self._values), open=not self.is_result)
        return Variable(Role.OUTPUT if self.is_result else Role.INPUT, self.name, kind, self.unit)

    def result(self, text: str) -> Is:
        if text in ANYTHING:
            raise FactError(
                "This row has no result. Give it one, merge the cell with the one above, or remove the row."
            )
        if self._kind.ordered:
            return Is(self.name, _spelled(self._constant(text, is_alone=True)))
        if text.startswith("=") and len(text) > 1:
            raise refuse(text, "looks like a formula, and a result is a value. For a text, put it in quotes.")
        return Is(self.name, self._value(unquoted(text), unquoted(text) != text))

    def condition(self, text: str) -> Condition:
        if text in ANYTHING:
            return ALWAYS
        if text.lower() in WORDS_FOR_ANYTHING and not self._kind.spellings.find(text):
            if self._kind != TEXT:
                return ALWAYS
            if len(self._texts) <= MOST_OFFERED or not text.isupper():
                raise refuse(text, "may be a value, or stand for anything. Put it in quotes, or write '-'.")
        is_negated, rest = negated(text)
        if self._kind.ordered:
            found = self._bands(text)
        else:
            if not is_negated and text[:4].lower() == "not " and not self._kind.spellings.find(text):
                is_negated, rest = True, self._after_not(text)
            found = self._one_of(rest)
        return unless(found) if is_negated else found

    def _after_not(self, text: str) -> str:
        """`not UK` excludes a value that the column has. But `not applicable` may be a value."""
        listed = self._kind.choices or self._plain_values
        if text[0] == "n" and all(quoted or item in listed for item, quoted in items_in(text[4:])):
            if not self.declared:
                self.notes.append(f"In '{self.name}', '{text}' is read as anything but {text[4:]}.")
            return text[4:]
        raise refuse(text, f"may be a value, or exclude one. Put it in quotes, or write 'not({text[4:]})'.")

    @cached_property
    def _plain_values(self) -> set[str]:
        return {item for text in self._texts for item, _ in items_in(text)}

    def _one_of(self, text: str) -> Condition:
        if _is_word(text) or self._kind.spellings.find(text):
            return Is(self.name, self._value(text))
        if _has_sign(text):
            raise refuse(text, "is not a comparison of a number or a date. For a text, put it in quotes.")
        items = items_in(text.removeprefix("="))
        for item in (item for item, quoted in items if not quoted):
            if " or " in item and not self._plain_values.isdisjoint(item.split(" or ")):
                raise refuse(
                    text, "may be one value, or a list. Put it in quotes, or part the values with commas."
                )
            if item.endswith("*") and not self._kind.choices:
                raise refuse(text, "may be a pattern, and those are not read. For a value, put it in quotes.")
        values = tuple(dict.fromkeys(self._value(*item) for item in items))
        if not values or "" in values:
            raise refuse(text, "has no value. For anything, write '-'.")
        return Is(self.name, values[0]) if len(values) == 1 else In(self.name, values)

    def _value(self, text: str, is_quoted: bool = False) -> str:
        if self._kind == YES_NO and text.lower() in TRUTHS:
            return YES if TRUTHS[text.lower()] else NO
        if self._kind.choices:
            if found := self._kind.spellings.find(text):
                return found
            raise refuse(text, f"is not a value of '{self.name}', which has: {listing(self._kind.choices)}.")
        # Codes keep their case. A few words that differ only in theirs are one value, as they are in `learn`.
        if is_quoted or self.declared or len(self._texts) > MOST_OFFERED:
            self._values[text] = None
            return text
        first = self._spellings.setdefault(
            folded(text), tidy if (tidy := tidied(text)) in self._plain_values else text
        )
        if len(tidied(text)) <= 2 and tidied(text) != tidied(first):
            raise refuse(text, f"may be '{first}', or another code. Spell them alike, or put it in quotes.")
        self._values[first] = None
        if first != text:
            self.notes.append(f"In '{self.name}', '{text}' is read as '{first}'.")
        return first

    def _bands(self, text: str) -> Condition:
        if text not in self._ordered:
            raise refuse(
                text, f"is not a {self._kind.name}, a comparison or a band, which '{self.name}' needs."
            )
        read, mark = self._ordered[text], self._conventions.mark
        if len(read) == 1 and text not in self._typed and _may_be_a_list(listed := negated(text)[1]):
            figure = figure_of(listed)
            if not mark or (figure and figure.mark not in (None, mark)):
                advice = "For a list, put a space after each comma. For a number, add --decimal."
                raise refuse(text, f"may be a list, or one number. {advice}")
        values, bands = [], []
        for bounds in read:
            ends = [self._constant(end, is_alone=len(bounds) == 1) for _, end in bounds]
            if ends != sorted(ends):
                raise refuse(text, "is a band that ends below its start. For a code, put it in quotes.")
            if bounds[0].sign == "=":
                values.append(_spelled(ends[0]))
            else:
                signs = (sign for sign, _ in bounds)
                bands.append(
                    all_of(Comparison(Name(self.name), *pair) for pair in zip(signs, ends, strict=True))
                )
        exact = (
            [Is(self.name, values[0]) if len(values) == 1 else In(self.name, tuple(values))] if values else []
        )
        return any_of([*exact, *bands]) if bands else exact[0]

    def _constant(self, text: str, is_alone: bool) -> Decimal | datetime.date:
        if isinstance(self._kind, Date):
            return self._conventions.dates.read(text)
        if text not in self._typed and not _is_whole(text) and looks_like_a_date(text):
            raise refuse(
                text, "is a date among numbers. A spreadsheet may have made it of a band such as 1-5."
            )
        amount, unit = self._typed.get(text) or (
            (Decimal(text), "") if _is_whole(text) else self._conventions.amount(text)
        )
        if not unit and amount and is_alone and usual_unit(self.unit) == "%" and not self.declared:
            raise refuse(text, "stands among percentages. Write it with its % sign.")
        if unit and not self.unit and unit == "%":
            raise refuse(text, f"may be {amount} or {amount / 100}. Declare '{self.name}' with unit \"%\".")
        found = amount if not self.unit and is_known_unit(unit) else converted(amount, unit, self.unit)
        if found is None:
            raise refuse(text, f"is not in the unit of its column, which is {self.unit or 'none'}.")
        return found


def _spelled(constant: Decimal | datetime.date) -> str:
    return spell_number(constant) if isinstance(constant, Decimal) else constant.isoformat()
