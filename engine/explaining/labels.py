"""Variables, values, members and the author's texts, as a person reads them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from neurules.engine.explaining.wording import amount, stretch, value_text
from neurules.engine.plan.compiler import Plan
from neurules.kb.spelling import composed, home_of, numbered, short
from neurules.kb.statements import Declaration

NOT_KNOWN = "(not known)"
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class Labels:
    """Names are declared ones, with the member's `number` beside them. `value_of` takes `person.2.age`."""

    def __init__(self, plan: Plan, value_of: Callable[[str], Any]) -> None:
        self._plan, self._declarations, self._value_of = plan, plan.declarations, value_of

    def member(self, home: str, number: int) -> str:
        """'Ann', or else 'person 2'."""
        naming = self._plan.base.naming.get(home)
        name = naming and self._value_of(numbered(naming, number))
        return name or f"{self._declarations[home].label or home} {number}"

    def name(self, name: str, number: int = 0) -> str:
        declared = self._declarations[name]
        if not (number and (home := home_of(declared.name))):
            return declared.label or short(declared.name)
        member = self.member(home, number)
        if declared.label or member != f"{home} {number}":
            return f"{declared.label or short(declared.name)} ({member})"
        return numbered(declared.name, number)

    def value(self, name: str, value: Any, *, exactly: bool = False) -> str:
        """With its unit. Money is rounded to the cent, unless it is wanted `exactly`."""
        declared = self._declarations[name]
        labels: dict[str, str] = dict(getattr(declared, "labels", ()))
        if isinstance(value, frozenset):
            return ", ".join(labels.get(one, one) for one in sorted(value)) or "none"
        if isinstance(value, int | float) and not isinstance(value, bool):
            return amount(value, declared.unit, exactly)
        return labels.get(text := value_text(value), text)

    def in_a_sentence(self, name: str, value: Any, *, exactly: bool = False) -> str:
        """A value, with a label of several words set apart by quotes."""
        words = self.value(name, value, exactly=exactly)
        is_label = isinstance(value, str | bool) and words != value_text(value)
        return f'"{words}"' if is_label and " " in words else words

    def span(self, name: str, span: tuple[Any, Any], *, exactly: bool = False) -> str:
        return stretch(*span, unit=self._declarations[name].unit, exactly=exactly)

    def filled(self, text: str, home: str = "", number: int = 0) -> str:
        """A text with the value of each declared `{name}` put in. Other braces stay."""

        def put(match: re.Match[str]) -> str:
            if not (declared := self._meant(match[1], home)):
                return match[0]
            name = declared.name
            if number and name in (home, self._plan.base.naming.get(home)):
                return self.member(home, number)
            if name in self._plan.base.lists:
                members = self._value_of(name)
                return NOT_KNOWN if members is None else str(len(members))
            value = None if home_of(name) and not number else self._value_of(numbered(name, number))
            return NOT_KNOWN if value is None else self.value(name, value)

        return _PLACEHOLDER.sub(put, text) if "{" in text else text

    def shown_in(self, text: str, home: str) -> Iterator[Declaration]:
        return filter(None, (self._meant(word, home) for word in _PLACEHOLDER.findall(text)))

    def _meant(self, word: str, home: str) -> Declaration | None:
        word = composed(word)
        declared = (home and self._declarations.get(f"{home}.{word}")) or self._declarations.get(word)
        return declared if declared and home_of(declared.name) in ("", home) else None
