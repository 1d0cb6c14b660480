"""The `neurules` command. Exit 0 on success, 1 on a bad file or a failed check, 2 on bad usage."""

from __future__ import annotations

import importlib
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

import neurules
from neurules.console import say, show
from neurules.kb.errors import NeurulesError

PANELS = {
    "Use a rule base": ("consult", "run", "examples"),
    "Write one": ("check", "test", "fmt", "graph", "edit", "lsp"),
    "Learn one": ("learn", "merge", "cluster", "cells"),
}

app = typer.Typer(
    help="An expert-system shell: written and learned rules in one readable file.",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for panel, names in PANELS.items():
    for name in names:
        if (Path(__file__).parent / "commands" / f"{name}.py").exists():
            app.command(rich_help_panel=panel)(
                getattr(importlib.import_module(f"neurules.commands.{name}"), name)
            )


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


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # so that drafts are removed
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    try:
        app(prog_name="neurules")
    except NeurulesError as error:
        say(str(error))
        sys.exit(1)
    except MemoryError:
        say("There is not enough memory for this. Try a smaller file.")
        sys.exit(1)
    except OSError as error:  # standard output is full or closed
        say(f"{error.filename or 'The output'} failed: {error.strerror or error}.")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again at exit
        sys.exit(1)
