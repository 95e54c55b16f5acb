import struct
import zlib

import numpy as np
import pytest
from pictures import save
from PIL import Image

from nncli.base import machine
from nncli.data.grid import Grid
from nncli.data.images import decoding
from nncli.data.images.decoding import decoded, usual_shape
from nncli.errors import DataError

RAMP = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5


def read(path, shape=(3, 6, 8)):
    (block,) = decoded([str(path)], Grid(shape=shape))
    return block.reshape(shape).astype(int)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "I;16", "CMYK"])
@pytest.mark.parametrize("channels", [1, 3])
def test_every_mode_gives_the_same_pixels(tmp_path, mode, channels):
    is_deep = mode == "I;16"
    image = Image.fromarray(RAMP.astype(np.uint16) * 257 if is_deep else RAMP).convert(mode)
    path = save(image, tmp_path / ("a.jpg" if mode == "CMYK" else "a.png"), quality=100)
    assert np.abs(read(path, (channels, 6, 8)) - RAMP).max() <= 2 * (mode == "CMYK")


def test_colours_come_first_unless_the_model_has_them_last(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    path = save(pixels, tmp_path / "a.png")
    assert np.array_equal(read(path), pixels.transpose(2, 0, 1))
    (block,) = decoded([str(path)], Grid(shape=(3, 6, 8), channels_last=True))
    assert np.array_equal(block[0], pixels.ravel())


@pytest.mark.parametrize(("ink", "paper"), [(0, 255), (255, 0)])
def test_a_drawing_on_nothing_stays_visible(tmp_path, ink, paper):
    pixels = np.full((6, 8, 4), ink, np.uint8)
    pixels[..., 3] = 255 * (RAMP > 100)
    assert np.all(read(save(pixels, tmp_path / "a.png")) == np.where(RAMP > 100, ink, paper))


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_turned_photograph_is_set_upright(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save(np.rot90(RAMP), tmp_path / name, exif=exif, quality=100)
    assert usual_shape([str(path)], None) == (1, 6, 8)
    assert np.abs(read(path) - RAMP).max() <= 2


@pytest.mark.parametrize(
    ("size", "shape"), [((28, 28), (28, 28)), ((600, 800), (56, 72)), ((4, 4000), (4, 512))]
)
def test_large_images_are_shrunk_and_keep_their_proportions(tmp_path, size, shape):
    path = save(Image.new("RGB", size[::-1], (200, 100, 50)), tmp_path / "a.jpg")
    assert usual_shape([str(path)], None) == (3, *shape)
    assert np.abs(read(path, (3, *shape)).T - (200, 100, 50)).max() <= 2


def test_a_download_with_the_wrong_suffix_is_read(tmp_path):
    assert np.all(read(save(RAMP, tmp_path / "a.jpg", format="BMP")) == RAMP)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.2, 0.7])
def test_a_broken_image_is_named(tmp_path, name, kept):
    path = save(np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8), tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(DataError, match=name):
        read(path)


@pytest.mark.parametrize("side", [12_000, 100_000])
def test_an_enormous_image_is_refused_by_its_header(tmp_path, side):
    raw = (path := save(RAMP, tmp_path / "huge.png")).read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + raw[24:29]
    path.write_bytes(raw[:12] + header + struct.pack(">I", zlib.crc32(header)) + raw[33:])
    with pytest.raises(DataError, match=r"huge\.png is over the limit"):
        read(path)


def test_many_small_files_are_decoded_by_processes_in_order(tmp_path, monkeypatch):
    for name, value in {"_WORTH_PROCESSES": 1, "_BLOCK_CELLS": 1}.items():
        monkeypatch.setattr(decoding, name, value)
    monkeypatch.setattr(machine, "threads", lambda: 2)
    files = [str(tmp_path / f"{level}.png") for level in range(200)]
    for level, file in enumerate(files):
        Image.new("L", (2, 2), level).save(file)
    grid, opened = Grid(shape=(1, 2, 2)), []
    with monkeypatch.context() as patch:
        patch.setattr(decoding, "_opened", opened.append)
        assert np.vstack([*decoding.decoded(files, grid)])[:, 0].tolist() == [*range(200)]
    assert not opened
    for level in (70, 150):
        (tmp_path / f"{level}.png").write_text("no image")
    with pytest.raises(DataError, match=r"70\.png"):
        list(decoding.decoded(files, grid))
