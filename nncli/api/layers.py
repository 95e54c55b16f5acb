"""Layers as objects. Each stands for one entry of a config's `model` section."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nncli.api.arguments import as_numbers
from nncli.api.stack import STAND_IN, Stack
from nncli.base.arrays import Array
from nncli.config.loading import config_from
from nncli.errors import InputError
from nncli.nn.layers import WeightSite

MethodLike = str | Mapping[str, Any]
"""A name, or a mapping such as {"type": "leaky_relu", "slope": 0.2}, as in a config."""


class InputLayer:
    """`length` inputs, passed through `actfn`. It has no weights."""

    def __init__(self, length: int, actfn: MethodLike = "none") -> None:
        self.entry: dict[str, Any] = {"units": length, "activation": actfn}
        config_from({"model": {"input": self.entry}})
        self.length, self.actfn, self.previous = int(length), actfn, None

    def __repr__(self) -> str:
        return f"InputLayer({self.length})"


@dataclass
class Parameter:
    """A layer's weights or biases. In a `Network`, the arrays are views of its buffers."""

    values: Array | None = None
    drawn: Array | None = None
    """What the method gave, unless other values were assigned since."""
    gradient: Array | None = None

    @property
    def is_own(self) -> bool:
        """Whether the values were assigned, edited or trained, and so must not be drawn again."""
        if self.values is None:
            return False
        return self.drawn is None or not np.array_equal(self.values, self.drawn)

    def put(self, values: Array) -> None:
        if self.values is None:
            self.values = values.copy()
        self.values[...] = values


class DenseLayer:
    """What hidden and output layers share: activation(x·Wᵀ + Bias)."""

    def __init__(self, length: int, activation: MethodLike | None) -> None:
        self.entry: dict[str, Any] = {"units": length, "activation": activation}
        self._check(self.entry)
        self.length = int(length)
        self.previous: InputLayer | HiddenLayer | None = None
        self.parameters = {"weights": Parameter(), "biases": Parameter()}
        self.home: tuple[Stack, int] | None = None
        """The stack of the last network that the layer was given to, and its place there."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.length}, {self.entry['activation']!r})"

    def attach_after(self, previous: InputLayer | HiddenLayer) -> None:
        """Take `previous`'s outputs as inputs."""
        if previous is self.previous:
            return
        if not isinstance(previous, InputLayer | HiddenLayer):
            raise InputError(f"Attach {self} after an InputLayer or a HiddenLayer, not {previous}.")
        if self in _ending_in(previous):
            raise InputError(f"{self} cannot follow itself. Attach it after an earlier layer.")
        if self.previous is not None:
            raise InputError(f"{self} is already attached after {self.previous}. Make a new layer.")
        self.previous = previous

    def set_weights(self, method: MethodLike, **options: Any) -> None:
        """Draw the weights by a method of `nncli list`, as in `set_weights("normal", std=1)`."""
        self._set_method("weights", method, options)

    def set_biases(self, method: MethodLike, **options: Any) -> None:
        """Draw the biases by one of the methods of `nncli list`."""
        self._set_method("biases", method, options)

    @property
    def W(self) -> Array:
        """The (length, previous.length) weights. Assign to them, or edit them in place."""
        return self._values("weights")

    @W.setter
    def W(self, values: ArrayLike) -> None:
        self._assign("weights", values)

    @property
    def Bias(self) -> Array:
        """The (1, length) biases. Assign to them, or edit them in place."""
        return self._values("biases")

    @Bias.setter
    def Bias(self, values: ArrayLike) -> None:
        self._assign("biases", values)

    @property
    def dW(self) -> Array:
        """The loss's gradient by `W`, from `Network.backward` until `Network.step`."""
        return self._gradient("weights")

    @property
    def dBias(self) -> Array:
        """The loss's gradient by `Bias`, from `Network.backward` until `Network.step`."""
        return self._gradient("biases")

    def move_in(self, home: tuple[Stack, int], site: WeightSite, initial: WeightSite) -> None:
        """Live in a network's `site` from now on. `initial` holds what the methods drew for it."""
        held = (site.values, initial.values, site.gradients)
        values, drawn, gradients = (_by_name(*arrays) for arrays in held)
        for name, old in self.parameters.items():
            new = self.parameters[name] = Parameter(values[name], drawn[name], gradients[name])
            if old.is_own:
                values[name][...], new.drawn = old.values, old.drawn
        self.home = home

    def _check(self, entry: dict[str, Any]) -> None:
        section = {"output": entry} if isinstance(self, OutputLayer) else {"layers": [entry]}
        config_from({"model": section})

    def _shape(self, name: str) -> tuple[int, int]:
        if self.previous is None:
            raise InputError(
                f"{self} has no {name} until it is attached. Call attach_after(previous) first."
            )
        return (self.length, self.previous.length) if name == "weights" else (1, self.length)

    def _set_method(self, name: str, method: MethodLike, options: dict[str, Any]) -> None:
        self._shape(name)
        written = dict(method) if isinstance(method, Mapping) else {"type": method}
        self._check(self.entry | {name: written | options})
        self.entry[name] = written | options
        if self.home is None:
            self.parameters[name] = Parameter()
        else:
            self._draw(name)

    def _values(self, name: str) -> Array:
        self._shape(name)
        if self.parameters[name].values is None:
            self._draw(name)
        values = self.parameters[name].values
        assert values is not None
        return values

    def _draw(self, name: str) -> None:
        stack, at = self.home or _stand_in(self)
        site = stack.draw(at, provisional=self.home is None)
        drawn = self.parameters[name].drawn = _by_name(*site.values)[name].copy()
        self.parameters[name].put(drawn)

    def _assign(self, name: str, values: ArrayLike) -> None:
        shape, array = self._shape(name), as_numbers(values, f"The {name}")
        if array.shape != shape and (name, array.shape) != ("biases", (self.length,)):
            raise InputError(f"The {name} of {self} have the shape {shape}, not {array.shape}.")
        self.parameters[name].put(array.reshape(shape))
        self.parameters[name].drawn = None

    def _gradient(self, name: str) -> Array:
        if (gradient := self.parameters[name].gradient) is None:
            raise InputError(f"{self} has no gradients until it is in a Network.")
        return gradient


class HiddenLayer(DenseLayer):
    """`length` units with the activation `actfn`."""

    def __init__(self, length: int, actfn: MethodLike = "relu") -> None:
        super().__init__(length, actfn)
        self.actfn = actfn


class OutputLayer(DenseLayer):
    """`length` outputs. `outputfn` and `lossfn` follow from each other if one is left out."""

    def __init__(
        self, length: int, outputfn: MethodLike | None = None, lossfn: MethodLike | None = None
    ) -> None:
        super().__init__(length, outputfn)
        config_from({"model": {"loss": lossfn}})
        self.outputfn, self.lossfn = outputfn, lossfn


LayerObject = InputLayer | DenseLayer


def _stand_in(layer: DenseLayer) -> tuple[Stack, int]:
    """For a layer that is in no network yet: a stack that ends with it, and its place there."""
    layers = _ending_in(layer)
    entries = [each.entry for each in layers]
    if isinstance(layers[0], DenseLayer):
        entries.insert(0, {"units": layers[0].length})
    if isinstance(layer, OutputLayer):
        return Stack(entries, layer.lossfn), len(entries) - 1
    return Stack([*entries, STAND_IN]), len(entries) - 1


def _by_name(weights: Array, biases: Array) -> dict[str, Array]:
    """Views of a dense layer's values or gradients, shaped as `W` and `Bias`."""
    return {"weights": weights, "biases": biases[None]}


def _ending_in(layer: LayerObject) -> list[LayerObject]:
    layers = [layer]
    while layers[-1].previous is not None:
        layers.append(layers[-1].previous)
    return layers[::-1]
