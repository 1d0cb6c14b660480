import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from neurules.bundled import FOLDER, examples

GAPPY = (
    "input t: number\noutput y: one of low, high\nif t <= 38.0 then y is low\nif t >= 38.1 then y is high\n"
)
NEURULES = [sys.executable, "-m", "neurules"]


@pytest.mark.parametrize("name", examples())
def test_an_example_can_be_copied_and_is_tidy_sound_and_tested(cli, name):
    assert name in cli("examples").out
    assert cli("examples", name).code == 0
    assert cli("examples", name).code == 1
    assert cli("fmt", "--check", f"{name}.rules").code == 0
    assert cli("check", f"{name}.rules")[:2] == (0, "")
    code, out, _ = cli("test", f"{name}.rules")
    assert (code, " 0 failed" in out) == (0, True)


@pytest.mark.parametrize("command", ["check", "test", "graph", "consult", "run"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("if t > 1 y is low", "b.rules:5:10: Something is missing"),
        ("if tt > 1 then y is low", "b.rules:5:4: 'tt' is not declared"),
        ("if y is low then y is high", "b.rules:5:1: The rules go round in a cycle"),
    ],
)
def test_a_bad_rule_file_gives_one_message_with_its_place(cli, command, text, message):
    Path("b.rules").write_text(GAPPY + text)
    code, out, err = cli(command, "b.rules", *["t.csv"] * (command == "run"))
    assert (code, out, err.startswith(message), len(err.splitlines())) == (1, "", True, 3)


def test_a_missing_file_fails_and_bad_usage_is_told_apart(cli):
    assert cli("check", "nowhere.rules") == (1, "", "nowhere.rules: there is no such file.\n")
    assert cli("check", "lenses", "--format", "yaml").code == 2
    assert cli("--version").out.startswith("neurules 0.")


def test_check_gives_findings_as_text_and_as_json(cli):
    Path("b.rules").write_text(GAPPY)
    assert "For example: t is 38.05" in cli("check", "b.rules").out
    code, out, _ = cli("check", "b.rules", "--format", "json")
    (found,) = json.loads(out)
    assert (code, found["kind"], found["file"], found["line"], found["case"]) == (
        1,
        "gap",
        "b.rules",
        2,
        {"t": 38.05},
    )
    Path("b.rules").write_text(GAPPY + "if t is warm then y is low")
    assert [
        (f["kind"], f["severity"]) for f in json.loads(cli("check", "b.rules", "--format", "json").out)
    ] == [("type", "error")]


def test_a_failed_test_is_explained_briefly_or_in_full_and_tests_are_chosen_by_name(cli):
    tests = 'test "warm": given t is 37 expect y is high\ntest "cold": given t is 35 expect y is low'
    Path("b.rules").write_text(GAPPY + tests)
    code, out, _ = cli("test", "b.rules")
    assert code == 1
    assert out.splitlines()[:3] == [
        'b.rules:5:1: test "warm" failed',
        "  Expected y is high, but got low (certain)",
        "    t, 37, is at most 38.",
    ]
    out = cli("test", "b.rules", "--verbose").out
    assert all(part in out for part in ("t >= 38.1: false (t is 37)", "No test fired 1 rule:\n  b.rules:4:1"))
    assert cli("test", "b.rules", "COLD")[:2] == (0, "1 test: 1 passed, 0 failed\n")
    assert "Did you mean 'cold'?" in cli("test", "b.rules", "colt").err


def test_fmt_follows_includes(cli):
    Path("a.rules").write_text('include "b.rules"\n')
    Path("b.rules").write_text("input   x: number")
    assert cli("fmt", "--check", "a.rules").err == "b.rules would be reformatted.\n"
    assert (cli("fmt", "a.rules").code, Path("b.rules").read_text()) == (0, "input x: number\n")


def test_fmt_rewrites_only_when_asked_and_keeps_permissions(cli):
    file = Path("b.rules")
    file.write_text("input   t:number # warm\n")
    file.chmod(0o640)
    assert (cli("fmt", "--check", file).code, file.read_text()) == (1, "input   t:number # warm\n")
    assert (cli("fmt", file).code, file.read_text()) == (0, "input t: number  # warm\n")
    assert file.stat().st_mode & 0o777 == 0o640


def test_graphs_keep_names_as_text(cli):
    Path("b.rules").write_text(
        GAPPY.replace(" t", ' "a\\"]<b>\\u001b"', 1).replace(" t ", ' "a\\"]<b>\\u001b" ')
    )
    assert cli("graph", "b.rules").out == 'Outputs\n└── y (2 rules)\n    └── a"]<b>\ufffd (input, number)\n'
    assert (
        '(["a#34;#93;#60;b#62;#27;<br/>input, number"])' in cli("graph", "b.rules", "--format", "mermaid").out
    )
    dot = cli("graph", "b.rules", "--format", "dot").out
    assert ('label="a\\"]<b>' in dot, "n0 -> n1;" in dot) == (True, True)


def long_table(folder):
    header, _, rows = (FOLDER / "lenses.csv").read_text().partition("\n")
    (folder / "t.csv").write_text(f"{header}\n{rows * 2000}")
    return [*NEURULES, "run", "lenses", str(folder / "t.csv")]


def test_a_closed_pipe_prints_no_traceback(tmp_path):
    with subprocess.Popen(long_table(tmp_path), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_full_disk_loses_nothing(tmp_path):
    (tmp_path / "out.csv").write_text("precious")
    done = subprocess.run(
        [*long_table(tmp_path), "-o", tmp_path / "out.csv"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, 2**19)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "out.csv: cannot be written" in done.stderr
    assert {path.name: path.read_text()[:8] for path in tmp_path.iterdir()} == {
        "t.csv": "age,spec",
        "out.csv": "precious",
    }


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_during_a_write_loses_nothing(tmp_path, stop):
    (tmp_path / "out.xlsx").write_text("precious")
    command = [*long_table(tmp_path), "-o", tmp_path / "out.xlsx"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while not list(tmp_path.glob(".*.tmp")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(stop)
        assert (b"Traceback" in process.stderr.read(), process.wait()) == (False, 128 + stop)
    assert {path.name: path.read_text()[:8] for path in tmp_path.iterdir()} == {
        "t.csv": "age,spec",
        "out.xlsx": "precious",
    }


def test_piped_output_is_utf8_whatever_the_locale(tmp_path):
    (tmp_path / "b.rules").write_text(GAPPY.replace(" t", " größe", 1).replace(" t ", " größe "), "utf-8")
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*NEURULES, "graph", tmp_path / "b.rules"], env=ascii_only, capture_output=True)
    assert "└── größe" in done.stdout.decode()
