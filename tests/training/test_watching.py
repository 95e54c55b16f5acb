import math
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import nncli

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BLOCK = {"type": "residual", "layers": [8, {"units": 8, "activation": "none"}]}
CONFIG = {
    "data": {"builtin": {"type": "blobs", "rows": 200}},
    "model": {"layers": [8, "batchnorm", {"type": "dropout", "rate": 0.1}, BLOCK], "ensemble": 2},
    "training": {"epochs": 4, "batch_size": 16, "watch": 5, "threads": 1},
}


def test_watching_changes_no_bit_and_a_replaced_run_keeps_no_old_records(tmp_path):
    watched = nncli.train(CONFIG, tmp_path)
    rows, tensors = watched.layer_history(), load_file(tmp_path / "model.safetensors")
    last = [row for row in rows if row["member"] == 1 and row["layer"] == "output"]
    assert [row["step"] for row in last] == [*range(0, 40, 5)]
    assert {r["layer"] for r in rows if not math.isnan(r["stream_std"])} == {"layers.3.layers.1"}
    assert rows[0]["weight_std"] == pytest.approx(
        watched.inspect()[0]["initial"]["weights"]["std"], rel=1e-4
    )
    nncli.train(CONFIG, tmp_path, settings={"training.watch": False}, force=True)
    unwatched = load_file(tmp_path / "model.safetensors")
    assert all(np.array_equal(tensors[name], unwatched[name]) for name in tensors)
    assert not (tmp_path / "layers.csv").exists()


def test_the_first_record_is_what_arithmetic_gives():
    x = np.random.default_rng(0).normal(size=(40, 3))
    layers = [nncli.InputLayer(3), nncli.HiddenLayer(6, "relu"), nncli.OutputLayer(2, "softmax")]
    network, y = nncli.Network(layers, optimizer="sgd"), (x[:, 0] > 0) * 1
    layers[1].Bias[..., :3] = -100
    before = layers[1].W.copy()
    values = np.maximum(x @ before.T + layers[1].Bias.ravel(), 0)
    first = network.fit(x, y, lr=0.1, epochs=1, batch_size="full", schedule="constant")
    first, change = first["layer_history"][0], layers[1].W - before
    expected = {
        "activation_mean": values.mean(),
        "activation_std": values.std(),
        "dead": 0.5,
        "gradient_rms": np.sqrt((change**2).mean()) / 0.1,
        "update_ratio": np.linalg.norm(change) / np.linalg.norm(before),
    }
    assert {key: first[key] for key in expected} == pytest.approx(expected, rel=1e-3)


def test_dead_channels_of_a_convolution_are_counted(tmp_path):
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "x.npz", x=rng.normal(size=(60, 6, 6)), y=rng.integers(2, size=60))
    conv = {"type": "conv", "channels": 4}
    layers = [conv, "maxpool", conv | {"biases": {"type": "constant", "value": -99}}]
    config = {"data": {"path": tmp_path / "x.npz"}, "model": {"layers": layers}}
    run = nncli.train(config, tmp_path / "run", settings={"training.epochs": 1})
    assert [row["dead"] for row in run.layer_history()[:3]] == [0, 1, 0]
    assert [layer["activations"]["dead"] for layer in run.inspect()] == [0, 1, 0]


def test_records_and_events_survive_a_resume_and_jobs(cli, write_config):
    reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    config = write_config(CONFIG | {"training": CONFIG["training"] | {"tensorboard": True}})
    assert cli("train", config, "--out", "jobs", "--jobs", 2).status == 0

    def interrupt(record):
        if (record["member"], record["epoch"]) == (1, 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nncli.train(config, "run", callback=interrupt)
    run = nncli.train(config, "run", resume=True)
    assert Path("run/layers.csv").read_bytes() == Path("jobs/layers.csv").read_bytes()
    own = [row for row in run.layer_history() if (row["member"], row["layer"]) == (1, "output")]
    for folder in ("run", "jobs"):
        events = reader.EventAccumulator(folder).Reload()
        found = events.Scalars("gradient_rms/output/member_1")
        assert [each.step for each in found] == [row["step"] for row in own]
        assert found[-1].value == pytest.approx(own[-1]["gradient_rms"], rel=1e-4)
        assert [each.step for each in events.Scalars("history/lr/member_0")] == [1, 2, 3, 4]
    longer = nncli.train(config, "run", resume=True, settings={"training.epochs": 6})
    assert [row["step"] for row in longer.layer_history()[::4]] == [*range(0, 60, 5)] * 2


def test_a_callback_hears_each_epoch_and_may_stop(tmp_path):
    heard = []

    def listen(record):
        heard.append(record)
        if record["epoch"] == 3:
            raise StopIteration

    run = nncli.train(CONFIG, tmp_path, settings={"model.ensemble": 1}, callback=listen)
    assert [each["train_loss"] for each in heard] == [row["train_loss"] for row in run.history()]
    assert sum(len(each["layers"]) for each in heard) == len(run.layer_history())
    assert (run.report["epochs"], run.report["stopped_by"]) == (3, "callback")


def test_a_user_s_own_layers_csv_is_never_replaced(cli, write_config):
    config = write_config(CONFIG)
    cli("train", config, "--out", "run", "--set", "training.watch=false")
    assert "training.watch: false" in cli("plot", "run", "--layers").err
    Path("run/layers.csv").write_text("mine")
    assert cli("train", config, "--out", "run", "--force").status == 2
    assert Path("run/layers.csv").read_text() == "mine"


def test_the_layers_are_drawn(cli, write_config):
    pytest.importorskip("matplotlib")
    cli("train", write_config(CONFIG), "--out", "run")
    assert cli("plot", "run", "--layers", "--out", "a.svg").status == 0
    assert "residual stream" in Path("a.svg").read_text(encoding="utf-8")
    assert "saturated" in cli("inspect", "run").out
