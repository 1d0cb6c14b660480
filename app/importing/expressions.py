"""Works through the expressions of one decision, and writes whatever needs a variable of its own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Protocol

from neurules.importing.concluding import Arm, Frame, Target, Writer
from neurules.importing.dmn import Entry, Model
from neurules.importing.feel import Node, Parser, plain
from neurules.importing.functions import DATE_PROPERTIES, REPEATS_ITS_ARGUMENT, built_in, moment, property_of
from neurules.importing.hit_policies import table_value
from neurules.importing.inputs import Inputs, allowed_by
from neurules.importing.lists import TOTALS, filtered, looped, total_of
from neurules.importing.operators import among, arithmetic, equality, has_member, negative, ordering
from neurules.importing.values import (
    BOOLEAN,
    DECLARABLE,
    FALSE,
    NEVER,
    NUMBER,
    SEVERAL,
    TEXT,
    TRUE,
    Function,
    Members,
    RefusedError,
    Shape,
    Term,
    Truth,
    UndeclaredError,
    Value,
    at,
    cannot_say,
    conjunction,
    disjunction,
    excerpt,
    expect,
    formula_of,
    holding,
    kind_of,
    negation,
    shared_kind,
    spelling_of,
    truth_of,
)
from neurules.kb.conditions import ALWAYS, Call, Choice, Condition, Name
from neurules.kb.functions import BUILT_IN
from neurules.kb.spelling import read_number
from neurules.kb.statements import Definition

DEEPEST_EXPRESSION = 80  # with the functions that it calls
MOST_STEPS = 2_000_000  # for one decision

SUBJECT = "?"
Scope = Mapping[str, Value]

_is_script_literal = re.compile(
    r"""-?(0|[1-9]\d*)(\.\d+)?|"([^"\\$#]|[$#](?![{\w]))*"|'[^'\\]*'|[^\W\d]\w*(\.[^\W\d]\w*)*"""
).fullmatch
_WRAPPED = re.compile(r"^[$#]\{\s*(.*?)\s*\}$|;$", re.DOTALL)


class Surroundings(Protocol):
    """What all the decisions of a model share."""

    model: Model
    parser: Parser
    inputs: Inputs
    definitions: dict[str, tuple[Definition, Function]]

    def look_up(self, name: str, decision: str, may_be_new: bool) -> Value: ...
    def declares(self, name: str) -> bool: ...


class Translator:
    def __init__(self, around: Surroundings, writer: Writer) -> None:
        self.around = around
        self.writer = writer
        self.may_name_inputs = around.model.is_camunda or not around.model.inputs
        self.is_in_a_list = False
        self._calling: list[Function] = []
        self._depth = self._steps = 0

    def defined(self, node: Node, scope: Scope, target: Target) -> Value:
        allowed = allowed_by(target.shape.allowed, self.around.parser).texts
        target = replace(target, values=target.values or allowed)
        return self.writer.define(target, self.value(node, scope, target))

    def parsed(self, entry: Entry, *, as_tests: bool = False) -> Node:
        """A script is read only where it is a literal or a name, which mean the same in FEEL."""
        text = entry.text
        if entry.script or text.startswith(("${", "#{")):
            text = _WRAPPED.sub(r"\1", text)
            # As a cell, a script is a condition: `true` holds for any input.
            if not _is_script_literal(text) or (as_tests and text[0].isalpha()):
                raise RefusedError(f"this is a script in {entry.script or 'juel'}, and scripts are never run")
        return (self.around.parser.tests if as_tests else self.around.parser.expression)(text)

    def value(self, node: Node, scope: Scope, target: Target | None = None) -> Value:
        """A table or a choice concludes `target` itself, if there is one."""
        with self._deeper():
            return self._value(node, scope, target)

    @contextmanager
    def _deeper(self) -> Iterator[None]:
        self._depth, self._steps = self._depth + 1, self._steps + 1
        if self._depth > DEEPEST_EXPRESSION:
            raise RefusedError(f"it is nested more than {DEEPEST_EXPRESSION} deep, the limit")
        if self._steps > MOST_STEPS:
            raise RefusedError("with its functions written out, it is too long")
        yield
        self._depth -= 1

    def _value(self, node: Node, scope: Scope, target: Target | None) -> Value:
        match node.data, node.children:
            case "literal", [entry]:
                with at(excerpt(entry.text)):
                    return self.value(self.parsed(entry), scope, target)
            case "number", [figure]:
                try:
                    return Term(read_number(str(figure)), NUMBER)
                except ValueError as error:
                    raise RefusedError(str(error)) from None
            case "string", [text]:
                return Term(str(text), TEXT)
            case "moment", [text]:
                return moment(str(text))
            case (("true" | "false" | "null") as word, _):
                return {"true": TRUE, "false": FALSE}.get(word)
            case (("name" | "path"), _):
                return self._usable(self._reference(node, scope))
            case "negative", [operand]:
                return negative(self.value(operand, scope))
            case (("sum" | "product" | "power"), [first, *rest]):
                total = self.value(first, scope)
                if target and target.shape.kind in (NUMBER, TEXT) and not kind_of(total):
                    expect(total, target.shape.kind)
                for sign, operand in zip(rest[::2], rest[1::2], strict=True):
                    total = arithmetic(total, str(sign), self.value(operand, scope))
                    if len(rest) > DEEPEST_EXPRESSION and isinstance(total and formula_of(total), Call):
                        raise RefusedError("it has too many powers, or steps from a date, in a row")
                return total
            case (("conjunction" | "disjunction") as way, parts):
                truths = [truth_of(self.value(part, scope)) for part in parts]
                return conjunction(truths) if way == "conjunction" else disjunction(truths)
            case "comparison", [left, sign, right]:
                return self.compared(self.value(left, scope), str(sign), self.value(right, scope))
            case "between", [subject, low, high]:
                return self.value(Node("within", [subject, Node("closed_interval", [low, high, "]"])]), scope)
            case "within", [subject, test]:
                return self.test(self.writer.simple(self.value(subject, scope), "value"), test, scope)
            case "list", items:
                return [self.value(item, scope) for item in items]
            case "filter", [items, test]:
                return filtered(self, self.value(items, scope), test, scope)
            case "loop", _:
                return looped(self, node, scope)
            case "choice", _:
                return self._choice(node, scope, target)
            case "context", entries:
                return self._context(entries, scope, target)
            case "table", [table]:
                return table_value(self, table, scope, target)
            case "function", [*parameters, body]:
                shapes = {str(p.children[0]): _shape_in(p.children) for p in parameters}
                return Function("", shapes, body, dict(scope))
            case "call", [function, *arguments]:
                return self._call(function, arguments, scope, target)
            case "unsayable", [construct]:
                raise cannot_say(construct)
        raise cannot_say("a range or a test used as a value")

    def _reference(self, node: Node, scope: Scope) -> Value:
        if node.data == "name":
            name = str(node.children[0])
            if name in scope:
                return scope[name]
            whole_name, _, part = name.rpartition(".")
            try:
                may_be_new = self.may_name_inputs and name != SUBJECT and not whole_name
                return self.around.look_up(name, self.writer.decision, may_be_new)
            except UndeclaredError:
                if not whole_name:
                    raise
            # Elsewhere in the model this is one name, point and all.
            return self.value(Node("path", [Node("name", [whole_name]), part]), scope)
        return self._part_of(self.value(node.children[0], scope), str(node.children[1]))

    def _part_of(self, whole: Value, part: str) -> Value:
        if isinstance(whole, Members):
            return replace(whole, item=self._usable(self._part_of(whole.item, part)))
        if isinstance(whole, Term) and whole.source and whole.source.home and not whole.kind:
            raise RefusedError(f"'{whole.name}' has no type, so nothing shows that it has '{part}'")
        if isinstance(whole, Term) and whole.source and not whole.kind:
            if part in DATE_PROPERTIES:
                raise RefusedError(f"'{whole.name}' has no type, so it may be a date or a structure")
            return self.around.inputs.term(f"{whole.name}.{part}")
        if isinstance(whole, dict) and part not in whole:
            raise RefusedError(f"the structure has no '{part}'")
        if isinstance(whole, dict):
            return whole[part]  # type: ignore[no-any-return]
        if isinstance(whole, Term):
            return property_of(whole, part)
        if whole is not None:
            raise cannot_say(f"'.{part}' of {kind_of(whole)}")
        return None

    def _usable(self, value: Value) -> Value:
        if isinstance(value, Members) and self.is_in_a_list:
            raise cannot_say(f"reading the list '{value.name}' once for each member of a list")
        if isinstance(value, Term) and value.source and value.kind not in (*DECLARABLE, SEVERAL, ""):
            verb = "is" if value.kind.startswith("a ") else "has"
            raise cannot_say(f"the input '{value.name}', which {verb} {value.kind}")
        return value

    def compared(self, left: Value, sign: str, right: Value) -> Truth:
        if sign not in ("=", "!="):
            return ordering(left, sign, right)
        is_open = all(side is not None and spelling_of(side) is None for side in (left, right))
        if is_open and shared_kind([left, right]) == BOOLEAN:
            sides = [self.writer.simple(side, "condition") for side in (left, right)]
            same = holding(
                disjunction(
                    conjunction(equality(side, answer) for side in sides)
                    for answer in (TRUE, FALSE, None)
                    if answer or all(isinstance(side, Term) and side.may_be_null for side in sides)
                ).true
            )
        else:
            same = equality(left, right)
        return same if sign == "=" else negation(same)

    def test(self, subject: Value, node: Node, scope: Scope) -> Truth:
        """Whether a value passes a unary test, as in a cell or after `in`."""
        with self._deeper():
            return self._test(subject, node, scope)

    def _test(self, subject: Value, node: Node, scope: Scope) -> Truth:
        match node.data, node.children:
            case "call", [function, *tests] if function.children == ["not"] and tests:
                return negation(self.test(subject, Node("tests", tests), scope))
            case "bound", [sign, limit]:
                return self.compared(subject, str(sign), self.value(limit, scope))
            case (("open_interval" | "closed_interval") as start, [low, high, end]):
                above = ordering(subject, ">" if start == "open_interval" else ">=", self.value(low, scope))
                return conjunction(
                    [above, ordering(subject, "<=" if end == "]" else "<", self.value(high, scope))]
                )
            case "list", items if any(item.data == "list" for item in items):
                raise cannot_say("a list of lists")
            case (("tests" | "list"), tests):
                if len(tests) > 1 and all(test.data in ("string", "number") for test in tests):
                    return self._member(subject, [self.value(test, scope) for test in tests])
                return disjunction(self.test(subject, test, scope) for test in tests)
        value = self.value(node, scope)
        if isinstance(value, Truth) and spelling_of(value) is None:
            reads_it = any(scope.get(str(one.children[0])) is subject for one in node.find_data("name"))
            if SUBJECT in scope and (kind_of(subject) != BOOLEAN or reads_it):
                return value
        if kind_of(value) == SEVERAL:
            return self._member(subject, value)
        if SUBJECT not in scope and not kind_of(value):
            raise RefusedError("what follows 'in' has no type, so it may be a list or one value")
        return self.compared(subject, "=", value)

    def _member(self, value: Value, items: Value) -> Truth:
        if isinstance(items, Term) and items.kind == SEVERAL:
            return has_member(items, value)
        if not isinstance(items, list):
            raise cannot_say("looking in a list that is not written out")
        if isinstance(value, Term) and value.name and None not in map(spelling_of, items):
            return among(value, items)
        return disjunction(self.compared(value, "=", item) for item in items)

    def _arms(self, node: Node, scope: Scope, given: tuple[Condition, ...]) -> Iterator[Arm]:
        while node.data == "choice":
            test, then, node = node.children
            condition = truth_of(self.value(test, scope)).true
            if condition == ALWAYS:
                node = then
            elif condition != NEVER:
                with self._deeper():
                    yield from self._arms(then, scope, (*given, condition))
        yield Arm(given, (self.value(node, scope),))

    def _choice(self, node: Node, scope: Scope, target: Target | None) -> Value:
        arms = list(self._arms(node, scope, ()))
        values = [arm.values[0] for arm in arms]
        if len(arms) == 1:
            return values[0]
        kind = shared_kind(values)
        is_named = target and kind == TEXT and None not in map(spelling_of, values)
        may_be_null = any(value is None or getattr(value, "may_be_null", False) for value in values)
        if is_named or None in values or kind in (BOOLEAN, kind_of({})):
            return self.writer.conclude([target or self.writer.step("choice")], arms, Frame())[0]
        choice = Choice(tuple(arm.condition for arm in arms[:-1]), tuple(map(formula_of, values)))
        return Term(choice, kind, may_be_null=may_be_null)

    def _context(self, entries: Sequence[Node], outer: Scope, target: Target | None) -> Value:
        scope, values = dict(outer), {}
        result = entries[-1].children[1] if entries and not entries[-1].children[0] else None
        names_only = plain(result.children[0].text) if result and result.data == "literal" else ""
        for entry in entries[:-1] if result else entries:
            name, shape = plain(entry.children[0]), _shape_in(entry.children)
            if target and not result:
                own = target.part(name)
                own = replace(own, shape=shape) if own.shape == Shape() else own
            else:
                own = target if target and name == names_only else self.writer.step(name, shape)
            with at(f"entry '{name}'"):
                if not name or name in values:
                    raise RefusedError("each entry but the last needs a name of its own")
                if not target and entry.children[1].data in ("number", "string", "true", "false"):
                    value = self.value(entry.children[1], scope)
                else:
                    value = self.defined(entry.children[1], scope, own)
            scope[name] = values[name] = replace(value, name=name) if isinstance(value, Function) else value
        if not values and not result:
            raise cannot_say("an empty context")
        return self.value(result, scope, target) if result else values

    def _call(self, callee: Node, arguments: Sequence[Node], scope: Scope, target: Target | None) -> Value:
        if callee.data == "literal":
            callee = self.parsed(callee.children[0])
        name = str(callee.children[0]) if callee.data == "name" else ""
        is_own = not name or isinstance(scope.get(name), Function) or self.around.declares(name)
        function = self.value(callee, scope) if is_own else None
        given = [self.value(one, scope) for one in arguments if one.data != "named"]
        named = {str(a.children[0]): self.value(a.children[1], scope) for a in arguments if a.data == "named"}
        if given and named:
            raise RefusedError("a call names all its arguments, or none")
        if isinstance(function, Function):
            with at(f"in '{function.name}'" if function.name else "in a function"):
                return self._invoke(function, given, named, target)
        if name in TOTALS and len(given) == 1 and isinstance(given[0], Members):
            return total_of(name, given[0], self.writer, target)
        if name == "list contains" and len(given) == 2:
            return self._member(given[1], given[0])
        if name in REPEATS_ITS_ARGUMENT and given:
            given[0] = self.writer.simple(given[0], "unrounded")
        return built_in(name, given, named)

    def _invoke(self, function: Function, given: list[Value], named: Scope, target: Target | None) -> Value:
        if (
            len(given) != len(function.parameters)
            if given or not named
            else set(named) - {*function.parameters}
        ):
            raise RefusedError(f"it takes ({', '.join(function.parameters)})")
        if any(function.body is other.body for other in self._calling):
            raise cannot_say("a function that calls itself")
        arguments = dict.fromkeys(function.parameters) | dict(zip(function.parameters, given, strict=False))
        arguments |= named
        for name, shape in function.parameters.items():
            if shape.kind in DECLARABLE and not shape.is_list:
                with at(f"parameter '{name}'"):
                    expect(arguments[name], shape.kind)
        self._calling.append(function)
        try:
            if all(kind_of(one) == NUMBER for one in arguments.values()) and (
                name := self._definition(function)
            ):
                return Term(Call(name, tuple(map(formula_of, arguments.values()))), NUMBER)
            short = {name: self.writer.simple(one, name) for name, one in arguments.items()}
            if function.body.data == "table":
                target = target or self.writer.step(function.name or "table")
            return self.value(function.body, {**function.scope, **short}, target)
        finally:
            self._calling.pop()

    def _definition(self, function: Function) -> str:
        """The name of its `function` statement, if it is a formula of its numbers and of nothing else."""
        name = "-".join(re.findall(r"\w+", function.name))
        if name in self.around.definitions:
            return name if self.around.definitions[name][1] is function else ""
        is_reserved = name in (*BUILT_IN, "count", "sum", "some", "every", "not", "if", "in", "and", "or")
        if not name[:1].isalpha() or is_reserved or function.scope or not function.parameters:
            return ""
        if function.body.data != "literal":
            return ""
        trial = Translator(self.around, Writer(self.writer.decision, set()))
        trial._calling, trial._depth, trial._steps = self._calling, self._depth, self._steps
        body = self.parsed(function.body.children[0])
        callees = {id(call.children[0]) for call in body.find_data("call")}
        read = {str(one.children[0]) for one in body.find_data("name") if id(one) not in callees}
        if read - {*function.parameters} or any(body.find_data("string")):
            return ""
        value = None
        with suppress(RefusedError):  # written out with its arguments, it may yet be said
            value = trial.value(function.body, {one: Term(Name(one), NUMBER) for one in function.parameters})
        self._steps = trial._steps
        if kind_of(value) != NUMBER or trial.writer.statements:
            return ""
        self.around.definitions[name] = Definition(name, (*function.parameters,), formula_of(value)), function
        return name


def _shape_in(children: Sequence[object]) -> Shape:
    return children[-1] if isinstance(children[-1], Shape) else Shape()
