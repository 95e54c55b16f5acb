"""The optimisers that treat each parameter on its own, as PyTorch defines them."""

from math import sqrt
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from nncli.base.arrays import Array
from nncli.base.options import Fraction, NonNegative, Positive
from nncli.nn.optimizers.base import Optimizer, Rule


class Sgd(Optimizer):
    """Stochastic gradient descent."""

    type: Literal["sgd"] = "sgd"
    momentum: Fraction = 0.0
    """The fraction of the last step that carries over."""
    nesterov: bool = False
    """Look ahead along the momentum."""
    formula = "v ← momentum·v + g; w ← w − lr·v"
    usual_lr = 1e-2
    is_adaptive = False

    @model_validator(mode="after")
    def _nesterov_needs_momentum(self) -> Self:
        if self.nesterov and not self.momentum:
            raise ValueError("nesterov needs a momentum. Add `momentum: 0.9`.")
        return self

    @property
    def slots(self) -> int:
        return int(self.momentum > 0)

    def auto_lr(self, width: int, curvature: float, steps: int, caution: float) -> float:
        # A step is stable below 2(1 + momentum)/curvature.
        return min(0.2 * (1 - self.momentum), caution * 2 * (1 + self.momentum) / curvature)

    def effective_lr(self) -> float:
        return float(self.lr) / (1 - self.momentum)

    def inertia(self) -> float:
        return self.momentum

    def bind(self, gradient: Array, state: Array) -> Rule:
        if not self.momentum:
            return lambda step: 1.0
        velocity, momentum = state[0], np.array(self.momentum, gradient.dtype)

        def rule(step: int) -> float:
            np.multiply(velocity, momentum, velocity)
            np.add(velocity, gradient, velocity)
            if not self.nesterov:
                gradient[...] = velocity
                return 1.0
            np.divide(gradient, momentum, gradient)
            np.add(gradient, velocity, gradient)
            return self.momentum

        return rule


class Adam(Optimizer):
    """Steps of about the learning rate's size, whatever the gradient's."""

    type: Literal["adam"] = "adam"
    betas: tuple[Fraction, Fraction] = (0.9, 0.999)
    """How slowly the means of the gradient and of its square forget."""
    eps: Positive = 1e-8
    """Keeps the divisor above zero."""
    formula = "w ← w − lr·mean(g)/(√mean(g²) + eps)"

    @property
    def slots(self) -> int:
        return 2

    def inertia(self) -> float:
        return self.betas[0]

    def divisor_offset(self) -> float:
        return self.eps

    def bind(self, gradient: Array, state: Array) -> Rule:
        # The state holds decaying sums. Their factors to means are scalars, which saves two passes.
        total, squares = state
        (beta1, beta2), eps = self.betas, self.eps
        keep1, keep2 = (np.array(beta, gradient.dtype) for beta in self.betas)
        offset = np.zeros((), gradient.dtype)

        def rule(step: int) -> float:
            to_mean = (1 - beta1) / (1 - beta1**step)
            to_rms = sqrt((1 - beta2) / (1 - beta2**step))
            offset[()] = eps / to_rms
            np.multiply(total, keep1, total)
            np.add(total, gradient, total)
            np.multiply(squares, keep2, squares)
            np.add(squares, np.square(gradient, gradient), squares)
            np.add(np.sqrt(squares, gradient), offset, gradient)
            np.divide(total, gradient, gradient)
            return to_mean / to_rms

        return rule


class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly."""

    type: Literal["adamw"] = "adamw"  # type: ignore[assignment]
    weight_decay: NonNegative = 0.01
    """How strongly every parameter is pulled towards zero."""
    formula = "w ← w − lr·weight_decay·w, then as adam"
    decouples_decay = True


class RmsProp(Optimizer):
    """Divides the gradient by its recent size."""

    type: Literal["rmsprop"] = "rmsprop"
    alpha: Fraction = 0.99
    """How slowly the mean of the squared gradient forgets."""
    eps: Positive = 1e-8
    """Keeps the divisor above zero."""
    formula = "w ← w − lr·g/(√mean(g²) + eps)"

    @property
    def slots(self) -> int:
        return 1

    def auto_lr(self, width: int, curvature: float, steps: int, caution: float) -> float:
        # Its first steps are ten times its rate.
        return super().auto_lr(width, curvature, steps, caution) / 2

    def divisor_offset(self) -> float:
        return self.eps

    def bind(self, gradient: Array, state: Array) -> Rule:
        squares, divisor, to_rms = state[0], np.empty_like(gradient), sqrt(1 - self.alpha)

        def rule(step: int) -> float:
            np.multiply(squares, self.alpha, squares)
            np.add(squares, np.square(gradient, divisor), squares)
            np.add(np.sqrt(squares, divisor), self.eps / to_rms, divisor)
            np.divide(gradient, divisor, gradient)
            return 1 / to_rms

        return rule
