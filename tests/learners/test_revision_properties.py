"""On seeded bases that mix all constructs, with a slip put in, `revise` and `diff` keep their promises."""

import os

import pytest

import neurules
from neurules.engine.batch.worked import Table
from neurules.engine.checks.casetests import run_tests
from neurules.engine.comparing.examples import differences
from neurules.engine.comparing.flips import Comparison
from neurules.engine.consulting.as_test import as_test
from neurules.kb.loading import source_of
from neurules.kb.syntax.printer import print_statement
from neurules.learners.revision.revision import Revision
from tests.random_bases import TODAY, made_from, mistyped

SEEDS = range(int(os.environ.get("NEURULES_REVISED_BASES", "21")))


def seen(system, case):
    result = system.infer(case, today=TODAY)
    return {name: (result[name], result.status(name)) for name in result.names}


def with_a_slip(seed):
    """A base, the same with a slip that shows if one can be found, and cases."""
    base = made_from(seed)
    sound, cases = neurules.loads(base.text), [base.case(0.1 * (seed % 2)) for _ in range(150)]
    text = base.text
    for attempt in range(12):
        try:
            slipped = neurules.loads(trying := mistyped(base.text, 100 * seed + attempt))
            differing = sum(seen(sound, case) != seen(slipped, case) for case in cases[:30])
        except neurules.NeurulesError:
            continue
        if (slipped.inputs.keys(), slipped.outputs, slipped.member_outputs) != (
            sound.inputs.keys(),
            sound.outputs,
            sound.member_outputs,
        ):
            continue
        text = trying
        if differing > 2:
            break
    return base, sound, text, cases


def revised(text, cases, labels):
    revision = Revision(neurules.loads(text), Table(cases, today=TODAY), labels)
    written = revision.text(source_of(text, "<rules>"))
    system = neurules.loads(written)
    changed = [revision.bench.original.statements.get(key) for key in revision.final.draft.changes]
    assert not any(one and one.fixed for one in changed)
    assert all(
        print_statement(s) in map(print_statement, system.base.statements) for s in revision.bench.tests
    )
    return revision, system


def revising_by_cases(seed):
    _, sound, text, cases = with_a_slip(seed)
    right = sound.infer_batch(cases, today=TODAY)
    labels = {
        name: [
            v if status == "certain" else None
            for v, status in zip(right[name], right.status(name), strict=True)
        ]
        for name in sound.outputs
    }
    if all(value is None for column in labels.values() for value in column):
        return 0, 0
    revision, system = revised(text, cases, labels)
    again = Revision(system, Table(cases, today=TODAY), labels).first
    assert (again.wrong == revision.final.wrong).all(), "the file does what the draft does"
    assert revision.final.wrong.sum() <= revision.first.wrong.sum()
    assert revision.held_out.wrong.sum() <= (revision.first.wrong & revision.held_out.rows).sum()
    return revision.first.wrong.sum(), revision.final.wrong.sum()


def revising_by_tests(seed):
    _, sound, text, cases = with_a_slip(seed)
    talks = (sound.consult(case, today=TODAY) for case in cases[:6])
    text += "".join("\n" + as_test(talk).replace("consultation", f"case {n}") for n, talk in enumerate(talks))
    revision, system = revised(text, [], {})
    before, after = (
        {one.test.name for one in run_tests(own).outcomes if one.failures}
        for own in (neurules.loads(text), system)
    )
    assert after <= {one.test.name for one in revision.unmet} <= before
    return len(before), len(after)


def comparing(seed):
    base, old, text, cases = with_a_slip(seed)
    new, table = neurules.loads(text), Table(cases, today=TODAY)
    flipped = {int(row) for flip in Comparison(old, new, table, table).flips() for row in flip.cases}
    differing = {row for row, case in enumerate(cases) if seen(old, case) != seen(new, case)}
    assert differing <= flipped
    assert differing == flipped or any(old.type_of(name).several for name in old.base.declarations)
    found = differences(old, new, None)
    for example in found.examples:
        assert (example.before, example.flip.before) != (example.after, example.flip.after) or (
            "provisional" in example.flip.before + example.flip.after
        )
    complete = [case for case in (base.case() for _ in range(60)) if seen(old, case) != seen(new, case)]
    assert found.examples or found.unproved or not complete, "what is called the same is the same"
    return bool(complete), bool(complete and not found.examples)


@pytest.mark.parametrize("trial", [revising_by_cases, revising_by_tests, comparing])
def test_some_of_what_a_slip_spoils_is_mended_or_found(trial):
    before, after = map(sum, zip(*map(trial, SEEDS), strict=True))
    assert after < 0.8 * before  # a slip in arithmetic is beyond `revise`
