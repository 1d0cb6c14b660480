"""The `.npz` file beside a rule file: a fitted model as plain arrays, bound by a checksum.

An archive is a zip of `.npy` members. `header` is UTF-8 JSON, as bytes, with the format version, the kind
of model and its settings. Nothing is pickled, and nothing depends on the clock.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from neurules.kb.errors import DataError, FileError, did_you_mean, listing
from neurules.kb.files import StrPath, is_special, replacing, write_text
from neurules.learners.models.layout import flatten, rebuild
from neurules.learners.models.posterior import PosteriorModel

FORMAT = 1
MOST_BYTES = 2**30
MOST_ARRAYS = 64
MOST_HEADER_BYTES = 2**24
NAME_DIGITS = 8

KINDS = {
    "adf": {
        "centres": "adf.blend.BlendModel",
        "local": "adf.local.LocalModel",
        "point": "adf.point.PointModel",
        "near-zero": "adf.near_zero.NearZeroModel",
        "series": "adf.series.SeriesModel",
    },
    "chaotic": {"prototypes": "chaotic.vote.PrototypeModel"},
}
"""For each method of the `model` statement, the classes that its archives may hold."""

_REMEDY = "Restore the file, or learn the model again."
_MALFORMED = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


def pack(model: PosteriorModel) -> bytes:
    """The bytes of a model's archive."""
    parts = flatten(model)
    arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
    settings = {name: part for name, part in parts.items() if name not in arrays}
    header = {"format": FORMAT, "method": model.method, "kind": model.kind, "settings": settings}
    arrays["header"] = np.frombuffer(json.dumps(header, sort_keys=True).encode(), np.uint8)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in sorted(arrays.items()):
            member = zipfile.ZipInfo(f"{name}.npy")
            member.compress_type, member.create_system = zipfile.ZIP_DEFLATED, 3
            with archive.open(member, "w") as stream:
                npy.write_array(stream, np.ascontiguousarray(array), version=(1, 0), allow_pickle=False)
        excess = _excess(archive.infolist(), buffer.tell())
    if excess:
        raise DataError(f"The model cannot be saved: {excess}. Use fewer rows, or the default adf method.")
    return buffer.getvalue()


def save_model(path: StrPath, model: PosteriorModel, rules: Callable[[str, str], str]) -> Path:
    """Writes the archive, then the rule file, and gives the archive's path.

    `rules(file name, checksum)` gives the rule file's text. An archive is named after its checksum, and the
    one that it supersedes goes last, so the rule file on disk finds its arrays whenever the process stops.
    """
    path = Path(path)
    content = pack(model)
    checksum = hashlib.sha256(content).hexdigest()
    archive = path.parent / f"{path.stem}.{checksum[:NAME_DIGITS]}.npz"
    text = rules(archive.name, checksum)
    if is_special(path):
        raise FileError(f"{path}: a model is two files, so it needs an ordinary name, such as risk.rules.")
    superseded = _archives_named_in(path, path.stem) - {archive.name}
    is_new = not archive.exists()
    with replacing(archive, private=bool(model.rows_kept)) as stream:
        stream.write(content)
    try:
        write_text(path, text)
    except FileError:
        if is_new:
            archive.unlink(missing_ok=True)
        raise
    _remove_unused(superseded, path)
    return archive


def open_model(path: Path, method: str, checksum: str) -> PosteriorModel:
    """The model in an archive, if the file is the one that `checksum` names."""
    if method not in KINDS:
        raise FileError(
            f"There is no model method '{method}'. The methods are {listing(KINDS)}."
            + did_you_mean(method, KINDS)
        )
    content = _read(path)
    if hashlib.sha256(content).hexdigest() != checksum.lower():
        fault = "is stale or was changed" if zipfile.is_zipfile(io.BytesIO(content)) else "is damaged"
        raise FileError(f"{path} {fault}: its checksum is not the one in the rule file. {_REMEDY}")
    try:
        return _model(path, method, _unpack(path, content))
    except _MALFORMED as error:
        raise FileError(f"{path} is damaged: {error}. {_REMEDY}") from error


def _read(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise FileError(f"{path} is missing. It holds the model's arrays, so keep it with the rule file.")
        if path.stat().st_size > MOST_BYTES:
            raise FileError(f"{path} is refused: it is larger than {MOST_BYTES:,} bytes.")
        return path.read_bytes()
    except OSError as error:
        raise FileError(f"{path}: cannot be read: {error.strerror or error}.") from error


def _excess(members: list[zipfile.ZipInfo], packed: int) -> str:
    """Which limit an archive breaks, from its directory alone; empty if none."""
    if len(members) > MOST_ARRAYS:
        return f"it holds more than {MOST_ARRAYS} arrays"
    if max(packed, sum(member.file_size for member in members)) > MOST_BYTES:
        return f"its arrays take more than {MOST_BYTES:,} bytes"
    if any(member.filename == "header.npy" and member.file_size > MOST_HEADER_BYTES for member in members):
        return f"its header takes more than {MOST_HEADER_BYTES:,} bytes"
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        return "it is compressed by a method other than deflate"
    return ""


def _unpack(path: Path, content: bytes) -> dict[str, NDArray[Any]]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if excess := _excess(archive.infolist(), len(content)):
            raise FileError(f"{path} is refused: {excess}.")
        return {
            member.filename.removesuffix(".npy"): _array(archive, member) for member in archive.infolist()
        }


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as stream:
        if npy.read_magic(stream) != (1, 0):
            raise ValueError(f"'{member.filename}' is not in version 1.0 of the .npy format")
        shape, _, dtype = npy.read_array_header_1_0(stream)
        # numpy would reserve whatever the shape claims, before reading any of it.
        if dtype.kind not in "fiu" or math.prod(shape) * dtype.itemsize != member.file_size - stream.tell():
            raise ValueError(
                f"'{member.filename}' is not a plain array of numbers of the size that it states"
            )
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


def _model(path: Path, method: str, arrays: dict[str, NDArray[Any]]) -> PosteriorModel:
    if "header" not in arrays:
        raise ValueError("it has no header")
    header = json.loads(arrays.pop("header").tobytes())
    if header["format"] > FORMAT:
        raise FileError(
            f"{path} is in format {header['format']}, and this release reads up to format {FORMAT}. "
            "Upgrade neurules."
        )
    if header["method"] != method:
        raise FileError(f"{path} holds a model of the method '{header['method']}', not '{method}'.")
    if header["kind"] not in KINDS[method]:
        raise FileError(f"{path} holds a '{header['kind']}' model, which needs a later release of neurules.")
    module, _, name = KINDS[method][header["kind"]].rpartition(".")
    kind: type[PosteriorModel] = getattr(importlib.import_module(f"neurules.learners.{module}"), name)
    settings = header["settings"]
    lengths = {"classes": len(settings["classes"]), "inputs": len(settings["categories"])}
    model = rebuild(kind, settings | arrays, lengths)
    model.try_out()
    return model


def _archives_named_in(rule_file: Path, stem: str) -> set[str]:
    """The archives that `save_model` made for `stem` and that a file mentions."""
    try:
        content = rule_file.read_bytes() if rule_file.is_file() else b""
    except OSError:
        return set()
    # Without the zero bytes, the digits are found in UTF-16 too.
    digits = re.findall(rb"\.([0-9a-f]{%d})\.npz" % NAME_DIGITS, content.replace(b"\0", b""))
    return {f"{stem}.{found.decode()}.npz" for found in digits}


def _remove_unused(names: set[str], rule_file: Path) -> None:
    """A copy or backup of the old rule file still needs its arrays, so those stay."""
    if not names:
        return
    for other in rule_file.parent.iterdir():
        if other.suffix != ".npz" and (".rules" in other.name or other.name.startswith(rule_file.name)):
            names = names - _archives_named_in(other, rule_file.stem)
    for name in names:
        with contextlib.suppress(OSError):
            (rule_file.parent / name).unlink()
