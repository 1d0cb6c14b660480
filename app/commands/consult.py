from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from neurules.commands.options import Force, Today
from neurules.kb.garbage import starting_up


def consult(
    base: Annotated[
        Path,
        typer.Argument(metavar="BASE", help="A rule file, or the name of an example.", show_default=False),
    ],
    plain: Annotated[
        bool, typer.Option("--plain", help="Use line prompts, as when the input is not a terminal.")
    ] = False,
    resume: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Go on from saved answers; 'last' for the latest.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the answers in this file, finished or not.")
    ] = None,
    no_save: Annotated[bool, typer.Option("--no-save", help="Keep not even unfinished answers.")] = False,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="At the end, write a report (.md, .json) or test (.rules)."),
    ] = None,
    today: Today = None,
    force: Force = False,
) -> None:
    """Answer questions, one at a time, until the rules reach a result."""
    with starting_up():
        from neurules.bundled import find_base
        from neurules.consulting import FileHost
        from neurules.kb.files import refuse_to_replace
        from neurules.loading import load_for_use
        from neurules.saving import Store

    if save and no_save:
        raise typer.BadParameter("Give --save or --no-save, not both.")
    file = find_base(base)
    written = [path.resolve() for path in (save, export) if path]
    if file.resolve() in written or len(set(written)) < len(written):
        raise typer.BadParameter("BASE, --save and --export each need a file of their own.")
    if export:
        from neurules import reports

        reports.writer_for(export)
    with starting_up():
        host = FileHost(load_for_use(file), base, file, today, saving=not no_save)
    resume = resume and host.saved_file(resume)
    if save and resume and save.resolve() == resume.resolve():
        save = None
    for path in filter(None, (export, save)):
        refuse_to_replace(path, force, [*host.system.base.files, *filter(None, [resume]), "-"])
    if resume:
        host.resume(resume)
        if today and today != host.talk.today.isoformat():
            raise typer.BadParameter(
                f"These answers were saved with {host.talk.today} as today. Leave out --today."
            )
    if save:
        host.store = Store(save)
    if save and resume:
        host.save()
    host.run(plain)
    if export:
        host.export(export, replace=force)
