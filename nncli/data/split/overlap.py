"""Leaving the rows that a model trains on out of the held-out parts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array
from nncli.data.encoding.schema import Encoding
from nncli.data.matrix import spans
from nncli.data.split.selection import DiskSelection, Selection, marked
from nncli.data.split.trained_rows import Generation, Recogniser
from nncli.errors import DataError


class Overlap(NamedTuple):
    """The rows of a file that are trained on."""

    is_trained: Array
    why: str

    def remove(
        self, role: str, rows: Selection, is_last: bool
    ) -> tuple[Selection | None, list[str]]:
        """The rest of a part's `rows`, and a sentence if any went. The last part must keep some."""
        is_new = np.zeros(len(self.is_trained), bool)
        for piece in rows.pieces(1 << 16):
            is_new[piece] = ~self.is_trained[piece]
        count = int(np.count_nonzero(is_new))
        if not count and is_last:
            raise DataError(
                f"All {len(rows):,} {role} rows are {self.why}, so none is left to score. "
                f"Set data.{role} to a file of new rows, or to 0."
            )
        gone = len(rows) - count
        said = [f"Left out {gone:,} of the {len(rows):,} {role} rows, which are {self.why}."]
        new = marked(is_new, on_disk=isinstance(rows, DiskSelection))
        return new if count else None, said if gone else []


def find_overlap(
    rows: Generation, inherited: Sequence[Generation], own: Sequence[Generation], encoding: Encoding
) -> Overlap | None:
    """None if no more of `rows` match an earlier model's or our own than would by chance."""
    if not (inherited or own):
        return None
    recogniser, count = Recogniser([*inherited, *own], encoding), rows.hashes.shape[0]
    found = np.concatenate([recogniser.matches(rows.hashes[span]) for span in spans(count, 1)])
    why = "known to the model from earlier training" if inherited else "also in data.path"
    return None if recogniser.is_chance(int(found.sum()), count) else Overlap(found, why)
