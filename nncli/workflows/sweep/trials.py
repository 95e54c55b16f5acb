"""One setting on one seed, and how far it has come.

As in successive halving, trials are compared at rungs: after a fraction of their epochs.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pydantic import ConfigDict, Field

from nncli.experiment.experiment import Experiment
from nncli.runs.checkpoints import Checkpoint
from nncli.runs.record import Stored, StoredMetrics
from nncli.workflows.sweep.settings import Setting
from nncli.workflows.sweep.worker import TrialTask


class Rung(Stored):
    """How a trial stood at a pause or at its end."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    index: int = Field(validation_alias="leg", serialization_alias="leg")
    status: str
    reason: str | None = None
    metrics: Mapping[str, StoredMetrics] = {}
    epochs: int | None = None
    best_epoch: int | None = None
    seconds: float | None = None


@dataclass(eq=False)
class Trial:
    setting: Setting
    seed: int
    now: Rung = field(default_factory=lambda: Rung(index=0, status="waiting"))
    rungs: list[Rung] = field(default_factory=list)
    """All that its folder knows of, which after a resume is ahead of `now`."""

    @property
    def experiment(self) -> Experiment:
        shared, seed = self.setting.experiment, self.seed
        config, written = shared.config.replace(seed=seed), shared.written.replace(seed=seed)
        return replace(shared, config=config, written=written)

    def task(self, fraction: float = 1.0, checkpoints: tuple[Checkpoint, ...] = ()) -> TrialTask:
        without_data = replace(self.experiment, dataset=None, pretrained=None)
        return TrialTask(without_data, self.setting.dataset_index, fraction, checkpoints)

    @property
    def status(self) -> str:
        return self.now.status
