"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from neurules.kb.errors import FileError

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath, *, private: bool = False) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block ends well.

    It keeps the permissions of the file that it replaces. A `private` one is readable by its owner alone.
    """
    try:
        if Path(path).exists() and not Path(path).is_file():  # a device or pipe cannot be replaced
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = Path(path).resolve()
        draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
        mode = 0o600 if private else 0o666
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
                if target.exists() and not private:
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"{path}: cannot be written: {error.strerror or error}.") from error


def write_text(path: StrPath, text: str, *, private: bool = False) -> None:
    with replacing(path, private=private) as stream:
        stream.write(text.encode())


def refuse_to_replace(path: StrPath, force: bool) -> None:
    """For a command to call before its work starts: an existing file is replaced only with `--force`."""
    if Path(path).exists() and not force:
        raise FileError(f"{path} already exists. Add --force to replace it, or choose another name.")
    if not Path(path).resolve().parent.is_dir():
        raise FileError(f"{path}: cannot be written: its folder does not exist.")
