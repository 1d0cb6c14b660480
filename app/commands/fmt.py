from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from neurules.console import say
from neurules.kb.errors import NeurulesError


def fmt(
    bases: Annotated[list[Path], typer.Argument(metavar="BASE...", help="Rule files.", show_default=False)],
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing; exit with 1 if a file would.")
    ] = False,
) -> None:
    """Lay out rule files, and those that they include, in the usual way. Every comment is kept."""
    from neurules.kb.files import write_text
    from neurules.kb.loading import included_by, read_source
    from neurules.kb.syntax.formatter import format_source

    failed = False
    for base in {path.resolve(): path for given in bases for path in included_by(given)}.values():
        try:
            source = read_source(base)
            formatted = format_source(source)
            if formatted != source.text and not check:
                write_text(base, formatted)
        except NeurulesError as error:
            say(str(error))
            failed = True
            continue
        if formatted != source.text:
            say(f"{base} {'would be' if check else 'was'} reformatted.")
            failed = failed or check
    if failed:
        raise typer.Exit(1)
