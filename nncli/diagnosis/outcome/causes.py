"""Why a training failed, from its settings and from what became of its layers."""

from collections.abc import Iterator
from math import hypot, isfinite, sqrt
from statistics import median

from nncli.diagnosis.findings import Finding, where
from nncli.diagnosis.probe import dropout_of
from nncli.experiment.experiment import Experiment
from nncli.nn.architecture import OUTPUT
from nncli.nn.layers import walk
from nncli.runs.layer_log import LayerLog
from nncli.training.ensemble import Outcome

FIX = "`nncli inspect-init --fix` looks for a cure."
LOWER = "Set a lower `lr`, or `lr: auto`."
STUCK = 0.85
"""The fraction of a layer's units from which too few are left to learn."""


def settings_at_fault(experiment: Experiment, trained: Outcome) -> Iterator[Finding]:
    """Settings that are far from the usual, where the layers bear out their effect."""
    training, network = experiment.config.training, trained.model.members[0]
    optimizer, sites = training.optimizer, network.sites
    if not experiment.epochs:
        return
    if not any(site.layer.lr_scale for site in sites):
        names = [site.node.name for site in sites]
        yield Finding("frozen", names, "Every layer has `lr_scale: 0`.", "Leave `lr_scale` out.")
    if optimizer.weight_decay and (left := _growth(trained)) < 0.4:
        text = (
            f"`weight_decay: {optimizer.weight_decay:g}` pulled the weights towards zero: they "
            f"kept {left:.0%} of their size."
        )
        yield Finding("weight_decay", [], text, "Lower it a hundredfold, or leave it out.")
    if training.clip_norm and not optimizer.is_adaptive and _moved(trained) < 0.5:
        first = zip(_at(trained.layers, 0, "gradient_rms"), sites, strict=False)
        length = sqrt(sum(rms * rms * site.n_in * site.n_out for rms, site in first))
        if training.clip_norm < 0.2 * (length or 1):
            text = (
                f"`clip_norm: {training.clip_norm:g}` cuts each step to a small part of its length."
            )
            yield Finding("clipping", [], text, "Set `clip_norm: 1`, or leave it out.")
    if (momentum := optimizer.inertia()) > 0.985:
        text = f"With a momentum of {momentum:g}, each step overshoots for long."
        yield Finding("momentum", [], text, "Lower the momentum to 0.9.")
    if optimizer.divisor_offset() >= 0.1 and _moved(trained) < 0.3:
        text = "`eps` is larger than the gradients, which makes every step tiny."
        yield Finding("eps", [], text, "Leave `eps` out.")
    steps = experiment.epochs * experiment.steps_per_epoch
    multiplier = training.schedule.bind(experiment.epochs, experiment.steps_per_epoch)
    if multiplier(steps // 2) < 0.01 and _moved(trained) < 0.3:
        text = "The schedule takes the learning rate to almost nothing before the run is half done."
        yield Finding("schedule", [], text, "Set `schedule: auto`.")
    nodes = list(walk(network.nodes))
    if noisy := [n for n in nodes if dropout_of(n.spec) >= 0.7]:
        text = "Dropout zeroes so many units that the inputs hardly get through."
        yield Finding("dropout_noise", [n.name for n in noisy], text, "Set `rate` to 0.1 to 0.3.")
    if experiment.batch_size <= 4 and (norms := [n.name for n in nodes if n.spec.needs_batch]):
        text = f"Batches of {experiment.batch_size} rows are too few for batch norm to average."
        yield Finding("small_batch", norms, text, "Set `batch_size: 32`, or use `layernorm`.")
    if soft := [s.node.name for s in sites[:-1] if s.next_activation.type == "softmax"]:
        text = f"The softmax in {_where(soft)} lets little but its largest unit through."
        yield Finding("hidden_softmax", soft, text, "Use `relu` in hidden layers.")


def course_at_fault(experiment: Experiment, trained: Outcome) -> Iterator[Finding]:
    """What went wrong on the way."""
    layers, log, rate = trained.model.layers(), trained.layers, experiment.lr
    is_violent = _moved(trained) > 5 or _growth(trained) > 5
    for key, kind, state in (
        ("dead", "dead_units", "are off for every row"),
        ("saturated", "saturation", "sit on the flat ends of their activation"),
    ):
        kept = [(layer["activations"] or {}).get(key, 0) for layer in layers]
        last, first = _at(log, -1, key) or kept, _at(log, 0, key) or kept
        if stuck := [at for at, each in enumerate(kept) if max(each, last[at]) >= STUCK]:
            names, worst = [layers[at]["name"] for at in stuck], max(*kept, *last)
            text, fix = f"Up to {worst:.0%} of the units in {_where(names)} {state}", FIX
            if (before := max(first[at] for at in stuck)) < worst - 0.25:
                text, fix, is_violent = f"{text}, against {before:.0%} at the start", LOWER, True
            if names == [OUTPUT]:
                fix, is_violent = "Leave the output's `activation` out.", False
            yield Finding(kind, names, f"{text}.", fix)
    losses = [row["train_loss"] for row in trained.history if not row.get("member")]
    has_risen = bool(losses) and losses[-1] > 1.5 * min(losses)
    if is_violent or has_risen:
        text = f"The learning rate {rate:g} looks too high"
        if (growth := _growth(trained)) >= 2:
            text += f": the weights ended {growth:,.0f} times as large as they began"
        elif has_risen:
            text += f": the training loss rose from {min(losses):.2g} to {losses[-1]:.2g}"
        yield Finding("rate_too_high", [], f"{text}.", LOWER)
    elif losses and _moved(trained) < 0.1 and _growth(trained) > 0.9:
        text = (
            f"The weights moved by only {_moved(trained):.2g} of their size, in "
            f"{len(losses) * experiment.steps_per_epoch:,} steps at a learning rate of {rate:g}."
        )
        yield Finding("rate_too_low", [], text, "Set a higher `lr`, or train for more epochs.")
    elif losses and (len(losses) < 3 or losses[-1] < 0.98 * losses[len(losses) // 2]):
        text = "The training may have ended too soon: its loss had not yet settled."
        yield Finding("too_few_steps", [], text, "Train for more epochs.")


def _at(log: LayerLog, index: int, measure: str) -> list[float]:
    """Each layer's value in a record of member 0, if there are any."""
    records = log.members[0] if log.members else []
    return [row[measure] for row in LayerLog(log.names, [records[index:][:1]]).rows()]


def _moved(trained: Outcome) -> float:
    """Of the typical layer, relative to its first size."""
    moved: list[float] = [m for each in trained.model.start if (m := each["moved"]) is not None]
    return median(moved or [1])


def _growth(trained: Outcome) -> float:
    """The typical layer's last size over its first. The kept epoch may be long before the end."""
    first = [each["initial"]["weights"] for each in trained.model.start]
    last = zip(*(_at(trained.layers, -1, f"weight_{k}") for k in ("mean", "std")), strict=True)
    sizes = [hypot(*pair) for pair in last] or [
        hypot(each["weights"]["mean"], each["weights"]["std"]) for each in trained.model.layers()
    ]
    starts = (hypot(each["mean"], each["std"]) for each in first)
    ratios = [now / then for now, then in zip(sizes, starts, strict=True) if then and isfinite(now)]
    return median(ratios or [1])


def _where(names: list[str]) -> str:
    return where([name for name in names if name != OUTPUT], OUTPUT in names)
