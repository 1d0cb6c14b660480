"""White blood cells in stained smears: find them, outline them and measure them. For research and teaching.

An image is a (height, width, 3 or 4) array of 8 or 16 bit integers, or of floats from 0 to 1.
"""

from importlib.util import find_spec

from neurules.kb.errors import NeurulesError


class MissingExtraError(NeurulesError, ImportError):
    """The `cells` extra is not installed."""


if find_spec("skimage") is None:
    raise MissingExtraError("Reading cell images needs scikit-image: pip install 'neurules[cells]'")

from neurules.learners.cells.detection import Cell, cells_in, find_cells
from neurules.learners.cells.images import read_image
from neurules.learners.cells.measurement import features, measure
from neurules.learners.cells.segmentation import segment

__all__ = ["Cell", "cells_in", "features", "find_cells", "measure", "read_image", "segment"]
