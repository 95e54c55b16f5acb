"""The kinds of layer. Importing a module adds its layers to the config's vocabulary."""

from nncli.layers.base import AnyLayer, Layer, Node, Step, count_layers, expand
from nncli.layers.buffers import Signal, Workspace
from nncli.layers.dense import Dense
from nncli.layers.dropout import Dropout
from nncli.layers.norms import BatchNorm, LayerNorm
from nncli.layers.residual import Residual
from nncli.layers.scale import Scale

__all__ = [
    "AnyLayer",
    "BatchNorm",
    "Dense",
    "Dropout",
    "Layer",
    "LayerNorm",
    "Node",
    "Residual",
    "Scale",
    "Signal",
    "Step",
    "Workspace",
    "count_layers",
    "expand",
]
