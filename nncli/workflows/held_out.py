"""The rows of a run's own data that its model did not train on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from nncli.data.inputs import Chunk
from nncli.data.rows import Rows
from nncli.data.split.trained_rows import TrainedRows
from nncli.errors import DataError, InputError
from nncli.model.evaluation import scored_by
from nncli.model.model import Model
from nncli.runs.stored import StoredRun, changed_data

if TYPE_CHECKING:
    from nncli.data.dataset import Dataset
    from nncli.data.encoding.schema import Encoding
    from nncli.data.source import Source


class HeldOut(NamedTuple):
    """The test rows, or else the validation rows, and a model that did not train on them."""

    model: Model
    part: str
    dataset: Dataset
    source: Source

    @property
    def rows(self) -> Rows:
        return self.dataset.parts()[self.part]

    def chunks(self, keep: Sequence[str] = ()) -> Iterator[Chunk]:
        """In the file's order. They carry their ids, the columns to `keep` and their targets."""
        from nncli.data.named_rows import named_chunks

        return named_chunks(self.source, self.dataset, self.part, keep)


def held_out(run: StoredRun, warn: Callable[[str], None]) -> HeldOut:
    source, dataset = own_rows(run)
    model, part = run.scored_model, [*dataset.parts()][-1]
    if part == "train":
        raise InputError("This run held out no rows. Name a file of rows after the run.")
    if model.origin and not model.origin.is_split_like(dataset):
        raise DataError(
            "The held-out rows are no longer known: this version reads or splits the data "
            "differently from the one that trained the model. Name a file of rows, or train again."
        )
    for caveat in (*dataset.caveats, *run.refit_caveats):
        warn(caveat)
    return HeldOut(scored_by(model, dataset, part), part, dataset, source)


def own_rows(
    run: StoredRun, training_file: Path | None = None, encoding: Encoding | None = None
) -> tuple[Source, Dataset]:
    """The split is the one stored in the model. A run's config only says where the files are."""
    from nncli.data.dataset import load_dataset, read_source

    model, origin = run.scored_model, run.scored_model.origin
    if origin and training_file:
        data = origin.data_config({"path": training_file})
    elif origin and run.folder and run.config.data:
        data = origin.data_config(run.config.data.inputs())
    else:
        raise InputError("A model file holds no rows. Name a file of some after it.")
    source = read_source(data, model.encoding)
    if not training_file and (changed := changed_data(origin.fingerprints, source.fingerprint)):
        raise DataError(
            f"The data has changed since training ({', '.join(changed)}), so the held-out rows are "
            "no longer known. Restore it, or name a file of rows after the run."
        )
    return source, load_dataset(
        data,
        origin.seed,
        dtype=model.members[0].values.dtype.name,
        encoding=encoding or model.encoding,
        source=source,
        inherited=_inherited(run),
    )


def _inherited(run: StoredRun) -> TrainedRows:
    """The rows of the models that this one was fine-tuned from."""
    trained, origin = run.trained_rows(), run.model.origin
    if trained.generations:
        return trained._replace(generations=trained.generations[:-1])
    had_base = bool(run.folder and run.record.weights_from)
    return TrainedRows(is_complete=not (had_base or (origin and origin.is_fine_tuned)))
