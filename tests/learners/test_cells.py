import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import neurules
from benchmarks.cells import dice, overlap
from neurules.learners import cells
from tests.drawn_cells import draw_cell, draw_smear, red_cells

RGB = draw_cell("neutrophil")[0]
OPAQUE = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
SHAPE = (240, 360)


@pytest.mark.parametrize("kind", ["lymphocyte", "neutrophil"])
def test_nucleus_and_cell_are_outlined_though_a_red_cell_touches(kind):
    rgb, nucleus, cell = draw_smear((120, 120), [(kind, 60, 60)], red=[(20, 40), (105, 110), (100, 5)])
    found = cells.segment(rgb)
    assert min(dice(found[0], nucleus), dice(found[1], cell)) > 0.93


def test_features_tell_shapes_apart_and_only_sizes_follow_the_magnification():
    lobed, plain = cells.features(RGB), cells.features(draw_cell("lymphocyte")[0])
    assert list(lobed) == list(plain)
    assert len(lobed) == 100
    assert np.isfinite([*lobed.values(), *plain.values()]).all()
    assert lobed["cell-area"] == pytest.approx(draw_cell("neutrophil")[2].sum(), rel=0.08)
    assert lobed["nucleus-lobes"] > 1.5 > plain["nucleus-lobes"] == 1
    doubled = cells.features(RGB.repeat(2, axis=0).repeat(2, axis=1))
    assert doubled["cell-area"] == pytest.approx(4 * lobed["cell-area"], rel=0.03)
    assert doubled["nucleus-share"] == pytest.approx(lobed["nucleus-share"], rel=0.05)


@pytest.mark.parametrize("zoom", [1, 4])
def test_each_white_cell_is_found_once_and_no_platelet_is(zoom):
    white = [("neutrophil", 80, 60), ("lymphocyte", 250, 120), ("neutrophil", 340, 200)]
    rgb = draw_smear(SHAPE, white, red_cells(SHAPE), platelets=[(170, 200), (170, 35)])[0]
    boxes = np.array(cells.find_cells(rgb.repeat(zoom, axis=0).repeat(zoom, axis=1))) / zoom
    wanted = [(46, 26, 114, 94), (224, 94, 276, 146), (306, 166, 360, 234)]
    assert min(overlap(*pair) for pair in zip(boxes, wanted, strict=True)) > 0.6


@pytest.mark.parametrize(
    ("first", "second", "apart"),
    [("lymphocyte", "lymphocyte", 53), ("neutrophil", "lymphocyte", 62), ("neutrophil", "neutrophil", 69)],
)
def test_white_cells_that_touch_are_told_apart(first, second, apart):
    rgb = draw_smear(SHAPE, [(first, 140, 120), (second, 140 + apart, 121)], red_cells(SHAPE))[0]
    middles = sorted((box[0] + box[2]) / 2 for box in cells.find_cells(rgb))
    assert middles == pytest.approx([140, 140 + apart], abs=7)


@pytest.mark.parametrize(("lobes", "y"), [(2, 120), (3, 205), (4, 120)])
def test_a_cell_whose_lobes_lie_far_apart_is_found_once(lobes, y):
    angles = np.arange(lobes) * 2 * np.pi / lobes + 0.4
    kind = (42, [(24 * np.cos(angle), 24 * np.sin(angle), 12) for angle in angles])
    (box,) = cells.find_cells(draw_smear(SHAPE, [(kind, 170, y)], red_cells(SHAPE))[0])
    assert overlap(box, (124, y - 46, 216, min(240, y + 46))) > 0.7


@pytest.mark.parametrize("apart", [60, 70, 100])
def test_white_cells_with_red_ones_between_them_are_not_taken_for_lobes(apart):
    white = [("lymphocyte", 140, 120), ("lymphocyte", 140 + apart, 121)]
    red = [*red_cells(SHAPE), (140 + apart / 2, 95), (140 + apart / 2, 145)]
    assert len(cells.find_cells(draw_smear(SHAPE, white, red)[0])) == 2


def test_a_smear_without_white_cells_has_none():
    assert cells.find_cells(draw_smear(SHAPE, [], red_cells(SHAPE), platelets=[(170, 200)])[0]) == []


def test_a_close_up_is_measured_whole_but_not_if_that_would_lose_a_cell():
    assert [cell.window for cell in cells.cells_in(RGB)] == [(0, 0, 120, 120)]
    two = draw_smear((200, 200), [("neutrophil", 55, 100), ("lymphocyte", 150, 100)])[0]
    assert len(cells.cells_in(two)) == 2


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.png", Image.fromarray(RGB).save),
        ("alpha.png", Image.fromarray(OPAQUE).save),
        ("a.bmp", Image.fromarray(RGB).save),
        ("a.jpg", lambda path: Image.fromarray(RGB).save(path, quality=98, subsampling=0)),
        ("palette.png", Image.fromarray(RGB).quantize().save),
        ("cmyk.tif", Image.fromarray(RGB).convert("CMYK").save),
        ("lzw.tif", lambda path: Image.fromarray(OPAQUE).save(path, compression="tiff_lzw")),
        ("16.tif", lambda path: tifffile.imwrite(path, RGB.astype(np.uint16) * 257)),
        ("16-alpha.tif", lambda path: tifffile.imwrite(path, OPAQUE.astype(np.uint16) * 257)),
        ("12-in-16.tif", lambda path: tifffile.imwrite(path, RGB.astype(np.uint16) * 16)),
        (
            "planes.tif",
            lambda path: tifffile.imwrite(
                path, RGB.transpose(2, 0, 1).astype(np.uint16) * 257, photometric="rgb"
            ),
        ),
        ("float.tif", lambda path: tifffile.imwrite(path, RGB.astype(np.float32) / 255, photometric="rgb")),
    ],
)
def test_every_format_reads_as_the_same_image(tmp_path, name, write):
    write(tmp_path / name)
    assert np.abs(cells.read_image(tmp_path / name) - RGB / 255).mean() < 0.007


def test_arrays_of_any_depth_agree_and_transparent_pixels_are_glass():
    wanted = cells.segment(RGB)[1]
    cut_out = OPAQUE.copy()
    cut_out[-12:, :40] = 0
    for image in (RGB / 255, RGB.astype(np.uint16) * 257, RGB.astype(float), cut_out):
        assert dice(cells.segment(image)[1], wanted) > 0.98


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (RGB[..., 0], "is grey"),
        (RGB[..., [0, 0, 0]], "is grey"),
        (np.full((50, 50, 3), (250, 200, 200), np.uint8), "is blank"),
        (RGB // 16, "too dark"),
        (RGB[:4, :9], "only 9 by 4"),
        (np.zeros((30, 30, 7)), "height, width, 3 or 4"),
        (np.random.default_rng(0).normal(0.8, 0.02, (60, 60, 3)), "no stained nucleus"),
    ],
)
def test_an_unusable_image_says_why(image, message):
    with pytest.raises(neurules.DataError, match=message):
        cells.features(image)


def test_a_missing_extra_is_a_clear_message():
    program = "import sys; sys.modules['skimage'] = None; from neurules.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "cells", "a.png"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "pip install '.[cells]'" in done.stderr


@pytest.mark.parametrize("bits", [12, 14, 16])
@pytest.mark.parametrize("name", ["plain.png", "plain.tif", "lzw.tif"])
def test_a_cameras_bits_in_a_16_bit_file_are_as_bright_as_they_should_be(tmp_path, name, bits):
    deep = (RGB / 255 * (2**bits - 1)).round().astype(np.uint16)
    deep[0, 0] = 2**16 - 1  # a hot pixel
    if name.endswith("png"):
        (tmp_path / name).write_bytes(imagecodecs.png_encode(deep))
    else:
        tifffile.imwrite(
            tmp_path / name, deep, photometric="rgb", compression="lzw" if "lzw" in name else None
        )
    assert np.abs(cells.read_image(tmp_path / name) - RGB / 255).mean() < 0.001


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_16_bit_tiff_is_turned_upright_as_an_8_bit_picture_is(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(RGB[:60]).save(tmp_path / "a.png", exif=exif)
    deep = RGB[:60].astype(np.uint16) * 257
    tifffile.imwrite(tmp_path / "a.tif", deep, photometric="rgb", extratags=[(274, "H", 1, orientation)])
    assert np.allclose(cells.read_image(tmp_path / "a.tif"), cells.read_image(tmp_path / "a.png"))


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_a_fourth_channel_is_alpha_only_if_the_file_says_so(tmp_path, scale):
    infrared = np.where(np.arange(RGB.shape[1]) < RGB.shape[1] // 2, 0, 255).astype(np.uint8)
    pixels = np.dstack([RGB, np.broadcast_to(infrared, RGB.shape[:2])]) * scale
    for use, is_whole in (("unspecified", True), ("unassalpha", False)):
        tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=[use])
        assert np.allclose(cells.read_image(tmp_path / "a.tif"), RGB / 255) == is_whole
