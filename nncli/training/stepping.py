"""The two halves of a training step, as NumPy calls or compiled from those calls."""

from collections.abc import Callable

import numpy as np

from nncli.base import machine
from nncli.base.arrays import Array
from nncli.experiment.compiling import load_compiler
from nncli.nn.network import NeuralNetwork
from nncli.nn.optimizers import Updater

TrainingBatch = tuple[Array, Array, Array | None]
"""Inputs, targets as the loss takes them, and row weights."""
Differentiate = Callable[[Array, Array, Array | None], float]


class Stepper:
    def __init__(self, network: NeuralNetwork, updater: Updater, rng: np.random.Generator) -> None:
        """`rng` draws the dropout masks."""
        self.network, self.updater, self.rng = network, updater, rng
        self._bound: dict[int, Differentiate] = {}

    def differentiate(self, batch: TrainingBatch) -> float:
        """Fill the network's gradients, and return the loss."""
        x, targets, weights = batch
        if (bound := self._bound.get(len(x))) is None:
            bound = self._bound[len(x)] = self._bind(x, targets, weights)
        return bound(x, targets, weights)

    def update(self, number: int, lr: float) -> None:
        self.updater.step(number, lr)

    def _bind(self, x: Array, targets: Array, weights: Array | None) -> Differentiate:
        run = self.network.bind(len(x), self.rng)
        batch_loss = self.network.objective.bind(run.logits.value, run.logits.grad)

        def differentiate(x: Array, targets: Array, weights: Array | None) -> float:
            run.forward(x)
            loss = batch_loss(targets, weights)
            run.backward()
            return loss

        return differentiate


class CompiledStepper(Stepper):
    def __init__(
        self, network: NeuralNetwork, updater: Updater, rng: np.random.Generator, threads: int
    ) -> None:
        super().__init__(network, updater, rng)
        load_compiler()
        from nncli.nn.compiler import Compiler

        self._compiler = Compiler(min(threads, machine.threads()))
        self._scalars = scalars = np.ones(2)
        self._plain_move = lambda: updater.move(scalars[0], scalars[1])
        self._move = self._compiler.compile(self._plain_move)

    def update(self, number: int, lr: float) -> None:
        if self._move is self._plain_move:  # a plugin's rule, which is due an integer
            super().update(number, lr)
            return
        self._scalars[0], self._scalars[1] = number, lr
        self._move()
        self.updater.flush(number)

    @machine.using_threads(1)  # so that the layers leave it to the compiler to cut up their work
    def _bind(self, x: Array, targets: Array, weights: Array | None) -> Differentiate:
        run = self.network.bind(len(x), self.rng)
        batch_loss = self.network.objective.bind(run.logits.value, run.logits.grad)
        run.batch[...] = x
        loss, own_targets = np.zeros(1), targets.copy()
        own_weights = None if weights is None else weights.copy()

        def plain() -> None:
            run.propagate()
            loss[0] = batch_loss(own_targets, own_weights)
            run.backward()

        compiled = self._compiler.compile(plain)

        def differentiate(x: Array, targets: Array, weights: Array | None) -> float:
            run.batch[:], own_targets[:] = x, targets
            if own_weights is not None:
                own_weights[...] = weights
            compiled()
            return loss.item()

        return differentiate
