"""From a config to a run folder."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nncli.config.sections import Config
from nncli.data.dataset import Source, read_source
from nncli.errors import ConfigError, DivergedError, InputError, Interrupted
from nncli.evaluation import PARTS, Requirement
from nncli.planning import Plan, make_plan, resolve
from nncli.runs import MODEL, open_run
from nncli.soundness import check_without_data
from nncli.training import results
from nncli.training.folder import RunFolder
from nncli.training.resuming import continued, extension_note
from nncli.training.session import Observer, Session

if TYPE_CHECKING:
    from nncli.executors import Executor


@dataclass
class Request:
    config: Config
    config_path: Path | None = None
    out: Path | None = None
    resume: bool = False
    force: bool = False
    require: Sequence[str] = ()
    observer: Observer = field(default_factory=Observer)
    executor: Executor | None = None
    """Trains folds and ensemble members side by side, each on one thread."""

    def inputs(self) -> list[Path]:
        base = self.config.model.weights_from
        paths = [self.config_path, base, base and base / MODEL]
        return [*filter(None, paths), *(self.config.data.files() if self.config.data else ())]


def train(request: Request) -> dict[str, Any]:
    """Train, save the run, and return what `train --json` prints. Bad input writes nothing."""
    config, out = request.config, request.out
    requirements = [Requirement.parse(text) for text in request.require]
    if config.data is None:
        raise ConfigError("Training needs a `data` section, with a `path` or a `builtin`.")
    if request.resume and out is None:
        raise InputError("--resume needs the run's folder. Add --out DIR.")
    check_without_data(config)
    if out:
        RunFolder(out).check(request.resume, request.force, request.inputs())
    source = read_source(config.data)
    plan = make_plan(config, source)
    if plan.config.model.ensemble == 1 and not config.data.folds:
        request = replace(request, executor=None)
    elif request.executor and config.training.threads == "auto":
        one_thread = config.replace(training=config.training.replace(threads=1))
        plan = resolve(one_thread, plan.dataset, plan.base)
    assert plan.dataset
    parts = [part for part in PARTS if getattr(plan.dataset, part) is not None]
    requirements = [each.on(plan.dataset.encoding.task, parts) for each in requirements]
    folds = source if config.data.folds else None
    del source  # the rows as read may be large, and only folds need them again
    plan.start  # noqa: B018  (drawing the weights is the last step that can refuse the config)
    name = request.config_path.stem if request.config_path else "run"
    folder = RunFolder(out) if out else RunFolder.new(name)
    with folder.locked():
        folder.check(request.resume, request.force, request.inputs())
        report = _resume_or_train(request, plan, folder, folds)
    checks = [requirement.check(report["metrics"]) for requirement in requirements]
    return {"run": str(folder.path), **report, "requirements": checks}


def _resume_or_train(
    request: Request, plan: Plan, folder: RunFolder, folds: Source | None
) -> dict[str, Any]:
    observer = request.observer
    earlier = folder.earlier() if request.resume else None
    if earlier:
        plan = continued(plan, earlier, folder.path)
        before, finished = int(earlier.config.training.epochs), earlier.record.get("status")
        if finished == "finished" and plan.epochs == before:
            observer.note(f"{folder.path} is finished, so there is nothing to train.")
            return earlier.record | {"layers": open_run(folder.path).model.layers()}
        if finished == "finished" and before and not folder.checkpoint_path(0).exists():
            raise InputError(
                f"{folder.path} has lost its checkpoint, so it cannot go on. Start a new run "
                f"from its weights with --set model.weights_from={folder.path}."
            )
        if plan.epochs > before:
            observer.note(extension_note(plan, before))
    observer.planned(plan, folder.path)
    folder.begin(plan.config, results.record(plan, "running"), afresh=earlier is None)
    return _train(request, plan, folder, folds)


def _train(
    request: Request, plan: Plan, folder: RunFolder, source: Source | None
) -> dict[str, Any]:
    assert plan.config.data
    count, members = plan.config.data.folds or 0, plan.config.model.ensemble
    folds: Iterable[Plan] = (_fold_plan(plan, source, fold) for fold in range(count))
    if request.executor:
        from nncli.training.parallel import Plans, train_side_by_side

        folds = list(folds)
        plans: Plans = {None: plan, **dict(enumerate(folds))}
        train_side_by_side(plans, request.executor, folder, request.observer)
    session = Session(folder, request.observer, members * (1 + count))
    try:
        fits = session.train(plan)
    except (DivergedError, Interrupted) as error:
        _keep_last_good(plan, folder, session.fits, error)
        raise
    model, report = results.finish(plan, fits)
    history = results.history_of(fits, members > 1)
    try:
        scores = [
            results.finish(each, session.train(each, fold), ("test",))[1]["metrics"]["test"]
            for fold, each in enumerate(folds)
        ]
    except (DivergedError, Interrupted) as error:
        folder.publish(plan.config, results.record(plan, error.kind) | report, model, history)
        raise
    record = results.record(plan, "finished") | report
    if scores:
        record["cross_validation"] = results.across_folds(scores)
    folder.publish(plan.config, record, model, history)
    return record | {"layers": model.layers()}


def _fold_plan(plan: Plan, source: Source | None, fold: int) -> Plan:
    """Each fold is scored by a whole training, preprocessing included, that never saw it."""
    model = plan.config.model
    # A fold may lack a category's rare level, and so have another number of inputs.
    config = plan.config.replace(model=model.replace(input=model.input.replace(units=None)))
    return make_plan(config, source, fold)


def _keep_last_good(
    plan: Plan, folder: RunFolder, fits: list[results.Fit], error: DivergedError | Interrupted
) -> None:
    if not fits:
        return
    record = (
        results.record(plan, error.kind) | results.outline(plan, fits) | {"message": str(error)}
    )
    history = results.history_of(fits, plan.config.model.ensemble > 1)
    folder.publish(plan.config, record, results.build_model(plan, fits), history)
    if isinstance(error, DivergedError):
        epoch = fits[-1].progress.best_epoch
        kept = f"of epoch {epoch}" if epoch else "the untrained one"
        raise DivergedError(f"{error} The last good model, {kept}, is in {folder.path}.")
