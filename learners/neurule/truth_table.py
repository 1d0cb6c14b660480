"""Every way that some rules' conditions can come out when all the facts are known."""

from __future__ import annotations

import datetime
import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from neurules.engine.compiling.quantities import constant_of
from neurules.kb.conditions import And, Atom, Comparison, Condition, In, Is, Name, Not, Or, atoms
from neurules.kb.statements import Declaration, Kind, Neurule, Role, Rule, Variable

Truth = NDArray[np.bool_]

SWAPS = 512
_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}


def conditions_of(rule: Rule | Neurule) -> list[Condition]:
    return [rule.condition] if isinstance(rule, Rule) else [term.condition for term in rule.terms]


class TruthTable:
    """A row for each combination of values that the rules can tell apart.

    Worked-out variables may take any value, and a comparison that is not of one name with a constant may go
    either way. So there are rows that no case gives, but no complete case without its row.
    """

    def __init__(self, rules: Iterable[Rule | Neurule], declarations: Mapping[str, Declaration]) -> None:
        self._declarations = declarations
        by_axis: dict[object, dict[Atom, None]] = defaultdict(dict)
        for rule in rules:
            for condition in conditions_of(rule):
                for atom in atoms(condition):
                    for simple in self._simple(atom):
                        by_axis[self._axis(simple)][simple] = None
        self._axes = [self._outcomes(axis, list(found)) for axis, found in by_axis.items()]
        self._places = {
            atom: (axis, column)
            for axis, found in enumerate(by_axis.values())
            for column, atom in enumerate(found)
        }
        self.size = math.prod(len(outcomes) for outcomes in self._axes)

    @property
    def simple_conditions(self) -> list[Atom]:
        return list(self._places)

    def holds(self, condition: Condition) -> Truth:
        """(size,): the condition in each row."""
        match condition:
            case And(parts) | Or(parts):
                joined = np.full(self.size, isinstance(condition, And))
                for part in parts:
                    joined = (
                        joined & self.holds(part) if isinstance(condition, And) else joined | self.holds(part)
                    )
                return joined
            case Not(operand):
                return ~self.holds(operand)
            case In():
                return self.holds(Or(tuple(self._simple(condition))))
            case Is(negated=True):
                return ~self.holds(replace(condition, negated=False))
            case Is():
                (condition,) = self._simple(condition)
        axis, column = self._places[condition]
        run = math.prod(len(outcomes) for outcomes in self._axes[:axis])
        return np.resize(np.repeat(self._axes[axis][:, column], run), self.size)

    def shown_inseparable(self, successes: Truth, failures: Truth) -> bool:
        """A quick proof that no neurule fires on all of the one and none of the other. It may miss.

        If two rows swap some of their values, their sums add up to what they did before. So two successes
        cannot turn into two failures.
        """
        sizes = [len(outcomes) for outcomes in reversed(self._axes) if len(outcomes) > 1]
        random = np.random.default_rng(0)
        one, other = (np.unravel_index(random.choice(np.flatnonzero(successes), SWAPS), sizes) for _ in "ab")
        swapped = random.random((len(sizes), SWAPS)) < 0.5
        first, second = np.where(swapped, other, one), np.where(swapped, one, other)
        failing = failures.reshape(sizes)
        return bool((failing[tuple(first)] & failing[tuple(second)]).any())

    def fires(self, rule: Rule | Neurule) -> Truth:
        if isinstance(rule, Rule):
            return self.holds(rule.condition)
        numbers = [Fraction(rule.bias), *(Fraction(term.factor) for term in rule.terms)]
        scale = math.lcm(*(number.denominator for number in numbers))
        bias, *factors = (int(number * scale) for number in numbers)
        exact = np.int64 if sum(map(abs, [bias, *factors])) < 2**62 else object
        sums = np.full(self.size, bias, dtype=exact)
        for term, factor in zip(rule.terms, factors, strict=True):
            sums[self.holds(term.condition)] += factor
        return np.asarray(sums > 0, dtype=bool)

    def _simple(self, atom: Atom) -> Iterator[Atom]:
        if not isinstance(atom, In | Is):
            yield atom
            return
        for value in atom.values if isinstance(atom, In) else [atom.value]:
            if self._variable(atom.variable).is_quantity:
                yield Comparison(Name(atom.variable), "=", constant_of(value))
            else:
                yield Is(atom.variable, value)

    def _axis(self, atom: Atom) -> object:
        """The name that an atom tests against a constant; else the atom, which stands alone."""
        match atom:
            case Is(name) if self._variable(name).kind is not Kind.ANY_OF:
                return name
            case Comparison(Name(name), _, Decimal() | datetime.date()):
                return name
        return atom

    def _variable(self, name: str) -> Variable:
        declared = self._declarations.get(name)
        return declared if isinstance(declared, Variable) else Variable(Role.DERIVED, name, Kind.NUMBER)

    def _outcomes(self, axis: object, found: list[Atom]) -> Truth:
        """(outcomes, atoms): the distinct ways that the atoms of one axis come out."""
        if not isinstance(axis, str):
            return np.array([[False], [True]])
        variable = self._variable(axis)
        if variable.choices:
            can_lack = variable.role is not Role.INPUT and variable.default is None
            lines = [[atom == Is(axis, value) for atom in found] for value in variable.choices]
            lines += [[False] * len(found)] * can_lack
        else:
            tests = [(_OPERATORS[a.operator], _exact(a.right)) for a in found if isinstance(a, Comparison)]
            limits = sorted({limit for _, limit in tests})
            points = [
                limits[0] - 1,
                *limits,
                *((low + high) / 2 for low, high in pairwise(limits)),
                limits[-1] + 1,
            ]
            lines = [[compare(point, limit) for compare, limit in tests] for point in points]
        return np.array(list(dict.fromkeys(map(tuple, lines))), dtype=bool)


def _exact(constant: object) -> Fraction:
    """A constant as the engine holds it, which is as a float."""
    return Fraction(constant.toordinal() if isinstance(constant, datetime.date) else float(str(constant)))
