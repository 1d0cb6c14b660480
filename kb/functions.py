"""The functions and operators of formulas. An entry states every property: none has a default.

How each is worked out is in `neurules.engine.plan.arithmetic`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import Enum, auto

from neurules.kb.conditions import TEXT_TESTS, Expression
from neurules.kb.types import DATE, NUMBER, TEXT, Number, Type

MOST_PLACES = 12
PLACES, COUNT, MORE = "places", "count", "more"
"""In a signature: decimal places, written as a figure; a number that must turn out whole; and any more like
the parameter before."""
RISES, FALLS = 0, 1
"""The end of an operand's range that gives the lowest result."""


class Whole(Enum):
    """When a result is sure to be a whole number."""

    ALWAYS = auto()
    NEVER = auto()
    IF_OPERANDS_ARE = auto()
    UNLESS_PLACES_ARE_KEPT = auto()  # of a number that has any


@dataclass(frozen=True)
class Function:
    """`monotonic` says whether it rises or falls with each operand. It is empty if it can turn.

    `fails` says where it gives unknown, and is empty if it never does. It is `exact` if fractions give a
    fraction, of a length like theirs.
    """

    takes: str
    signatures: dict[tuple[Type | str, ...], Type]
    whole: Whole
    monotonic: tuple[int, ...]
    exact: bool
    fails: str

    def parameters(self, count: int) -> list[tuple[list[Type | str], Type]]:
        """The signatures for this many operands."""
        spread = (
            (
                [*wanted[:-1], *wanted[-2:-1] * (count - len(wanted) + 1)] if MORE in wanted else [*wanted],
                result,
            )
            for wanted, result in self.signatures.items()
        )
        return [(wanted, result) for wanted, result in spread if len(wanted) == count]

    def result(self, types: Sequence[Type], operands: Sequence[Expression | None]) -> Type | None:
        """None if no signature fits."""
        for wanted, result in self.parameters(len(types)):
            if all(map(_fits, wanted, types, operands)):
                whole = self._is_whole(types, operands)
                return replace(result, whole=whole) if isinstance(result, Number) else result
        return None

    def _is_whole(self, types: Sequence[Type], operands: Sequence[Expression | None]) -> bool:
        rounds = self.whole is Whole.UNLESS_PLACES_ARE_KEPT
        if rounds and not any(isinstance(places, Decimal) and places > 0 for places in operands[1:]):
            return True
        inherits = rounds or self.whole is Whole.IF_OPERANDS_ARE
        return all(one.whole for one in types) if inherits else self.whole is Whole.ALWAYS


def _fits(parameter: Type | str, given: Type, operand: Expression | None) -> bool:
    if parameter == PLACES:
        return operand in range(-MOST_PLACES, MOST_PLACES + 1)
    return type(given) is type(NUMBER if parameter == COUNT else parameter)


N, D, T = NUMBER, DATE, TEXT
ALWAYS, NEVER, IF_OPERANDS_ARE, UNLESS_PLACES_ARE_KEPT = Whole
TURNS, EXACT, ROUNDED = (), True, False
_TOO_LARGE, BY_ZERO = "a result too large for a number", "a division by zero"
_EXTREME = Function(
    "two or more numbers, or dates", {(N, N, MORE): N, (D, D, MORE): D}, IF_OPERANDS_ARE, (RISES,), EXACT, ""
)
_ROUNDING = Function(
    f"a number, and may take how many decimals to keep, up to {MOST_PLACES}",
    {(N,): N, (N, PLACES): N},
    UNLESS_PLACES_ARE_KEPT,
    (RISES,),
    EXACT,
    "",
)
_TIME_BETWEEN = Function("two dates, the earlier first", {(D, D): N}, ALWAYS, (FALLS, RISES), EXACT, "")
_TIME_AFTER = Function(
    "a date and a whole number",
    {(D, COUNT): D},
    ALWAYS,
    (RISES,),
    EXACT,
    "a date outside the years 1 to 9999",
)
_PART_OF_A_DATE = Function("one date", {(D,): N}, ALWAYS, TURNS, EXACT, "")

FUNCTIONS = {
    "+": Function(
        "two numbers, or two texts", {(N, N): N, (T, T): T}, IF_OPERANDS_ARE, (RISES,), EXACT, _TOO_LARGE
    ),
    "-": Function("numbers", {(N, N): N}, IF_OPERANDS_ARE, (RISES, FALLS), EXACT, _TOO_LARGE),
    "*": Function("numbers", {(N, N): N}, IF_OPERANDS_ARE, TURNS, EXACT, _TOO_LARGE),
    "/": Function("numbers", {(N, N): N}, NEVER, TURNS, EXACT, BY_ZERO),
    "^": Function(
        "numbers", {(N, N): N}, NEVER, TURNS, ROUNDED, "a power that does not exist or is too large"
    ),
    "abs": Function("one number", {(N,): N}, IF_OPERANDS_ARE, TURNS, EXACT, ""),
    "mod": Function("two numbers", {(N, N): N}, IF_OPERANDS_ARE, TURNS, EXACT, BY_ZERO),
    "sqrt": Function("one number", {(N,): N}, NEVER, (RISES,), ROUNDED, "the root of a negative number"),
    "exp": Function("one number", {(N,): N}, NEVER, (RISES,), ROUNDED, _TOO_LARGE),
    "ln": Function(
        "one number", {(N,): N}, NEVER, (RISES,), ROUNDED, "the logarithm of a number that is not above 0"
    ),
    "year": Function("one date", {(D,): N}, ALWAYS, (RISES,), EXACT, ""),
    **dict.fromkeys(("max", "min"), _EXTREME),
    **dict.fromkeys(("round", "floor", "ceil"), _ROUNDING),
    **dict.fromkeys(("days", "months", "years"), _TIME_BETWEEN),
    **dict.fromkeys(("add-days", "add-months", "add-years"), _TIME_AFTER),
    **dict.fromkeys(("month", "day", "weekday"), _PART_OF_A_DATE),
}
NAMED_FUNCTIONS = tuple(sorted(name for name in FUNCTIONS if name[0].isalpha()))
BUILT_IN = (*NAMED_FUNCTIONS, "probability", *TEXT_TESTS)
