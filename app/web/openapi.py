"""The OpenAPI document of one base, made from its declarations."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from neurules.engine.facts.schema import Schema
from neurules.engine.system import System
from neurules.engine.verdicts import Status
from neurules.kb.statements import Variable
from neurules.kb.types import YES_NO, Date, Members, Number, Type
from neurules.web import limits

Json = dict[str, Any]
_TEXT: Json = {"type": "string"}
_TEXTS: Json = {"type": "array", "items": _TEXT}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


class Field(NamedTuple):
    kind: type
    schema: Json


_OPTIONS = {
    "today": Field(str, _TEXT | {"format": "date", "description": "The date that the rules see as 'today'."}),
    "explain": Field(bool, {"type": "boolean", "description": "Add the reasons."}),
}
FIELDS = {
    "infer": {"facts": Field(dict, {"type": "object", **_ref("Facts")}), **_OPTIONS},
    "batch": {
        "cases": Field(list, {"type": "array", "items": _ref("Facts"), "maxItems": limits.MOST_CASES}),
        **_OPTIONS,
    },
    "next": {
        "answers": Field(dict, {"type": "object", **_ref("Answers")}),
        "checksum": Field(
            str, _TEXT | {"description": "From the last reply, to learn if the rules changed."}
        ),
        **_OPTIONS,
    },
}
"""Of each request. The first is its subject."""


def _object(properties: Json, required: Iterable[str] = (), **more: Any) -> Json:
    return {"type": "object", "properties": properties, "required": list(required), **more}


def _or_null(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def _values(own: Type) -> Json:
    if own == YES_NO:
        return {"type": "boolean"}
    if isinstance(own, Number):
        ends = {"minimum": own.low, "maximum": own.high}
        return {"type": "integer" if own.whole else "number"} | {
            k: float(v) for k, v in ends.items() if v is not None
        }
    if own.choices:
        one = _TEXT | {"examples" if getattr(own, "open", False) else "enum": list(own.choices)}
        return {"type": "array", "items": one} if own.several else one
    return _TEXT | {"format": "date"} if isinstance(own, Date) else _TEXT


def _fact(name: str, variable: Variable, schema: Schema, as_answer: bool) -> Json:
    own = variable.type
    values = _values(own)
    if isinstance(own, Members):
        least, most = int(own.bounds()[0]), int(min(own.bounds()[1], limits.MOST_MEMBERS))
        members = {"type": "array", "items": _facts(schema.lists[name]), "minItems": least, "maxItems": most}
        values = {"type": "integer", "minimum": least, "maximum": most} if as_answer else members
    elif own.several:
        askable = list(schema.askable[name])
        by_value = _object(dict.fromkeys(askable, _or_null({"type": "boolean"})), additionalProperties=False)
        values = {"anyOf": [{"type": "array", "items": _TEXT | {"enum": askable}}, by_value]}
    words = [variable.ask or variable.label, variable.help, variable.unit and f"In {variable.unit}."]
    return _or_null(values) | {"description": " ".join(filter(None, words))}


def _facts(schema: Schema, as_answers: bool = False) -> Json:
    properties = {name: _fact(name, one, schema, as_answers) for name, one in schema.variables.items()}
    return _object(properties, additionalProperties=as_answers and bool(schema.lists))


def _output(own: Type) -> Json:
    return _object(
        {
            "value": _or_null(_values(Number() if isinstance(own, Number) else own)),
            "status": _TEXT | {"enum": [status.value for status in Status]},
            "candidates": {"type": "array", "items": {}},
            "interval": {"type": "array", "items": {}, "minItems": 2, "maxItems": 2},
            "advice": _TEXTS,
            "probabilities": {"type": "object", "additionalProperties": {"type": "number"}},
            "summary": _TEXT,
            "how": {"type": "object"},
        },
        ["value", "status"],
    )


def _path(route: str, summary: str, reply: Json) -> Json:
    def content(description: str, schema: Json) -> Json:
        return {"description": description, "content": {"application/json": {"schema": schema}}}

    fields = {name: field.schema for name, field in FIELDS[route].items()}
    request = _object(fields, [*fields][: route != "next"], additionalProperties=False)
    responses = {
        "200": content("The answer.", reply),
        "413": content("The request is too large.", _ref("Errors")),
        "422": content("Some fields do not fit. Each is named.", _ref("Errors")),
    }
    body = content("A fact that is left out, or null, is unknown.", request) | {"required": True}
    return {"post": {"operationId": route, "summary": summary, "requestBody": body, "responses": responses}}


def openapi_of(system: System, root: str) -> Json:
    outputs = _object({name: _output(system.type_of(name)) for name in system.outputs}, system.outputs)
    result = {"outputs": outputs, "missing": _TEXTS, "checksum": _TEXT}
    batch = {"results": {"type": "array", "items": _ref("Result")}, "checksum": _TEXT}
    choice = _object({"value": _TEXT, "label": _TEXT})
    question = dict.fromkeys(
        ("variable", "text", "help", "prompt", "section", "member", "type", "unit"), _TEXT
    )
    view = {
        "finished": {"type": "boolean"},
        "question": _or_null(_object(question | {"choices": {"type": "array", "items": choice}})),
        "outputs": {"type": "array", "items": {"type": "object"}},
        "missing": _TEXTS,
        "rules_changed": {"type": "boolean"},
        "checksum": _TEXT,
    }
    error = _object({"field": _TEXT, "message": _TEXT}, ["field", "message"])
    return {
        "openapi": "3.1.0",
        "info": {"title": system.title or "Rules", "version": system.checksum},
        "servers": [{"url": root or "/"}],
        "paths": {
            "/api/infer": _path("infer", "The results of one case", _ref("Result")),
            "/api/batch": _path("batch", "The results of many cases", _object(batch, batch)),
            "/api/next": _path("next", "The next question, or the result", _object(view, view)),
        },
        "components": {
            "schemas": {
                "Facts": _facts(system.schema),
                "Answers": _facts(system.schema, as_answers=True),
                "Result": _object(result, result),
                "Errors": _object({"errors": {"type": "array", "items": error}}, ["errors"]),
            }
        },
    }
