"""Makes the README's picture from the real consultation screen: python docs/screenshot.py"""

import asyncio
import re
from pathlib import Path

import neurules
from neurules.bundled import examples
from neurules.tui.consultation.host import Host
from neurules.tui.consultation.page import ConsultationPage
from neurules.tui.shell import Shell

SIZE = (128, 30)
FAMILY = [
    {"name": "Ann", "age": 36, "disabled": False, "student": False, "wages": 1672, "other-income": 0},
    {"name": "Bob", "age": 9, "disabled": False, "other-income": 0},
]


async def picture():
    system = neurules.load(examples()["food-help"])
    host = Host(system, "food-help")
    host.talk = system.consult({"person": FAMILY, "savings": 500, "rent": 900}, today="2027-01-04")
    page = ConsultationPage(host)
    async with Shell(page).run_test(size=SIZE) as pilot:
        await pilot.pause(1)
        svg = pilot.app.export_screenshot(title="neurules consult food-help", simplify=True)
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)  # they fetch fonts from the web
    return svg.replace("Fira Code, monospace", "Fira Code, Menlo, DejaVu Sans Mono, monospace")


if __name__ == "__main__":
    Path(__file__).with_name("consultation.svg").write_text(asyncio.run(picture()), "utf-8")
