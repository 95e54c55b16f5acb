"""What to say of a metric's name that is unknown."""

import difflib
from collections.abc import Collection


def metric_hint(name: str, valid: Collection[str]) -> str:
    """Only a slip of the keys is corrected: `mse` is near `rmse`, but is another metric."""
    if slip := difflib.get_close_matches(name.lower()[:100], valid, n=1, cutoff=0.9):
        return f"Did you mean '{slip[0]}'?"
    return f"nncli has no such metric. Choose from: {', '.join(valid)}."
