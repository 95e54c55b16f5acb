"""What a regression's targets are like: which few are wild, and which are never negative."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.base.text import counted, listed, quoted
from nncli.data.matrix import Matrix, spans
from nncli.data.source import Source
from nncli.data.split.selection import everything

_MOST_WILD, _MOST_TARGETS = 100, 64
_TAIL, _SHORTEST_TAIL = 30, 10
_GAP = 10
"""How many times farther out than all the others one wild value lies. k of them need k times that,
since several alike may be a rare case that can be learnt."""
_TAIL_GAPS = 8
"""A power law leaves a gap of this many of its own log steps in about one table of a thousand."""
_CHANCE = 0.01
_CODES = [*(1 - 10 ** np.arange(2, 11)), *(10 ** np.arange(4, 11) - 1)]
"""-99, -999, … and 9999, 99999, … often stand for a missing value. 99 and 999 are often prices."""


class WildRows(NamedTuple):
    by_role: Mapping[str, Array] = {}
    """Their positions in each file, by its key in `data`."""
    note: str | None = None


def find_wild(source: Source) -> WildRows:
    """The rows whose target is too far out for any heavy tail, or is a code for a missing one."""
    files, names = _targets(source), source.target.names
    if not files or source.config.wild_targets == "keep" or len(names) > _MOST_TARGETS:
        return WildRows()
    find = _finder(source)
    by_role: dict[str, list[int]] = {}
    values: dict[float, None] = {}
    has_wild = np.zeros(len(names), bool)
    for role, start, y in _blocks(files):
        is_wild = find(y)
        by_role.setdefault(role, []).extend(start + np.flatnonzero(is_wild.any(axis=1)))
        values |= dict.fromkeys(y[is_wild].tolist())
        has_wild |= is_wild.any(axis=0)
    if not values:
        return WildRows()
    note = (
        f"Left out {counted(sum(map(len, by_role.values())), 'row')} from training and from the "
        f"scores, where {' or '.join(map(quoted, compress(names, has_wild)))} is unlike all its "
        f"other values: {listed(f'{value:.10g}' for value in values)}. If that is no mistake, "
        "set `data.wild_targets: keep`."
    )
    return WildRows({role: np.array(at) for role, at in by_role.items() if at}, note)


def _finder(source: Source) -> Callable[[Array], Array]:
    """A function that marks the wild cells in a block of targets."""
    files, rows = _targets(source), everything(source.main.rows, source.on_disk)
    median = np.median(files["path"][np.sort(rows.sample(2000, stream(0, "wild")))], axis=0)
    most = min(_MOST_WILD, 1 + len(rows) // 100)
    farthest, is_signed = np.empty((0, len(median))), np.zeros(len(median), bool)
    for _, _, y in _blocks(files):
        distances = np.abs(y - median) * ~(is_code := _is_code(y))
        farthest = np.sort(np.vstack([farthest, distances]), axis=0)[-most - _TAIL :]
        is_signed |= ((y < 0) & ~is_code).any(axis=0)
    limits = np.array([_limit(column[::-1], most) for column in farthest.T])
    for at in np.flatnonzero(np.isfinite(limits)).tolist():
        if _is_rare_case(source, at, median[at], limits[at]):
            limits[at] = np.inf
    reach = np.max(farthest, axis=0, where=farthest < limits, initial=0)
    varies = np.count_nonzero(farthest, axis=0) >= _SHORTEST_TAIL

    def find(y: Array) -> Array:
        distances = np.abs(y - median)
        stands_out = (distances > _GAP * reach) | ((y < 0) & ~is_signed)
        return np.asarray(np.where(_is_code(y), stands_out & varies, distances >= limits))

    return find


def _is_code(y: Array) -> Array:
    return np.isin(np.trunc(y), _CODES)


def _limit(distances: Array, most: int) -> float:
    """The least wild one of the greatest distances from the median, which come in falling order."""
    logs = np.log(distances[distances > 0])
    for count in range(min(most, len(logs) - _SHORTEST_TAIL), 0, -1):
        tail = logs[count : count + _TAIL]
        step = np.mean(tail[:-1] - tail[-1])  # Hill's estimate of how heavy the tail is
        if logs[count - 1] - tail[0] > max(np.log(_GAP * count), _TAIL_GAPS * step):
            return float(distances[count - 1])
    return np.inf


def _is_rare_case(source: Source, target: int, median: float, limit: float) -> bool:
    """Whether the far values differ, unlike a code for a gap, and a column marks their rows."""
    records = source.main
    assert records.y is not None
    parts = list(spans(records.rows, records.width))
    blocks = (records.y[part][:, target] for part in parts)
    rows = np.flatnonzero(np.hstack([(abs(y - median) >= limit) & ~_is_code(y) for y in blocks]))
    if len(np.unique(records.y[rows][:, target])) < 2:
        return False
    far = records.features(rows)
    low, high = far.min(axis=0), far.max(axis=0)
    outside = [((x < low) | (x > high)).sum(axis=0) for x in map(records.features, parts)]
    shares = 1 - np.sum(outside, axis=0) / records.rows
    types = [column.type for column in source.features.columns if not column.is_coded]
    shares[[at for at, kind in enumerate(types) if kind == "date"]] = 1  # a spell of bad readings
    # About the chance that so many random rows lie as close together in some column.
    return bool(records.width * len(rows) * shares.min() ** (len(rows) - 1) < _CHANCE)


def never_negative(source: Source, wild: WildRows) -> Array:
    """For each target of a regression, whether no row but a wild one or a test file's is."""
    files = {role: y for role, y in _targets(source).items() if role != "test"}
    negatives = sum((y < 0).sum(axis=0) for _, _, y in _blocks(files))
    for role in files.keys() & wild.by_role.keys():
        negatives -= (files[role][wild.by_role[role]] < 0).sum(axis=0)
    return np.equal(negatives, 0) if files else np.zeros(0, bool)


def _targets(source: Source) -> dict[str, Matrix]:
    files = {"path": source.main, **source.held_out} if source.target.task == "regression" else {}
    return {role: records.y for role, records in files.items() if records.y is not None}


def _blocks(files: Mapping[str, Matrix]) -> Iterator[tuple[str, int, Array]]:
    for role, y in files.items():
        for span in spans(y.shape[0], y.shape[1]):
            yield role, span.start, y[span]
