"""Whether something is more or less common in new rows than it was in the training rows."""

from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array

SMALLEST_EFFECT = 0.2
"""In Cohen's h: from 50% to 60%, from 5% to 10%, or from none to 1%."""


class Shares(NamedTuple):
    """The shares of some events in two samples, and the samples' sizes."""

    before: Array
    now: Array
    rows_before: float
    rows_now: float

    @classmethod
    def of(
        cls, before: object, of: int, now: object, among: int, design_effect: float = 1
    ) -> "Shares":
        """From counts. The design effect is how many rows count as one."""
        shares = np.array(before, float, ndmin=1), np.array(now, float, ndmin=1)
        return cls(
            shares[0] / max(1, of),
            shares[1] / max(1, among),
            of / design_effect,
            among / design_effect,
        )

    @property
    def effects(self) -> Array:
        """Cohen's h, which is positive for a rise."""
        effects: Array = 2 * (np.arcsin(np.sqrt(self.now)) - np.arcsin(np.sqrt(self.before)))
        return effects

    @property
    def p_values(self) -> Array:
        """The likelihood ratio: about the most that the p-value can be."""
        before, now, m, n = self
        pooled = (m * before + n * now) / (m + n or 1)
        log_ratio = (m + n) * _entropy(pooled) - m * _entropy(before) - n * _entropy(now)
        p_values: Array = np.exp(-log_ratio)
        return p_values

    def changes(self, alpha: float) -> Array:
        """The effects that are both large and significant at `alpha`, with 0 for the others."""
        effects = self.effects
        is_real = self.p_values < alpha / max(1, len(effects))
        return np.where(is_real & (np.abs(effects) >= SMALLEST_EFFECT), effects, 0.0)


def _entropy(shares: Array) -> Array:
    both = np.array([shares, 1 - shares]).clip(1e-300, 1)
    entropy: Array = -(both * np.log(both)).sum(axis=0)
    return entropy
