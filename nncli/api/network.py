"""A network made of layer objects, on the engine that the commands use."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nncli.api.answers import like_targets
from nncli.api.arguments import (
    PathLike,
    as_callback,
    as_numbers,
    as_output,
    force_as_argument,
    warn,
)
from nncli.api.columns import Columns
from nncli.api.layers import (
    DenseLayer,
    HiddenLayer,
    InputLayer,
    LayerObject,
    MethodLike,
    OutputLayer,
)
from nncli.api.stack import Stack
from nncli.api.targets import Targets
from nncli.base.arrays import Array, stream
from nncli.base.files import check_output
from nncli.config.loading import config_from
from nncli.data.dataset import load_dataset
from nncli.data.split.trained_rows import TrainedRows
from nncli.diagnosis.outcome import judge_outcome
from nncli.errors import InputError
from nncli.experiment.experiment import Experiment
from nncli.experiment.resolving import resolve
from nncli.model.file import save_model
from nncli.model.model import Model
from nncli.model.statistics import describe_initial
from nncli.nn.network import Pass
from nncli.nn.optimizers import Updater
from nncli.training.ensemble import train_ensemble
from nncli.training.listener import Callback

_ASSIGNED = {"init": "assigned", "formula": "", "expected_mean": None, "expected_std": None}


class _LastForward(threading.local):
    """A thread's own last `forward`, and what may follow it."""

    run: Pass | None = None
    names: tuple[str, ...] = ()
    next = "forward"


class Network:
    """Joins layers, attaching any that are not yet, and draws their weights from `seed`.

    Weights that were assigned, edited or trained are kept. Inputs are used as they are, unscaled.
    """

    def __init__(
        self,
        layers: Sequence[LayerObject],
        seed: int = 0,
        *,
        optimizer: MethodLike = "adam",
        dtype: str = "float32",
    ) -> None:
        self.layers = tuple(layers)
        first, hidden, last = _in_order(self.layers)
        self._dense: list[DenseLayer] = [*hidden, last]
        before: list[InputLayer | HiddenLayer] = [first, *hidden]
        for previous, layer in zip(before, self._dense, strict=True):
            layer.attach_after(previous)
        entries = [layer.entry for layer in self.layers]
        self._stack = Stack(entries, last.lossfn, seed, {"optimizer": optimizer, "dtype": dtype})
        self._allocate()
        self._targets, self._steps = Targets(self._engine.objective), 0
        self._inputs = Columns("x", first.length)
        self._initial: Array | None = None
        self._trained_rows = TrainedRows()

    def _allocate(self) -> None:
        """Make the buffers, and move the layers' parameters into them."""
        experiment = self._experiment = self._stack.experiment()
        net, drawn = experiment.new_network(), experiment.new_network()
        self._engine = net
        for at, layer in enumerate(self._dense, start=1):
            layer.move_in((self._stack, at), net.sites[at - 1], drawn.sites[at - 1])
        self._auto_scales, self._scales = net.lr_scales(), net.lr_scales()
        self._updater = Updater(
            experiment.config.training.optimizer,
            net.parameters,
            net.gradients,
            self._scales,
            matrices=net.hidden_matrices(),
        )
        self._batch = _LastForward()

    def __getstate__(self) -> tuple[dict[str, Any], Array, Array]:
        """A copied view is no view any more, so a copy or a pickle makes its buffers anew."""
        bound = dict.fromkeys(("_experiment", "_engine", "_updater", "_batch"))
        return vars(self) | bound, self._engine.values, self._updater.state

    def __setstate__(self, state: tuple[dict[str, Any], Array, Array]) -> None:
        vars(self).update(state[0])
        self._allocate()
        self._engine.values[...], self._updater.state[...] = state[1:]

    def __repr__(self) -> str:
        return f"Network({list(self.layers)}, seed={self._stack.seed})"

    def forward(self, x: ArrayLike) -> Array:
        """The (rows, outputs) activated outputs for (rows, inputs) numbers, or for one row."""
        rows, batch = self._rows(x), self._batch
        if batch.run is None or len(batch.run.batch) != len(rows):
            batch.run = self._engine.bind(len(rows), stream(self._stack.seed, "dropout", 0))
        with self._experiment.config.training.thread_limit():
            batch.run.forward(rows)
        batch.names, batch.next = self._inputs.names_of(x), "backward"
        # A copy, since a linear output is the buffer that the next call fills.
        return np.array(self._engine.objective.outputs(batch.run.logits.value.T), order="C")

    def predict(self, x: ArrayLike) -> Array:
        """A label or a number per row, like the `y` it learnt; for several, (rows, outputs)."""
        encoding, _ = self._targets.described(self.layers[0].length)
        model = Model(encoding, [self._engine])
        with self._experiment.config.training.thread_limit():
            logits = model.logits(self._rows(x))
        return like_targets(model, model.answer(logits).prediction)

    def backward(self, y: ArrayLike) -> float:
        """The mean loss of the last `forward` against `y`. Fills each layer's `dW` and `dBias`."""
        batch = self._batch
        if batch.run is None or batch.next != "backward":
            raise InputError("Call forward(x) before each backward(y).")
        objective, logits = self._engine.objective, batch.run.logits
        targets = objective.targets(self._targets.read(y, len(batch.run.batch)))
        with self._experiment.config.training.thread_limit():
            loss = objective.bind(logits.value, logits.grad)(targets, None)
            batch.run.backward()
        self._inputs.learn(batch.names)
        batch.next = "step"
        return loss

    def step(self, lr: float | None = None) -> None:
        """One step of the optimiser, at its own learning rate or at `lr`."""
        if self._batch.next != "step":
            raise InputError("Call forward(x) and then backward(y) before each step().")
        if lr is not None and not (isinstance(lr, Real) and 0 <= lr < np.inf):
            raise InputError(f"lr should be a finite number from 0 up, not {lr!r}.")
        self._remember_start()
        if self._scales is not None:  # they belong to `lr: auto`
            self._scales[...] = self._auto_scales if lr is None else 1
        self._steps += 1
        self._updater.step(self._steps, self._experiment.lr if lr is None else lr)
        self._engine.gradients.fill(0)
        self._batch.next = "forward"

    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        lr: float | None = None,
        validation: float = 0,
        callback: Callback | None = None,
        **training: Any,
    ) -> dict[str, Any]:
        """Train from the present weights, and return the metrics, `history` and `layer_history`.

        `training` takes the keys of a config's `training` section. `validation` is the share of
        rows to hold out. Without `y`, the network learns to reconstruct `x`. `callback` is as in
        `nncli.train`.
        """
        rows = self._rows(x)
        if not isinstance(validation, Real):
            raise InputError(
                "validation is the share of x to hold out, such as 0.2. To score other rows, "
                "compare predict(x) with their targets."
            )
        if "dtype" in training:
            raise InputError("A network keeps its dtype. Pass it to Network(…) instead.")
        if training.get("refit") is True:
            raise InputError("fit has no refit. Fit a new network with validation=0.")
        if training.get("tensorboard"):
            raise InputError("fit writes no files. Use nncli.train, or log from a callback.")
        training, callback = self._stack.training | training, as_callback(callback)
        if lr is not None:
            method = training["optimizer"]
            named = method if isinstance(method, Mapping) else {"type": method}
            training["optimizer"] = {**named, "lr": lr}
        experiment = self._experiment_on(rows, y, float(validation), training)
        self._inputs.learn(self._inputs.names_of(x))
        self._remember_start()
        self._trained_rows = experiment.data.trained_rows(1).without_repeats()
        copy = experiment.network_with(self._engine.values)
        outcome = train_ensemble(experiment, network=copy, callback=callback)
        model = outcome.model
        # After a divergence or Ctrl-C too, the last good weights are kept.
        self._engine.values[...], self._batch.next = model.members[0].values, "forward"
        scores = outcome.scores_or_raise()
        self._targets.fitted = model.encoding, model.guess
        for caveat in experiment.data.caveats:
            warn(caveat)
        said: dict[str, Any] = {"notes": experiment.data.notes, "caveats": experiment.data.caveats}
        said["outcome"] = judge_outcome(experiment, outcome).model_dump()
        course = {"history": outcome.history, "layer_history": outcome.layers.rows()}
        return outcome.summary.model_dump() | scores.report() | said | course

    def inspect(self) -> list[dict[str, Any]]:
        """Each layer's weights in statistics, now and at the start, as in `inspect --json`."""
        reports = self._model().layers()
        for layer, report in zip(self._dense, reports, strict=True):
            for name, parameter in layer.parameters.items():
                if parameter.drawn is None:
                    report[name] |= _ASSIGNED
        return reports

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a model file for `nncli.load` and for `predict`, `inspect` and `export`."""
        with force_as_argument():
            check_output(file := as_output(path), force)
        if not np.isfinite(self._engine.values).all():
            raise InputError("Some weights are not finite. Train again with a lower learning rate.")
        save_model(self._model(), file)

    def _rows(self, x: ArrayLike) -> Array:
        array, inputs = as_numbers(self._inputs.arranged(x), "x"), self.layers[0].length
        if array.ndim < 2 and inputs > 1:
            array = array[None]
        if not array.size or array.size != len(array := np.atleast_1d(array)) * inputs:
            raise InputError(
                f"x has the shape {array.shape}, but the network takes (rows, {inputs})."
            )
        return np.ascontiguousarray(array.reshape(-1, inputs))

    def _planned(
        self, x: ArrayLike | None, y: ArrayLike | None, training: dict[str, Any], preprocess: str
    ) -> tuple[Experiment, Array]:
        """What `fit` would train, and the values that it would start from."""
        training = self._stack.training | training
        if x is None:
            return replace(self._stack, training=training).experiment(), self._engine.values
        return self._experiment_on(self._rows(x), y, 0, training, preprocess), self._engine.values

    def _experiment_on(
        self,
        x: Array,
        y: ArrayLike | None,
        validation: float,
        training: dict[str, Any],
        preprocess: str = "none",
    ) -> Experiment:
        data = {"path": "arrays", "validation": validation, "preprocess": preprocess}
        data["wild_targets"] = "keep"  # a Network learns from the rows as they are given
        config = config_from(self._stack.config() | {"data": data, "training": training})
        # The output as it is now, whatever the task would suggest.
        objective, model = self._engine.objective, config.model
        output = model.output.replace(activation=objective.activation)
        config = config.replace(model=model.replace(output=output, loss=objective.loss))
        assert config.data
        source = self._targets.source(x, y, config.data)
        dataset = load_dataset(
            config.data,
            config.seed,
            dtype=config.training.dtype,
            source=source,
            inherited=self._trained_rows,
        )
        return resolve(config, dataset)

    def _remember_start(self) -> None:
        if self._initial is None:
            self._initial = self._engine.values.copy()

    def _model(self) -> Model:
        # Resolved anew, since a layer's method may have changed.
        now = self._stack.experiment().network_with(self._engine.values)
        start = describe_initial(
            now if self._initial is None else now.with_values(self._initial), now
        )
        encoding, guess = self._targets.described(self.layers[0].length)
        return Model(self._targets.named(encoding, self._inputs.names), [now], start, guess)


def _in_order(layers: Sequence[LayerObject]) -> tuple[InputLayer, list[HiddenLayer], OutputLayer]:
    hidden = [layer for layer in layers[1:-1] if isinstance(layer, HiddenLayer)]
    first, last = (layers[0], layers[-1]) if layers else (None, None)
    is_ordered = len(hidden) == len(layers) - 2
    if not (isinstance(first, InputLayer) and isinstance(last, OutputLayer) and is_ordered):
        raise InputError(
            f"A network is an InputLayer, any HiddenLayers and an OutputLayer, not {layers}."
        )
    return first, hidden, last
