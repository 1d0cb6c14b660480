"""What the screen and the line prompts need from whoever runs them."""

from __future__ import annotations

from pathlib import Path

from neurules.engine.consulting.consultation import Consultation
from neurules.engine.result import Day
from neurules.engine.system import System
from neurules.kb.errors import FileError


class Host:
    """`talk` is the consultation under way, and `name` that of its rule file. This host keeps no files."""

    is_saved = False

    def __init__(self, system: System, name: str, today: Day | None = None) -> None:
        self.system, self.name, self.today = system, name, today
        self.title = system.title or name
        self.talk: Consultation = system.consult(today=today)

    def start_again(self) -> None:
        self.talk = self.system.consult(today=self.today)

    def save(self) -> str:
        """Called after every change. Returns anything that the user should be told."""
        return ""

    def whereabouts(self) -> str:
        """Where answers are kept without the user's asking."""
        return ""

    def export(self, path: Path) -> None:
        raise FileError("This consultation cannot be exported.")
