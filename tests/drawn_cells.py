"""Drawn blood cells, whose masks are known exactly."""

import numpy as np
from scipy import ndimage

GLASS, RED_CELL, CYTOPLASM, NUCLEUS = (238, 232, 225), (215, 150, 145), (200, 180, 215), (90, 45, 150)
NUCLEI = {"lymphocyte": (26, [(0, 0, 20)]), "neutrophil": (34, [(-14, -8, 11), (0, 9, 11), (15, -6, 11)])}


def draw_smear(shape, white, red=(), platelets=(), seed=0, nucleus_colour=NUCLEUS):
    """An 8-bit image and its nucleus and cell masks. `white` holds (kind, x, y), and the others (x, y).

    A kind is a name in NUCLEI, or such an entry itself.
    """
    random = np.random.default_rng(seed)
    rows, columns = np.indices(shape)

    def disc(x, y, radius):
        return np.hypot(columns - x, rows - y) <= radius

    image = np.full((*shape, 3), GLASS, dtype=float)
    nucleus, cell = np.zeros(shape, bool), np.zeros(shape, bool)
    for x, y in red:
        image[disc(x, y, 20)] = RED_CELL
    for x, y in platelets:
        image[disc(x, y, 5)] = nucleus_colour
    for kind, x, y in white:
        (radius, lobes), size = NUCLEI[kind] if isinstance(kind, str) else kind, random.uniform(0.9, 1.1)
        cell |= disc(x, y, radius * size)
        for right, down, lobe in lobes:
            nucleus |= disc(x + right * size + random.normal(), y + down * size, lobe * size)
    image[cell], image[nucleus] = CYTOPLASM + random.normal(0, 2, 3), nucleus_colour + random.normal(0, 2, 3)
    image = ndimage.gaussian_filter(image, (0.8, 0.8, 0)) + random.normal(0, 2, image.shape)
    return image.clip(0, 255).astype(np.uint8), nucleus, cell


def draw_cell(kind, seed=0, **options):
    return draw_smear(
        (120, 120), [(kind, 60, 60)], red=[(12, 30), (108, 100), (100, 8)], seed=seed, **options
    )


def red_cells(shape):
    return [(x, y) for x in range(15, shape[1], 62) for y in range(10, shape[0], 55)]
