"""A run's history and its layers' records, as TensorBoard events."""

import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nncli.base.arrays import Array
from nncli.errors import import_extra
from nncli.runs.layer_log import MEASURES


def check_tensorboard() -> None:
    import_extra("tensorboard", "tensorboard")


class EventFile:
    """It is appended to, so that TensorBoard can follow. A resumed run writes it from the start."""

    def __init__(self, path: Path, members: int, layers: list[str]) -> None:
        self._path, self._is_ensemble = path, members > 1
        self._tags = [f"{measure}/{name}" for name in layers for measure in MEASURES]
        self._event = import_extra("tensorboard.compat.proto.event_pb2", "tensorboard").Event
        self._writer = import_extra("tensorboard.summary.writer.record_writer", "tensorboard")
        self._written = [(0, 0)] * members
        path.write_bytes(b"")
        self._append([self._event(wall_time=time.time(), file_version="brain.Event:2")])

    def catch_up(
        self, member: int, history: Sequence[Mapping[str, Any]], records: Sequence[Array]
    ) -> None:
        """Write what is new of a member. The history counts epochs, and the layers count steps."""
        epochs, recorded = self._written[member]
        self._written[member] = len(history), len(records)
        events = [
            self._scalars(row["epoch"], member, {f"history/{key}": row[key] for key in keys})
            for row in history[epochs:]
            if (keys := [key for key in row if key not in ("epoch", "member")])
        ]
        for record in records[recorded:]:
            values = dict(zip(self._tags, record[:, 1:].ravel().tolist(), strict=True))
            events.append(self._scalars(int(record[0, 0]), member, values))
        self._append(events)

    def _scalars(self, step: int, member: int, values: Mapping[str, float | None]) -> Any:
        event = self._event(wall_time=time.time(), step=step)
        suffix = f"/member_{member}" if self._is_ensemble else ""
        for tag, value in values.items():
            if value is not None and not math.isnan(value):
                event.summary.value.add(tag=tag + suffix, simple_value=value)
        return event

    def _append(self, events: list[Any]) -> None:
        if events:
            with self._path.open("ab") as file:
                writer = self._writer.RecordWriter(file)
                for event in events:
                    writer.write(event.SerializeToString())
