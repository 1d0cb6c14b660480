import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from neurules.cli import app
from neurules.kb.errors import FileError
from neurules.tui.consultation.prompts import Prompts
from tests.screens import CLINIC, WEIGHTED, host_of


@pytest.fixture
def talk(monkeypatch, capsys):
    def run(text, typed):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        host = host_of(text)
        Prompts(host).run()
        return host.talk.answers, *capsys.readouterr()

    return run


@pytest.fixture
def consult(monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_state_path", lambda *names, **options: tmp_path / "state")
    Path("clinic.rules").write_text(CLINIC)
    return lambda *options, typed="": CliRunner().invoke(
        app, ["consult", "clinic.rules", *options], input=typed
    )


def test_answers_go_by_value_or_number_and_only_results_reach_stdout(talk):
    answers, out, err = talk(CLINIC, "\ufeffClinic\r\n200 mg\r\n2\r\n")
    assert answers == {
        "site": "clinic",
        "dose": 200,
        "symptom": {"cough": False, "fever": True, "rash": False},
    }
    assert out.startswith("advice: admit (certain)\n  Find a bed.\n")
    assert "Dose [mg]" in err and "Dose [mg]" not in out


def test_the_end_of_input_gives_the_result_so_far(talk):
    _, out, err = talk(CLINIC, "1\n")
    assert out.startswith("advice: unknown\nTo settle it, find out dose, symptom, onset\n")
    assert "Stopped before the end" in err


def test_a_bad_answer_is_explained_and_asked_again(talk):
    answers, _, err = talk(CLINIC, "wrad\n\nward\n")
    assert "Did you mean 'ward'?" in err
    assert answers == {"site": "ward"}


def test_a_choice_beats_the_command_spelled_like_it(talk):
    assert talk(CLINIC, "back\n")[0] == {"site": "back"}
    assert talk(CLINIC, "back\nback\n/back\n")[0] == {}


def test_answers_by_name_need_no_order_and_spare_ones_print_nothing_more(talk):
    answers, out, _ = talk(CLINIC, "dose = 20\nsite is ward\nsymptom: none\nyes\nsite = clinic\n")
    assert (answers["dose"], answers["site"]) == (20, "ward")
    assert out.count("advice: admit") == 1


def test_the_commands_explain_change_and_withdraw(talk):
    typed = "why\n2\ncandidates\ny\nwhy not stay\nwhat if\nchange sky\n3\nwithdraw warm\nanswers\n"
    answers, out, err = talk(WEIGHTED, typed)
    assert "sky is needed by N" in err
    assert "walk: possible, the sum of N1 is from -1 to +0.5" in err
    assert "plan is not stay" in out
    assert "If warm were no, plan would be stay (certain)" in out
    assert answers == {"sky": "stormy"}


def test_a_saved_consultation_is_resumed_and_exported(consult):
    assert consult("--today", "2026-03-01", "--save", "a.json", typed="1\n").exit_code == 0
    assert consult("--resume", "a.json", "--today", "2026-03-02").exit_code == 2
    assert consult("--resume", "a.json", "--export", "r.json", typed="50\n").exit_code == 0
    report = json.loads(Path("r.json").read_text())
    assert (report["today"], report["answers"]) == ("2026-03-01", {"site": "clinic", "dose": 50})


def test_no_save_keeps_nothing(consult):
    assert consult("--no-save", typed="2\n").exit_code == 0
    assert [path.name for path in Path().iterdir()] == ["clinic.rules"]


def test_no_option_replaces_a_file_unasked_or_the_base_at_all(consult):
    Path("mine.json").write_text("mine")
    for option in ("--save", "--export"):
        assert isinstance(consult(option, "mine.json", typed="2\n").exception, FileError)
        assert consult(option, "clinic.rules", "--force", typed="2\n").exit_code == 2
    assert (Path("mine.json").read_text(), Path("clinic.rules").read_text()) == ("mine", CLINIC)


@pytest.mark.skipif(os.name != "posix", reason="kills with a signal")
def test_answers_outlive_a_kill_and_line_prompts_import_no_screen(consult):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "neurules",
        "consult",
        "clinic.rules",
        "--save",
        "a.json",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdin.write("1\n")
        process.stdin.flush()
        said = "".join(iter(lambda: (line := process.stderr.readline()) * ("Dose" not in line), ""))
        process.send_signal(signal.SIGKILL)
    assert "neurules.tui.consultation.prompts" in said
    assert not [name for name in ("textual", "polars", "sklearn") if name in said]
    assert consult("--resume", "a.json", typed="50\n").stdout.startswith("advice: home (certain)")


@pytest.mark.parametrize(
    ("typed", "answer"),
    [("list price = 3", "list price = 3"), ('"unknown"', "unknown"), ("unknown", None), ("/t = 007", "007")],
)
def test_what_is_typed_for_a_text_is_the_text(talk, typed, answer):
    assert talk("input t: text output let y = t", typed + "\n")[0] == {"t": answer}


def test_members_are_added_and_removed_and_labels_are_accepted(talk):
    text = """section "Home" each pet input name: text input kind: one of c, d label c "A cat" end
        output let cats = count(pet where kind is c) label "Cats" """
    answers, out, err = talk(text, "1\nTom\na cat\nadd\nRex\n2\nremove tom\npet.1.kind = 1\n")
    assert answers == {"pet": 1, "pet.1.name": "Rex", "pet.1.kind": "c"}
    assert all(words in err for words in ("== Home (1 of 1) ==", "Pet 2 of 2: Rex", "1. A cat"))
    assert out.endswith("Cats: 1 (certain)\n\nWhy:\n  Cats counts Rex.\n")
