"""White blood cells in stained smears: find them, outline them and measure them. For research and teaching.

An image is a (height, width, 3 or 4) array of 8 or 16 bit integers, or of floats from 0 to 1.
"""

from neurules.kb.errors import NeurulesError


class MissingExtraError(NeurulesError, ImportError):
    """The `cells` extra is not installed."""


try:
    from neurules.learners.cells.detection import Cell, cells_in, find_cells
    from neurules.learners.cells.images import read_image
    from neurules.learners.cells.measurement import features, measure
    from neurules.learners.cells.segmentation import segment
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] not in ("imagecodecs", "skimage", "PIL", "tifffile"):
        raise
    raise MissingExtraError(
        "Cell images need scikit-image and Pillow. In the project's folder, run: pip install '.[cells]'"
    ) from error

__all__ = ["Cell", "cells_in", "features", "find_cells", "measure", "read_image", "segment"]
