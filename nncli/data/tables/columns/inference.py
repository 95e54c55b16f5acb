"""Deciding what each column of a training table is for, and how to read it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nncli.base.text import quoted
from nncli.data.encoding.schema import Column
from nncli.data.matrix import Matrix, spans
from nncli.data.rows import Task
from nncli.data.spelling import TRUTH_VALUES
from nncli.data.tables.cells.ids import holds_codes, is_id
from nncli.data.tables.cells.parsed import trimmed
from nncli.data.tables.cells.texts import are_names, is_prose
from nncli.data.tables.columns.guess import TypeGuesser
from nncli.data.tables.columns.roles import Roles
from nncli.data.tasks import TARGET_TYPES, task_of_numbers
from nncli.data.text.schema import TextEncoding
from nncli.errors import DataError

FEWEST_DATES = 20
_IN_ORDER = 0.98
"""Short of 1, since a date goes missing now and then, and clocks are put back."""
_DATE_NAME = re.compile(r"(?i:(^|[^a-z])(date|datetime|timestamp)($|[^a-z]))|[a-z]Date$")


@dataclass(frozen=True)
class TableSchema:
    """How to read a table. A column with two readings is in doubt, and read by the first."""

    task: Task
    features: list[str]
    targets: list[str]
    readings: dict[str, list[Column]]
    plain: set[str] = field(compare=False)
    """The columns of numbers that need no cleaning."""
    ids: Sequence[str] = ()
    keys: Sequence[str] = ()
    """The group column and the ids."""
    weight: str | None = None
    time: str | None = None


class SchemaInference:
    def __init__(self, guesser: TypeGuesser, roles: Roles, texts: Collection[str] = ()) -> None:
        """`texts` are the columns that turned out to be text when they were read as categories."""
        self._guesser, self._roles, self._texts = guesser, roles, texts

    def schema(self, finds_time: bool) -> TableSchema:
        roles, guesser, task = self._roles, self._guesser, self._task()
        ids, time = list(filter(self._is_id, guesser.samples)), roles.time
        features = [n for n in roles.features if n not in ids]
        readings = {name: self._readings(name, roles.types.get(name)) for name in features}
        coded = [name for name, found in readings.items() if found[0].is_coded]
        if roles.reads_text:
            readings |= {name: [self._with_text(readings[name][0])] for name in coded}
        dates = [found for found in readings.values() if found[0].is_clock is False]
        readings |= {name: self._readings(name, TARGET_TYPES[task]) for name in roles.targets}
        if roles.weight:
            readings[roles.weight] = self._readings(roles.weight, "number")
        if time and (time not in readings or readings[time][0].is_coded):
            is_number = guesser.numbers(time) and roles.types.get(time) != "date"
            readings[time] = self._readings(time, "number" if is_number else "date")
        elif not time and finds_time:
            # A model that does not say `is_clock` was split at random, whatever it ignored.
            ignored = () if roles.encoding else sorted(roles.ignored - set(ids))
            dates += map(guesser.dates, filter(guesser.may_be_dates, ignored))
            if (time := self._series_column(dates, ids)) and time not in readings:
                readings[time] = guesser.dates(time)
        keys = [] if time else list(dict.fromkeys(filter(None, [roles.group, *ids])))
        plain = guesser.plain_among(readings)
        return TableSchema(
            task, features, roles.targets, readings, plain, ids, keys, roles.weight, time
        )

    def _is_id(self, name: str) -> bool:
        roles = self._roles
        if name in (*roles.targets, roles.weight, roles.time):
            return False
        if name in roles.types:
            return roles.types[name] == "id"
        # A stored run keeps the ids it had, and with them its split.
        is_open = not (roles.encoding and name in roles.ignored - set(roles.encoding.ids))
        return name == roles.group or (is_open and is_id(name, self._guesser.samples[name].cells))

    def _readings(self, name: str, kind: str | None) -> list[Column]:
        guesser, trained = self._guesser, self._roles.trained.get(name)
        if trained and not trained.is_coded:
            return guesser.like(name, trained)
        if kind in ("number", "date"):
            if kind == "date":
                found = guesser.dates(name, insist=True)
            else:
                found = guesser.numbers(name, insist=True, mixes=name in self._roles.types)
            guesser.refuse_other_kind(found[0])
            return found
        if kind is None:
            if name in guesser.plain and _DATE_NAME.search(name) and (found := guesser.dates(name)):
                return found
            is_code = name in guesser.padded or holds_codes(name, guesser.samples[name].cells)
            if (found := guesser.numbers(name)) and not is_code:
                return found
            if not found and guesser.may_be_dates(name) and (found := guesser.dates(name)):
                return found
        return [Column(name=name, type="boolean" if kind == "boolean" else "category")]

    def _with_text(self, column: Column) -> Column:
        """A category as free text, or as one whose spelling counts too, or else as it is."""
        name, roles = column.name, self._roles
        kind, cells = roles.types.get(name), self._guesser.samples[name].cells
        if kind == "text" or name in self._texts or (not kind and is_prose(cells)):
            return Column(name=name, type="text", levels=("",), text=TextEncoding())
        is_spelt = (
            roles.trained[name].text if name in roles.trained else not kind and are_names(cells)
        )
        return column.replace(text=TextEncoding()) if is_spelt else column

    def _task(self) -> Task:
        roles = self._roles
        if roles.task != "auto":
            return roles.task
        if len(roles.targets) > 1:
            return "multilabel" if all(map(self._is_binary, roles.targets)) else "regression"
        (name,) = roles.targets
        column = self._readings(name, kind := roles.types.get(name))[0]
        if column.type == "date":
            raise DataError(
                f"The target {quoted(name)} holds dates. Predict a number, such as the days "
                "between two dates, or set data.task: classification."
            )
        if column.is_coded or kind:
            return "classification" if column.is_coded else "regression"
        return task_of_numbers(name, column.unit, self._guesser.parse(column).values.to_numpy())

    def _series_column(self, dates: list[list[Column]], ids: list[str]) -> str | None:
        """The first of `dates` that the sample runs by. Ids that repeat ask for groups instead."""
        samples = self._guesser.samples
        for column, *others in filter(None, dates):
            if not (others or column.is_clock):
                times = self._guesser.parse(column).values.to_numpy()
                times = times[np.argsort(samples[column.name].lines, kind="stable")]
                if is_series(times, len(times)):
                    keys = (trimmed(samples[key].cells).drop_nulls() for key in ids)
                    return None if any(1 < k.n_unique() < len(k) for k in keys) else column.name
        return None

    def _is_binary(self, name: str) -> bool:
        text = trimmed(self._guesser.samples[name].cells, self._guesser.missing).drop_nulls()
        words = text.str.to_lowercase().str.replace(r"[.,]0*$", "")
        return bool(words.is_in(pl.Series(list(TRUTH_VALUES)).implode()).all())


def is_series(times: Matrix, rows: int) -> bool:
    """Whether nearly each of `rows` rows is later than the one above, or each earlier."""
    rising = falling = 0
    for span in spans(times.shape[0], 1):
        steps = np.diff(times[max(0, span.start - 1) : span.stop].ravel())
        rising, falling = rising + int((steps > 0).sum()), falling + int((steps < 0).sum())
    return max(rising, falling) >= _IN_ORDER * (rows - 1)
