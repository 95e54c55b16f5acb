"""The collector for nncli's networks: one batch, two passes forward at most, and three back."""

from dataclasses import replace
from math import sqrt

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.diagnosis import signal_stats
from nncli.diagnosis.measurements import Details, LayerMeasurements, Measurements, Setup
from nncli.diagnosis.signal_stats import centred, norm, ratio, rms, some_units
from nncli.diagnosis.targets import constant_loss, easy_targets, mean_logits, target_rank
from nncli.diagnosis.updates import first_update
from nncli.diagnosis.verdict import Diagnosis, judge
from nncli.experiment.auto import describe_choices
from nncli.experiment.experiment import Experiment
from nncli.model.statistics import describe, summarize
from nncli.model.units import activation_steps, dead_fraction, saturated_fraction
from nncli.nn.activations import IDENTITY
from nncli.nn.layers import Layer, WeightSite, walk
from nncli.nn.layers.base import Stage
from nncli.nn.layers.entry import InputStage
from nncli.nn.network import NeuralNetwork
from nncli.nn.objective import Objective

MOST_ROWS, FEWEST_ROWS = 256, 64
FLOATS = 4_000_000
"""What the rows may fill of each kind of buffer, unless they are the fewest."""
IMAGE_FLOATS, FEWEST_IMAGES = 24_000_000, 16
JACOBIAN_OUTPUTS, JACOBIAN_ROWS = 32, 4
TRAINED = {
    "init": "trained",
    "formula": "taken from model.weights_from",
    "expected_mean": None,
    "expected_std": None,
}
ASSIGNED = {"init": "assigned", "formula": ""}


def diagnose(experiment: Experiment, detailed: bool = False) -> Diagnosis:
    """By the probe alone. A report needs a `detailed` one."""
    return judge(measure(experiment, detailed))


def measure(experiment: Experiment, detailed: bool, values: Array | None = None) -> Measurements:
    """`values` stand in for those that the config draws."""
    with experiment.config.training.thread_limit(), np.errstate(all="ignore"):
        probe = Probe(experiment, values)
        measured = probe.measure()
        return replace(measured, details=probe.details()) if detailed else measured


class Probe:
    def __init__(self, experiment: Experiment, values: Array | None = None) -> None:
        self.experiment, self.network = experiment, experiment.new_network()
        self.assigned: set[str] = set()
        if values is not None:
            drawn, self.network = self.network, experiment.network_with(values)
            pairs = zip(self.network.sites, drawn.sites, strict=True)
            self.assigned = {a.node.name for a, b in pairs if (a.values[0] != b.values[0]).any()}
        self.x, self.targets = _draw_batch(experiment, self.network)
        self.rng = stream(experiment.config.seed, "probe", "noise")
        self.run = self.network.bind(len(self.x), self.rng, input_grad=True)
        self.entry = self.run.steps[0].output
        self.steps = {step.node: step for step in self.run.steps}
        self.activated = activation_steps(self.network, self.run)
        base_sites = experiment.pretrained.model.members[0].sites if experiment.pretrained else []
        self.base_weights = {site.node.name: site.values[0] for site in base_sites}

    def measure(self) -> Measurements:
        sites, objective, targets = self.network.sites, self.network.objective, self.targets
        last_hidden, other_draw = self.run.steps[-1].input.value, None
        if any(node.spec.is_random() for node in walk(self.network.nodes)):
            self._forward(self.x)
            other_draw = centred(some_units(last_hidden))
        self._forward(self.x)
        logits, features = self.run.logits.value.copy(), some_units(last_hidden)
        signal, correlation = rms(varying := centred(features)), 1.0
        if other_draw is not None:
            correlation = ratio(float((varying * other_draw).mean()), signal**2, 1.0)
        sensitivity = self._sensitivity(logits)

        self._loss(logits, easy_targets(self.entry.value, targets, self.rng))
        self.run.logits.grad[...] = centred(self.run.logits.grad)  # a bias alone learns the mean
        self.run.backward()
        easy_errors = [some_units(self._errors(site)).astype(logits.dtype) for site in sites]
        loss = self._loss(logits, targets)
        self.run.backward()

        guess = chance = constant_loss(objective, mean_logits(objective, targets), targets)
        if objective.loss.fused_with:  # with a rare class, even odds are far worse than chance
            guess = max(chance, constant_loss(objective, np.zeros_like(logits[:, 0]), targets))
        limit, length = self.experiment.config.training.clip_norm, norm(self.network.gradients)
        clipping = limit / length if limit and length > limit else 1.0
        gate = self.network.nodes[1].values.get("gate")
        let_through = 1 if gate is None else rms(gate)
        layers = zip(sites, self._named_methods(), easy_errors, strict=True)
        return Measurements(
            setup=_setup(self.experiment, self.network),
            layers=[self._measure_layer(*each, clipping) for each in layers],
            inputs=self._inputs(),
            loss=loss,
            chance_loss=chance,
            loss_ratio=ratio(loss, guess, 1.0),
            target_rank=min(target_rank(targets), len(self.entry.value)),
            rank=signal_stats.effective_rank(last_hidden),
            signal=signal / let_through,
            relative_signal=ratio(signal, rms(features)),
            dropout_correlation=correlation,
            sensitivity=sensitivity,
            clipping=clipping,
            flat_outputs=_flat_outputs(objective, logits),
        )

    def _inputs(self) -> Array:
        """Embeddings count as the zeros they began as: what they learnt is no fault of the data."""
        inputs, entry = self.entry.value.astype(np.float64), self.network.nodes[0].spec
        assert isinstance(entry, InputStage)
        inputs[sum(entry.widths()[:2]) :] = 0
        return inputs

    def details(self) -> Details:
        self._forward(self.x)
        parameters, activations = describe(self.network), []
        for site, described in zip(self.network.sites, parameters, strict=True):
            values = site.layer.by_unit(site.node, self.activated[site.rank].output.value)
            activations.append(signal_stats.describe_values(values))
            described["gradients"] = summarize(site.gradients[0])
            if site.block and site.ends_branch:
                described["stream"] = summarize(self.steps[site.block].output.value)
            if self._is_trained(site):
                origin = TRAINED | (ASSIGNED if site.node.name in self.assigned else {})
                described |= {part: described[part] | origin for part in ("weights", "biases")}
        jacobian = signal_stats.singular_values(self._jacobians())
        auto = describe_choices(self.experiment.written, self.experiment.config)
        return Details(parameters, activations, jacobian, auto)

    def _measure_layer(
        self, site: WeightSite, named: set[str], easy_errors: Array, clipping: float
    ) -> LayerMeasurements:
        node, layer, optimizer = site.node, site.layer, self.experiment.config.training.optimizer
        (weights, biases), errors = site.values, self._errors(site)
        inputs = some_units(layer.patches(node, self.steps[node].input.value))
        by_row = [inputs.shape[1] * some_units(each) for each in (errors, easy_errors)]
        if not site.is_output:
            optimizer = optimizer.for_matrices()
        # A filter's gradient is a mean over positions as well as rows.
        samples = self.experiment.batch_size * node.n_out // site.n_out
        update, useful = first_update(optimizer, samples, clipping, inputs, *by_row)
        rate = optimizer.effective_lr() * layer.lr_scale
        rate *= 1 if site.is_output else optimizer.matrix_gain(site.n_in, site.n_out)
        step = self.activated[site.rank]
        activation = step.node.spec.own_activation() or IDENTITY
        values = some_units(layer.by_unit(node, step.output.value))
        slope = None if step.slope is None else layer.by_unit(node, step.slope)
        methods = {} if self._is_trained(site) else layer.methods()
        return LayerMeasurements(
            name=node.name,
            n_in=site.n_in,
            n_out=site.n_out,
            kernel=site.kernel,
            is_output=site.is_output,
            in_branch=site.block is not None,
            activation=activation.type,
            lr_scale=layer.lr_scale,
            methods={key: each.type for key, each in methods.items() if each and key in named},
            rms=rms(values),
            signal=rms(centred(values)),
            dead=dead_fraction(activation, slope),
            saturated=saturated_fraction(activation, slope),
            distinct_units=signal_stats.distinct_units(weights, biases, errors),
            weight_mean=float(weights.sum(dtype=np.float64)) / weights.size,
            weight_rms=norm(weights) / sqrt(weights.size),
            gradient_rms=norm(site.gradients[0]) / sqrt(weights.size),
            update_rms=rate * update,
            useful_update_rms=rate * useful,
        )

    def _forward(self, x: Array) -> None:
        """As in training, but batch norm's running estimates stay."""
        estimates = self.network.values[len(self.network.parameters) :]
        before = estimates.copy()
        self.run.forward(x)
        estimates[...] = before

    def _loss(self, logits: Array, targets: Array) -> float:
        """Also sets the gradient of the logits."""
        return self.network.objective.bind(logits.copy(), self.run.logits.grad)(targets, None)

    def _errors(self, site: WeightSite) -> Array:
        return site.layer.by_unit(site.node, self.steps[site.node].output.grad)

    def _is_trained(self, site: WeightSite) -> bool:
        """Whether its weights come from `model.weights_from` or the user, and so from no method."""
        base = self.base_weights.get(site.node.name)
        is_base = base is not None and np.array_equal(base, site.values[0])
        return is_base or site.node.name in self.assigned

    def _named_methods(self) -> list[set[str]]:
        model, named = self.experiment.written.model, {}

        def note(layer: Layer, names: list[str]) -> dict[str, object]:
            named.update(dict.fromkeys(names, set(layer.methods()) - model.left_to_auto(layer)))
            return {}

        model.edited(note)
        # The default model's layers and a block's own projection are not written.
        shared = {key for key, method in model.init if method.type != "auto"}
        return [named.get(site.node.name, shared) for site in self.network.sites]

    def _sensitivity(self, logits: Array) -> float:
        self.run.logits.grad[...] = self.rng.standard_normal(logits.shape)
        self.run.backward()
        gain = rms(some_units(self.entry.grad, 256)) * sqrt(len(self.entry.grad) / len(logits))
        spread = rms(centred(some_units(self.entry.value, 256)))
        return ratio(gain * spread, rms(centred(some_units(logits))), 1.0)

    def _jacobians(self) -> Array:
        """d(logits)/d(input) at a few rows. Each enters once per output, and asks for that one."""
        rows, grad = len(self.x), self.run.logits.grad
        outputs = min(len(grad), JACOBIAN_OUTPUTS, max(1, rows // 2))
        points = max(1, min(JACOBIAN_ROWS, rows // (2 * outputs)))
        copies = np.arange(points * outputs)
        x = self.x.copy()
        x[copies] = self.x[copies // outputs]
        self._forward(x)
        grad.fill(0)
        grad[copies % outputs, copies] = 1
        self.run.backward()
        return self.entry.grad.T[copies].reshape(points, outputs, -1).astype(np.float64)


def _flat_outputs(objective: Objective, logits: Array) -> float:
    if not _unusual_output(objective):
        return 0.0
    values = some_units(logits)
    return float(np.mean(objective.activation(values + 0.01) - objective.activation(values) < 1e-6))


def _unusual_output(objective: Objective) -> str:
    name = objective.activation.type
    return "" if objective.loss.fused_with or name in ("none", "softmax", "exp") else name


def dropout_of(layer: Stage) -> float:
    return getattr(layer, "rate", 0.0) if layer.is_random() else 0.0


def _draw_batch(experiment: Experiment, network: NeuralNetwork) -> tuple[Array, Array]:
    """(rows, columns) inputs and (rows, units) targets: training rows, or else normal ones."""
    objective, rng = network.objective, stream(experiment.config.seed, "probe")
    rows = max(FEWEST_ROWS, min(MOST_ROWS, FLOATS // network.floats_per_row))
    if network.architecture.input.shape:
        rows = max(FEWEST_IMAGES, min(rows, IMAGE_FLOATS // network.floats_per_row))
    if experiment.dataset:
        block = experiment.dataset.train.sample(rows, rng)
        return block.x, objective.targets(block.y)
    x = rng.standard_normal((rows, experiment.layout.columns))
    if objective.activation.type == "softmax":
        return x, objective.targets(rng.integers(objective.units, size=rows))
    return x, objective.outputs(rng.standard_normal((rows, objective.units)))


def _setup(experiment: Experiment, network: NeuralNetwork) -> Setup:
    layers = [node.spec for node in walk(network.nodes)]
    training, data = experiment.config.training, experiment.config.data
    optimizer, steps = training.optimizer, experiment.epochs * experiment.steps_per_epoch
    multiplier = training.schedule.bind(experiment.epochs, experiment.steps_per_epoch)
    sampled = range(0, steps, steps // 200 + 1)
    return Setup(
        optimizer=optimizer.type,
        is_adaptive=optimizer.is_adaptive,
        lr=experiment.lr,
        usual_lr=optimizer.usual_lr,
        effective_lr=optimizer.effective_lr(),
        steps=steps,
        full_steps=steps * sum(map(multiplier, sampled)) / max(1, len(sampled)),
        dtype=training.dtype,
        is_cross_entropy=bool(experiment.config.model.objective().loss.fused_with),
        has_data=experiment.dataset is not None,
        is_lr_auto=experiment.written.training.optimizer.lr == "auto",
        is_fine_tuning=experiment.pretrained is not None,
        can_standardise=data is not None
        and data.preprocess != "standard"
        and not experiment.pretrained,
        weight_decay=optimizer.weight_decay,
        decouples_decay=optimizer.decouples_decay,
        momentum=optimizer.inertia(),
        eps=optimizer.divisor_offset(),
        clip_norm=training.clip_norm,
        dropout=max(map(dropout_of, layers)),
        norm_batch=experiment.batch_size if any(each.needs_batch for each in layers) else None,
        outputs_averaged=1 if network.objective.loss.per_row else network.objective.units,
        unusual_output=_unusual_output(network.objective),
    )
