"""The file that a consultation's answers are kept in."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from neurules.engine.consulting.saved import Saved
from neurules.kb.errors import FileError
from neurules.kb.files import is_special, write_text

LARGEST_FILE = 8 * 2**20


class Store:
    """The file of one consultation. With `until_finished`, it is there only while questions are left.

    If another consultation has written to the file since, the answers go on in a new one beside it.
    """

    def __init__(self, path: Path, *, until_finished: bool = False) -> None:
        self.path = path
        self.until_finished = until_finished
        self.is_written = False
        self._seen = self._content()

    def read(self) -> Saved:
        self._seen = _read(self.path)
        try:
            saved, self.is_written = Saved.from_json(self._seen), True
        except ValueError as error:
            raise FileError(f"{self.path} cannot be resumed: {error}.") from None
        return saved

    def write(self, saved: Saved) -> None:
        with _one_at_a_time(self.path):
            if self._content() not in (self._seen, None):
                self.path = self.path.with_stem(f"{self.path.stem}-{secrets.token_hex(3)}")
            if self.until_finished and (saved.finished or not saved.answers):
                with suppress(OSError):
                    self.path.unlink(missing_ok=True)
                    self._seen, self.is_written = None, False
            elif saved.answers or self.is_written or self._seen:
                if len(text := saved.to_json()) > LARGEST_FILE:
                    raise FileError(
                        f"{self.path}: the answers take more than {LARGEST_FILE >> 20} MB, the limit."
                    )
                write_text(self.path, text, private=True)
                self._seen, self.is_written = text.encode(), True

    def _content(self) -> bytes | None:
        with suppress(FileError, OSError):
            return None if is_special(self.path) else _read(self.path)
        return None


@contextmanager
def _one_at_a_time(path: Path) -> Iterator[None]:
    """Locks the file's folder, where the system can."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            folder = os.open(path.resolve().parent, os.O_RDONLY)
            stack.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            content = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise FileError(f"{path}: cannot be read: {error.strerror or error}.") from None
    if len(content) > LARGEST_FILE:
        raise FileError(f"{path} is larger than {LARGEST_FILE >> 20} MB, the limit for a saved consultation.")
    return content
