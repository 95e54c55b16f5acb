"""Finding a run's own data again, and the rows of it that its model did not train on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nncli.data.config import DataConfig
from nncli.data.inputs import Chunk
from nncli.data.split.selection import HeldOutRows
from nncli.data.split.trained_rows import TrainedRows
from nncli.errors import DataError, InputError
from nncli.model.model import Model, Origin
from nncli.runs.stored import StoredRun, changed_data

if TYPE_CHECKING:
    from nncli.data.dataset import Dataset
    from nncli.data.source import Source

_READ_DIFFERENTLY = (
    "The held-out rows are no longer known: this version reads or splits the data differently "
    "from the one that trained the model. Name a file of rows, or train again."
)


def own_dataset(run: StoredRun, training_file: Path | None = None) -> Dataset:
    """The data as the scored model had it."""
    from nncli.data.dataset import load_dataset

    model = run.scored_model
    origin, data = _data(run, training_file)
    return load_dataset(
        data,
        origin.seed,
        dtype=model.members[0].values.dtype.name,
        encoding=model.encoding,
        source=_read(data, model, None if training_file else origin),
        inherited=_inherited(run),
    )


def held_out_rows(run: StoredRun) -> HeldOutRows:
    """Splitting takes memory for every row, so only a run that stored no result splits again."""
    if stored := run.held_out_rows():
        return stored
    dataset = own_dataset(run)
    if not _data(run)[0].is_split_like(dataset):
        raise DataError(_READ_DIFFERENTLY)
    return dataset.held_out_rows()


def own_chunks(
    run: StoredRun, model: Model, only: HeldOutRows | None = None, keep: Sequence[str] = ()
) -> Iterator[Chunk]:
    """The rows of `data.path`, or `only` those, as `model` takes them and at flat memory."""
    from nncli.data.named_rows import named_chunks

    origin, data = _data(run)
    source = _read(data.replace(stream=True), model, origin)
    if only and source.main.rows != origin.rows:
        raise DataError(_READ_DIFFERENTLY)
    return named_chunks(source, model.encoding, model.members[0].values.dtype.name, only, keep)


def _data(run: StoredRun, training_file: Path | None = None) -> tuple[Origin, DataConfig]:
    """The split is the one stored in the model. A run's config only says where the files are."""
    origin = run.scored_model.origin
    if origin and training_file:
        return origin, origin.data_config({"path": training_file})
    if origin and run.folder and run.config.data:
        return origin, origin.data_config(run.config.data.inputs())
    raise InputError("A model without its run's folder holds no rows. Pass it some.")


def _read(data: DataConfig, model: Model, expected: Origin | None) -> Source:
    from nncli.data.dataset import read_source

    source = read_source(data, model.encoding)
    if expected and (changed := changed_data(expected.fingerprints, source.fingerprint)):
        raise DataError(
            f"The data has changed since training ({', '.join(changed)}), so the held-out rows are "
            "no longer known. Restore it, or name a file of rows after the run."
        )
    return source


def _inherited(run: StoredRun) -> TrainedRows:
    """The rows of the models that this one was fine-tuned from."""
    trained, origin = run.trained_rows(), run.model.origin
    if trained.generations:
        return trained._replace(generations=trained.generations[:-1])
    had_base = bool(run.folder and run.record.weights_from)
    return TrainedRows(is_complete=not (had_base or (origin and origin.is_fine_tuned)))
