"""Optimisers. Importing a module adds its own to the config's vocabulary."""

from nncli.optimizers.base import AnyOptimizer, Matrix, Optimizer
from nncli.optimizers.classic import Adam, RmsProp, Sgd
from nncli.optimizers.muon import Muon
from nncli.optimizers.updater import Updater

__all__ = ["Adam", "AnyOptimizer", "Matrix", "Muon", "Optimizer", "RmsProp", "Sgd", "Updater"]
