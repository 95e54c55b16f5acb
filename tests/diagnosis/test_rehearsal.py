import numpy as np
import pytest

import nncli
from nncli.config.loading import config_from
from nncli.config.writing import differences
from nncli.diagnosis import diagnose, rehearsal
from nncli.diagnosis.examination import examine, search
from nncli.diagnosis.skill import of_classes, of_labels, of_numbers
from nncli.diagnosis.subject import ExperimentSubject
from nncli.errors import InputError
from nncli.experiment.loading import load_experiment
from nncli.training.ensemble import new_trainer, train_ensemble

BLOBS = {"builtin": {"type": "blobs", "rows": 1000, "features": 12, "classes": 6}}
PLAIN = [32, 32]


def subject_of(layers=PLAIN, data=BLOBS, model=None, seed=0, **training):
    model = {"layers": layers} | (model or {})
    config = {"seed": seed, "data": data, "model": model, "training": {"epochs": 8} | training}
    return ExperimentSubject(load_experiment(config_from(config)))


def scored(subject, metric="accuracy"):
    scores = train_ensemble(subject.experiment, parts=["validation"]).scores
    return scores.metrics["validation"][metric] if scores else 0


def kinds(diagnosis):
    return [finding.kind for finding in diagnosis.findings]


def sgd(lr=0.05, **options):
    return {"optimizer": {"type": "sgd", "lr": lr} | options}


def arrays(tmp_path, **named):
    np.savez(tmp_path / "rows.npz", **named)
    return {"path": tmp_path / "rows.npz"}


HEAVY = {"type": "dropout", "rate": 0.99}
FROZEN = {"layers": [{"units": 32, "lr_scale": 0}], "model": {"output": {"lr_scale": 0}}}
FALLING = {"type": "step", "every": 1, "factor": 1e-3}


@pytest.mark.parametrize(
    ("kind", "key", "mistake"),
    [
        ("weight_decay", "weight_decay", sgd(weight_decay=5)),
        ("rate_too_high", "lr", {"optimizer": {"lr": 3}, "schedule": "constant"}),
        ("rate_too_high", "lr", sgd(30)),
        ("rate_too_low", "lr", sgd(1e-5)),
        (
            "momentum",
            "momentum",
            sgd(0.1, momentum=0.999) | {"data": BLOBS | {"validation": 0}, "epochs": 30},
        ),
        ("clipping", "clip_norm", sgd() | {"clip_norm": 1e-4}),
        ("clipping", "clip_norm", {"clip_norm": 1e-12}),
        ("eps", "eps", {"optimizer": {"eps": 100}}),
        ("schedule", "schedule", {"optimizer": {"lr": 5e-4}, "schedule": FALLING, "epochs": 20}),
        ("dropout_noise", "rate", {"layers": [32, HEAVY, 32, HEAVY]}),
        ("frozen", "lr_scale", FROZEN),
        (
            "small_batch",
            "batch_size",
            {"layers": [16, "batchnorm"] * 5, "batch_size": 2, "epochs": 4},
        ),
    ],
)
def test_a_mistake_is_named_and_only_it_is_changed(kind, key, mistake):
    diagnosis = examine(subject := subject_of(**mistake))
    assert (diagnosis.verdict, kinds(diagnosis)) == ("failing", [kind])
    fixed, after = search(subject, diagnosis)
    changes = differences(*(each.experiment.written.plain() for each in (subject, fixed)))
    assert {name.split(".")[-1] for name, *_ in changes} == {key}
    assert after.rehearsal.skill > 0.8


@pytest.mark.parametrize(
    ("kind", "mistake"),
    [
        ("weight_decay", sgd(weight_decay=0.9) | {"epochs": 50}),
        ("clipping", sgd() | {"clip_norm": 1e-4}),
        ("frozen", FROZEN),
        ("small_batch", {"layers": [32, "batchnorm"], "batch_size": 2}),
    ],
)
def test_the_probe_alone_names_the_setting_and_not_the_rate(kind, mistake):
    diagnosis = diagnose(subject_of(**mistake).experiment)
    assert (diagnosis.verdict, kinds(diagnosis)[0]) == ("failing", kind)
    assert "rate_too_low" not in kinds(diagnosis)


def test_a_whole_rehearsal_takes_the_steps_of_the_real_run():
    subject = subject_of([16, "batchnorm", "dropout"], epochs=2, clip_norm=1)
    copy, trainer = subject.start(subject.steps), new_trainer(subject.experiment)
    assert copy.train(7)
    assert copy.train(subject.steps - 7)
    trainer.run()
    assert np.array_equal(copy._trainer.network.values, trainer.network.values)


def test_it_stops_once_the_answer_is_clear_and_repeats():
    first, second = (examine(subject_of(epochs=30)).rehearsal for _ in range(2))
    assert first == second
    assert first.steps < first.of / 2
    assert first.sound is None


def test_a_slow_start_of_a_long_run_is_no_failure(monkeypatch):
    monkeypatch.setattr(rehearsal, "SECOND", rehearsal.SECOND / 50)
    subject = subject_of(optimizer={"lr": 3e-5}, epochs=200)
    diagnosis = examine(subject)
    assert diagnosis.rehearsal.steps < subject.steps / 10
    assert diagnosis.verdict == "healthy"
    assert scored(subject) > 0.8


def test_the_probe_decides_where_the_budget_buys_too_few_steps(monkeypatch):
    monkeypatch.setattr(rehearsal, "SECOND", 1e6)
    subject = subject_of(**sgd(1e-7))
    diagnosis = examine(subject)
    assert (diagnosis.rehearsal, diagnosis.verdict) == (None, "failing")
    assert search(subject, diagnosis)[0].experiment.written.training.optimizer.lr == "auto"


def test_noise_is_put_down_to_the_data(tmp_path):
    rng = np.random.default_rng(0)
    data = arrays(tmp_path, x=rng.standard_normal((1000, 8)), y=rng.integers(3, size=1000))
    diagnosis = examine(subject := subject_of(data=data))
    assert (diagnosis.verdict, kinds(diagnosis)) == ("warning", ["no_signal"])
    assert search(subject, diagnosis)[0] is subject
    zeros = examine(subject_of([{"units": 32, "weights": "zeros"}] * 2, data))
    assert (zeros.verdict, kinds(zeros)[0]) == ("failing", "symmetry")


def test_layers_that_cannot_learn_the_task_have_no_cure():
    subject = subject_of([{"units": 8, "activation": "none"}], {"builtin": "spirals"})
    diagnosis = examine(subject)
    assert (diagnosis.verdict, kinds(diagnosis)) == ("failing", ["unsuited_layers"])
    assert search(subject, diagnosis)[0] is subject


def test_a_hidden_softmax_is_named():
    diagnosis = examine(subject_of([32, {"units": 6, "activation": "softmax"}]))
    assert kinds(diagnosis)[0] == "hidden_softmax"


@pytest.mark.parametrize(
    "odd",
    [
        {
            "layers": [
                {"units": 64, "activation": "tanh", "biases": {"type": "constant", "value": 5}}
            ]
        },
        {
            "layers": [{"units": 32, "weights": "he", "repeat": 8}],
            "optimizer": "muon",
            "epochs": 20,
        },
    ],
)
def test_a_poor_start_that_training_overcomes_is_not_failing(odd):
    subject = subject_of(**odd)
    assert scored(subject) > 0.8
    assert examine(subject).verdict != "failing"


def test_huge_targets_are_named(tmp_path):
    x = np.random.default_rng(0).standard_normal((500, 4))
    data = arrays(tmp_path, x=x, y=1e8 * (x[:, 0] + 0.5)) | {"preprocess": "none"}
    subject = subject_of(data=data, optimizer={"lr": 1e-3})
    for diagnosis in (examine(subject, quick=True), examine(subject)):
        assert diagnosis.verdict == "failing"
        assert diagnosis.findings[0].message.startswith("The target is not scaled")
    assert scored(search(subject, diagnosis)[0], "r2") > 0.9


def test_auto_keeps_a_relu_output_alive(tmp_path):
    x = np.random.default_rng(0).standard_normal((600, 5))
    data = arrays(tmp_path, x=x, y=np.exp(x[:, 0] + x[:, 1] / 2))
    for seed in range(8):
        subject = subject_of([32, 64, 128], data, {"output": {"activation": "relu"}}, seed)
        assert scored(subject, "r2") > 0.5


def test_sgd_suits_many_outputs(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1000, 6))
    data = arrays(tmp_path, x=x, y=x @ rng.standard_normal((6, 200)) > 0) | {"task": "multilabel"}
    subject = subject_of(data=data, optimizer="sgd")
    assert scored(subject) > 0.9
    assert diagnose(subject.experiment).verdict == "healthy"


def test_skill_is_0_for_a_constant_guess_and_1_for_no_errors():
    labels, numbers = np.array([0] * 9 + [2]), np.arange(12.0).reshape(6, 2)
    assert [of_classes(guess, labels)[0] for guess in (labels * 0, labels)] == [0, 1]
    assert [of_numbers(guess, numbers) for guess in (numbers.mean(0), numbers)] == [0, 1]
    assert [of_labels(guess, numbers > 4)[0] for guess in (numbers > 99, numbers > 4)] == [0, 1]


def test_a_network_is_judged_as_it_is_and_left_so():
    x = np.random.default_rng(0).standard_normal((400, 4))
    y, hidden = np.array([*"abc"])[x[:, :3].argmax(axis=1)], nncli.HiddenLayer(16)
    network = nncli.Network([nncli.InputLayer(4), hidden, nncli.OutputLayer(3)])
    before = network.forward(x)
    report = nncli.inspect_init(network, x, y, settings={"training.epochs": 10})
    assert (report["verdict"], report["rehearsal"]["of"]) == ("healthy", 130)
    assert nncli.inspect_init(network, quick=True)["rehearsal"] is None
    assert np.array_equal(network.forward(x), before)

    slow = nncli.inspect_init(network, x, y, settings={"training.optimizer.lr": 1e-9})
    assert slow["verdict"] == "failing"
    hidden.W[...] = 0
    report = nncli.inspect_init(network, x, y, settings={"training.epochs": 10})
    assert (report["verdict"], report["layers"][0]["weights"]["init"]) == ("failing", "assigned")
    with pytest.raises(InputError, match="training"):
        nncli.inspect_init(network, settings={"seed": 1})


def test_a_table_of_four_rows_is_learnable():
    zeros = [{"units": 8, "activation": "tanh", "weights": "zeros"}] * 2
    diagnosis = examine(subject := subject_of(zeros, {"builtin": "xor"}, epochs=300))
    assert (diagnosis.verdict, "no_signal" in kinds(diagnosis)) == ("failing", False)
    assert search(subject, diagnosis)[1].rehearsal.skill == 1


@pytest.mark.parametrize(
    ("layers", "verdict"), [([32], "healthy"), ([1, {"units": 1, "weights": "zeros"}], "failing")]
)
def test_a_config_without_data_is_rehearsed_on_made_up_rows(layers, verdict):
    model = {"input": 12, "layers": layers, "output": {"units": 10, "activation": "softmax"}}
    report = nncli.inspect_init({"model": model, "training": {"epochs": 1}})
    assert (report["verdict"], report["rehearsal"]["rows"]) == (verdict, "made-up")
    assert (report["rehearsal"]["sound_skill"] or 1) > 0.7


@pytest.mark.parametrize(
    ("layer", "init"), [({"biases": "none"}, {}), ({}, {"biases": "none"})], ids=["own", "shared"]
)
def test_a_cure_gives_no_biases_to_a_layer_that_has_none(layer, init):
    model = {"init": {"weights": "zeros"} | init}
    subject = subject_of([{"units": 32} | layer, 32], model=model)
    fixed, after = search(subject, examine(subject))
    sizes = [len(each.experiment.new_network().parameters) for each in (subject, fixed)]
    assert after.rehearsal.skill > 0.8
    assert sizes[0] == sizes[1]
