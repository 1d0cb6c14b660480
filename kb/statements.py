"""The statements of a rule file. Equal statements mean the same, wherever they were written."""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum

from neurules.kb.conditions import And, Condition, Expression, Is, IsUnknown
from neurules.kb.errors import NOWHERE, Place
from neurules.kb.types import OneOf, Type


class Role(StrEnum):
    INPUT = "input"
    DERIVED = "derived"
    OUTPUT = "output"


@dataclass(frozen=True, slots=True)
class Statement:
    """One `is_open` until loading has settled its functions, totals and `quoted_names`.

    The author has marked a `fixed` one as not to be revised.
    """

    fixed: bool = field(default=False, repr=False, kw_only=True)
    place: Place = field(default=NOWHERE, compare=False, repr=False, kw_only=True)
    is_open: bool = field(default=False, compare=False, repr=False, kw_only=True)
    quoted_names: tuple[str, ...] = field(default=(), compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Title(Statement):
    text: str


@dataclass(frozen=True, slots=True)
class Section(Statement):
    """Opens a section of the interview, which holds the inputs declared after it."""

    title: str


@dataclass(frozen=True, slots=True)
class Include(Statement):
    path: str


@dataclass(frozen=True, slots=True)
class Comment(Statement):
    """Lines of comment for the printer to write. The parser never gives one."""

    text: str


@dataclass(frozen=True, slots=True)
class Variable(Statement):
    """One of the type `Members` is an `each`, which opens a list."""

    role: Role
    name: str
    type: Type
    unit: str = ""
    default: str | None = None
    strict: bool = False
    first: bool = False
    cost: Decimal | None = None
    ask: str = ""
    help: str = ""
    advice: tuple[tuple[str, str], ...] = ()
    only_if: Condition | None = None
    label: str = ""
    labels: tuple[tuple[str, str], ...] = ()  # of values

    @property
    def choices(self) -> tuple[str, ...]:
        return self.type.choices

    @property
    def open(self) -> bool:
        return isinstance(self.type, OneOf) and self.type.open


@dataclass(frozen=True, slots=True)
class End(Statement):
    """Ends a list."""


@dataclass(frozen=True, slots=True)
class Let(Statement):
    name: str
    expression: Expression
    role: Role = Role.DERIVED
    unit: str = ""
    because: str = ""
    label: str = ""


@dataclass(frozen=True, slots=True)
class Definition(Statement):
    """`function NAME(PARAMETERS) = FORMULA`."""

    name: str
    parameters: tuple[str, ...]
    body: Expression


@dataclass(frozen=True, slots=True)
class Term:
    """A condition with its significance factor in a neurule, or its points in a score."""

    condition: Condition
    factor: Decimal


@dataclass(frozen=True, slots=True)
class Score(Statement):
    name: str
    terms: tuple[Term, ...]
    role: Role = Role.DERIVED
    unit: str = ""
    because: str = ""
    label: str = ""


@dataclass(frozen=True, slots=True)
class Assignment:
    """The conclusion `variable = expression`, for a number, date or text."""

    variable: str
    value: Expression


Conclusion = Is | Assignment


@dataclass(frozen=True, slots=True)
class Rule(Statement):
    """An ordinary rule. It is meant to overlap earlier rules if it is `otherwise` (`else if`), and later ones
    if it `overrules` (`except if`).
    """

    condition: Condition
    conclusions: tuple[Conclusion, ...]
    name: str = ""
    because: str = ""
    otherwise: bool = False
    overrules: bool = False


@dataclass(frozen=True, slots=True)
class Neurule(Statement):
    """Fires when the bias plus the factors of the true conditions is above zero.

    `risk` has pairs of points, which are those factors without the bias, and the conclusion's chance in
    percent.
    """

    bias: Decimal
    terms: tuple[Term, ...]
    conclusions: tuple[Conclusion, ...]
    name: str = ""
    because: str = ""
    risk: tuple[tuple[Decimal, Decimal], ...] = ()

    @property
    def can_fire(self) -> bool:
        """By its factors, were its conditions free to hold or fail."""
        return self.bias + sum(term.factor for term in self.terms if term.factor > 0) > 0


@dataclass(frozen=True, slots=True)
class Row(Statement):
    """A row of a decision table: a condition on each column, `ALWAYS` for `*`, and a conclusion a result."""

    cells: tuple[Condition, ...]
    conclusions: tuple[Conclusion, ...]
    because: str = ""
    otherwise: bool = False


@dataclass(frozen=True, slots=True)
class DecisionTable(Statement):
    name: str
    columns: tuple[str, ...]
    results: tuple[str, ...]
    rows: tuple[Row, ...]

    def rules(self) -> list[Rule]:
        """One ordinary rule a row."""
        return [
            Rule(
                And(tuple(p for cell in row.cells for p in (cell.parts if type(cell) is And else (cell,)))),
                row.conclusions,
                f"{self.name} row {number}",
                row.because,
                row.otherwise,
                place=row.place,
                fixed=row.fixed,
            )
            for number, row in enumerate(self.rows, 1)
        ]


@dataclass(frozen=True, slots=True)
class ModelRule(Statement):
    """`model METHOD from INPUTS gives VARIABLE file "x.npz" checksum "..."`: a fitted model as a rule."""

    method: str
    inputs: tuple[str, ...]
    variable: str
    file: str
    checksum: str
    name: str = ""
    because: str = ""


@dataclass(frozen=True, slots=True)
class Cost:
    """`choosing CHOSEN when ACTUAL is AMOUNT`. None, written `*`, stands for every other value."""

    chosen: str | None
    actual: str | None
    amount: Decimal


@dataclass(frozen=True, slots=True)
class CostTable(Statement):
    """`costs VARIABLE [if CONDITION]: ...`. Unlisted errors cost 1, and right choices 0.

    Of several entries for one pair the first counts, and so does the first table whose condition holds.
    """

    variable: str
    costs: tuple[Cost, ...]
    condition: Condition | None = None


@dataclass(frozen=True, slots=True)
class Reading:
    """`variable = centre +- spread` for a number; `variable in (values) +- spread` for a category."""

    variable: str
    centre: Decimal | tuple[str, ...]
    spread: Decimal


@dataclass(frozen=True, slots=True)
class ClusterRule(Statement):
    """`near READINGS within REACH [weight W] then CONCLUSION`. A variable's cluster rules compete."""

    readings: tuple[Reading, ...]
    reach: Decimal
    conclusion: Is
    weight: Decimal = Decimal(1)
    name: str = ""
    because: str = ""


@dataclass(frozen=True, slots=True)
class Link(Statement):
    """`must-link "a", "b" [by COLUMN]`, or `cannot-link`. With no column, a case is named by its content."""

    must: bool
    first: str
    second: str
    column: str = ""


@dataclass(frozen=True, slots=True)
class Expectation:
    fact: Is | IsUnknown
    status: str = ""


@dataclass(frozen=True, slots=True)
class CaseTest(Statement):
    """A `test` statement."""

    name: str
    given: tuple[Is | IsUnknown, ...]
    expected: tuple[Expectation, ...]


Declaration = Variable | Let | Score
AnyRule = Rule | Neurule | ModelRule | ClusterRule
