"""The functions and operators of formulas. An entry states every property: none has a default.

How each is worked out is in `neurules.engine.plan.arithmetic`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import Enum, auto

from neurules.kb.conditions import Expression
from neurules.kb.types import DATE, NUMBER, Number, Type

MOST_PLACES = 12
OVERFLOW = "too large for a number"
PLACES, MORE = "places", "more"
"""In a signature: a count of decimal places, written as a figure; and any more like the parameter before."""


class Whole(Enum):
    """When a result is sure to be a whole number."""

    ALWAYS = auto()
    NEVER = auto()
    IF_OPERANDS_ARE = auto()
    UNLESS_PLACES_ARE_KEPT = auto()  # of a number that has any


@dataclass(frozen=True)
class Function:
    """`monotonic` says that it only rises or only falls with each operand, while the others are held.

    `fails` says where it gives unknown, and is empty if it never does.
    """

    takes: str
    signatures: dict[tuple[Type | str, ...], Type]
    whole: Whole
    monotonic: bool
    fails: str

    def result(self, types: Sequence[Type], operands: Sequence[Expression | None]) -> Type | None:
        """None if no signature fits."""
        for parameters, result in self.signatures.items():
            wanted = list(parameters)
            if wanted[-1] == MORE:
                wanted[-1:] = [wanted[-2]] * (len(types) - len(wanted) + 1)
            if len(wanted) == len(types) and all(map(_fits, wanted, types, operands)):
                whole = self._is_whole(types, operands)
                return replace(result, whole=whole) if isinstance(result, Number) else result
        return None

    def _is_whole(self, types: Sequence[Type], operands: Sequence[Expression | None]) -> bool:
        rounds = self.whole is Whole.UNLESS_PLACES_ARE_KEPT
        if rounds and not any(isinstance(places, Decimal) and places > 0 for places in operands[1:]):
            return True
        inherits = rounds or self.whole is Whole.IF_OPERANDS_ARE
        return all(getattr(one, "whole", False) for one in types) if inherits else self.whole is Whole.ALWAYS


def _fits(parameter: Type | str, given: Type, operand: Expression | None) -> bool:
    if parameter == PLACES:
        return operand in range(-MOST_PLACES, MOST_PLACES + 1)
    return type(given) is type(parameter)


N, D = NUMBER, DATE
_ARITHMETIC = Function("numbers", {(N, N): N}, Whole.IF_OPERANDS_ARE, monotonic=True, fails=OVERFLOW)
_EXTREME = Function(
    "two or more numbers, or dates",
    {(N, N, MORE): N, (D, D, MORE): D},
    Whole.IF_OPERANDS_ARE,
    monotonic=True,
    fails="",
)
_ROUNDING = Function(
    f"a number, and may take how many decimals to keep, up to {MOST_PLACES}",
    {(N,): N, (N, PLACES): N},
    Whole.UNLESS_PLACES_ARE_KEPT,
    monotonic=True,
    fails=OVERFLOW,
)
_TIME_BETWEEN = Function("two dates, the earlier first", {(D, D): N}, Whole.ALWAYS, monotonic=True, fails="")

FUNCTIONS = {
    "+": _ARITHMETIC,
    "-": _ARITHMETIC,
    "*": _ARITHMETIC,
    "/": Function("numbers", {(N, N): N}, Whole.NEVER, monotonic=False, fails="a division by zero"),
    "abs": Function("one number", {(N,): N}, Whole.IF_OPERANDS_ARE, monotonic=False, fails=""),
    "max": _EXTREME,
    "min": _EXTREME,
    "round": _ROUNDING,
    "days": _TIME_BETWEEN,
    "months": _TIME_BETWEEN,
    "years": _TIME_BETWEEN,
}
NAMED_FUNCTIONS = tuple(name for name in FUNCTIONS if name[0].isalpha())
