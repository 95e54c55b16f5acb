"""The arguments that the user's function behind `--torch FILE:FUNCTION` returns."""

import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from nncli.diagnosis.torch.copies import first_line, seed_all
from nncli.errors import InputError, suggestion

KEYS = ("model", "data", "loss", "optimizer", "steps", "batch_size")


def arguments_from(source: str) -> dict[str, Any]:
    file, _, name = source.rpartition(":")
    if not (file and name.isidentifier()):
        raise InputError(f"--torch {source}: should be FILE:FUNCTION, as in train.py:setup.")
    if not (path := Path(file).resolve()).is_file():
        raise InputError(f"--torch: there is no file {file}. Check the path.")
    # As `python FILE` would run it, but not as __main__, which would start its training.
    sys.path.insert(0, str(path.parent))
    module = ModuleType("_inspected" if path.stem in sys.modules else path.stem)
    module.__file__, sys.modules[module.__name__] = str(path), module
    arguments, sys.argv = sys.argv, [file]
    seed_all()
    try:
        loader = SourceFileLoader(module.__name__, str(path))
        exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
        function = getattr(module, name, None)
        found = function() if callable(function) else None
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = "".join([f":{each.lineno}" for each in frames if each.filename == str(path)][-1:])
        raise InputError(f"{file}{line} fails. {first_line(error)}") from error
    finally:
        sys.argv = arguments
    if not callable(function):
        own = [k for k, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
        raise InputError(f"{file} has no function {name}. {suggestion(name, own) if own else ''}")
    if not (isinstance(found, dict) and {"model", "data"} <= found.keys()):
        raise InputError(f"{source} should return a dict with at least `model` and `data`.")
    if unknown := [str(key) for key in found if key not in KEYS]:
        raise InputError(f"{source} returns the key '{unknown[0]}'. {suggestion(unknown[0], KEYS)}")
    return found
