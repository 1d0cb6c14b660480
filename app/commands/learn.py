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
        "--ignore, --keep, --select, --max-conditions and --balanced go with --target, not --from.": (
            initial and (ignore or keep or select or max_conditions or balanced)
        ),
        "--max-conditions is for --method stepwise.": max_conditions and method is not Method.STEPWISE,
        "--balanced is for --method stepwise or closeness.": balanced and not gives_neurules,
        "--pair is for --method closeness.": pair and method is not Method.CLOSENESS,
        "--folds is 0, or 2 or more.": folds == 1,
    }
    for message in filter(misuses.get, misuses):
        raise typer.BadParameter(message)

    from neurules.kb.files import refuse_to_replace

    refuse_to_replace(output, force, filter(None, [data, initial, on]))

    from neurules.learning.from_initial import learn_from
    from neurules.learning.from_target import Recipe, learn_target

    recipe = Recipe(method.value, (pair or Pair.RC).value, max_conditions, balanced, select, folds, seed)
    if initial:
        learn_from(data, table, initial, recipe, output)
    elif target is not None:
        learn_target(data, table, target, ignore or [], keep or [], recipe, output, on)
