"""How names, values, texts and constants are spelled, for reading and for writing."""

from __future__ import annotations

import datetime
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

MOST_DIGITS = 40
LARGEST_EXPONENT = 300
LARGEST_WHOLE = 2**53 - 1  # a float holds every whole number up to here, and the next one too
TOO_LONG = "A whole number this long cannot be held exactly. If it is a code, declare its variable 'text'."

# Letters of any script, digits, `_` and combining marks. `re` has no class for the marks, so this
# lists their main blocks: the Latin accents, and everything from Cyrillic to the scripts of India.
_LETTER = r"[\w\u0300-\u036f\u0483-\u1fff\u200c\u200d\u20d0-\u20ff\u3099\u309a\ufe00-\ufe2f]"
NAME = rf"(?![0-9]){_LETTER}++(?:-{_LETTER}++)*+"
VALUE = rf"[+-]?\.?{_LETTER}++(?:(?:[-.]|(?<=[0-9][eE])\+){_LETTER}++)*+"
NUMBER = r"[+-]?(?:[0-9]++(?:\.[0-9]++)?+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?+"
DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
ADDRESS = rf"{NAME}(?:\.[0-9]++\.{NAME})?"  # a name, or one like `person.2.age`
STRING = r'"(?:[^"\\\n]|\\.)*+"'

is_name = re.compile(NAME).fullmatch
_is_address = re.compile(ADDRESS).fullmatch
is_value = re.compile(VALUE).fullmatch
is_number = re.compile(NUMBER).fullmatch
is_date = re.compile(DATE).fullmatch

_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}
_ESCAPED = {character: "\\" + letter for letter, character in _ESCAPES.items()}
_ESCAPE = re.compile(r'\\(?:u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|([nrt"\\]))')
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff]')


class MemberName(str):
    """The full name of what each member of a list has, as in `person.age`. Rules spell it `age`."""

    home: str
    short: str

    def __new__(cls, home: str, short: str) -> MemberName:
        name = super().__new__(cls, f"{home}.{short}")
        name.home, name.short = home, short
        return name

    def __reduce__(self) -> tuple[object, ...]:
        return MemberName, (self.home, self.short)


def home_of(name: str) -> str:
    """The list that a declared name belongs to. Empty for one of the case."""
    return name.home if type(name) is MemberName else ""


def short(name: str) -> str:
    return name.short if type(name) is MemberName else name


def numbered(name: str, number: int) -> str:
    """A declared name as one member has it, counted from 1: `person.2.age`."""
    return f"{name.home}.{number}.{name.short}" if type(name) is MemberName and number else name


def composed(text: str) -> str:
    """One spelling for a letter and its accent, which macOS and some keyboards send apart."""
    return unicodedata.normalize("NFC", text)


def is_too_long(number: int | Decimal) -> bool:
    """Whether this is a whole number that a float would confuse with its neighbours. 1e20 is not."""
    return not -LARGEST_WHOLE <= number <= LARGEST_WHOLE and Decimal(f"{Decimal(number):.14e}") != number


def quoted(text: str) -> str:
    return '"' + _NEEDS_ESCAPE.sub(lambda m: _ESCAPED.get(m[0]) or f"\\u{ord(m[0]):04x}", text) + '"'


def unquoted(written: str) -> str:
    return _ESCAPE.sub(lambda m: chr(int(m[1], 16)) if m[1] else _ESCAPES[m[2]], written[1:-1])


def spell_name(name: str) -> str:
    name = short(name)
    return name if _is_address(name) and name != "not" else quoted(name)


def spell_value(value: str, *, in_table: bool = False) -> str:
    reserved = value == "unknown" or (in_table and value in ("in", "is", "isnot"))
    return value if is_value(value) and not reserved else quoted(value)


def spell_number(number: Decimal) -> str:
    return format(number, "f") if -7 < number.adjusted() < 16 else format(number, "e")


@lru_cache(maxsize=4096)
def read_number(text: str) -> Decimal:
    """Raises a `ValueError` whose text says what is wrong."""
    if not is_number(text):
        raise ValueError(f"'{text}' is not a number")
    digits, _, exponent = text.lower().partition("e")
    if len(digits) > MOST_DIGITS or len(exponent) > 5 or abs(Decimal(text).adjusted()) > LARGEST_EXPONENT:
        raise ValueError(
            f"A number may have {MOST_DIGITS} digits and an exponent of {LARGEST_EXPONENT} at most"
        )
    return Decimal(text)


def read_date(text: str) -> datetime.date:
    """Raises a `ValueError` whose text says what is wrong."""
    if not is_date(text):
        raise ValueError(f"'{text}' is not a date written as year-month-day, like 2026-03-31")
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text} is not a day in the calendar") from None
