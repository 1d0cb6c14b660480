"""The work of `neurules cluster`: from a table, and perhaps answers, to a file of cluster rules."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

from neurules.clustering.again import Earlier, with_other_clusters
from neurules.clustering.answer_file import AnswerFile
from neurules.clustering.report import show_curve, show_profiles, show_rules, show_scatter
from neurules.console import progress, say, show
from neurules.kb.analysis.links import contradictions
from neurules.kb.errors import DataError, counted, listing
from neurules.kb.files import refuse_to_replace, write_text
from neurules.kb.loading import read_base
from neurules.kb.statements import Link, Role, Statement, Variable
from neurules.kb.syntax.printer import print_statements
from neurules.kb.words import Spellings
from neurules.learners.clustering.active import ActiveClustering
from neurules.learners.clustering.clusterer import RuleClusterer
from neurules.learners.clustering.ensemble import EnsembleClustering
from neurules.learners.clustering.profiles import Profile, profiles_of, suggested_names
from neurules.learners.clustering.records import Answer, Records
from neurules.learners.clustering.space import Indices
from neurules.learners.features import describe
from neurules.learning.groundwork import Groundwork
from neurules.tables.options import TableOptions
from neurules.tables.reading import find_column, read_for_learning

SAME_EXPORT = "Without an id column, a case is known by its readings, so the same columns must be used."


@dataclass(frozen=True)
class Request:
    """The command's options. `answers` is None when no file of answers has a part."""

    data: Path
    output: Path
    table: TableOptions
    clusters: int | None
    method: str | None
    reassign: bool
    ask: bool
    oracle: str | None
    questions: int
    links: Path | None
    answers: Path | None
    id_column: str | None
    ignore: list[str]
    labelings: list[str]
    names: list[str] | None
    variable: str | None
    seed: int
    on: Path | None = None


class Job:
    def __init__(self, request: Request) -> None:
        self.request = request
        labels = [*request.labelings, *filter(None, [request.oracle])]
        aside, named = [*request.ignore, *labels], [*labels, *filter(None, [request.id_column])]
        self.ground = ground = Groundwork(request.on, for_neurules=False) if request.on else None
        self.earlier = Earlier.of(ground.base if ground else None, request.output, request.variable)
        self.variable = request.variable or (self.earlier.variable if self.earlier else "cluster")
        if ground:
            refuse_to_replace(request.output, force=True, inputs=ground.base.files)
            ground.check_learnable(self.variable)
            decided = [one.name for one in ground.base.all(Variable) if one.role is Role.OUTPUT]
            table = ground.read(request.data, request.table, [self.variable, *decided], named, request.ignore)
            aside = [name for name in aside if Spellings(table.frame.columns).find(name)]
        else:
            table = read_for_learning(request.data, request.table, named=named, ignored=request.ignore)
        self.frame, self.units, notes = table
        for note in notes:
            say(note)
        self.id_column = request.id_column and find_column(self.frame, request.id_column)
        self.features = self.frame.drop({find_column(self.frame, name) for name in aside} - {self.id_column})
        if not self.features.width:
            raise DataError(f"{request.data} has no column left to cluster on.")
        self.records = self._records()
        has_reading = pl.Series((~np.isnan(self.records.readings)).sum(axis=1) > 0)
        if not has_reading.all():
            say(f"Left out: {counted(int((~has_reading).sum()), 'row')} with no reading.")
            self.frame, self.features = self.frame.filter(has_reading), self.features.filter(has_reading)
            self.records = self._records()
        self.names = request.names

    def _records(self) -> Records:
        try:
            return Records.of(*describe(self.features), self.id_column)
        except DataError as error:
            raise DataError(f"{self.request.data}: {error}") from None

    def run(self) -> None:
        request = self.request
        reasons = defaultdict(list)
        for name, reason in self.records.left_out.items():
            reasons[reason].append(name)
        for reason, names in reasons.items():
            say(f"Left out ({reason}): {listing(names)}.")
        guided = request.ask or request.oracle or request.links or request.answers
        model = self._active() if guided else self._ensemble()
        if model is None:
            return
        if request.clusters not in (None, model.n_clusters_):
            say(f"The rows and links give {counted(model.n_clusters_, 'cluster')}, not {request.clusters}.")
        profiles = profiles_of(model.rulebook_.records, model.labels_)
        names = self.names or self._names(profiles, model.labels_)
        if len(names) != len(profiles):
            raise DataError(
                f"--names has {len(names)}, but the number of clusters is {len(profiles)}: "
                f"{listing(suggested_names(profiles))}. Name them in this order, or set --clusters."
            )
        model.set_units(self.units)
        write_text(request.output, self._text(model.statements(names, self.variable)))
        show_profiles(profiles, names)
        if self.earlier:
            show(self.earlier.fate(names))
        show_scatter(model.rulebook_)
        if isinstance(model, EnsembleClustering):
            show_curve(model.curve_, model.n_clusters_)
        elif isinstance(model, ActiveClustering) and model.answers_:
            self._show_answers(model)
        show_rules(model.rulebook_)
        say(f"Wrote {request.output}.")

    def _names(self, profiles: list[Profile], labels: Indices) -> list[str]:
        names = suggested_names(profiles)
        return self.earlier.kept(names, self.frame, labels) if self.earlier else names

    def _text(self, statements: list[Statement]) -> str:
        ground, output = self.ground, self.request.output
        if ground and self.variable in ground.base.declarations:
            return with_other_clusters(ground, statements, output)
        return ground.text(statements, output) if ground else print_statements(statements)

    def _column(self, name: str) -> pl.Series:
        return self.frame[find_column(self.frame, name)]

    def _ensemble(self) -> RuleClusterer:
        request = self.request
        model = EnsembleClustering(
            request.clusters, reassign=request.reassign, id_column=self.id_column, random_state=request.seed
        )
        if request.method:
            model.set_params(base=request.method)
        with progress("Clustering"):
            return model.fit(self.features, labelings=list(map(self._column, request.labelings)) or None)

    def _active(self) -> RuleClusterer | None:
        """None when the user leaves the screen without finishing."""
        request = self.request
        file = AnswerFile(request.answers) if request.answers else None
        earlier = self._earlier(file) if file else {}
        model = ActiveClustering(
            request.clusters,
            len(earlier) + request.questions,
            id_column=self.id_column,
            random_state=request.seed,
        )
        if request.method:
            model.set_params(method=request.method)
        inquiry = model.start(self.features, links=self._links(), answers=earlier.values())
        if request.oracle:
            truth = self._column(request.oracle).to_list()
            with progress("Asking") as step:
                while (pair := inquiry.next_pair()) is not None:
                    first, second = truth[pair[0]], truth[pair[1]]
                    inquiry.answer(None if first is None or second is None else first == second)
                    step(len(inquiry.answers), inquiry.budget)
        elif request.ask and file:
            from neurules.clustering.pairs import PairQuestions
            from neurules.tui.pairs.page import PairScreen
            from neurules.tui.shell import Shell

            self.names = Shell(
                PairScreen(PairQuestions(inquiry, self.frame, file, list(earlier)), self._names)
            ).run_to_end()
            if file.entries:
                say(f"{file.path} holds {counted(len(file.entries), 'answer')}.")
            if self.names is None:
                say(f"{request.output} was not written. Run the same command to carry on.")
                return None
        return model.finish(inquiry)

    def _links(self) -> list[Link]:
        path = self.request.links
        if path is None:
            return []
        links = [statement for statement in read_base(path).statements if isinstance(statement, Link)]
        if not links:
            raise DataError(f"{path} has no must-link or cannot-link statement.")
        return [links[number] for number in self._found(links, path)]

    def _earlier(self, file: AnswerFile) -> dict[int, Answer]:
        """The answers about this table's cases, by their number in the file."""
        found = self._found([entry.link for entry in file.entries], file.path)
        if found:
            say(f"Resuming from {counted(len(found), 'answer')} in {file.path}.")
        for problem in contradictions([entry.link for entry in file.entries if entry.same is not None])[:1]:
            say(f"Some answers disagree, so the likeliest will count. The first:\n{problem}")
        return {number: answer._replace(same=file.entries[number].same) for number, answer in found.items()}

    def _found(self, links: list[Link], path: Path) -> dict[int, Answer]:
        found = {number: answer for number, answer in enumerate(self.records.find(links)) if answer}
        if lost := [link for number, link in enumerate(links) if number not in found]:
            hint = "" if lost[0].column else f" {SAME_EXPORT}"
            if not found:
                raise DataError(
                    f"No link in {path} names two cases of {self.request.data}.{hint} "
                    "If the file is about another table, move it or name another."
                )
            say(
                f"Skipping {counted(len(lost), 'link')} about cases that are not in the table "
                f"(the first at {lost[0].place}).{hint}"
            )
        return found

    def _show_answers(self, model: ActiveClustering) -> None:
        said = [answer.same for answer in model.answers_]
        show(
            f"\n{counted(len(said), 'answer')}: {said.count(True)} same, {said.count(False)} different, "
            f"{said.count(None)} not known. The others overruled {len(model.overruled_)}."
        )
        if self.request.oracle:
            truth = self._column(self.request.oracle)
            known = np.asarray(truth.is_not_null())
            score = adjusted_rand_score(truth.drop_nulls().to_list(), model.labels_[known])
            show(
                f"Adjusted Rand index against {truth.name}: {score:.3f} (1 is a perfect match, 0 is chance)."
            )
