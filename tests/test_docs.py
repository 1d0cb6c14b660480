"""The snippets in the docs run, and print what the docs say that they print."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import neurules
from neurules.engine.checks.casetests import run_tests
from neurules.engine.checks.findings import find_faults

PROJECT = Path(__file__).parent.parent
PAGES = [PROJECT / "README.md", PROJECT / "CONTRIBUTING.md", *sorted((PROJECT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", (PROJECT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)


def check_session(session):
    """Runs each `$` line. A line of `...` in its output stands for any lines."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
        printed = subprocess.run(
            command, shell=True, env=os.environ | {"PATH": path}, text=True, **streams
        ).stdout
        assert re.fullmatch(re.escape(expected).replace(re.escape("...\n"), "(?s:.*)"), printed), printed


@pytest.mark.parametrize(
    ("page", "file"),
    [
        ("docs/tutorial.md", "school.rules"),
        ("README.md", "triage.rules"),
        ("docs/python.md", ""),
        ("docs/correcting.md", "final.rules"),
        ("docs/lists.md", "lists.rules"),
        ("docs/interviews.md", "help.rules"),
    ],
)
def test_a_page_can_be_followed_from_top_to_bottom(cli, page, file):
    if not file:
        cli("examples", "lenses")
    names, followed = {}, 0
    for language, text in blocks(page):
        followed += language in ("console", "python")
        if language == "rules":
            with Path(file).open("a", encoding="utf-8") as rules:
                rules.write(text + "\n")
        elif language == "console":
            check_session(text)
        elif language == "python":
            exec(text, names)
    assert followed
    assert not file or not any(outcome.failures for outcome in run_tests(neurules.load(file)).outcomes)


def test_the_language_reference_adds_up_to_a_sound_and_tested_base():
    system = neurules.loads(
        "\n".join(text for language, text in blocks("docs/language.md") if language == "rules")
    )
    assert find_faults(system) == []
    assert [outcome.failures for outcome in run_tests(system).outcomes] == [[], [], []]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
