"""Optimisers. Importing a module here adds its own to the config's vocabulary."""

from nncli.optimizers.base import AnyOptimizer, MatrixSlice, Optimizer
from nncli.optimizers.elementwise import Adam, Sgd
from nncli.optimizers.muon import Muon
from nncli.optimizers.updater import Updater

__all__ = ["Adam", "AnyOptimizer", "MatrixSlice", "Muon", "Optimizer", "Sgd", "Updater"]
