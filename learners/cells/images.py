"""Image files and arrays as floating-point RGB, and the light that a stain absorbs."""

from __future__ import annotations

import warnings
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from skimage.color import lab2rgb, rgb2lab

from neurules.kb.errors import DataError
from neurules.kb.files import StrPath

Pixels = NDArray[np.floating]
Mask = NDArray[np.bool_]

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
SMALLEST_SIDE = 16
LEAST_VARIATION = 0.02
LEAST_LIGHT = 0.1
STRAY_LIGHT = 0.04
HOT_PIXELS = 0.001
ORIENTATION = 274  # the tag, in TIFF and in EXIF


def read_image(path: StrPath) -> Pixels:
    """A PNG, JPEG, BMP or TIFF file, upright, as `as_rgb` gives it. Errors name the file."""
    try:
        return as_rgb(_decode(Path(path)))
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def as_rgb(image: ArrayLike) -> Pixels:
    """(height, width, 3) from 0 to 1. What is transparent becomes background. Refuses grey or blank."""
    array = np.asarray(image)
    if array.ndim not in (2, 3) or array.dtype.kind not in "buif" or np.atleast_3d(array).shape[2] > 4:
        raise DataError(
            f"an image is (height, width, 3 or 4) numbers, but this is {array.shape} {array.dtype}."
        )
    if min(array.shape[:2]) < SMALLEST_SIDE:
        raise DataError(f"the image is only {array.shape[1]} by {array.shape[0]} pixels.")
    if not np.isfinite(array).all():
        raise DataError("the image holds NaN or infinity.")
    array = np.atleast_3d(array)
    colours = array[..., : 3 if array.shape[2] >= 3 else 1]
    rgb = np.clip(colours.astype(np.float32) / _white(colours), 0, 1)
    if array.shape[2] == 4 and not (opaque := array[..., 3] > array[..., 3].max() / 2).all():
        rgb[~opaque] = background(rgb[opaque]) if opaque.any() else 1
    if max(np.ptp(rgb[..., channel]) for channel in range(rgb.shape[2])) < LEAST_VARIATION:
        raise DataError("the image is blank.")
    if rgb.max() < LEAST_LIGHT:
        raise DataError("the image is too dark to be of a lit slide.")
    if (
        max(np.abs(rgb[..., channel] - rgb[..., 0]).max() for channel in range(rgb.shape[2]))
        < LEAST_VARIATION
    ):
        raise DataError("the image is grey, and cells are told apart by the colour of their stain.")
    return rgb


def resized(pixels: Pixels, shape: tuple[int, ...]) -> Pixels:
    """Any number of channels at another (height, width), smoothed if it shrinks."""
    channels = np.atleast_3d(pixels).astype(np.float32).transpose(2, 0, 1)
    planes = [
        Image.fromarray(plane).resize((shape[1], shape[0]), Image.Resampling.BILINEAR) for plane in channels
    ]
    return np.dstack([np.asarray(plane, dtype=np.float64) for plane in planes]).reshape(
        *shape[:2], *pixels.shape[2:]
    )


def resized_mask(mask: Mask, shape: tuple[int, ...]) -> Mask:
    return resized(mask.astype(np.float32), shape) >= 0.5


def scaled_shape(shape: tuple[int, ...], factor: float) -> tuple[int, int]:
    return max(8, round(shape[0] * factor)), max(8, round(shape[1] * factor))


def background(pixels: Pixels) -> Pixels:
    """The colour of bare glass among (count, 3) pixels: that of the brightest in green."""
    return np.asarray(np.median(pixels[pixels[:, 1] >= np.quantile(pixels[:, 1], 0.8)], axis=0))


def absorbance(rgb: Pixels, glass: Pixels) -> Pixels:
    """Optical density in each channel. It does not depend on the lamp's colour or brightness."""
    return np.asarray(np.log((glass + STRAY_LIGHT) / (rgb + STRAY_LIGHT)))


def glass_behind(lab: NDArray[np.float64], absorbed: NDArray[np.float64]) -> NDArray[np.float64]:
    """The inverse of `absorbance`, in Lab colours: (count, 3) each."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a mean colour outside the gamut
        return np.asarray(rgb2lab((lab2rgb(lab) + STRAY_LIGHT) * np.exp(absorbed) - STRAY_LIGHT))


def _white(colours: NDArray[np.generic]) -> int:
    """The value of full light. Cameras put 10, 12 or 14 bits in 16, and bare glass is always bright."""
    brightest = float(np.quantile(colours.astype(np.float32), 1 - HOT_PIXELS))
    if colours.dtype == np.uint8:
        return 255
    return next((2**bits - 1 for bits in (1, 8, 10, 12, 14) if brightest < 2**bits), 2**16 - 1)


def _decode(path: Path) -> NDArray[np.generic]:
    try:
        with warnings.catch_warnings(action="ignore"):
            with path.open("rb") as file:
                start = file.read(26)
            if start.startswith(b"\x89PNG") and start[24] > 8:  # the depth of a sample
                return _deep_png(path)
            colour = _rgb_tiff(path) if start.startswith((b"II", b"MM")) else None
            return _by_pillow(path) if colour is None else colour
    except UnidentifiedImageError:
        raise DataError("cannot be read: it is not a PNG, JPEG, BMP or TIFF image.") from None
    except Exception as error:  # decoders raise all kinds of error for a damaged file
        raise DataError(f"cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def _by_pillow(path: Path) -> NDArray[np.generic]:
    with Image.open(path, formats=("PNG", "JPEG", "BMP", "TIFF")) as file:
        upright = ImageOps.exif_transpose(file)
        if upright.mode.startswith(("I", "F")):
            return np.asarray(upright)
        return np.asarray(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))


def _deep_png(path: Path) -> NDArray[np.generic]:
    """Pillow keeps only the upper 8 of 16 bits, which are nearly empty for a camera of 12."""
    with Image.open(path, formats=("PNG",)) as file:  # it refuses too many pixels
        return _upright(imagecodecs.png_decode(path.read_bytes()), file.getexif().get(ORIENTATION, 1))


def _rgb_tiff(path: Path) -> NDArray[np.generic] | None:
    """None for a TIFF with a palette, or in any other colours than red, green and blue."""
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        if page.photometric != tifffile.PHOTOMETRIC.RGB:
            return None
        if page.imagewidth * page.imagelength > 2 * (Image.MAX_IMAGE_PIXELS or np.inf):
            raise ValueError("it has too many pixels")
        alphas = [
            3 + at for at, use in enumerate(page.extrasamples) if use != tifffile.EXTRASAMPLE.UNSPECIFIED
        ]
        samples = np.moveaxis(page.asarray(), page.axes.index("S"), -1)[..., [0, 1, 2, *alphas[:1]]]
        return _upright(samples, page.tags.valueof(ORIENTATION, 1))


def _upright(pixels: NDArray[np.generic], orientation: int) -> NDArray[np.generic]:
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    pixels = pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
