"""Build, check and train a NumPy neural network from a YAML file."""

__version__ = "0.1.0"
