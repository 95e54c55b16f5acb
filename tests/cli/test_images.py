import csv
import io
import shutil

import numpy as np
import onnxruntime
import pytest
from pictures import SHAPES, drawings, save, write_folder

import nncli
from nncli.cli.app import run
from nncli.errors import InputError
from nncli.training.trainer import Trainer

SMALL = {
    "model": {"layers": [{"type": "conv", "channels": 4}, {"type": "maxpool"}]},
    "training": {"epochs": 8, "batch_size": 8, "augment": True},
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Folders of images, and a default model from the config that `new` wrote for them."""
    folder = tmp_path_factory.mktemp("images")
    write_folder(folder / "photos" / "train", 80)
    write_folder(folder / "photos" / "test", 20, seed=1)
    assert run(["new", str(folder / "photos"), "--out", str(folder / "config.yaml")]) == 0
    nncli.train(folder / "config.yaml", folder / "run", settings={"training.epochs": 15})
    return folder


def test_a_folder_is_a_whole_config(cli, project):
    for data, part in ((), "test"), ([project / "photos"], "test"):
        report = cli("evaluate", project / "run", *data, "--json").json
        assert (report["part"], report["rows"]) == (part, 20)
        assert report["metrics"]["accuracy"] > 0.9


def test_predict_names_each_file(cli, project, tmp_path):
    x, y = drawings(3, seed=2)
    names = ["=1.png", "a/b/é.PNG", "z.jpg"]
    for pixels, name in zip(x, names, strict=True):
        save(pixels.repeat(2, 0).repeat(2, 1), tmp_path / "new" / name, quality=95)
    (tmp_path / "new" / "notes.txt").touch()
    result = cli("predict", project / "run", "new")
    rows = [(row["file"], row["prediction"]) for row in csv.DictReader(io.StringIO(result.out))]
    assert rows == list(zip(["'=1.png", *names[1:]], (SHAPES[at] for at in y), strict=True))
    assert "notes.txt" in result.err
    assert cli("predict", project / "run", "new/z.jpg").out.splitlines()[1].startswith("z.jpg,")


def test_python_takes_files_and_arrays_alike(project):
    model, (x, _) = nncli.load(project / "run"), drawings(20, seed=1)
    wanted = model.probabilities(project / "photos" / "test" / "falling")
    files = sorted((project / "photos" / "test" / "falling").iterdir())
    for rows in (files, iter(files), np.array(files), x[::2] * 1.0, x[::2].transpose(0, 3, 1, 2)):
        assert np.allclose(model.probabilities(rows), wanted, atol=1e-6)
    with pytest.raises(InputError, match="Multiply them by 255"):
        model.predict(x / 255)


def test_evaluate_leaves_out_trained_images(cli, project, tmp_path):
    write_folder(tmp_path / "mixed", 6, seed=3)
    shutil.copytree(project / "photos" / "train", tmp_path / "all")
    shutil.copytree(tmp_path / "mixed" / "rising", tmp_path / "all" / "Rising" / "new")
    report = cli("evaluate", project / "run", "all", "--json").json
    assert report["rows"] == 16 + 3 and "Left out 64 of the 83" in report["caveats"][0]
    assert cli("evaluate", project / "run", "mixed/rising", "--json").json["rows"] == 3
    (tmp_path / "mixed" / "rising").rename(tmp_path / "mixed" / "level")
    for folder, message in (("mixed", "the class 'level'"), ("mixed/level", "no folders for")):
        result = cli("evaluate", project / "run", folder)
        assert result.status == 2 and message in result.err


def test_inspect_draws_the_filters(cli, project, tmp_path):
    assert cli("inspect", project / "run", "--plot", "a.svg").status == 0
    assert (tmp_path / "a.svg").read_text(encoding="utf-8").count("<image") == 24


def test_fine_tuning_keeps_the_size_and_takes_new_classes(project, tmp_path):
    (write_folder(tmp_path / "big", 10, 30, 20, 1) / "rising").rename(tmp_path / "big" / "up")
    config = {"data": {"path": tmp_path / "big"}, "model": {"weights_from": project / "run"}}
    tuned = nncli.train(config | {"training": {"epochs": 1}}, tmp_path / "tuned")
    assert list(tuned.classes) == ["falling", "up"] and len(tuned.features) == 3 * 12 * 12


def test_a_resumed_run_ends_in_the_same_bits_unless_the_folder_changed(
    cli, write_config, tmp_path, monkeypatch
):
    write_folder(tmp_path / "photos", 30)
    config, step = write_config({"data": {"path": "photos"}} | SMALL), Trainer.step
    cli("train", config, "--out", "whole")

    def interrupted(trainer, batch, number, lr):
        if number == 6:
            raise KeyboardInterrupt
        return step(trainer, batch, number, lr)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", interrupted)
        patch.setattr("nncli.training.trainer.PAUSE_SECONDS", 0)
        patch.setattr("nncli.training.session.CHECKPOINT_SECONDS", 0)
        patch.setattr("nncli.training.session.CHECKPOINT_SHARE", np.inf)
        assert cli("train", config, "--out", "parts").status == 130
    added = save(drawings(1, seed=9)[0], tmp_path / "photos" / "rising" / "more.png")
    assert "have changed" in cli("train", config, "--out", "parts", "--resume").err
    added.unlink()
    assert "after step 5" in cli("train", config, "--out", "parts", "--resume").err
    assert cli("predict", "parts", "photos").out == cli("predict", "whole", "photos").out


@pytest.mark.parametrize("is_table", [False, True])
def test_onnx_takes_rows_as_the_data_had_them(cli, tmp_path, is_table):
    (x, y), data = drawings(20, 8, 10), {"path": tmp_path / "rows.npz"}
    np.savez(data["path"], x=x, y=y)
    if is_table:
        x, data = (
            x.reshape(20, -1),
            {"path": tmp_path / "t.csv", "target": "y", "shape": [8, 10, 3]},
        )
        header = ",".join([*(f"p{at}" for at in range(240)), "y"])
        np.savetxt(data["path"], np.column_stack([x, y]), "%d", ",", header=header, comments="")
    model = nncli.train({"data": data} | SMALL, tmp_path / "run")
    assert cli("export", "run", "--out", "m.onnx").status == 0
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    (found,) = session.run(["probabilities"], {"x": x.astype(float)})
    assert np.allclose(found, model.probabilities(x), atol=1e-5)
    result = cli("predict", "run", save(drawings(1, 8, 10)[0], tmp_path / "a.png"))
    assert result.status == 2 * is_table  # nothing says that a table's numbers go up to 255


def test_a_layer_is_listed_with_the_activation_that_follows_its_norm(tmp_path):
    data = {"path": str(write_folder(tmp_path / "photos", 10))}
    run = nncli.train({"data": data, "training": {"epochs": 5}}, tmp_path / "run")
    assert [layer["activation"] for layer in run.inspect()] == [*["relu"] * 4, "softmax"]


def test_fine_tuning_names_the_preprocessing_that_it_inherits(tmp_path):
    config = {"data": {"path": str(write_folder(tmp_path / "photos", 10))}} | SMALL
    first = nncli.train(config, tmp_path / "first")
    tuned = nncli.train(config | {"model": {"weights_from": str(first.path)}}, tmp_path / "tuned")
    assert "preprocess: channels" in (tuned.path / "config.yaml").read_text(encoding="utf-8")


def test_numbered_classes_get_no_advice_that_folders_refuse(cli, tmp_path):
    for number, pixels in enumerate(drawings(15)[0]):
        save(pixels, tmp_path / "digits" / str(number % 3) / f"{number}.png")
    cli("new", tmp_path / "digits", "--out", config := tmp_path / "digits.yaml")
    assert "regression" not in config.read_text(encoding="utf-8")
    assert "data.image_size" in cli("validate", config, "--set", "model.input=[3,8,8]").err
