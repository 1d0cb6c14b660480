"""Reads the XML of DMN 1.1 to 1.5. Boxed expressions come out as the trees that FEEL's own would give."""

from __future__ import annotations

import io
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from neurules.importing.feel import Node, plain
from neurules.importing.values import BOOLEAN, DATE, NUMBER, TEXT, Shape
from neurules.kb.errors import FileError

LARGEST_MODEL = 32 * 2**20
DEEPEST_XML = 100
MOST_FIELDS = 10_000  # of all types together, with each structure written out

_WHOLE = ("integer", "int", "long", "short")
_KINDS = {
    **dict.fromkeys(("number", "double", "decimal", "float", *_WHOLE), NUMBER),
    **dict.fromkeys(("any", "context", "undefined", "<undefined>", ""), ""),
    "string": TEXT,
    "boolean": BOOLEAN,
    "date": DATE,
}

_NAMED = {"inputData", "decision", "businessKnowledgeModel", "decisionService", "variable", "formalParameter"}
_NAMED |= {"itemComponent", "output", "import"}
_REQUIRED = ("requiredDecision", "requiredInput", "requiredKnowledge")
_BOXES = {"literalExpression", "decisionTable", "context", "invocation", "functionDefinition", "conditional"}
_BOXES |= {"list", "relation", "filter", "for", "some", "every"}


@dataclass(frozen=True)
class Entry:
    """The text of an expression or a cell. `script` names its language, unless that is FEEL."""

    text: str
    script: str = ""


@dataclass(frozen=True)
class Column:
    """An input or output of a table. `alias` is what an input's cells may call its value."""

    name: str
    shape: Shape
    allowed: str
    entry: Entry  # an input's expression, or an output's default
    label: str = ""
    alias: str = ""


@dataclass(frozen=True)
class TableRule:
    tests: list[Entry]
    results: list[Entry]
    annotation: str


@dataclass(frozen=True)
class Table:
    policy: str
    aggregation: str
    inputs: list[Column]
    outputs: list[Column]
    rules: list[TableRule]


@dataclass(frozen=True)
class Part:
    """A decision, an input or a business knowledge model. `requires` has ids, or other models' addresses."""

    id: str
    name: str
    variable: str
    shape: Shape
    description: str
    question: str
    logic: Node | None
    requires: list[str]


@dataclass
class Model:
    """`names` has every name that an expression might use, and `headings` each table's input expressions."""

    name: str
    description: str
    is_camunda: bool
    inputs: list[Part] = field(default_factory=list)
    decisions: list[Part] = field(default_factory=list)
    knowledge: list[Part] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    headings: list[Column] = field(default_factory=list)


def read_model(content: bytes, name: str) -> Model:
    if len(content) > LARGEST_MODEL:
        raise FileError(f"{name} is larger than {LARGEST_MODEL >> 20} MB, the limit for a DMN model.")
    root, namespaces = _parsed(content, name)
    if root.tag != "definitions" or root.find("process") is not None:
        raise FileError(f"{name} is XML, but not a DMN model: it has no <definitions> of decisions.")
    is_camunda = any("camunda" in text.lower() for text in [*namespaces, *root.attrib.values()])
    model = Model(plain(root.get("name", "")), _text(root, "description"), is_camunda)
    reader = _Reader(root, model, name)
    model.inputs = [*map(reader.part, root.findall("inputData"))]
    model.decisions = [*map(reader.part, root.findall("decision"))]
    model.knowledge = [*map(reader.part, root.findall("businessKnowledgeModel"))]
    parts = [*model.inputs, *model.decisions, *model.knowledge]
    named = [*model.inputs * (not is_camunda), *model.decisions]  # Camunda's inputs are only drawings
    for what, words in (("id", [part.id for part in parts]), ("name", [part.name for part in named])):
        for word in (word for word, count in Counter(words).items() if count > 1):
            raise FileError(f"{name}: several parts have the {what} '{word}'. Give each its own.")
    model.imports = {plain(one.get("name", "")) for one in root.findall("import")}
    model.names = {plain(one.get("name", "")) for one in root.iter() if one.tag in _NAMED} - {""}
    return model


def _parsed(content: bytes, name: str) -> tuple[Element, list[str]]:
    """Versions differ in their namespaces, so tags and attributes lose them."""
    depth, namespaces = 0, []
    try:
        events = iterparse(io.BytesIO(content.lstrip(b" \t\r\n")), ("start", "end", "start-ns"))
        for event, element in events:
            if event == "start-ns":
                namespaces.append(element[1])
            elif event == "end":
                depth -= 1
                element.tag = element.tag.rpartition("}")[2]
                own = {key: value for key, value in element.attrib.items() if "}" not in key}
                element.attrib = {k.rpartition("}")[2]: v for k, v in element.attrib.items()} | own
            elif (depth := depth + 1) > DEEPEST_XML:
                raise FileError(f"{name}: its XML is nested more than {DEEPEST_XML} deep, the limit.")
    except DefusedXmlException:
        raise FileError(f"{name} declares XML entities or outside references, which are not read.") from None
    except (ParseError, ValueError, LookupError) as error:
        raise FileError(f"{name}: cannot be read as XML: {error}.") from None
    return events.root, namespaces


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


class _Reader:
    def __init__(self, root: Element, model: Model, file: str) -> None:
        self._model = model
        self._file = file
        self._namespace = root.get("namespace", "")
        self._language = root.get("expressionLanguage", "")
        self._items = {item.get("name", ""): item for item in root.findall("itemDefinition")}
        self._shapes: dict[str, Shape] = {}
        self._open = 0

    def part(self, element: Element) -> Part:
        variable = element.find("variable")
        name = plain(element.get("name") or element.get("id") or element.tag)
        links = (one.get("href", "") for one in element.iterfind("*/*") if one.tag in _REQUIRED)
        logic = element.find("encapsulatedLogic")
        return Part(
            element.get("id") or name,
            name,
            name if variable is None else plain(variable.get("name") or name),
            self._shape_of(variable),
            _text(element, "description"),
            _text(element, "question"),
            self._inside(element) if logic is None else self._box(logic),
            [link.removeprefix(f"{self._namespace}#").removeprefix("#") for link in links],
        )

    def _shape_of(self, element: Element | None) -> Shape:
        return self._shape("" if element is None else element.get("typeRef", ""))

    def _shape(self, reference: str) -> Shape:
        name = reference.strip()
        name = name if name in self._items else re.split("[:}]", name)[-1]
        if name not in self._items:
            kind = _KINDS.get(name.lower().removeprefix("feel."), f"the type '{name}'")
            return Shape(kind, whole=name.lower() in _WHOLE)
        if name not in self._shapes:
            self._shapes[name] = Shape(_KINDS.get(name, f"the type '{name}', which holds itself"))
            self._shapes[name] = self._item(self._items[name])
        return self._shapes[name]

    def _item(self, item: Element) -> Shape:
        self._open += 1
        if self._open > DEEPEST_XML:
            raise FileError(f"{self._file}: its types are nested more than {DEEPEST_XML} deep, the limit.")
        shape = self._shape(_text(item, "typeRef") or item.get("typeRef", ""))
        if fields := {plain(one.get("name", "")): self._item(one) for one in item.findall("itemComponent")}:
            shape = Shape(fields=fields, size=sum(one.size for one in fields.values()))
        if shape.size > MOST_FIELDS:
            raise FileError(f"{self._file}: a type has more than {MOST_FIELDS:,} fields, the limit.")
        self._open -= 1
        return replace(
            shape,
            allowed=_text(item, "allowedValues/text") or _text(item, "typeConstraint/text") or shape.allowed,
            is_list=shape.is_list or item.get("isCollection") == "true",
            description=_text(item, "description") if item.tag == "itemComponent" else "",
        )

    def _entry(self, element: Element | None) -> Entry:
        if element is None:
            return Entry("")
        language = element.get("expressionLanguage") or self._language
        is_feel = not language or re.search("(?i)feel|omg.org/spec/DMN", language)
        return Entry(_text(element, "text"), "" if is_feel and "b-feel" not in language.lower() else language)

    def _inside(self, element: Element | None) -> Node | None:
        boxes = (one for one in (() if element is None else element) if one.tag in _BOXES)
        return next(map(self._box, boxes), None)

    def _or_null(self, element: Element | None) -> Node:
        return self._inside(element) or Node("null", [])

    def _box(self, box: Element) -> Node | None:
        children: list[Any]
        match box.tag:
            case "literalExpression":
                return Node("literal", [entry]) if (entry := self._entry(box)).text else None
            case "decisionTable":
                return Node("table", [self._table(box)])
            case "conditional":
                return Node("choice", [self._or_null(box.find(part)) for part in ("if", "then", "else")])
            case "list":
                return Node("list", [self._box(one) or Node("null", []) for one in box if one.tag in _BOXES])
            case "filter":
                return Node("filter", [self._or_null(box.find(part)) for part in ("in", "match")])
            case "for" | "some" | "every":
                over = Node(
                    "iteration", [plain(box.get("iteratorVariable", "")), self._or_null(box.find("in"))]
                )
                return Node(
                    "loop",
                    [box.tag, over, self._or_null(box.find("return" if box.tag == "for" else "satisfies"))],
                )
            case "context":
                children = []
                for one in box.findall("contextEntry"):
                    variable = one.find("variable")
                    name = "" if variable is None else plain(variable.get("name", ""))
                    children.append(Node("entry", [name, self._or_null(one), self._shape_of(variable)]))
                return Node("context", children)
            case "invocation":
                children = [self._or_null(box)]
                for binding in box.findall("binding"):
                    for parameter in binding.findall("parameter"):
                        name = plain(parameter.get("name", ""))
                        children.append(Node("named", [name, self._or_null(binding)]))
                return Node("call", children)
            case "functionDefinition" | "encapsulatedLogic":
                if (kind := box.get("kind", "FEEL")).upper() not in ("FEEL", "F"):
                    return Node("unsayable", [f"a function in {kind}"])
                children = [
                    Node("parameter", [plain(one.get("name", "")), self._shape_of(one)])
                    for one in box.findall("formalParameter")
                ]
                body = self._inside(box) or Node("unsayable", ["a function with no logic"])
                return Node("function", [*children, body])
        return Node("unsayable", ["a relation"])

    def _table(self, table: Element) -> Table:
        inputs = []
        for one in table.findall("input"):
            heading, label = one.find("inputExpression"), plain(one.get("label", ""))
            alias, entry = one.get("inputVariable", ""), self._entry(heading)
            name, allowed = plain(entry.text) or alias or label, _text(one, "inputValues/text")
            inputs.append(Column(name, self._shape_of(heading), allowed, entry, label, alias or "cellInput"))
        self._model.headings += inputs
        outputs = [
            Column(
                plain(one.get("name") or one.get("label") or ""),
                self._shape_of(one),
                _text(one, "outputValues/text"),
                self._entry(one.find("defaultOutputEntry")),
            )
            for one in table.findall("output")
        ]
        rules = []
        for rule in table.findall("rule"):
            notes = [*rule.findall("description"), *rule.findall("annotationEntry/text")]
            rules.append(
                TableRule(
                    [*map(self._entry, rule.findall("inputEntry"))],
                    [*map(self._entry, rule.findall("outputEntry"))],
                    "; ".join(dict.fromkeys(t for one in notes if (t := plain(one.text or "")).strip("-"))),
                )
            )
        policy = (table.get("hitPolicy") or "UNIQUE").upper().replace("_", " ")
        return Table(policy, table.get("aggregation", "").upper(), inputs, outputs, rules)
