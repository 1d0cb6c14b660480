from __future__ import annotations

import importlib.util
from typing import Annotated

import typer

from neurules.commands.options import Base
from neurules.console import say
from neurules.kb.errors import NeurulesError

SECONDS_TO_FINISH = 5  # for the requests under way, when it is stopped


def serve(
    base: Base,
    host: Annotated[
        str,
        typer.Option(
            help="The address to listen on. There is no log-in, so the default is this machine alone."
        ),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A host name by which it is reached. May be repeated."),
    ] = None,
    reload: Annotated[
        bool, typer.Option("--reload", help="Take up the rule file again when it changes.")
    ] = False,
) -> None:
    """Serve a rule base as an interview in the browser, and as an API for programs."""
    if not all(map(importlib.util.find_spec, ("fastapi", "jinja2", "uvicorn"))):
        raise NeurulesError("The service is an extra. In the project's folder, run: pip install '.[web]'")
    import socket

    import uvicorn

    from neurules.web import create_app
    from neurules.web.reloading import Reloading

    rules = Reloading(base)
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listening = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise NeurulesError(
            f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}."
        ) from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if reload:
        rules.watch()
    where = f"http://{f'[{host}]' if ':' in host else host}:{listening.getsockname()[1]}/"
    say(f"The interview is at {where}, and the API is described at {where}openapi.json. Ctrl+C stops it.")
    app = create_app(rules, hosts=[host, *(allow_host or ())])
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
    )
    uvicorn.Server(config).run([listening])
