"""Finding columns that give the target away.

Rows are sorted by one column, and each row's target is guessed from its neighbour's. A column is
reported only if that leaves next to no error, which even a strong honest feature does not manage.
"""

import re
from collections import Counter
from itertools import chain

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.base.text import quoted
from nncli.data.matrix import distinct
from nncli.data.source import Source
from nncli.data.split.selection import Selection

_SAMPLE_ROWS, _SAMPLE_TEXTS = 4000, 500
_FEWEST_ROWS = 30
_FEWEST_EXCEPTIONS = 8
"""With fewer rows outside the commonest class, a perfect match may be luck."""
_CLASS_ERROR = 0.04
_AMOUNT_ERROR = 0.001
"""The share of a blind guess's error below which a column is reported."""
_MEASURED_ERROR, _FEWEST_MEASURED = 0.01, 100
"""An honest measurement, such as a petal's length, can part a few rows' classes very well."""


def find_leaks(source: Source, train: Selection) -> dict[str, str]:
    """A sentence for each column that gives the target away."""
    records = source.main
    if records.y is None or len(source.features.columns) < 2 or len(train) < _FEWEST_ROWS:
        return {}
    index = train.sample(min(_SAMPLE_ROWS, 500 + 10**6 // records.width), stream(0, "leaks"))
    # In file order, the ties of a file sorted by target would all agree with their neighbours.
    index = stream(0, "ties").permutation(index)
    features, targets = records.features(index), records.y[index].reshape(len(index), -1)
    columns = sorted(source.features.columns, key=lambda column: column.is_coded)
    values = [*[None] * records.numbers.shape[1], *source.features.values]
    leaks = {}
    for name, y in zip(source.target.names, targets.T, strict=True):
        target = _Target(y, is_amount=source.target.task == "regression")
        if target.exceptions < _FEWEST_EXCEPTIONS:
            continue
        for column, x, levels in zip(columns, features.T, values, strict=True):
            blank = x == levels.index("") if levels and "" in levels else np.isnan(x)
            if target.follows_blanks(blank):
                how = "whether it is blank"
            elif target.follows_values(x, column.is_coded):
                how = "its value"
            elif not column.is_coded and target.follows_zeros(x):
                how = "whether it is 0"
            else:
                continue
            leaks[column.name] = (
                f"{quoted(column.name)} gives the target away: {how} alone tells {quoted(name)}."
            )
    return leaks


def find_telling_words(source: Source, train: Selection) -> list[str]:
    """A sentence for each free text in which one word marks just the rows of one class."""
    records, columns = source.main, source.features.columns
    is_checked = source.target.task == "classification" and len(columns) > 1
    if records.texts is None or records.y is None or not is_checked or len(train) < _FEWEST_ROWS:
        return []
    index = np.sort(train.sample(_SAMPLE_TEXTS, stream(0, "leaks")))
    target, found = _Target(records.y[index], is_amount=False), []
    for column, cells in zip((c for c in columns if c.text), records.texts[index].T, strict=True):
        texts = [set(re.findall(r"\w+", cell.lower())) for cell in cells if column.type == "text"]
        counts = Counter(chain.from_iterable(texts))
        for word in sorted(word for word, count in counts.items() if target.may_follow(count)):
            if target.follows_blanks(np.array([word in text for text in texts])):
                found.append(
                    f"{quoted(column.name)} gives the target away: the word {quoted(word)} alone "
                    f"tells {quoted(source.target.names[0])}."
                )
                break
    return found


class _Target:
    def __init__(self, y: Array, is_amount: bool) -> None:
        _, self._codes, self._counts = np.unique(y, return_inverse=True, return_counts=True)
        self._is_amount = is_amount
        self.exceptions = len(y) - self._counts.max()
        self._ranks = (np.cumsum(self._counts) - self._counts / 2)[self._codes]
        shares = self._counts / len(y)
        self._blind_error = 2 * self._ranks.var() if is_amount else 1 - shares @ shares
        # Even a copy of the target errs where its value changes.
        self._least_error = self._errors(np.argsort(self._codes)).sum()

    def may_follow(self, rows: int) -> bool:
        """Whether so many rows are about as many as one target value has."""
        return rows >= _FEWEST_EXCEPTIONS and abs(self._counts - rows).min() <= _CLASS_ERROR * rows

    def follows_blanks(self, blank: Array) -> bool:
        """Whether the blank cells, or the filled ones, are just the rows of one target value."""
        for side in (blank, ~blank):
            if _FEWEST_EXCEPTIONS <= (size := side.sum()) <= len(side) - _FEWEST_EXCEPTIONS:
                inside = np.bincount(self._codes[side], minlength=len(self._counts))
                mismatches = (size + self._counts - 2 * inside).min()
                if mismatches <= _CLASS_ERROR * min(size, len(side) - size):
                    return True
        return False

    def follows_zeros(self, x: Array) -> bool:
        """Whether an amount is 0 as if left blank, like the revenue of all deals but won ones."""
        return not self._is_amount and self.follows_blanks(x == 0) and len(distinct(x)) > 10

    def follows_values(self, x: Array, is_coded: bool) -> bool:
        order = np.argsort(x, kind="stable")
        errors, allowance = self._errors(order), self._least_error
        if is_coded:
            errors, allowance = errors[np.diff(x[order]) == 0], 0
        is_telling = 2 * len(errors) >= len(x) and allowance < self._blind_error * len(x) / 4
        limit = _AMOUNT_ERROR if self._is_amount else _CLASS_ERROR
        error = (errors.sum() - allowance) / (self._blind_error * len(x))
        if not is_telling or error > limit:
            return False
        if is_coded or self._is_amount or not self._is_measured(x):
            return True
        return bool(error <= _MEASURED_ERROR and len(x) >= _FEWEST_MEASURED)

    def _is_measured(self, x: Array) -> bool:
        """Whether `x` varies within every class, as a copy or an effect of the target does not."""
        classes = (x[self._codes == code] for code in np.flatnonzero(self._counts > 2))
        least = min((values.std() for values in classes), default=0)
        return bool(least > np.ptp(x) / 40)

    def _errors(self, order: Array) -> Array:
        steps = np.diff(self._ranks[order])
        return np.square(steps) if self._is_amount else steps != 0


def score_caveat(leak: str) -> str:
    """The warning that stands beside scores which `leak` may have flattered."""
    return f"These scores may be too good to be true. {leak}"
