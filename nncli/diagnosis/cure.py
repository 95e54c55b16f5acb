"""The smallest change of initialisation, learning rate and scaling that leaves a network sound."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from nncli.config.sections import Config
from nncli.diagnosis.verdict import VERDICTS, Diagnosis, diagnose
from nncli.planning import Plan, make_plan, resolve

Change = Callable[[Any], dict[str, Any]]
AMPLE_ROOM = 0.02
"""The strain below which a partial cure is enough. Just within the limits, learning is slow."""


def cure(diagnosis: Diagnosis) -> Diagnosis:
    """The diagnosis of the cured config, which is its `probe.plan.written`."""
    best, config = diagnosis, diagnosis.probe.plan.written
    written = config.model, config.training
    for plan in _candidates(diagnosis) if diagnosis.findings else ():
        tried = diagnose(plan)
        is_as_written = (plan.written.model, plan.written.training) == written
        if tried.verdict == "healthy" and (is_as_written or tried.strain < AMPLE_ROOM):
            return tried
        # Of equal verdicts the fuller cure is the safer, but a mere warning is not worth a change.
        if best.verdict == "warning" == tried.verdict and best is diagnosis:
            continue
        best = min(tried, best, key=lambda each: VERDICTS.index(each.verdict))
    return best


def _candidates(diagnosis: Diagnosis) -> Iterator[Plan]:
    """From the least change to the most."""
    plan, kinds = diagnosis.probe.plan, {finding.kind for finding in diagnosis.findings}
    config = plan.written
    if "unscaled_inputs" in kinds and config.data and config.data.preprocess != "standard":
        config = config.replace(data=config.data.replace(preprocess="standard"))
        yield (plan := make_plan(config))
    fresh = with_weights(config, "auto", "auto")
    is_rate = kinds <= {"rate_too_low", "rate_too_high", "unscaled_inputs"}
    tried = [config]
    for candidate in (_with_auto_rate(config) if is_rate else fresh, _with_auto_rate(fresh)):
        if candidate not in tried:
            tried.append(candidate)
            yield replanned(plan, candidate)


def replanned(plan: Plan, config: Config) -> Plan:
    """A plan for another model or training on the data that `plan` has loaded."""
    return resolve(config, plan.dataset, plan.base)


def with_weights(config: Config, weights: Any, biases: Any = None) -> Config:
    """`config` with one method for all weights, and perhaps one for all biases."""
    methods = {"weights": weights} | ({"biases": biases} if biases else {})
    model = _each_layer(
        config, lambda layer: {k: v for k, v in methods.items() if getattr(layer, k, None)}
    )
    return config.replace(model=model.replace(init=model.init.replace(**methods)))


def _with_auto_rate(config: Config) -> Config:
    # A frozen layer stays frozen.
    model = _each_layer(
        config, lambda layer: {"lr_scale": 1} if getattr(layer, "lr_scale", 0) not in (0, 1) else {}
    )
    training = config.training
    if training.optimizer.lr != "auto":
        training = training.replace(optimizer=training.optimizer.replace(lr="auto"))
    return config.replace(model=model, training=training)


def _each_layer(config: Config, change: Change) -> Any:
    def changed(layer: Any) -> Any:
        inner = getattr(layer, "layers", None)
        return layer.replace(
            **change(layer), **({"layers": [*map(changed, inner)]} if inner else {})
        )

    model = changed(config.model)
    return model.replace(output=changed(model.output)) if change(model.output) else model
