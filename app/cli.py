"""The `neurules` command. Exit 0 on success, 1 on a bad file or a failed check, 2 on bad usage."""

from __future__ import annotations

import copy
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import neurules
from neurules.commands.cells import cells
from neurules.commands.check import check
from neurules.commands.cluster import cluster
from neurules.commands.consult import consult
from neurules.commands.diff import diff
from neurules.commands.edit import edit
from neurules.commands.examples import examples
from neurules.commands.fmt import fmt
from neurules.commands.graph import graph
from neurules.commands.import_ import import_
from neurules.commands.learn import learn
from neurules.commands.lsp import lsp
from neurules.commands.merge import merge
from neurules.commands.revise import revise
from neurules.commands.run import run
from neurules.commands.serve import serve
from neurules.commands.test import test
from neurules.console import say, show
from neurules.kb.errors import NeurulesError

PANELS: dict[str, Sequence[Any]] = {
    "Use a rule base": [consult, run, serve, examples],
    "Write one": [check, test, fmt, diff, graph, edit, import_, lsp],
    "Learn one": [revise, learn, merge, cluster, cells],
}

app = typer.Typer(
    help="An expert-system shell: written and learned rules in one readable file.",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for panel, commands in PANELS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)


def _version(wanted: bool) -> None:
    if wanted:
        show(f"neurules {neurules.__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    if context.invoked_subcommand is None:
        from neurules.consulting import has_screen

        if has_screen() and sys.stdout.isatty():
            from neurules.launching import launch

            launch()
        else:
            show(context.get_help())


def _app_for(arguments: list[str]) -> typer.Typer:
    """Just the command that is named, since typer takes time to prepare each."""
    narrowed = copy.copy(app)
    named = [c for c in app.registered_commands if [c.name] == arguments[:1]]
    narrowed.registered_commands = named or app.registered_commands
    return narrowed


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that drafts are removed
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        match sys.argv[1:]:
            case ["consult", base] if not base.startswith("-"):
                consult(Path(base))  # with no options to parse, the screen need not wait for pydantic
                sys.exit(0)
            case arguments:
                _app_for(arguments)(prog_name="neurules")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        _close_output()
        sys.exit(1)
    except NeurulesError as error:
        say(str(error))
        sys.exit(1)
    except MemoryError:
        say("There is not enough memory for this. Try a smaller file.")
        sys.exit(1)
    except OSError as error:  # such as a full disk behind standard output
        say(f"{error.filename or 'The output'} failed: {error.strerror or error}.")
        _close_output()
        sys.exit(1)


def _close_output() -> None:
    """Or Python tries to write what is left at exit, and complains."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
