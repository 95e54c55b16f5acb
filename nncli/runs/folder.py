"""Writing a run folder.

A finished run is never written into. Its replacement or continuation trains in a subfolder, a run
like any other, whose files move up once it has finished too. All else in a folder is the user's.
"""

from __future__ import annotations

import csv
import io
import itertools
import math
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nncli.base.files import check_output, locked, move, remove_partials, sync, to_json, write_text
from nncli.config.sections import Config
from nncli.config.writing import to_yaml
from nncli.data.split.selection import HeldOutRows
from nncli.data.split.trained_rows import TrainedRows
from nncli.errors import InputError, Resumable
from nncli.model import tensorfile
from nncli.model.file import save_model
from nncli.model.model import Model
from nncli.runs.checkpoints import Checkpoint, load_checkpoint
from nncli.runs.layer_log import LayerLog, is_layer_log
from nncli.runs.record import RunRecord, read_record
from nncli.runs.stored import (
    CHECKPOINTS,
    CONFIG,
    EVENTS,
    FILES,
    HISTORY,
    LAYERS,
    MODEL,
    RECORD,
    SCORED_MODEL,
    TRAINED_ROWS,
    holds_run,
)
from nncli.runs.trained_rows import save_trained_rows

NEXT = "next"
STAGED = ".nncli-next"
"""The empty file that tells such a subfolder from another run of the same name."""
_CHECKPOINT = re.compile(r"((fold|refit)-[0-9]+-)?member-[0-9]+\.safetensors")
Stage = int | str | None
"""Which of a run's trainings: a fold's number, `refit-EPOCHS`, or None for the scored model's."""


@dataclass
class RunFolder:
    path: Path
    replaces: RunFolder | None = None
    """The finished run that this one will take the place of."""
    continues: bool = False
    """Whether it starts from that run's checkpoints."""

    @classmethod
    def new(cls, name: str, parent: Path = Path("runs")) -> RunFolder:
        """A folder that no other process gets, however many start at once."""
        stem = f"{name[:100]}-{time.strftime('%Y%m%d-%H%M%S')}"
        check_output(parent / stem / RECORD, force=True)
        parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            path = parent / (stem if number == 1 else f"{stem}-{number}")
            with suppress(FileExistsError):
                path.mkdir()
                break
        return cls(path)

    def next(self, continues: bool = False) -> RunFolder:
        """The subfolder that an earlier attempt left, or else the first whose name is free."""
        begun = filter(_is_staged, sorted(self.path.glob(f"{NEXT}*")))
        names = itertools.chain([NEXT], (f"{NEXT}-{number}" for number in itertools.count(2)))
        free = filter(_is_free, (self.path / name for name in names))
        return RunFolder(next(itertools.chain(begun, free)), self, continues)

    def holds_run(self) -> bool:
        return holds_run(self.path)

    def record(self) -> RunRecord:
        return read_record(self.path / RECORD)

    def is_finished(self) -> bool:
        with suppress(OSError, InputError):
            return self.record().status == "finished"
        return False

    def check(self, resume: bool, force: bool, inputs: Iterable[Path]) -> None:
        """Refuse a folder that is taken or unwritable, or holds an input under one of our names."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Name a folder for --out.")
        is_ours = self.holds_run()
        if is_ours and not (resume or force):
            raise InputError(
                f"{self.path} already holds a run. Pass --resume to continue it, --force to "
                "replace it, or name another folder."
            )
        for path in (*(self.path / name for name in FILES), *self._checkpoints()):
            is_own = resume and is_ours and path.name == CONFIG  # a run resumes from its own config
            check_output(path, True, () if is_own else inputs)
            if not (is_ours and _may_be_own(path)):
                refuse_foreign(path, "run")
        check_output(self.checkpoint_path(0), force=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """An interruption of the work in it learns where that work can be resumed."""
        with locked(self.path):
            try:
                yield
            except KeyboardInterrupt as stop:
                raise Resumable(stop, self.path) from None

    def checkpoint_path(self, member: int, fold: Stage = None) -> Path:
        prefix = f"fold-{fold}-" if isinstance(fold, int) else f"{fold}-" if fold else ""
        return self.path / CHECKPOINTS / f"{prefix}member-{member}.safetensors"

    def last_checkpoint(self, member: int, fold: Stage = None) -> Checkpoint | None:
        if (path := self.checkpoint_path(member, fold)).exists():
            return load_checkpoint(path)
        if self.replaces and self.continues:
            return self.replaces.last_checkpoint(member, fold)
        return None

    def begin(self, config: Config, record: RunRecord, afresh: bool) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        if self.replaces:
            (self.path / STAGED).touch()
            self.replaces._remove_partials()
        else:
            (self.path / STAGED).unlink(missing_ok=True)  # trained by name, it is a run of its own
        self._remove_partials()
        if afresh:
            self._remove(name for name in FILES if name not in (RECORD, CONFIG))
        # The record comes first: it is what marks the folder as a run's, to be resumed.
        self._write_record(record)
        write_text(self.path / CONFIG, to_yaml(config, self.path))

    def publish(
        self,
        config: Config,
        record: RunRecord,
        model: Model,
        history: list[dict[str, Any]],
        layers: LayerLog,
        trained_rows: TrainedRows,
        held_out: HeldOutRows,
        before_refit: Model | None = None,
    ) -> None:
        home = self.replaces if self.replaces and record.status == "finished" else self
        if before_refit:
            save_model(before_refit, self.path / SCORED_MODEL)
        save_trained_rows(trained_rows, held_out, model, self.path / TRAINED_ROWS)
        save_model(replace(model, status=record.status), self.path / MODEL)
        write_text(self.path / HISTORY, _as_csv(history))
        if any(layers.members):
            write_text(self.path / LAYERS, layers.as_csv())
        write_text(self.path / CONFIG, to_yaml(config, home.path))
        self._write_record(record)
        if home is not self:
            self._move_into(home)

    def _move_into(self, home: RunFolder) -> None:
        """Renaming needs no room. The record moves last, so a kill midway can be resumed."""
        if not self.continues:
            home.remove_checkpoints()
        optional = (LAYERS, EVENTS, SCORED_MODEL)
        home._unlink(name for name in optional if not (self.path / name).exists())
        (home.path / CHECKPOINTS).mkdir(exist_ok=True)
        files = (self.path / name for name in FILES if name != RECORD)
        for path in (*self._checkpoints(), *filter(Path.exists, files), self.path / RECORD):
            move(path, home.path / path.relative_to(self.path))
        sync(home.path)
        self.remove()

    def remove(self) -> None:
        """Delete the run's own files, and the folders that this leaves empty."""
        for path in filter(_is_staged, list(self.path.glob(f"{NEXT}*"))):
            RunFolder(path).remove()
        self._remove_partials()
        self._remove(sorted(FILES, key=RECORD.__eq__))
        (self.path / STAGED).unlink(missing_ok=True)
        with suppress(OSError):
            self.path.rmdir()

    def remove_checkpoints(self) -> None:
        for path in self._checkpoints():
            path.unlink()
        with suppress(OSError):
            (self.path / CHECKPOINTS).rmdir()

    def _remove(self, names: Iterable[str]) -> None:
        self.remove_checkpoints()
        self._unlink(names)

    def _unlink(self, names: Iterable[str]) -> None:
        for name in names:
            if _may_be_own(self.path / name):
                (self.path / name).unlink(missing_ok=True)

    def _remove_partials(self) -> None:
        remove_partials(self.path)
        remove_partials(self.path / CHECKPOINTS)

    def _checkpoints(self) -> list[Path]:
        paths = self.path.glob(f"{CHECKPOINTS}/*")
        return [path for path in paths if _CHECKPOINT.fullmatch(path.name)]

    def _write_record(self, record: RunRecord) -> None:
        document = record.replace(continues=self.continues).document()
        write_text(self.path / RECORD, to_json(document, indent=2) + "\n")


def refuse_foreign(path: Path, whole: str) -> None:
    if os.path.lexists(path):
        raise InputError(
            f"{path} is in the way, and is no part of a {whole} that nncli wrote, so it is never "
            "replaced. Move it, or name another folder."
        )


def _may_be_own(path: Path) -> bool:
    """Older runs lack these files, so a user may have taken their names."""
    if path.name == SCORED_MODEL:
        with suppress(OSError, InputError):
            return bool(tensorfile.read(path, "model"))
        return False
    return path.name != LAYERS or is_layer_log(path)


def _is_staged(path: Path) -> bool:
    if path.is_symlink():
        return False
    if os.path.lexists(path / STAGED):
        return True
    # Format 1 had no mark, but there only a staged run is both unfinished and a continuation.
    with suppress(OSError, InputError):
        record = read_record(path / RECORD)
        is_continuing = record.continues and record.status != "finished"
        return path.name == NEXT and record.format == 1 and is_continuing
    return False


def _is_free(path: Path) -> bool:
    with suppress(OSError):
        return not (path.is_symlink() or any(path.iterdir()))
    return not os.path.lexists(path)


def _as_csv(history: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(history[0] if history else ("epoch", "train_loss", "lr", "seconds"))
    for row in history:
        writer.writerow("" if cell is None or math.isnan(cell) else cell for cell in row.values())
    return text.getvalue()
