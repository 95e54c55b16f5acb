"""What a plugin subclasses. These names stay, wherever their modules move."""

from nncli.nn.activations import Activation
from nncli.nn.initializers import BiasInitializer, Initializer, Site

__all__ = ["Activation", "BiasInitializer", "Initializer", "Site"]
