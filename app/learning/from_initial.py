"""`neurules learn --from`: a table trains the initial neurules of a rule file, and all else stays."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from neurules.console import progress, say, show
from neurules.kb.base import KnowledgeBase
from neurules.kb.errors import DataError, counted
from neurules.kb.files import refuse_to_replace, write_text
from neurules.kb.loading import base_of, parse_base, read_source
from neurules.kb.spelling import home_of
from neurules.kb.statements import Neurule, Variable
from neurules.kb.syntax.printer import print_conclusion
from neurules.kb.syntax.splicing import spliced, with_line_ends_of
from neurules.learners.models.opening import open_model
from neurules.learners.neurule.examples import Examples
from neurules.learners.neurule.initial import Trained, is_initial, train_initial
from neurules.learners.neurule.soft_list import DecisionList
from neurules.learning.folds import Apart, folds_of
from neurules.learning.from_target import Recipe
from neurules.learning.report import say_unfitted
from neurules.tables.options import TableOptions
from neurules.tables.reading import read_cases

FEWEST_ROWS_TO_HOLD_OUT = 20


def learn_from(data: Path, options: TableOptions, path: Path, recipe: Recipe, output: Path) -> None:
    source = read_source(path)
    base = base_of(source)
    refuse_to_replace(output, force=True, inputs=base.files)
    initials = [rule for rule in base.all(Neurule) if is_initial(rule)]
    if elsewhere := [rule for rule in initials if rule.place.source is not source]:
        raise DataError(
            f"{elsewhere[0].place}: this initial neurule is in an included file. Train that file first."
        )
    for rule in initials:
        reads = base.graph.behind(read for term in rule.terms for read in base.graph.read_by(term.condition))
        if home_of(rule.conclusions[0].variable) or any(read.name in base.lists for read in reads):
            raise DataError(
                f"{rule.place}: a row of the table is one case, so this neurule cannot read a list. Learn "
                "from a table of members in a file of its own, and include that file inside the list."
            )
    if not initials:
        raise DataError(
            f"{path} has no initial neurule to train. Write one with zero factors, such as: "
            "(0) if fever is yes (0), age > 65 (0) then risk is high"
        )
    table, notes = read_cases(data, base.all(Variable), options)
    for note in notes:
        say(note)
    estimator = recipe.estimator()

    def train(examples: Examples) -> DecisionList:
        model: DecisionList = estimator.train(examples, one_sided=True)
        return model

    with progress(f"Training {counted(len(initials), 'initial neurule')}") as step:
        results = train_initial(base, initials, table, train, open_model)
        lines = []
        for done, result in enumerate(results):
            step(done, len(results))
            lines.append(_summary(result) + _cross_validation(result.examples, recipe, train))
    text = spliced(source, [(result.initial, result.neurules) for result in results], output)
    parse_base(text, str(output))
    write_text(output, with_line_ends_of(path, text))
    for result, line in zip(results, lines, strict=True):
        show(line)
        _say_doubts(result, base, recipe)
    say(f"Wrote {output}.")


def _label(rule: Neurule) -> str:
    return rule.name or f"The neurule on line {rule.place.line}"


def _summary(result: Trained) -> str:
    rows = len(result.examples.labels)
    conditions = sum(len(n.terms) for n in result.neurules if not is_initial(n))
    return (
        f"{_label(result.initial)}, for {', '.join(map(print_conclusion, result.initial.conclusions))}: "
        f"{counted(len(result.neurules), 'neurule')} with {counted(conditions, 'condition')}, "
        f"right on {rows - len(result.unfitted_rows):,} of {counted(rows, 'row')}."
    )


def _cross_validation(examples: Examples, recipe: Recipe, train: Callable[[Examples], DecisionList]) -> str:
    splits = folds_of(
        examples.labels,
        recipe.folds * (len(examples.labels) >= FEWEST_ROWS_TO_HOLD_OUT),
        recipe.seed,
        Apart(),
    )
    if not splits:
        return ""
    errors = 0
    for seen, unseen in splits:
        model, held_out = train(examples.taking(seen)), examples.taking(unseen)
        wrong = model.labels[model.deciders(held_out.cases, held_out.variables)] != held_out.labels
        errors += int((wrong & (held_out.weights == 1)).sum())  # a lighter row is an earlier rule's
    labels = examples.labels[examples.weights == 1]
    majority = 1 - np.bincount(labels, minlength=2).min() / len(examples.labels)
    accuracy = 1 - errors / len(examples.labels)
    return f"\n    Cross-validated accuracy {accuracy:.1%}; the majority answer gives {majority:.1%}."


def _say_doubts(result: Trained, base: KnowledgeBase, recipe: Recipe) -> None:
    rule, first = result.initial, result.neurules[0]
    if is_initial(first):
        what = "always fires" if first.bias > 0 else "never fires"
        say(f"{_label(rule)} {what}: in this table, none of its conditions helps to tell when it should.")
        say("This only weighs the conditions as written. To move their thresholds, use neurules revise.")
    if recipe.method == "closeness" and len(result.unfitted_rows):
        say_unfitted(_label(rule), result.unfitted_rows)
    subject = base.graph.subject(rule.conclusions[0])
    variable, is_last = base.declarations[subject.name], base.graph.rules[subject][-1][0] is rule
    needs_value = isinstance(variable, Variable) and not variable.type.several and variable.default is None
    if needs_value and is_last and result.passed_rows:
        rows = counted(result.passed_rows, "row")
        say(f"No rule gives '{subject.name}' a value in {rows}. Declare a 'default' for it.")
