"""The changes to a config that `--fix` may make, and the sound twins of a rehearsal."""

from collections.abc import Callable, Iterator
from functools import reduce
from math import ceil
from typing import Any

from nncli.config.sections import Config, Training
from nncli.diagnosis import causes, settings
from nncli.diagnosis.measurements import Measurements
from nncli.diagnosis.probe import dropout_of
from nncli.diagnosis.rehearsal import TWIN_STEPS, Causes
from nncli.experiment.auto.weights import significant
from nncli.experiment.experiment import Experiment
from nncli.nn.architecture import OUTPUT, Architecture
from nncli.nn.initializers.biases import NoBiases
from nncli.nn.layers import Layer

USUAL_BATCH, LARGE_BATCH = 32, 128


def remedies(experiment: Experiment, measured: Measurements) -> Iterator[tuple[Causes, Config]]:
    """Each suspect alone, and then more and more of them together. Some may change nothing.

    The cause `rate` stands for a rate too low or too high, which only the resolved config tells.
    """
    config, suspects = experiment.written, tuple(settings.suspects(measured))
    if is_unscaled := _is_unscaled(measured):
        yield ("unscaled_inputs",), CURES["unscaled_inputs"](config)
    blamed = {name for each in causes.of_the_start(measured) for name in each.layers}
    if blamed and not experiment.pretrained:  # no method has a say in trained weights
        for each in (*_redrawn(config, blamed), _fresh(config)):
            yield ("start",), each
    for kind in suspects:
        yield (kind,), CURES[kind](config)
    yield ("rate",), _with_auto_rate(config)
    suspects = ("unscaled_inputs",) * is_unscaled + suspects
    config = reduce(lambda config, kind: CURES[kind](config), suspects, config)
    yield suspects, config
    yield (*suspects, "rate"), _with_auto_rate(config)
    if not experiment.pretrained:
        yield (suspects := (*suspects, "start")), (config := _fresh(config))
    yield (*suspects, "rate"), (config := _with_auto_rate(config))
    if not experiment.config.training.schedule.decays:
        yield (*suspects, "rate"), (config := CURES["schedule"](config))
    if measured.setup.dropout:
        yield (*suspects, "dropout_noise"), (config := _with_dropout(config, 0))
    if "weight_decay" in suspects:
        yield suspects, (config := _with_optimizer(config, weight_decay=0))
    for factor in (20, 100, 0.5):  # a short run may need a bolder rate than `auto` dares
        lr = significant(factor * measured.setup.usual_lr, 1)
        yield (*suspects, "rate"), _with_optimizer(config, lr=lr)


def twin(experiment: Experiment, measured: Measurements) -> Config:
    """The same layers, with everything else as nncli would choose it."""
    config = _with_dropout(experiment.written, 0)
    config = config if experiment.pretrained else _fresh(config)

    def edit(layer: Layer, names: list[str]) -> dict[str, Any]:
        is_softmax = (own := layer.own_activation()) and own.type == "softmax" and names != [OUTPUT]
        mended = {"activation": "relu"} if is_softmax and not experiment.pretrained else {}
        return mended | ({} if layer.lr_factor() is None else {"lr_scale": 1})

    return _sound(experiment, measured, config.model.edited(edit), measured.setup.steps)


def plain(experiment: Experiment, measured: Measurements) -> Config:
    own = experiment.written.model
    model = Architecture(input=own.input, layers=[64, 64], loss=own.loss)  # type: ignore[list-item]
    model = model.replace(output={"units": own.output.units, "activation": own.output.activation})
    return _sound(experiment, measured, model, TWIN_STEPS)


def _sound(
    experiment: Experiment, measured: Measurements, model: Architecture, steps: int
) -> Config:
    config, own, data = experiment.written, experiment.config.training, experiment.dataset
    if data and not experiment.pretrained:
        has_labels = data.encoding.task in ("classification", "multilabel")
        output = model.output.replace(activation=None)
        model = model.replace(output=output, loss=None if has_labels else model.loss)
    if _is_unscaled(measured):
        config = CURES["unscaled_inputs"](config)
    training = Training(
        batch_size=min(max(experiment.batch_size, USUAL_BATCH), LARGE_BATCH),
        class_weights=own.class_weights,
        dtype=own.dtype,
    )
    epochs = ceil(min(steps, TWIN_STEPS) / training.steps_per_epoch(experiment.rows))
    model = model.replace(calibrate=False, threshold=None, ensemble=1)
    return config.replace(model=model, training=training.replace(epochs=epochs))


def with_methods(config: Config, **methods: Any) -> Config:
    """`config` with one method for all `weights`, or all `biases`."""
    model = config.model.edited(
        lambda layer, _: {key: new for key, new in methods.items() if layer.methods().get(key)}
    )
    return config.replace(model=model.replace(init=model.init.replace(**methods)))


def _is_unscaled(measured: Measurements) -> bool:
    return measured.setup.can_standardise and causes.unscaled_inputs(measured) is not None


def _fresh(config: Config) -> Config:
    """`auto` throughout. A layer without biases stays without them."""
    model = config.model.edited(
        lambda layer, _: {
            key: "auto" for key, own in layer.methods().items() if own and _draws(own)
        }
    )
    init = {key: "auto" for key, shared in model.init if _draws(shared)}
    return config.replace(model=model.replace(init=model.init.replace(**init)))


def _draws(method: object) -> bool:
    return not isinstance(method, NoBiases)


def _redrawn(config: Config, blamed: set[str]) -> list[Config]:
    """`auto` for the blamed layers alone, if that spares a hidden one."""
    spared: set[str] = set()

    def redrawn(*keys: str) -> Config:
        def edit(layer: Layer, names: list[str]) -> dict[str, Any]:
            if blamed.isdisjoint(names):
                spared.update(names if "weights" in layer.methods() else ())
                return {}
            methods = config.model.methods_of(layer)
            drawn = {key for key, method in methods.items() if _draws(method)}
            drawn -= config.model.left_to_auto(layer)
            return {key: "auto" for key in keys if key in drawn}

        return config.replace(model=config.model.edited(edit))

    local = [redrawn("weights"), redrawn("weights", "biases")]
    return local if spared - {OUTPUT} else []


def _with_training(config: Config, **changes: Any) -> Config:
    return config.replace(training=config.training.replace(**changes))


def _with_optimizer(config: Config, **changes: Any) -> Config:
    """Only the options that this optimiser has, and that differ."""
    optimizer = config.training.optimizer
    changes = {key: new for key, new in changes.items() if getattr(optimizer, key, new) != new}
    return _with_training(config, optimizer=optimizer.replace(**changes)) if changes else config


def _with_layers(config: Config, edit: Callable[[Layer], dict[str, Any]]) -> Config:
    return config.replace(model=config.model.edited(lambda layer, _: edit(layer)))


def _with_dropout(config: Config, most: float) -> Config:
    return _with_layers(config, lambda layer: {"rate": most} if dropout_of(layer) > most else {})


def _with_auto_rate(config: Config) -> Config:
    # A frozen layer stays frozen.
    config = _with_layers(
        config, lambda each: {} if each.lr_factor() in (None, 0, 1) else {"lr_scale": 1}
    )
    return _with_optimizer(config, lr="auto")


def _with_usual_momentum(config: Config) -> Config:
    betas = type(config.training.optimizer).model_fields.get("betas")
    return _with_optimizer(config, momentum=0.9, betas=betas and betas.default)


CURES: dict[str, Callable[[Config], Config]] = {
    "unscaled_inputs": lambda c: c.replace(data=c.data and c.data.replace(preprocess="standard")),
    "frozen": lambda c: _with_layers(
        c, lambda one: {"lr_scale": 1} if one.lr_factor() == 0 else {}
    ),
    "weight_decay": lambda c: _with_optimizer(
        c, weight_decay=0.01 if c.training.optimizer.decouples_decay else 1e-4
    ),
    "dropout_noise": lambda c: _with_dropout(c, 0.2),
    "small_batch": lambda c: _with_training(c, batch_size=USUAL_BATCH),
    "clipping": lambda c: _with_training(c, clip_norm=1.0),
    "eps": lambda c: _with_optimizer(c, eps=1e-8),
    "momentum": _with_usual_momentum,
    "schedule": lambda c: _with_training(c, schedule="auto"),
}
"""By the kind of finding that each removes."""
