"""Build, check and train a NumPy neural network from a YAML file."""

__version__ = "0.1.0"

# Each name is imported when it is first used, so that the commands do not pay for NumPy here.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from nncli import sklearn as sklearn
    from nncli import torch as torch
    from nncli.api.functions import inspect_init, load, train
    from nncli.api.layers import HiddenLayer, InputLayer, OutputLayer
    from nncli.api.network import Network
    from nncli.api.plugins import Activation, BiasInitializer, Initializer, Site
    from nncli.api.trained import Run, TrainedModel
else:

    def __getattr__(name):
        from importlib import import_module

        if name in ("sklearn", "torch"):
            return import_module(f"nncli.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'nncli' has no attribute '{name}'")
        return getattr(import_module(f"nncli.api.{_HOMES[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]


_HOMES = {
    **dict.fromkeys(("inspect_init", "load", "train"), "functions"),
    **dict.fromkeys(("HiddenLayer", "InputLayer", "OutputLayer"), "layers"),
    **dict.fromkeys(("Run", "TrainedModel"), "trained"),
    **dict.fromkeys(("Activation", "BiasInitializer", "Initializer", "Site"), "plugins"),
    "Network": "network",
}

__all__ = [
    "Activation",
    "BiasInitializer",
    "HiddenLayer",
    "Initializer",
    "InputLayer",
    "Network",
    "OutputLayer",
    "Run",
    "Site",
    "TrainedModel",
    "inspect_init",
    "load",
    "train",
]
