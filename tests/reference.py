"""A slow, obvious evaluator, written from the meaning of rules alone. It is the oracle for every fast path.

It works on the rule objects, with exact fractions, and shares no code with the engine. It is told which
variables' rules cover every case; `test_properties` checks that claim by trying every case.
"""

import calendar
import datetime
import decimal
import math
import operator
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import product

from neurules.kb.analysis.graph import Subject
from neurules.kb.conditions import (
    And,
    Arithmetic,
    Call,
    Choice,
    Comparison,
    In,
    Is,
    IsUnknown,
    Name,
    Negative,
    Not,
    Or,
    Total,
)
from neurules.kb.statements import Let, Neurule, Role, Score

COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}
TEXT_TESTS = {"starts-with": str.startswith, "ends-with": str.endswith, "contains": operator.contains}
FAR, NEAR = Fraction(10**400), Fraction(1, 10**60)
UNLISTED, HOLE, FAULT, ESTIMATE = "(unlisted)", "(hole)", "(fault)", "(estimate)"


def exact(value):
    if isinstance(value, str) and value.count("-") == 2:
        value = datetime.date.fromisoformat(value)
    return Fraction(value.toordinal() if isinstance(value, datetime.date) else str(value))


def day_of(ordinal):
    return datetime.date.fromordinal(int(ordinal))


def whole_months(start, end):
    if end < start:
        return -whole_months(end, start)
    first, last = (datetime.date.fromordinal(int(day)) for day in (start, end))
    return 12 * (last.year - first.year) + last.month - first.month - (last.day < first.day)


def months_after(start, count):
    year, month = divmod(12 * day_of(start).year + day_of(start).month - 1 + int(count), 12)
    return exact(
        datetime.date(year, month + 1, min(day_of(start).day, calendar.monthrange(year, month + 1)[1]))
    )


def rounding(to_whole):
    def rounded(number, places=0):
        return number if abs(number) == math.inf else to_whole(number * 10**places) / Fraction(10) ** places

    return rounded


def real(name, number):
    """To 70 digits, and exactly where that is a short fraction."""
    with decimal.localcontext(prec=70):
        result = getattr(
            Decimal(number) if abs(number) == math.inf else Decimal(number.numerator) / number.denominator,
            name,
        )()
    if result == -math.inf or (name == "exp" and result > Decimal("1.797e308")):
        raise ValueError
    short = math.inf if result == math.inf else Fraction(result).limit_denominator(10**12)
    return short if result == math.inf or abs(short - Fraction(result)) < NEAR * short else Fraction(result)


def power(base, exponent):
    """The random bases have whole exponents only."""
    result = base ** int(exponent)
    if abs(result) > 1.797e308:
        raise ValueError
    return result


FUNCTIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": lambda a, b: a * b if a and b else 0,
    "/": lambda a, b: 0 if abs(b) == math.inf else a / b,
    "^": power,
    "abs": abs,
    "min": min,
    "max": max,
    "mod": operator.mod,
    "round": rounding(lambda number: (1 if number > 0 else -1) * math.floor(abs(number) + Fraction(1, 2))),
    "floor": rounding(math.floor),
    "ceil": rounding(math.ceil),
    **{name: partial(real, name) for name in ("sqrt", "exp", "ln")},
    "days": lambda start, end: end - start,
    "months": whole_months,
    "years": lambda start, end: int(whole_months(start, end) / 12),
    "add-days": lambda start, count: exact(day_of(start + count)),
    "add-months": months_after,
    "add-years": lambda start, count: months_after(start, 12 * count),
    **{part: lambda date, part=part: getattr(day_of(date), part) for part in ("year", "month", "day")},
    "weekday": lambda date: day_of(date).isoweekday(),
}
PERIODS = {"month": 12, "day": 31, "weekday": 7}


def is_quantity(declared):
    return hasattr(declared, "type") and not declared.choices


def hull(spans):
    if not all(spans):
        return None
    low, high = min(span[0] for span in spans), max(span[1] for span in spans)
    return None if isinstance(low, str) and low != high else (low, high)


def applied(name, spans, has_whole_count):
    """Tries the ends of each span, and the point nearest to zero. None if any of those fails."""
    if None in spans:
        return None
    if isinstance(spans[0][0], str):
        result = {**TEXT_TESTS, "=": operator.eq, "+": operator.add}[name](*(span[0] for span in spans))
        return result, result
    is_point, (low, high) = all(span[0] == span[1] for span in spans), spans[-1]
    if name in ("/", "mod") and low <= 0 <= high:
        return None
    if name.startswith("add-") and not has_whole_count and (low != high or low % 1):
        return None
    if not is_point and name in ("mod", *PERIODS):
        return (min(low, 0), max(high, 0)) if name == "mod" else (1, PERIODS[name])
    points = product(*({*span, min(max(span[0], Fraction(0)), span[1])} for span in spans))
    try:
        values = [FUNCTIONS[name](*point) for point in points]
    except (ValueError, ArithmeticError):
        return None
    values = [value if abs(value) == math.inf else Fraction(value) for value in values if value == value]
    return min(values), max(values)


def step_of(expression):
    """The last step of a formula: its function and operands."""
    match expression:
        case Negative(operand):
            return "-", [Decimal(0), operand]
        case Arithmetic((*firsts, last), (*signs, sign)):
            return sign, [Arithmetic(tuple(firsts), tuple(signs)) if signs else firsts[0], last]
    return expression.function, expression.arguments


class Pass:
    """The sound pass, or with `sound` given, the estimating pass.

    A member's pass is one over the facts of the `case` and its own together, which leaves totals to the case.
    """

    def __init__(self, base, facts, covered, sound=None, case=None):
        self.base, self.covered, self.sound, self.case = base, covered, sound, case or self
        self.known, self.open_causes, self.members = {}, {}, {}
        self.facts = facts = dict(facts)
        lists = {} if case else {name: facts.get(name) for name in base.lists}
        for name, given in lists.items():
            declared = base.lists[name].type
            if given is None and declared.high is not None and declared.low == declared.high:
                lists[name] = given = [{}] * int(declared.low)
            facts[name] = None if given is None else len(given)
        for name, given in lists.items():
            self.members[name] = [
                Pass(
                    base,
                    facts | {f"{name}.{k}": v for k, v in own.items()},
                    covered,
                    sound and sound.members[name][at],
                    self,
                )
                for at, own in enumerate([{}] if given is None else given)
            ]

    # Totals. An unknown list is some number of members of whom nothing is known.

    def term(self, total):
        """What one member adds to a sum or count."""
        term = Decimal(1) if total.formula is None else total.formula
        where = Not(total.where) if total.function == "every" else total.where
        return term if where is None else Choice((where,), (term, Decimal(0)))

    def taking_part(self, total):
        """The members that may count towards a min or max, each with whether it is sure to."""
        truths = ((one, total.where is None or one.truth(total.where)) for one in self.members[total.over])
        return [(one, truth) for one, truth in truths if truth is not False]

    def how_many(self, total):
        return Total("count", total.over, None, total.where)

    def extreme(self, total):
        spans = [(one.span(total.formula), sure) for one, sure in self.taking_part(total)]
        if not any(sure for _, sure in spans) or not all(span for span, _ in spans):
            return None
        pick = {"min": min, "max": max}[total.function]
        ends = [
            pick(span[end] for span, sure in spans if sure or all_count)
            for end in (0, 1)
            for all_count in (0, 1)
        ]
        return min(ends), max(ends)

    def total(self, total):
        if total.function in ("min", "max"):
            return self.extreme(total) if self.total(self.how_many(total))[0] else None
        spans = [one.span(self.term(total)) for one in self.members[total.over]]
        if not all(spans):
            return None
        span = tuple(sum((span[end] for span in spans), Fraction(0)) for end in (0, 1))
        size = self.base.lists[total.over].type
        sizes = exact(size.low or 0), math.inf if size.high is None else exact(size.high)
        return span if self.facts[total.over] is not None else applied("*", [span, sizes], True)

    def is_extreme(self, declared):
        formula = declared.expression if isinstance(declared, Let) else declared
        return isinstance(formula, Total) and formula.function in ("min", "max") and formula

    def is_empty(self, declared):
        return (total := self.is_extreme(declared)) and not self.case.total(self.how_many(total))[1]

    def total_doubt(self, total):
        if self.is_empty(total):
            return {FAULT}
        causes, own = set(), self.doubt(Subject(total.over))
        if self.is_extreme(total):
            causes = (
                set() if self.total(self.how_many(total))[0] else self.formula_doubt(self.how_many(total))
            )
            if (span := self.extreme(total)) and span[0] == span[1]:
                return causes
            for one, _ in self.taking_part(total):
                own |= one.operand_doubt(total.formula) | (
                    one.causes(one.simple(total.where)) if total.where else set()
                )
        else:
            own = own.union(*(one.operand_doubt(self.term(total)) for one in self.members[total.over]))
        of_members = {cause for cause in own if isinstance(cause, Subject) and "." in cause.name}
        return causes | ((own - of_members | {ESTIMATE} if of_members else own) or {FAULT})

    # What a subject can still be

    def given(self, subject):
        fact = self.facts.get(subject.name)
        return fact if subject.value is None else (fact or {}).get(subject.value)

    def is_input(self, subject):
        declared = self.base.declarations.get(subject.name)
        return declared is None or (declared.role is Role.INPUT and subject not in self.base.graph.rules)

    def applies(self, name):
        gate = getattr(self.base.declarations.get(name), "only_if", None)
        return True if gate is None else self.truth(gate)

    def values(self, subject):
        """The set of values, or of a number's expressions. None is no conclusion, but for a number's HOLE."""
        if subject not in self.known:
            declared = self.base.declarations[subject.name]
            work_out = self.input_values if self.is_input(subject) else self.decide
            self.known[subject] = work_out(subject, declared)
        return self.known[subject]

    def input_values(self, subject, declared):
        applies = self.applies(subject.name)
        if applies is False:
            return {declared.default}
        if applies and self.given(subject) is not None:
            return {self.given(subject)}
        every = {*declared.choices, *[UNLISTED] * declared.open} if subject.value is None else {True, False}
        return every if applies else every | {declared.default}

    def decide(self, subject, declared):
        if self.sound and len(self.sound.values(subject)) == 1:
            return self.sound.values(subject)
        number = is_quantity(declared)
        default = declared.type.literal(declared.default) if number and declared.default else declared.default
        ways = self.ways(subject, declared)
        if declared.only_if:
            gate = self.simple(declared.only_if, negated=True)
            ways.insert(0, (default, self.judge(gate), self.causes(gate)))
        if subject.name not in self.covered:
            last = False if subject.value else HOLE if number and default is None else default
            ways.append((last, True, set()))
        values, self.open_causes[subject] = first_of(ways)
        return values or self.sound.values(subject)

    def choose(self, choice):
        """The options that a choice can still have, and the causes of doubt among them."""
        nodes = [
            (option, self.simple(c)) for c, option in zip(choice.conditions, choice.options, strict=False)
        ]
        branches = [
            (option, part) for option, node in nodes for part in (node[1] if node[0] == "or" else [node])
        ]
        ways = [(option, self.judge(part), self.causes(part)) for option, part in branches]
        return first_of([*ways, (choice.options[-1], True, set())])

    def ways(self, subject, declared):
        """For each neurule, and each branch of a rule's `or`: its value, truth and causes of doubt."""
        graph = self.base.graph
        rules = graph.rules.get(subject, ())
        conditions = [part.condition for rule, _ in rules for part in getattr(rule, "terms", [rule])]
        conditions += [declared.only_if] * bool(declared.only_if)
        reads = graph.behind({read for condition in conditions for read in graph.read_by(condition)})
        behind = [read for read in reads if self.is_input(read) and read.name != "today"]
        guess = self.sound and not declared.strict
        guess = guess and any(self.given(s) is not None and self.sound.applies(s.name) for s in behind)
        ways, by_rules, by_any = [], set(), set()
        for rule, conclusion in reversed(rules):
            is_number = is_quantity(declared) and isinstance(conclusion, Is)
            value = declared.type.literal(conclusion.value) if is_number else conclusion.value
            value = True if subject.value else value
            weighted = isinstance(rule, Neurule)
            for branch in [None] if weighted else reversed(range(len(self.branches(rule)))):
                fired = holds = self.branch_truth(rule, branch)
                nodes = [self.simple(t.condition) for t in rule.terms if t.factor > 0] if weighted else []
                nodes = nodes if weighted else [self.branches(rule)[branch]]
                causes = self.term_causes(rule.terms) if weighted else self.causes(nodes[0])
                if self.sound and fired is None:
                    if causes <= by_rules:
                        fired = False
                    elif weighted and guess and FAULT not in causes:
                        fired = self.neurule(rule, True)
                    elif causes <= by_any:
                        fired = False
                ways.insert(0, (value, fired, causes if fired is None else set()))
                if self.sound and holds and not self.sound.branch_truth(rule, branch):
                    said = {cause for node in nodes for cause in self.said_unknown(node)}
                    by_any |= said
                    by_rules |= set() if weighted else said
        return ways

    def branches(self, rule):
        node = self.simple(rule.condition)
        return node[1] if node[0] == "or" else [node]

    def branch_truth(self, rule, branch):
        return self.neurule(rule, False) if branch is None else self.judge(self.branches(rule)[branch])

    def said_unknown(self, node):
        """The missing inputs of which a condition says `is unknown`."""
        if len(node) == 2:
            return {cause for part in node[1] for cause in self.said_unknown(part)}
        key, holds, _ = node
        if not isinstance(key, IsUnknown) or holds(False) or not self.judge(node):
            return set()
        return {cause for read in self.base.graph.read_by(key) for cause in self.doubt(read)} - {
            FAULT,
            ESTIMATE,
        }

    # The causes of doubt: the missing inputs, and FAULT

    def causes(self, node):
        if not self.sound or self.judge(node) is not None:
            return set()
        if len(node) == 2:
            return {cause for part in node[1] for cause in self.causes(part)}
        return self.doubt(node[0])

    def term_causes(self, terms):
        if not self.sound:
            return set()
        return {
            cause
            for key, group in self.groups(terms).items()
            if len(set(self.totals(key, group))) > 1
            for cause in (self.causes(group[0][0]) if isinstance(key, str) else self.doubt(key))
        }

    def lacks(self, expression):
        return isinstance(expression, Name) and self.outcome(Subject(expression.name)) == (True, None)

    def doubt(self, key):
        if isinstance(key, frozenset):
            return {cause for name in key for cause in self.doubt(Subject(name))}
        if not isinstance(key, Subject):
            return self.doubt(Subject(key.name)) if isinstance(key, Name) else self.formula_doubt(key)
        declared = self.base.declarations.get(key.name)
        concluded = not self.is_input(key) and not isinstance(declared, Let | Score)
        if (concluded and self.values(key) == {HOLE}) or self.is_empty(declared):
            return {FAULT}
        if self.outcome(key)[0]:
            return set()
        if isinstance(declared, Let):
            return self.operand_doubt(declared.expression)
        if isinstance(declared, Score):
            return self.term_causes(declared.terms)
        if not concluded:
            return {key} if self.applies(key.name) else self.causes(self.simple(declared.only_if))
        values = self.values(key)
        causes = (self.open_causes[key] or {ESTIMATE}) if len(values) > 1 else set()
        formulas = values - {None, HOLE} if is_quantity(declared) else ()
        return causes.union(*map(self.operand_doubt, formulas))

    def operand_doubt(self, operand):
        return {FAULT} if self.lacks(operand) else self.doubt(operand)

    def formula_doubt(self, expression):
        span = self.span(expression)
        if span and span[0] == span[1]:
            return set()
        if isinstance(expression, Total):
            return self.case.total_doubt(expression)
        if isinstance(expression, Choice):
            options, causes = self.choose(expression)
            return causes.union(*map(self.operand_doubt, options))
        if getattr(expression, "body", None) is not None:
            return self.operand_doubt(expression.body)
        name, operands = step_of(expression)
        causes = set().union(*map(self.operand_doubt, operands))
        by_zero = name in ("/", "mod") and self.span(operands[-1]) == (0, 0)
        return causes | {FAULT} if not causes or by_zero else causes

    def span(self, expression):
        """The lowest and highest value of a number, date or text, or None if it may fail."""
        match expression:
            case Decimal() | datetime.date():
                return exact(expression), exact(expression)
            case str():
                return expression, expression
            case Total():
                return self.case.total(expression)
            case Choice():
                return hull(list(map(self.span, self.choose(expression)[0])))
            case Call(_, _, body) if body is not None:
                return self.span(body)
            case Negative() | Arithmetic() | Call():
                name, operands = step_of(expression)
                return applied(name, list(map(self.span, operands)), self.is_whole(operands[-1]))
        subject, declared = Subject(expression.name), self.base.declarations.get(expression.name)
        if isinstance(declared, Let):
            return self.span(declared.expression)
        if isinstance(declared, Score):
            return self.sums(0, declared.terms)[:2]
        if declared and declared.choices:
            settled, value = self.outcome(subject)
            return (value, value) if settled and value else None
        if not self.is_input(subject):
            return hull([value not in (None, HOLE) and self.span(value) for value in self.values(subject)])
        applies = self.applies(subject.name)
        default = declared and declared.default and (self.held(declared.name, declared.default),) * 2
        if applies and self.given(subject) is not None:
            return (self.held(subject.name, self.given(subject)),) * 2
        return hull([self.allowed(declared)] * (applies is not False) + [default] * (not applies))

    def allowed(self, declared):
        if not declared.type.ordered:
            return None
        ends = (1, exact(datetime.date.max)) if declared.type.name == "date" else (-math.inf, math.inf)
        stated = declared.type.low, declared.type.high
        return tuple(
            far if end in (None, "today") else exact(end) for end, far in zip(stated, ends, strict=True)
        )

    def is_constant(self, expression):
        match expression:
            case Name(name):
                declared = self.base.declarations.get(name)
                return isinstance(declared, Let) and self.is_constant(declared.expression)
            case Call(_, _, body) if body is not None:
                return self.is_constant(body)
            case Negative() | Arithmetic() | Call():
                return all(map(self.is_constant, step_of(expression)[1]))
        return not isinstance(expression, Choice | Total)

    def constant(self, expression):
        """The value of an expression that reads no variable."""
        span = self.span(expression) if self.is_constant(expression) else None
        return span and span[0]

    def is_whole(self, expression):
        match expression:
            case Name(name):
                declared = self.base.declarations.get(name)
                if isinstance(declared, Let):
                    return self.is_whole(declared.expression)
                return not isinstance(declared, Score) and (not declared or declared.type.whole)
            case Total(_, _, formula):
                return formula is None or self.is_whole(formula)
            case Choice(_, options):
                return all(map(self.is_whole, options))
            case Call(_, _, body) if body is not None:
                return self.is_whole(body)
            case Call("days" | "months" | "years") | Call("round" | "floor" | "ceil", (_,)):
                return True
            case Negative() | Arithmetic() | Call():
                name, operands = step_of(expression)
                whole = name not in ("/", "^", "sqrt", "exp", "ln") and all(map(self.is_whole, operands))
                return whole or name.startswith("add-")
        return not isinstance(expression, str) and exact(expression).denominator == 1

    def held(self, name, value):
        return value if self.is_text(Name(name)) else exact(value)

    def is_text(self, expression):
        return not self.base.types.of(expression).ordered

    def probes(self, key, constants):
        """Enough of the possible values of what an atom tests to tell apart all that tests can."""
        if isinstance(key, Subject):
            return self.values(key)
        if isinstance(key, frozenset):  # whether these variables have the same text
            sides = [self.values(Subject(name)) for name in key]
            return {len(set.union(*sides)) == 1} if all(len(side) == 1 for side in sides) else {True, False}
        if isinstance(key, IsUnknown):
            unknown = not any(self.outcome(read)[0] for read in self.base.graph.read_by(key))
            return {False} if not unknown else {True} if self.sound else {True, False}
        if isinstance(key, Call) and key.function in (*TEXT_TESTS, "="):
            return set(self.span(key) or (True, False))
        declared = self.base.declarations.get(key.name) if isinstance(key, Name) else None
        spans, lacking = [self.span(key)], set()
        if is_quantity(declared) and declared.role is not Role.INPUT:
            values = self.values(Subject(key.name))
            lacking = {None} if values & {None, HOLE} else set()
            spans = [None if value == HOLE else self.span(value) for value in values - {None}]
        elif (total := self.is_extreme(declared)) and not self.case.total(self.how_many(total))[0]:
            lacking = {None}
        elif isinstance(key, Name) and (applies := self.applies(key.name)) is not True:
            lacking = {declared.default and self.held(declared.name, declared.default)}
            spans = [] if applies is False else [self.allowed(declared)]
        if self.is_text(key):
            anything = {"~", *constants, *(text + "~" for text in constants)}
            return lacking.union(*(span or anything for span in spans))
        spans = [(max(span[0], -FAR), min(span[1], FAR)) if span else (-FAR, FAR) for span in spans]
        near = {c + step for c in constants for step in (-NEAR, 0, NEAR)}
        if self.is_whole(key):
            near = {f(point) for point in near for f in (math.floor, math.ceil)}
        return lacking | {point for span in spans for point in (*span, *near) if span[0] <= point <= span[1]}

    # Conditions

    def simple(self, condition, negated=False):
        """A condition as ("and" or "or", parts), or as (what it tests, a predicate, its constants)."""
        declared = self.base.declarations.get(getattr(condition, "variable", None))
        named = getattr(declared, "choices", ())
        match condition:
            case Not(operand):
                return self.simple(operand, not negated)
            case And(parts) | Or(parts):
                word = "and" if isinstance(condition, And) != negated else "or"
                return joined(word, [self.simple(part, negated) for part in parts])
            case In(name, values):
                return self.simple(Or(tuple(Is(name, value) for value in values)), negated)
            case Is(name, value, True):
                return self.simple(Is(name, value), not negated)
            case IsUnknown(name, isnot):
                return IsUnknown(name), lambda unknown: unknown == (isnot == negated), []
            case Is(name, value) if named and declared.type.several:
                return Subject(name, value), lambda true: bool(true) != negated, []
            case Is(name, value) if named:
                return Subject(name), lambda v: (v == value) != negated, []
            case Is(name, value):
                return (
                    Name(name),
                    lambda v: (v == self.held(name, value)) != negated,
                    [self.held(name, value)],
                )
            case Comparison(Name(a), "=" | "!=" as sign, Name(b)) if all(map(self.is_named, (a, b))):
                shared = set(self.base.declarations[a].choices) & set(self.base.declarations[b].choices)
                differ = negated != (sign == "!=")
                either, both = ("and", "or") if differ else ("or", "and")
                ways = [self.simple(And((Is(a, v), Is(b, v))), differ) for v in shared]
                if self.base.declarations[a].open or self.base.declarations[b].open:
                    parts = [(Subject(n), lambda v: (v in {*shared, None}) == differ, []) for n in (a, b)]
                    ways.append(joined(both, [*parts, (frozenset((a, b)), lambda same: same != differ, [])]))
                return joined(either, ways)
        left, sign, right = condition.left, condition.operator, condition.right
        compare = (COMPARE | TEXT_TESTS)[sign]
        turned = self.constant(right) is None and (
            self.constant(left) is not None or repr(left) > repr(right)
        )
        if turned and sign in COMPARE:
            left, right, compare = right, left, lambda a, b: COMPARE[sign](b, a)
        bound = self.constant(right)
        if self.is_text(left) and (
            bound is None or sign in ("ends-with", "contains") or self.is_named(getattr(left, "name", None))
        ):
            left, bound = Call(sign.removeprefix("!"), (left, right)), sign != "!="
            compare = operator.eq
        elif bound is None:
            dated = self.base.types.of(left).name == "date"
            left, bound = Call("days", (right, left)) if dated else Arithmetic((left, right), ("-",)), 0
        parts = [(left, lambda v: (v is not None and compare(v, bound)) != negated, [bound])]
        for side in (condition.left, condition.right):  # a comparison of what does not apply is false
            declared = self.base.declarations.get(getattr(side, "name", None))
            if self.is_named(getattr(side, "name", None)):
                parts.append((Subject(side.name), lambda v: (v is not None) != negated, []))
            elif getattr(declared, "only_if", None) and not (
                declared.default and declared.role is Role.INPUT
            ):
                parts.append((side, lambda v: (v is not None) != negated, []))
        return joined("or" if negated else "and", parts)

    def is_named(self, name):
        return bool(getattr(self.base.declarations.get(name), "choices", ()))

    def truth(self, condition):
        return self.judge(self.simple(condition))

    def judge(self, node):
        if len(node) == 3:
            key, holds, constants = node
            truths = set(map(holds, self.probes(key, constants)))
            return truths.pop() if len(truths) == 1 else None
        truths, decisive = [self.judge(part) for part in node[1]], node[0] == "or"
        return decisive if decisive in truths else None if None in truths else not decisive

    def groups(self, terms):
        """The terms that move together, by what they test."""
        groups = defaultdict(list)
        for place, term in enumerate(terms):
            node = self.simple(term.condition)
            groups[node[0] if len(node) == 3 else str(place)].append((node, exact(term.factor)))
        return groups

    def totals(self, key, group):
        if isinstance(key, str):
            truth = self.judge(group[0][0])
            return [group[0][1] * true for true in (True, False) if truth in (None, true)]
        probes = self.probes(key, [c for node, _ in group for c in node[2]])
        return [sum(factor for node, factor in group if node[1](value)) for value in probes]

    def sums(self, bias, terms):
        """The lowest sum, the highest, and the estimate."""
        low = high = estimate = exact(bias)
        for key, group in self.groups(terms).items():
            totals = self.totals(key, group)
            halves = sum(
                factor * {True: 1, None: Fraction(1, 2), False: 0}[self.judge(n)] for n, factor in group
            )
            low, high = low + min(totals), high + max(totals)
            estimate += min(max(halves, min(totals)), max(totals))
        return low, high, estimate

    def neurule(self, rule, guess):
        low, high, estimate = self.sums(rule.bias, rule.terms)
        return estimate > 0 if guess else None if low <= 0 < high else low > 0

    def outcome(self, subject):
        """(settled, value)"""
        declared = self.base.declarations.get(subject.name)
        if getattr(declared, "choices", ()):
            values = self.values(subject)
            return len(values) == 1, next(iter(values))
        if self.is_input(subject):
            if self.applies(subject.name) is False and declared.default is None:
                return True, None
        elif not isinstance(declared, Let | Score) and self.values(subject) in ({None}, {HOLE}):
            return True, None
        if self.is_empty(declared):
            return True, None
        if subject.name in self.base.lists:
            return self.facts[subject.name] is not None, self.facts[subject.name]
        span = self.span(Name(subject.name))
        if not span or span[0] != span[1]:
            return False, None
        kind = self.base.types.of(Name(subject.name)).name
        return True, {"number": float, "date": day_of, "text": str}[kind](span[0])


def first_of(ways):
    """The values of the ways that may be the first to hold, and the causes that keep them apart."""
    standing = []
    for way in ways:
        standing += [way] * (way[1] is not False)
        if way[1]:
            break
    return {value for value, _, _ in standing}, {
        cause
        for place, (value, _, causes) in enumerate(standing)
        if any(later[0] != value for later in standing[place:])
        for cause in causes
    }


def joined(word, parts):
    """Within one `and` or `or`, the conditions on one variable are judged together."""
    flat = [inner for part in parts for inner in (part[1] if len(part) == 2 and part[0] == word else [part])]
    groups = defaultdict(list)
    for place, part in enumerate(flat):
        groups[part[0] if len(part) == 3 else str(place)].append(part)
    combine = all if word == "and" else any
    merged = [
        group[0]
        if isinstance(key, str)
        else (key, lambda v, group=group: combine(p[1](v) for p in group), [c for p in group for c in p[2]])
        for key, group in groups.items()
    ]
    return merged[0] if len(merged) == 1 else (word, merged)


def evaluate(base, facts, covered=()):
    """The value and status of each output, or of each value of an `any of` one, by subject."""
    sound = Pass(base, facts, covered)
    estimating = Pass(base, facts, covered, sound)
    verdicts = dict(pair for name in base.outputs for pair in verdicts_of(name, sound, estimating, name))
    for home, members in sound.members.items():
        for at, member in enumerate(members if sound.facts[home] is not None else ()):
            for name in base.outputs_of(home):
                shown = name.replace(".", f".{at + 1}.")
                verdicts.update(verdicts_of(name, member, estimating.members[home][at], shown))
    return verdicts


def verdicts_of(name, sound, estimating, shown):
    for subject in sound.base.graph.subjects(name):
        settled, value = sound.outcome(subject)
        verdict = value, "none" if value is None else "certain"
        if not settled:
            settled, value = estimating.outcome(subject)
            verdict = (value, "provisional") if settled and value is not None else (None, "unknown")
        yield Subject(shown, subject.value), verdict
