"""The nucleus and the outline of the white cell in the middle of an image.

Nothing here is trained: colours are learned from each image itself, so any stain will do.
Lengths are in pixels of the image once its longer side is WORKING_SIDE.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.color import rgb2lab
from skimage.filters import threshold_otsu
from skimage.morphology import disk

from neurules.kb.errors import DataError
from neurules.learners.cells.images import (
    STRAY_LIGHT,
    Mask,
    Pixels,
    absorbance,
    as_rgb,
    background,
    resized,
    resized_mask,
    scaled_shape,
)
from neurules.learners.cells.outline import best_outline

WORKING_SIDE = 120
FRAME = 4
RIM = 3
LEAST_STAIN = 0.12
SEED_SHARE_OF_PEAK = 0.7
LIGHTNESS_WEIGHT = 0.4
COLOUR_BIN = 1.3
RARE_COLOUR = 4e-4
MOST_LOG_ODDS = 2.0
ROUNDS = 2
SMALLEST_LOBE = 0.1
FEWEST_PIXELS = 20


def segment(rgb: ArrayLike) -> tuple[Mask, Mask]:
    """The `(nucleus, cell)` masks of an image of one white cell. The cell includes its nucleus."""
    return masks_of(as_rgb(rgb))


def masks_of(rgb: Pixels, seed: Mask | None = None) -> tuple[Mask, Mask]:
    """As `segment`. `seed` marks some of the nucleus, where that is known already."""
    shape = scaled_shape(rgb.shape, WORKING_SIDE / max(rgb.shape))
    small = resized(rgb, shape)
    smooth = ndimage.gaussian_filter(small, (1, 1, 0))
    start = _central_seed(smooth) if seed is None else resized_mask(seed, shape)
    if start.sum() < FEWEST_PIXELS:
        raise DataError("no stained nucleus was found in the image.")
    cell = _cell(small, start)
    nucleus = _nucleus(smooth, cell, start)
    if nucleus.sum() < FEWEST_PIXELS:
        raise DataError("no stained nucleus was found in the image.")
    whole = resized_mask(cell, rgb.shape)
    return resized_mask(nucleus, rgb.shape) & whole, whole


def frame(shape: tuple[int, ...], width: int = FRAME) -> Mask:
    border = np.ones(shape[:2], dtype=bool)
    border[width:-width, width:-width] = False
    return border


def _central_seed(smooth: Pixels) -> Mask:
    """The most deeply stained blobs near the middle. A nucleus absorbs green, and red cells blue too."""
    density = absorbance(smooth, background(smooth[frame(smooth.shape)]))
    stain = density[..., 1] - density[..., 2] / 2
    rows, columns = np.indices(stain.shape) / np.reshape(stain.shape, (2, 1, 1)) - 0.5
    off_centre = np.hypot(rows, columns)
    broad = ndimage.gaussian_filter(stain, 3)
    peak = broad.flat[(broad * np.exp(-((off_centre / 0.35) ** 2))).argmax()]
    blobs = ndimage.binary_opening(stain > max(LEAST_STAIN, SEED_SHARE_OF_PEAK * peak), disk(2))
    return _weighty_parts(blobs, np.exp(-((off_centre / 0.22) ** 2)), 0.3)


def _cell(rgb: Pixels, seed: Mask) -> Mask:
    """First whatever is unlike the image's frame; then whatever is more like the inside than the outside."""
    colours = ndimage.gaussian_filter(rgb2lab(rgb), (0.7, 0.7, 0)) * [LIGHTNESS_WEIGHT, 1, 1]
    bins = ((colours - colours.min(axis=(0, 1))) / COLOUR_BIN).astype(np.intp)
    extent = bins.max(axis=(0, 1)) + 1
    flat = np.ravel_multi_index(tuple(bins.transpose(2, 0, 1)), extent)

    def frequency(region: Mask) -> Pixels:
        """How common each pixel's colour is in a region."""
        counts = np.bincount(flat[region], minlength=extent.prod()).reshape(extent).astype(np.float32)
        return np.asarray(
            ndimage.gaussian_filter(counts, 1, mode="constant", radius=3).ravel()[flat] / max(1, region.sum())
        )

    from_seed = ndimage.distance_transform_edt(~seed)
    trust = np.clip((from_seed - 2) / 3, 0, 1)  # the nucleus has the sharpest edge, but it is the wrong one

    def outline(odds: Pixels, around: Mask) -> Mask:
        evidence = np.where(seed, 2.0, np.clip(np.log(odds) / MOST_LOG_ODDS, -1, 1))
        return best_outline(evidence, colours, trust, ndimage.center_of_mass(around))

    # Where the cell runs off the image, the frame near the nucleus is cell too.
    border = frame(seed.shape)
    border &= from_seed >= min(np.sqrt(seed.sum()) / 2, np.median(from_seed[border]))
    cell = outline(RARE_COLOUR / (frequency(border) + 1e-9), seed)
    for _ in range(ROUNDS):
        outside = ndimage.distance_transform_edt(~cell) > RIM
        odds = (frequency(cell & ~seed) + RARE_COLOUR / 4) / (frequency(outside) + RARE_COLOUR / 8)
        cell = outline(odds, cell | seed)
    return cell


def _nucleus(smooth: Pixels, cell: Mask, seed: Mask) -> Mask:
    """A threshold on green, refined along the colour axis that best parts nucleus from cytoplasm."""
    depth = ndimage.distance_transform_edt(cell)
    interior = depth > 2

    def tidied(mask: Mask) -> Mask:
        # The rim of a cell is often as dark as its nucleus, so a part counts by how deep it lies.
        opened = ndimage.binary_opening(mask & (depth > 1), disk(2))
        return _weighty_parts(opened, np.maximum(depth - RIM, 0), SMALLEST_LOBE)

    if interior.sum() < FEWEST_PIXELS:
        return seed & cell
    darkness = -np.sqrt(smooth[..., 1] + STRAY_LIGHT)
    nucleus = tidied(darkness > threshold_otsu(darkness[interior]))
    for _ in range(ROUNDS):
        inner, outer = smooth[nucleus], smooth[interior & ~nucleus]
        if min(len(inner), len(outer)) < FEWEST_PIXELS:
            break
        origin = np.median(outer, axis=0)
        difference = np.median(inner, axis=0) - origin
        scatter = np.cov(inner.T) + np.cov(outer.T)
        axis = np.linalg.solve(scatter + (0.01 * np.trace(scatter) + 1e-9) * np.eye(3), difference)
        nucleus = tidied((smooth - origin) @ axis > difference @ axis / 2)
    return nucleus if nucleus.sum() >= FEWEST_PIXELS else seed & cell


def _weighty_parts(mask: Mask, weights: Pixels, share: float) -> Mask:
    """The connected parts that weigh at least `share` of the heaviest."""
    parts, _ = ndimage.label(mask)
    totals = np.bincount(parts.ravel(), (weights * mask).ravel())
    return np.asarray(mask & (totals >= share * totals.max())[parts])
