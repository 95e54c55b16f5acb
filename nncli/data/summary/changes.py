"""How a column of new rows differs from its summary, in words.

Every comparison is of shares: of values below an edge, missing, far out, or of one level. Each
function takes `alpha`, the probability of a false alarm that it may spend.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array
from nncli.base.text import listed, quoted
from nncli.data.encoding.schema import Column
from nncli.data.summary.distribution import below_edges, percentiles
from nncli.data.summary.ranges import far_p_value, shown, span
from nncli.data.summary.schema import Distribution, Levels, Numbers
from nncli.data.summary.shares import SMALLEST_EFFECT, Shares


class Change(NamedTuple):
    kind: str
    size: float
    """Cohen's h."""
    message: str


def number_changes(
    column: Column, stored: Numbers, rows: int, values: Array, alpha: float
) -> Iterator[Change]:
    """`rows` are those of training."""
    present, (low, high) = np.sort(values[~np.isnan(values)]), stored.fences
    gaps = Shares.of(
        stored.missing, rows, len(values) - len(present), len(values), stored.design_effect
    )
    if size := gaps.changes(alpha / 4)[0]:
        yield Change("missing", abs(size), f"Missing in {now_and_before(gaps, 0, 'rows')}.")
    others = present[present != stored.percentiles[1]]
    for before, now, part in ((stored, present, 1 / 2), (stored.others, others, 1 / 8)):
        if not before:
            break
        shares = below_edges(before, now, stored.design_effect)
        sizes = shares.changes(alpha * part)
        if (sizes := sizes.clip(min=0) if stored.rises else sizes).any():
            shift = _shift(column, before, now, shares, sizes)
            if before is stored.others:
                usual = shown(stored.percentiles[1], column)
                shift = shift._replace(message=f"{shift.message[:-1]}, not counting {usual}.")
            yield shift
            break
    count = int(np.count_nonzero((present < low) | (present > high)))
    far = Shares.of(0, rows - stored.missing, count, len(present), stored.design_effect)
    if (size := far.effects[0]) < SMALLEST_EFFECT:
        return
    furthest = present[np.abs(present - stored.percentiles[1]).argmax()]
    if far_p_value(stored, rows - stored.missing, count, furthest, len(present)) < alpha / 8:
        text = (
            f"{percent(far.now[0])} lie far outside the range of about {span(stored.ends, column)}."
        )
        yield Change("range", size, text)


def _shift(
    column: Column, stored: Distribution, ordered: Array, shares: Shares, sizes: Array
) -> Change:
    at, is_date, now = int(np.abs(sizes).argmax()), column.type == "date", percentiles(ordered)
    down, up = ("earlier", "later") if is_date else ("lower", "higher")
    before, after = (shown(each[1], column) for each in (stored.percentiles, now))
    text = f"the median went from {before} to {after}"
    if factor := not is_date and _factor(stored.percentiles, now):
        text += f", and values are about {factor:g} times what they were"
        return Change("unit", abs(sizes[at]), f"Perhaps another unit: {text}.")
    if sizes.min() < 0 < sizes.max():
        kind = "wider" if sizes[sizes != 0][0] > 0 else "narrower"
        text = (
            f"most values were {span(stored.percentiles, column)}, and are now {span(now, column)}"
        )
    else:
        kind = down if sizes[at] > 0 else up
        if before == after or not 0.1 < shares.before[at] < 0.9:
            sides = ("before", "after") if is_date else ("below", "above")
            if kind == up:
                shares = shares._replace(before=1 - shares.before, now=1 - shares.now)
            where = f"{sides[kind == up]} {shown(stored.edges[at], column)}"
            text = now_and_before(shares, at, f"values are {where}")
    return Change(kind, abs(sizes[at]), f"{kind.capitalize()}: {text}.")


def _factor(before: Sequence[float], now: Sequence[float]) -> float | None:
    """The one that takes all percentiles to the new ones, if it is far from 1."""
    near_zero = (before[2] - before[0]) / 10
    factors = [now[at] / before[at] for at in (1, 2, 0) if abs(before[at]) > near_zero]
    if len(factors) < 2 or not 0 < min(factors) <= max(factors) < 1.5 * min(factors):
        return None
    factor = float(f"{factors[0]:.2g}")
    return None if 1 / 1.5 < factor < 1.5 else factor


def level_changes(
    column: Column, stored: Levels, codes: Array, unknown: Sequence[str], alpha: float
) -> Iterator[Change]:
    """`unknown` are the commonest values that the model has no level for."""
    before = np.array(stored.counts)
    now, rows = np.bincount(codes, minlength=len(before)), int(before.sum())
    # Had it come later, a row of a level that only just made the list would be unknown too.
    expected = before[-1] + before[:-1][before[:-1] <= (2 if before[-1] else 1)].sum()
    new = Shares.of(expected, rows, now[-1], len(codes), stored.design_effect)
    if column.type != "text" and (size := new.changes(alpha / 3)[0]) > 0:
        if not any(unknown):
            yield Change(
                "missing", size, f"Missing in {percent(new.now[0])} of rows, and never before."
            )
        else:
            text = f"New values in {percent(new.now[0])} of rows, such as {listed(unknown[:3])}."
            yield Change("new", size, text)
    shares = Shares.of(before[:-1], rows, now[:-1], len(codes), stored.design_effect)
    sizes = np.abs(shares.changes(alpha * 2 / 3))
    most = 2 if len(column.levels) > 2 else 1  # of two levels, one tells of the other
    for at in np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))]:
        level = column.levels[at]
        kind, subject = ("share", f"{quoted(level)} is") if level else ("missing", "Missing")
        yield Change(kind, sizes[at], f"{subject} in {now_and_before(shares, at, 'rows')}.")


def now_and_before(shares: Shares, at: int, what: str) -> str:
    return f"{percent(shares.now[at])} of {what}, against {percent(shares.before[at])} in training"


def percent(share: float) -> str:
    return f"{share:.{0 if share in (0, 1) or 0.095 < share < 0.99 else 1}%}"
