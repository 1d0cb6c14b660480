"""Rule objects to text that reads back to equal objects."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from neurules.kb.analysis.lists import opens_list, with_homes
from neurules.kb.conditions import (
    ALWAYS,
    EVERY,
    SOME,
    TEXT_TESTS,
    And,
    Arithmetic,
    Call,
    Choice,
    Comparison,
    Condition,
    Expression,
    In,
    Is,
    IsUnknown,
    Name,
    Negative,
    Not,
    Or,
    Probability,
    Total,
)
from neurules.kb.errors import printable
from neurules.kb.spelling import STRING, quoted, short, spell_name, spell_number, spell_value
from neurules.kb.statements import (
    AnyRule,
    CaseTest,
    ClusterRule,
    Comment,
    Conclusion,
    Cost,
    CostTable,
    DecisionTable,
    Declaration,
    Definition,
    End,
    Include,
    Let,
    Link,
    ModelRule,
    Neurule,
    Reading,
    Role,
    Row,
    Rule,
    Score,
    Section,
    Statement,
    Term,
    Title,
    Variable,
)

WIDTH = 100
INDENT = "    "
_PIECE = re.compile(rf"(?! )(?:{STRING}|(?!(?<=,) | [+-] | else ).)+")


def print_statements(statements: Iterable[Statement]) -> str:
    """A whole file. Blank lines set apart statements of different kinds, and long ones."""
    pieces: list[str] = []
    earlier: Statement | None = None
    for home, statement in with_homes(statements):
        text = "\n".join(indented(print_statement(statement).split("\n"), bool(home)))
        if earlier is not None and not isinstance(earlier, Comment) and type(statement) is not End:
            long = "\n" in text or pieces[-1].count("\n") > 1
            if type(statement) is not type(earlier) or (long and not isinstance(statement, Variable)):
                pieces.append("\n")
        pieces.append(text + "\n")
        earlier = statement
    return "".join(pieces)


def indented(lines: list[str], in_a_list: bool) -> list[str]:
    return [line and INDENT + line for line in lines] if in_a_list else lines


def print_statement(statement: Statement) -> str:
    match statement:
        case Comment(text):
            return "\n".join(f"# {printable(line)}".rstrip() for line in text.splitlines() or [""])
        case Title(text):
            return f"title {quoted(text)}"
        case Section(title):
            return f"section {quoted(title)}"
        case Include(path):
            return f"include {quoted(path)}"
        case End():
            return "end"
        case Variable():
            return _declaration(statement)
        case Let(name, expression, role):
            words = [f"{_output(role)}let {spell_name(name)} =", *_pieces(print_expression(expression))]
            return _filled(words + _notes(statement)) + _ending(statement)
        case Definition(name, parameters, body):
            head = f"function {name}({', '.join(map(spell_name, parameters))}) ="
            return _filled([head, *_pieces(print_expression(body))])
        case Score(name, terms, role):
            head, notes = f"{_output(role)}score {spell_name(name)}:", " ".join(_notes(statement))
            return _laid_out(head, _commas(map(_term, terms)), notes) + _ending(statement)
        case Rule() | Neurule() | ModelRule() | ClusterRule():
            return _rule(statement) + _ending(statement)
        case DecisionTable():
            return _table(statement)
        case CostTable(variable, costs, condition):
            when = f" if {print_condition(condition)}" if condition else ""
            return "\n    ".join([f"costs {spell_name(variable)}{when}:", *_commas(map(_cost, costs))])
        case Link(must, first, second, column):
            by = f" by {spell_name(column)}" if column else ""
            return f"{'must' if must else 'cannot'}-link {quoted(first)}, {quoted(second)}{by}"
        case CaseTest():
            return _test(statement)
    raise TypeError(f"not a statement: {statement!r}")


def print_condition(condition: Condition) -> str:
    match condition:
        case Is(variable, value, negated):
            return f"{spell_name(variable)} {_verb(negated)} {spell_value(value)}"
        case IsUnknown(variable, negated):
            return f"{spell_name(variable)} {_verb(negated)} unknown"
        case In(variable, values):
            return f"{spell_name(variable)} in ({', '.join(map(spell_value, values))})"
        case Comparison(Total(function) as total) if function in (SOME, EVERY):
            return print_expression(total)
        case Comparison(left, operator, right) if operator in TEXT_TESTS:
            return print_expression(Call(operator, (left, right)))
        case Comparison(left, operator, right):
            return f"{print_expression(left)} {operator} {print_expression(right)}"
        case Not(operand):
            return f"not {_part(operand)}"
    return " ".join(_joined(condition)) or "anything"


def print_expression(expression: Expression) -> str:
    match expression:
        case Decimal():
            return spell_number(expression)
        case datetime.date():
            return expression.isoformat()
        case str():
            return quoted(expression)
        case Name(name):
            return quoted(short(name)) if expression.quoted else spell_name(name)
        case Total(function, over, formula, where):
            lead = ":" if function in (SOME, EVERY) else " where"
            of = "" if formula is None else f": {print_expression(formula)}"
            return f"{function}({spell_name(over)}{of}{f'{lead} {print_condition(where)}' if where else ''})"
        case Choice(conditions, (*options, last)):
            paired = zip(map(print_condition, conditions), map(print_expression, options), strict=True)
            branches = "".join(f"if {test} then {option} else " for test, option in paired)
            return f"({branches}{print_expression(last)})"
        case Call("^", (base, exponent)):
            left, right = print_expression(base), print_expression(exponent)
            loose = isinstance(base, Arithmetic) or left[0] == "-" or getattr(base, "function", "") == "^"
            right = f"({right})" if isinstance(exponent, Arithmetic) else right
            return f"({left}) ^ {right}" if loose else f"{left} ^ {right}"
        case Probability(variable, value):
            return f"probability({print_condition(Is(variable, value))})"
        case Call(function, arguments):
            return f"{function}({', '.join(map(print_expression, arguments))})"
        case Negative(operand):
            inner = print_expression(operand)
            return f"-({inner})" if isinstance(operand, Arithmetic | datetime.date) else f"-{inner}"
    assert isinstance(expression, Arithmetic)
    texts = []
    for operator, operand in zip(("", *expression.operators), expression.operands, strict=True):
        text = print_expression(operand)
        loose = isinstance(operand, Arithmetic) and (_is_sum(operand) or not _is_sum(expression))
        texts += [operator, f"({text})" if loose else text]
    return " ".join(texts[1:])


def print_conclusion(conclusion: Conclusion) -> str:
    if isinstance(conclusion, Is):
        return print_condition(conclusion)
    return f"{spell_name(conclusion.variable)} = {print_expression(conclusion.value)}"


def _pieces(formula: str) -> list[str]:
    """A formula cut where a line may break: after a comma, and before a plus, a minus or an `else`."""
    return _PIECE.findall(formula)


def _is_sum(arithmetic: Arithmetic) -> bool:
    return arithmetic.operators[0] in "+-"


def _verb(negated: bool) -> str:
    return "isnot" if negated else "is"


def _output(role: Role) -> str:
    return "output " if role is Role.OUTPUT else ""


def _ending(statement: AnyRule | Let | Score | Row, indent: str = INDENT) -> str:
    because = f"\n{indent}because {quoted(statement.because)}" if statement.because else ""
    return because + " fixed" * statement.fixed


def _part(condition: Condition) -> str:
    text = print_condition(condition)
    return f"({text})" if isinstance(condition, And | Or) else text


def _joined(condition: Condition) -> list[str]:
    if not isinstance(condition, And | Or):
        return [print_condition(condition)]
    joiner = "and " if isinstance(condition, And) else "or "
    return [(joiner if index else "") + _part(part) for index, part in enumerate(condition.parts)]


def _commas(texts: Iterable[str]) -> list[str]:
    items = list(texts)
    return [f"{item}," for item in items[:-1]] + items[-1:]


def _term(term: Term) -> str:
    return f"{_part(term.condition)} ({spell_number(term.factor)})"


def _laid_out(head: str, items: Sequence[str], tail: str = "") -> str:
    """One line if that fits, else an item a line."""
    line = " ".join([head, *items, tail]).rstrip()
    if len(line) <= WIDTH:
        return line
    if head.endswith("if") and not items[0].endswith(","):
        head, items = f"{head} {items[0]}", items[1:]
    return f"\n{INDENT}".join([head, *items, tail]).rstrip()


def _filled(words: Sequence[str], indent: str = INDENT) -> str:
    """As many words to a line as fit."""
    lines = [words[0]]
    for word in words[1:]:
        if len(lines[-1]) + len(word) < WIDTH:
            lines[-1] += " " + word
        else:
            lines.append(indent + word)
    return "\n".join(lines)


def _notes(declared: Declaration) -> list[str]:
    notes = ("unit", declared.unit), ("label", declared.label)
    return [f"{word} {quoted(text)}" for word, text in notes if text]


def _declaration(variable: Variable) -> str:
    words = [f"{variable.role} {spell_name(variable.name)}:", *variable.type.words()]
    if opens_list(variable):
        words[:2] = [f"each {spell_name(variable.name)}"]
    words += _notes(variable)
    if variable.default is not None:
        words.append(f"default {spell_value(variable.default)}")
    words += [flag for flag in ("open", "strict", "first", "fixed") if getattr(variable, flag)]
    if variable.cost is not None:
        words.append(f"cost {spell_number(variable.cost)}")
    lines = [_filled(words)]
    if variable.only_if:
        gate = ["only if", *_joined(variable.only_if)]
        fits = len(" ".join([*lines, *gate])) <= WIDTH
        lines = [" ".join([*lines, *gate])] if fits else [*lines, _filled(gate, 2 * INDENT)]
    lines += [
        f"{word} {quoted(text)}" for word, text in (("ask", variable.ask), ("help", variable.help)) if text
    ]
    lines += [f"label {spell_value(value)} {quoted(text)}" for value, text in variable.labels]
    lines += [f"advice {spell_value(value)} {quoted(text)}" for value, text in variable.advice]
    return f"\n{INDENT}".join(lines)


def _rule(rule: AnyRule) -> str:
    label = f"{spell_value(rule.name)}: " if rule.name else ""
    if isinstance(rule, ModelRule):
        words = [f"{label}model {spell_value(rule.method)} from", *_commas(map(spell_name, rule.inputs))]
        head = _filled([*words, f"gives {spell_name(rule.variable)}"])
        return f"{head}\n{INDENT}file {quoted(rule.file)}\n{INDENT}checksum {quoted(rule.checksum)}"
    if isinstance(rule, ClusterRule):
        weight = "" if rule.weight == 1 else f" weight {spell_number(rule.weight)}"
        tail = f"within {spell_number(rule.reach)}{weight} then {print_condition(rule.conclusion)}"
        return _laid_out(f"{label}near", _commas(map(_reading, rule.readings)), tail)
    then = "then " + ", ".join(map(print_conclusion, rule.conclusions))
    if isinstance(rule, Neurule):
        text = _laid_out(f"{label}({spell_number(rule.bias)}) if", _commas(map(_term, rule.terms)), then)
        steps = _commas(f"{spell_number(points)} = {spell_number(chance)}%" for points, chance in rule.risk)
        return f"{text}\n{_filled([f'{INDENT}risk', *steps], 2 * INDENT)}" if rule.risk else text
    return _laid_out(
        f"{label}{'else ' * rule.otherwise}{'except ' * rule.overrules}if", _joined(rule.condition), then
    )


def _reading(reading: Reading) -> str:
    if isinstance(reading.centre, Decimal):
        centre: Condition = Comparison(Name(reading.variable), "=", reading.centre)
    elif len(reading.centre) == 1:
        centre = Is(reading.variable, reading.centre[0])
    else:
        centre = In(reading.variable, reading.centre)
    return f"{print_condition(centre)} +- {spell_number(reading.spread)}"


def _cost(cost: Cost) -> str:
    chosen, actual = ("*" if value is None else spell_value(value) for value in (cost.chosen, cost.actual))
    return f"choosing {chosen} when {actual} is {spell_number(cost.amount)}"


def _cell(column: str, cell: Condition) -> str:
    match cell:
        case And((Comparison(_, above, low), Comparison(_, below, high))):
            ends = f"{print_expression(low)}, {print_expression(high)}"
            return ("[" if above == ">=" else "(") + ends + ("]" if below == "<=" else ")")
        case Is(_, value, False):
            return spell_value(value, in_table=True)
        case IsUnknown(_, False):
            return "unknown"
    return "*" if cell == ALWAYS else print_condition(cell).removeprefix(spell_name(column) + " ")


def _result(conclusion: Conclusion) -> str:
    is_value = isinstance(conclusion, Is)
    return spell_value(str(conclusion.value)) if is_value else f"= {print_expression(conclusion.value)}"


def _table(table: DecisionTable) -> str:
    columns, results = (", ".join(map(spell_name, names)) for names in (table.columns, table.results))
    grid = [
        ["else when" if row.otherwise else "when", *_commas(map(_cell, table.columns, row.cells))]
        for row in table.rows
    ]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = [f"table {spell_name(table.name)}: {columns} gives {results}"]
    for row, texts in zip(table.rows, grid, strict=True):
        cells = " ".join(map(str.ljust, texts, widths))
        values = ", ".join(map(_result, row.conclusions))
        lines.append(f"{cells} then {values}" + _ending(row, 2 * INDENT))
    return f"\n{INDENT}".join(lines)


def _test(test: CaseTest) -> str:
    expected = (print_condition(e.fact) + (f" ({e.status})" if e.status else "") for e in test.expected)
    lines = [f"test {quoted(test.name)}:"]
    if test.given:
        lines.append(_filled([f"{INDENT}given", *_commas(map(print_condition, test.given))], 2 * INDENT))
    lines.append(_filled([f"{INDENT}expect", *_commas(expected)], 2 * INDENT))
    return "\n".join(lines)
