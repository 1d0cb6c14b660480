"""The types of variables. Each knows how its values are written, checked, shown and stored."""

from __future__ import annotations

import datetime
import math
import sys
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Literal

from neurules.kb.conditions import TODAY, Constant
from neurules.kb.errors import FactError, did_you_mean, listing
from neurules.kb.figures import DecimalMark, converted, figure_in, usual_unit
from neurules.kb.spelling import (
    LARGEST_WHOLE,
    TOO_LONG,
    composed,
    is_number,
    is_too_long,
    read_date,
    read_number,
    spell_number,
    spell_value,
)
from neurules.kb.words import Spellings, means_unknown

YES, NO = "yes", "no"
TRUTHS = dict.fromkeys((YES, "y", "true", "t", "1", "1.0"), True)
TRUTHS |= dict.fromkeys((NO, "n", "false", "f", "0", "0.0"), False)
TRUTH_PAIRS = ({YES, NO}, {"y", "n"}, {"true", "false"}, {"t", "f"}, {"1", "0"})
SOMETHING_ELSE = "something else"
MOST_MEMBERS = 100_000  # of one list, in one case


class MisfitError(ValueError):
    """A value is not of a type. The text, which may be empty, is a hint."""


@dataclass(frozen=True)
class Type:
    name: ClassVar[str]
    column: ClassVar[Literal["text", "boolean", "float", "date", "list"]]  # in a table of results
    ordered: ClassVar[bool] = False
    several: ClassVar[bool] = False  # whether a variable has several of its values at once
    whole = False  # then nothing lies between 17 and 18
    ends_today = False  # whether its range depends on the date of the case

    @property
    def choices(self) -> tuple[str, ...]:
        """The named values, as rules spell them."""
        return ()

    @property
    def offered(self) -> tuple[str, ...]:
        """The choices, and for an `open` input one more, which stands for every unlisted value."""
        return self.choices

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.choices)

    def on(self, today: datetime.date) -> Type:
        """With the date of a case in the place of `today`."""
        return self

    def words(self) -> list[str]:
        """As a declaration prints it, in pieces between which a line may break."""
        return [self.name]

    def allowed(self) -> str:
        """For the message that refuses a fact."""
        return f"a {' '.join(self.words())}"

    def prompt(self, unit: str) -> str:
        """What to type, where there is no list to choose from."""
        return ""

    def literal(self, text: str) -> Any:
        """The constant that a rule spells so. Raises a `ValueError` that says what is wrong."""
        return text

    def parse(self, text: str, unit: str, today: datetime.date) -> Any:
        """What a person typed, for `accept`."""
        return text

    def accept(self, given: Any) -> Any:
        """A fact in its plain form, or None if it says "unknown". Raises a `MisfitError`."""
        raise NotImplementedError

    def decode(self, stored: Any) -> Any:
        """What a caller gets for the engine's form of a value. For a named value that is its place."""
        return self.offered[stored]

    def to_json(self, value: Any) -> Any:
        return value


@dataclass(frozen=True)
class YesNo(Type):
    name = "yes/no"
    column = "boolean"
    choices = (YES, NO)

    def allowed(self) -> str:
        return "yes or no"

    def accept(self, given: Any) -> bool:
        if (truth := TRUTHS.get(str(given).strip().lower())) is None:
            raise MisfitError
        return truth

    def decode(self, stored: Any) -> bool:
        return not stored


@dataclass(frozen=True)
class OneOf(Type):
    name = "one of"
    column: ClassVar[Literal["text", "list"]] = "text"
    values: tuple[str, ...]
    open: bool = False

    @property
    def choices(self) -> tuple[str, ...]:
        return self.values

    @cached_property
    def offered(self) -> tuple[str, ...]:
        other = SOMETHING_ELSE
        while self.open and other in self.values:
            other += " again"
        return (*self.values, other) if self.open else self.values

    def words(self) -> list[str]:
        *others, last = map(spell_value, self.values)
        return [self.name, *(f"{value}," for value in others), last]

    def allowed(self) -> str:
        return f"{self.name} {listing(self.values)}"

    def for_truth(self, text: str) -> str | None:
        """Where two values are a way to spell yes and no, such as `t` and `f`: the one that a text means."""
        if len(self.values) != 2 or {value.lower() for value in self.values} not in TRUTH_PAIRS:
            return None
        return next((v for v in self.values if TRUTHS[v.lower()] is TRUTHS.get(text.strip().lower())), None)

    def accept(self, given: Any) -> str | None:
        """An unlisted value of an `open` input comes back as its text."""
        text = _one_text(given)
        if text in self.spellings:
            return text
        if isinstance(given, bool):
            alike = [value for value in self.values if TRUTHS.get(value.lower()) == given]
        elif paired := self.for_truth(text):
            alike = [paired]
        else:
            numeric = isinstance(given, Real | Decimal) and is_number(text)
            alike = [v for v in self.values if numeric and is_number(v) and Decimal(v) == Decimal(text)]
        if len(alike) == 1:
            return alike[0]
        if not self.open:
            raise MisfitError(did_you_mean(text, self.values))
        # Neither `UK` nor `N/A` is another country, and taking it for one would make a wrong result certain.
        listed = self.spellings.find(text)
        return listed or (None if means_unknown(text, may_be_a_value=True) else text)


@dataclass(frozen=True)
class AnyOf(OneOf):
    """Each value is a yes or no of its own. `accept` takes one of them."""

    name = "any of"
    column = "list"
    several = True

    def to_json(self, value: Any) -> Any:
        return sorted(value) if isinstance(value, frozenset) else value


@dataclass(frozen=True)
class Text(Type):
    name = "text"
    column = "text"

    def prompt(self, unit: str) -> str:
        return "Any text. Between double quotes, a word such as unknown is text too"

    def parse(self, text: str, unit: str, today: datetime.date) -> Any:
        return text[1:-1] if len(text) > 2 and text[0] == text[-1] == '"' else text

    def accept(self, given: Any) -> str:
        return _one_text(given)

    def decode(self, stored: Any) -> Any:
        return stored


@dataclass(frozen=True)
class Ordered(Type):
    """A fact of such a type is held as a float."""

    ordered = True
    low: Any = None
    high: Any = None
    whole: bool = False

    def words(self) -> list[str]:
        ends = self._ends()
        return [self.name] + ["..".join(ends)] * any(ends)

    def _ends(self) -> list[str]:
        ends = self.low, self.high
        return [spell_number(end) if isinstance(end, Decimal) else str(end or "") for end in ends]

    def _range(self, least: str, most: str) -> str:
        low, high = self._ends()
        one_end = f", {least} {low}" if low else f", {most} {high}" if high else ""
        return f" from {low} to {high}" if low and high else one_end

    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value that a fact can have."""
        raise NotImplementedError

    def encode(self, value: Any) -> float:
        raise NotImplementedError


@dataclass(frozen=True)
class Number(Ordered):
    name = "number"
    column = "float"

    def words(self) -> list[str]:
        return ["whole " * self.whole + self.name, *super().words()[1:]]

    def prompt(self, unit: str) -> str:
        return f"A {self.words()[0]}{self._range('at least', 'at most')}" + f", in {unit}" * bool(unit)

    def literal(self, text: str) -> Decimal:
        return read_number(text)

    def parse(self, text: str, unit: str, today: datetime.date) -> Any:
        figure = figure_in(text, unit)
        if figure and figure.reads_two_ways and ("," in text or usual_unit(unit) == "€"):
            raise FactError(f"'{text}' may be {figure.ways()}. Type one of those.")
        amount = figure and converted(figure.amount(DecimalMark.POINT), figure.unit, unit)
        return text if amount is None else amount

    def accept(self, given: Any) -> int | float:
        given = Decimal(given.strip()) if isinstance(given, str) and is_number(given.strip()) else given
        if isinstance(given, bool) or not isinstance(given, Real | Decimal):
            raise MisfitError
        low, high = self.bounds()
        number = math.inf if isinstance(given, int) and given.bit_length() > 1023 else float(given)
        if not low <= number <= high or (self.whole and not number.is_integer()):
            raise MisfitError
        if abs(number) > LARGEST_WHOLE and (
            self.whole or (isinstance(given, int | Decimal) and is_too_long(given))
        ):
            raise MisfitError(TOO_LONG)
        return self.decode(number)

    def bounds(self) -> tuple[float, float]:
        most = sys.float_info.max
        return -most if self.low is None else float(self.low), most if self.high is None else float(self.high)

    def encode(self, value: Any) -> float:
        return float(value)

    def decode(self, stored: Any) -> int | float:
        return int(stored) if float(stored).is_integer() and abs(stored) <= LARGEST_WHOLE else float(stored)


@dataclass(frozen=True)
class Members(Number):
    """A list, which is held as the number of its members."""

    name = "list"
    whole: bool = True

    def words(self) -> list[str]:
        return Ordered.words(self)

    def allowed(self) -> str:
        low, high = self._ends()
        size = low if low == high else f"{low or 0} to {high}" if high else f"{low} or more"
        return f"a list of {size} members" if size else "a list of members"

    def prompt(self, unit: str) -> str:
        return f"A whole number{self._range('at least', 'at most')}"

    def accept(self, given: Any) -> int:
        if (count := super().accept(given)) > MOST_MEMBERS:
            raise MisfitError(f"A list may have {MOST_MEMBERS:,} members at most.")
        return int(count)

    def bounds(self) -> tuple[float, float]:
        return float(self.low or 0), super().bounds()[1]

    @property
    def fixed(self) -> int | None:
        """The number of members, if the range allows but one."""
        low, high = self.bounds()
        return int(low) if low == high else None


@dataclass(frozen=True)
class Date(Ordered):
    """An end of its range is a date, or `today`."""

    name = "date"
    column = "date"
    whole: bool = True

    @property
    def ends_today(self) -> bool:  # type: ignore[override]
        return TODAY in (self.low, self.high)

    def on(self, today: datetime.date) -> Date:
        low, high = (today if end == TODAY else end for end in (self.low, self.high))
        return Date(low, high)

    def allowed(self) -> str:
        return f"a date{self._range('no earlier than', 'no later than')}"

    def prompt(self, unit: str) -> str:
        return f"{self.allowed().capitalize()}, as year-month-day"

    def literal(self, text: str) -> datetime.date:
        return read_date(text)

    def parse(self, text: str, unit: str, today: datetime.date) -> Any:
        return {"today": today, "yesterday": today - datetime.timedelta(1)}.get(text.lower(), text)

    def accept(self, given: Any) -> datetime.date:
        try:
            day = self.encode(given if isinstance(given, datetime.date) else read_date(str(given).strip()))
        except ValueError as error:
            raise MisfitError(f"{error}.") from None
        low, high = self.bounds()
        if not low <= day <= high:
            raise MisfitError
        return self.decode(day)

    def bounds(self) -> tuple[float, float]:
        low, high = (end if end != TODAY else None for end in (self.low, self.high))
        return self.encode(low or datetime.date.min), self.encode(high or datetime.date.max)

    def encode(self, value: Any) -> float:
        return float(value.toordinal())

    def decode(self, stored: Any) -> datetime.date:
        return datetime.date.fromordinal(int(stored))

    def to_json(self, value: Any) -> Any:
        return value and value.isoformat()


YES_NO, NUMBER, DATE, TEXT = YesNo(), Number(), Date(), Text()


def type_of_constant(constant: Constant) -> Type:
    if isinstance(constant, Decimal):
        return Number(whole=constant == constant.to_integral())
    return TEXT if isinstance(constant, str) else DATE


def spelled(value: object) -> str:
    """The text that a value stands for: 2 and 2.0 are `2`, and True is `yes`."""
    if isinstance(value, bool):
        return YES if value else NO
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return composed(value.decode(errors="replace") if isinstance(value, bytes) else str(value))


def _one_text(given: Any) -> str:
    if isinstance(given, float) and abs(given) > LARGEST_WHOLE:
        raise MisfitError("A float has lost the last digits of a code this long. Give it as text.")
    if isinstance(given, Collection) and not isinstance(given, str | bytes):
        raise MisfitError("It takes one value.")
    return spelled(given)
