"""Runs a consultation in the terminal, and chooses where its answers are kept."""

from __future__ import annotations

import datetime
import hashlib
import os
import secrets
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from neurules.console import say, show
from neurules.engine.system import System
from neurules.kb.errors import FactError, FileError
from neurules.kb.files import is_special, write_text
from neurules.kb.garbage import starting_up
from neurules.kb.loading import read_source
from neurules.kb.statements import CaseTest
from neurules.saving import Store
from neurules.tui.consultation.host import Host

LAST = "last"
UNFINISHED = "unfinished-"  # opens the name of a file that nobody asked for, which goes when it is finished


def has_screen() -> bool:
    """Textual reads standard input and draws on standard error."""
    return (
        all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)) and os.getenv("TERM") != "dumb"
    )


class FileHost(Host):
    """Keeps the answers in files. `typed` is the base as the user named it, and `base` its file."""

    def __init__(
        self, system: System, typed: Path, base: Path, today: str | None = None, saving: bool = True
    ) -> None:
        super().__init__(system, base.name, today)
        self._typed, self._base, self._saving = typed, base, saving
        self._notice = self._kept = ""
        self.store = self._new_store()

    def start_again(self) -> None:
        super().start_again()
        self.store = self._new_store()

    def saved_file(self, file: Path) -> Path:
        if str(file) != LAST or file.exists():
            return file
        if (latest := self._latest()) is None:
            raise FileError(f"No unfinished consultation of {self._typed} has been saved.")
        return latest

    def resume(self, file: Path) -> None:
        is_ours = file.name.startswith(UNFINISHED) and file.parent.resolve() == self._folder.resolve()
        store = Store(file, until_finished=is_ours)
        saved = store.read()
        if saved.checksum != self.system.checksum:
            self._notice = (
                "The rules have changed since these answers were saved. The result follows the new rules."
            )
        try:
            self.talk.restore(saved)
        except FactError as error:
            raise FileError(
                f"{file} {'was saved with other rules' if self._notice else 'is damaged'}, and does not fit "
                f"{self.name}:\n  {error}\nResume it with the rules that it was saved with, or take those "
                "answers out of it."
            ) from None
        self.store = store if self._saving and not is_special(file) else None

    def save(self) -> str:
        if self.store is None:
            return ""
        path = self.store.path
        self.store.write(self.talk.saved())
        self.is_saved = self.store.is_written
        moved = f"Another consultation has changed {path}, so these answers go on in {self.store.path}."
        return moved if self.store.path != path and self.is_saved else ""

    def whereabouts(self) -> str:
        unasked = self.store and self.store.until_finished and self.talk.next_question()
        return f"Until you finish, your answers are kept in {self._folder}" if unasked else ""

    def export(self, path: Path, replace: bool = False) -> None:
        from neurules import reports

        reports.export(self.talk, self.name, path, replace=replace)

    def keep(self, test: CaseTest) -> str:
        from neurules.bundled import FOLDER
        from neurules.kb.syntax.splicing import with_line_ends_of, with_test

        if self._base.resolve().parent == FOLDER.resolve() and self._typed != self._base:
            raise FileError(f"This is a bundled example. Copy it first: neurules examples {self._base.stem}")
        write_text(self._base, with_line_ends_of(self._base, with_test(read_source(self._base), test)))
        revised = self._base.with_name(f"{self._base.stem}-revised{self._base.suffix}")
        command = shlex.join(["neurules", "revise", str(self._base), "-o", str(revised)])
        self._kept = f"The correction is a test in {self._base}. To mend the rules by it: {command}"
        return self._kept

    def run(self, plain: bool = False) -> None:
        notice = self._notice or self._reminder()
        try:
            if plain or not has_screen():
                from neurules.tui.consultation.prompts import Prompts

                if notice:
                    say(notice)
                Prompts(self).run()
                return
            with starting_up():
                from neurules.tui.consultation.page import ConsultationPage
                from neurules.tui.shell import Shell

            Shell(ConsultationPage(self, notice)).run_to_end()
            if self.talk.next_question() is None:
                from neurules.tui.consultation.prompts import result_in_lines

                show(result_in_lines(self.talk.view()))
            if self._kept:
                say(self._kept)
        finally:
            if self.store and self.store.is_written:
                file, verb = self.store.path, "go on" if self.talk.next_question() else "reopen them"
                command = self._command(LAST if file == self._latest() else file)
                say(f"\nThe answers are in {file}\nTo {verb}: {command}")

    def _new_store(self) -> Store | None:
        if not (self._saving and sys.stdin and sys.stdin.isatty()):
            return None
        with suppress(OSError):  # the first save says what is wrong
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        name = f"{UNFINISHED}{datetime.datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}.json"
        return Store(self._folder / name, until_finished=True)

    @property
    def _folder(self) -> Path:
        where = hashlib.sha256(os.fsencode(self._base.resolve())).hexdigest()[:8]
        return platformdirs.user_state_path("neurules", appauthor=False) / f"{self._base.stem[:60]}-{where}"

    def _latest(self) -> Path | None:
        try:
            return max(self._folder.glob("*.json"), key=lambda file: file.stat().st_mtime_ns, default=None)
        except OSError:
            return None

    def _reminder(self) -> str:
        with suppress(FileError):
            latest = None if self.talk.answers or not has_screen() else self._latest()
            if latest and (saved := Store(latest).read()).answers and not saved.finished:
                return f"The last consultation was not finished. To go on with it: {self._command(LAST)}"
        return ""

    def _command(self, file: Path | str) -> str:
        return shlex.join(["neurules", "consult", str(self._typed), "--resume", str(file)])
