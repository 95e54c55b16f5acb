"""A user's tensors, arrays or DataLoader as a list of batches in memory."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.data import DataLoader, Dataset, IterableDataset, SequentialSampler

from nncli.diagnosis.skill import FEWEST_HELD_OUT
from nncli.errors import DataError

BATCH_SIZE, MOST_BATCHES, MOST_ROWS, MOST_VALUES = 32, 4096, 10_000, 64_000_000
SAMPLE_ROWS, SAMPLE_VALUES = 384, 400_000
TARGET_KEYS = ("labels", "label", "targets", "target", "y")


class Batch(NamedTuple):
    x: Any
    """A tensor, a tuple of the model's arguments, or a dict of its keywords."""
    y: Tensor


@dataclass(frozen=True)
class Batches:
    training: list[Batch]
    sample: list[Batch]
    """What is measured and scored."""
    is_held_out: bool
    is_shuffled: bool

    def joined(self) -> Self:
        """With the sample as one batch. It raises if the batches differ in shape."""
        return replace(self, sample=[_join(self.sample)])

    def enlarged(self) -> Self:
        """With training batches of a usual size, if theirs can be joined."""
        count, own = -(-BATCH_SIZE // len(self.training[0].y)), self.training
        try:
            joined = [_join(own[at : at + count]) for at in range(0, len(own), count)]
        except DataError:
            return self
        return replace(self, training=joined)

    def standardised(self, with_targets: bool) -> Self:
        first = self.sample[0]
        of_x, of_y = _scaler(first.x), _scaler(first.y if with_targets else None)
        training, sample = (
            [Batch(of_x(x), of_y(y)) for x, y in part] for part in (self.training, self.sample)
        )
        return replace(self, training=training, sample=sample)


def _scaler(values: Any) -> Callable[[Any], Any]:
    """Standardises a table by column, and any other single tensor of real numbers as a whole."""
    if not (isinstance(values, Tensor) and values.is_floating_point()):
        return lambda each: each
    std, mean = torch.std_mean(values, dim=0 if values.ndim == 2 and len(values) >= 32 else None)
    std = torch.where(std > 0, std, 1).clamp(min=std.median() / 10)
    return lambda each: (each - mean) / std


def tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def read_batches(data: Any, batch_size: int | None, like: Tensor) -> Batches:
    """`like` is a parameter, whose device and precision the batches get."""
    if isinstance(data, Dataset):
        is_stream = isinstance(data, IterableDataset)
        data = DataLoader(data, batch_size or BATCH_SIZE, shuffle=not is_stream)
    is_list = isinstance(data, list | tuple)
    if is_list and not (data and all(map(_is_batch, data))):
        batches, is_shuffled = _split(_as_batch(data), batch_size or BATCH_SIZE), True
    elif isinstance(data, Iterable) and not isinstance(data, str | Mapping | Tensor | np.ndarray):
        batches = _read(data)
        is_shuffled = not isinstance(getattr(data, "sampler", None), SequentialSampler)
        if batch_size and batch_size != len(batches[0].y):
            batches = _split(_join(batches), batch_size, is_shuffled)
    else:
        raise DataError(f"data should be (x, y) or a DataLoader, not a {type(data).__name__}.")
    batches = tree_map_only(Tensor, lambda each: _placed(each, like), batches)
    rows, values = len(batches[0].y), _values(batches[0])
    count = max(1, min(SAMPLE_ROWS // rows, SAMPLE_VALUES // values, len(batches)))
    is_held_out = len(batches) // 5 * rows >= 2 * FEWEST_HELD_OUT
    count = min(count, len(batches) // 5) if is_held_out else count
    chosen = {index * len(batches) // count for index in range(count)}
    training = [each for at, each in enumerate(batches) if not (is_held_out and at in chosen)]
    return Batches(training, [batches[at] for at in sorted(chosen)], is_held_out, is_shuffled)


def _is_batch(item: Any) -> bool:
    parts = list(item.values()) if isinstance(item, Mapping) else item
    return isinstance(parts, list | tuple) and len(parts) > 1 and bool(tensors_in(parts))


def _read(loader: Iterable[Any]) -> list[Batch]:
    """The first batches. A loader's own generator is put back, so that its order stays."""
    owners = loader, getattr(loader, "sampler", None)
    generators = [own for each in owners if (own := getattr(each, "generator", None))]
    states, batches, rows, values = [each.get_state() for each in generators], [], 0, 0
    try:
        for item in loader:
            batches.append(batch := _as_batch(item))
            rows, values = rows + len(batch.y), values + _values(batch)
            if len(batches) >= MOST_BATCHES or rows >= MOST_ROWS or values >= MOST_VALUES:
                break
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)
    if not batches:
        raise DataError("data gives no batches.")
    return batches


def _as_batch(item: Any) -> Batch:
    if isinstance(item, Mapping) and (key := next((k for k in TARGET_KEYS if k in item), None)):
        inputs = {name: value for name, value in item.items() if name != key}
        item = (*inputs.values(), item[key]) if len(inputs) == 1 else (inputs, item[key])
    if not isinstance(item, list | tuple) or len(item) < 2:
        raise DataError("data should hold inputs and targets, as (x, y); an autoencoder's, (x, x).")
    x, y = _as_tensors(item[0] if len(item) == 2 else tuple(item[:-1])), _as_tensors(item[-1])
    if not isinstance(y, Tensor) or not y.ndim or not y.numel():
        raise DataError("The targets should be one tensor or array, with at least one row.")
    return Batch(x, y)


def _as_tensors(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_tensors(each) for key, each in value.items()}
    if isinstance(value, list | tuple) and any(hasattr(each, "shape") for each in value):
        return tuple(map(_as_tensors, value))
    try:
        return value.detach() if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
    except (TypeError, ValueError):
        raise DataError("data should hold only numbers. Number any classes from 0.") from None


def _split(whole: Batch, size: int, is_shuffled: bool = True) -> list[Batch]:
    """Equal batches; the last is filled up from the first."""
    if len(lengths := {len(each) if each.ndim else 0 for each in tensors_in(whole)}) > 1:
        raise DataError(f"x and y should have the same number of rows, not {sorted(lengths)}.")
    rows = lengths.pop()
    size, most = min(size, rows), min(5 * MOST_ROWS, MOST_VALUES * rows // _values(whole))
    count = min(-(-min(rows, most) // size), MOST_BATCHES)
    order = torch.randperm(rows) if is_shuffled else torch.arange(rows)
    picked = order[torch.arange(count * size) % rows].split(size)
    return [tree_map(lambda each, at=at: each[at], whole) for at in picked]


def _join(batches: list[Batch]) -> Batch:
    try:
        joined: Batch = tree_map(lambda *parts: torch.cat(parts), *batches)
    except RuntimeError:
        raise DataError("The batches differ in shape, so leave batch_size out.") from None
    return joined


def _values(batch: Batch) -> int:
    return sum(each.numel() for each in tensors_in(batch))


def _placed(values: Tensor, like: Tensor) -> Tensor:
    if values.is_floating_point() and values.isnan().any():
        raise DataError("data holds NaN, which makes the loss NaN. Fill or drop those values.")
    dtype = torch.int64 if values.dtype in (torch.int16, torch.int32) else values.dtype
    return values.to(like.device, like.dtype if values.is_floating_point() else dtype)
