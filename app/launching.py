"""Bare `neurules` in a terminal."""

from __future__ import annotations

from pathlib import Path

from neurules.bundled import examples, title_of
from neurules.commands.edit import edit
from neurules.consulting import FileHost
from neurules.kb.loading import SUFFIX
from neurules.loading import load_for_use
from neurules.tui.launcher import LauncherPage, Offer
from neurules.tui.shell import Shell


def offers() -> list[Offer]:
    here = [
        Offer(path.name, _title(path), path) for path in sorted(Path().glob(f"*{SUFFIX}")) if path.is_file()
    ]
    return here + [Offer(name, _title(path), path, is_example=True) for name, path in examples().items()]


def launch() -> None:
    chosen = Shell(LauncherPage(offers(), load_for_use)).run_to_end()
    if chosen and chosen.system:
        FileHost(chosen.system, Path(chosen.offer.name), chosen.offer.path).run()
    elif chosen:
        edit(chosen.offer.path)


def _title(path: Path) -> str:
    try:
        return title_of(path)
    except OSError:  # choosing the file says what is wrong
        return ""
