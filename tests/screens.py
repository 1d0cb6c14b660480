"""Drives a page with Textual's Pilot, and reads the screen back as plain text."""

import asyncio
import os
from pathlib import Path

import neurules
from neurules.consulting import FileHost
from neurules.saving import Store
from neurules.tui.consultation.page import ConsultationPage
from neurules.tui.shell import Shell

SNAPSHOTS = Path(__file__).parent / "tui" / "snapshots"
TODAY = "2026-03-01"
CLINIC = """\
title "Clinic [demo]"
input site: one of clinic, ward, back first ask "Where is the patient?"
input dose: number 0..500 unit "mg" first ask "Dose [mg]" help "As on the [b]label[/b]."
input symptom: any of cough, fever, rash first ask "Which apply?"
input onset: date first
output advice: one of home, admit default home
    advice admit "Find a bed."
R1: if site is ward then advice is admit because "Ward patients stay."
R2: else if dose > 100 and symptom is fever then advice is admit because "A fever on a high dose."
R3: else if dose > 100 and symptom is cough and symptom is rash and days(onset, today) > 7
    then advice is admit
"""
WEIGHTED = """\
title "Going out"
input sky: one of clear, cloudy, stormy first ask "How is the sky?"
input warm: yes/no
output plan: one of walk, stay
    advice walk "Take some water."
N1: (-1) if sky is clear (2), sky is stormy (-4), warm is yes (1.5) then plan is walk because "Fine weather."
N2: (1) if sky is clear (-2), sky is stormy (4), warm is yes (-1.5) then plan is stay
"""


def host_of(text, file=None):
    host = FileHost(neurules.loads(text), Path("case.rules"), Path("case.rules"), TODAY, saving=False)
    host.store = file and Store(file)
    return host


def consultation_on(text, file=None):
    return ConsultationPage(host_of(text, file))


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    async def settle(self):
        for _ in range(2000):
            await self.pilot.pause(0.002)
            owners = [self.app.screen, *self.app.screen.query("Conclusion")] if self.app.is_running else []
            if not any(owner.background.busy for owner in owners if hasattr(owner, "background")):
                return await self.pilot.pause(0.002)
        raise TimeoutError("The background work never ended.")

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            if len(key) > 1:  # it may open a dialog or move the focus, which takes longer on a busy machine
                await self.settle()
        await self.settle()

    async def click(self, text, times=1):
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line)
        await self.pilot.click(offset=(line.index(text), y), times=times)
        await self.settle()

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.strips]

    def sees(self, text):
        return any(text in line for line in self.lines)

    def compare(self, name):
        """Without the footer, which Textual draws. NEURULES_UPDATE_SNAPSHOTS=1 writes them anew."""
        file, shown = SNAPSHOTS / f"{name}.txt", "\n".join(self.lines[:-1]) + "\n"
        if os.environ.get("NEURULES_UPDATE_SNAPSHOTS"):
            file.write_text(shown, "utf-8")
        assert shown == file.read_text("utf-8")


def drive(page, script, size=(80, 24)):
    async def run():
        async with Shell(page).run_test(size=size, notifications=True) as pilot:
            user = User(pilot)
            await user.settle()
            await script(user)

    asyncio.run(run())
    return page
