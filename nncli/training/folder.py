"""Writing a run folder. A finished run in it stays whole until the new one is ready."""

from __future__ import annotations

import csv
import fcntl
import io
import itertools
import math
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from nncli.config.loading import load_config, parse_config
from nncli.config.sections import Config
from nncli.config.writing import to_yaml
from nncli.errors import InputError
from nncli.files import check_output, to_json, write_text
from nncli.model import Model
from nncli.modelfile import save_model
from nncli.runs import CHECKPOINTS, CONFIG, FILES, HISTORY, MODEL, PENDING, RECORD, read_record
from nncli.tensorfile import FORMAT


class Earlier(NamedTuple):
    """The training that a folder holds."""

    config: Config
    record: dict[str, Any]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._guards_finished_run = False

    @classmethod
    def new(cls, name: str, parent: Path = Path("runs")) -> RunFolder:
        """A folder that no other process gets, however many start at once."""
        stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
        check_output(parent / stem / RECORD, force=True)
        parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            path = parent / (stem if number == 1 else f"{stem}-{number}")
            try:
                path.mkdir()
            except FileExistsError:
                continue
            break
        return cls(path)

    def holds_run(self) -> bool:
        return (self.path / RECORD).is_file() or (self.path / PENDING).is_file()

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

    def earlier(self) -> Earlier | None:
        if (pending := self.path / PENDING).is_file():
            record = read_record(pending)
            return Earlier(parse_config(str(record.get("config")), str(pending), self.path), record)
        if (self.path / RECORD).is_file():
            return Earlier(load_config(self.path / CONFIG), read_record(self.path / RECORD))
        return None

    def checkpoint_path(self, member: int, fold: int | None = None) -> Path:
        prefix = "" if fold is None else f"fold-{fold}-"
        return self.path / CHECKPOINTS / f"{prefix}member-{member}.safetensors"

    def begin(self, config: Config, record: dict[str, Any], afresh: bool) -> None:
        leftovers = [*self.path.glob(".*.partial"), *self.path.glob(f"{CHECKPOINTS}/.*.partial")]
        if afresh:
            leftovers += self.path.glob(f"{CHECKPOINTS}/*member-*.safetensors")
        for path in leftovers:
            path.unlink()
        pending = {"format": FORMAT, **record, "config": to_yaml(config, self.path)}
        write_text(self.path / PENDING, to_json(pending))
        self._guards_finished_run = self._holds_finished_run()
        if not self._guards_finished_run:
            for name in (MODEL, HISTORY) if afresh else ():
                (self.path / name).unlink(missing_ok=True)
            self._describe(config, record)

    def publish(
        self, config: Config, record: dict[str, Any], model: Model, history: list[dict[str, Any]]
    ) -> None:
        finished = record["status"] == "finished"
        if self._guards_finished_run and record["status"] == "interrupted":
            return
        save_model(model, self.path / MODEL)
        write_text(self.path / HISTORY, _as_csv(history))
        self._describe(config, record)
        if finished:
            (self.path / PENDING).unlink(missing_ok=True)

    def _describe(self, config: Config, record: dict[str, Any]) -> None:
        write_text(self.path / CONFIG, to_yaml(config, self.path))
        write_text(self.path / RECORD, to_json({"format": FORMAT, **record}, indent=2) + "\n")

    def _holds_finished_run(self) -> bool:
        try:
            return read_record(self.path / RECORD).get("status") == "finished"
        except (OSError, InputError):
            return False


def _as_csv(history: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(history[0] if history else ("epoch", "train_loss", "lr", "seconds"))
    for row in history:
        writer.writerow("" if cell is None or math.isnan(cell) else cell for cell in row.values())
    return text.getvalue()
