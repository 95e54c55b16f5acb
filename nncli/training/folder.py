"""Writing a run folder.

A finished run is never written into. Its replacement or continuation trains in a subfolder, a run
like any other, whose files move up once it has finished too.
"""

from __future__ import annotations

import csv
import fcntl
import io
import itertools
import math
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nncli.config.sections import Config
from nncli.config.writing import portable, to_yaml
from nncli.errors import InputError
from nncli.files import check_output, sync, to_json, write_text
from nncli.model import Model
from nncli.modelfile import save_model
from nncli.runs import CHECKPOINTS, CONFIG, FILES, HISTORY, MODEL, RECORD, read_record
from nncli.tensorfile import FORMAT

NEXT = "next"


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
        return RunFolder(self.path / NEXT, self, continues)

    def holds_run(self) -> bool:
        return (self.path / RECORD).is_file()

    def record(self) -> dict[str, Any]:
        return read_record(self.path / RECORD)

    def is_finished(self) -> bool:
        with suppress(OSError, InputError):
            return bool(self.record()["status"] == "finished")
        return False

    def check(self, resume: bool, force: bool, inputs: Iterable[Path]) -> None:
        """Refuse a folder that is taken or unwritable, or holds an input under one of our names."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Name a folder for --out.")
        if self.holds_run() and not (resume or force):
            raise InputError(
                f"{self.path} already holds a run. Pass --resume to continue it, --force to "
                "replace it, or name another folder."
            )
        continuing = resume and self.holds_run()
        for name in FILES:
            is_own = continuing and name == CONFIG  # a run may be resumed from its own config
            check_output(self.path / name, force or continuing, () if is_own else inputs)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its holder dies, so none is ever stale."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.path, os.O_RDONLY)
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}. Name another.") from None
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"Another training is writing to {self.path}. Wait for it, or name another "
                    "folder."
                ) from None
            yield
        finally:
            os.close(descriptor)

    def checkpoint_path(self, member: int, fold: int | None = None) -> Path:
        prefix = "" if fold is None else f"fold-{fold}-"
        return self.path / CHECKPOINTS / f"{prefix}member-{member}.safetensors"

    def last_checkpoint(self, member: int, fold: int | None = None) -> Path | None:
        if (path := self.checkpoint_path(member, fold)).exists():
            return path
        if self.replaces and self.continues:
            return self.replaces.last_checkpoint(member, fold)
        return None

    def begin(self, config: Config, record: dict[str, Any], afresh: bool) -> None:
        stale = [*self.path.glob(".*.partial"), *self.path.glob(f"{CHECKPOINTS}/.*.partial")]
        if afresh:
            stale += [*self._checkpoints(), self.path / MODEL, self.path / HISTORY]
        for path in stale:
            path.unlink(missing_ok=True)
        # The record comes first: it is what marks the folder as a run's, to be resumed.
        self._write_record(config, record)
        write_text(self.path / CONFIG, to_yaml(config, self.path))

    def publish(
        self, config: Config, record: dict[str, Any], model: Model, history: list[dict[str, Any]]
    ) -> None:
        home = self.replaces if self.replaces and record["status"] == "finished" else self
        save_model(replace(model, status=record["status"]), self.path / MODEL)
        write_text(self.path / HISTORY, _as_csv(history))
        write_text(self.path / CONFIG, to_yaml(config, home.path))
        self._write_record(config, record)
        if home is not self:
            self._move_into(home)

    def _move_into(self, home: RunFolder) -> None:
        """Renaming needs no room. The record moves last, so a kill midway can be resumed."""
        for path in () if self.continues else home._checkpoints():
            path.unlink()
        (home.path / CHECKPOINTS).mkdir(exist_ok=True)
        files = (self.path / name for name in (MODEL, HISTORY, CONFIG, RECORD))
        for path in (*self._checkpoints(), *files):
            path.replace(home.path / path.relative_to(self.path))
        sync(home.path)
        for folder in (self.path / CHECKPOINTS, self.path):
            with suppress(OSError):
                folder.rmdir()

    def _checkpoints(self) -> list[Path]:
        return list(self.path.glob(f"{CHECKPOINTS}/*member-*.safetensors"))

    def _write_record(self, config: Config, record: dict[str, Any]) -> None:
        kept = {"config": portable(config), "continues": self.continues}
        write_text(self.path / RECORD, to_json({"format": FORMAT} | record | kept, indent=2) + "\n")


def _as_csv(history: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(history[0] if history else ("epoch", "train_loss", "lr", "seconds"))
    for row in history:
        writer.writerow("" if cell is None or math.isnan(cell) else cell for cell in row.values())
    return text.getvalue()
