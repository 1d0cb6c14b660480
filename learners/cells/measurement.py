"""The named features of one segmented cell: size, shape, colour, texture and granulation."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.color import rgb2lab
from skimage.measure import regionprops
from skimage.morphology import convex_hull_image, skeletonize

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
from neurules.learners.cells.segmentation import masks_of

Features = dict[str, float]

CELL_DIAMETER = 80
"""Every cell is brought to this many pixels across, so only the sizes depend on the magnification."""
FEWEST_PIXELS = 30
GRAIN_SIZES = {"fine": 1.0, "medium": 2.0, "coarse": 4.0}
STEPS = {"near": 1, "far": 4}
GREY_LEVEL = 0.03
GRANULE_DEPTH = 0.04
DIGITS = 6


def features(rgb: ArrayLike) -> Features:
    """The features of an image of one white cell, by name. Each is a finite number."""
    image = as_rgb(rgb)
    return measure(image, *masks_of(image))


def measure(rgb: ArrayLike, nucleus: Mask, cell: Mask) -> Features:
    """As `features`, with masks from elsewhere."""
    image, nucleus, cell = as_rgb(rgb), np.asarray(nucleus, bool), np.asarray(cell, bool)
    if not nucleus.shape == cell.shape == image.shape[:2] or not (nucleus & cell).any():
        raise DataError("the masks must have the image's height and width, and a nucleus inside the cell.")
    glass = background(image[~cell] if not cell.all() else image[cell])
    zoom = CELL_DIAMETER / np.sqrt(4 * cell.sum() / np.pi)
    margin = int(6 / zoom) + 1
    window = tuple(
        slice(max(0, side.start - margin), side.stop + margin)
        for side in ndimage.find_objects(cell.view(np.uint8))[0]
    )
    shape = scaled_shape(cell[window].shape, zoom)
    image, cell = resized(image[window], shape), resized_mask(cell[window], shape)
    nucleus = resized_mask(nucleus[window], shape) & cell
    if nucleus.sum() < FEWEST_PIXELS:
        raise DataError("the nucleus is too small to measure.")

    density, lab = absorbance(image, glass), rgb2lab(image)
    regions = {"nucleus": _interior(nucleus, cell), "cytoplasm": _interior(cell & ~nucleus, cell)}
    groups = [
        ("cell", _shape(cell, zoom)),
        ("nucleus", _shape(nucleus, zoom) | _lobes(nucleus) | _placement(nucleus, cell)),
        ("cytoplasm", {"area": (cell & ~nucleus).sum() / zoom**2}),
        *(
            (name, _colour(density[region], lab[region]) | _texture(density, region))
            for name, region in regions.items()
        ),
        ("contrast", _contrast(density, lab, cell, *regions.values())),
    ]
    return {
        f"{part}-{name}": float(f"{value:.{DIGITS}g}")
        for part, group in groups
        for name, value in group.items()
    }


def _interior(region: Mask, fallback: Mask) -> Mask:
    """A region without its blurred edge, as far as it is thick enough to spare it."""
    options = (ndimage.binary_erosion(region, iterations=2), ndimage.binary_erosion(region), region)
    return next((option for option in options if option.sum() >= FEWEST_PIXELS), fallback)


def _shape(mask: Mask, zoom: float) -> Features:
    region = regionprops(mask.view(np.uint8))[0]
    perimeter = region.perimeter_crofton
    edge = np.argwhere(mask & ~ndimage.binary_erosion(mask))
    radii = np.linalg.norm(edge - region.centroid, axis=1)
    return {
        "area": region.area / zoom**2,
        "perimeter": perimeter / zoom,
        "length": region.axis_major_length / zoom,
        "width": region.axis_minor_length / zoom,
        "roundness": 4 * np.pi * region.area / perimeter**2,
        "solidity": region.solidity,
        "eccentricity": region.eccentricity,
        "radius-variation": radii.std() / radii.mean(),
    }


def _lobes(nucleus: Mask) -> Features:
    depth = ndimage.distance_transform_edt(np.pad(nucleus, 1))[1:-1, 1:-1]
    hull = convex_hull_image(nucleus)
    bays, _ = ndimage.label(ndimage.binary_opening(hull & ~nucleus))
    bay_areas = np.sort(np.r_[0, 0, np.bincount(bays.ravel())[1:]]) / hull.sum()
    spine = depth[skeletonize(nucleus)]
    radius = np.sqrt(nucleus.sum() / np.pi)
    return {
        "parts": ndimage.label(nucleus)[1],
        "lobes": np.mean([ndimage.label(depth > share * depth.max())[1] for share in (0.3, 0.45, 0.6)]),
        "thickness": depth.max() / radius,
        "mean-depth": depth[nucleus].mean() / radius,
        "spine-length": len(spine) / radius,
        "spine-variation": spine.std() / spine.mean(),
        "largest-bay": bay_areas[-1],
        "second-bay": bay_areas[-2],
        "bay-depth": ndimage.distance_transform_edt(np.pad(hull, 1))[1:-1, 1:-1][hull & (depth <= 1)].max()
        / radius,
    }


def _placement(nucleus: Mask, cell: Mask) -> Features:
    edge = cell & ~ndimage.binary_erosion(cell)
    gaps = ndimage.distance_transform_edt(~nucleus)[edge] / CELL_DIAMETER
    offset = np.subtract(ndimage.center_of_mass(nucleus), ndimage.center_of_mass(cell))
    return {
        "share": nucleus.sum() / cell.sum(),
        "offset": float(np.linalg.norm(offset)) / CELL_DIAMETER,
        "least-gap": gaps.min(),
        "mean-gap": gaps.mean(),
        "greatest-gap": gaps.max(),
    }


def _colour(density: Pixels, lab: Pixels) -> Features:
    """From (pixels, 3) arrays. The shares of absorbance give the stain's hue whatever its depth."""
    total = np.maximum(density, 0).sum(axis=1) + 0.1
    planes = {
        "lightness": lab[:, 0],
        "redness": lab[:, 1],
        "yellowness": lab[:, 2],
        "red-absorbance": density[:, 0],
        "green-absorbance": density[:, 1],
        "blue-absorbance": density[:, 2],
        "red-share": density[:, 0] / total,
        "blue-share": density[:, 2] / total,
    }
    means = {name: float(plane.mean()) for name, plane in planes.items()}
    means["chroma"] = float(np.hypot(lab[:, 1], lab[:, 2]).mean())
    means["palest"], means["darkest"] = np.quantile(density[:, 1], (0.05, 0.95))
    return means | {f"{name}-spread": float(plane.std()) for name, plane in planes.items()}


def _texture(density: Pixels, region: Mask) -> Features:
    """Of green absorbance. Filters see the region alone, so that its own edge is not taken for texture."""
    green = density[..., 1]
    values = green[region]
    scores = (values - values.mean()) / (values.std() + 1e-3)

    def blurred(plane: Pixels, size: float) -> Pixels:
        weight = ndimage.gaussian_filter(region.astype(float), size)[region]
        return np.asarray(ndimage.gaussian_filter(plane * region, size)[region] / weight)

    grains = {name: blurred(green, size / 2) - blurred(green, size) for name, size in GRAIN_SIZES.items()}
    found = {f"{name}-grain": np.log(grain.std() + 1e-3) for name, grain in grains.items()}
    hue = density[..., 0] - green
    found["colour-grain"] = np.log((blurred(hue, 1) - blurred(hue, 3)).std() + 1e-3)
    found["granules"] = (grains["medium"] > GRANULE_DEPTH).mean()
    found["vacuoles"] = (grains["coarse"] < -GRANULE_DEPTH).mean()
    found["skew"] = np.cbrt((scores**3).mean())
    shares = np.unique(values // GREY_LEVEL, return_counts=True)[1] / len(values)
    found["entropy"] = -(shares * np.log2(shares)).sum()
    for name, step in STEPS.items():
        down = (green[step:] - green[:-step])[region[step:] & region[:-step]]
        across = (green[:, step:] - green[:, :-step])[region[:, step:] & region[:, :-step]]
        differences = np.r_[0, down, across]
        found[f"{name}-homogeneity"] = (1 / (1 + (differences / GREY_LEVEL) ** 2)).mean()
        found[f"{name}-correlation"] = 1 - (differences**2).mean() / (2 * values.var() + 1e-4)
    return found


def _contrast(density: Pixels, lab: Pixels, cell: Mask, nucleus: Mask, cytoplasm: Mask) -> Features:
    """Cytoplasm against nucleus, and the cell's rim against its cytoplasm."""
    inner, outer = (np.maximum(density[region].mean(axis=0), 0) + 0.05 for region in (nucleus, cytoplasm))
    ratios = dict(zip(("red", "green", "blue"), outer / inner, strict=True))
    differences = lab[cytoplasm].mean(axis=0) - lab[nucleus].mean(axis=0)
    rim = density[cell & ~ndimage.binary_erosion(cell, iterations=4)].mean(axis=0) - outer
    return (
        ratios | dict(zip(("lightness", "redness", "yellowness"), differences, strict=True)) | {"rim": rim[1]}
    )
