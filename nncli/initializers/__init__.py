"""How a dense layer's weights and biases start. Importing a module adds its methods."""

from nncli.initializers import biases, classic, mirrored, scaled, structured
from nncli.initializers.base import AnyInitializer, AutoWeights, Initializer, Site
from nncli.initializers.biases import AnyBiasInitializer, AutoBiases, BiasInitializer

__all__ = [
    "AnyBiasInitializer",
    "AnyInitializer",
    "AutoBiases",
    "AutoWeights",
    "BiasInitializer",
    "Initializer",
    "Site",
    "biases",
    "classic",
    "mirrored",
    "scaled",
    "structured",
]
