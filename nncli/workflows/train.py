"""From a config to a run folder."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nncli.config.sections import Config
from nncli.config.writing import portable
from nncli.data.dataset import Source
from nncli.diagnosis import diagnose
from nncli.errors import ConfigError, DivergedError, InputError
from nncli.experiment.resolving import Plan, make_plan, read_data
from nncli.model.model import Model
from nncli.runs.folder import RunFolder
from nncli.runs.stored import MODEL, open_run
from nncli.training import results
from nncli.training.folds import cross_validate, fold_plans
from nncli.training.session import Observer, Session
from nncli.workflows.requirements import Requirement
from nncli.workflows.resuming import Resumption, find_resumption

if TYPE_CHECKING:
    from nncli.training.executors import Executor

FOR_RESUMING = ("format", "config", "written", "continues")
"""What a run's record holds beside its report."""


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


def prepare(config: Config, earlier: Model | None = None) -> tuple[Plan, Source | None]:
    """All that can refuse a config. The rows as read may be large, so only folds keep them.

    `earlier` is the model of a run that is being resumed.
    """
    encoding = earlier.encoding if earlier else None
    source = read_data(config, encoding) if config.data and config.data.folds else None
    plan = make_plan(config, source, encoding=encoding)
    if earlier and earlier.origin and not earlier.origin.is_split_like(plan.data):
        plan.data.inherited = plan.data.inherited._replace(is_complete=False)
    plan.start  # noqa: B018  (the first weights may overflow, or not fit `weights_from`)
    if source:
        next(fold_plans(plan, source))
    return plan, source


def train(request: Request) -> dict[str, Any]:
    """Train, save the run, and return what `train --json` prints. Bad input writes nothing."""
    config, out = request.config, request.out
    requirements = [Requirement.parse(text) for text in request.require]
    if config.data is None:
        raise ConfigError("Training needs a `data` section, with a `path` or a `builtin`.")
    if request.resume and out is None:
        raise InputError("--resume needs the run's folder. Add --out DIR.")
    if out:
        RunFolder(out).check(request.resume, request.force, request.inputs())
    earlier = find_resumption(config, RunFolder(out)) if out and request.resume else None
    plan, source = prepare(earlier.config, earlier.model()) if earlier else prepare(config)
    plan.written = config
    if request.executor and _networks(plan) > 1:
        if request.executor.is_remote and plan.data.config.stream:
            raise InputError(
                "A cluster cannot read streamed data. Set data.stream: false, or use --jobs."
            )
        if config.training.threads == "auto" and not earlier:
            plan.config = plan.config.replace(training=plan.config.training.replace(threads=1))
    requirements = [each.on(plan.data.encoding.task, plan.data.parts()) for each in requirements]
    name = request.config_path.stem if request.config_path else "run"
    home = RunFolder(out) if out else RunFolder.new(name)
    with home.locked():
        home.check(request.resume, request.force, request.inputs())
        if request.resume and (
            earlier.folder.record() != earlier.record if earlier else home.holds_run()
        ):
            raise InputError(f"Another training has just written to {home.path}. Run this again.")
        record = _resume_or_train(request, plan, source, home, earlier)
    report = {key: value for key, value in record.items() if key not in FOR_RESUMING}
    checks = [requirement.check(report["metrics"]) for requirement in requirements]
    return {"run": str(home.path), **report, "requirements": checks}


def _resume_or_train(
    request: Request, plan: Plan, source: Source | None, home: RunFolder, earlier: Resumption | None
) -> dict[str, Any]:
    if earlier and earlier.is_done:
        request.observer.note(f"{home.path} is finished, so there is nothing to train.")
        return (
            results.record(plan, "finished")
            | earlier.record
            | {"layers": open_run(home.path).model.layers()}
        )
    written: Any = portable(plan.written, written_only=True)
    folder = home.next(continues=earlier is not None) if home.is_finished() else home
    afresh = earlier is None or earlier.folder.path != folder.path
    if earlier:
        written = earlier.record.get("written")
        if not afresh:
            folder = earlier.folder
        elif earlier.epochs_before and not home.last_checkpoint(0):
            raise InputError(
                f"{home.path} has no checkpoint, so it cannot go on. Start a new run from its "
                f"weights with --set model.weights_from={home.path}."
            )
        if note := earlier.note(plan):
            request.observer.note(note)
    if afresh and folder is not home and not folder.holds_run():
        folder.check(resume=False, force=False, inputs=request.inputs())
    request.observer.planned(plan, home.path)
    record = (
        results.record(plan, "running") | {"written": written} | _outlook(plan, request.observer)
    )
    if earlier:  # read by a stored encoding, the data has less to say
        record["notes"] = earlier.record.get("notes", record["notes"])
    folder.begin(plan.config, record, afresh)
    session = Session(folder, request.observer, _networks(plan))
    return _train(plan, fold_plans(plan, source), session, request.executor, record)


def _outlook(plan: Plan, observer: Observer) -> dict[str, Any]:
    """What `inspect-init` would say. The training goes ahead whatever that is."""
    if not plan.epochs:
        return {"verdict": None, "findings": []}
    diagnosis = diagnose(plan)
    if summary := diagnosis.summary():
        observer.warn(summary)
    return {"verdict": diagnosis.verdict, "findings": [*map(asdict, diagnosis.findings)]}


def _train(
    plan: Plan,
    folds: Iterable[Plan],
    session: Session,
    executor: Executor | None,
    record: dict[str, Any],
) -> dict[str, Any]:
    folder, is_ensemble = session.folder, plan.config.model.ensemble > 1
    trained_rows = partial(plan.data.trained_rows, plan.config.model.ensemble)
    try:
        if executor and session.networks > 1:
            from nncli.training.parallel import train_side_by_side

            folds = list(folds)
            train_side_by_side(plan, folds, executor, session)
        model, report = results.finish(plan, session.train(plan))
        if plan.data.config.folds:
            report["cross_validation"] = cross_validate(folds, session)
    except (DivergedError, KeyboardInterrupt) as error:
        record |= {"status": getattr(error, "kind", "interrupted"), "message": str(error)}
        if not (fits := session.fits):
            folder.begin(plan.config, record, afresh=False)
            raise
        model, history = results.build_model(plan, fits), results.history_of(fits, is_ensemble)
        record |= results.outline(plan, fits)
        folder.publish(plan.config, record, model, history, trained_rows())
        if isinstance(error, KeyboardInterrupt):
            raise
        epoch = fits[-1].progress.best_epoch
        kept = f"of epoch {epoch}" if epoch else "the untrained one"
        raise DivergedError(f"{error} The last good model, {kept}, is in {folder.path}.") from None
    record |= {"status": "finished"} | report
    history = results.history_of(session.fits, is_ensemble)
    folder.publish(plan.config, record, model, history, trained_rows())
    return record | {"layers": model.layers()}


def _networks(plan: Plan) -> int:
    return plan.config.model.ensemble * (1 + (plan.data.config.folds or 0))
