"""An image with its cells outlined and labelled."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from neurules.learners.cells.detection import Cell
from neurules.learners.cells.images import Pixels, resized_mask

LEAST_SIDE = 480
CELL_COLOUR, NUCLEUS_COLOUR, DOUBT_COLOUR = (0, 150, 60), (0, 230, 255), (215, 60, 0)


def draw_overlay(
    rgb: Pixels, cells: Sequence[Cell], labels: Sequence[str], doubtful: Sequence[bool]
) -> Image.Image:
    """Small images are enlarged by a whole factor, so that the labels can be read."""
    zoom = max(1, -(-LEAST_SIDE // max(rgb.shape)))
    size = rgb.shape[1] * zoom, rgb.shape[0] * zoom
    canvas = np.array(Image.fromarray((rgb * 255).round().astype(np.uint8)).resize(size))
    colours = [DOUBT_COLOUR if doubt else CELL_COLOUR for doubt in doubtful]
    for cell, colour in zip(cells, colours, strict=True):
        left, top, right, bottom = (side * zoom for side in cell.window)
        window = canvas[top:bottom, left:right]
        for mask, ink in ((cell.nucleus, NUCLEUS_COLOUR), (cell.mask, colour)):
            region = resized_mask(mask, window.shape)
            window[region & ~ndimage.binary_erosion(region, iterations=max(2, len(window) // 200))] = ink
    image = Image.fromarray(canvas)
    pen = ImageDraw.Draw(image)
    for cell, label, colour in zip(cells, labels, colours, strict=True):
        left, top, right, bottom = (side * zoom for side in cell.box)
        font = ImageFont.load_default(int(np.clip((right - left) / 8, 14, max(size) / 26)))
        _, _, width, height = pen.textbbox((0, 0), label, font)
        above = top - height - 2
        row = above if above >= 2 else min(bottom + 2, size[1] - height - 2)
        corner = max(3, min((left + right - width) / 2, size[0] - width - 3)), row
        pen.rectangle((corner[0] - 3, corner[1] - 2, corner[0] + width + 3, corner[1] + height + 2), colour)
        pen.text(corner, label, "white", font)
    return image
