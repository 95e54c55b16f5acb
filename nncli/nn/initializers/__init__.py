"""How weights and biases are first drawn. Every module here is imported, which adds its methods."""

import importlib
import pkgutil

from nncli.nn.initializers.base import AnyInitializer, Initializer, Site
from nncli.nn.initializers.biases import AnyBiasInitializer, BiasInitializer

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["AnyBiasInitializer", "AnyInitializer", "BiasInitializer", "Initializer", "Site"]
