"""The commands as functions. They print nothing, and raise `nncli.errors.NncliError`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import yaml

from nncli.api.arguments import (
    ConfigLike,
    PathLike,
    as_callback,
    as_config,
    as_output,
    force_as_argument,
    warn,
)
from nncli.api.trained import Run, TrainedModel
from nncli.errors import InputError
from nncli.training.listener import Callback
from nncli.training.session import TrainObserver
from nncli.workflows import train as workflow

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from nncli.api.network import Network


class _Warner(TrainObserver):
    def warn(self, text: str) -> None:
        warn(text)


def train(
    config: ConfigLike,
    out: PathLike | None = None,
    *,
    data: Any = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    force: bool = False,
    callback: Callback | None = None,
) -> Run:
    """Train a config, given as a file or a dict, into `out` or a new folder under runs/.

    `data` is a pandas or polars frame to train on, in place of the config's `data.path`.
    `settings` change it as `--set` does: {"training.epochs": 5}. `callback` is given each epoch's
    record, and may raise StopIteration to end the training there.
    """
    folder = None if out is None else as_output(out)
    request = workflow.TrainRequest(*as_config(config, settings, data), folder, resume, force)
    request.observer, request.callback = _Warner(), as_callback(callback)
    with force_as_argument():
        report = workflow.train(request)
    for caveat in report["caveats"]:
        warn(caveat)
    if report["epochs"] and (findings := report["outcome"]["findings"]):
        warn(" ".join(each["message"] for each in findings))
    return Run(report, request.config if data is not None else None)


def load(path: PathLike) -> TrainedModel:
    """Open a run's folder or a model file."""
    return TrainedModel(path)


def inspect_init(
    config: ConfigLike | Network | None = None,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    quick: bool = False,
) -> dict[str, Any]:
    """Whether a network will learn, and why not: what `inspect-init --json` prints.

    It takes a config, or a `Network` with the `x` and `y` that `fit` would get, and changes
    neither. With none, it describes the 8→32→16→3 example. `quick` leaves out the rehearsal.
    """
    from nncli.api.inspection import inspect_network
    from nncli.api.network import Network
    from nncli.workflows import inspection

    if isinstance(config, Network):
        return inspect_network(config, x, y, settings or {}, quick)
    if x is not None or y is not None:
        raise InputError("x and y go with a Network. A config names its rows in `data`.")
    if config is None:
        config = yaml.safe_load(inspection.EXAMPLE)
    return inspection.inspect_config(as_config(config, settings)[0], quick)
