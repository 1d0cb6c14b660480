"""Runs a consultation in the terminal, and chooses where its answers are kept."""

from __future__ import annotations

import datetime
import hashlib
import os
import secrets
import shlex
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from neurules.collector import starting_up
from neurules.console import say, show
from neurules.engine.consulting.interview import Interview
from neurules.engine.consulting.saved import Store
from neurules.engine.system import System
from neurules.kb.errors import FileError
from neurules.kb.files import is_special

LAST = "last"
UNFINISHED = "unfinished-"  # opens the name of a file that nobody asked for, which goes when it is finished


def has_screen() -> bool:
    """Textual reads standard input and draws on standard error."""
    return (
        all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)) and os.getenv("TERM") != "dumb"
    )


@dataclass(frozen=True)
class Sitting:
    """One run of `consult`. `typed` is the base as the user named it, and `base` its file."""

    system: System
    typed: Path
    base: Path
    today: str | None = None
    saving: bool = True

    def start(self, file: Path | None = None) -> Interview:
        if file is None and self.saving and sys.stdin and sys.stdin.isatty():
            with suppress(OSError):  # the first save says what is wrong
                for folder in (self._folder.parent, self._folder):
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = (
                self._folder
                / f"{UNFINISHED}{datetime.datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}.json"
            )
        return Interview(self.system, self.base.name, self.today, self._store(file) if file else None)

    def saved_file(self, file: Path) -> Path:
        if str(file) != LAST or file.exists():
            return file
        if (latest := self._latest()) is None:
            raise FileError(f"No unfinished consultation of {self.typed} has been saved.")
        return latest

    def resume(self, file: Path) -> Interview:
        interview = Interview.resume(self.system, self.base.name, self._store(file))
        if not self.saving or is_special(file):
            interview.store = None
        return interview

    def _store(self, file: Path) -> Store:
        is_ours = file.name.startswith(UNFINISHED) and file.parent.resolve() == self._folder.resolve()
        return Store(file, until_finished=is_ours)

    def run(self, interview: Interview, plain: bool = False) -> Interview:
        """Returns the interview that the user ended on."""
        notice = self._notice(interview)
        try:
            if plain or not has_screen():
                from neurules.tui.consultation.prompts import Prompts

                if notice and (interview.answers or has_screen()):
                    say(notice)
                Prompts(interview).run()
                return interview
            with starting_up():
                from neurules.tui.consultation.page import ConsultationPage
                from neurules.tui.shell import Shell

            page = ConsultationPage(interview, self.start, notice)
            Shell(page).run_to_end()
            interview = page.interview
            if interview.next_question() is None:
                from neurules.tui.consultation.prompts import result_in_lines

                show(result_in_lines(interview))
            return interview
        finally:
            if interview.store and interview.store.is_written:
                file, verb = interview.store.path, "go on" if interview.next_question() else "reopen them"
                command = self._command(LAST if file == self._latest() else file)
                say(f"\nThe answers are in {file}\nTo {verb}: {command}")

    @property
    def _folder(self) -> Path:
        where = hashlib.sha256(os.fsencode(self.base.resolve())).hexdigest()[:8]
        return platformdirs.user_state_path("neurules", appauthor=False) / f"{self.base.stem[:60]}-{where}"

    def _latest(self) -> Path | None:
        try:
            return max(self._folder.glob("*.json"), key=lambda file: file.stat().st_mtime_ns, default=None)
        except OSError:
            return None

    def _notice(self, interview: Interview) -> str:
        if interview.rules_changed:
            return "The rules have changed since these answers were saved. The result follows the new rules."
        with suppress(FileError):
            latest = None if interview.answers or not has_screen() else self._latest()
            if latest and (saved := Store(latest).read()).answers and not saved.finished:
                return f"The last consultation was not finished. To go on with it: {self._command(LAST)}"
        return ""

    def _command(self, file: Path | str) -> str:
        return shlex.join(["neurules", "consult", str(self.typed), "--resume", str(file)])
