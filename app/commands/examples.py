from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from neurules.commands.options import Force
from neurules.console import say, show
from neurules.kb.errors import FileError, did_you_mean, listing


def examples(
    name: Annotated[str | None, typer.Argument(help="The example to copy.", show_default=False)] = None,
    folder: Annotated[Path, typer.Argument(help="Where to copy it.")] = Path(),
    force: Force = False,
) -> None:
    """List the bundled examples, or copy one with its table."""
    from neurules import bundled
    from neurules.kb.files import refuse_to_replace, replacing

    known = bundled.examples()
    if name is None:
        width = max(map(len, known))
        show("\n".join(f"{example:{width}}  {bundled.title_of(path)}" for example, path in known.items()))
        say("Try one with 'neurules consult NAME', or copy it here with 'neurules examples NAME'.")
        return
    if name not in known:
        raise FileError(f"There is no example '{name}', only {listing(known)}.{did_you_mean(name, known)}")
    folder.mkdir(parents=True, exist_ok=True)
    for file in bundled.files_of(name):
        refuse_to_replace(folder / file.name, force, [file])
    for file in bundled.files_of(name):
        with replacing(folder / file.name) as copy:
            copy.write(file.read_bytes())
        show(str(folder / file.name))
