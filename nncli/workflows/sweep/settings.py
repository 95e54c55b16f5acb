"""Resolving every setting before any trains, with the data read once and split once."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from nncli.base.files import to_json
from nncli.config.sections import Config
from nncli.config.writing import portable
from nncli.data.dataset import Dataset
from nncli.data.source import Source
from nncli.data.split.split import validation_rows
from nncli.errors import ConfigError
from nncli.experiment.checks import check_without_data
from nncli.experiment.experiment import Experiment
from nncli.experiment.finetuning import Pretrained, load_pretrained
from nncli.experiment.loading import DataRequest, prepare_data, read_data
from nncli.experiment.resolving import resolve
from nncli.experiment.resources import training_bytes
from nncli.nn.layers import Node
from nncli.nn.network import count_values
from nncli.runs.events import check_tensorboard
from nncli.workflows.sweep.space import Space, Variant, refused
from nncli.workflows.sweep.values import Values, spelled

USUAL_TRIALS = 8
"""Not the true count, or a trial would change when its sweep is given more."""


@dataclass(eq=False)
class Setting:
    values: Values
    experiment: Experiment
    dataset_index: int

    @cached_property
    def name(self) -> str:
        """Its folder: readable, and the same only for the same training on the same data."""
        identity = [self.values, portable(self.experiment.config), self.experiment.data.fingerprint]
        digest = hashlib.sha256(to_json(identity).encode()).hexdigest()[:8]
        words = re.findall(r"\w[\w.]*", " ".join(map(spelled, self.values.values())), re.ASCII)
        return f"{'-'.join(words)[:48]}-{digest}".lstrip("-")

    @property
    def nodes(self) -> list[Node]:
        return self.experiment.config.model.place(self.experiment.layout)

    @cached_property
    def parameters(self) -> int:
        return count_values(self.nodes)[0]

    @property
    def training_bytes(self) -> int:
        return training_bytes(self.experiment.config, self.nodes, self.experiment.batch_size)

    @property
    def work(self) -> float:
        """Roughly the multiply-adds of one trial, counting each step's fixed cost as a million."""
        experiment = self.experiment
        steps = experiment.config.model.ensemble * experiment.epochs * experiment.steps_per_epoch
        return steps * (self.parameters * experiment.batch_size + 1e6)

    def formulas(self) -> dict[str, str]:
        """The formula of each initialisation method that a varied key names."""
        model, found = self.experiment.config.model, {}
        for key in self.values:
            if re.search(r"\b(init|weights|biases)(\.type)?$", key):
                named = spelled(self.values[key]).lower()
                for layer in model.weighted_layers():
                    for kind, method in model.methods_of(layer).items():
                        is_meant = kind in key or not re.search("weights|biases", key)
                        if is_meant and method.type in re.findall(r"\w+", named):
                            found[key] = method.formula()
        return found


def resolve_settings(
    space: Space, variants: list[Variant], warn: Callable[[str], None], auto_time: bool = True
) -> tuple[list[Setting], list[Experiment]]:
    """The settings, and an experiment for each different data set among them."""
    if space.config.data and space.config.data.folds:
        warn("data.folds is left aside: all trials share one split.")
    sources: dict[str, tuple[Source, Pretrained | None]] = {}
    datasets: dict[str, tuple[int, Dataset]] = {}
    settings = []
    for values, written in variants:
        try:
            config = _for_trials(written, space.config.seed, auto_time)
            request = DataRequest.of(config)
            read = repr((request.data.replace(preprocess="auto"), request.weights_from))
            if read not in sources:
                pretrained = load_pretrained(config)
                sources[read] = read_data(config, pretrained), pretrained
            source, pretrained = sources[read]
            if (key := repr(request)) not in datasets:
                datasets[key] = len(datasets), prepare_data(config, pretrained, source)
            index, dataset = datasets[key]
            scored_only = config.replace(training=config.training.replace(refit=False))
            experiment = replace(
                resolve(scored_only, dataset, pretrained, USUAL_TRIALS), written=config
            )
            settings.append(Setting(values, experiment, index))
        except ConfigError as error:
            raise refused(values, str(error)) from None
    _check_reach(settings, warn)
    if len(sources) > 1 and len({_validation_key(source) for source, _ in sources.values()}) > 1:
        warn("The varied data keys change the validation rows, so the scores are of other rows.")
    return settings, list({each.dataset_index: each.experiment for each in settings}.values())


def _for_trials(config: Config, seed: int, auto_time: bool) -> Config:
    if (data := config.data) is None:
        raise ConfigError("A sweep needs a `data` section, with a `path` or a `builtin`.")
    check_without_data(config)
    if config.training.tensorboard:
        check_tensorboard()
    if not auto_time:
        data = data.replace(time=data.time_column or False)
    split_seed = seed if data.split_seed is None else data.split_seed
    return config.replace(
        data=data.replace(split_seed=split_seed, folds=None),
        training=config.training.replace(threads=1),
        sweep=None,
    )


def _validation_key(source: Source) -> tuple[str | None, bytes]:
    if "validation" in source.held_out:
        return source.fingerprint.get("validation"), b""
    rows = validation_rows(source, source.config.split_seed or 0)
    digest = hashlib.sha256()
    for piece in rows.pieces(1 << 16) if rows else ():
        digest.update(piece.tobytes())
    return source.fingerprint["path"], digest.digest()


def _check_reach(settings: list[Setting], warn: Callable[[str], None]) -> None:
    """A layer's own method wins over `model.init`, which could make a comparison an empty one."""
    for kind in ("weights", "biases"):
        key = f"model.init.{kind}"
        if not any(varied.startswith(key) for varied in settings[0].values):
            continue
        model = settings[0].experiment.written.model
        if not model.layers:
            continue
        *hidden, output = (layer.methods()[kind] for layer in model.weighted_layers())
        own = sum(method is not None for method in hidden)
        fix = f"Remove `{kind}` from the layers, or vary model.layers.0.{kind}."
        if own == len(hidden) and output:
            raise ConfigError(f"{key} would change nothing: every layer names its own. {fix}")
        if own:
            warn(f"{key} misses {own} of {len(hidden)} hidden layers, which name their own. {fix}")
