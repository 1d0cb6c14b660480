"""The images that `neurules cells` is given, and their classes, from files, folders and lists."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurules.kb.errors import DataError, FileError, listing
from neurules.kb.words import Spellings
from neurules.learners.cells.images import SUFFIXES
from neurules.tables.files import open_table
from neurules.tables.options import TableOptions
from neurules.tables.reading import find_column, read_for_learning

OVERLAY_SUFFIX = ".overlay.png"
CLASS_HEADINGS = ("class", "label")
OTHER_IMAGES = (".gif", ".heic", ".jp2", ".webp")
"""Taken up so as to be reported by name, rather than passed over in silence."""


@dataclass(frozen=True)
class ListedImage:
    """`name` is the path as the user knows it: as typed, or within its folder or list."""

    path: Path
    name: str
    label: str | None = None


def list_images(
    sources: Sequence[Path], options: TableOptions, image_column: str, class_column: str | None
) -> list[ListedImage]:
    found: list[ListedImage] = []
    several = sum(source.is_dir() for source in sources) > 1
    for source in sources:
        if source.is_dir():
            found += _in_folder(source, several)
        elif _is_image(source):
            found.append(ListedImage(source, source.as_posix()))
        elif not source.exists():
            raise FileError(f"{source}: there is no such file or folder.")
        else:
            found += _in_list(source, options, image_column, class_column)
    if not found:
        raise DataError(f"There are no PNG, JPEG, BMP or TIFF images in {listing(sources)}.")
    return found


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES + OTHER_IMAGES


def _in_folder(folder: Path, one_of_several: bool) -> Iterator[ListedImage]:
    """The class is the subfolder's name; with none, the folder's own if several folders were given."""
    for path in sorted(folder.rglob("*")):
        within = path.relative_to(folder)
        hidden = any(part.startswith(".") for part in within.parts)
        if _is_image(path) and not (hidden or path.is_dir() or path.name.endswith(OVERLAY_SUFFIX)):
            own = folder.resolve().name if one_of_several else None
            label = within.parts[0] if len(within.parts) > 1 else own
            yield ListedImage(path, (path if one_of_several else within).as_posix(), label)


def _in_list(
    path: Path, options: TableOptions, image_column: str, class_column: str | None
) -> Iterator[ListedImage]:
    with open_table(path, options, [image_column]) as table:
        class_column = class_column or next(
            filter(None, map(Spellings(table.header).find, CLASS_HEADINGS)), None
        )
    named = [image_column, *filter(None, [class_column])]
    frame = read_for_learning(path, options, named=named, ignored=table.header).frame
    names = frame[find_column(frame, image_column)]
    labels = frame[find_column(frame, class_column)] if class_column else [None] * len(frame)
    for name, label in zip(names, labels, strict=True):
        if name is not None:
            spellings = (unicodedata.normalize(form, name.replace("\\", "/")) for form in ("NFD", "NFC"))
            apart, joined = (path.parent / spelling for spelling in spellings)
            yield ListedImage(apart if apart.exists() else joined, name, label)
        elif label is not None:
            raise DataError(f"{path}: a row of the class '{label}' names no image.")
