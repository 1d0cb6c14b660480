import asyncio

import numpy as np
import polars as pl
from textual.widgets import Input

from neurules.clustering.answer_file import AnswerFile
from neurules.clustering.pairs import PairQuestions
from neurules.learners import ActiveClustering
from neurules.tui.pairs.page import PairScreen
from neurules.tui.pairs.widgets import PairTable
from neurules.tui.shell import Shell

SIDE = np.arange(40) % 2
FRAME = pl.DataFrame(
    {
        "unit": [f'[/b]"{row}' for row in range(40)],
        "[red]temp": (50 * SIDE + np.random.default_rng(0).normal(size=40)).round(2),
        "mode": np.array(["[b]on", "[/]off"])[SIDE],
    }
)


def drive(path, steps, budget=10):
    async def run():
        inquiry = ActiveClustering(2, budget, random_state=0).start(FRAME)
        app = Shell(PairScreen(PairQuestions(inquiry, FRAME, AnswerFile(path), [])))
        async with app.run_test(size=(80, 24)) as pilot:
            await settled(pilot)
            await steps(pilot)
        return app.return_value

    return asyncio.run(run())


async def settled(pilot):
    await pilot.pause()
    while not isinstance(pilot.app.screen.focused, Input) and any(w.is_running for w in pilot.app.workers):
        await pilot.pause(0.01)
    await pilot.pause()


def screen_text(pilot):
    screen = pilot.app.screen
    return "\n".join(strip.text for strip in screen._compositor.render_strips())


def on_disk(path):
    return [entry.same for entry in AnswerFile(path).entries]


def test_each_answer_is_on_disk_at_once_by_key_or_mouse_and_undo_takes_it_back(tmp_path):
    path = tmp_path / "plant.links"

    async def steps(pilot):
        text = screen_text(pilot)
        for part in ("Question 1 of up to 10", '[/b]"', "[red]temp", "[b]on", "[/]off", "≠≠", "2 clusters"):
            assert part in text
        await pilot.press("d")
        assert on_disk(path) == [False]
        await settled(pilot)
        await pilot.click("#same")
        await settled(pilot)
        third = pilot.app.screen.query_one(PairTable).question
        await pilot.press("n")
        assert on_disk(path) == [False, True, None]
        await pilot.press("u")
        assert on_disk(path) == [False, True]
        await settled(pilot)
        assert pilot.app.screen.query_one(PairTable).question == third
        await pilot.press("q")

    assert drive(path, steps) is None


def test_after_the_last_question_the_clusters_are_named(tmp_path):
    path = tmp_path / "plant.links"

    async def steps(pilot):
        await pilot.press("d")
        await settled(pilot)
        assert "No more questions" in screen_text(pilot)
        await pilot.press("s", "e")
        await settled(pilot)
        assert "mode [b]on" in screen_text(pilot)
        await pilot.press("backspace", "ctrl+s")  # a blank name is refused
        await pilot.press("a", "enter", "b", "ctrl+s")

    assert drive(path, steps, budget=1) == ["a", "b"]
    assert on_disk(path) == [False]


def test_an_answer_that_cannot_be_saved_leaves_the_question_open(tmp_path):
    async def steps(pilot):
        await pilot.press("s")
        await settled(pilot)
        assert "Question 1 " in screen_text(pilot)
        assert [note.title for note in pilot.app._notifications] == ["Not saved"]

    drive(tmp_path / "no such folder" / "plant.links", steps)
