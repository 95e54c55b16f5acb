import numpy as np
import pytest
from networks import experiment

from nncli.errors import ConfigError
from nncli.model.evaluation import score
from nncli.model.model import Model
from nncli.runs.checkpoints import load_checkpoint, save_checkpoint
from nncli.training import trainer as trainer_module
from nncli.training.ensemble import new_trainer

NOISY = {"builtin": {"type": "blobs", "rows": 100, "noise": 4}}
STATEFUL = [{"units": 16}, "batchnorm", {"type": "dropout", "rate": 0.2}]


def trained(the_experiment):
    trainer = new_trainer(the_experiment)
    trainer.run()
    return trainer


def column(trainer, name):
    return [row[name] for row in trainer.progress.history]


def test_one_seed_gives_the_same_bits_and_another_does_not():
    first, again, other = (
        trained(experiment(layers=STATEFUL, seed=seed, epochs=3)) for seed in (1, 1, 2)
    )
    assert first.best.tobytes() == again.best.tobytes() != other.best.tobytes()
    assert column(first, "validation_loss") == column(again, "validation_loss")


def test_a_last_batch_of_one_row_trains_with_batch_norm():
    trainer = trained(experiment(layers=STATEFUL, batch_size=79, epochs=30, optimizer={"lr": 0.01}))
    assert len(trainer.rows) == 80
    assert column(trainer, "validation_accuracy")[-1] > 0.8


@pytest.mark.parametrize("early_stopping", [False, {"patience": 1000}])
def test_the_best_epoch_is_kept_though_nothing_stops(early_stopping):
    overfitting = experiment(
        NOISY, [{"units": 64}], epochs=60, optimizer={"lr": 0.02}, early_stopping=early_stopping
    )
    trainer = trained(overfitting)
    losses = column(trainer, "validation_loss")
    assert len(losses) == 60 and trainer.progress.best_epoch == 1 + np.argmin(losses) < 30
    kept = Model(overfitting.data.encoding, [trainer.network.with_values(trainer.best)])
    assert score(kept, overfitting.data.validation.blocks()).metrics["loss"] == min(losses)


@pytest.mark.parametrize(
    ("metric", "best"), [("loss", np.argmin), ("roc_auc", np.argmax), ("f1", np.argmax)]
)
def test_early_stopping_waits_its_patience(metric, best):
    stopping = {"patience": 4, "metric": metric}
    trainer = trained(
        experiment(
            NOISY, epochs=500, optimizer={"lr": 0.02}, schedule="constant", early_stopping=stopping
        )
    )
    values = column(trainer, f"validation_{metric}")
    assert trainer.progress.stopped == "early_stopping"
    assert len(values) == best(values) + 1 + 4


def test_stop_at_loss_ends_the_first_epoch_that_reaches_it():
    losses = column(
        trained(experiment(epochs=500, optimizer={"lr": 0.01}, stop_at_loss=0.1)), "train_loss"
    )
    assert losses[-1] <= 0.1 < min(losses[:-1])


def test_averaging_is_the_weighted_mean_of_the_weights_so_far():
    settings = {"batch_size": "full", "schedule": "constant", "optimizer": {"lr": 0.01}}
    steps = [trained(experiment(epochs=epochs, **settings)).network.values for epochs in (1, 2, 3)]
    averaged = trained(experiment(epochs=3, averaging={"decay": 0.5}, **settings)).averaged.values
    np.testing.assert_allclose(averaged, np.average(steps, 0, [1, 2, 4]), atol=1e-6)


def test_a_layer_with_no_learning_rate_is_frozen():
    frozen = experiment(
        layers=[{"units": 8, "lr_scale": 0}], epochs=2, optimizer={"type": "adamw", "lr": 0.01}
    )
    before, after = frozen.new_network().tensors(), trained(frozen).network.tensors()
    assert np.array_equal(before["layers.0.weight"], after["layers.0.weight"])
    assert not np.array_equal(before["output.weight"], after["output.weight"])


@pytest.mark.parametrize(
    "optimizer", ["adam", "rmsprop", {"type": "sgd", "momentum": 0.9}], ids=str
)
def test_dead_units_leave_no_denormal_numbers_in_the_optimiser(optimizer):
    trainer = new_trainer(experiment(optimizer=optimizer))
    state = trainer.updater.state
    state.fill(1e-6)
    for step in range(1, 10_000):
        trainer.network.gradients.fill(0)
        trainer.updater.step(step, 1e-3)
        assert step % 10 or not ((state != 0) & (np.abs(state) < np.finfo(np.float32).tiny)).any()


def test_sample_weights_of_zero_silence_their_rows(tmp_path):
    x = np.random.default_rng(0).normal(size=300)
    rows = [f"{v},{2 * v},1" if index % 2 else f"{v},-5,0" for index, v in enumerate(x)]
    (tmp_path / "rows.csv").write_text("\n".join(["x,y,w", *rows]))
    data = {"path": tmp_path / "rows.csv", "target": "y", "weight": "w", "preprocess": "none"}
    trainer = trained(experiment(data, [], optimizer={"lr": 0.1}, epochs=40))
    assert trainer.network.tensors()["output.weight"].item() == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(
    ("training", "message"),
    [
        ({"class_weights": {"7": 2}}, "no class '7'"),
        ({"early_stopping": {"metric": "rmse"}}, "classification has no rmse"),
        ({"batch_size": 1}, "batchnorm.*batch_size is 1"),
    ],
)
def test_settings_that_cannot_work_are_refused(training, message):
    with pytest.raises(ConfigError, match=message):
        experiment(layers=STATEFUL, **training)


def test_resuming_from_any_step_is_bit_for_bit(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer_module, "PAUSE_SECONDS", 0)
    stopping = {"patience": 2, "metric": "accuracy"}
    the_experiment = experiment(
        NOISY, STATEFUL, epochs=30, batch_size=17, averaging=True, early_stopping=stopping
    )
    paths, whole = [], new_trainer(the_experiment)

    def save(trainer):
        paths.append(tmp_path / str(len(paths)))
        save_checkpoint(trainer.checkpoint(), paths[-1])

    whole.run(save)
    assert whole.progress.stopped and len(paths) == whole.progress.step
    for path in paths[:12] + paths[-6:]:
        resumed = new_trainer(the_experiment)
        resumed.restore(load_checkpoint(path))
        resumed.run()
        assert resumed.best.tobytes() == whole.best.tobytes()
        for name in ("train_loss", "validation_loss", "lr"):
            assert column(resumed, name) == column(whole, name)
