"""Finding the white cells in a smear, at any magnification."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from skimage.morphology import disk

from neurules.kb.errors import DataError
from neurules.learners.cells.images import (
    Mask,
    Pixels,
    absorbance,
    as_rgb,
    background,
    resized,
    resized_mask,
    scaled_shape,
)
from neurules.learners.cells.segmentation import frame, masks_of

Box = tuple[int, int, int, int]
"""(xmin, ymin, xmax, ymax) in pixels. The maxima are just past the box."""
Nucleus = tuple[Box, Mask]

SEARCH_SIDE = 640
LEAST_VIOLET = 0.3
VIOLET_OVER_RED_CELLS = 0.2
LEAST_ABSORBANCE = 0.15
SMALLEST_LOBE = 0.04
SMALLEST_NUCLEUS = 0.25
"""Shares of the largest stained blob. Anything smaller is a platelet or debris."""
THINNEST_NUCLEUS = 0.4
"""As a share of a red cell's radius, for a smear in which the largest blob is itself a platelet."""
WINDOW_OVER_NUCLEUS = 2.8
WINDOW_OVER_CELL = 1.6
CLOSE_UP_OVER_NUCLEUS = 6.0
MOST_OBLONG_CLOSE_UP = 1.25
BOX_MARGIN = 0.08
MOST_OVERLAP = 0.5
"""Of two cells that merely touch, as a share of the smaller."""
FARTHEST_LOBES = 2.6
"""Between their middles, over the sum of their radii."""
MOST_OBLONG_CELL = 1.4
MOST_SURROUNDINGS = 0.3
COLOUR_LEVELS = 24


@dataclass(frozen=True, eq=False)
class Cell:
    """One white cell. `rgb` and the masks cover `window`, a box in the whole image."""

    window: Box
    rgb: Pixels
    nucleus: Mask
    mask: Mask

    @property
    def box(self) -> Box:
        """The cell with a small margin, in the whole image."""
        rows, columns = ndimage.find_objects(self.mask.view(np.uint8))[0]
        margin = round(BOX_MARGIN * np.sqrt(self.mask.sum()))
        left, top, right, bottom = self.window
        return (
            max(left, left + columns.start - margin),
            max(top, top + rows.start - margin),
            min(right, left + columns.stop + margin),
            min(bottom, top + rows.stop + margin),
        )


def find_cells(rgb: ArrayLike) -> list[Box]:
    """A box for each white cell in a smear, from top to bottom."""
    return [cell.box for cell in cells_in(rgb, single=False)]


def cells_in(rgb: ArrayLike, *, single: bool | None = None) -> list[Cell]:
    """The white cells of an image, segmented, from top to bottom.

    `single` says that the image is a close-up of one cell, whose neighbours do not count. By default it
    is taken as one if it is about square, with a cell in the middle that is a good part of its width.
    """
    image = as_rgb(rgb)
    solid, nuclei = _survey(image)
    height, width = image.shape[:2]
    whole = [box for box, _ in nuclei if min(box[0], box[1], width - box[2], height - box[3]) > 0]
    if single or (single is None and _is_close_up(solid, whole, image.shape)):
        only = Cell((0, 0, width, height), image, *masks_of(image))
        if single or all(_holds(only, box) for box in whole):
            return [only]
    return sorted(_cells_around(image, nuclei), key=lambda cell: cell.box[1::-1])


def _cells_around(image: Pixels, nuclei: list[Nucleus]) -> list[Cell]:
    """Lobes that lie far apart pass for nuclei, so each is tried as a part of the cells found so far."""
    found: dict[Cell, Nucleus] = {}
    for nucleus in sorted(nuclei, key=lambda nucleus: -nucleus[1].sum()):
        if any(_holds(cell, nucleus[0]) for cell in found) or not (new := _cell_around(image, *nucleus)):
            continue
        for cell, lobe in list(found.items()):
            is_same = _overlap(cell, new) > MOST_OVERLAP
            if is_same or _are_near(lobe, nucleus):
                joined = _joined([lobe, nucleus])
                if (whole := _cell_around(image, *joined)) and (
                    is_same or _is_one_cell(whole, lobe, nucleus)
                ):
                    del found[cell]
                    new, nucleus = whole, joined
        found[new] = nucleus
    return list(found)


def _survey(image: Pixels) -> tuple[Mask, list[Nucleus]]:
    """Where there is more than glass; and each nucleus, as a box in the image and a mask of that box."""
    factor = min(1.0, SEARCH_SIDE / min(image.shape[:2]))
    small = ndimage.gaussian_filter(resized(image, scaled_shape(image.shape, factor)), (1.5, 1.5, 0))
    density = absorbance(small, background(small[::2, ::2].reshape(-1, 3)))
    violet = density[..., 1] - density[..., 2]  # a red cell absorbs as much blue as green
    solid = density[..., 1] > LEAST_ABSORBANCE
    border = frame(violet.shape, max(1, min(violet.shape) // 16))
    red_cells = np.median(violet[solid & border]) if solid[border].mean() > 0.2 else 0.0
    stained = ndimage.binary_opening(violet > max(LEAST_VIOLET, red_cells + VIOLET_OVER_RED_CELLS), disk(2))
    lobes = _cores(stained, violet)
    thinnest = THINNEST_NUCLEUS * _red_cell_radius(solid & ~stained)
    groups = _grouped(lobes)
    areas = np.bincount(groups.ravel())[1:]
    nuclei = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(groups), 1):
        mask = groups[rows, columns] == number
        if areas[number - 1] >= SMALLEST_NUCLEUS * areas.max() and np.sqrt(mask.sum() / np.pi) >= thinnest:
            left, top, right, bottom = (
                int(at / factor) for at in (columns.start, rows.start, columns.stop, rows.stop)
            )
            right, bottom = min(right, image.shape[1]), min(bottom, image.shape[0])
            nuclei.append(((left, top, right, bottom), resized_mask(mask, (bottom - top, right - left))))
    return solid, nuclei


def _cores(stained: Mask, violet: Pixels) -> Mask:
    """The deeper part of each stained blob, which leaves out its cytoplasm and whatever touches it."""
    blobs, _ = ndimage.label(stained)
    cores = np.zeros_like(stained)
    for number, window in enumerate(ndimage.find_objects(blobs), 1):
        own = blobs[window] == number
        cores[window] |= own & (violet[window] > 0.65 * np.quantile(violet[window][own], 0.9))
    return np.asarray(ndimage.binary_opening(cores, disk(2)))


def _grouped(lobes: Mask) -> NDArray[np.intp]:
    """Numbers the nuclei from 1. Lobes are one nucleus if the gap is small and the whole no giant."""
    parts, count = ndimage.label(lobes)
    areas = np.bincount(parts.ravel())[1:]
    if not count:
        return np.asarray(parts)
    kept = np.flatnonzero(areas >= SMALLEST_LOBE * areas.max())
    centres = np.array(ndimage.center_of_mass(lobes, parts, kept + 1))
    radii = np.sqrt(areas[kept] / np.pi)
    is_lobe = np.minimum.outer(areas[kept], areas[kept]) < 0.6 * areas.max()
    near = cdist(centres, centres) < np.where(is_lobe, 1.5, 1.0) * np.add.outer(radii, radii)
    numbers = np.zeros(count + 1, dtype=np.intp)
    numbers[kept + 1] = connected_components(near)[1] + 1
    return np.asarray(numbers[parts])


def _red_cell_radius(red: Mask) -> float:
    """The typical half-width of the red cells, or 0 if there are hardly any."""
    if red.mean() < 0.1:
        return 0.0
    depth = ndimage.distance_transform_edt(ndimage.binary_fill_holes(red[::2, ::2]))
    return 2 * float(np.quantile(depth[depth > 0], 0.9))


def _is_close_up(solid: Mask, nuclei: list[Box], shape: tuple[int, ...]) -> bool:
    height, width = shape[:2]
    if max(height, width) > MOST_OBLONG_CLOSE_UP * min(height, width):
        return False
    if nuclei:
        left, top, right, bottom = _spanning(nuclei)
        off_centre = np.hypot((left + right) / width - 1, (top + bottom) / height - 1) / 2
        if off_centre < 0.25 and max(height, width) < CLOSE_UP_OVER_NUCLEUS * max(right - left, bottom - top):
            return True
    # Some stains leave a nucleus hardly violet, but one large thing alone on the glass must be the cell.
    blobs, _ = ndimage.label(ndimage.binary_fill_holes(solid))
    middle = blobs[len(blobs) // 2, blobs.shape[1] // 2]
    blob = (blobs == middle) & (middle > 0)
    return bool(blob.mean() > 0.1 and blob.sum() > 0.7 * solid.sum() and not blob[frame(blob.shape, 1)].any())


def _holds(cell: Cell, box: Box) -> bool:
    """Whether the middle of a box lies in a cell already found, as a stray lobe's does."""
    row, column = (box[1] + box[3]) // 2 - cell.window[1], (box[0] + box[2]) // 2 - cell.window[0]
    return 0 <= row < cell.mask.shape[0] and 0 <= column < cell.mask.shape[1] and bool(cell.mask[row, column])


def _overlap(first: Cell, second: Cell) -> float:
    """The area that two cells share, over that of the smaller."""
    corners = np.array([first.window, second.window])
    (left, top), (right, bottom) = corners[:, :2].max(axis=0), corners[:, 2:].min(axis=0)
    if left >= right or top >= bottom:
        return 0.0
    one, other = (cell.mask[_slices((left, top, right, bottom), cell.window)] for cell in (first, second))
    return float((one & other).sum() / min(first.mask.sum(), second.mask.sum()))


def _are_near(first: Nucleus, second: Nucleus) -> bool:
    sides = np.subtract(first[0], second[0])
    radii = np.sqrt(first[1].sum() / np.pi) + np.sqrt(second[1].sum() / np.pi)
    return bool(np.hypot(*(sides[:2] + sides[2:]) / 2) < FARTHEST_LOBES * radii)


def _is_one_cell(cell: Cell, *lobes: Nucleus) -> bool:
    """An outline around two cells is oblong, or else takes in the glass and red cells beside them."""
    if not all(_holds(cell, box) for box, _ in lobes):
        return False
    narrow, wide = np.linalg.eigvalsh(np.cov(np.nonzero(cell.mask)))
    levels = (cell.rgb.clip(0, 1) * (COLOUR_LEVELS - 1)).round().astype(np.intp)
    colours = levels @ COLOUR_LEVELS ** np.arange(3)
    inside, outside = (
        np.bincount(colours[region], minlength=COLOUR_LEVELS**3) / max(1, region.sum())
        for region in (cell.mask & ~cell.nucleus, ~cell.mask)
    )
    return bool(wide < MOST_OBLONG_CELL**2 * narrow and np.minimum(inside, outside).sum() < MOST_SURROUNDINGS)


def _joined(lobes: list[Nucleus]) -> Nucleus:
    left, top, right, bottom = whole = _spanning([box for box, _ in lobes])
    mask = np.zeros((bottom - top, right - left), dtype=bool)
    for box, lobe in lobes:
        mask[_slices(box, whole)] |= lobe
    return whole, mask


def _slices(box: Box, window: Box) -> tuple[slice, slice]:
    """The rows and columns of a box, within a window."""
    return slice(box[1] - window[1], box[3] - window[1]), slice(box[0] - window[0], box[2] - window[0])


def _cell_around(image: Pixels, box: Box, seed: Mask) -> Cell | None:
    """A nucleus says little of how large its cell is, so the cell first found sets a second window."""
    try:
        rough = _segment_window(image, _window(box, WINDOW_OVER_NUCLEUS, image.shape), box, seed)
        spanned = _spanning([rough.box, box])
        return _segment_window(image, _window(spanned, WINDOW_OVER_CELL, image.shape), box, seed)
    except DataError:  # the blob was too slight to be a nucleus
        return None


def _spanning(boxes: list[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def _window(box: Box, enlargement: float, shape: tuple[int, ...]) -> Box:
    half = round(enlargement * max(box[2] - box[0], box[3] - box[1]) / 2)
    column, row = (box[0] + box[2]) // 2, (box[1] + box[3]) // 2
    return max(0, column - half), max(0, row - half), min(shape[1], column + half), min(shape[0], row + half)


def _segment_window(image: Pixels, window: Box, box: Box, seed: Mask) -> Cell:
    left, top, right, bottom = window
    rgb = image[top:bottom, left:right]
    placed = np.zeros(rgb.shape[:2], dtype=bool)
    placed[_slices(box, window)] = seed
    return Cell(window, rgb, *masks_of(rgb, placed))
