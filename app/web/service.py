"""The ASGI app: its routes, and the guard in front of them."""

from __future__ import annotations

import ipaddress
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import lru_cache

from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from neurules.engine.system import System
from neurules.web.api import Api
from neurules.web.interview import Interview, stylesheet

LOCAL_NAMES = (
    "localhost",
    "testserver",
)  # the second is that of FastAPI's test client; neither is in public DNS
POLICY = (
    "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
]


def create_app(system: System | Callable[[], System], *, hosts: Collection[str] = ()) -> FastAPI:
    """`system` may be a function that gives the rules as they are now.

    The Host header must be `localhost`, an IP address, or one of `hosts`. Among those, `*` stands for any.
    """
    current = (lambda: system) if isinstance(system, System) else system
    app = FastAPI(openapi_url=None)  # ours is made from the declarations, and its pages would fetch scripts
    api, interview = Api(current), Interview(current)
    app.add_route("/api/infer", api.infer, ["POST"])
    app.add_route("/api/batch", api.batch, ["POST"])
    app.add_route("/api/next", api.next, ["POST"])
    app.add_route("/openapi.json", api.openapi, ["GET"])
    app.add_route("/", interview.page, ["GET", "POST"])
    app.add_route("/style.css", stylesheet, ["GET"])
    app.add_middleware(Guard, hosts=hosts)
    return app


class Guard:
    """Refuses a name that someone else's site may have pointed at this machine, and adds `HEADERS`."""

    def __init__(self, app: ASGIApp, hosts: Collection[str]) -> None:
        self._app, self._hosts = app, {host.lower() for host in (*LOCAL_NAMES, *hosts)}
        self._allows = lru_cache(maxsize=64)(self._is_allowed)

    def _is_allowed(self, header: str) -> bool:
        name = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
        with suppress(ValueError):
            return bool(ipaddress.ip_address(name))
        return name.lower() in self._hosts or "*" in self._hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        if scope["type"] == "http" and not self._allows(Request(scope).headers.get("host", "")):
            refusal = PlainTextResponse("This host name is not allowed. See --allow-host.", 400)
            await refusal(scope, receive, with_headers)
        else:
            await self._app(scope, receive, with_headers)
