import dataclasses
import json

import numpy as np
import pytest

import nncli
from nncli.config.loading import config_from, load_config
from nncli.diagnosis import diagnose
from nncli.diagnosis.examination import examine, search
from nncli.diagnosis.report import report
from nncli.diagnosis.signal_stats import correlation, effective_rank
from nncli.diagnosis.subject import ExperimentSubject
from nncli.diagnosis.verdict import judge
from nncli.experiment.loading import load_experiment
from nncli.experiment.resolving import resolve
from nncli.training.ensemble import new_trainer

SGD = {"type": "sgd", "lr": 0.01, "momentum": 0.9}
TEN_CLASSES = {"builtin": {"type": "blobs", "rows": 2000, "features": 16, "classes": 10}}
BRIEF = {"optimizer": {"lr": 1e-3}, "epochs": 6}


def experiment_of(weights, activation="relu", depth=3, optimizer=None, biases="zeros", data=None):
    model = {
        "init": {"weights": weights, "biases": biases},
        "layers": [{"units": 32, "activation": activation, "repeat": depth}],
    }
    training = {"optimizer": optimizer or {"lr": 1e-3}, "epochs": 6, "schedule": "constant"}
    data = data or {"builtin": "blobs"}
    return load_experiment(config_from({"data": data, "model": model, "training": training}))


def examined(experiment):
    return examine(ExperimentSubject(experiment))


def fix(experiment, diagnosis):
    subject, after = search(ExperimentSubject(experiment), diagnosis)
    return subject.experiment, after


def accuracy(experiment):
    (trainer := new_trainer(experiment)).run()
    return trainer.progress.history[-1]["validation_accuracy"]


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("symmetry", ("zeros",)),
        ("same_sign", ("uniform_random", "tanh", 8, SGD)),
        ("vanishing", ("small_random", "tanh", 12, SGD)),
        ("exploding", ("normal_random", "relu", 12, SGD)),
        ("saturation", ({"type": "normal", "std": 5}, "tanh", 12)),
        ("exploding_gradient", ({"type": "orthogonal", "gain": 3}, "tanh", 40)),
        ("dead_units", ("he_normal", "relu", 3, None, {"type": "constant", "value": -20})),
        ("mismatch", ("he", "relu", 20)),
        ("rate_too_low", ("he_normal", "relu", 3, {"lr": 1e-7})),
        ("rate_too_high", ("he_normal", "relu", 12, SGD | {"lr": 3})),
    ],
)
def test_each_fault_is_named_and_fixed(kind, arguments):
    experiment = experiment_of(*arguments)
    assert diagnose(experiment).findings
    diagnosis = examined(experiment)
    assert diagnosis.verdict == "failing"
    assert kind in [finding.kind for finding in diagnosis.findings]
    assert all(finding.layers and finding.fix for finding in diagnosis.findings)
    fixed, after = fix(experiment, diagnosis)
    assert after.verdict == "healthy"
    assert accuracy(fixed) > 0.9


def test_the_verdict_depends_on_the_optimiser():
    adam, sgd = (experiment_of("small_random", "tanh", 4, each) for each in (None, SGD))
    assert diagnose(adam).verdict != "failing"
    assert diagnose(sgd).verdict == "failing"
    assert accuracy(adam) > 0.6 > accuracy(sgd)


def planned(layers, data=None, **training):
    config = {"data": data or {"builtin": "blobs"}, "model": {"layers": layers}}
    return load_experiment(config_from(config | {"training": training}))


def diagnosed(*arguments, **training):
    return diagnose(planned(*arguments, **training))


def by_kind(diagnosis):
    return {finding.kind: finding for finding in diagnosis.findings}


def test_a_framework_method_is_told_the_papers_form():
    found = by_kind(diagnose(experiment_of("xavier", "relu", 50, SGD)))["mismatch"]
    assert "`xavier_normal`, which is meant for tanh" in found.message
    assert "he_normal" in found.fix


def test_a_fix_does_not_repeat_the_config(tmp_path):
    x = np.random.default_rng(0).standard_normal((300, 4))
    np.savez(tmp_path / "raw.npz", x=x * 300 + 5000, y=x.argmax(axis=1))
    data = {"path": tmp_path / "raw.npz", "preprocess": "none"}
    found = by_kind(diagnosed([{"units": 16}], data, optimizer={"lr": 0.001}))
    assert found["exploding"].fix == "Set `data.preprocess: standard`."


def test_inputs_are_judged_as_measured(tmp_path):
    x = np.random.default_rng(0).standard_normal((300, 4))
    for name, scale in (("old", 1), ("new", 1000)):
        np.savez(tmp_path / f"{name}.npz", x=x * scale, y=x.argmax(axis=1))
    config = {"data": {"path": tmp_path / "old.npz"}, "model": {"layers": [{"units": 8}]}}
    run = nncli.train(config, tmp_path / "run", settings={"training.epochs": 0})
    config = {"data": {"path": tmp_path / "new.npz"}, "model": {"weights_from": run.path}}
    found = by_kind(diagnose(load_experiment(config_from(config))))
    assert "weights_from" in found["unscaled_inputs"].fix


def test_a_narrow_layer_is_named():
    diagnosis = diagnosed([{"units": 32}, {"units": 1}, {"units": 32}], TEN_CLASSES, **BRIEF)
    first = diagnosis.findings[0]
    assert (diagnosis.verdict, first.kind, first.layers) == ("failing", "bottleneck", ["layers.1"])


def test_the_rate_is_not_blamed_beside_a_better_cause():
    layers = [{"units": 64}, {"type": "dropout", "rate": 0.5}] * 4
    assert [*by_kind(diagnosed(layers, TEN_CLASSES, **BRIEF))] == ["dropout_noise"]
    assert "rate_too_low" not in by_kind(diagnose(experiment_of("he", "relu", 20)))


def test_the_fix_spares_sound_layers():
    sound = {"units": 32, "weights": "orthogonal", "biases": "constant", "repeat": 2}
    experiment = planned([sound, {"type": "dropout", "rate": 0}, {"units": 32, "weights": "zeros"}])
    diagnosis = diagnose(experiment)
    assert {name for finding in diagnosis.findings for name in finding.layers} == {"layers.3"}
    fixed, after = fix(experiment, diagnosis)
    first, _, last = fixed.written.model.layers
    assert (after.verdict, last.weights.type) == ("healthy", "auto")
    assert first == experiment.written.model.layers[0]


def test_a_report_can_be_repeated():
    experiment = planned([{"units": 8}, "dropout"])
    assert report(diagnose(experiment, detailed=True)) == report(
        diagnose(experiment, detailed=True)
    )


def test_the_verdict_needs_nothing_but_plain_measurements():
    diagnosis = diagnose(experiment_of("he", "relu", 20), detailed=True)
    plain = dataclasses.asdict(diagnosis.measurements)
    assert isinstance(plain.pop("inputs"), np.ndarray)
    assert json.loads(json.dumps(plain)) == plain
    assert judge(diagnosis.measurements).findings == diagnosis.findings != []


def test_unscaled_inputs_are_fixed_by_preprocessing_alone(tmp_path):
    x = np.random.default_rng(0).standard_normal((3000, 4))
    np.savez(tmp_path / "raw.npz", x=x * 300 + 5000, y=x.argmax(axis=1))
    data = {"path": tmp_path / "raw.npz", "preprocess": "none"}
    diagnosis = diagnose(experiment := experiment_of("he_normal", optimizer=SGD, data=data))
    assert (diagnosis.verdict, diagnosis.findings[0].kind) == ("failing", "unscaled_inputs")
    fixed = fix(experiment, diagnosis)[0].written
    assert (fixed.data.preprocess, fixed.model) == ("standard", experiment.written.model)


@pytest.mark.parametrize("name", ["classifier", "xor", "spirals", "regression", "autoencoder"])
def test_the_examples_that_learn_are_healthy(configs, name):
    assert diagnose(load_experiment(load_config(configs / f"{name}.yaml"))).findings == []


def test_zeros_at_the_end_of_a_branch_or_the_network_are_sound():
    branch = [{"units": 16}, {"units": 16, "activation": "none", "weights": "zeros"}]
    layers = [{"units": 16}, {"type": "residual", "layers": branch, "repeat": 3}]
    model = {"input": 8, "layers": layers, "output": {"units": 3, "weights": "zeros"}}
    assert diagnose(load_experiment(config_from({"model": model}))).findings == []


def test_the_probe_leaves_the_network_as_it_was():
    layers = [{"units": 16}, {"type": "batchnorm"}, {"type": "dropout"}, {"units": 8}]
    experiment = load_experiment(
        config_from({"data": {"builtin": "blobs"}, "model": {"layers": layers}})
    )
    report(diagnose(experiment, detailed=True))
    assert np.array_equal(
        experiment.initial_values, load_experiment(experiment.written).initial_values
    )


def test_the_jacobian_of_a_linear_network_is_its_matrices_product():
    experiment = experiment_of("xavier", "none", 1)
    tensors = experiment.new_network().tensors()
    singular = np.linalg.svd(tensors["output.weight"] @ tensors["layers.0.weight"])[1]
    expected = {"min": singular.min(), "mean": singular.mean(), "max": singular.max()}
    assert report(diagnose(experiment, detailed=True))["network"]["jacobian"] == pytest.approx(
        expected, rel=1e-4
    )


def test_rank_and_correlation_of_known_rows():
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.standard_normal((20, 5)))[0]
    assert effective_rank(rotation @ rng.standard_normal((5, 5000))) == pytest.approx(5, abs=0.01)
    assert correlation(np.ones((4, 9))) == pytest.approx(1)
    assert correlation(np.eye(4)) == pytest.approx(0)


def test_networks_labelled_by_training_in_pytorch(shared):
    data = {"path": shared / "tables" / "pendigits.train.csv.gz", "target": "class"}
    data |= {"task": "classification", "validation": 0.27}  # 100 steps an epoch
    dataset = load_experiment(config_from({"data": data, "model": {"layers": []}})).dataset
    wrong = 0
    for case in map(json.loads, (shared / "init_cases.jsonl").read_text().splitlines()):
        layer = {key: case[key] for key in ("units", "activation", "weights")}
        model = {"layers": [layer | {"repeat": case["depth"]}]}
        model["output"] = {"weights": "xavier_uniform"}
        optimizer = SGD if case["optimizer"] == "sgd" else {"lr": 1e-3}
        training = {"optimizer": optimizer, "epochs": 3, "batch_size": 64, "schedule": "constant"}
        experiment = resolve(
            config_from({"data": data, "model": model, "training": training}), dataset
        )
        wrong += (diagnose(experiment).verdict == "failing") != (case["outcome"] == "fails")
    assert wrong <= 7
