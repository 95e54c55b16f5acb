"""Activation functions, each with its derivative beside it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from nncli.base.arrays import Array
from nncli.base.options import Component, Fraction, OneOf, Positive
from nncli.errors import InputError

SCRATCH_ARRAYS = 3
_ZERO = np.zeros((), np.float32)  # NumPy converts a Python 0 anew on every call
_EXP_LIMIT = 60.0  # keeps exp() clear of overflow and of slow denormal numbers


class UsualInit(NamedTuple):
    """The initialisers that suit an activation. `nncli list --json` has these keys."""

    classic: str
    """The weights in the Neural Network Framework library's form."""
    paper: str
    biases: str = "zeros"


_HE = UsualInit("he", "he_normal")
_XAVIER = UsualInit("xavier", "xavier_uniform")


class Activation(Component):
    """Arrays are (units, rows). Nothing here allocates."""

    formula: ClassVar[str]
    usual_init: ClassVar[UsualInit] = _HE
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    is_elementwise: ClassVar[bool] = True
    slope_dtype: ClassVar[type | None] = None
    """A smaller type that holds its slopes, for images."""

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        """Overwrite `z` with f(z), and write f′(z) to `slope`."""
        raise NotImplementedError

    @model_validator(mode="after")
    def _check_plugin(self) -> Self:
        """A plugin that does not work in place would train as a straight line, in silence."""
        if not self.is_plugin() or type(self).pull_back is not Activation.pull_back:
            return self
        inputs = np.linspace(-4, 5, 12).reshape(3, 4)
        z, (slope, *scratch) = inputs.copy(), np.full((1 + SCRATCH_ARRAYS, 3, 4), np.nan)
        with suppress(NotImplementedError), np.errstate(all="ignore"):
            self.apply(z, slope, scratch)
        if np.isnan(slope).all() or ((z == inputs).all() and np.ptp(slope)):
            raise InputError(
                f"{type(self).__name__} needs a method `apply(z, slope, scratch)` that overwrites "
                "both arrays, as in: slope[...] = np.cos(z); z[...] = np.sin(z)"
            )
        return self

    def pull_back(self, grad: Array, output: Array, slope: Array) -> None:
        """Turn the gradient by f(z) into the gradient by z, in place."""
        grad *= slope

    def __call__(self, z: Array) -> Array:
        """f(z) as a new array, for use outside the training loop."""
        output = np.array(z, order="C")
        slope, *scratch = np.empty((1 + SCRATCH_ARRAYS, *output.shape), output.dtype)
        self.apply(output, slope, scratch)
        return output


AnyActivation = Annotated[Activation, OneOf(Activation)]


class Identity(Activation):
    """No activation: the layer is linear."""

    type: Literal["none", "linear"] = "none"
    formula = "z"
    usual_init = UsualInit("normal_random or xavier", "xavier_uniform")

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        slope.fill(1)


class Relu(Activation):
    """The rectifier."""

    type: Literal["relu"] = "relu"
    formula = "max(z, 0)"
    usual_init = UsualInit("he", "he_normal", "zeros, or constant against dead units")
    bounds = (0, math.inf)
    slope_dtype = bool

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        np.greater(z, _ZERO, slope)
        z *= slope


class LeakyRelu(Activation):
    """A rectifier whose units cannot die."""

    type: Literal["leaky_relu"] = "leaky_relu"
    slope: Fraction = 0.01
    """The slope below zero."""
    formula = "max(z, slope·z)"

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        np.greater(z, _ZERO, slope)
        slope.clip(self.slope, 1, slope)
        z *= slope


class Sigmoid(Activation):
    """The logistic function."""

    type: Literal["sigmoid"] = "sigmoid"
    formula = "1/(1 + exp(−z))"
    usual_init = _XAVIER
    bounds = (0, 1)

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        sigmoid(z, z)
        np.subtract(1, z, slope)
        slope *= z


class Tanh(Activation):
    """The hyperbolic tangent."""

    type: Literal["tanh"] = "tanh"
    formula = "tanh(z)"
    usual_init = UsualInit("xavier or lecun", "xavier_uniform")
    bounds = (-1, 1)

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        np.tanh(z, z)
        np.square(z, slope)
        np.subtract(1, slope, slope)


class Softsign(Activation):
    """Like tanh, but slower to saturate (Glorot and Bengio 2010)."""

    type: Literal["softsign"] = "softsign"
    formula = "z/(1 + abs(z))"
    usual_init = _XAVIER
    bounds = (-1, 1)

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        np.abs(z, slope)
        slope += 1
        np.divide(1, slope, slope)
        z *= slope
        np.square(slope, slope)


class Softmax(Activation):
    """Turns a layer's units into probabilities that sum to 1."""

    type: Literal["softmax"] = "softmax"
    formula = "exp(z) / Σ exp(z)"
    is_elementwise = False
    usual_init = _XAVIER
    bounds = (0, 1)

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        z -= z.max(axis=0)
        np.exp(z, z)
        z /= z.sum(axis=0)
        np.subtract(1, z, slope)  # only the Jacobian's diagonal: `pull_back` uses all of it
        slope *= z

    def pull_back(self, grad: Array, output: Array, slope: Array) -> None:
        grad -= np.einsum("ur,ur->r", grad, output)
        grad *= output


class Elu(Activation):
    """The exponential linear unit."""

    type: Literal["elu"] = "elu"
    alpha: Positive = 1.0
    """The output tends to −alpha far below zero."""
    formula = "z if z > 0 else alpha·(exp(z) − 1)"

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        _exponential_linear(z, slope, scratch, self.alpha)


class Selu(Activation):
    """The self-normalising ELU."""

    type: Literal["selu"] = "selu"
    formula = "1.0507·elu(z, alpha=1.6733)"
    usual_init = UsualInit("lecun", "lecun_normal")
    alpha: ClassVar[float] = 1.6732632423543772
    scale: ClassVar[float] = 1.0507009873554805

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        _exponential_linear(z, slope, scratch, self.alpha)
        z *= self.scale
        slope *= self.scale


class Gelu(Activation):
    """The Gaussian error linear unit, in its exact form."""

    type: Literal["gelu"] = "gelu"
    formula = "z·Φ(z)"
    # NumPy has no erf. Abramowitz and Stegun's 7.1.26 is right to float32's last bit.
    tail_rate: ClassVar[float] = 0.3275911 / math.sqrt(2)
    tail_terms: ClassVar[tuple[float, ...]] = (
        1.061405429,
        -1.453152027,
        1.421413741,
        -0.284496736,
        0.254829592,
    )

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        (t, cdf, near), bell = scratch, slope
        z.clip(-11, math.inf, z)
        z.clip(-11, 11, near)
        np.abs(near, t)
        np.square(t, bell)
        bell *= -0.5
        np.exp(bell, bell)
        t += 1 / self.tail_rate
        np.divide(1 / self.tail_rate, t, t)
        np.multiply(t, self.tail_terms[0] / 2, cdf)
        for term in self.tail_terms[1:]:
            cdf += term / 2
            cdf *= t
        cdf *= bell  # Φ(−|z|)
        np.greater(z, _ZERO, t)
        cdf -= t
        np.abs(cdf, cdf)
        slope *= near
        slope *= 1 / math.sqrt(2 * math.pi)
        slope += cdf
        z *= cdf


class Silu(Activation):
    """The sigmoid linear unit, also called swish."""

    type: Literal["silu"] = "silu"
    formula = "z·sigmoid(z)"

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        gate = scratch[0]
        sigmoid(z, gate)
        z.clip(-_EXP_LIMIT, math.inf, z)
        z *= gate
        np.subtract(1, gate, slope)
        slope *= z
        slope += gate


class Mish(Activation):
    """A smooth rectifier that dips below zero."""

    type: Literal["mish"] = "mish"
    formula = "z·tanh(softplus(z))"

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        # With e = exp(z), the gate is n/(n + 2) for n = e·(e + 2): one exp() serves both.
        e, gate, divisor = scratch
        z.clip(-_EXP_LIMIT, math.inf, z)
        z.clip(-_EXP_LIMIT, 20, slope)
        np.exp(slope, e)
        np.add(e, 2, gate)
        gate *= e
        np.add(gate, 2, divisor)
        np.subtract(gate, e, e)
        gate /= divisor
        np.square(divisor, divisor)
        slope *= e
        slope /= divisor
        slope *= 4
        slope += gate
        z *= gate


class Softplus(Activation):
    """A smooth rectifier that stays positive."""

    type: Literal["softplus"] = "softplus"
    formula = "log(1 + exp(z))"
    bounds = (0, math.inf)

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        total = scratch[0]
        z.clip(-_EXP_LIMIT, _EXP_LIMIT, slope)
        np.exp(slope, slope)
        np.add(slope, 1, total)
        slope /= total
        np.log(total, total)
        np.maximum(z, total, out=z)


class Exp(Activation):
    """For an output whose causes multiply: the inverse of a log link."""

    type: Literal["exp"] = "exp"
    formula = "exp(z)"
    usual_init = _XAVIER
    bounds = (0, math.inf)
    limit: ClassVar[float] = _EXP_LIMIT / 2
    """z is kept within this of 0, so that the output's square is finite too."""

    def apply(self, z: Array, slope: Array, scratch: Sequence[Array]) -> None:
        z.clip(-self.limit, self.limit, slope)
        z[...] = np.exp(slope, slope)


def sigmoid(z: Array, out: Array) -> None:
    z.clip(-_EXP_LIMIT, _EXP_LIMIT, out)
    np.negative(out, out)
    np.exp(out, out)
    out += 1
    np.divide(1, out, out)


def _exponential_linear(z: Array, slope: Array, scratch: Sequence[Array], alpha: float) -> None:
    positive, below = scratch[0], scratch[1]
    z.clip(-_EXP_LIMIT, 0, slope)
    np.exp(slope, slope)
    slope *= alpha
    np.subtract(slope, alpha, below)
    np.greater(z, _ZERO, positive)
    z *= positive
    z += below
    positive *= 1 - alpha
    slope += positive


IDENTITY = Identity.model_construct()
RELU = Relu.model_construct()
