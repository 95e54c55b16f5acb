"""Joining elementwise operations into loops, so that an array passes through the cache once."""

import math
from collections.abc import Iterable

from nncli.base.threads import Call
from nncli.nn.compiler.operations import Elementwise, Product, View

LONGEST = 64
"""Operations in a loop. More would not fit the registers, and take long to compile."""


class Loop:
    """Operations that are all done at one position, before any is done at the next."""

    def __init__(self, first: Elementwise) -> None:
        self.shape, self.dtype = first.shape, first.dtype
        self.operations: list[Elementwise] = []
        self.views: dict[object, View] = {}
        self.written: dict[object, View] = {}
        self.totals: set[object] = set()
        self.add(first)

    def add(self, operation: Elementwise) -> None:
        self.operations.append(operation)
        self.views |= {view.key: view for view in (*operation.inputs, operation.out)}
        self.written[operation.out.key] = operation.out
        if operation.reduction:
            self.totals.add(operation.out.key)

    def shared_with(self, operation: Elementwise) -> list[tuple[View, View]]:
        """The pairs of its arrays and the operation's for which the order of the two matters."""
        pairs = [(own, operation.out) for own in self.views.values()]
        pairs += [(own, view) for own in self.written.values() for view in operation.inputs]
        return [(own, view) for own, view in pairs if own.overlaps(view)]

    def takes(self, operation: Elementwise) -> bool:
        """A position may depend only on itself, and a total is whole only after the loop."""
        if (operation.shape, operation.dtype) != (self.shape, self.dtype):
            return False
        totals = self.totals | ({operation.out.key} if operation.reduction else set())
        return len(self.operations) < LONGEST and all(
            own.key == view.key and own.key not in totals
            for own, view in self.shared_with(operation)
        )


def fuse(operations: Iterable[Elementwise | Product | Call]) -> list[Loop | Product | Call]:
    fused: list[Loop | Product | Call] = []
    for operation in operations:
        if not isinstance(operation, Elementwise):
            fused.append(operation)
            continue
        place = len(fused)
        # Work on a few numbers, such as a step's rate, goes ahead of a loop rather than end it.
        if fused and isinstance(last := fused[-1], Loop):
            is_smaller = math.prod(operation.shape) < math.prod(last.shape)
            place -= is_smaller and not last.shared_with(operation)
        if place and isinstance(before := fused[place - 1], Loop) and before.takes(operation):
            before.add(operation)
        else:
            fused.insert(place, Loop(operation))
    return fused
