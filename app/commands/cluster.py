from __future__ import annotations

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from neurules.commands.options import Force, On, Output, with_table_options
from neurules.kb.files import refuse_to_replace
from neurules.tables.options import TableOptions

COLUMNS, GUIDING = "Choosing columns", "Guiding the clustering"


class Method(StrEnum):
    SUBSPACE = "subspace"
    PER_FEATURE = "per-feature"
    UNCERTAINTY = "uncertainty"
    MPCK_MEANS = "mpck-means"
    AGGLOMERATIVE = "agglomerative"


@with_table_options
def cluster(
    data: Annotated[Path, typer.Argument(help="A table of cases: CSV, TSV, xlsx, Parquet or JSON.")],
    output: Output,
    table: TableOptions,
    clusters: Annotated[
        int | None, typer.Option("--clusters", "-k", min=1, help="How many, if you know.")
    ] = None,
    names: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="The clusters' names, largest first.")
    ] = None,
    variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="The name of the output.", show_default="cluster")
    ] = None,
    on: On = None,
    method: Annotated[
        Method | None,
        typer.Option(
            metavar="NAME",
            help="subspace (default) or per-feature; when guided, uncertainty (default), "
            "mpck-means or agglomerative.",
        ),
    ] = None,
    reassign: Annotated[
        bool, typer.Option("--reassign", help="Then move each row to the likeliest Gaussian.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="For the random choices.")] = 0,
    force: Force = False,
    id_column: Annotated[
        str | None,
        typer.Option(
            "--id", metavar="COLUMN", help="The column that names the cases.", rich_help_panel=COLUMNS
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="A column not to cluster on. Repeat it.", rich_help_panel=COLUMNS
        ),
    ] = None,
    labeling: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="A clustering of your own, for a consensus. Repeat it.",
            rich_help_panel=COLUMNS,
        ),
    ] = None,
    ask: Annotated[
        bool, typer.Option("--ask", help="Ask me whether pairs of cases are alike.", rich_help_panel=GUIDING)
    ] = False,
    oracle: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Answer from this column, as a trial.", rich_help_panel=GUIDING),
    ] = None,
    questions: Annotated[
        int, typer.Option(min=0, metavar="N", help="The most to ask in this run.", rich_help_panel=GUIDING)
    ] = 100,
    answers: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Where answers are kept; for plant.rules, plant.links.",
            rich_help_panel=GUIDING,
        ),
    ] = None,
    links: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A rule file whose links must all hold.", rich_help_panel=GUIDING),
    ] = None,
) -> None:
    """Find the clusters in an unlabelled table, and write them as cluster rules."""
    is_ensemble = method in (Method.SUBSPACE, Method.PER_FEATURE)
    unguided = is_ensemble or reassign or bool(labeling)
    kept = answers or output.with_name(f"{output.stem or 'answers'}.links")
    resumes = ask or answers is not None or (kept.exists() and not oracle and not unguided)
    guided = resumes or oracle is not None or links is not None
    for wrong, message in (
        (ask and oracle, "--ask and --oracle both give answers. Choose one."),
        (ask and names, "--ask has a screen for the names, so leave out --names."),
        (ask and not (sys.stdin.isatty() and sys.stdout.isatty()), "--ask needs a terminal."),
        (ask and str(data) == "-", "--ask needs the table in a file."),
        (answers and not ask and not answers.exists(), f"There is no file of answers {answers}."),
        (guided and unguided, "An ensemble's --method, --reassign and --labeling take no answers or links."),
        (method and not is_ensemble and not guided, f"--method {method} needs --ask, --oracle or --links."),
        (output.resolve() in (data.resolve(), kept.resolve()), "-o must not name the table or the answers."),
        (variable is not None and not variable.strip(), "--variable needs a name."),
    ):
        if wrong:
            raise typer.BadParameter(message)
    refuse_to_replace(output, force, filter(None, [data, links, kept, on]))
    if ask:
        refuse_to_replace(kept, force=True, inputs=filter(None, [data]))

    from neurules.clustering.from_table import Job, Request

    request = Request(
        data=data,
        output=output,
        table=table,
        clusters=clusters,
        method=method and method.value,
        reassign=reassign,
        ask=ask,
        oracle=oracle,
        questions=questions,
        links=links,
        answers=kept if resumes else None,
        id_column=id_column,
        ignore=ignore or [],
        labelings=labeling or [],
        names=None if names is None else [name.strip() for name in names.split(",")],
        variable=variable,
        seed=seed,
        on=on,
    )
    Job(request).run()
