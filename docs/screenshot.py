"""Makes the README's picture from the real consultation screen: python docs/screenshot.py"""

import asyncio
import re
from pathlib import Path

import neurules
from neurules.bundled import examples
from neurules.tui.consultation.host import Host
from neurules.tui.consultation.page import ConsultationPage
from neurules.tui.shell import Shell

SIZE = (128, 24)
KEYS = ["2", "1", "1", "1"]


async def picture():
    system = neurules.load(examples()["lenses"])
    page = ConsultationPage(Host(system, "lenses"))
    async with Shell(page).run_test(size=SIZE) as pilot:
        for key in KEYS:
            if page.card.question:
                await pilot.press(key)
        await pilot.pause(1)
        svg = pilot.app.export_screenshot(title="neurules consult lenses", simplify=True)
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)  # they fetch fonts from the web
    return svg.replace("Fira Code, monospace", "Fira Code, Menlo, DejaVu Sans Mono, monospace")


if __name__ == "__main__":
    Path(__file__).with_name("consultation.svg").write_text(asyncio.run(picture()), "utf-8")
