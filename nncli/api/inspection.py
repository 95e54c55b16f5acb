"""`inspect_init` for a `Network`."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from numpy.typing import ArrayLike

from nncli.api.arguments import as_config
from nncli.api.network import Network
from nncli.base.options import as_written
from nncli.config.sections import Config
from nncli.diagnosis.findings import STANDARDISE
from nncli.diagnosis.subject import ExperimentSubject
from nncli.errors import InputError
from nncli.experiment.experiment import Experiment
from nncli.experiment.resolving import resolve
from nncli.workflows.inspection import inspect_init


def inspect_network(
    network: Network,
    x: ArrayLike | None,
    y: ArrayLike | None,
    settings: Mapping[str, Any],
    quick: bool,
) -> dict[str, Any]:
    if x is None and y is not None:
        raise InputError("y needs the x that it belongs to. Pass both, or neither.")
    if stray := [key for key in settings if str(key).split(".")[0] != "training"]:
        raise InputError(
            f"settings: a Network takes only keys of `training`, such as training.epochs, and not "
            f"{stray[0]}. Change its layers instead."
        )
    network = deepcopy(network)  # reading y would fix its classes
    training = as_written(as_config({"training": network._stack.training}, settings)[0].training)
    experiment, values = network._planned(x, y, training, "none")

    def standardised(config: Config) -> Experiment:
        return resolve(config, network._planned(x, y, training, "standard")[0].dataset)

    report = inspect_init(ExperimentSubject(experiment, values, standardised), quick)
    for finding in report["findings"]:
        if finding["fix"] == STANDARDISE:
            finding["fix"] = "Scale x, and a y of numbers, to a mean of 0 and a spread of 1."
    return report
