"""From a config to a run folder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nncli.base import machine
from nncli.config.sections import Config
from nncli.data.source import Source
from nncli.diagnosis import diagnose
from nncli.diagnosis.outcome import judge_outcome
from nncli.errors import ConfigError, DivergedError, InputError
from nncli.experiment.checks import check_without_data
from nncli.experiment.experiment import Experiment
from nncli.experiment.finetuning import load_pretrained
from nncli.experiment.loading import fold_experiments, input_files, prepare_data, read_data
from nncli.experiment.resolving import resolve
from nncli.model.model import Model
from nncli.runs.events import check_tensorboard
from nncli.runs.folder import RunFolder
from nncli.runs.layer_log import LayerLog
from nncli.runs.record import RunRecord
from nncli.runs.stored import open_run
from nncli.training.ensemble import Outcome, train_ensemble
from nncli.training.explaining import with_background
from nncli.training.folds import cross_validate
from nncli.training.listener import Callback
from nncli.training.parallel import has_room_for_folds
from nncli.training.refit import refit
from nncli.training.saving import new_events, new_record, save_run
from nncli.training.session import Session, TrainObserver
from nncli.workflows.requirements import Requirement
from nncli.workflows.resuming import Resumption, find_resumption

if TYPE_CHECKING:
    from nncli.executors import Executor


@dataclass
class TrainRequest:
    config: Config
    config_path: Path | None = None
    out: Path | None = None
    resume: bool = False
    force: bool = False
    require: Sequence[str] = ()
    observer: TrainObserver = field(default_factory=TrainObserver)
    jobs: int | None = None
    """How many folds and members train at once; by default, as many as pay."""
    cluster: Executor | None = None
    callback: Callback | None = None

    def check(self, folder: RunFolder) -> None:
        folder.check(self.resume, self.force, input_files(self.config, self.config_path))


@machine.using_threads(1)  # but where the config asks for more
def train(request: TrainRequest) -> dict[str, Any]:
    """Train, save the run, and return what `train --json` prints. Bad input writes nothing."""
    config, out, cluster = request.config, request.out, request.cluster
    requirements = [Requirement.parse(text) for text in request.require]
    if config.data is None:
        raise ConfigError("Training needs a `data` section, with a `path` or a `builtin`.")
    if request.resume and out is None:
        raise InputError("--resume needs the run's folder. Add --out DIR.")
    if config.training.tensorboard:
        check_tensorboard()
    if out:  # before the data is read; only the check under the lock is final
        request.check(RunFolder(out))
    earlier = find_resumption(config, RunFolder(out)) if out and request.resume else None
    experiment, source = prepare(config, earlier)
    data = experiment.data
    if cluster and experiment.config.networks > 1:
        cluster.check_reach(data.config.stream is True)
    loss = experiment.config.model.objective().loss
    requirements = [each.on(data.encoding.task, loss, data.parts()) for each in requirements]
    name = request.config_path.stem if request.config_path else "run"
    home = RunFolder(out) if out else RunFolder.new(name)
    with home.locked():
        request.check(home)
        if request.resume and (earlier.is_outdated() if earlier else home.holds_run()):
            raise InputError(f"Another training has just written to {home.path}. Run this again.")
        if earlier and earlier.is_done:
            request.observer.note(f"{home.path} is finished, so there is nothing to train.")
            record = earlier.record.replace(caveats=earlier.record.caveats or data.caveats)
            model = open_run(home.path).model
            record = record if record.outcome else _judged_now(experiment, record, model)
        else:
            folder, record = _begin(request, experiment, home, earlier)
            record, model = _train(request, experiment, source, folder, record)
    report = record.report()
    checks = [requirement.check(report["metrics"]) for requirement in requirements]
    report["explanation"] = model.importance and model.importance.report(model.encoding)
    return {"run": str(home.path), **report, "layers": model.layers(), "requirements": checks}


def prepare(written: Config, earlier: Resumption | None = None) -> tuple[Experiment, Source | None]:
    """All that can refuse a config. The rows as read may be large, so only folds keep them."""
    config, saved = (earlier.config, earlier.model()) if earlier else (written, None)
    check_without_data(config)
    pretrained, encoding = load_pretrained(config), saved.encoding if saved else None
    source = read_data(config, pretrained, encoding) if config.data and config.data.folds else None
    dataset = prepare_data(config, pretrained, source, encoding) if config.data else None
    if dataset and saved and saved.origin and not saved.origin.is_split_like(dataset):
        dataset = dataset.with_unknown_rows()
    experiment = replace(resolve(config, dataset, pretrained), written=written)
    experiment.initial_values  # noqa: B018  (they may overflow, or not fit `weights_from`)
    if source:
        next(fold_experiments(experiment, source))
    return experiment, source


def _judged_now(experiment: Experiment, record: RunRecord, model: Model) -> RunRecord:
    """A run from before outcomes were stored is judged by its scores."""
    assert record.summary
    trained = Outcome(model, [], record.summary, record.scores, None, [0], LayerLog([], []))
    return record.replace(outcome=judge_outcome(experiment, trained, record.findings))


def _begin(
    request: TrainRequest, experiment: Experiment, home: RunFolder, earlier: Resumption | None
) -> tuple[RunFolder, RunRecord]:
    """Claim the folder to train in, and record what `inspect-init` would say."""
    observer, record = request.observer, new_record(experiment)
    folder = home.next(continues=earlier is not None) if home.is_finished() else home
    afresh = earlier is None or earlier.folder.path != folder.path
    if earlier:
        # Read by a stored encoding, the data has less to say than it had at first.
        notes = earlier.record.notes or record.notes
        record = record.replace(written=earlier.record.written, notes=notes)
        if not afresh:
            folder = earlier.folder
        elif earlier.epochs_before and not home.checkpoint_path(0).exists():
            raise InputError(
                f"{home.path} has no checkpoint, so it cannot go on. Start a new run from its "
                f"weights with --set model.weights_from={home.path}."
            )
        if note := earlier.note(experiment):
            observer.note(note)
    if afresh and folder is not home and not folder.holds_run():
        replace(request, resume=False, force=False).check(folder)
    observer.began(experiment)
    if experiment.epochs:
        diagnosis = diagnose(experiment)
        findings = [*map(asdict, diagnosis.findings)]
        record = record.replace(verdict=diagnosis.verdict, findings=findings)
        if summary := diagnosis.summary():
            (observer.doubt if diagnosis.verdict == "failing" else observer.warn)(summary)
    folder.begin(experiment.config, record, afresh)
    return folder, record


def _train(
    request: TrainRequest,
    experiment: Experiment,
    source: Source | None,
    folder: RunFolder,
    record: RunRecord,
) -> tuple[RunRecord, Model]:
    events = new_events(folder, experiment)
    config = experiment.config
    networks = config.networks + (config.model.ensemble if config.training.refit else 0)
    session = Session(folder, request.observer, networks, events)
    jobs, cluster = request.jobs, request.cluster
    outcome = None
    try:
        # Workers need all folds at once, where one process holds one at a time.
        folds = fold_experiments(experiment, source)
        sent = [*folds] if source and (cluster or has_room_for_folds(experiment, jobs)) else []
        with session.side_by_side({None: experiment, **dict(enumerate(sent))}, jobs, cluster):
            outcome = train_ensemble(experiment, session.run, callback=request.callback)
            scores = outcome.scores_or_raise()
            if source:
                scores = scores.replace(cross_validation=cross_validate(sent or folds, session))
        learning = judge_outcome(experiment, outcome, record.findings)
        if learning.learnt:  # or it has no main columns to name
            outcome = outcome._replace(model=with_background(outcome.model, experiment))
        refitted = refit(experiment, outcome, partial(_train_again, request, session))
    except (DivergedError, KeyboardInterrupt) as error:
        record = record.replace(status=getattr(error, "kind", "interrupted"), message=str(error))
        if outcome is None:
            folder.begin(experiment.config, record, afresh=False)
            raise
        outcome = outcome._replace(scores=None, failure=error)
        if isinstance(error, DivergedError):
            record = record.replace(outcome=judge_outcome(experiment, outcome, record.findings))
        save_run(folder, experiment, record, outcome)
        if isinstance(error, KeyboardInterrupt):
            raise
        request.observer.voice_doubt()  # it may know a cause other than the rate
        kept = f"of epoch {outcome.kept_epoch}" if outcome.kept_epoch else "the untrained one"
        raise DivergedError(f"{error} The last good model, {kept}, is in {folder.path}.") from None
    finished = record.replace(status="finished", outcome=learning)
    record = save_run(folder, experiment, finished, outcome._replace(scores=scores), refitted)
    return record, (refitted or outcome).model


def _train_again(request: TrainRequest, session: Session, whole: Experiment) -> Outcome:
    # A run that is given more epochs may keep others, and must not resume this refit then.
    stage = f"refit-{whole.epochs}"
    request.observer.refitting(whole)
    with session.side_by_side({stage: whole}, request.jobs, request.cluster):
        return train_ensemble(whole, partial(session.run, fold=stage))
