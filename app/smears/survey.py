"""The work of `neurules cells`: each image to its cells, and each cell to features or to a class."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from neurules.console import progress, say
from neurules.engine.facts.values import text_of
from neurules.engine.system import System
from neurules.kb.errors import DataError, FactError, FileError, counted, listing, printable
from neurules.kb.files import replacing
from neurules.kb.statements import ModelRule
from neurules.kb.words import Spellings
from neurules.learners.cells import Cell, cells_in, measure, read_image
from neurules.learners.cells.images import Pixels
from neurules.learners.cells.overlay import draw_overlay
from neurules.learners.features import unused_name
from neurules.learners.models.layout import Floats
from neurules.learners.models.stain import in_other_stain, read_stains
from neurules.running.sheet import spelled_results
from neurules.smears.image_lists import OVERLAY_SUFFIX, ListedImage

Row = dict[str, Any]

UNKNOWN = "unknown"
DOUBTFUL_SHARE = 1 / 3


def _stains_of(system: System) -> Floats:
    texts = {one.place.source.name: one.place.source.text for one in system.base.statements}
    return np.concatenate([read_stains(text, file) for file, text in texts.items()])


class Survey:
    """With no system, a row holds a cell's features. With one, it holds the cell's place and results."""

    def __init__(self, system: System | None, single: bool | None, overlays: Path | None) -> None:
        self._system, self._single, self._overlays = system, single, overlays
        if system and not system.outputs:
            raise DataError("The rule base has no output, so it cannot classify cells.")
        self._output = system.outputs[0] if system else "class"
        self._overlay_names: set[str] = set()
        self._images = self._crowded = self._other_stain = 0
        self._stains = _stains_of(system) if system else np.empty(0)
        self._unmeasured: list[str] = []
        self.rows: list[Row] = []
        self.failures = 0

    def examine(self, images: Sequence[ListedImage]) -> None:
        """A bad image is reported at once, and the others go on."""
        if self._overlays:
            try:
                self._overlays.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise FileError(f"{self._overlays}: cannot be made a folder: {error.strerror}.") from error
        with progress("Examining images") as step:
            for done, image in enumerate(images, 1):
                self._examine(self._with_known_label(image))
                step(done, len(images))

    def table(self) -> pl.DataFrame:
        frame = pl.DataFrame(self.rows, infer_schema_length=None)
        label = f"{self._output}.given" if self._system else self._output
        return frame.drop(label) if frame[label].is_null().all() else frame

    def differential(self) -> Iterator[str]:
        """The count of each class. Unknown cells are counted apart, so that they dilute no share."""
        if not self._system or not self.rows:
            return
        counts = Counter(row[self._output] for row in self.rows)
        unknown = counts.pop(None, 0)
        width = max(map(len, [UNKNOWN, *counts]))
        yield f"Differential count of {counted(len(self.rows), 'cell')}"
        for value, count in counts.most_common():
            yield f"  {value:<{width}} {count:>6,} {count / counts.total():>7.1%}"
        if unknown:
            yield f"  {UNKNOWN:<{width}} {unknown:>6,}"

    def report(self) -> Iterator[str]:
        yield f"{counted(len(self.rows), 'cell')} in {counted(self._images, 'image')}."
        if self._crowded:
            yield (
                f"In {counted(self._crowded, 'image')} with a class and several cells, the most central was "
                "taken. Add --smears to give the class to all of them."
            )
        if self._system and self.rows:
            yield from self._report_classes(self._system)
        if self.failures:
            yield f"{counted(self.failures, 'image')} could not be used, as listed above."

    def _report_classes(self, system: System) -> Iterator[str]:
        pairs = [(row[self._output], row[f"{self._output}.given"]) for row in self.rows]
        if agreed := [found == given for found, given in pairs if given is not None]:
            yield f"Agreement with the labels: {np.mean(agreed):.1%} of {counted(len(agreed), 'cell')}."
        if self._unmeasured:
            yield f"Taken as unknown, since no image gives them: {listing(self._unmeasured)}."
        if self._other_stain:
            yield f"Unknown, as the base knows another stain: {counted(self._other_stain, 'cell')}."
        if not len(self._stains) and not system.base.all(ModelRule):
            yield "This base records no stain, so it cannot notice another. Learning it again records one."
        elif np.mean([found is None for found, _ in pairs]) > DOUBTFUL_SHARE:
            yield (
                "Many cells are unlike the training data, as with another stain or magnification. "
                "Do not trust the classes of the rest."
            )

    def _with_known_label(self, image: ListedImage) -> ListedImage:
        """With a base, a folder may be named after a patient: only one of its classes is a label."""
        if not self._system or image.label is None:
            return image
        classes = getattr(self._system.base.declarations[self._output], "choices", ())
        return replace(image, label=Spellings(classes).find(image.label))

    def _examine(self, image: ListedImage) -> None:
        try:
            rgb = read_image(image.path)
        except DataError as error:
            return self._fail(str(error))
        try:
            cells = self._cells(rgb, image.label)
            measured = [measure(cell.rgb, cell.nucleus, cell.mask) for cell in cells]
        except DataError as error:
            return self._fail(f"{image.path}: {error}")
        name = printable(image.name)
        names = [name] if len(cells) == 1 else [f"{name}#{at}" for at in range(1, len(cells) + 1)]
        if self._system and cells:
            try:
                rows = self._classified(self._system, image, cells, measured)
            except FactError as error:
                return self._fail(f"{image.path}: {error}")
        else:
            rows = [
                features | {self._output: image.label and printable(image.label)} for features in measured
            ]
        if not cells:
            say(f"{image.path}: no white cell was found.")
        self._images += 1
        self.rows += [{"cell-id": cell} | row for cell, row in zip(names, rows, strict=True)]
        if self._overlays:
            self._draw(self._overlays, name, rgb, cells, rows)
        return None

    def _fail(self, message: str) -> None:
        say(message)
        self.failures += 1

    def _cells(self, rgb: Pixels, label: str | None) -> list[Cell]:
        cells = cells_in(rgb, single=self._single)
        if label is None or self._single is False:
            return cells
        if not cells:  # the label says that there is one
            return cells_in(rgb, single=True)
        self._crowded += len(cells) > 1
        middle = np.array(rgb.shape[1::-1])
        return [min(cells, key=lambda cell: np.hypot(*(np.add(cell.box[:2], cell.box[2:]) - middle)))]

    def _classified(
        self, system: System, image: ListedImage, cells: list[Cell], measured: list[Row]
    ) -> list[Row]:
        read = [name for name in system.inputs if name in measured[0]]
        if not read:
            raise DataError(
                "The rule base reads none of the cell features. Learn one from the table that "
                "`neurules cells` writes without --base."
            )
        self._unmeasured = [name for name in system.inputs if name not in read]
        batch = system.infer_batch(
            [{name: row[name] for name in read} for row in measured], unknown=self._unmeasured
        )
        results = spelled_results(batch.to_polars(), system.type_of).rows(named=True)
        if len(self._stains):
            statuses = {f"{name}.status": UNKNOWN for name in system.outputs}
            for at in np.flatnonzero(in_other_stain(measured, self._stains)):
                results[at] = {column: statuses.get(column) for column in results[at]}
                self._other_stain += 1
        return [
            {"image": printable(image.name)}
            | dict(zip(("xmin", "ymin", "xmax", "ymax"), cell.box, strict=True))
            | {f"{self._output}.given": image.label}
            | result
            for cell, result in zip(cells, results, strict=True)
        ]

    def _draw(self, folder: Path, name: str, rgb: Pixels, cells: list[Cell], rows: list[Row]) -> None:
        numbers = [f"{at} " if len(rows) > 1 else "" for at in range(1, len(rows) + 1)]
        labels = [
            (number + self._caption(row)).strip() or "1" for number, row in zip(numbers, rows, strict=True)
        ]
        doubtful = [bool(self._system) and row[self._output] is None for row in rows]
        stem = re.sub(r"[^\w.-]+", "-", "-".join(Path(name).with_suffix("").parts[-2:]))[-60:].strip(".-")
        free = unused_name(stem.lower(), self._overlay_names)  # some file systems ignore case
        self._overlay_names.add(free)
        with replacing(folder / f"{stem}{free.removeprefix(stem.lower())}{OVERLAY_SUFFIX}") as stream:
            draw_overlay(rgb, cells, labels, doubtful).save(stream, "PNG", compress_level=1)

    def _caption(self, row: Row) -> str:
        value = row[self._output]
        if value is None:
            return UNKNOWN if self._system else ""
        chance = row.get(f"{self._output}.probability.{value}")
        return text_of(value) + ("" if chance is None else f" {chance:.0%}")
