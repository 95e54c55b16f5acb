"""Giving a trained model its background and its main columns, for a small share of its training."""

from dataclasses import replace

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.dataset import Dataset
from nncli.data.rows import Rows
from nncli.experiment.experiment import Experiment
from nncli.model.background import Importance, explained_names, has_columns
from nncli.model.contributions import Explainer, pairs_per_member, rows_per_output
from nncli.model.evaluation import validated_by
from nncli.model.importance import importance, true_values
from nncli.model.model import Model

VISITS_PER_ROW = 600
"""Training visits this many rows for each row and pair of references that is explained."""
ROWS, MOST_ROWS = 248, 1984
"""Rows go in multiples of `ROWS`, which fill a batch beside its references."""
MOST_STORED = 1_000_000
"""More features times outputs than this would not fit a model file's header."""


def with_background(model: Model, experiment: Experiment) -> Model:
    encoding, data = model.encoding, experiment.data
    stored = len(explained_names(encoding)) * encoding.layout.columns
    if not has_columns(encoding) or stored > MOST_STORED:
        return model
    affordable = experiment.epochs * experiment.rows // (VISITS_PER_ROW * pairs_per_member(model))
    count = min(ROWS * max(1, affordable // ROWS), MOST_ROWS)
    x = data.train.sample(count, stream(0, "background")).x
    with experiment.config.training.thread_limit(), np.errstate(all="ignore"):
        explainer = Explainer.fit(model, x)
        found = _held_out_importance(explainer, data, x, count)
    if not np.isfinite(found.mean + found.spread).all():
        return model
    return replace(model, background=explainer.background, importance=found)


def _held_out_importance(
    explainer: Explainer, data: Dataset, background: Array, count: int
) -> Importance:
    """Where the members validate on different rows, each explains `count` of its own."""
    model, (part, last) = explainer.model, [*data.parts().items()][-1]
    sources: list[tuple[Explainer, Rows | None]] = [(explainer, last)]
    if validated_by(model, data) != "model":
        part = "validation"
        windows = 1 + round(len(data.train) / len(data.parts()[part]))  # later ones repeat rows
        members = range(min(windows, len(model.members)))
        sources = [(explainer.of_member(m, background), data.rotation(m)[1]) for m in members]
    count = rows_per_output(count, len(model.encoding.targets))
    samples = []
    for each, rows in sources:
        x, y, _ = (rows or last).sample(count, stream(0, "importance"))
        samples.append((each, x, true_values(model, y) * (np.nan if part == "train" else 1)))
    return importance(samples, part)
