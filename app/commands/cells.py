from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from neurules.commands.options import Force, with_table_options
from neurules.console import say, show
from neurules.kb.files import refuse_to_replace
from neurules.tables.options import TableOptions


@with_table_options
def cells(
    images: Annotated[
        list[Path],
        typer.Argument(help="Images, folders (with a subfolder for each class), or tables that list images."),
    ],
    table: TableOptions,
    base: Annotated[
        Path | None,
        typer.Option(help="A rule file learned from such features: classify and count the cells."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, in the format of its suffix.")
    ] = None,
    overlays: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write each image here with outlines and labels.")
    ] = None,
    single: Annotated[
        bool | None,
        typer.Option(
            "--close-ups/--smears",
            help="Each image is of one cell, or of any number. By default each is judged by its look.",
            show_default=False,
        ),
    ] = None,
    image_column: Annotated[str, typer.Option(metavar="NAME", help="A list's column of files.")] = "image",
    class_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A list's column of classes, if not 'class' or 'label'."),
    ] = None,
    force: Force = False,
) -> None:
    """Measure the white cells in blood smear images, or classify them. For research and teaching."""
    from neurules.loading import load_for_use
    from neurules.smears.image_lists import list_images
    from neurules.smears.survey import Survey
    from neurules.tables.writing import write_table

    to_file = output is not None and str(output) != "-"
    system = load_for_use(base) if base else None
    listed = list_images(images, table, image_column, class_column)
    if output is not None and to_file:  # it may hold labels that someone has added since
        read = [*images, *(image.path for image in listed), *(system.base.files if system else ())]
        refuse_to_replace(output, force, read)
    survey = Survey(system, single, overlays)
    survey.examine(listed)
    if survey.rows:
        write_table(output, [survey.table()])
    for line in survey.differential():
        (show if to_file else say)(line)
    for line in survey.report():
        say(line)
    if survey.failures or not survey.rows:
        raise typer.Exit(1)
