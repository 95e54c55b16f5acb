import shutil
import sys

import numpy as np
import pytest
from pictures import SHAPES, drawings, save, write_folder

from nncli.data.config import DataConfig
from nncli.data.dataset import load_dataset, read_source
from nncli.data.fingerprint import fingerprint_of
from nncli.errors import DataError


def load(path, **keys):
    return load_dataset(DataConfig(path=path, **keys), 0)


def sizes(dataset):
    return {part: len(rows) for part, rows in dataset.parts().items()}


def whole(rows):
    return np.concatenate([block.x for block in rows.blocks()])


def test_a_real_folder_has_nested_odd_and_stray_files(tmp_path):
    folder, (x, _) = write_folder(tmp_path / "zip" / "photos", 10), drawings(4, 30, 20, seed=1)
    save(x[0], folder / "rising" / "2024" / "May" / "A.JPEG")
    save(x[1], folder / "rising" / ".thumbnails" / "a.png")
    save(x[2], folder / "cover.png")
    save(x[3], folder / "runs" / "first" / "curves.png").with_name("run.json").touch()
    for name in ("rising/._000.png", "falling/Thumbs.db", "README.txt"):
        (folder / name).write_text("no image")
    dataset = load(tmp_path / "zip")
    assert (dataset.rows, dataset.encoding.classes) == (11, SHAPES)
    assert dataset.encoding.shape == (3, 12, 12)
    assert "4 hidden or other files" in dataset.notes[0]
    assert "1 image of photos outside the classes' folders: 'cover.png'" in dataset.notes[1]


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_links_are_followed_but_not_in_a_circle(tmp_path):
    real, folder = write_folder(tmp_path / "real", 10), tmp_path / "linked"
    folder.mkdir()
    for name in SHAPES:
        (folder / name).symlink_to(real / name)
    (real / "rising" / "up").symlink_to(tmp_path)
    assert load(folder).rows == 10
    (real / "rising" / "lost.png").symlink_to("nowhere")
    with pytest.raises(DataError, match=r"lost\.png"):
        load(folder)


def test_folders_for_the_parts_replace_the_shares(tmp_path):
    for seed, (name, count) in enumerate({"Train": 20, "val": 6, "test": 8}.items()):
        write_folder(tmp_path / name, count, seed=seed)
    dataset = load(tmp_path)
    assert sizes(dataset) == {"train": 20, "validation": 6, "test": 8}
    assert load_dataset(dataset.config, 0).config == dataset.config
    assert sizes(load(tmp_path, validation=0, test=0.5)) == {"train": 10, "test": 10}
    named = load(tmp_path / "Train", test=tmp_path / "val")
    assert sizes(named) == {"train": 16, "validation": 4, "test": 6}


def test_test_images_without_classes_are_left_out(tmp_path):
    write_folder(tmp_path / "train", 10)
    save(drawings(1)[0], tmp_path / "test" / "1.png")
    assert load(tmp_path).test is None


def test_train_may_be_a_class(tmp_path):
    (write_folder(tmp_path, 10) / "rising").rename(tmp_path / "train")
    assert load(tmp_path).encoding.classes == ("falling", "train")


def test_one_image_in_colour_makes_all_so(tmp_path):
    write_folder(tmp_path, 130, 8, 10, 1)
    assert load(tmp_path).encoding.shape == (1, 8, 10)
    save(drawings(1)[0], tmp_path / "falling" / "001.png")  # between two that are sampled
    assert load(tmp_path, image_size=6).encoding.shape == (3, 6, 6)


@pytest.mark.parametrize("stream", [False, True])
def test_copies_stay_on_one_side(tmp_path, stream):
    for file in list(write_folder(tmp_path, 30).glob("*/*.png")):
        shutil.copy(file, file.with_name(f"copy of {file.name}"))
    dataset = load(tmp_path, stream=stream, validation=0.4)
    train, validation = ({*map(bytes, whole(rows))} for rows in dataset.parts().values())
    assert validation and not train & validation and len(train | validation) == 30


def test_streamed_images_equal_those_in_memory(tmp_path):
    write_folder(tmp_path, 10)
    held, streamed = (read_source(DataConfig(path=tmp_path, stream=s)) for s in (False, True))
    assert not isinstance(streamed.main.numbers, np.ndarray)
    assert np.array_equal(held.main.numbers[:], streamed.main.numbers[:])


def test_the_fingerprint_follows_images_and_classes_only(tmp_path):
    first = fingerprint_of(folder := write_folder(tmp_path / "a", 4))
    (folder / ".DS_Store").touch()
    folder = folder.rename(tmp_path / "b")
    assert fingerprint_of(folder) == first
    (folder / "falling" / "002.png").rename(folder / "rising" / "000.png")
    moved = fingerprint_of(folder)
    save(drawings(1, seed=5)[0], folder / "rising" / "000.png")
    assert len({first, moved, fingerprint_of(folder)}) == 3


@pytest.mark.parametrize(
    ("inside", "keys", "message"),
    [
        ("rising", {}, "no folders for classes"),
        ("rising/001.png", {}, "no folders for classes"),
        ("", {"task": "regression"}, "one class"),
        ("", {"target": "y"}, "data.target is for tables"),
        ("", {"shape": [3, 12, 12]}, "data.shape is for arrays"),
    ],
)
def test_what_cannot_be_learnt_is_refused(tmp_path, inside, keys, message):
    with pytest.raises(DataError, match=message):
        load(write_folder(tmp_path, 4) / inside, **keys)


def test_an_image_of_another_format_is_not_taken_for_a_table(tmp_path):
    with pytest.raises(DataError, match="only PNG and JPEG"):
        load(save(drawings(1)[0], tmp_path / "a.gif"))


def test_a_reconstruction_needs_no_classes(tmp_path):
    dataset = load(write_folder(tmp_path, 10) / "rising", task="reconstruction")
    assert (dataset.rows, len(dataset.encoding.targets)) == (5, 3 * 12 * 12)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("TrainData", "Test images"),
        ("train/images", "test1"),
    ],
)
def test_parts_under_other_usual_names_are_no_classes(tmp_path, train, test):
    write_folder(tmp_path / train, 10)
    write_folder(tmp_path / test, 4, seed=1)
    dataset = load(tmp_path)
    assert (dataset.encoding.classes, len(dataset.test)) == (SHAPES, 4)


def test_parts_without_classes_are_refused_but_a_kind_of_train_is_a_class(tmp_path):
    for number, name in enumerate(["a/train", "a/test", "b/steam train/old", "b/contest/old"]):
        save(drawings(1, seed=number)[0], tmp_path / name / "1.png")
    with pytest.raises(DataError, match="no folders for classes"):
        load(tmp_path / "a")
    assert load(tmp_path / "b").encoding.classes == ("contest", "steam train")


def test_a_class_without_images_is_named(tmp_path):
    (write_folder(tmp_path / "train", 10) / "level").mkdir()
    assert load(tmp_path).notes[0] == "No images are in 'train/level/'."


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_16_bit_files_keep_their_contrast_whatever_range_they_use(tmp_path, bits):
    for number, (pixels, label) in enumerate(zip(*drawings(10, 12, 12, 1), strict=True)):
        save(pixels, tmp_path / "bytes" / SHAPES[label] / f"{number}.png")
        deep = pixels.astype(np.uint16) << (bits - 8)
        save(deep, tmp_path / "deep" / SHAPES[label] / f"{number}.png")
    wanted, found = (load(tmp_path / name, validation=0) for name in ("bytes", "deep"))
    assert np.array_equal(whole(found.train), whole(wanted.train))
    assert found.encoding.grid.bits == bits
