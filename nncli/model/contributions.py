"""Each feature's contribution to a prediction: an estimate of its Shapley value.

A row is compared with a few references, in one backward pass each (see `nn/secants.py`). They lie
in pairs on either side of the training rows' mean, scattered as those rows are, and every member
has its own. So few references leave each feature with a bias, which is measured once and taken off.
"""

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.matrix import spans
from nncli.model.background import Background, Importance, explained_names
from nncli.model.model import Answer, Model
from nncli.nn.layers.entry import InputStage
from nncli.nn.network import PREDICT_FLOATS, NeuralNetwork
from nncli.nn.secants import TINY, SecantPass

PAIRS = 4
"""The fewest pairs of references, over all members."""
BATCH = 256
FEWEST_ROWS = 32
SUREST = 1e-15
"""A probability counts as no nearer than this to 0 or 1."""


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
        self._order = np.argsort(origins, stable=True)
        self._features, self._starts = np.unique(origins[self._order], return_index=True)

    @classmethod
    def fit(cls, model: Model, x: Array) -> "Explainer":
        """One whose background is `x`, which are rows in random order."""
        pairs, outputs = -(-PAIRS // len(model.members)), len(explained_names(model.encoding))
        x = x[: max(FEWEST_ROWS, len(x) // outputs)]
        references = [
            _references(network, x, pairs, _batch(model), stream(0, "references", member))
            for member, network in enumerate(model.members)
        ]
        offsets = np.zeros((outputs, len(model.encoding.features)))
        background = Background(references=np.array(references), base=[], offsets=offsets)
        explainer, base = cls(model, background), np.zeros(outputs)
        for span in spans(outputs, len(x) * x.shape[1], 1 << 20):
            chosen = np.arange(outputs)[span]
            _, values, shares = explainer._shares(np.tile(x, (len(chosen), 1)), chosen.repeat(len(x)))
            base[span] = values.reshape(len(chosen), -1).mean(axis=1)
            background.offsets[span] = shares.reshape(len(chosen), len(x), -1).mean(axis=1)
        background.base = base.tolist()
        return explainer

    def contributions(
        self, x: Array, outputs: Array | None = None, values: Array | None = None
    ) -> Array:
        """(rows, features) for one output a row, by default the greatest.

        With that output's base, they add up to its value, which the caller may know already.
        """
        outputs, found, shares = self._shares(x, outputs)
        shares -= self.background.offsets[outputs]
        # Rounding leaves a rest, and so do layers without a secant.
        rest = (found if values is None else values) - np.take(self.background.base, outputs)
        sizes = np.abs(shares) + TINY
        sizes *= ((rest - shares.sum(axis=1)) / sizes.sum(axis=1))[:, None]
        return np.add(shares, sizes, shares)

    def importance(self, x: Array, part: str, output: int | None = None) -> Importance:
        """Of one output; else of each row's predicted class, or the mean over the targets."""
        encoding = self.model.encoding
        if output is not None or len(encoding.targets) == 1:
            sizes = np.abs(self.contributions(x, None if output is None else np.full(len(x), output)))
        else:
            outputs = np.tile(np.arange(len(encoding.targets)), len(x))
            sizes = np.abs(self.contributions(x.repeat(len(encoding.targets), axis=0), outputs))
            sizes /= target_spreads(self.model)[outputs, None]
            sizes = sizes.reshape(len(x), len(encoding.targets), -1).mean(axis=1)
        spread = sizes.std(axis=0) / np.sqrt(max(1, len(x) - 1))
        return Importance(part=part, rows=len(x), mean=sizes.mean(axis=0), spread=spread)

    def _shares(self, x: Array, outputs: Array | None) -> tuple[Array, Array, Array]:
        """Each row's output, its value, and the features' shares in how the references' differ."""
        chosen, values = np.zeros(len(x), np.intp), np.zeros(len(x))
        shares = np.zeros((len(x), self.background.offsets.shape[1]))
        for span in spans(len(x), 1, self._rows):
            count = span.stop - span.start
            logits = np.mean([run.forward(x[span]) for run in self._passes], 0, np.float64).T
            every = explained_values(self.model, self.model.answer(logits))
            wanted = every.argmax(axis=1)
            if outputs is not None:
                wanted[:count] = outputs[span]
            own, columns = every[np.arange(len(every)), wanted], range(self._rows, len(logits))
            total = np.zeros((len(self._order), len(logits)), self.model.members[0].values.dtype)
            for column in columns:
                weights = self._secant(logits, logits[column], wanted, own - every[column, wanted])
                for run in self._passes:
                    run.add_shares(weights.T, column, total)
            by_feature = np.add.reduceat(total[self._order, :count], self._starts)
            shares[span, self._features] = by_feature.T / (len(columns) * len(self._passes))
            chosen[span], values[span] = wanted[:count], own[:count]
        return chosen, values, shares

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
    return np.array(encoding.target_scale if is_regression else [1.0] * len(explained_names(encoding)))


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
