"""`training.refit`: once a model is scored, training it again on its held-out rows too."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil
from statistics import mean
from typing import NamedTuple

from nncli.config.sections import Config
from nncli.data.dataset import Dataset
from nncli.data.source import Source
from nncli.errors import DataError
from nncli.experiment.experiment import Experiment
from nncli.experiment.loading import for_other_rows, prepare_data, read_data
from nncli.experiment.resolving import resolve
from nncli.model.model import Model
from nncli.runs.record import Refit
from nncli.training.calibration import rescale
from nncli.training.ensemble import Outcome
from nncli.training.explaining import with_background
from nncli.training.finishing import carry_over

_MOVED = -0.25
"""The R² of the training rows' mean on later rows whose own mean is half a deviation away."""


class Refitted(NamedTuple):
    experiment: Experiment
    model: Model
    summary: Refit


def refit(
    experiment: Experiment, scored: Outcome, train: Callable[[Experiment], Outcome]
) -> Refitted | None:
    """The training on every row of `data.path`, with what only held-out rows can teach."""
    config, pretrained = experiment.config, experiment.pretrained
    if not config.training.refit:
        return None
    source = read_data(config, pretrained)  # kept through the first training, it would cost memory
    if source.fingerprint != experiment.data.fingerprint:
        raise DataError("The data has changed during training. Restore it, or train again.")
    dataset = prepare_data(config, pretrained, _unsplit(source))
    settings = _settings(config, dataset, _epochs(scored))
    whole = resolve(settings, dataset, pretrained)
    outcome = train(whole)
    outcome.scores_or_raise()
    model, before = outcome.model, scored.model
    if temperature := scored.scores_or_raise().temperature:
        rescale(model, 1 / temperature)
    with config.training.thread_limit():
        carry_over(
            before,
            model,
            experiment.data,
            lambda: prepare_data(config, pretrained, source, model.encoding),
        )
    if model.summary and (outputs := before.summary and before.summary.outputs):
        model.summary = model.summary.replace(outputs=outputs.replace(is_fair=False))
    if before.background:
        model = replace(with_background(model, whole), importance=before.importance)
    summary = Refit(rows=whole.rows, epochs=outcome.summary.epochs, seconds=outcome.summary.seconds)
    return Refitted(whole, model, summary)


def _unsplit(source: Source) -> Source:
    """The preprocessing is fitted anew on it, and so learns the latest dates and levels."""
    config = source.config.replace(validation=0.0, test=0.0, folds=None)
    return replace(source, config=config, held_out={})


def _epochs(scored: Outcome) -> int:
    """As many as the members kept, since no rows are left to stop by."""
    kept = ceil(mean(scored.kept_epochs))
    guessed = scored.scores_or_raise().baseline.get("validation", {}).get("r2") or 0
    # Where the target has moved on, the best epoch may be an early one that passed it by luck.
    return max(kept, scored.summary.epochs // 2) if guessed < _MOVED else kept


def _settings(config: Config, dataset: Dataset, epochs: int) -> Config:
    config, size = for_other_rows(config), config.training.batch_size
    if isinstance(size, int):  # a last batch of a few rows would make a wild step
        size = min(range(size, size + size // 8 + 1), key=lambda each: -len(dataset.train) % each)
    balances = config.model.calibrate and dataset.encoding.task == "regression"
    return config.replace(
        model=config.model.replace(calibrate=balances, threshold=None),
        training=config.training.replace(
            epochs=epochs, batch_size=size, early_stopping=None, refit=False
        ),
    )
