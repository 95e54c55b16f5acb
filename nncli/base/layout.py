"""What the data and a network agree on: the columns of an encoded row."""

from typing import NamedTuple


class Layout(NamedTuple):
    """Scaled numbers, then flags, then one code per category.

    Flags need no more scaling or bins: 0 or 1 for a missing number, then the measures of texts.
    A code runs from 0 to its column's entry in `levels`; that last value means "none of them".
    Categories stay codes until the network expands a batch, so that levels cost no memory per row.
    """

    numbers: int
    flags: int = 0
    levels: tuple[int, ...] = ()

    @property
    def columns(self) -> int:
        return self.numbers + self.flags + len(self.levels)
