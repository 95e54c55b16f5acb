"""The smallest change of initialisation, learning rate and scaling that leaves a network sound."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nncli.auto import auto_parts
from nncli.config.sections import Config
from nncli.diagnosis.advice import can_standardise
from nncli.diagnosis.verdict import VERDICTS, Diagnosis, diagnose
from nncli.layers import Dense
from nncli.planning import Plan, make_plan, resolve

Change = Callable[[Any, list[str]], dict[str, Any]]
"""From a config's entry, and the names of the layers that it stands for, to its new values."""
NOT_THE_START = {"rate_too_low", "rate_too_high", "unscaled_inputs", "bottleneck"}
AMPLE_ROOM = 0.02
"""The strain below which a partial cure is enough. Just within the limits, learning is slow."""
SAME_ROOM = 2
"""A cure of a few layers is enough, too, with up to this many times the strain of the fullest."""


def cure(diagnosis: Diagnosis) -> Diagnosis:
    """The diagnosis of the cured config, which is its `probe.plan.written`."""
    best, config = diagnosis, diagnosis.probe.plan.written
    written, local = (config.model, config.training), []
    for plan, is_local in _candidates(diagnosis) if diagnosis.findings else ():
        tried = diagnose(plan)
        is_as_written = (plan.written.model, plan.written.training) == written
        if tried.verdict == "healthy" and (is_as_written or tried.strain < AMPLE_ROOM):
            return tried
        if is_local and tried.verdict == "healthy":
            local.append(tried)
        # Of equal verdicts the fuller cure is the safer, but a mere warning is not worth a change.
        if best.verdict == "warning" == tried.verdict and best is diagnosis:
            continue
        best = min(tried, best, key=lambda each: VERDICTS.index(each.verdict))
    return next((each for each in local if _has_the_room_of(each, best)), best)


def _has_the_room_of(local: Diagnosis, fullest: Diagnosis) -> bool:
    """At two rates, the strains would be on different limits and could not be compared."""
    is_same_rate = local.probe.plan.lr == fullest.probe.plan.lr
    return is_same_rate and local.strain < SAME_ROOM * fullest.strain


def _candidates(diagnosis: Diagnosis) -> Iterator[tuple[Plan, bool]]:
    """From the least change to the most, each with whether it is to the blamed layers alone."""
    plan, findings = diagnosis.probe.plan, diagnosis.findings
    config = plan.written
    if any(each.kind == "unscaled_inputs" for each in findings) and can_standardise(plan):
        assert config.data
        config = config.replace(data=config.data.replace(preprocess="standard"))
        yield (plan := make_plan(config)), False
    blamed = {name for each in findings if each.kind not in NOT_THE_START for name in each.layers}
    fresh = with_weights(config, "auto", "auto")
    local = _local_cures(config, blamed) if blamed and not plan.base else []
    if plan.base:  # no method has a say in trained weights
        candidates = [_with_auto_rate(config)]
    elif blamed:
        candidates = [*local, fresh, _with_auto_rate(fresh)]
    else:
        candidates = [_with_auto_rate(config), _with_auto_rate(fresh)]
    tried = [config]
    for candidate in candidates:
        if candidate not in tried:
            tried.append(candidate)
            yield replanned(plan, candidate), candidate in local


def _local_cures(config: Config, blamed: set[str]) -> list[Config]:
    """`auto` for the blamed layers alone, if that spares a hidden one."""
    spared = []

    def redrawn(*parts: str) -> Config:
        def change(layer: Any, names: list[str]) -> dict[str, Any]:
            if not hasattr(layer, "weights"):
                return {}
            if blamed.isdisjoint(names):
                spared.append(isinstance(layer, Dense))
                return {}
            free = auto_parts(layer, config.model.init)
            return {part: "auto" for part in parts if part not in free}

        return config.replace(model=_each_layer(config, change))

    weights, both = redrawn("weights"), redrawn("weights", "biases")
    return [weights, both, _with_auto_rate(both)] if any(spared) else []


def replanned(plan: Plan, config: Config) -> Plan:
    """A plan for another model or training on the data that `plan` has loaded."""
    return resolve(config, plan.dataset, plan.base)


def with_weights(config: Config, weights: Any, biases: Any = None) -> Config:
    """`config` with one method for all weights, and perhaps one for all biases."""
    methods = {"weights": weights} | ({"biases": biases} if biases else {})
    model = _each_layer(
        config, lambda layer, _: {k: v for k, v in methods.items() if getattr(layer, k, None)}
    )
    return config.replace(model=model.replace(init=model.init.replace(**methods)))


def _with_auto_rate(config: Config) -> Config:
    # A frozen layer stays frozen.
    model = _each_layer(
        config,
        lambda layer, _: {"lr_scale": 1} if getattr(layer, "lr_scale", 0) not in (0, 1) else {},
    )
    training = config.training
    if training.optimizer.lr != "auto":
        training = training.replace(optimizer=training.optimizer.replace(lr="auto"))
    return config.replace(model=model, training=training)


def _each_layer(config: Config, change: Change) -> Any:
    def stack(layers: Sequence[Any] | None, parents: list[str]) -> dict[str, Any]:
        entries, start = [], 0
        for layer in layers or ():
            places = range(start, start + layer.repeat)
            names = [f"{parent}layers.{place}" for parent in parents for place in places]
            inner = stack(getattr(layer, "layers", None), [f"{name}." for name in names])
            entries.append(layer.replace(**change(layer, names), **inner))
            start = places.stop
        return {"layers": entries} if entries else {}

    model = config.model.replace(**stack(config.model.layers, [""]))
    output = change(model.output, ["output"])
    return model.replace(output=model.output.replace(**output)) if output else model
