"""The kit that writes Python, so that generated code takes each function from where the others do."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from gmpy2 import mpq

from neurules.engine.plan.arithmetic import EXACT, Kit, Number, month_and_day
from neurules.engine.plan.exact import MOST_BITS, limited, plain_power, power

LARGEST_SCALE = 2**96
LONGEST_LITERAL = 2**200


class Code:
    """The source of a number times `scale`, or of a truth.

    It gives an int where it can, which is much faster than a fraction, and else a fraction.
    """

    def __init__(self, kit: CodeKit, text: str, scale: int = 1) -> None:
        self.kit, self.text, self.scale = kit, text, scale

    def at(self, scale: int) -> str:
        return self.text if scale == self.scale else f"({self.text} * {self.kit.name(scale // self.scale)})"

    def _made(self, text: str, scale: int) -> Code:
        term = Code(self.kit, f"({text})", scale)
        return term if scale < LARGEST_SCALE else Code(self.kit, self.kit.fraction(term))

    def _joined(self, sign: str, other: Number) -> Code:
        left, right, scale = self.kit.aligned(self, other)
        return self._made(f"{left} {sign} {right}", scale)

    def __add__(self, other: Number) -> Code:
        return self._joined("+", other)

    def __sub__(self, other: Number) -> Code:
        return self._joined("-", other)

    def __rsub__(self, other: Number) -> Code:
        return self.kit.term(other) - self

    def __and__(self, other: Code) -> Code:
        return self._joined("and", other)

    def __or__(self, other: Code) -> Code:
        return self._joined("or", other)

    def __mul__(self, other: Number) -> Code:
        if isinstance(other, Code):
            return self._made(f"{self.text} * {other.text}", self.scale * other.scale)
        factor = other / self.scale
        times = f" * {self.kit.name(int(factor.numerator))}" * (factor.numerator != 1)
        return self._made(self.text + times, int(factor.denominator))

    def __neg__(self) -> Code:
        return self._made(f"-{self.text}", self.scale)

    def __abs__(self) -> Code:
        return self._made(f"abs({self.text})", self.scale)

    __radd__, __rmul__ = __add__, __mul__


class CodeKit(Kit):
    """The body of one function, and the objects that it names."""

    def __init__(self, has_rounded_constants: bool) -> None:
        self._lines = [
            f"rounded = {has_rounded_constants}"
        ]  # until a root or the like is, there is nothing to snap
        self._objects: dict[str, Any] = {"mpq": mpq}
        self._kept = itertools.count()

    def write(self, *lines: str) -> None:
        self._lines += lines

    def name(self, thing: object) -> str:
        """Only plain numbers are written out."""
        if (type(thing) is int and abs(thing) < LONGEST_LITERAL) or (
            type(thing) is float and math.isfinite(thing)
        ):
            return f"({thing!r})"
        self._objects[name := f"k{len(self._objects)}"] = thing
        return name

    @contextmanager
    def or_none(self, target: str) -> Iterator[None]:
        """A fault leaves the target None, which matters only if it is used."""
        self.write("try:")
        with self.aside() as lines:
            yield
        self.write(*lines, f"except (ArithmeticError, TypeError): {target} = None")

    @contextmanager
    def aside(self) -> Iterator[list[str]]:
        """Gathers what is written, as an indented block."""
        outer, block = self._lines, list[str]()
        self._lines = []
        yield block
        block += [f"    {line}" for line in self._lines]
        self._lines = outer

    def function(self, parameter: str, giving_none: tuple[type[Exception], ...]) -> Any:
        body = [f"        {line}" for line in self._lines]
        lines = [
            f"def generated({parameter}):",
            "    try:",
            *body,
            f"    except {self.name(giving_none)}: return",
        ]
        exec(compile("\n".join(lines), "<generated from a plan>", "exec"), self._objects)
        return self._objects["generated"]

    def term(self, number: Number) -> Code:
        if isinstance(number, Code):
            return number
        return Code(self, self.name(int(number.numerator)), int(number.denominator))

    def kept(self, text: str) -> str:
        """A name for what is needed twice."""
        if text.strip("()").isalnum():
            return text
        self.write(f"{(name := f't{next(self._kept)}')} = {text}")
        return name

    def aligned(self, left: Number, right: Number) -> tuple[str, str, int]:
        one, other = self.term(left), self.term(right)
        scale = math.lcm(one.scale, other.scale)
        return one.at(scale), other.at(scale), scale

    def fraction(self, number: Number) -> str:
        return (
            f"mpq({number.text}, {self.name(number.scale)})"
            if isinstance(number, Code)
            else self.name(number)
        )

    def call(self, function: Callable[..., Any], *numbers: Number) -> Code:
        return Code(self, self.kept(f"{self.name(function)}({', '.join(map(self.fraction, numbers))})"))

    def limited(self, term: Code) -> Code:
        short = self.kept(term.text)
        long = f"{self.name(limited)}(mpq({short}, {term.scale})) * {term.scale}"
        bits = f"{short}.numerator.bit_length() + {short}.denominator.bit_length()"
        return Code(self, f"({short} if {bits} < {MOST_BITS // 2} else {long})", term.scale)

    def less(self, left: Number, right: Number) -> Code:
        return Code(self, "({} < {})".format(*self.aligned(left, right)))

    def equal(self, left: Number, right: Number) -> Code:
        return Code(self, "({} == {})".format(*self.aligned(left, right)))

    def forbid(self, test: Code) -> None:
        self.write(f"if {test.text}: raise ArithmeticError")

    def where(self, test: Code, one: Number, other: Number) -> Code:
        chosen, otherwise, scale = self.aligned(one, other)
        return Code(self, f"({chosen} if {test.text} else {otherwise})", scale)

    def _extreme(self, sign: str, left: Number, right: Number) -> Code:
        *texts, scale = self.aligned(left, right)
        return Code(self, "({0} if {0} {2} {1} else {1})".format(*map(self.kept, texts), sign), scale)

    def least(self, left: Number, right: Number) -> Code:
        return self._extreme("<", left, right)

    def most(self, left: Number, right: Number) -> Code:
        return self._extreme(">", left, right)

    def divide(self, left: Number, right: Number) -> Number:
        if not isinstance(right, Code) and right:
            return left * (1 / right)
        top, bottom = self.term(left), self.term(right)
        return Code(self, f"mpq({top.text}, {bottom.text})", top.scale) * mpq(bottom.scale)

    def floor(self, number: Number) -> Code:
        term = self.term(number)
        return Code(self, f"({term.text} // {self.name(term.scale)})")

    def signed(self, size: Code, like: Code) -> Code:
        return Code(self, "(-{0} if {1} < 0 else {0})".format(self.kept(size.text), like.text), size.scale)

    def snapped(self, number: Code) -> Code:
        kept = Code(self, self.kept(number.text), number.scale)
        snapped = f"{self.name(EXACT.snapped)}({self.fraction(kept)}) * {self.name(kept.scale)}"
        return Code(self, self.kept(f"({snapped} if rounded else {kept.text})"), kept.scale)

    def smooth(self, exactly: Callable[..., Number], in_floats: Callable[..., Any], *numbers: Number) -> Code:
        operands = [self.kept(self.fraction(number)) for number in numbers]
        inexact = f"(rounded := True) and {self.name(exactly)}({', '.join(operands)})"
        if exactly is not power:
            return Code(self, self.kept(f"({inexact})"))
        return Code(self, self.kept(f"({self.name(plain_power)}({', '.join(operands)}) or ({inexact}))"))

    def month_and_day(self, date: Number) -> tuple[Code, Code]:
        both = self.kept(f"{self.name(month_and_day)}({self.floor(date).text})")
        return Code(self, f"{both}[0]"), Code(self, f"{both}[1]")

    def last_day(self, month: Number) -> Code:
        return self.call(EXACT.last_day, month)
