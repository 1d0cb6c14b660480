"""Every path gives what the reference evaluator gives, on seeded bases that mix all the constructs."""

import itertools
import json
import os
import pickle
from types import MappingProxyType

import pytest

import neurules
from neurules.engine.checks.findings import find_faults
from neurules.engine.plan.slots import Pick
from neurules.kb.analysis.graph import Subject
from neurules.kb.errors import Source
from neurules.kb.loading import parse_base
from neurules.kb.spelling import home_of, numbered, short
from neurules.kb.statements import Neurule
from neurules.kb.syntax.formatter import format_source
from neurules.kb.syntax.printer import print_statements
from tests import reference
from tests.random_bases import TODAY, RandomBase, flat, made_from

BASES = int(os.environ.get("NEURULES_RANDOM_BASES", "40"))
GROUPS = [range(start * BASES, (start + 1) * BASES) for start in range(4)]


def covered_names(system):
    decisions = {
        s.reads[0] if isinstance(s, Pick) else s.index: subject for subject, s in system.plan.slot_of.items()
    }
    return {decisions[index].name for index in system.plan.covered}


def verdicts(system, names, value_of, status_of):
    found = {}
    subjects = system.base.graph.subjects
    for subject in (s._replace(name=name) for name in names for s in subjects(system.declared(name).name)):
        value, status = value_of(subject.name), status_of(subject.name, subject.value)
        if subject.value is not None:
            value = None if status in ("unknown", "none") else subject.value in (value or ())
        elif isinstance(value, bool):
            value = "yes" if value else "no"
        found[subject] = value, str(status)
    return found


def of_result(system, result):
    return verdicts(system, result.names, result.__getitem__, result.status)


def of_row(system, names, batch, row):
    return verdicts(system, names, lambda n: batch[n][row], lambda n, v: batch.status(n, v)[row])


def consulted(system, facts):
    talk = system.consult(today=TODAY)
    while question := talk.next_question():
        assert question.why().children
        fact = flat(facts).get(question.variable)
        talk.answer(
            question.variable, {v: fact.get(v) for v in question.choices} if isinstance(fact, dict) else fact
        )
    return talk


@pytest.mark.parametrize("seeds", GROUPS)
def test_single_batch_and_consultation_agree_with_the_reference(seeds, monkeypatch):
    statuses, paths = set(), set()
    for seed in seeds:
        # Small limits make these small bases take the paths of long neurules and of large bases too.
        monkeypatch.setattr("neurules.engine.plan.logic.MOST_WAYS", 12 if seed % 3 else 1)
        monkeypatch.setattr("neurules.engine.single.program.MATCHER_WIDTHS", [1000 if seed % 2 else 6])
        monkeypatch.setattr("neurules.engine.plan.keyed.FEWEST_KEYS", 1 if seed % 5 < 2 else 256)
        monkeypatch.setattr("neurules.engine.evaluator.WARM_UP", 0)
        monkeypatch.setattr("neurules.engine.batch.blocks.LARGEST_BLOCK", 5 if seed % 2 else 1000)
        monkeypatch.setattr("neurules.engine.inferring.MOST_MEMBERS_ONE_BY_ONE", 2 if seed % 4 else 100)
        monkeypatch.setattr("neurules.engine.system.MOST_ROWS_ONE_BY_ONE", 0)
        made = made_from(seed)
        system = neurules.loads(made.text)
        cases = [made.case(unknown) for unknown in (0, 0.15, 0.4, 0.8) for _ in range(4)]
        batch = system.infer_batch(cases, today=TODAY)
        columns = [name for name in system.infer_batch([]).to_dict() if ".probability." not in name]
        assert len(columns) == 2 * len(system.outputs)
        for row, facts in enumerate(cases):
            context = f"seed {seed}\n{made.text}\n{facts}"
            single = of_result(
                system,
                system.infer(MappingProxyType(facts | {"today": TODAY} if system.plan.has_today else facts)),
            )
            generated = system.infer(facts, today=TODAY)  # which only a dict reaches
            assert repr(of_result(system, generated)) == repr(single), context
            paths.add(type(generated))
            expected = reference.evaluate(system.base, facts | {"today": TODAY}, covered_names(system))
            assert expected.keys() == single.keys(), context
            for subject, (value, status) in expected.items():
                assert single[subject] == (
                    pytest.approx(value, rel=1e-12, abs=0) if type(value) is float else value,
                    status,
                ), context
                statuses.add(status)
            in_batch = of_row(system, generated.names, batch, row)
            assert in_batch == single, context
            for name in made.lists:
                assert (batch[name][row], batch.status(name)[row]) == (
                    generated[name],
                    generated.status(name),
                )
                assert system.infer(flat(facts), today=TODAY) == generated, context
            if row % 2:
                talk = consulted(system, facts)
                assert talk.result == system.infer(talk.answers, today=TODAY), context
                assert of_result(system, talk.result) == single, context
    assert statuses == {"certain", "provisional", "unknown", "none"}
    assert len(paths) >= 2


@pytest.mark.parametrize("seeds", GROUPS)
def test_what_is_certain_stays_however_the_unknown_inputs_are_filled_in(seeds):
    for seed in seeds:
        made = made_from(seed)
        system = neurules.loads(made.text)
        for _ in range(12):
            whole = made.case()
            more = made.hide(whole, 0.2)
            fewer = made.hide(more, 0.3)
            early = system.infer(fewer, today=TODAY)
            settled = {s: v for s, v in of_result(system, early).items() if v[1] in ("certain", "none")}
            for facts in (more, whole):
                later = of_result(system, system.infer(facts, today=TODAY))
                assert settled.items() <= later.items(), f"seed {seed}\n{made.text}\n{fewer}\n{facts}"
            # Inputs that are not `missing` cannot settle anything more.
            missing, given = early.missing, flat(fewer)
            others = {
                name: given.get(name) if name in missing else fact
                for name, fact in flat(whole).items()
                if "." not in name or name.partition(".")[0] not in missing
            }
            later = of_result(system, system.infer(others, today=TODAY))
            assert {s for s, v in later.items() if v[1] in ("certain", "none")} == set(settled), (
                f"seed {seed}"
            )


@pytest.mark.parametrize("seeds", GROUPS[:2])
def test_printing_formatting_and_pickling_keep_the_base(seeds):
    for seed in seeds:
        made = made_from(seed)
        system = neurules.loads(made.text)
        assert parse_base(print_statements(system.base.statements)) == system.base
        words = made.text.replace("\n", " \n").split(" ")
        gaps = [
            made.pick([f" # note {n}\n", f"\n# note {n}\n", "\n\n"]) if made.chance(0.1) else " "
            for n in range(len(words))
        ]
        noisy = "".join(word + gap for word, gap in zip(words, gaps, strict=True))
        tidy = format_source(Source("", noisy))
        assert parse_base(tidy) == system.base
        assert format_source(Source("", tidy)) == tidy
        assert sorted(line.partition("#")[2] for line in tidy.splitlines() if "#" in line) == sorted(
            gap.strip("\n #").join([" ", ""]) for gap in gaps if "#" in gap
        )
        facts = made.case(0.2)
        result = system.infer(facts, today=TODAY)
        told = str(result.how(system.outputs[0]))
        assert str(pickle.loads(pickle.dumps(result)).how(system.outputs[0])) == told
        assert pickle.loads(pickle.dumps(system)).infer(facts, today=TODAY) == system.infer(
            facts, today=TODAY
        )


@pytest.mark.parametrize("seeds", GROUPS[:2])
def test_every_variable_and_every_other_value_can_be_explained(seeds, monkeypatch):
    for seed in seeds:
        monkeypatch.setattr("neurules.engine.plan.keyed.FEWEST_KEYS", 1 if seed % 2 else 256)
        made = made_from(seed)
        system = neurules.loads(made.text)
        for unknown in (0, 0.3, 1):
            facts = made.case(unknown)
            result = system.infer(facts, today=TODAY)
            for full, declared in system.base.declarations.items():
                name = numbered(full, 1)
                if home_of(full) and result.size(home_of(full)) == 0:
                    continue
                how = result.how(name)
                assert result[name] == system.infer_batch([facts], today=TODAY)[name][0]
                assert json.loads(how.to_json())["status"] == result.status(name)
                for _, node in how.walk():
                    if "estimate" in node.details:
                        parts = [child.details.get("contribution") or 0 for child in node.children]
                        assert sum(parts) == pytest.approx(node.details["estimate"])
                for value in getattr(declared, "choices", ()):
                    assert short(full) in str(result.why_not(name, value))


@pytest.mark.parametrize("seeds", GROUPS[:2])
def test_coverage_and_findings_match_a_trial_of_every_case(seeds, monkeypatch):
    kinds = set()
    for seed in seeds:
        monkeypatch.setattr("neurules.engine.plan.keyed.FEWEST_KEYS", 256 if seed % 4 else 1)
        made = RandomBase(seed, arithmetic=False, inputs=3)
        if " unknown" in made.text:
            continue
        system = neurules.loads(made.text)
        base, context = system.base, f"seed {seed}\n{made.text}"
        cases = [
            dict(zip(made.domains, values, strict=True))
            for values in itertools.product(*made.domains.values())
        ]
        passes = [reference.Pass(base, facts, ()) for facts in cases]

        def holds(one, rule):
            return one.neurule(rule, False) if isinstance(rule, Neurule) else one.truth(rule.condition)

        findings = find_faults(system)
        kinds.update(finding.kind for finding in findings)
        open_ended = [
            n for n in made.categories if n not in made.domains and base.declarations[n].default is None
        ]
        gaps = {
            n for n in open_ended if any(one.applies(n) and None in one.values(Subject(n)) for one in passes)
        }
        assert covered_names(system) == set(open_ended) - gaps, context
        reported = {f.message.split("'")[1]: f.case for f in findings if "nothing concludes" in f.message}
        assert reported.keys() == gaps, context
        for name, case in reported.items():
            assert system.infer(case).status(name) == "none", context
        dead = set()
        for subject, rules in base.graph.rules.items():
            applying = [one for one in passes if one.applies(subject.name)]
            winners = {next((rule.place for rule, _ in rules if holds(one, rule)), None) for one in applying}
            dead |= {rule.place for rule, _ in rules if not getattr(rule, "risk", None)} - winners
        found = {f.place for f in findings if f.kind in ("never-fires", "shadowed", "duplicate")}
        assert found == dead if seed % 4 else found <= dead, context
    assert kinds >= {"gap", "never-fires", "shadowed", "overlap", "never-concluded", "always-fires"}
