from __future__ import annotations

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from neurules.console import say
from neurules.kb.errors import FileError
from neurules.kb.garbage import starting_up


def edit(
    base: Annotated[
        Path, typer.Argument(metavar="BASE", help="A rule file, old or new.", show_default=False)
    ],
) -> None:
    """Write rules in the workbench, which checks and tests them as you type."""
    from neurules.bundled import examples
    from neurules.consulting import has_screen
    from neurules.loading import loads_in_context
    from neurules.tui.shell import Shell
    from neurules.tui.workbench.draft import Draft
    from neurules.tui.workbench.page import WorkbenchPage

    if not has_screen():
        raise FileError(
            "The workbench needs a terminal. In a script, use 'neurules check' and 'neurules test'."
        )
    if str(base) in examples() and not base.exists():
        raise FileError(f"To edit an example, first copy it here: neurules examples {base}")
    with starting_up():
        page = WorkbenchPage(Draft(base), loads_in_context)
    if hasattr(signal, "SIGHUP"):  # the terminal was closed
        signal.signal(signal.SIGHUP, lambda number, frame: sys.exit(128 + number))
    try:
        Shell(page).run_to_end()
    finally:
        if page.unsaved:  # it was ended from outside, or it crashed
            say(f"The unsaved text is in {page.draft.keep_copy(page.editor.source)}.")
