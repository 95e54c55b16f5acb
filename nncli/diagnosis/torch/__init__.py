"""A PyTorch module as a subject of the diagnosis. Only this package imports PyTorch."""

from nncli.errors import import_extra

import_extra("torch", "torch")
