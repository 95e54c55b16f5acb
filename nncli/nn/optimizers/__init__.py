"""Optimisers. Importing a module here adds its own to the config's vocabulary."""

from nncli.nn.optimizers.base import AnyOptimizer, MatrixSlice, Optimizer
from nncli.nn.optimizers.elementwise import Adam, Sgd
from nncli.nn.optimizers.muon import Muon
from nncli.nn.optimizers.updater import Updater

__all__ = ["Adam", "AnyOptimizer", "MatrixSlice", "Muon", "Optimizer", "Sgd", "Updater"]
