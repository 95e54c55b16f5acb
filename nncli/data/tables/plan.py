"""Deciding what each column of a training table is for, and how to read it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.base.text import quoted
from nncli.data.config import DataConfig
from nncli.data.encoding.schema import Column
from nncli.data.rows import Task
from nncli.data.source import are_classes, distinct
from nncli.data.spelling import TRUTH, name_key
from nncli.data.tables.cells.parsed import trimmed
from nncli.data.tables.evidence import Evidence
from nncli.data.tables.guess import Guesser
from nncli.data.tables.ids import holds_codes, is_id
from nncli.data.tables.roles import Roles
from nncli.data.tables.series import series_column
from nncli.data.tables.table import Table
from nncli.errors import DataError

TRUTH_VALUES = TRUTH | {"1": 1, "0": 0}
_DATE_NAME = re.compile(r"(?i:(^|[^a-z])(date|datetime|timestamp)($|[^a-z]))|[a-z]Date$")
_CLASS_NAME = re.compile(
    r"(^| )(class|label|category|species|type|cluster)(e?s| ?(id|code|no|number|index|idx))?$"
)
_AMOUNT_NAME = re.compile(
    r"^(n|num|number of|no\.? of) |(^| )(count|cnt|qty|quantity|amount|price|total|units)$"
)


@dataclass
class Plan:
    """How to read a table. A column with two readings is in doubt, and read by the first."""

    task: Task
    features: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    readings: dict[str, list[Column]] = field(default_factory=dict)
    ids: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    """The group column and the ids."""
    weight: str | None = None
    time: str | None = None
    plain: set[str] = field(default_factory=set, compare=False)
    """The columns of numbers that need no cleaning."""

    def columns(self, names: list[str]) -> list[Column]:
        return [self.readings[name][0] for name in names]


class Planner:
    def __init__(
        self, table: Table, config: DataConfig, roles: Roles, evidence: Mapping[str, Evidence]
    ) -> None:
        self._config, self._roles, self._evidence = config, roles, evidence
        self.guesser = Guesser(table, config, evidence)

    def plan(self) -> Plan:
        roles = self._roles
        plan = Plan(self._task(), targets=roles.targets, weight=roles.weight, time=roles.time)
        special = {*roles.targets, roles.weight, roles.time}
        for name, (cells, _) in self._evidence.items():
            kind = roles.types.get(name)
            # A stored run keeps the ids it had, and with them its split.
            is_open = not (roles.encoding and name in roles.ignored - set(roles.encoding.ids))
            is_found = kind is None and (name == roles.group or (is_open and is_id(name, cells)))
            if name not in special and (kind == "id" or is_found):
                plan.ids.append(name)
        for name in roles.features:
            if name not in plan.ids and roles.types.get(name) != "text":
                plan.features.append(name)
                plan.readings[name] = self._readings(name, roles.types.get(name))
        target_type = {"classification": "category", "multilabel": "boolean"}.get(plan.task)
        plan.readings |= {
            name: self._readings(name, target_type or "number") for name in plan.targets
        }
        if plan.weight:
            plan.readings[plan.weight] = self._readings(plan.weight, "number")
        if plan.time:
            is_number = self.guesser.numbers(plan.time) and roles.types.get(plan.time) != "date"
            if plan.time not in plan.readings or plan.readings[plan.time][0].is_coded:
                kind = "number" if is_number else "date"
                plan.readings[plan.time] = self._readings(plan.time, kind)
        elif roles.finds_time:
            plan.time = series_column(self.guesser, self._dates(plan), plan.ids)
            if plan.time and plan.time not in plan.readings:
                plan.readings[plan.time] = self.guesser.dates(plan.time)
        if not plan.time:
            plan.keys = list(dict.fromkeys(filter(None, [roles.group, *plan.ids])))
        plan.plain = plain_columns(plan, self.guesser)
        return plan

    def _dates(self, plan: Plan) -> list[list[Column]]:
        """Where to look for a series. A model that does not say `is_clock` was split at random."""
        dates = [plan.readings[c.name] for c in plan.columns(plan.features) if c.is_clock is False]
        ignored = () if self._roles.encoding else sorted(self._roles.ignored - set(plan.ids))
        return [*dates, *map(self.guesser.dates, filter(self.guesser.may_be_dates, ignored))]

    def _readings(self, name: str, kind: str | None) -> list[Column]:
        guesser, trained = self.guesser, self._roles.trained.get(name)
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
            is_code = name in guesser.padded or holds_codes(name, self._evidence[name].cells)
            if (found := guesser.numbers(name)) and not is_code:
                return found
            if not found and guesser.may_be_dates(name) and (found := guesser.dates(name)):
                return found
        return [Column(name=name, type="boolean" if kind == "boolean" else "category")]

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
        values = self.guesser.sample(column).values.to_numpy()
        values = values[np.isfinite(values)]
        levels = distinct(values)
        is_amount = column.unit or (len(levels) > 2 and _AMOUNT_NAME.search(name_key(name)))
        is_label = are_classes(levels, len(values)) or _are_class_codes(name, levels)
        return "classification" if is_label and not is_amount else "regression"

    def _is_binary(self, name: str) -> bool:
        text = trimmed(self._evidence[name].cells, self._config.missing).drop_nulls()
        words = text.str.to_lowercase().str.replace(r"[.,]0*$", "")
        return bool(words.is_in(pl.Series(list(TRUTH_VALUES)).implode()).all())


def _are_class_codes(name: str, levels: Array) -> bool:
    """Whole numbers under a name such as `class`. A `label` may be an amount."""
    found = _CLASS_NAME.search(name_key(name))
    if not found or not len(levels) or (levels % 1).any():
        return False
    return found[2] != "label" or bool(levels[0] in (0, 1) and levels[-1] < 1.25 * len(levels))


def plain_columns(plan: Plan, guesser: Guesser) -> set[str]:
    return {
        name
        for name, (first, *others) in plan.readings.items()
        if first.decimal == "point" and not others and name in guesser.plain
    }
