"""The interview in a real browser, with JavaScript off. axe-core needs it, and has a page of its own."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.screens import CLINIC

CHROMIUM = shutil.which("chromium")
QUIET = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="the browser tests need chromium on the PATH")


class Visitor:
    def __init__(self, browser, address):
        self.page = browser.new_context(
            java_script_enabled=False, viewport={"width": 360, "height": 700}
        ).new_page()
        self._copy = browser.new_context(bypass_csp=True).new_page()
        self.page.set_default_timeout(20_000)
        self.addresses = set()
        self.page.on("request", lambda request: self.addresses.add(request.url.removeprefix(address)))
        for page in (self.page, self._copy):
            page.goto(address)

    def press(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name, exact=True).focus()
            self.page.keyboard.press("Enter")

    def type(self, text):
        self.page.locator("#value").fill(text)
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")

    def choose(self, *labels):
        for label in labels:
            self.page.get_by_label(label, exact=True).focus()
            self.page.keyboard.press("Space")
        self.press("Continue")

    @property
    def text(self):
        return self.page.locator("main").inner_text()

    def check(self, name):
        """That the page is accessible, and fits a phone."""
        self._copy.set_content(self.page.content())
        assert [one["id"] for one in Axe().run(self._copy).response["violations"]] == []
        assert self.page.evaluate("document.documentElement.scrollWidth") <= 360
        if folder := os.environ.get("NEURULES_SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{name}-phone.png", full_page=True)
            self._copy.screenshot(path=f"{folder}/{name}.png", full_page=True)


@pytest.fixture(scope="module")
def visit():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)

        @contextmanager
        def visiting(base):
            command = [sys.executable, "-m", "neurules", "serve", str(base), "--port", "0"]
            with subprocess.Popen(
                command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            ) as server:
                try:
                    yield (
                        visitor := Visitor(
                            browser, re.search(r"http://[\d.:]+/", server.stderr.readline())[0]
                        )
                    )
                finally:
                    server.terminate()
                assert server.communicate() == ("", ""), "nothing is logged"
            assert visitor.addresses == {"", "style.css"}

        yield visiting
        browser.close()


def test_a_household_from_start_to_report(visit):
    with visit("food-help") as user:
        user.check("start")
        user.press("Start now")
        user.type("two")
        assert "There is a problem" in user.text
        assert user.page.locator("#value").input_value() == "two"
        user.check("refused")
        user.type("1")
        user.type("Member A")
        user.type("99")
        user.press("Back")
        assert user.page.locator("#value").input_value() == "99"
        user.type("98")
        user.page.go_back()
        assert "How old is Member A?" in user.text
        user.type("40")
        user.check("choice")
        while "Result" not in user.text:
            user.choose("no") if user.page.get_by_role("radio").count() else user.type("500")
        assert "You qualify" in user.text
        user.check("result")
        user.press("Change Savings")
        user.type("$9,000")
        assert "$9,000.00" in user.text
        assert "You qualify" not in user.page.locator(".outcome").first.inner_text()
        user.press("Report to print")
        user.check("report")
        user.press("Back")
        with user.page.expect_download() as download:
            user.page.get_by_role("button", name="Download the report").click()
        assert "9,000.00" in Path(download.value.path()).read_text()
        user.press("Change Savings")
        user.type("10")
        user.press("Add person 2")
        user.press("Check your answers so far")
        assert "2 members" in user.text
        user.check("review")
        user.press("Remove Member A")
        assert "erson 1 of 1" in user.text


def test_a_learned_base_with_a_dont_know(visit, cli):
    cli("examples", "compressor")
    cli(
        "learn",
        "compressor-records.csv",
        "--target",
        "trip",
        "--use",
        "oil-hours",
        "--use",
        "flow",
        "-o",
        "a.rules",
        "--folds",
        0,
    )
    with visit("a.rules") as user:
        user.press("Start now")
        user.page.get_by_text("Why do you ask?").click()
        assert "N1" in user.text
        user.press("I don't know")
        user.press("Back")
        for _ in range(2):
            user.type("4000" if "oil-hours" in user.page.locator("h1").inner_text() else "9")
        assert "trip: yes" in user.text
        assert "The chance that trip is yes is" in user.text
        user.press("Change oil-hours")
        user.type("10")
        assert "trip: no" in user.text


def test_ticks_and_dates(visit, tmp_path):
    (file := tmp_path / "clinic.rules").write_text(CLINIC)
    with visit(file) as user:
        user.press("Start now")
        user.choose("clinic")
        user.type("200 mg")
        user.choose("cough", "None of these")
        assert "Tick all that apply, or else" in user.text
        user.check("ticks")
        user.choose("None of these", "rash")
        for day in ("31", "1"):
            for part, typed in (("Year", "2020"), ("Month", "2"), ("Day", day)):
                user.page.get_by_label(part).fill(typed)
            user.press("Continue")
            assert ("Enter a real date" if day == "31" else "Find a bed.") in user.text
            user.check("date") if day == "31" else None
