import json
from pathlib import Path

import pytest
from textual import events

from neurules.bundled import examples
from neurules.saving import Store
from tests.screens import CLINIC, WEIGHTED, consultation_on, drive


def test_each_kind_of_question_is_answered_by_keyboard_and_saved(tmp_path):
    file = tmp_path / "answers.json"

    async def script(user):
        user.compare("question-choice")
        await user.press("1")
        assert [answer.value for answer in Store(file).read().answers] == ["clinic"]
        await user.press(*"900", "enter")
        user.compare("question-number-refused")
        await user.press(*"120,5", "enter", "1", "3")
        user.compare("question-several")
        await user.press("enter", *"2026-02-01", "enter")
        assert user.sees("advice: admit")
        assert user.sees("Find a bed.")

    page = drive(consultation_on(CLINIC, file), script)
    assert page.talk.answers["dose"] == 120.5
    assert page.talk.answers["symptom"] == {"cough": True, "fever": False, "rash": True}


def test_why_unknown_and_back_work_while_a_field_has_text():
    async def script(user):
        await user.press(*"cl", "enter", "5", "f2")
        assert user.sees("dose is needed by R2")
        assert user.sees("A fever on a high dose.")
        await user.press("f3")
        assert user.app.page.talk.answers == {"site": "clinic", "dose": None}
        await user.press("f4", "7", "ctrl+z")
        assert user.sees("Where is the patient?")
        assert user.app.page.talk.answers == {}

    drive(consultation_on(CLINIC), script)


def test_keys_that_arrive_together_keep_their_order():
    async def script(user):
        for key in [
            "down",
            "down",
            "enter",
            "1",
            "9",
            "backspace",
            "5",
            "0",
            "enter",
            "f4",
            "4",
            "2",
            "enter",
        ]:
            user.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await user.settle()

    assert drive(consultation_on(CLINIC), script).talk.answers == {"site": "back", "dose": 42}


def test_the_mouse_answers_changes_and_withdraws():
    async def script(user):
        talk = user.app.page.talk
        await user.click("cloudy", times=2)
        assert talk.answers == {"sky": "cloudy"}
        await user.click("yes")
        await user.click("Why not")
        assert user.sees("plan is not stay")
        await user.click("sky  cloudy")
        await user.click("stormy")
        assert user.sees("plan: stay")
        await user.click("sky  stormy")
        await user.click("Withdraw this answer")
        assert talk.answers == {"warm": True}
        await user.click("Don't know")
        assert user.sees("To settle it, find out sky.")

    drive(consultation_on(WEIGHTED), script)


def test_an_answer_is_changed_and_withdrawn_by_keyboard():
    async def script(user):
        talk = user.app.page.talk
        await user.press("1", "shift+tab", "enter")
        assert user.sees("Change site")
        await user.press("escape")
        assert user.sees("Dose [mg]")
        await user.press("shift+tab", "delete")
        assert talk.answers == {}
        await user.press("f4")
        assert talk.answers == {"site": "clinic"}

    drive(consultation_on(CLINIC), script)


def test_the_result_shows_how_why_not_and_what_would_change_it():
    async def script(user):
        await user.press("2", "1")
        user.compare("result-why")
        await user.press("2")
        user.compare("result-how")
        await user.press("enter")
        assert not user.sees("Fine weather.")
        await user.press("4")
        user.compare("result-what-if")
        await user.press("ctrl+r")
        assert user.sees("Question 1")
        await user.press("f5")
        assert user.sees("Result so far")

    drive(consultation_on(WEIGHTED), script)


def test_a_household_is_asked_member_by_member_and_one_can_be_removed_or_added():
    async def script(user):
        await user.press("2", "enter", *"Ann", "enter")
        user.compare("question-member")
        await user.press(*"9", "enter", "2", *"$5", "enter", *"Bob", "enter", "f6", "2")
        assert user.sees("How old is Bob?")
        assert not user.sees("Ann")
        await user.press("f6", "1")
        assert user.sees("Person 1 of 2: Bob")
        await user.press("f4", "f4")
        assert user.sees("Person 2 of 2: Bob")

    drive(consultation_on(examples()["food-help"].read_text()), script)


def test_a_large_screen_shows_why_and_the_sums_unasked():
    async def script(user):
        await user.press("2")
        user.compare("question-large")

    drive(consultation_on(WEIGHTED), script, size=(200, 60))


def test_export_never_replaces_a_file():
    Path("taken.json").write_text("mine")

    async def script(user):
        await user.press("2", "ctrl+s")
        await user.press("2")
        await user.press(*"taken.json", "enter")
        assert user.sees("already exists")
        await user.press("home", "x")
        for _ in range(2):  # the second must not close the page
            user.app.post_message(events.Key("enter", None))
        await user.settle()

    drive(consultation_on(CLINIC), script)
    assert Path("taken.json").read_text() == "mine"
    assert json.loads(Path("xtaken.json").read_text())["outputs"]["advice"]["value"] == "admit"


def test_one_of_500_choices_is_found_by_typing_or_by_number():
    towns = ", ".join(f"town-{number}" for number in range(1000, 1500))
    text = f"input town: one of {towns}\noutput far: yes/no default no\nif town is town-1007 then far is yes"

    async def script(user):
        assert user.sees("I don't know")
        await user.press(*"n 149", "down", "enter")
        assert user.app.page.talk.answers == {"town": "town-1491"}
        await user.press("f4")
        await user.press("8", "enter")
        assert user.sees("far: yes")

    drive(consultation_on(text), script)


def test_markup_and_escape_codes_are_shown_as_text():
    odd = r"[red]x[/] \u001b[2J"
    text = f"""title "{odd}" input "{odd}": one of "{odd}", b ask "{odd}" help "{odd}"
        output y: yes/no advice yes "{odd}" "{odd}": if "{odd}" is "{odd}" then y is yes because "{odd}" """

    async def script(user):
        for keys in (["f2"], ["1", "2"], ["4"], ["tab", "tab", "enter"]):
            await user.press(*keys)
            assert sum("[red]x[/] \ufffd[2J" in line for line in user.lines) >= 4
            assert not user.sees("\x1b")

    drive(consultation_on(text), script, size=(120, 30))


def test_a_file_that_cannot_be_written_is_reported_and_the_answer_stands(tmp_path):
    async def script(user):
        await user.press("1")
        assert user.sees("NOT SAVED")
        assert user.sees("Question 2")

    drive(consultation_on(CLINIC, tmp_path / "absent" / "answers.json"), script)


def test_help_and_the_command_palette_open():
    async def script(user):
        await user.press("f1")
        assert user.sees("F4, Ctrl+Z")
        await user.press("escape", "ctrl+p", *"light")
        for _ in range(200):
            if not user.sees("Light or dark") or user.sees("Take back"):
                await user.pilot.pause(0.05)
        await user.press("enter")
        assert not user.app.current_theme.dark

    drive(consultation_on(CLINIC), script)


@pytest.mark.parametrize("colourless", [False, True])
def test_the_highlighted_choice_stands_out(colourless, monkeypatch):
    if colourless:
        monkeypatch.setenv("NO_COLOR", "1")

    async def script(user):
        segments = [segment for strip in user.strips for segment in strip]
        clinic, ward = (next(s.style for s in segments if word in s.text) for word in ("clinic", "ward"))
        assert clinic.underline and not ward.underline if colourless else clinic.bgcolor != ward.bgcolor
        inks = [segment.style.color for segment in segments if segment.style and segment.style.color]
        assert all(ink.is_default for ink in inks) == colourless

    drive(consultation_on(CLINIC), script)
