"""The one way to train an experiment: each member in turn, then calibration, then the scores.

`train`, folds, sweeps and `Network.fit` differ only in how they run each member's `Trainer`.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from nncli.base import machine
from nncli.base.arrays import Array, stream
from nncli.data.rows import PARTS
from nncli.errors import DivergedError
from nncli.experiment.experiment import Experiment
from nncli.model.evaluation import never_predicted, score, score_part, validated_by
from nncli.model.model import Model, Origin
from nncli.model.output_summary import with_outputs
from nncli.model.statistics import describe_initial, layer_names
from nncli.model.units import rows_to_show, stuck_units
from nncli.nn.metrics import OF_RANKING, Metrics
from nncli.nn.network import NeuralNetwork
from nncli.runs.checkpoints import Progress
from nncli.runs.layer_log import LayerLog
from nncli.runs.record import RunScores, TrainingSummary
from nncli.training.augmentation import augmented
from nncli.training.finishing import finish
from nncli.training.listener import Callback, Listener
from nncli.training.trainer import Trainer
from nncli.training.watching import Watcher
from nncli.training.weighting import with_class_weights


class Outcome(NamedTuple):
    """After a failure, the model is the last good one and has no scores."""

    model: Model
    history: list[dict[str, Any]]
    summary: TrainingSummary
    scores: RunScores | None
    failure: DivergedError | KeyboardInterrupt | None
    kept_epochs: list[int]
    """Each member's."""
    layers: LayerLog

    @property
    def kept_epoch(self) -> int:
        """That of the member which trained last."""
        return self.kept_epochs[-1]

    def scores_or_raise(self) -> RunScores:
        if self.failure:
            raise self.failure
        assert self.scores
        return self.scores


class _Member(NamedTuple):
    progress: Progress
    best: Array
    records: list[Array]


def new_trainer(
    experiment: Experiment, member: int = 0, network: NeuralNetwork | None = None
) -> Trainer:
    """A trainer of one member: from its initial weights, or from those of `network`."""
    settings, data = experiment.config.training, experiment.data
    rows, held_out = data.rotation(member)
    if settings.batch_size != "full":  # a member may have a row more than member 0
        settings = settings.replace(batch_size=experiment.batch_size)
    auc = settings.watched_metric in OF_RANKING

    def validate(network: NeuralNetwork) -> Metrics:
        if held_out is None:
            return {}
        blocks = with_class_weights(held_out, settings, data).blocks()
        metrics = score(Model(data.encoding, [network]), blocks, auc=auc).metrics
        return {name: value for name, value in metrics.items() if auc or name not in OF_RANKING}

    rows = with_class_weights(rows, settings, data)
    network = network or experiment.new_network(member)
    grid = data.encoding.grid
    augment = partial(augmented, settings.augment, grid) if settings.augment and grid else None
    return Trainer(network, rows, settings, experiment.config.seed, member, validate, augment)


def watched_trainer(
    experiment: Experiment, member: int = 0, network: NeuralNetwork | None = None
) -> Trainer:
    """One that also records its layers, unless `training.watch` is off."""
    trainer = new_trainer(experiment, member, network)
    if every := trainer.settings.watch:
        trainer.watcher = Watcher(trainer.network, trainer.rows, int(every))
    return trainer


@machine.using_threads(1)  # but where the config asks for more
def train_ensemble(
    experiment: Experiment,
    run: Callable[[Trainer], None] = Trainer.run,
    parts: Iterable[str] = (),
    network: NeuralNetwork | None = None,
    callback: Callback | None = None,
) -> Outcome:
    """Score the model on `parts`, or else on all. A lone member may start from `network`."""
    members: list[_Member] = []
    scores, failure = None, None
    try:
        for member in range(experiment.config.model.ensemble):
            trainer = watched_trainer(experiment, member, network)
            trainer.listener = Listener(callback) if callback else None
            try:
                run(trainer)
            finally:
                members.append(_Member(trainer.progress, trainer.best, trainer.records))
                del trainer  # its buffers make room for the next one's
        model = _model(experiment, members)
        scores = _calibrate_and_score(experiment, model, parts or experiment.data.parts())
        with experiment.config.training.thread_limit():
            model.summary = with_outputs(model, experiment.data)
    except (DivergedError, KeyboardInterrupt) as error:
        if not members:
            raise
        model, failure = _model(experiment, members), error
    is_ensemble = experiment.config.model.ensemble > 1
    history = [
        ({"member": number} if is_ensemble else {}) | row
        for number, member in enumerate(members)
        for row in member.progress.history
    ]
    summary, kept = _summary(experiment, members), [each.progress.best_epoch for each in members]
    layers = LayerLog(layer_names(model.members[0]), [member.records for member in members])
    return Outcome(model, history, summary, scores, failure, kept, layers)


def _model(experiment: Experiment, members: list[_Member]) -> Model:
    data, networks = experiment.data, [experiment.network_with(each.best) for each in members]
    initial = describe_initial(experiment.new_network(), networks[0])
    x = data.train.sample(rows_to_show(networks[0].floats_per_row, 256), stream(0, "watched")).x
    with experiment.config.training.thread_limit():
        for layer, stuck in zip(initial, stuck_units(networks[0], x), strict=True):
            layer["activations"] = stuck
    origin = Origin.of(data, experiment.config.seed)
    guess = data.guess(networks[0].objective.loss.aimed_quantile())
    return Model(data.encoding, networks, initial, guess, origin, summary=data.summary)


def _calibrate_and_score(experiment: Experiment, model: Model, parts: Iterable[str]) -> RunScores:
    data = experiment.data
    with experiment.config.training.thread_limit():
        finished = finish(model, data)
        scores = {part: score_part(model, data, part) for part in parts}
    return RunScores(
        metrics={part: each.metrics for part, each in scores.items()},
        baseline={part: each.baseline or {} for part, each in scores.items()},
        positive=data.encoding.positive_class,
        validated_by=validated_by(model, data),
        never_predicted={part: never_predicted(model, each) for part, each in scores.items()},
        **finished,
    )


def _summary(experiment: Experiment, members: list[_Member]) -> TrainingSummary:
    first, data = members[0].progress, experiment.data
    return TrainingSummary(
        task=data.encoding.task,
        rows={part: len(getattr(data, part) or ()) for part in PARTS},
        epochs=len(first.history),
        best_epoch=first.best_epoch,
        stopped_by=first.stopped,
        seconds=sum(member.progress.seconds for member in members),
        members=len(members),
    )
