"""Each feature's contribution to a prediction: an estimate of its Shapley value.

A row is compared with a few references, in one backward pass each (see `nn/secants.py`). They lie
in pairs on either side of the training rows' mean, scattered as those rows are, and every member
has its own. So few references leave each feature with a bias, which is measured once and taken off.
"""

from copy import copy
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.matrix import spans
from nncli.model.background import PAIRS, Background, explained_names
from nncli.model.model import Answer, Model
from nncli.nn.layers.entry import InputStage
from nncli.nn.network import PREDICT_FLOATS, NeuralNetwork
from nncli.nn.secants import TINY, SecantPass

BATCH = 256
FEWEST_ROWS = 32
SUREST = 1e-15
"""A probability counts as no nearer than this to 0 or 1."""


class Lines(NamedTuple):
    """For each row, an output's base and the contributions add up to that output's value."""

    outputs: Array
    values: Array
    contributions: Array
    """(rows, features)"""


class Explainer:
    def __init__(self, model: Model, background: Background) -> None:
        self.model, self.background = model, background
        mean, deviations = np.split(background.references, [1], axis=1)
        references = np.concatenate([mean + deviations, mean - deviations], axis=1)
        self._rows = _batch(model) - references.shape[1]
        self._passes = [
            SecantPass(network, own, _batch(model))
            for network, own in zip(model.members, references, strict=True)
        ]
        stage = model.members[0].nodes[0].spec
        assert isinstance(stage, InputStage)
        origins = np.array(model.encoding.origins)[stage.origins()]
        self._cells = origins[:, None] * _batch(model) + np.arange(_batch(model))
        """Where each of a batch's shares goes, in a (features, batch) array."""

    @classmethod
    def fit(cls, model: Model, x: Array) -> "Explainer":
        """One whose background is `x`, which are rows in random order."""
        pairs, outputs = pairs_per_member(model), len(explained_names(model.encoding))
        references = [
            _references(network, x, pairs, _batch(model), stream(0, "references", member))
            for member, network in enumerate(model.members)
        ]
        offsets = np.zeros((outputs, len(model.encoding.features)))
        background = Background(references=np.array(references), base=[], offsets=offsets)
        return cls(model, background)._centred(x)

    def of_member(self, member: int, x: Array) -> "Explainer":
        """One for a member alone, with one batch of `x` for its background."""
        alone = copy(self)
        alone.model, alone._passes = self.model.member(member), [self._passes[member]]
        return alone._centred(x[: self._rows])

    def lines(self, x: Array, outputs: Array | int | None, values: Array | None = None) -> Lines:
        """For an output of each row, or else its greatest. The caller may know their `values`."""
        chosen, found, shares = self._shares(x, outputs)
        values = found if values is None else values
        shares -= self.background.offsets[chosen]
        # Rounding leaves a rest, and so do layers without a secant.
        rest = values - np.take(self.background.base, chosen) - shares.sum(axis=1)
        sizes = np.abs(shares) + ~shares.any(axis=1, keepdims=True)
        return Lines(chosen, values, shares + sizes * (rest / sizes.sum(axis=1))[:, None])

    def _centred(self, x: Array) -> "Explainer":
        """Make each feature's contributions 0 on average over `x`."""
        outputs = np.arange(len(self.background.offsets))
        x, base, offsets = x[: rows_per_output(len(x), len(outputs))], [], []
        for span in spans(len(outputs), x.size, 1 << 20):
            count = len(outputs[span])
            _, values, shares = self._shares(np.tile(x, (count, 1)), outputs[span].repeat(len(x)))
            base += values.reshape(count, -1).mean(axis=1).tolist()
            offsets.append(shares.reshape(count, len(x), -1).mean(axis=1, dtype=np.float32))
        self.background = self.background.model_copy(
            update={"base": base, "offsets": np.vstack(offsets)}
        )
        return self

    def _shares(self, x: Array, outputs: Array | int | None) -> Lines:
        """Measured from the references, and not yet from the background."""
        chosen, values = np.zeros(len(x), np.intp), np.zeros(len(x))
        chosen[:] = 0 if outputs is None else outputs
        shares = np.zeros((len(x), self.background.offsets.shape[1]))
        for span in spans(len(x), 1, self._rows):
            count = span.stop - span.start
            logits = np.array([run.forward(x[span]) for run in self._passes], float).mean(axis=0).T
            every = explained_values(self.model, self.model.answer(logits))
            wanted = every.argmax(axis=1)
            if outputs is not None:
                wanted[:count] = chosen[span]
            own, columns = every[np.arange(len(every)), wanted], range(self._rows, len(logits))
            total = np.zeros(self._cells.shape, self.model.members[0].values.dtype)
            for column in columns:
                weights = self._secant(logits, logits[column], wanted, own - every[column, wanted])
                for run in self._passes:
                    run.add_shares(weights.T, column, total)
            total /= len(columns) * len(self._passes)
            summed = np.bincount(self._cells.ravel(), total.ravel(), shares.shape[1] * len(logits))
            shares[span] = summed.reshape(-1, len(logits)).T[:count]
            chosen[span], values[span] = wanted[:count], own[:count]
        return Lines(chosen, values, shares)

    def _secant(self, logits: Array, reference: Array, outputs: Array, rise: Array) -> Array:
        """Weights that turn the logits' differences from a reference into the output's `rise`."""
        units, encoding = np.arange(logits.shape[1]), self.model.encoding
        if not encoding.classes or len(units) == 1:
            run = (logits - reference)[np.arange(len(logits)), outputs] + TINY
            return np.asarray((units == outputs[:, None]) * (rise / run)[:, None])
        # Log-odds are a logit less the others' log-sum-exp. The secant of that weighs each by the
        # logarithmic mean of its two shares among the others.
        is_own = units == outputs[:, None] + (encoding.positive or 0)
        others = np.where(is_own, -1e30, np.stack(np.broadcast_arrays(logits, reference)))
        others -= np.logaddexp.reduce(others, axis=2, keepdims=True)
        gap = np.abs(others[0] - others[1]) + TINY
        weights = np.exp(others.max(axis=0)) * -np.expm1(-gap) / gap
        return np.asarray(is_own - weights / weights.sum(axis=1, keepdims=True))


def explained_values(model: Model, answer: Answer) -> Array:
    """(rows, outputs): a regression's predictions, or else log-odds."""
    if answer.probabilities is None:
        return answer.prediction
    positive = model.encoding.positive
    shares = answer.probabilities[:, slice(None) if positive is None else [positive]]
    shares = shares.clip(SUREST, 1 - SUREST)
    return np.asarray(np.log(shares / (1 - shares)))


def target_spreads(model: Model) -> Array:
    """What makes several targets comparable. Log-odds are so as they are."""
    encoding = model.encoding
    is_regression = encoding.task == "regression"
    return np.array(
        encoding.target_scale if is_regression else [1.0] * len(explained_names(encoding))
    )


def pairs_per_member(model: Model) -> int:
    return -(-PAIRS // len(model.members))


def rows_per_output(rows: int, outputs: int) -> int:
    """Each output takes passes of its own."""
    return max(FEWEST_ROWS, rows // outputs)


def _batch(model: Model) -> int:
    floats = model.members[0].floats_per_row * len(model.members)
    return max(4 * PAIRS, min(BATCH, PREDICT_FLOATS // (4 * floats)))


def _references(
    network: NeuralNetwork, x: Array, pairs: int, batch: int, rng: np.random.Generator
) -> Array:
    """A sum of all rows' deviations with random signs varies as one row's does, and shows none."""
    signs = rng.choice([-1.0, 1.0], (pairs, len(x)))
    signs -= signs.mean(axis=1, keepdims=True)
    weights = np.vstack([np.full(len(x), 1 / len(x)), signs / np.sqrt(len(x))])
    run, parts = network.bind(batch), []
    for span in spans(len(x), 1, batch):
        count = span.stop - span.start
        run.batch[:count] = x[span]
        run.steps[0].forward()
        parts.append(weights[:, span] @ run.steps[0].output.value[:, :count].T)
    return np.asarray(np.sum(parts, axis=0))
