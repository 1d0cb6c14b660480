from __future__ import annotations

import importlib.util
from typing import Annotated

import typer

from neurules.kb.errors import NeurulesError


def lsp(stdio: Annotated[bool, typer.Option("--stdio", hidden=True)] = True) -> None:
    """Serve an editor over standard input and output, by the Language Server Protocol."""
    if importlib.util.find_spec("pygls") is None:
        raise NeurulesError(
            "The language server is an extra. In the project's folder, run: pip install '.[lsp]'"
        )
    from neurules.lsp.server import server

    server.start_io()
