"""Clustering again: a regime that is found again keeps its name, and the rules that read it keep working."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from neurules.engine.facts.columns import as_column
from neurules.engine.models.clusters import NearestCluster
from neurules.kb.base import KnowledgeBase
from neurules.kb.errors import DataError, NeurulesError, listing
from neurules.kb.loading import parse_base, read_base, read_source
from neurules.kb.statements import ClusterRule, Comment, Role, Statement, Variable
from neurules.kb.syntax.splicing import Replacement, spliced, with_line_ends_of
from neurules.kb.types import NUMBER, OneOf
from neurules.learners.clustering.space import Indices
from neurules.learners.features import encode_column, unused_name, without_unlisted
from neurules.learning.groundwork import Groundwork

MAJORITY = 0.5
_COUNTS = r"(?m)^# (?:[\d,]+ rows?|Cluster rules from [\d,]+ rows\..*)\n"  # comments on the old rules


class Earlier:
    """The cluster rules that a base has for one variable."""

    def __init__(self, base: KnowledgeBase, variable: str) -> None:
        self.variable = variable
        self._declared = {one.name: one for one in base.all(Variable)}
        rules = [rule for rule in base.all(ClusterRule) if rule.conclusion.variable == variable]
        self._model = NearestCluster(rules, self._declared)

    @classmethod
    def of(cls, built_on: KnowledgeBase | None, output: Path, variable: str | None) -> Earlier | None:
        """Those of the base that is built on, or else of the file that is to be replaced."""
        bases = [built_on] if built_on else []
        with suppress(NeurulesError):
            bases += [read_base(output)] if output.is_file() else []
        for base in bases:
            names = list(dict.fromkeys(rule.conclusion.variable for rule in base.all(ClusterRule)))
            if variable in names or (variable is None and len(names) == 1):
                return cls(base, variable or names[0])
        return None

    def _readings(self, frame: pl.DataFrame, name: str) -> np.ndarray:
        variable = self._declared.get(name)
        variable = variable if variable and variable.choices else Variable(Role.INPUT, name, NUMBER)
        with suppress(DataError):
            if name in frame.columns:
                column = encode_column(as_column(frame[name]), variable)
                return without_unlisted(column[:, None], [variable])[:, 0]
        return np.full(frame.height, np.nan)

    def kept(self, suggested: Sequence[str], frame: pl.DataFrame, labels: Indices) -> list[str]:
        """A cluster takes an old name if it has most of that regime's rows, and they are most of its own."""
        readings = np.column_stack([self._readings(frame, name) for name in self._model.inputs])
        prediction = self._model.predict(readings)
        chances, unfamiliar = prediction.probabilities, prediction.unfamiliar
        known, olds = ~unfamiliar & ~np.isnan(readings).all(axis=1), self._model.classes
        shared = np.zeros((len(suggested), len(olds)))
        np.add.at(shared, (labels[known], chances[known].argmax(axis=1)), 1)
        is_same = (shared > MAJORITY * shared.sum(axis=0)) & (
            shared > MAJORITY * np.bincount(labels)[:, None]
        )
        names: list[str] = []
        for name, own in zip(suggested, is_same, strict=True):
            names.append(olds[own.argmax()] if own.any() else unused_name(name, [*olds, *names]))
        return names

    def fate(self, names: Sequence[str]) -> str:
        olds = self._model.classes
        groups = {
            "Found again": [name for name in olds if name in names],
            "New": [name for name in names if name not in olds],
            "Not found again": [name for name in olds if name not in names],
        }
        return "\n" + " ".join(f"{what}: {listing(own)}." for what, own in groups.items() if own)


def with_other_clusters(ground: Groundwork, learned: Sequence[Statement], output: Path) -> str:
    """The base's own text, with new cluster rules for a variable that it declares. That keeps its values."""
    found = next(one for one in learned if isinstance(one, Variable) and one.role is Role.OUTPUT)
    declared, news = ground.base.declarations[found.name], ground.joined(learned)
    assert isinstance(declared, Variable)
    choices = tuple(dict.fromkeys([*declared.choices, *found.choices]))
    widened = declared if choices == declared.choices else replace(declared, type=OneOf(choices))
    olds = [rule for rule in ground.base.all(ClusterRule) if rule.conclusion.variable == found.name]
    news = [one for one in news if not isinstance(one, Comment)]
    replacements: list[Replacement] = [(declared, [widened] if olds else [widened, *news])]
    replacements += [(rule, news if rule is olds[0] else []) for rule in olds]
    source = read_source(ground.path)
    text = re.sub(_COUNTS, "", spliced(source, replacements, output))
    parse_base(text, str(output))
    return with_line_ends_of(ground.path, text)
