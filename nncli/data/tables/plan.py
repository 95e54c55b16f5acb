"""Deciding what each column of a training table is for, and how to read it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nncli.data.config import DataConfig
from nncli.data.encoding import Column, Encoding
from nncli.data.rows import Task
from nncli.data.source import are_classes, distinct
from nncli.data.spelling import TRUTH, listed, name_key, quoted
from nncli.data.tables.cells import trimmed
from nncli.data.tables.evidence import Evidence
from nncli.data.tables.guess import Guesser, read
from nncli.data.tables.ids import holds_codes, is_id
from nncli.data.tables.table import Table
from nncli.errors import DataError

TRUTH_VALUES = TRUTH | {"1": 1, "0": 0}
_DATE_NAME = re.compile(r"(?i:(^|[^a-z])(date|datetime|timestamp)($|[^a-z]))|[a-z]Date$")
_AMOUNT_NAME = re.compile(
    r"^(n|num|number of|no\.? of) |(^| )(count|cnt|qty|quantity|amount|price|total|units)$"
)


class Roles:
    """The config's column names, as the table spells them."""

    def __init__(self, table: Table, config: DataConfig, encoding: Encoding | None) -> None:
        self.task, targets = config.task, config.target
        if encoding and not targets and self.task in ("auto", encoding.task):
            self.task, targets = encoding.task, encoding.targets
        if self.task == "reconstruction":
            targets = ()
        elif not targets:
            raise DataError(
                "There is no target. Name the column to predict with --target in `new`, or with "
                f"`target` in a config; {table.origin} has {listed(table.names, 30)}."
            )
        self.targets = [table.column(name, "data.target") for name in targets]
        self.weight, self.group, self.time = (
            table.column(name, f"data.{key}") if name else None
            for key, name in (
                ("weight", config.weight),
                ("group", config.group),
                ("time", config.time_column),
            )
        )
        self.ignored = {table.column(name, "data.ignore") for name in config.ignore}
        self.types: dict[str, str] = {
            table.column(name, "data.types"): kind for name, kind in config.types.items()
        }
        taken = [*self.targets, *filter(None, [self.weight, self.group, self.time])]
        for name in taken:
            if taken.count(name) > 1 or (name in self.targets and name in self.ignored):
                raise DataError(f"The column {quoted(name)} has two roles under `data`. Keep one.")
        others = self.ignored | {*self.targets, self.weight, self.group}
        self.features = [name for name in table.names if name not in others]
        if encoding:
            self.features = [table.column(name, "The model") for name in encoding.features]
            kinds = [column.type for column in encoding.columns] or ["number"] * len(self.features)
            self.types |= dict(zip(self.features, kinds, strict=True))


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
            is_found = kind is None and (name == roles.group or is_id(name, cells))
            if name not in special and (kind == "id" or is_found):
                plan.ids.append(name)
        if not roles.time:
            plan.keys = list(dict.fromkeys(filter(None, [roles.group, *plan.ids])))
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
            plan.readings[plan.time] = self._readings(plan.time, "number" if is_number else "date")
        plan.plain = plain_columns(plan, self.guesser)
        return plan

    def _readings(self, name: str, kind: str | None) -> list[Column]:
        guesser = self.guesser
        if kind in ("number", "date"):
            if found := guesser.numbers(name) if kind == "number" else guesser.dates(name):
                return found
            raise guesser.misfit(name, kind)
        if kind is None:
            if name in guesser.plain and _DATE_NAME.search(name) and (found := guesser.dates(name)):
                return found
            is_code = name in guesser.padded or holds_codes(name, self._evidence[name].cells)
            if (found := guesser.numbers(name)) and not is_code:
                guesser.refuse_currencies(name)
                return found
            if not found and guesser.may_be_dates(name) and (found := guesser.dates(name)):
                return found
            if not found:
                guesser.refuse_near_miss(name)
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
        values = read(column, self._evidence[name].cells, self._config.missing).values.to_numpy()
        values = values[np.isfinite(values)]
        levels = distinct(values)
        is_amount = column.unit or (len(levels) > 2 and _AMOUNT_NAME.search(name_key(name)))
        is_label = are_classes(levels, len(values)) and not is_amount
        return "classification" if is_label else "regression"

    def _is_binary(self, name: str) -> bool:
        text = trimmed(self._evidence[name].cells, self._config.missing).drop_nulls()
        words = text.str.to_lowercase().str.replace(r"[.,]0*$", "")
        return bool(words.is_in(pl.Series(list(TRUTH_VALUES)).implode()).all())


def plain_columns(plan: Plan, guesser: Guesser) -> set[str]:
    return {
        name
        for name, (first, *others) in plan.readings.items()
        if first.decimal == "point" and not others and name in guesser.plain
    }
