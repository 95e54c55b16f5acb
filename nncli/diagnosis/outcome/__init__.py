"""After a training: whether it learnt, whether it collapsed or predicts a constant, and why."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from math import isnan
from typing import Any

import numpy as np

from nncli.base.arrays import stream
from nncli.diagnosis.findings import Finding
from nncli.diagnosis.outcome.causes import FIX, LOWER, course_at_fault, settings_at_fault
from nncli.diagnosis.outcome.skill import Margin, judged_parts, pooled, sound_skills
from nncli.experiment.experiment import Experiment
from nncli.model.evaluation import never_predicted_advice
from nncli.model.units import rows_to_show
from nncli.runs.record import Learning
from nncli.training.ensemble import Outcome

ENOUGH = {"accuracy": 0.55, "r2": 0.55, "pinball": 0.4, "roc_auc": 0.7}
"""The share of a sound network's skill from which a network has learnt. Ranking comes early."""
RARE = 0.8
"""From this share of the commonest class on, accuracy says little, and the ranking is judged."""
NAMES = {
    "accuracy": "accuracy",
    "r2": "R²",
    "pinball": "D² (the R² of a quantile)",
    "roc_auc": "ROC AUC",
}
DECISIVE = {"optimizer", "epochs", "batch_size", "schedule", "clip_norm", "label_smoothing"}
"""Without these keys and without layers, the network is the default one, which is sound."""
DATA = "Check `data.target`, and add rows or better features."


def judge_outcome(
    experiment: Experiment, trained: Outcome, before: Sequence[dict[str, Any]] = ()
) -> Learning:
    """`before` holds the findings from before the training. Those of older runs have more keys."""
    foreseen = [Finding(*(each[key.name] for key in fields(Finding))) for each in before]
    if trained.scores is None:
        failure = Finding("diverged", [], str(trained.failure), FIX)
        return Learning(learnt=False, findings=[*map(asdict, [failure, *foreseen])])
    if not (experiment.epochs or experiment.pretrained):
        idle = Finding(
            "untrained", [], "This network was trained for no epoch.", "Raise `training.epochs`."
        )
        return Learning(learnt=False, findings=[asdict(idle)])
    result = _Result(experiment, trained)
    found = [*result.symptoms()]
    if not result.learnt or any(each.kind == "collapse" for each in found):
        found += result.causes(foreseen)
    first_of_kind = {each.kind: each for each in reversed(found)}
    findings = [asdict(each) for each in found if first_of_kind[each.kind] is each]
    return Learning(learnt=result.learnt, findings=findings)


def _shown(score: float) -> str:
    return f"{score:z.2f}" if abs(score) < 1000 else f"{score:.2g}"


class _Result:
    def __init__(self, experiment: Experiment, trained: Outcome) -> None:
        assert trained.scores
        self.experiment, self.trained, data = experiment, trained, experiment.data
        self.metric = "r2" if data.encoding.task in ("regression", "reconstruction") else "accuracy"
        self.quantile = trained.model.members[0].objective.loss.aimed_quantile()
        self.metric = "pinball" if self.quantile else self.metric
        self.train = pooled(data, trained.scores, ["train"])
        self.skill = pooled(data, trained.scores, judged_parts(data))
        if isnan(self.skill.of(self.metric)):  # every held-out row has the same target
            self.skill = self.train
        self.rows = "training rows" if self.skill == self.train else "held-out rows"
        self.sound: Margin | None = None
        self.is_constant = False
        self.learnt = self._is_enough(1.0) or self._on_a_closer_look()

    def _is_enough(self, attainable: float) -> bool:
        # Where nothing else finds a signal, it takes more to rule out luck.
        is_real = self.skill.is_real(self.metric, 2.3 if attainable else 2.8)
        return is_real and self.skill.of(self.metric) >= ENOUGH[self.metric] * attainable

    def _on_a_closer_look(self) -> bool:
        """A poor score may be all that the data allows."""
        written, training = self.experiment.written, self.experiment.config.training
        network, sound = self.trained.model.members[0], []
        self.is_constant = self._varies() < 1e-3
        if written.model.layers is not None or written.training.model_fields_set & DECISIVE:
            narrowest = min(site.n_out for site in network.sites)
            sound = sound_skills(
                self.experiment.data, narrowest, self.quantile, self._is_outdone_by
            )
        if self.metric == "accuracy" and not isnan(self.skill.of("roc_auc")):
            is_telling = any(each.is_real("accuracy") for each in sound or [self.skill])
            # An untrained network may rank well by luck, but its probabilities are wrong.
            loss, guessed = self.skill.pair("log_loss")
            is_fitted = loss < guessed or self.train.of("roc_auc") > 0.9 or training.class_weights
            if (self._is_tilted() or not is_telling) and is_fitted:
                self.metric = "roc_auc"
        real = [each for each in sound if each.is_real(self.metric)]
        self.sound = max(real, key=lambda each: each.of(self.metric), default=None)
        attainable = self.sound.of(self.metric) if self.sound else 0.0
        return not self.is_constant and self._is_enough(attainable)

    def _is_tilted(self) -> bool:
        """Whether accuracy says little: a class is rare, or the answers lean towards one."""
        is_weighted = bool(self.experiment.config.training.class_weights)
        is_rare = self.train.pair("accuracy")[1] >= RARE
        return is_rare or is_weighted or self.trained.model.threshold is not None

    def _is_outdone_by(self, sound: Margin) -> bool:
        """So clearly that training the sound network further could change nothing."""
        if self._is_tilted():
            return False  # the ranking may be judged instead
        attained = sound.of(self.metric)
        return sound.is_real(self.metric) and attained > 0.3 and not self._is_enough(attained)

    def _varies(self) -> float:
        """How much the outputs differ from row to row, relative to how much the targets do."""
        model = self.trained.model
        count, objective = (
            rows_to_show(model.members[0].floats_per_row, 256),
            model.members[0].objective,
        )
        x, y, _ = self.experiment.data.train.sample(count, stream(0, "watched"))
        with np.errstate(all="ignore"):
            outputs = objective.outputs(model.logits(x))
            spread = objective.targets(y).std(axis=0, dtype=np.float64).max()
            return float(outputs.std(axis=0, dtype=np.float64).max() / (spread or 1))

    def symptoms(self) -> Iterator[Finding]:
        value, base = self.skill.pair(self.metric)
        if not self.learnt:
            text = (
                f"This network did not learn: its {NAMES[self.metric]} on the {self.rows} is "
                f"{_shown(value)}, against {base:z.2f} by guessing"
            )
            if isnan(base):
                text = f"This network did not learn: all {self.rows} have the same target"
            elif self.sound:
                text += f" and {self.sound.pair(self.metric)[0]:.2f} for a small, sound network"
            elif value > base:
                text += f", which on {self.skill.rows:,} rows may be luck"
            yield Finding("not_learnt", [], f"{text}.", FIX if self.sound else DATA)
        yield from self._collapse()
        scores = self.trained.scores
        assert scores
        recall, guessed = self.train.pair("balanced_accuracy")
        is_one_class = recall == guessed and self.train.of("accuracy") <= 0
        if self.is_constant or (is_one_class and not self.learnt):
            yield Finding(
                "constant", [], "It predicts the same for every row.", FIX if self.sound else DATA
            )
        elif self.learnt and (
            parts := [p for p, missed in scores.never_predicted.items() if missed]
        ):
            missed, rows = scores.never_predicted[parts[0]], parts[0].replace("train", "training")
            advice = never_predicted_advice(self.experiment.data.encoding, missed, f"the {rows}")
            yield Finding("constant" if is_one_class else "never_predicted", [], *advice)
        if scores.threshold_shortfall:
            fix = "Ask for less in `model.threshold`, or add rows or better features."
            yield Finding("threshold", [], scores.threshold_shortfall, fix)

    def _collapse(self) -> Iterator[Finding]:
        """The training loss must have risen too, or this would be overfitting."""
        metric = "accuracy" if self.metric == "roc_auc" else self.metric
        key, members = f"validation_{metric}", self.trained.summary.members
        for member in range(members):
            rows = [row for row in self.trained.history if row.get("member", 0) == member]
            losses = [row["train_loss"] for row in rows]
            if not rows or not losses[-1] > 1.2 * min(losses):
                continue
            if key in rows[0] and self.skill != self.train and not self.quantile:
                scores = [row[key] if row[key] is not None else -np.inf for row in rows]
                best, base = int(np.argmax(scores)), self.skill.pair(metric)[1]
                rise = Margin({metric: scores[best]}, self.skill.baseline, self._validated())
                fell = rise.is_real(metric) and scores[-1] - base < 0.5 * (scores[best] - base)
                what = f"validation {NAMES[metric]}"
            else:
                scores, best, what = losses, int(np.argmin(losses)), "training loss"
                fell = losses[-1] > 2 * losses[best] and losses[-1] > 0.5 * losses[0]
            if fell:
                whose = f"Member {member}'s" if members > 1 else "The"
                text = (
                    f"{whose} training collapsed: its {what} went from {scores[best]:.2g} in epoch "
                    f"{best + 1:,} to {scores[-1]:z.2g} in epoch {len(rows):,}."
                )
                if self.learnt and members == 1:
                    text += f" The saved model is that of epoch {self.trained.kept_epoch:,}."
                yield Finding("collapse", [], text, LOWER)

    def _validated(self) -> int:
        return self.trained.summary.rows["validation"]

    def causes(self, before: list[Finding]) -> list[Finding]:
        """The likeliest first. What the layers show counts for more than what was foreseen."""
        metric, fitted = self.metric, self.train.of(self.metric)
        needed = max(0.3, 4 * self.train.noise(metric), 2 * self.skill.of(metric))
        if not self.learnt and fitted > needed:
            text = (
                f"It memorised the training rows, where its {NAMES[metric]} is "
                f"{self.train.pair(metric)[0]:.2f}, but that does not carry over to other rows."
            )
            smaller = "Use a smaller network, dropout or more rows."
            return [Finding("memorised", [], text, smaller if self.sound else DATA)]
        settings = [*settings_at_fault(self.experiment, self.trained)]
        course = [*course_at_fault(self.experiment, self.trained)]
        if not (self.learnt or self.sound) and self.experiment.epochs:
            text = "The features may say nothing about the target, or too little for so few rows."
            return [*settings, Finding("no_signal", [], text, DATA), *before]
        if settings:  # they explain a small or a large movement better than the rate does
            return settings + [
                each
                for each in before + course
                if "rate" not in each.kind and each.kind != "too_few_steps"
            ]
        start = [each for each in before if "rate" not in each.kind]
        if any(each.kind.startswith("unscaled") for each in start):
            return start
        if start:
            course = [each for each in course if each.kind not in ("rate_too_low", "too_few_steps")]
        if found := start + course or [each for each in before if each.kind != "rate_too_low"]:
            return found
        if self.learnt or not self.trained.history:
            return before
        text = "The loss settled there, so the layers may be too narrow or too simple for the task."
        return [Finding("unsuited_layers", [], text, "Try `layers: [64, 64]`, or leave them out.")]
