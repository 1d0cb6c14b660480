"""A rule file that is open for editing."""

from __future__ import annotations

import codecs
from pathlib import Path

from neurules.kb.errors import FileError
from neurules.kb.files import refuse_to_replace, write_text
from neurules.kb.loading import read_source

Stamp = tuple[int, int, int] | None


class Draft:
    """`text` is what was last read or saved, with `\\n` line ends; None while there is no file.

    Saving gives the file back its own line ends and byte order mark.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.text: str | None = None
        self._opening, self._line_end = "", "\n"
        self._stamp = self._stamp_now()
        if self._stamp:
            self.read()
        else:
            refuse_to_replace(path, force=True)

    def read(self) -> str:
        stamp, text = self._stamp_now(), read_source(self.path).text
        with self.path.open("rb") as stream:
            first_line = stream.readline(2**16)
        self._opening = "\ufeff" * first_line.startswith(codecs.BOM_UTF8)
        self._line_end = "\r\n" if first_line.endswith(b"\r\n") else "\n"
        self._stamp, self.text = stamp, text
        return text

    def was_touched(self) -> bool:
        """Quick enough to ask every second. It says yes once for each change."""
        earlier, self._stamp = self._stamp, self._stamp_now()
        return self._stamp != earlier

    def differs_on_disk(self) -> bool:
        """Whether saving would overwrite someone else's text."""
        try:
            return self._stamp_now() is not None and read_source(self.path).text != self.text
        except FileError:
            return True

    def exists(self) -> bool:
        return self._stamp_now() is not None

    def save(self, text: str) -> None:
        write_text(self.path, self._opening + text.replace("\n", self._line_end))
        self._stamp, self.text = self._stamp_now(), text

    def keep_copy(self, text: str) -> Path:
        """Writes the text beside the file, under a new name."""
        copy, number = self.path.with_stem(f"{self.path.stem}-unsaved"), 1
        while copy.exists():
            number += 1
            copy = self.path.with_stem(f"{self.path.stem}-unsaved-{number}")
        write_text(copy, text, private=True)
        return copy

    def _stamp_now(self) -> Stamp:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
