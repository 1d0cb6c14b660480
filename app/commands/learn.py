from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from neurules.commands.options import Force, On, Output, Seed, with_table_options
from neurules.tables.options import TableOptions


class Method(StrEnum):
    STEPWISE = "stepwise"
    CLOSENESS = "closeness"
    ADF = "adf"
    ADF_POINT = "adf-point"
    ADF_NEAR_ZERO = "adf-near-zero"
    ADF_SERIES = "adf-series"
    ADF_SERIES_SMOOTHING = "adf-series-smoothing"
    CHAOTIC = "chaotic"


class Pair(StrEnum):
    RC = "RC"
    BD = "BD"
    MC = "MC"


@with_table_options
def learn(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A table of past cases.", show_default=False)],
    output: Output,
    table: TableOptions,
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to learn to give.")] = None,
    initial: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="INITIAL.rules", help="Train the neurules with zero factors in this file."
        ),
    ] = None,
    on: On = None,
    method: Annotated[
        Method,
        typer.Option(
            metavar="M",
            help="Neurules: stepwise, or closeness as published. Probability models: adf, adf-point, "
            "adf-near-zero, adf-series, adf-series-smoothing or chaotic.",
        ),
    ] = Method.STEPWISE,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave this column out. May be repeated.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Use this column although it looks like an identifier."),
    ] = None,
    use: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Learn from this column, and only such. May be repeated."),
    ] = None,
    rises: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="The risk may only rise with this number.")
    ] = None,
    falls: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="The risk may only fall with this number.")
    ] = None,
    recall: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, metavar="SHARE", help="Write costs that catch this share of the rarest class."
        ),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Hold out together the rows that share this, such as a patient."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Judge later rows by a fit to earlier ones.")
    ] = None,
    max_conditions: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most conditions in all the rules together.")
    ] = None,
    balanced: Annotated[
        bool, typer.Option("--balanced", help="Let each class count equally, however rare.")
    ] = False,
    pair: Annotated[
        Pair | None,
        typer.Option(
            case_sensitive=False, help="How closeness picks a pair: first, best distribution, mean closeness."
        ),
    ] = None,
    select: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="First choose N columns by simulated annealing.")
    ] = None,
    folds: Annotated[
        int, typer.Option(min=0, metavar="N", help="Folds of cross-validation; 0 for none.")
    ] = 5,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Learn a rule base from a table, and report how well it does on rows that it has not seen."""
    gives_neurules = method in (Method.STEPWISE, Method.CLOSENESS)
    misuses = {
        "Give either --target COLUMN or --from INITIAL.rules.": (target is None) == (initial is None),
        "--on goes with --target. A file for --from is built on already.": on and initial,
        "--from trains neurules, so its --method is stepwise or closeness.": initial and not gives_neurules,
        "The options that choose columns, rules' size, rows or decisions go with --target, not --from.": (
            initial
            and any([ignore, keep, use, select, max_conditions, balanced, recall, rises, falls, group, time])
        ),
        "--max-conditions is for --method stepwise.": max_conditions and method is not Method.STEPWISE,
        "--balanced and --recall are for --method stepwise or closeness.": (balanced or recall)
        and not gives_neurules,
        "Give --balanced or --recall, not both.": balanced and recall is not None,
        "--rises and --falls are for --method stepwise.": (rises or falls) and method is not Method.STEPWISE,
        "A column cannot both rise and fall.": set(rises or ()) & set(falls or ()),
        "--pair is for --method closeness.": pair and method is not Method.CLOSENESS,
        "--folds is 0, or 2 or more.": folds == 1,
    }
    for message in filter(misuses.get, misuses):
        raise typer.BadParameter(message)

    from neurules.kb.files import refuse_to_replace

    refuse_to_replace(output, force, filter(None, [data, initial, on]))

    from neurules.learning.columns import Roles
    from neurules.learning.from_initial import learn_from
    from neurules.learning.from_target import Recipe, learn_target

    directions = dict.fromkeys(rises or (), 1) | dict.fromkeys(falls or (), -1)
    recipe = Recipe(
        method.value,
        (pair or Pair.RC).value,
        max_conditions,
        balanced,
        select,
        folds,
        seed,
        recall,
        directions,
    )
    if initial:
        learn_from(data, table, initial, recipe, output)
    elif target is not None:
        learn_target(
            data, table, Roles(target, ignore or (), keep or (), use or (), group, time), recipe, output, on
        )
