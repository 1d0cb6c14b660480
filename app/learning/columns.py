"""Which columns of a table `learn` learns from, and what it must say about them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.tree import DecisionTreeClassifier

from neurules.console import say
from neurules.kb.errors import DataError, counted, listing
from neurules.learners.features import describe
from neurules.learners.privacy import identifiers, without_rare_values
from neurules.learners.repeats import originals
from neurules.learning.folds import Apart, joined, ranks_of
from neurules.tables.reading import find_column

FEWEST_GROUPS = 10  # of an identifier that keeps its rows together unasked
FEWEST_ROWS, MOST_ROWS = 30, 5000  # for finding a column that gives the class away
GIVEAWAY = 0.02  # the share of the majority's errors that such a column leaves


@dataclass(frozen=True)
class Roles:
    """Columns as the user named them."""

    target: str
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    use: Sequence[str] = ()
    group: str | None = None
    time: str | None = None


def features_of(frame: pl.DataFrame, roles: Roles) -> tuple[pl.DataFrame, Apart]:
    """`roles.target` is spelled as in the frame."""
    target = roles.target
    ignored, used = ({find_column(frame, name) for name in names} for names in (roles.ignore, roles.use))
    kept = used | {find_column(frame, name) for name in roles.keep}
    group, time = (name and find_column(frame, name) for name in (roles.group, roles.time))
    if target in {*ignored, *used, group, time}:
        raise DataError(f"'{target}' is the target, so it can have no other part.")
    aside = {target, *ignored, *({group, time} - kept), *(set(frame.columns) - used if used else ())}
    others = frame.drop(target)
    variables, cases = describe(others) if others.width else ((), np.empty((frame.height, 0)))
    naming = [name for at in identifiers(variables, cases) if (name := others.columns[at]) not in kept]
    if named := [name for name in naming if name not in aside]:
        what = "it looks like an identifier" if len(named) == 1 else "they look like identifiers"
        say(f"Left out {listing(map(repr, named))}, as {what}. --keep COLUMN uses one all the same.")
    places = [at for at, name in enumerate(others.columns) if name not in {*aside, *naming}]
    if not places:
        raise DataError(f"No column is left to learn '{target}' from.")
    variables, cases = tuple(variables[at] for at in places), cases[:, places]
    for every, common in zip(variables, without_rare_values(variables, cases)[0], strict=True):
        if rare := len(every.choices) - len(common.choices):
            say(f"{rare:,} rare values of '{every.name}' are not listed, as they could single a person out.")
    features = others[:, places]
    _say_giveaways(features.columns, cases, [bool(one.choices) for one in variables], frame[target])
    repeating = [name for name in naming if FEWEST_GROUPS <= frame[name].n_unique() < frame[name].count()]
    keys = [group] if group else sorted(repeating, key=lambda name: -frame[name].n_unique())[:1]
    groups = joined([originals(cases), *(ranks_of(frame[key]) for key in keys)])
    if groups is not None:
        alike = f"the same '{keys[0]}'" if keys else "the same readings"
        say(f"Rows with {alike} are held out together, in {counted(int(groups.max()) + 1, 'group')}.")
    return features, Apart(groups, _times(frame[time]) if time else None)


def _times(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.String or column.null_count():
        raise DataError(
            f"--time needs a date or a number in every row, and '{column.name}' does not have that."
        )
    return ranks_of(column)


def _say_giveaways(
    names: Sequence[str], cases: np.ndarray, named: Sequence[bool], classes: pl.Series
) -> None:
    rows = np.random.default_rng(0).permutation(len(cases))[:MOST_ROWS]
    labels = ranks_of(classes)[rows]
    errors = len(rows) - np.bincount(labels).max()
    for name, column, is_named in zip(names, cases[rows].T, named, strict=True):
        leaves = len(np.unique(column if is_named else labels))
        if (
            len(names) > 1
            and errors >= FEWEST_ROWS / 3
            and len(rows) >= FEWEST_ROWS
            and 1 < leaves < len(rows) / 5
        ):
            ranks = np.unique(column, return_inverse=True)[1][:, None]
            right = (
                DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0)
                .fit(ranks, labels)
                .score(ranks, labels)
            )
            if (1 - right) * len(rows) <= GIVEAWAY * errors:
                say(
                    f"'{name}' alone gives the class away, in {right:.1%} of the rows. If it is not known "
                    f"until '{classes.name}' is, add --ignore for it."
                )
