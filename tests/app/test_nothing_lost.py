"""No command replaces its own input, a read-only file or a special one, and no answer is overwritten."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from neurules.saving import Store
from tests.screens import host_of

FILES = {
    "b.rules": 'include "more.rules" output y: yes/no   (0) if x > 1 (0) then y is yes',
    "more.rules": "input x: number",
    "t.csv": "x,y\n" + "1,no\n2,yes\n" * 5,
    "answers.json": "",
}
posix = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs the devices of Linux")


@pytest.fixture(autouse=True)
def files(cli):
    for name, text in FILES.items():
        Path(name).write_text(text)


def command(line, **streams):
    return subprocess.run([sys.executable, "-m", "neurules", *line.split()], text=True, **streams)


@pytest.mark.parametrize(
    "line",
    [
        "run b.rules t.csv -o t.csv",
        "run b.rules t.csv -o link.csv",
        "merge b.rules -o b.rules --force",
        "merge b.rules -o more.rules --force",
        "learn t.csv --from b.rules -o b.rules --force",
        "learn t.csv --from b.rules -o more.rules --force",
        "learn t.csv --target y -o link.csv --force",
        "cluster t.csv --links b.rules -o b.rules --force",
        "consult b.rules --export more.rules --force",
        "consult b.rules --resume answers.json --export answers.json --force",
    ],
)
def test_no_command_replaces_its_own_input(cli, line):
    os.link("t.csv", "link.csv")
    code, _, err = cli(*line.split())
    assert (code, "is read by this command" in err) == (1, True)
    assert {name: Path(name).read_text() for name in FILES} == FILES


@pytest.mark.parametrize(
    "line",
    ["run b.rules t.csv -o answers.json", "learn t.csv --target y -o answers.json --force", "fmt b.rules"],
)
def test_a_read_only_file_stays(cli, line):
    for name in FILES:
        Path(name).chmod(0o444)
    code, _, err = cli(*line.split())
    assert (code, "is read-only" in err) == (1, True)
    assert {name: Path(name).read_text() for name in FILES} == FILES


@posix
def test_standard_output_is_written_to_and_standard_input_is_an_input():
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        assert command("learn t.csv --target y --folds 0 -o /dev/stdout", stdout=log).returncode == 0
    assert Path("log").read_text().startswith("earlier\ninput x: number")
    with Path("t.csv").open() as table:
        assert command("run b.rules - -o t.csv", stdin=table).returncode == 1
    assert Path("t.csv").read_text() == FILES["t.csv"]


@posix
@pytest.mark.parametrize("name", ["r.xlsx", "r.parquet", "r.csv.gz"])
def test_a_full_disk_is_named_without_a_traceback(name):
    Path(name).symlink_to("/dev/full")
    finished = command(f"run b.rules t.csv -o {name}", capture_output=True)
    assert (finished.returncode, len(finished.stderr.splitlines())) == (1, 1)
    assert f"{name}: cannot be written" in finished.stderr


def test_two_consultations_that_resume_one_file_lose_no_answer():
    rules, file = (
        "input a: number input b: number input c: number output let y = a + b + c",
        Path("answers.json"),
    )
    first, one, other = (host_of(rules, file) for _ in range(3))
    first.talk.answer("a", 1)
    first.store = Store(file)
    first.save()
    for host, name in ((one, "b"), (other, "c")):
        host.store = Store(file)
        host.talk.restore(host.store.read())
        host.talk.answer(name, 2)
    assert one.save() == ""
    assert str(other.store.path) in other.save()
    found = [[answer.input for answer in Store(host.store.path).read().answers] for host in (one, other)]
    assert found == [["a", "b"], ["a", "c"]]
