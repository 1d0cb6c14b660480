from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from neurules.commands.options import Base, Force


def merge(
    base: Base,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")
    ] = None,
    force: Force = False,
) -> None:
    """Turn ordinary rules with the same conclusion into fewer neurules, which give the same results."""
    from neurules.learning.merging import merge_file

    merge_file(base, output, force)
