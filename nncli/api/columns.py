"""Taking a data frame's columns by name, in the order in which a `Network` learnt them."""

from typing import Any

from nncli.base.text import listed
from nncli.data.encoding.schema import numbered
from nncli.errors import InputError


class Columns:
    """The names of `x` or of `y`. An array has none, and goes by position."""

    def __init__(self, what: str, count: int) -> None:
        self._what, self._count = what, count
        self.names: tuple[str, ...] = ()
        self._is_learnt = False

    def arranged(self, values: Any) -> Any:
        """`values`, with just the learnt columns and in their order."""
        labels = self._labels(values)
        wanted = self.names or numbered(self._what, self._count)  # as a saved model has them
        if not (labels and self._is_learnt):
            return values
        if lacking := [name for name in wanted if name not in labels]:
            if not self.names:
                return values
            raise InputError(
                f"{self._what} has no column {listed(lacking)}, which the network learnt from. "
                "Give the same columns, or an array in their order."
            )
        chosen = [labels[name] for name in wanted]
        return values.loc[chosen] if self._is_one_row(values) else values[chosen]

    def names_of(self, values: Any) -> tuple[str, ...]:
        return tuple(self._labels(self.arranged(values)))

    def learn(self, names: tuple[str, ...]) -> None:
        """The first names that training meets stay."""
        if not self.names and len(names) == self._count:
            self.names = names
        self._is_learnt = True

    def _is_one_row(self, values: Any) -> bool:
        """A row of a pandas frame is a series, whose index has the columns' names."""
        is_series = hasattr(values, "loc") and values.ndim == 1
        return is_series and self._what == "x" and self._count > 1

    def _labels(self, values: Any) -> dict[str, Any]:
        labels = list(values.index if self._is_one_row(values) else getattr(values, "columns", ()))
        by_name = {str(label): label for label in labels}
        if len(by_name) < len(labels):
            raise InputError(f"Some columns of {self._what} share a name. Give each its own.")
        return by_name
