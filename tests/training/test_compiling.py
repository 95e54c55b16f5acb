"""A compiled training against the same one in NumPy, and what users see of compiling."""

import itertools
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import yaml
from networks import example_layer, experiment, network

from nncli.base import machine
from nncli.errors import InputError
from nncli.nn.activations import Activation
from nncli.nn.compiler import Recorder, loops, native, products
from nncli.nn.layers import Layer, Step
from nncli.nn.losses import Loss
from nncli.nn.optimizers import Optimizer, Sgd, Updater
from nncli.training.ensemble import new_trainer, watched_trainer
from nncli.training.stepping import CompiledStepper

OWN_ACTIVATIONS = [name for name, kind in Activation.members().items() if not kind.is_plugin()]
FLAT = [name for name, kind in Layer.members().items() if not kind.needs_shape]
EVERY_LAYER = [
    *({"units": 5, "activation": name} for name in OWN_ACTIVATIONS),
    *(example_layer(name) for name in FLAT if name != "residual"),
    {"type": "residual", "layers": [{"units": 5}, "dropout"]},
]
LONG = {"model": {"layers": [8]}, "training": {"epochs": 10_000, "batch_size": 1}}


@pytest.fixture
def python_calls(monkeypatch):
    """The names of the functions that recordings leave to Python."""
    names, record = set(), Recorder.record

    def watched(self, call):
        operations = record(self, call)
        names.update(each.func.__name__ for each in operations if callable(each))
        return operations

    monkeypatch.setattr(Recorder, "record", watched)
    return names


def trained(*arguments, make=new_trainer, **training):
    trainer = make(experiment(*arguments, **{"epochs": 2, "batch_size": 19} | training))
    trainer.run()
    return trainer.network.values


def assert_trains_alike(*arguments, **training):
    plain, compiled = (
        trained(*arguments, dtype="float64", compile=each, **training) for each in (False, True)
    )
    np.testing.assert_allclose(compiled, plain, atol=1e-8)


def test_every_layer_and_activation_is_compiled(python_calls):
    assert_trains_alike("blobs", EVERY_LAYER, optimizer={"type": "sgd", "lr": 0.01})
    assert python_calls == {"draw"}


@pytest.mark.parametrize("name", Optimizer.members())
def test_every_optimizer_is_compiled(name, python_calls):
    layers = [{"units": 40, "lr_scale": 0.5}, {"units": 6}]
    assert_trains_alike("blobs", layers, optimizer={"type": name, "lr": 0.01, "weight_decay": 0.1})
    assert not python_calls


@pytest.mark.parametrize("loss", Loss.members())
def test_a_compiled_gradient_matches_finite_differences(loss, python_calls):
    rng, activation = np.random.default_rng(0), Loss.members()[loss].fused_with or "softplus"
    output = {"units": 3, "activation": activation}
    net = network([{"units": 4, "activation": "gelu"}, "layernorm"], output=output, loss=loss)
    stepper = CompiledStepper(net, Updater(Sgd(), net.parameters, net.gradients), rng, 1)
    batch = rng.normal(size=(6, 5)), rng.dirichlet(np.ones(3), size=6), rng.random(6)
    stepper.differentiate(batch)
    found, start = net.gradients.copy(), net.parameters.copy()

    def loss_at(move):
        net.parameters[...] = start + move
        return stepper.differentiate(batch)

    expected = [(loss_at(move) - loss_at(-move)) / 2e-6 for move in 1e-6 * np.eye(len(start))]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=2e-6)
    assert python_calls <= {"power"}


def test_every_layer_of_images_is_compiled(tmp_path, python_calls):
    x = np.random.default_rng(0).normal(size=(30, 2, 9, 8))
    np.savez(tmp_path / "x.npz", x=x, y=np.arange(30) % 3)
    conv = {"type": "conv", "channels": 8, "activation": "silu"}
    block = {"type": "residual", "layers": [conv | {"stride": 2}, conv]}
    layers = [conv, {"type": "batchnorm", "activation": "relu"}, "maxpool", block, "avgpool"]
    sgd = {"type": "sgd", "lr": 0.01}
    assert_trains_alike({"path": tmp_path / "x.npz"}, [*layers, "global_avgpool"], optimizer=sgd)
    assert not python_calls


def test_the_default_model_of_a_mixed_table(tmp_path):
    rng = np.random.default_rng(0)
    rows = (f"{rng.normal()},k{i % 3},c{i % 23},{i % 2}" for i in range(150))
    (tmp_path / "t.csv").write_text("\n".join(["x,few,many,y", *rows]))
    model = {"layers": None, "ensemble": 1}
    assert_trains_alike({"path": tmp_path / "t.csv", "target": "y"}, (), model, clip_norm=0.1)


def test_code_from_outside_nncli_stays_a_python_call(python_calls, monkeypatch):
    def apply(self, z, slope, scratch):
        slope[...] = np.cos(z)
        z[...] = np.sin(z)

    monkeypatch.setattr(Activation.members()["tanh"], "apply", apply)
    assert_trains_alike("blobs", [{"units": 8, "activation": "tanh"}])
    assert python_calls == {"apply"}


def test_an_outside_layer_runs_once_a_step_and_an_outside_rule_gets_integers(monkeypatch):
    def warming_up(self, node, x, space):
        counts = itertools.count(1)

        def forward():
            x.value[...] *= min(1, next(counts) / 5)

        return [Step(node, x, x, forward, lambda: None)]

    monkeypatch.setattr(Layer.members()["dropout"], "bind", warming_up)
    monkeypatch.setattr(Sgd, "bind", lambda *_: lambda step: [1, 0.5][step % 2])
    assert_trains_alike("blobs", [8, "dropout"], optimizer={"type": "sgd", "lr": 0.01})


def test_threads_and_watching_change_no_bit(monkeypatch):
    monkeypatch.setattr(machine, "threads", lambda: 3)
    monkeypatch.setattr(loops, "WORTH_A_THREAD", 1)
    monkeypatch.setattr(products, "WORTH_A_THREAD", 1)
    layers, training = [40, "batchnorm", "dropout", 50], {"optimizer": "muon", "compile": True}
    alone = trained("blobs", layers, threads=1, epochs=30, **training)
    shared = trained("blobs", layers, make=watched_trainer, threads=3, epochs=30, **training)
    assert alone.tobytes() == shared.tobytes()


def test_auto_compiles_only_long_jobs_and_only_with_the_extra(monkeypatch):
    def is_compiled(**training):
        return experiment(**training).config.training.compile

    assert is_compiled(**LONG["training"]) is True and is_compiled() is False
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    assert is_compiled(**LONG["training"]) is False


def test_a_compiler_that_cannot_load_is_a_clear_error(monkeypatch):
    class Broken:
        def find_spec(self, *arguments):
            raise OSError("cannot map the library")

    trainer = new_trainer(experiment(compile=True))
    monkeypatch.delitem(sys.modules, "llvmlite.binding")
    monkeypatch.setattr(sys, "meta_path", [Broken()])
    with pytest.raises(InputError, match="compile set to false"):
        trainer.run()


def test_a_run_keeps_its_choice(cli, write_config, tmp_path, monkeypatch):
    training = {"epochs": 2, "schedule": "constant", "optimizer": {"lr": 0.01}, "compile": True}
    model = {"layers": [8, "dropout", "batchnorm"]}
    config = write_config({"data": {"builtin": "blobs"}, "model": model, "training": training})
    longer = "train", config, "--set", "training.epochs=4", "--out"
    assert cli(*longer, "whole").status == cli("train", config, "--out", "run").status == 0
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "llvmlite", None)
        refused = cli(*longer, "run", "--resume")
        assert refused.status == 2 and "'.[fast]'" in refused.err
        assert cli("evaluate", "run").status == 0
    assert cli(*longer, "run", "--resume", "--set", "training.compile=false").status == 0
    assert yaml.safe_load((tmp_path / "run/config.yaml").read_text())["training"]["compile"]
    whole, resumed = (cli("evaluate", run, "--json").json["metrics"] for run in ("whole", "run"))
    assert whole == resumed


def test_a_run_without_the_key_goes_on_uncompiled(cli, write_config, tmp_path):
    training = {"epochs": 1, "batch_size": 1, "stop_at_loss": 100}
    config = write_config(LONG | {"data": {"builtin": "blobs"}, "training": training})
    assert cli("train", config, "--out", "run").status == 0
    record = tmp_path / "run" / "run.json"
    assert "compile" not in json.loads(record.read_text())["config"]["training"]
    assert (
        cli("train", config, "--out", "run", "--resume", "--set", "training.epochs=9999").status
        == 0
    )
    assert "compile" not in json.loads(record.read_text())["config"]["training"]


def test_a_short_job_does_not_import_the_compiler(configs, tmp_path):
    command = ["-X", "importtime", "-m", "nncli", "train", configs / "classifier.yaml"]
    done = subprocess.run(
        [sys.executable, *command, "--out", tmp_path / "run"], capture_output=True
    )
    assert done.returncode == 0 and b"numpy" in done.stderr and b"llvmlite" not in done.stderr


def test_the_cache_refuses_damage_stays_small_and_may_be_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.fspath(tmp_path))
    monkeypatch.setattr(native, "MOST_FILES", 4)
    first, second, *others = (f"k{number:040}" for number in range(9))
    native._write(first, b"code")
    assert native._read(first) == b"code"
    file = tmp_path / "nncli" / "kernels" / first
    file.with_name(second).write_bytes(file.read_bytes())
    file.write_bytes(file.read_bytes()[:-1])
    assert native._read(first) is native._read(second) is None
    for name in others:
        native._write(name, b"code")
    assert len([*file.parent.iterdir()]) <= 4
    monkeypatch.setenv("XDG_CACHE_HOME", os.fspath(next(file.parent.iterdir())))
    native._write(first, b"code")
    assert native._read(first) is None
