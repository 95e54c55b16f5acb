"""Loading the data that a config asks for, so that the config can then be resolved for it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nncli.config.sections import Config
from nncli.data.config import DataConfig
from nncli.data.dataset import Dataset, load_dataset, read_source
from nncli.data.encoding.schema import Encoding
from nncli.data.grid import GridUse
from nncli.data.rows import TargetScaling
from nncli.data.source import Source
from nncli.experiment import default_model
from nncli.experiment.checks import check_without_data
from nncli.experiment.experiment import Experiment
from nncli.experiment.finetuning import Pretrained, load_pretrained
from nncli.experiment.resolving import resolve
from nncli.model.output_layer import target_scaling
from nncli.runs.stored import MODEL


class DataRequest(NamedTuple):
    """All that the data takes from a config, so equal requests can share a data set."""

    data: DataConfig
    seed: int
    auto_preprocess: str
    grid_use: GridUse
    target_scaling: TargetScaling
    dtype: str
    weights_from: Path | None

    @classmethod
    def of(cls, config: Config) -> DataRequest:
        assert config.data
        model, dtype = config.model, config.training.dtype
        is_default_model = model.is_default
        preprocess = default_model.PREPROCESS if is_default_model else "standard"
        may_convolve = is_default_model and config.data.preprocess != "pixels"
        use: GridUse = "if suited" if may_convolve else "never"
        if model.needs_shape or config.training.augment:
            use = "always"
        is_open = is_default_model and not (model.loss or model.output.activation)
        scaling = "auto" if is_open else target_scaling(model)
        data = config.data
        if data.task == "auto" and model.loss and model.loss.needs_numbers():
            data = data.replace(task="regression")  # small counts would pass for classes
        return cls(data, config.seed, preprocess, use, scaling, dtype, model.weights_from)


def input_files(config: Config, path: Path | None) -> list[Path]:
    """What a command on the config at `path` reads, and so must not write over."""
    base = config.model.weights_from
    others = filter(None, (path, base, base and base / MODEL))
    return [*others, *(config.data.files() if config.data else ())]


def load_experiment(written: Config) -> Experiment:
    check_without_data(written)
    pretrained = load_pretrained(written)
    return resolve(written, prepare_data(written, pretrained) if written.data else None, pretrained)


def read_data(
    config: Config, pretrained: Pretrained | None, encoding: Encoding | None = None
) -> Source:
    """The rows as read, for several data sets to share."""
    data = DataRequest.of(config).data
    return read_source(data, encoding or (pretrained.model.encoding if pretrained else None))


def prepare_data(
    config: Config,
    pretrained: Pretrained | None,
    source: Source | None = None,
    encoding: Encoding | None = None,
    fold: int | None = None,
) -> Dataset:
    """`encoding` is that of a run which is being resumed; `fold` makes that fold the test rows."""
    request = DataRequest.of(config)
    convolves = pretrained and pretrained.model.members[0].architecture.needs_shape
    return load_dataset(
        request.data,
        request.seed,
        auto_preprocess=request.auto_preprocess,
        grid_use="always" if convolves else request.grid_use,
        scale_target=request.target_scaling,
        dtype=request.dtype,
        fold=fold,
        encoding=encoding or (pretrained.model.encoding if pretrained else None),
        source=source,
        inherited=pretrained.trained_rows if pretrained else None,
        summarises=fold is None,
    )


def for_other_rows(config: Config) -> Config:
    """Those of a fold or a refit may have other levels, and so another number of inputs."""
    model = config.model.replace(input=config.model.input.replace(units=None))
    return config.replace(model=model, training=config.training.replace(watch=False))


def fold_experiments(experiment: Experiment, source: Source | None) -> Iterator[Experiment]:
    """One at a time, since each holds the data as that fold encodes it."""
    config, pretrained = for_other_rows(experiment.config), experiment.pretrained
    for fold in range(experiment.data.config.folds or 0):
        yield resolve(config, prepare_data(config, pretrained, source, fold=fold), pretrained)
