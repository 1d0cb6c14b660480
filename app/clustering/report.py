"""What `cluster` prints: each cluster's size and profile, a scatter plot, and the curve that chose k."""

from __future__ import annotations

import shutil
from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from neurules.console import show
from neurules.kb.errors import counted, listing, printable
from neurules.learners.clustering.consensus import Curve
from neurules.learners.clustering.profiles import EMPTY, Picture, Profile, symbol_of
from neurules.learners.clustering.rulebook import Rulebook
from neurules.learners.clustering.unaided import MOST_CLUSTERS, ONE_CLOUD

COLOURS = ("cyan", "green", "yellow", "red", "blue", "magenta")
TRAITS_SHOWN = 4
PLOT_WIDTH, PLOT_HEIGHT, BAR_WIDTH = 72, 18, 40


def _symbol(cluster: int) -> Text:
    return Text(" ") if cluster == EMPTY else Text(symbol_of(cluster), COLOURS[cluster % len(COLOURS)])


def show_profiles(profiles: Sequence[Profile], names: Sequence[str]) -> None:
    rows = sum(profile.size for profile in profiles)
    show(f"{counted(len(profiles), 'cluster')} in {counted(rows, 'row')}. A number is a median (10% to 90%).")
    for cluster, (profile, name) in enumerate(zip(profiles, names, strict=True)):
        size = f": {counted(profile.size, 'row')}, {profile.size / rows:.0%}"
        show(Text.assemble("\n", _symbol(cluster), " ", (printable(name), "bold"), size))
        for trait in profile.traits[:TRAITS_SHOWN]:
            show(f"    {trait}: {trait.detail}")


def show_scatter(rulebook: Rulebook) -> None:
    picture = Picture(rulebook.records)
    width = max(10, min(PLOT_WIDTH, shutil.get_terminal_size().columns - 2))
    show(f"\nThe rows, by {picture.caption}:")
    for line in picture.grid(rulebook.labels, width, PLOT_HEIGHT).tolist():
        show(Text.assemble("|", *map(_symbol, line)))
    show("+" + "-" * width)


def show_curve(curve: Curve, found: int) -> None:
    if curve == ONE_CLOUD:
        show(
            "\nNo cluster structure was found: as far as these rows can show, they are one cloud. "
            "The file has a single cluster, which still tells usual cases from unusual ones.\n"
            "To divide the rows anyway, set --clusters, or say which cases are alike with --ask."
        )
    if not curve.scores:
        return
    show(f"\nThe number of clusters, by {curve.criterion}:")
    table = Table.grid(padding=(0, 2))
    table.add_column(justify="right")
    table.add_column(justify="right")
    best = max(*curve.scores.values(), 1e-9)
    for count, score in curve.scores.items():
        bar = "#" * round(BAR_WIDTH * max(score, 0) / best) + "  <- chosen" * (count == curve.chosen)
        figure = f"{max(score, 0):,.{3 if best < 10 else 0}f}"
        table.add_row(str(count), figure, bar, style="bold" if count == curve.chosen else "")
    show(table)
    if found < curve.chosen:
        show(f"Of the {curve.chosen}, {curve.chosen - found} were too small, or pieces of another.")
    if curve.chosen == max(curve.scores) >= MOST_CLUSTERS:
        show("That is the most that are tried. If there may be more, set --clusters.")


def show_rules(rulebook: Rulebook) -> None:
    rules = counted(len(rulebook.rules), "cluster rule")
    show(f"\n{rules}, in agreement with the clustering on {rulebook.agreement:.1%} of rows.")
    strays = rulebook.verdicts[1].nonzero()[0].tolist()
    if strays:
        records = rulebook.records
        names = (records.name(row) if records.id_column else f"#{row + 1}" for row in strays)
        show(f"Unlike any cluster, so with no conclusion: {counted(len(strays), 'row')} ({listing(names)}).")
