from pathlib import Path

import neurules
from neurules.consulting import FileHost
from neurules.engine.checks.casetests import run_tests
from neurules.kb.errors import DataError
from neurules.tui.consultation.page import ConsultationPage
from neurules.tui.revision.page import ReviewScreen
from tests.screens import CLINIC, TODAY, drive


def test_that_is_wrong_takes_a_further_fact_and_the_right_answer(tmp_path):
    (file := tmp_path / "case.rules").write_text(CLINIC)

    async def script(user):
        await user.press("2", "f7")
        assert user.sees("What should advice be?")
        await user.press("2", "enter")
        await user.press(*"5", "enter", "f7", "1")
        assert user.sees("The correction is a test in")

    drive(
        ConsultationPage(FileHost(neurules.load(file), Path("case.rules"), file, TODAY, saving=False)), script
    )
    assert file.read_text().startswith(CLINIC)
    assert file.read_text().endswith("site is ward, dose is 5\n    expect advice is home\n")
    assert [len(outcome.failures) for outcome in run_tests(neurules.load(file)).outcomes] == [1]


def test_the_review_writes_the_accepted_changes_unless_they_do_harm():
    def outcome(accepted):
        if set(accepted) == {1}:
            raise DataError("These get more wrong.")
        return "Fine."

    async def script(user):
        assert user.sees("+ if [b]x > 2")
        await user.press("r", "w")
        assert user.sees("These get more wrong.")
        await user.press("r", "up", "a")
        assert user.sees("1 of 2 accepted. Fine.")
        await user.press("w")
        assert user.app.return_value == [0]

    drive(
        ReviewScreen([["1. Change", "   - if x > 1", "   + if [b]x > 2"], ["2. Add", "   + y"]], [], outcome),
        script,
    )
