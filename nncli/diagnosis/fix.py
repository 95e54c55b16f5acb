"""The smallest change of initialisation, learning rate and scaling that makes a network healthy."""

from collections.abc import Iterator
from typing import Any

from nncli.config.sections import Config
from nncli.diagnosis.probe import diagnose
from nncli.diagnosis.verdict import VERDICTS, Diagnosis
from nncli.experiment.experiment import Experiment
from nncli.experiment.loading import load_experiment
from nncli.experiment.resolving import resolve
from nncli.nn.architecture import OUTPUT
from nncli.nn.layers import Layer

NOT_OF_THE_WEIGHTS = {"rate_too_low", "rate_too_high", "unscaled_inputs", "bottleneck"}
LOW_RISK = 0.02
"""The risk below which a partial fix is enough. Just within the limits, learning is slow."""
SIMILAR_RISK = 2
"""A fix of a few layers is enough, too, with up to this many times the risk of the fullest."""


def fix(experiment: Experiment, diagnosis: Diagnosis) -> tuple[Experiment, Diagnosis]:
    """The fixed experiment, whose `written` is the config to use, with its own diagnosis."""
    best_experiment, best = experiment, diagnosis
    written, local = (experiment.written.model, experiment.written.training), []
    for candidate, is_local in _candidates(experiment, diagnosis) if diagnosis.findings else ():
        tried = diagnose(candidate)
        is_as_written = (candidate.written.model, candidate.written.training) == written
        if tried.verdict == "healthy" and (is_as_written or tried.risk < LOW_RISK):
            return candidate, tried
        if is_local and tried.verdict == "healthy":
            local.append((candidate, tried))
        # Of equal verdicts the fuller fix is the safer, but a mere warning is not worth a change.
        if best.verdict == "warning" == tried.verdict and best is diagnosis:
            continue
        if VERDICTS.index(tried.verdict) <= VERDICTS.index(best.verdict):
            best_experiment, best = candidate, tried
    for candidate, tried in local:
        # At two rates, the risks would be of different limits and could not be compared.
        if candidate.lr == best_experiment.lr and tried.risk < SIMILAR_RISK * best.risk:
            return candidate, tried
    return best_experiment, best


def _candidates(experiment: Experiment, diagnosis: Diagnosis) -> Iterator[tuple[Experiment, bool]]:
    """From the least change to the most, each with whether it is to the blamed layers alone."""
    config, findings = experiment.written, diagnosis.findings
    is_unscaled = any(each.kind == "unscaled_inputs" for each in findings)
    if is_unscaled and config.data and diagnosis.measurements.setup.can_standardise:
        config = config.replace(data=config.data.replace(preprocess="standard"))
        yield (experiment := load_experiment(config)), False
    blamed = {n for each in findings if each.kind not in NOT_OF_THE_WEIGHTS for n in each.layers}
    fresh = with_methods(config, weights="auto", biases="auto")
    local = _local_fixes(config, blamed) if blamed and not experiment.pretrained else []
    if experiment.pretrained:  # no method has a say in trained weights
        candidates = [_with_auto_rate(config)]
    elif blamed:
        candidates = [*local, fresh, _with_auto_rate(fresh)]
    else:
        candidates = [_with_auto_rate(config), _with_auto_rate(fresh)]
    tried = [config]
    for candidate in candidates:
        if candidate not in tried:
            tried.append(candidate)
            yield resolve(candidate, experiment.dataset, experiment.pretrained), candidate in local


def _local_fixes(config: Config, blamed: set[str]) -> list[Config]:
    """`auto` for the blamed layers alone, if that spares a hidden one."""
    spared: set[str] = set()

    def redrawn(*keys: str) -> Config:
        def edit(layer: Layer, names: list[str]) -> dict[str, Any]:
            if blamed.isdisjoint(names):
                spared.update(names if layer.methods() else ())
                return {}
            return {key: "auto" for key in keys if key not in config.model.left_to_auto(layer)}

        return config.replace(model=config.model.edited(edit))

    weights, both = redrawn("weights"), redrawn("weights", "biases")
    return [weights, both, _with_auto_rate(both)] if spared - {OUTPUT} else []


def with_methods(config: Config, **methods: Any) -> Config:
    """`config` with one method for all `weights`, or all `biases`."""
    model = config.model.edited(
        lambda layer, _: {key: new for key, new in methods.items() if layer.methods().get(key)}
    )
    return config.replace(model=model.replace(init=model.init.replace(**methods)))


def _with_auto_rate(config: Config) -> Config:
    # A frozen layer stays frozen.
    model = config.model.edited(
        lambda layer, _: {} if layer.lr_factor() in (None, 0, 1) else {"lr_scale": 1}
    )
    training = config.training
    if training.optimizer.lr != "auto":
        training = training.replace(optimizer=training.optimizer.replace(lr="auto"))
    return config.replace(model=model, training=training)
