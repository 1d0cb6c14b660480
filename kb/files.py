"""Writing a file so that a failure leaves the old one whole."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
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
        if is_special(path):
            descriptor = next((number for number in (1, 2) if _is_same(path, number)), None)
            with open(path if descriptor is None else os.dup(descriptor), "ab") as stream:  # noqa: PTH123
                yield stream
            return
        _refuse_read_only(path)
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


def is_special(path: StrPath) -> bool:
    """A device, a pipe, or a name like /dev/stdout for an open file. It is written to, not replaced."""
    file = Path(path)
    is_open = str(file.absolute()).startswith(("/dev/fd/", "/dev/std", "/proc/")) or _is_same(path, 1)
    return file.exists() and not file.is_dir() and (is_open or not file.is_file())


def _is_same(path: StrPath, other: StrPath | int) -> bool:
    with suppress(OSError, ValueError):
        return os.path.samestat(Path(path).stat(), os.stat(other))  # noqa: PTH116 (it may be a descriptor)
    return False


def _refuse_read_only(path: StrPath) -> None:
    """Renaming a new file into its place would get round that."""
    if Path(path).exists() and not (Path(path).stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise FileError(f"{path} is read-only.")


def refuse_to_replace(path: StrPath, force: bool, inputs: Iterable[StrPath] = ()) -> None:
    """For a command to call before its work starts: an existing file is replaced only with `--force`.

    The command's own `inputs`, of which `-` is standard input, and a read-only file never are.
    """
    if Path(path).is_file() and any(_is_same(path, 0 if str(read) == "-" else read) for read in inputs):
        raise FileError(f"{path} is read by this command, so it cannot be written too. Choose another name.")
    if is_special(path):
        return
    _refuse_read_only(path)
    if Path(path).exists() and not force:
        raise FileError(f"{path} already exists. Add --force to replace it, or choose another name.")
    if not Path(path).resolve().parent.is_dir():
        raise FileError(f"{path}: cannot be written: its folder does not exist.")
