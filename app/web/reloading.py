"""Takes up a rule file again when it, or a file that it reads, changes."""

from __future__ import annotations

import threading
import time
from pathlib import Path

from neurules.console import say
from neurules.engine.system import System
from neurules.kb.errors import NeurulesError
from neurules.kb.loading import included_by
from neurules.loading import load_for_use

SECONDS_BETWEEN_LOOKS = 0.5


class Reloading:
    """Call it for the rules as they last loaded."""

    def __init__(self, path: Path) -> None:
        self._path, self._stamps = path, _stamps(set(included_by(path)))
        self._system = load_for_use(path)
        self._stamps = _stamps(self._system.base.files) | self._stamps

    def __call__(self) -> System:
        return self._system

    def look(self) -> None:
        if _stamps(set(self._stamps)) == self._stamps:
            return
        self._stamps = _stamps(
            {*self._stamps, *included_by(self._path)}
        )  # first, so that no later change is missed
        try:
            self._system = load_for_use(self._path)
        except NeurulesError as error:
            say(f"{error}\nThe rules stay as they were.")
        else:
            self._stamps = _stamps(self._system.base.files) | self._stamps
            say(f"Loaded {self._path} again.")

    def watch(self) -> None:
        def keep_looking() -> None:
            while True:
                time.sleep(SECONDS_BETWEEN_LOOKS)
                self.look()

        threading.Thread(target=keep_looking, daemon=True).start()


def _stamps(paths: set[Path]) -> dict[Path, tuple[int, int] | None]:
    def stamp(path: Path) -> tuple[int, int] | None:
        try:
            return (status := path.stat()).st_mtime_ns, status.st_size
        except OSError:
            return None

    return {path: stamp(path) for path in paths}
