"""What an editor asks of a rule file, in offsets and plain text. The file need not load."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from neurules.engine.checks.findings import find_faults
from neurules.engine.system import System
from neurules.kb.base import KnowledgeBase
from neurules.kb.conditions import TEXT_TESTS, TODAY
from neurules.kb.errors import Place, Problem, RuleFileError, Source
from neurules.kb.functions import BUILT_IN, FUNCTIONS
from neurules.kb.loading import Reader, checked, gather
from neurules.kb.spelling import STRING, quoted, spell_name, spell_value
from neurules.kb.statements import Definition, Statement, Variable
from neurules.kb.syntax.mentions import CALL, Mention, locate, mentions, owners
from neurules.kb.syntax.parser import DECLARING, expected_at
from neurules.kb.syntax.printer import print_statement
from neurules.loading import open_model

_CLOSED_STRINGS = re.compile(STRING)
_WORD_AT_END = re.compile(r'(?:"[^"]*|[^\s,:()\[\]<>=*+"]*)$')


class Completion(NamedTuple):
    text: str
    kind: str  # "name", "value", "function" or "keyword"
    detail: str = ""


class Document:
    """`read` opens included files, so that an editor's unsaved text counts."""

    def __init__(self, source: Source, read: Reader) -> None:
        self.source = source
        self.parsed = gather(source, read)

    @cached_property
    def base(self) -> KnowledgeBase:
        """The statements that parse, unchecked."""
        return KnowledgeBase(self.parsed.statements)

    @cached_property
    def declared(self) -> dict[str, Statement]:
        """Variables and functions, as mentions name them."""
        return {**{d.name + CALL: d for d in self.base.all(Definition)}, **self.base.declarations}

    def problems(self) -> tuple[list[Problem], bool]:
        """The faults, and whether they stop the file from loading."""
        try:
            return find_faults(System(checked(self.parsed), open_model)), False
        except RuleFileError as error:
            return list(error.problems), True

    def mention_at(self, offset: int) -> Mention | None:
        for statement in self.parsed.statements:
            source, start, end = statement.place
            if source is self.source and start <= offset <= end:
                return next((m for m in mentions(statement) if m.place.start <= offset <= m.place.end), None)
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
        word = variable.removesuffix(CALL) if value is None else value
        plain = word.isascii() and quoted(word)[1:-1] == word
        for statement in self.parsed.statements:
            source, start, end = statement.place
            if not plain or any(source.text.find(part, start, end) >= 0 for part in (word, "\\")):
                yield from (
                    m.place for m in mentions(statement) if (m.variable, m.value) == (variable, value)
                )

    def completions(self, offset: int) -> tuple[int, list[Completion]]:
        """Where the word being typed starts, and what may stand there."""
        line = self.source.text[self.source.text.rfind("\n", 0, offset) + 1 : offset]
        code = _CLOSED_STRINGS.sub(lambda text: " " * len(text[0]), line)
        typed = _WORD_AT_END.search(code)
        if typed is None or "#" in code.partition('"')[0]:
            return offset, []
        start = offset - len(typed[0])
        tokens, expected = expected_at(self.source, start)
        found = []
        if "VALUE" in expected and tokens:
            *_, owner = owners(tokens)
            choices = getattr(self.base.declarations.get(owner or ""), "choices", ())
            found += [Completion(spell_value(value), "value", f"a value of {owner}") for value in choices]
        if "NAME" in expected and tokens and tokens[-1].type not in DECLARING:
            for name, declared in self.base.declarations.items():
                found.append(
                    Completion(spell_name(name), "name", print_statement(declared).partition("\n")[0])
                )
        if "NAME" in expected and "-" in expected:
            own = (definition.name for definition in self.base.all(Definition))
            functions = *own, *(name for name in BUILT_IN if "not" in expected or name not in TEXT_TESTS)
            found += [Completion(f"{name}(", "function") for name in functions]
            found.append(Completion(TODAY, "name", "the date of the case"))
        found += [Completion(word, "keyword") for word in sorted(expected) if word[0].islower()]
        return start, found
