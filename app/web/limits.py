"""How much one request may ask for. Each limit is checked before the work that it bounds."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from fastapi import Request
from starlette.requests import ClientDisconnect

from neurules.engine.system import System
from neurules.kb.errors import FactError
from neurules.kb.spelling import composed

LARGEST_BODY, LARGEST_BATCH_BODY = 2**20, 2**24  # bytes
MOST_CASES = 10_000
MOST_MEMBERS, MOST_BATCH_MEMBERS = 1000, 100_000  # of all the lists of a case, and of a batch


class TooLargeError(Exception):
    """Its text is for the caller."""


async def body_of(request: Request, most: int) -> bytes:
    """Whatever came, if the caller has gone."""
    body, said = bytearray(), request.headers.get("content-length", "")
    if not (said.isdecimal() and int(said[:18]) > most):
        with suppress(ClientDisconnect):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    break
        if len(body) <= most:
            return bytes(body)
    raise TooLargeError(f"The body may have {most:,} bytes at most.")


def members_in(system: System, facts: Mapping[str, Any]) -> int:
    """A list may be given as the number of its members. Raises a `FactError` if there are too many."""
    count = 0
    for name, given in facts.items() if system.base.lists else ():
        if composed(name) in system.base.lists:
            with suppress(TypeError, ValueError):  # the engine says what is wrong with those
                size = (
                    len(given) if isinstance(given, list) else given if type(given) is int else float(given)
                )
                count += int(min(max(0, size), MOST_MEMBERS + 1))
            if count > MOST_MEMBERS:
                raise FactError(f"Here a case may have {MOST_MEMBERS:,} members at most.", name)
    return count
