"""Reads a number as people write it, in a cell or an answer: `1.234,5`, `($1,200.00)`, `7 kg`, `1h 30m`."""

from __future__ import annotations

import datetime
import re
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

from neurules.kb.spelling import LARGEST_EXPONENT, MOST_DIGITS

PERCENT = "%"
SECONDS_IN = {"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}

# Each line has the usual name of a unit, and its other spellings.
_SPELLINGS = """
% percent pct per-cent
$ usd us$ dollar
€ eur euro
£ gbp
years year yr y
months month mo
weeks week wk w
days day d
hours hour hr h
minutes minute min
seconds second sec s
kg kilogram kilo
g gram
mg milligram
lb pound
km kilometre kilometer
m metre meter
cm centimetre centimeter
mm millimetre millimeter
in inch inche
ft foot feet
l litre liter
ml millilitre milliliter
°C °c c degc celsiu
°F °f f degf fahrenheit
"""
_UNITS = {word: line.split()[0] for line in _SPELLINGS.splitlines() for word in line.split()}

_PLAIN_SIGNS = str.maketrans(
    {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789+-.,%$()"}  # full-width
    | dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}", "-")
    | dict.fromkeys("\u00a0\u2009\u202f", " ")
    | {"\u2019": "'", "\u200e": "", "\u200f": ""}
)
_MONEY = "[$\u00a2-\u00a5\u20a0-\u20c0]"
_CURRENCIES = (
    "USD",
    "EUR",
    "GBP",
    "CHF",
    "CAD",
    "AUD",
    "NZD",
    "SEK",
    "NOK",
    "DKK",
    "PLN",
    "INR",
    "CNY",
    "ZAR",
)
_PREFIX = rf"[A-Z]{{0,3}}{_MONEY}|[A-Z]{{3}}(?= )|%"
_SUFFIX = rf"[A-Z]{{0,3}}{_MONEY}|[%‰]|(?:[^\W\d_]|°)(?:[^\W\d_]|[°/]){{0,11}}[23]?\.?"
_amount = re.compile(
    rf"(?P<minus>[+-]?) ?(?P<prefix>{_PREFIX})? ?(?P<inner>[+-]?)(?P<open>\()?"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?P<exponent>[eE][+-]?[0-9]{1,4})?"
    rf"(?(open)\))(?P<trailing>-?) ?(?P<suffix>{_SUFFIX})?"
).fullmatch
_clock = re.compile(r"(?:([0-9]+) days?,? )?([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)").fullmatch
_DURATION_PART = r"([0-9]+(?:\.[0-9]+)?) ?([a-z]+),? ?"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


def _digits(decimal: str, group: str) -> re.Pattern[str]:
    indian = rf"(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:[ '][0-9]{{3}})+|{indian})"
    return re.compile(rf"(?:[0-9]+|{grouped})(?:{decimal}[0-9]*)?|{decimal}[0-9]+")


_WITH_POINT, _WITH_COMMA = _digits(r"\.", ","), _digits(",", r"\.")
_FROM_POINT, _FROM_COMMA = str.maketrans("", "", ",' "), str.maketrans(",", ".", ".' ")


class Figure(NamedTuple):
    """What a text comes to with each decimal mark that it fits, and the unit written with it."""

    point: Decimal | None
    comma: Decimal | None
    unit: str = ""

    @property
    def mark(self) -> DecimalMark | None:
        """The only mark that it can be read with."""
        return DecimalMark.COMMA if self.point is None else DecimalMark.POINT if self.comma is None else None

    @property
    def reads_two_ways(self) -> bool:
        return self.mark is None and self.point != self.comma

    def amount(self, preferred: DecimalMark) -> Decimal:
        found = self.point if (self.mark or preferred) is DecimalMark.POINT else self.comma
        assert found is not None
        return found

    def ways(self) -> str:
        return " or ".join(f"{one:f}" for one in sorted(map(self.amount, DecimalMark), key=abs, reverse=True))


def usual_unit(unit: str) -> str:
    """One name for all the spellings of a unit."""
    word = unit.strip().casefold().removesuffix(".").replace(" ", "-")
    if word.startswith(("%", "percent")):
        return PERCENT
    singular = word.removesuffix("s") if len(word) > 2 else word
    return _UNITS.get(word) or _UNITS.get(singular) or singular


def money_in(unit: str) -> tuple[str, str] | None:
    """What stands before and after an amount of money: `$` and ` a month`, or nothing and ` CHF`."""
    if match := re.fullmatch(rf"([A-Z]{{0,3}}{_MONEY})(.*)", unit.strip()):
        return match[1], match[2]
    return ("", f" {unit}") if unit[:3] in _CURRENCIES and not unit[3:4].isalpha() else None


def is_known_unit(text: str) -> bool:
    return usual_unit(text) in _UNITS


def converted(amount: Decimal, unit: str, wanted: str) -> Decimal | None:
    """An amount in the declared unit. Only lengths of time are converted. None for any other unit."""
    if not unit or (written := usual_unit(unit)) == (declared := usual_unit(wanted)):
        return amount
    if written in SECONDS_IN and declared in SECONDS_IN:
        return amount * SECONDS_IN[written] / SECONDS_IN[declared]
    return None


def figure_in(text: str, unit: str = "") -> Figure | None:
    """None if the text is no number. The declared `unit` is accepted however it is spelled."""
    text = text.translate(_PLAIN_SIGNS).strip()
    if len(text) > 2 * MOST_DIGITS + len(unit):
        return None
    negated = text.startswith("(") and text.endswith(")")  # as accountants write a loss
    text = text[1:-1].strip() if negated else text
    match = _amount(text)
    if unit and not (
        match and converted(Decimal(0), match["prefix"] or match["suffix"] or "", unit) is not None
    ):
        match = (
            _amount(re.sub(f"(?i)^([+-]?){re.escape(unit)}|{re.escape(unit)}$", r"\1", text).strip()) or match
        )
    if not match:
        return None if negated else _duration(text)
    signs = "".join(match.group("minus", "inner", "trailing")) + "-" * (negated + bool(match["open"]))
    units = [written for written in match.group("prefix", "suffix") if written]
    digits, exponent = match["digits"], match["exponent"] or ""
    if (
        len(signs) > 1
        or len(set(map(usual_unit, units))) > 1
        or abs(int(exponent[1:] or 0)) > LARGEST_EXPONENT
    ):
        return None
    point, comma = (
        Decimal(signs + digits.translate(plain) + exponent) if pattern.fullmatch(digits) else None
        for pattern, plain in ((_WITH_POINT, _FROM_POINT), (_WITH_COMMA, _FROM_COMMA))
    )
    if (
        point is not None and "," in digits and (match["prefix"] or unit[:1]) in ("$", "£")
    ):  # nobody writes $1,234 for $1.23
        comma = None
    return None if point is None and comma is None else Figure(point, comma, "".join(units[:1]))


def figure_of_duration(duration: datetime.timedelta) -> Figure:
    seconds = Decimal(duration // datetime.timedelta(microseconds=1)) / 10**6
    return Figure(seconds, seconds, "seconds")


def _duration(text: str) -> Figure | None:
    """`1:30:00`, `2 days 01:30:00`, `1h 30m` or `PT1H30M`. `1:30` could be hours or minutes."""
    if clock := _clock(text):
        parts = list(zip(clock.groups("0"), ("days", "hours", "minutes", "seconds"), strict=True))
    else:
        if iso := re.fullmatch(r"P([0-9]+[WD])?(?:T([0-9.HMS]+))?", text):
            text = "".join(iso.groups(""))
        if not re.fullmatch(f"(?:{_DURATION_PART})+", text := text.lower()):
            return None
        parts = [(n, "minutes" if u == "m" else usual_unit(u)) for n, u in re.findall(_DURATION_PART, text)]
    if any(unit not in SECONDS_IN for _, unit in parts):
        return None
    seconds = sum((Decimal(number) * SECONDS_IN[unit] for number, unit in parts), Decimal(0))
    return Figure(seconds, seconds, "seconds")
