"""Reads text cells as dates, without guessing between day and month."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable

from neurules.kb.errors import FactError
from neurules.tables.options import DateOrder

_TIME = r"(?:[T ,]+\d{1,2}:\d\d.*)?"
_year_first = re.compile(rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_TIME}").fullmatch
_digits_only = re.compile(r"(\d{4})(\d\d)(\d\d)").fullmatch
_year_last = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{4}}|\d\d){_TIME}").fullmatch
_day_then_month = re.compile(
    rf"(?P<d>\d\d?)(?:st|nd|rd|th)?[-. ]+(?P<m>[a-z]{{3,}})[-., ]+(?P<y>\d{{4}}|\d\d){_TIME}", re.I
)
_month_then_day = re.compile(
    rf"(?P<m>[a-z]{{3,}})[. ]+(?P<d>\d\d?)(?:st|nd|rd|th)?[, ]+(?P<y>\d{{4}}|\d\d){_TIME}", re.I
)
_MONTHS = "january february march april may june july august september october november december"


def looks_like_a_date(text: str) -> bool:
    """For a column whose type is not declared. A version such as 1.2.10 is no date."""
    named = _day_then_month.fullmatch(text) or _month_then_day.fullmatch(text)
    has_month = named and any(month.startswith(named["m"].lower()) for month in _MONTHS.split())
    short = _year_last(text)
    is_version = short and short[2] == "." and len(short[1] + short[3] + short[4]) < 6
    return bool(has_month or _year_first(text) or (short and not is_version))


class DateReader:
    """Reads `03/04/2026` in the order that the user names, or that other dates in the file show."""

    def __init__(self, stated: DateOrder | None) -> None:
        self._stated = stated
        self._shown: set[DateOrder] = set()

    def survey(self, texts: Iterable[str | None]) -> None:
        for text in texts:
            if text and (match := _year_last(text.strip())):
                first, second = int(match[1]), int(match[3])
                if (first > 12) != (second > 12):
                    self._shown.add(DateOrder.DAY_FIRST if first > 12 else DateOrder.MONTH_FIRST)

    def read(self, text: str) -> datetime.date:
        if match := _year_first(text) or _digits_only(text):
            year, month, day = match[1], int(match[2]), int(match[3])
        elif match := _year_last(text):
            year, month, day = match[4], int(match[1]), int(match[3])
            if self._order(text, month, day, match[2]) is DateOrder.DAY_FIRST:
                month, day = day, month
        elif match := _day_then_month.fullmatch(text) or _month_then_day.fullmatch(text):
            months = [n for n, name in enumerate(_MONTHS.split(), 1) if name.startswith(match["m"].lower())]
            year, month, day = match["y"], sum(months), int(match["d"])
        else:
            raise FactError(f"'{text}' is not a date. Write it like 2026-03-31.")
        if len(year) < 4:
            raise FactError(f"'{text}' does not say its century. Write the year with four digits.")
        try:
            return datetime.date(int(year), month, day)
        except ValueError:
            raise FactError(f"'{text}' is not a day in the calendar.") from None

    def _order(self, text: str, first: int, second: int, mark: str) -> DateOrder:
        if self._stated:
            return self._stated
        if max(first, second) > 12 or first == second:
            return DateOrder.DAY_FIRST if first > 12 else DateOrder.MONTH_FIRST
        if len(self._shown) == 1:
            return next(iter(self._shown))
        if mark == "." and not self._shown:  # nobody who writes dots puts the month first
            return DateOrder.DAY_FIRST
        raise FactError(
            f"'{text}' may have the day or the month first. Say which with --dates dmy or --dates mdy."
        )
