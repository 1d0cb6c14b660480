"""What the screen and the line prompts need from whoever runs them."""

from __future__ import annotations

from pathlib import Path

from neurules.engine.consulting.consultation import Consultation
from neurules.engine.facts.values import Day
from neurules.engine.system import System
from neurules.kb.errors import FileError
from neurules.kb.statements import CaseTest


class Host:
    """`talk` is the consultation under way, and `name` that of its rule file. This host keeps no files."""

    is_saved = False
    has_failed = False  # at the last save

    def __init__(self, system: System, name: str, today: Day | None = None) -> None:
        self.system, self.name, self.today = system, name, today
        self.title = system.title or name
        self.talk: Consultation = system.consult(today=today)

    def start_again(self) -> None:
        self.talk = self.system.consult(today=self.today)

    def changed(self) -> str:
        """Called after every change. Returns anything that the user should be told, a failure only once."""
        told, self.has_failed = self.has_failed, False
        try:
            return self.save()
        except FileError as error:
            self.has_failed = True
            return "" if told else f"The answers are not being saved. {error}"

    def save(self) -> str:
        return ""

    def whereabouts(self) -> str:
        """Where answers are kept without the user's asking."""
        return ""

    def keep(self, test: CaseTest) -> str:
        """Adds an expert's correction to the rule file. Returns what the user should be told."""
        raise FileError("These rules have no file to keep a correction in.")

    def export(self, path: Path) -> None:
        raise FileError("This consultation cannot be exported.")
