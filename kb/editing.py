"""What an editor asks of a rule file, in offsets and plain text. The file need not load."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from neurules.kb.analysis.lists import member_key, with_homes
from neurules.kb.analysis.resolving import resolved
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import COUNT, EVERY, SOME, SUM, TEXT_TESTS, TODAY
from neurules.kb.errors import Place, Source
from neurules.kb.functions import BUILT_IN, FUNCTIONS
from neurules.kb.loading import Reader, gather, gather_in_context
from neurules.kb.spelling import STRING, home_of, quoted, short, spell_name, spell_value
from neurules.kb.statements import Definition, Statement, Variable
from neurules.kb.syntax.mentions import CALL, Mention, locate, mentions, owners, totalled
from neurules.kb.syntax.parser import DECLARING, expected_at, tokens_of
from neurules.kb.syntax.printer import print_statement

_CLOSED_STRINGS = re.compile(STRING)
_WORD_AT_END = re.compile(r'(?:"[^"]*|[^\s,:()\[\]<>=*+"]*)$')


class Completion(NamedTuple):
    text: str
    kind: str  # "name", "value", "function" or "keyword"
    detail: str = ""


class Document:
    """`read` opens included files, so that an editor's unsaved text counts."""

    def __init__(self, source: Source, read: Reader) -> None:
        self.source, self._read = source, read
        self.parsed = gather_in_context(source, read)

    @cached_property
    def is_part(self) -> bool:
        """Whether it is read as a part of a file that includes it."""
        return len(self.parsed.statements) > len(gather(self.source, self._read).statements)

    @cached_property
    def base(self) -> KnowledgeBase:
        """The statements that parse, unchecked."""
        return KnowledgeBase(resolved(self.parsed.statements, self.parsed.broken_names)[0])

    @cached_property
    def declared(self) -> dict[str, Statement]:
        """Variables and functions, as mentions name them."""
        return {**{d.name + CALL: d for d in self.base.all(Definition)}, **self.base.declarations}

    def _mentions(self, statement: Statement, home: str) -> Iterator[Mention]:
        """With the full names of members' variables."""
        for mention in mentions(statement):
            yield mention._replace(variable=self._full(mention.variable, mention.over, home))

    def _full(self, name: str, *homes: str) -> str:
        declarations = self.base.declarations
        key = None if name in declarations else member_key(name, self.base.lists)
        known = (
            declarations.get(f"{home}.{key[2] if key else name}") for home in (key[:1] if key else homes)
        )
        return next((declared.name for declared in known if declared and home_of(declared.name)), name)

    def shown_in_texts(self, variable: str) -> Iterator[Place]:
        """Where `{name}` in a question, advice or reason stands for a variable."""
        placeholder = f"{{{short(variable)}}}"
        for home, statement in with_homes(self.parsed.statements):
            source, start, end = statement.place
            if (
                source.text.find(placeholder, start, end) >= 0
                and self._full(short(variable), home) == variable
            ):
                texts = (
                    t
                    for word, t in pairwise(tokens_of(statement.place))
                    if word.type not in ("UNIT", "CAPTION", "TEST")
                )
                for token in (token for token in texts if token.type == "STRING"):
                    for match in re.compile(re.escape(placeholder)).finditer(
                        source.text, token.start, token.end
                    ):
                        yield Place(source, match.start() + 1, match.end() - 1)

    def mention_at(self, offset: int) -> Mention | None:
        for home, statement in with_homes(self.parsed.statements):
            source, start, end = statement.place
            if source is self.source and start <= offset <= end:
                return next(
                    (m for m in self._mentions(statement, home) if m.place.start <= offset <= m.place.end),
                    None,
                )
        return None

    def definition(self, mention: Mention) -> Place | None:
        declared = self.declared.get(mention.variable)
        listed = isinstance(declared, Variable) and mention.value in declared.choices
        return locate(declared, mention.variable, mention.value if listed else None) if declared else None

    def hover(self, mention: Mention) -> str | None:
        """The declaration, and where it is concluded."""
        declared = self.declared.get(mention.variable)
        if declared is None:
            name = mention.variable.removesuffix(CALL)
            if name != mention.variable and name in FUNCTIONS:
                return f"{mention.variable} takes {FUNCTIONS[name].takes}"
            return "today: the date of the case" if mention.variable == TODAY else None
        concluding = [
            rule.name or f"line {rule.place.line}"
            for subject in self.base.graph.subjects(mention.variable)
            for rule, conclusion in self.base.graph.rules.get(subject, ())
            if mention.value in (None, getattr(conclusion, "value", None))
        ]
        note = f"\n# concluded by {', '.join(concluding[:20])}{', ...' * (len(concluding) > 20)}"
        return print_statement(declared) + note * bool(concluding)

    def uses(self, variable: str, value: str | None) -> Iterator[Place]:
        word = short(variable).removesuffix(CALL) if value is None else value
        plain = word.isascii() and quoted(word)[1:-1] == word
        for home, statement in with_homes(self.parsed.statements):
            source, start, end = statement.place
            if not plain or any(source.text.find(part, start, end) >= 0 for part in (word, "\\")):
                found = self._mentions(statement, home)
                yield from (m.place for m in found if (m.variable, m.value) == (variable, value))

    def _home_at(self, offset: int) -> str:
        """The list that is open at a place in this file."""
        earlier = [
            s for s in self.parsed.statements if s.place.source is self.source and s.place.end <= offset
        ]
        return [*with_homes([*earlier, Statement()])][-1][0]

    def completions(self, offset: int) -> tuple[int, list[Completion]]:
        """Where the word being typed starts, and what may stand there."""
        line = self.source.text[self.source.text.rfind("\n", 0, offset) + 1 : offset]
        code = _CLOSED_STRINGS.sub(lambda text: " " * len(text[0]), line)
        typed = _WORD_AT_END.search(code)
        if typed is None or "#" in code.partition('"')[0]:
            return offset, []
        start = offset - len(typed[0])
        tokens, expected = expected_at(self.source, start)
        found, homes = [], [["", *totalled(tokens)][-1], self._home_at(start)]
        if "VALUE" in expected and tokens:
            *_, owner = owners(tokens)
            choices = getattr(self.base.declarations.get(self._full(owner or "", *homes)), "choices", ())
            found += [Completion(spell_value(value), "value", f"a value of {owner}") for value in choices]
        if "NAME" in expected and tokens and tokens[-1].type not in DECLARING:
            for name, declared in self.base.declarations.items():
                if home_of(name) in ("", next(filter(None, homes), "")):
                    found.append(
                        Completion(spell_name(name), "name", print_statement(declared).partition("\n")[0])
                    )
        if "NAME" in expected and "-" in expected:
            own = (definition.name for definition in self.base.all(Definition))
            functions = *own, *(name for name in BUILT_IN if "not" in expected or name not in TEXT_TESTS)
            totals = [COUNT, SUM, *(SOME, EVERY) * ("not" in expected)] * bool(self.base.lists)
            found += [Completion(f"{name}(", "function") for name in (*functions, *totals)]
            found.append(Completion(TODAY, "name", "the date of the case"))
        found += [Completion(word, "keyword") for word in sorted(expected) if word[0].islower()]
        return start, found
