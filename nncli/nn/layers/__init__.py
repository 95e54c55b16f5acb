"""The kinds of layer. Every module here is imported, which adds its layers to the vocabulary."""

import importlib
import pkgutil

from nncli.nn.layers.base import Layer, Node, Step, walk
from nncli.nn.layers.sites import WeightSite, weight_sites

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["Layer", "Node", "Step", "WeightSite", "walk", "weight_sites"]
