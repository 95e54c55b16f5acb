"""The predictions that `drift` compares with those for new rows.

A model is too sure of the rows that it trained on, and an ensemble has trained on nearly all. So
each row, held out or new, is predicted by one member that has not met it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.summary.distribution import distribution
from nncli.data.summary.schema import Outputs, Summary
from nncli.model.model import Model

if TYPE_CHECKING:
    from nncli.data.dataset import Dataset

MOST_ROWS, MOST_CELLS, MOST_OUTPUTS = 2000, 500_000, 100


def with_outputs(model: Model, dataset: Dataset) -> Summary | None:
    """The data's summary, with the model's predictions if any rows were held out."""
    held_out, members = dataset.validation or dataset.test, 1
    if not (dataset.summary and held_out) or model.encoding.task == "reconstruction":
        return dataset.summary
    if dataset.rotates:  # further members would validate on the same rows again
        members = min(len(model.members), 1 + round(len(dataset.train) / len(held_out)))
    count = max(200, min(MOST_ROWS, MOST_CELLS // model.encoding.layout.columns)) // members
    parts = (dataset.rotation(member)[1] or held_out for member in range(members))
    samples = (part.sample(count, stream(0, "reference")).x for part in parts)
    values = np.vstack([outputs(model, member, x) for member, x in enumerate(samples)])
    if not np.isfinite(values).all():
        return dataset.summary
    # Equal rows may differ in the last digits of float32, by their place in a batch.
    columns = tuple(distribution(column, resolution=1e-4) for column in np.sort(values.T))
    means, is_fair = values.mean(axis=0).tolist(), not dataset.config.time_column
    found = Outputs(members=members, columns=columns, means=means, is_fair=is_fair)
    return dataset.summary.replace(outputs=found)


def outputs(model: Model, member: int, x: Array) -> Array:
    """(rows, `output_names`): one member's probabilities, or its numbers."""
    alone, positive = model.member(member), model.encoding.positive
    with np.errstate(all="ignore"):
        prediction, shares = alone.answer(alone.logits(x))
    values = prediction if shares is None else shares
    return values[:, :MOST_OUTPUTS] if positive is None else values[:, [positive]]


def output_names(model: Model) -> list[str]:
    encoding = model.encoding
    if encoding.positive_class is not None:
        return [encoding.positive_class]
    return list(encoding.classes or encoding.targets)[:MOST_OUTPUTS]
