"""Planning every setting before any trains, with the data read once and split once."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from nncli.base.files import to_json
from nncli.config.sections import Config
from nncli.config.writing import portable
from nncli.data.dataset import Source
from nncli.data.split.split import Split
from nncli.errors import ConfigError
from nncli.experiment.checks import check_without_data
from nncli.experiment.resolving import Plan, make_plan, read_data, resolve
from nncli.model.output_layer import target_scaling
from nncli.nn.network import count_values
from nncli.workflows.sweep.space import Space, refused
from nncli.workflows.sweep.values import Values, spelled


@dataclass(eq=False)
class Setting:
    values: Values
    plan: Plan
    data: int
    """Which of the sweep's data sets it trains on."""

    @cached_property
    def name(self) -> str:
        """Its folder: readable, and the same only for the same training on the same data."""
        identity = [self.values, portable(self.plan.config), self.plan.data.fingerprint]
        digest = hashlib.sha256(to_json(identity).encode()).hexdigest()[:8]
        words = re.findall(r"\w[\w.]*", " ".join(map(spelled, self.values.values())), re.ASCII)
        return f"{'-'.join(words)[:48]}-{digest}".lstrip("-")

    @cached_property
    def parameters(self) -> int:
        return count_values(self.plan.config.model.place(self.plan.layout))[0]

    @property
    def work(self) -> float:
        """Roughly the multiply-adds of one trial, counting each step's fixed cost as a million."""
        plan = self.plan
        steps = plan.config.model.ensemble * plan.epochs * plan.steps_per_epoch
        return steps * (self.parameters * plan.batch_size + 1e6)

    def formulas(self) -> dict[str, str]:
        """The formula of each initialisation method that a varied key names."""
        model, found = self.plan.config.model, {}
        for key in self.values:
            if re.search(r"\b(init|weights|biases)(\.type)?$", key):
                named = spelled(self.values[key]).lower()
                for layer in model.weighted_layers():
                    for kind, method in model.methods_of(layer).items():
                        is_meant = kind in key or not re.search("weights|biases", key)
                        if is_meant and method.type in re.findall(r"\w+", named):
                            found[key] = method.formula()
        return found


def plan_settings(
    space: Space, warn: Callable[[str], None], auto_time: bool = True
) -> tuple[list[Setting], list[Plan]]:
    """The settings, and a plan for each different data set among them."""
    if space.config.data and space.config.data.folds:
        warn("data.folds is left aside: all trials share one split.")
    sources: dict[str, Source] = {}
    datasets: dict[str, tuple[int, Plan]] = {}
    settings = []
    for values, written in space.variants:
        try:
            config = _for_trials(written, space.config.seed, auto_time)
            assert config.data
            read = repr((config.data.plain() | {"preprocess": None}, config.model.weights_from))
            if read not in sources:
                sources[read] = read_data(config)
            if (key := _dataset_key(config)) in datasets:
                first = datasets[key][1]
                plan = resolve(config, first.dataset, first.base)
            else:
                plan = make_plan(config, sources[read])
                datasets[key] = len(datasets), replace(plan)
        except ConfigError as error:
            raise refused(values, str(error)) from None
        settings.append(Setting(values, plan, datasets[key][0]))
    _check_reach(settings, warn)
    if len(sources) > 1 and len(set(map(_validation_rows, sources.values()))) > 1:
        warn("The varied data keys change the validation rows, so the scores are of other rows.")
    return settings, [plan for _, plan in datasets.values()]


def _for_trials(config: Config, seed: int, auto_time: bool) -> Config:
    if (data := config.data) is None:
        raise ConfigError("A sweep needs a `data` section, with a `path` or a `builtin`.")
    check_without_data(config)
    if not auto_time:
        data = data.replace(time=data.time_column or False)
    split_seed = seed if data.split_seed is None else data.split_seed
    return config.replace(
        data=data.replace(split_seed=split_seed, folds=None),
        training=config.training.replace(threads=1),
        sweep=None,
    )


def _dataset_key(config: Config) -> str:
    """All that `make_plan` hands on to the data."""
    model = config.model
    choices = model.layers is None, target_scaling(model), model.weights_from, config.training.dtype
    return repr((config.plain()["data"], *choices))


def _validation_rows(source: Source) -> tuple[str | None, bytes]:
    if "validation" in source.held_out:
        return source.fingerprint.get("validation"), b""
    rows = Split(source, source.config.split_seed or 0, None, []).parts()[1]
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
        model = settings[0].plan.written.model
        if not model.layers:
            continue
        *hidden, output = (layer.methods()[kind] for layer in model.weighted_layers())
        own = sum(method is not None for method in hidden)
        cure = f"Remove `{kind}` from the layers, or vary model.layers.0.{kind}."
        if own == len(hidden) and output:
            raise ConfigError(f"{key} would change nothing: every layer names its own. {cure}")
        if own:
            warn(f"{key} misses {own} of {len(hidden)} hidden layers, which name their own. {cure}")
