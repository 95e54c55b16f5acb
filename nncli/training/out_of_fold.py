"""Validation rows, each with the logits of a model that did not train on it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.dataset import Dataset
from nncli.data.rows import Block
from nncli.model.model import Model


class Fold(NamedTuple):
    member: int
    rows: Block
    logits: Array


def out_of_fold(model: Model, dataset: Dataset, most: int) -> Iterator[Fold]:
    """Where members hold out different rows, each answers for its own."""
    for member, rows in validation_blocks(dataset, len(model.members), most):
        yield Fold(
            member, rows, (model.members[member] if dataset.rotates else model).logits(rows.x)
        )


def validation_blocks(dataset: Dataset, members: int, most: int) -> Iterator[tuple[int, Block]]:
    """About `most` rows at random, with the first member that holds each block out."""
    folds = members if dataset.rotates else 1
    for member in range(folds):
        rows, room = dataset.rotation(member)[1], -(-most // folds)
        assert rows is not None
        for x, y, weight in rows.blocks(rng=stream(0, "calibration")):
            yield member, Block(x[:room], y[:room], None if weight is None else weight[:room])
            if (room := room - len(x)) <= 0:
                break


class OutOfFold(NamedTuple):
    """The folds together, without their inputs, which may be large."""

    logits: Array
    y: Array
    weights: Array

    @classmethod
    def of(cls, folds: Iterable[Fold]) -> OutOfFold:
        parts = [
            (logits, y, np.ones(len(y)) if weight is None else weight)
            for _, (_, y, weight), logits in folds
        ]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))
