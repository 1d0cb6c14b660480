"""Matches headings, cells and typed answers to the names and values of a base, however they were typed."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache

from neurules.kb.spelling import composed

_GAPS = re.compile(r"(?<=\w)[\s_-]+(?=\w)")


def folded(text: str) -> str:
    """Without case or stray spaces, and with one spelling for the gaps between words."""
    return _GAPS.sub(" ", unicodedata.normalize("NFKC", text).strip().casefold())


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

    def find(self, text: str) -> str | None:
        if text in self._words:
            return text
        if (plain := composed(text.strip())) in self._words:
            return plain
        alike = self._folded.get(folded(text), ())
        return alike[0] if len(alike) == 1 else None


@lru_cache(maxsize=256)
def spellings_of(values: tuple[str, ...]) -> Spellings:
    return Spellings(values)
