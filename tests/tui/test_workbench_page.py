from pathlib import Path

from neurules.launching import offers
from neurules.loading import load_for_use, loads_in_context
from neurules.tui.launcher import LauncherPage, Offer
from neurules.tui.workbench.draft import Draft
from neurules.tui.workbench.editor import highlights
from neurules.tui.workbench.page import STARTER, WorkbenchPage
from tests.screens import drive

FILE = Path("rain.rules")


def workbench(text=STARTER):
    FILE.write_bytes(text.encode())
    return WorkbenchPage(Draft(FILE), loads_in_context)


async def checked(user):
    user.app.page.check()
    await user.settle()


def test_a_slip_is_found_as_it_is_typed_and_jumped_to():
    async def script(user):
        editor = user.app.page.editor
        await user.press("f3")
        user.compare("workbench")
        await user.press("f2", "ctrl+g", "7", "enter")
        await user.press(*["right"] * 8, "x")
        await user.pilot.pause(0.4)
        await user.settle()
        assert user.sees("Line 7:")
        editor.go_to(1)
        await user.press("f8")
        assert editor.cursor_location == (6, 7)
        editor.go_to(1)
        await user.click("Line 7:")
        assert editor.cursor_location == (6, 7)
        await user.press("f5")
        assert user.sees("The text does not load, so")

    drive(workbench(), script)


def test_failing_tests_the_tree_and_search_lead_to_their_lines():
    async def script(user):
        editor = user.app.page.editor
        await user.press("f3")
        assert user.sees("Fails: a wet day")
        await user.press("enter")
        assert editor.cursor_location[0] == 9
        await user.press("f4", "down", "enter")
        assert editor.cursor_location[0] == 2
        await user.press("ctrl+f", *"WET", "enter")
        assert (editor.selected_text, editor.cursor_location[0]) == ("wet", 7)

    drive(workbench(STARTER.replace("expect advice is umbrella", "expect advice is nothing")), script)


def test_the_unsaved_text_is_consulted_and_the_case_added_as_a_test():
    async def script(user):
        user.app.page.editor.rewrite(STARTER.replace("Is it raining?", "Wet out?"))
        await user.press("f5")
        assert user.sees("Wet out?")
        await user.press("2")
        await user.press("ctrl+t")
        await checked(user)
        assert user.sees("Tests (2 pass)")

    drive(workbench(), script)
    assert FILE.read_text() == STARTER


def test_saving_keeps_line_ends_the_mark_and_odd_characters():
    text = "\ufeff" + STARTER.replace("Rain is", "Rain\u2028\x0c\x1b[2J is").replace("\n", "\r\n")

    async def script(user):
        assert not user.sees("\x1b")
        assert not user.app.page.unsaved
        await user.press("#", "enter", "ctrl+s")

    drive(workbench(text), script)
    assert FILE.read_bytes().decode() == "\ufeff#\r\n" + text[1:]


def test_a_change_on_disk_is_followed_and_never_overwritten_unasked():
    async def script(user):
        page = user.app.page
        FILE.write_text("# first\n")
        page.look_at_disk()
        assert page.editor.source == "# first\n"
        await user.press("#")
        FILE.write_text("# other\n")
        await user.press("ctrl+s")
        assert user.sees("has changed on disk")
        await user.press("1")
        assert page.editor.source == "# other\n"

    drive(workbench(), script)
    assert FILE.read_text() == "# other\n"
    assert Path("rain-unsaved.rules").read_text() == "## first\n"


def test_quitting_asks_about_unsaved_work():
    async def script(user):
        await user.press("#", "ctrl+q")
        assert user.sees("Save and quit")
        await user.press("escape")
        assert FILE.read_text() == STARTER
        await user.press("ctrl+q")
        await user.pilot.press("1")

    drive(workbench(), script)
    assert FILE.read_text() == "#" + STARTER


def test_keywords_that_serve_as_values_are_not_coloured():
    line = 'R1: if mode is open, n > 2.5 then y is a because "# no" # note'
    assert [(kind, line[start:end]) for kind, start, end in highlights(line) if kind != "keyword"] == [
        ("name", "R1"),
        ("number", "2.5"),
        ("string", '"# no"'),
        ("comment", "# note"),
    ]
    assert "open" not in [line[start:end] for _, start, end in highlights(line)]


def test_the_launcher_offers_the_files_here_and_the_examples():
    FILE.write_text(STARTER)
    Path("broken.rules").write_text("input")
    found = offers()
    assert [offer.name for offer in found[:2]] == ["broken.rules", "rain.rules"]
    assert "lenses" in [offer.name for offer in found if offer.is_example]

    async def script(user):
        user.compare("launcher")
        await user.press("enter")
        assert user.sees("broken.rules:1:")
        await user.pilot.press("down", "enter")
        assert user.app.return_value.system.title == "Taking an umbrella"

    drive(LauncherPage([*found[:2], Offer("demo", "A [demo]", FILE, True)], load_for_use), script)


def test_an_included_file_opens_at_its_rule_and_knows_the_names_of_the_whole():
    Path("part.rules").write_text("if wet is yes then y is yes\nif wet is yes then y is yes\n")

    async def script(user):
        page = user.app.page
        await user.click("part.rules:2:")
        await checked(user)
        assert (page.draft.path.name, page.editor.cursor_location) == ("part.rules", (1, 0))
        assert user.sees("Line 2:")
        assert not user.sees("not declared")
        page.editor.go_to(3)
        await user.press(*"if w", "tab", *" is n", "tab")
        assert page.editor.text.endswith("if wet is no")
        await user.press("ctrl+b", "1")
        assert page.draft.path == FILE

    drive(workbench('input wet: yes/no\noutput y: yes/no default no\ninclude "part.rules"\n'), script)
    assert Path("part.rules").read_text().endswith("if wet is no")
