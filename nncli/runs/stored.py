"""Reading a run folder, or a model file on its own."""

from __future__ import annotations

import csv
import io
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nncli.base.files import decode
from nncli.data.split.selection import HeldOutRows
from nncli.data.split.trained_rows import TrainedRows
from nncli.errors import InputError, ModelFileError
from nncli.model import tensorfile
from nncli.model.file import load_model
from nncli.model.model import Model
from nncli.runs.layer_log import COLUMNS
from nncli.runs.record import RunRecord, read_record
from nncli.runs.trained_rows import load_held_out_rows, load_trained_rows

if TYPE_CHECKING:
    from nncli.config.sections import Config

CONFIG, RECORD, MODEL, HISTORY = "config.yaml", "run.json", "model.safetensors", "history.csv"
TRAINED_ROWS, SCORED_MODEL = "trained-rows.safetensors", "before-refit.safetensors"
LAYERS, EVENTS = "layers.csv", "events.out.tfevents.nncli"
FILES = (CONFIG, RECORD, MODEL, HISTORY, TRAINED_ROWS, SCORED_MODEL, LAYERS, EVENTS)
CHECKPOINTS = "checkpoint"
_OWN_RECORD = re.compile(rb'"versions":\s*{\s*"nncli"|"weights_from":[^,]*,\s*"leaks":')


@dataclass
class StoredRun:
    folder: Path | None
    """None for a model file on its own."""
    model_path: Path

    @cached_property
    def model(self) -> Model:
        if self.folder and not self.model_path.exists():
            raise ModelFileError(
                f"{self.folder} has no {MODEL} yet. Finish its training with: nncli train "
                f"{self.folder / CONFIG} --out {self.folder} --resume"
            )
        return load_model(self.model_path)

    @cached_property
    def scored_model(self) -> Model:
        """The one that did not train on the held-out rows: after a refit, the one from before."""
        if self.folder and (self.folder / SCORED_MODEL).is_file():
            return load_model(self.folder / SCORED_MODEL)
        return self.model

    @property
    def refit_caveats(self) -> list[str]:
        """What must be said beside the scores of `scored_model`."""
        refit = self.scored_model is not self.model and self.record.refit
        return [refit.caveat] if refit else []

    def trained_rows(self) -> TrainedRows:
        return load_trained_rows(self.model, self.model_path.with_name(TRAINED_ROWS))

    def held_out_rows(self) -> HeldOutRows | None:
        return load_held_out_rows(self.model, self.folder / TRAINED_ROWS) if self.folder else None

    @cached_property
    def record(self) -> RunRecord:
        return read_record(self.file(RECORD))

    @cached_property
    def config(self) -> Config:
        from nncli.config.loading import load_config

        return load_config(self.file(CONFIG))

    def history(self) -> list[dict[str, float]]:
        """One mapping per epoch. An undefined number is NaN."""
        return self._table(HISTORY, "epoch", ("epoch", "train_loss"))

    def layer_history(self) -> list[dict[str, Any]]:
        """One mapping per member, step and layer."""
        if self.folder and not (self.folder / LAYERS).exists():
            raise InputError(
                f"{self.folder} has no {LAYERS}: it is unfinished, or was trained for no step, "
                "with `training.watch: false` or by an earlier nncli. Train it again."
            )
        return self._table(LAYERS, "step", COLUMNS)

    def _table(self, name: str, counter: str, needed: tuple[str, ...]) -> list[dict[str, Any]]:
        path = self.file(name)
        try:
            rows = _numbers(decode(path.read_bytes()))
        except (ValueError, csv.Error):
            raise tensorfile.damaged(path, "it is not a table of numbers") from None
        for row in rows:
            if lacking := [key for key in needed if key not in row]:
                raise tensorfile.damaged(path, f"it has no column `{lacking[0]}`")
            if not math.isfinite(row[counter] + row.get("member", 0)):
                raise tensorfile.damaged(path, f"a row names no {counter} or member")
            row.update({key: int(row[key]) for key in ("member", counter) if key in row})
        return rows

    def file(self, name: str) -> Path:
        if self.folder is None or not (self.folder / name).is_file():
            raise InputError(
                f"This needs the {name} of a run, and {self.folder or self.model_path} has none. "
                "Pass the folder that `nncli train` wrote."
            )
        return self.folder / name

    def files(self) -> list[Path]:
        """What a command that reads this run must not write over."""
        return [self.model_path, *(self.folder / name for name in FILES if self.folder)]

    def data_files(self) -> list[Path]:
        """What a command that reads its held-out rows must not write over either."""
        return [*self.config.data.files()] if self.folder and self.config.data else []


def open_run(path: Path) -> StoredRun:
    if path.is_file():
        return StoredRun(None, path)
    if (path / RECORD).is_file():
        return StoredRun(path, path / MODEL)
    if (path / MODEL).is_file():
        return StoredRun(None, path / MODEL)
    found = "holds no run" if path.is_dir() else "does not exist"
    raise InputError(f"{path} {found}. Pass a folder that `nncli train` wrote, or its {MODEL}.")


def holds_run(folder: Path) -> bool:
    """Whether nncli wrote the folder's record, however damaged. Other tools use the name too."""
    if not (folder / RECORD).is_file():
        return False
    if _OWN_RECORD.search((folder / RECORD).read_bytes()):
        return True
    # With too little of the record left to tell, the model beside it answers.
    with suppress(InputError):
        return (folder / HISTORY).is_file() and bool(tensorfile.read(folder / MODEL, "model"))
    return False


def is_own_picture(path: Path) -> bool:
    """Whether nncli drew this PNG, which then names it in its metadata."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"tEXtCreator\0nncli" in file.read(1024)


def _numbers(text: str) -> list[dict[str, Any]]:
    """A table as written, or as a spreadsheet saves it again in any locale."""
    separator = max(",;\t", key=text.partition("\n")[0].count)
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    names, *rows = (cells for cells in lines if any(cells))
    return [
        {
            name: cell if name == "layer" else float(cell.replace(",", ".") or "nan")
            for name, cell in zip(names, row, strict=True)
            if name
        }
        for row in rows
    ]


def changed_data(recorded: dict[str, str], now: dict[str, str]) -> list[str]:
    """The config keys whose data differs from what a run was trained on."""
    return [f"data.{role}" for role in recorded | now if recorded.get(role) != now.get(role)]
