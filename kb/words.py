"""Matches headings, cells and typed answers to the names and values of a base, however they were typed."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from neurules.kb.spelling import composed

MISSING = frozenset({"?", "na", "n/a", "#n/a", "<na>", "n.a.", "nan", "null", r"\n"})
"""What programs write for a missing value. These are unknown even where nothing is declared."""
MARKERS = frozenset({"?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"})
"""The same, just as they write it. Only these are unknown in a column of text, where Null may be a name."""
_UNKNOWN_WORDS = frozenset(
    {"unknown", "missing", "not known", "not available", "not recorded", "no data", "not sure", "unsure"}
    | {"don't know", "dont know", "do not know", "i don't know", "i dont know", "i do not know", "no idea"}
    | {"dunno", "idk", "skip", "", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
_GAPS = re.compile(r"(?<=\w)[\s_-]+(?=\w)")
_STRAYS = re.compile(r"[\0\xad\u200b\u200e\u200f\u2060\ufeff]|(?<=[^\W\d])\.\s*$")


def folded(text: str) -> str:
    """Without case or stray marks, and with one spelling for the gaps between words."""
    return _GAPS.sub(" ", tidied(text).casefold())


def tidied(text: str) -> str:
    """Without what does not show, a full stop after a word, or more than one space in a row."""
    return " ".join(_STRAYS.sub("", unicodedata.normalize("NFKC", text)).split())


class Spellings:
    """Finds the word that a text stands for: itself, or else the only one that folds alike."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words = set(words)

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        words = defaultdict(list)
        for word in self._words:
            words[folded(word)].append(word)
        return words

    def __contains__(self, text: object) -> bool:
        return text in self._words

    def find(self, text: str) -> str | None:
        if text in self._words:
            return text
        if (plain := composed(text.strip())) in self._words:
            return plain
        alike = self._folded.get(folded(text), ())
        return alike[0] if len(alike) == 1 else None


def means_unknown(text: str, *, may_be_a_value: bool = False) -> bool:
    """Whether a cell or an answer that is no declared value says "I don't know".

    Where the text `may_be_a_value` all the same, as for an `open` input, DK is Denmark.
    """
    word = " ".join(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").casefold().split())
    if word in MISSING or word.removesuffix(".") in _UNKNOWN_WORDS:
        return True
    return not may_be_a_value and (word in ("dk", "nat") or text.strip() == "None")
