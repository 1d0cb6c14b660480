"""The routes for programs. Each takes JSON, and gives JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import Request, Response

from neurules.engine.consulting.consultation import Consultation
from neurules.engine.consulting.saved import SavedAnswer
from neurules.engine.explaining.wording import value_text
from neurules.engine.facts.members import flattened
from neurules.engine.facts.values import read_value
from neurules.engine.result import Result
from neurules.engine.system import System
from neurules.engine.verdicts import Status
from neurules.kb.analysis.typecheck import TODAY_INPUT
from neurules.kb.errors import FactError, did_you_mean
from neurules.kb.statements import ModelRule
from neurules.web import limits
from neurules.web.limits import TooLargeError, body_of, members_in
from neurules.web.openapi import FIELDS, openapi_of

MOST_ERRORS = 200
BATCHES_AT_ONCE = 2  # so that they leave threads, and the interpreter, to the small requests
QUICK_BODY, QUICK_RULES = 4096, 5000  # within these, a case takes less time than a change of threads does
SETTLED = (Status.CERTAIN, Status.NONE)
Json = dict[str, Any]


class Api:
    def __init__(self, current: Callable[[], System]) -> None:
        self._current, self._batches = current, CapacityLimiter(BATCHES_AT_ONCE)
        self._quick: tuple[System | None, bool] = None, False

    def _is_quick(self, system: System) -> bool:
        if self._quick[0] is not system:
            base = system.base
            self._quick = system, len(base.rules) <= QUICK_RULES and not (base.lists or base.all(ModelRule))
        return self._quick[1]

    async def infer(self, request: Request) -> Response:
        return await self._answer(request, "infer", _infer)

    async def batch(self, request: Request) -> Response:
        return await self._answer(request, "batch", _batch)

    async def next(self, request: Request) -> Response:
        return await self._answer(request, "next", _next)

    async def openapi(self, request: Request) -> Response:
        return _response(
            await to_thread.run_sync(openapi_of, self._current(), request.scope.get("root_path", ""))
        )

    async def _answer(self, request: Request, route: str, work: Callable[[System, Json], Json]) -> Response:
        try:
            body = await body_of(
                request, limits.LARGEST_BATCH_BODY if route == "batch" else limits.LARGEST_BODY
            )
        except TooLargeError as error:
            return _refusal({"": str(error)}, 413)
        system = self._current()
        respond = partial(_respond, system, body, route, work)
        if route == "infer" and len(body) <= QUICK_BODY and b"explain" not in body and self._is_quick(system):
            return respond()
        return await to_thread.run_sync(respond, limiter=self._batches if route == "batch" else None)


def _response(content: Json, status: int = 200) -> Response:
    return Response(json.dumps(content), status, {"cache-control": "no-store"}, "application/json")


def _refusal(faults: dict[str, str], status: int = 422) -> Response:
    errors = [{"field": field, "message": message} for field, message in faults.items()]
    return _response({"errors": errors[:MOST_ERRORS]}, status)


def _respond(system: System, body: bytes, route: str, work: Callable[[System, Json], Json]) -> Response:
    try:
        return _response(work(system, _asked(body, route)))
    except FactError as error:
        return _refusal(error.faults or {"": str(error)})
    except TooLargeError as error:
        return _refusal({"cases": str(error)}, 413)


def _asked(body: bytes, route: str) -> Json:
    try:
        asked = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise FactError(f"The body is not JSON: {error}.") from None
    fields = FIELDS[route]
    if type(asked) is not dict:
        raise FactError(f"The body is a JSON object, with '{next(iter(fields))}' in it.")
    faults = {}
    for name, given in asked.items():
        if name not in fields:
            faults[name] = f"'{name}' is no field of this request.{did_you_mean(name, fields)}"
        elif given is not None and type(given) is not fields[name].kind:
            faults[name] = f"'{name}' is a JSON {fields[name].schema['type']}."
    if route != "next" and asked.get(needed := next(iter(fields))) is None:
        faults[needed] = f"The body needs '{needed}'."
    if faults:
        raise FactError.of(faults)
    return asked | {"today": read_value(TODAY_INPUT, asked["today"])} if "today" in asked else asked


def _infer(system: System, asked: Json) -> Json:
    members_in(system, asked["facts"])
    return _about(system, system.infer(asked["facts"], today=asked.get("today")), asked.get("explain"))


def _batch(system: System, asked: Json) -> Json:
    if len(cases := asked["cases"]) > limits.MOST_CASES:
        raise TooLargeError(f"A batch may have {limits.MOST_CASES:,} cases at most.")
    faults: dict[str, str] = {}

    def each(work: Callable[[Json], Any]) -> list[Any]:
        done = []
        for number, facts in enumerate(cases):
            try:
                if type(facts) is not dict:
                    raise FactError("A case is a JSON object of facts.")
                done.append(work(facts))
            except FactError as error:
                own = error.faults or {"": str(error)}
                faults.update({f"cases.{number}.{name}".rstrip("."): text for name, text in own.items()})
                if len(faults) >= MOST_ERRORS:
                    break
        return done

    if sum(each(partial(members_in, system))) > limits.MOST_BATCH_MEMBERS:
        raise TooLargeError(f"A batch may have {limits.MOST_BATCH_MEMBERS:,} members at most.")
    results = each(lambda facts: _infer(system, asked | {"facts": facts}))
    if faults:
        raise FactError.of(faults)
    return {"results": results, "checksum": system.checksum}


def _next(system: System, asked: Json) -> Json:
    talk = _resumed(system, asked.get("answers") or {}, asked)
    view = talk.view()
    found: Json = view.to_dict() | {"rules_changed": asked.get("checksum") not in (None, system.checksum)}
    if view.question and asked.get("explain"):
        found["question"]["why"] = view.question.why().to_dict()
    return _without_folders(found)  # type: ignore[no-any-return]


def _resumed(system: System, answers: Json, asked: Json) -> Consultation:
    """As facts, but for each null, which is "I don't know"."""
    members_in(system, answers)
    talk = system.consult(answers, today=asked.get("today"))
    saved = talk.saved()
    said = {answer.input: answer for answer in saved.answers}
    for name, given in flattened(system.schema, answers).items():
        own, key, _ = system.schema.scope(name)
        if key in own.variables and own.variables[key] is not TODAY_INPUT:
            variable = system.schema.variable(name)
            if key in own.askable and (given is None or type(given) is dict):
                given = dict.fromkeys(own.askable[key]) if given is None else given
            elif given is not None:
                continue
            said[variable.name] = SavedAnswer(variable.name, variable.type.name, variable.unit, given)
    talk.restore(replace(saved, answers=tuple(said.values())))
    return talk


def _about(system: System, result: Result, explain: bool | None) -> Json:
    outputs, is_settled = {}, True
    for name in result.names:
        own, status = system.type_of(name), result.status(name)
        output = outputs[name] = {"value": own.to_json(result[name]), "status": status.value}
        if status not in SETTLED:
            is_settled = False
            if own.choices:
                output["candidates"] = list(result.candidates(name))
            elif own.ordered and (ends := result.interval(name)):
                output["interval"] = [
                    None if end in (math.inf, -math.inf) else own.to_json(end) for end in ends
                ]
        if advice := result.advice(name):
            output["advice"] = list(advice)
        if system.plan.model_of(system.declared(name).name) and (chances := result.probabilities(name)):
            output["probabilities"] = {value_text(value): chance for value, chance in chances.items()}
        if explain:
            output |= {"summary": result.summary(name), "how": _without_folders(result.how(name).to_dict())}
    missing = [] if is_settled and not system.member_outputs else result.missing
    return {"outputs": outputs, "missing": missing, "checksum": system.checksum}


def _without_folders(part: Any) -> Any:
    """Explanations name their rule files, whose place on the server is nobody's business.

    JSON has no infinity.
    """
    if isinstance(part, dict):
        return {
            k: PurePath(v).name if k == "file" and type(v) is str else _without_folders(v)
            for k, v in part.items()
        }
    if isinstance(part, list | tuple):
        return list(map(_without_folders, part))
    return None if isinstance(part, float) and not math.isfinite(part) else part
