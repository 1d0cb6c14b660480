"""A knowledge base: statements that are known to fit together."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from neurules.kb.analysis.graph import DependencyGraph
from neurules.kb.analysis.lists import opens_list
from neurules.kb.analysis.resolving import resolved
from neurules.kb.analysis.typecheck import TypeCheck
from neurules.kb.analysis.validation import Validation
from neurules.kb.errors import Problem, RuleFileError
from neurules.kb.spelling import home_of, short
from neurules.kb.statements import (
    AnyRule,
    Comment,
    CostTable,
    DecisionTable,
    Declaration,
    ModelRule,
    Role,
    Statement,
    Title,
    Variable,
)
from neurules.kb.types import TEXT

S = TypeVar("S", bound=Statement)


def _without_repeated_inputs(statements: Iterable[Statement]) -> Iterator[Statement]:
    """Files that were learned apart may each declare an input, if they do it alike."""
    firsts: dict[str, Variable] = {}
    for one in statements:
        is_input = type(one) is Variable and one.role is Role.INPUT and not opens_list(one)
        first = firsts.setdefault(one.name, one) if is_input else one  # type: ignore[attr-defined, arg-type]
        if first.place.source is one.place.source or first != one:
            yield one


class KnowledgeBase:
    """Make one with `of`, or with the functions of `loading`. `rules` has a rule for each table row too."""

    def __init__(self, statements: Iterable[Statement]) -> None:
        self.statements = tuple(statement for statement in statements if type(statement) is not Comment)
        self.declarations: dict[str, Declaration] = {}
        rules: list[AnyRule] = []
        for statement in self.statements:
            if isinstance(statement, AnyRule):
                rules.append(statement)
            elif isinstance(statement, Declaration):
                self.declarations.setdefault(statement.name, statement)
            elif isinstance(statement, DecisionTable):
                rules += statement.rules()
        self.rules = tuple(rules)
        self.cost_tables = self.all(CostTable)
        self.graph = DependencyGraph(self.declarations, self.rules, self.cost_tables)

    @classmethod
    def of(
        cls, statements: Iterable[Statement], unparsed: Sequence[Problem] = (), excused: Collection[str] = ()
    ) -> KnowledgeBase:
        """Checks names, types and cycles, and raises a `RuleFileError` with all the faults and `unparsed`.

        `excused` names were declared by statements with syntax errors, so their uses are not reported.
        """
        statements, faults = resolved(statements, excused)
        base = cls(_without_repeated_inputs(statements))
        validation = Validation(base.statements, base.graph, excused)
        problems, base.types = [*unparsed, *(faults or validation.problems())], validation.types.finished()
        if problems:
            files = {name: rank for rank, name in enumerate(p.place.source.name for p in problems)}
            raise RuleFileError(sorted(problems, key=lambda p: (files[p.place.source.name], p.place.start)))
        return base

    @cached_property
    def types(self) -> TypeCheck:
        """The type of every name and formula."""
        types = TypeCheck(self.graph)
        for let in types.lets():
            types.let(let)
        return types.finished()

    def all(self, kind: type[S]) -> list[S]:
        return [statement for statement in self.statements if type(statement) is kind]

    def is_fixed(self, statement: Statement) -> bool:
        """Whether the author has marked it so, or a variable that it concludes."""
        concluded = (self.declarations[one.variable] for one in getattr(statement, "conclusions", ()))
        return statement.fixed or any(declared.fixed for declared in concluded)

    @cached_property
    def title(self) -> str:
        return next((title.text for title in self.all(Title)), "")

    @cached_property
    def lists(self) -> dict[str, Variable]:
        return {name: declared for name, declared in self.declarations.items() if opens_list(declared)}

    @cached_property
    def naming(self) -> dict[str, str]:
        """The input that names the members of a list: a text called `name`, or else one marked `first`."""
        texts = [v for v in self.all(Variable) if home_of(v.name) and v.role is Role.INPUT and v.type == TEXT]
        fitting = [v for v in texts if short(v.name) == "name"] + [v for v in texts if v.first]
        return {home_of(variable.name): variable.name for variable in reversed(fitting)}

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        """Those of the case itself."""
        return self.outputs_of("")

    def outputs_of(self, home: str) -> tuple[str, ...]:
        """Those that each member of a list has."""
        named = self.declarations.items()
        return tuple(name for name, one in named if one.role is Role.OUTPUT and home_of(name) == home)

    @property
    def files(self) -> set[Path]:
        """The rule file, those that it includes, and its models."""
        models = {Path(rule.place.source.name).parent / rule.file for rule in self.all(ModelRule)}
        return models | set(map(Path, {statement.place.source.name for statement in self.statements}))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KnowledgeBase) and self.statements == other.statements

    def __hash__(self) -> int:
        return hash(self.statements)

    def __reduce__(self) -> tuple[object, ...]:
        return KnowledgeBase, (self.statements,)
