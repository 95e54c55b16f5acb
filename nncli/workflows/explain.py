"""Which columns a stored model goes by, and what each adds to a row's prediction."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.base.text import listed, quoted
from nncli.data.inputs import Chunk, read_inputs
from nncli.data.matrix import spans
from nncli.data.split.trained_rows import Hasher, Recogniser
from nncli.data.summary.ranges import checking_ranges
from nncli.errors import DataError, InputError
from nncli.model.background import Importance, explained_names
from nncli.model.contributions import Explainer, explained_values, rows_per_output
from nncli.model.importance import importance, true_values
from nncli.model.model import Answer, Model
from nncli.runs.stored import StoredRun
from nncli.workflows.evaluate import role_in_training
from nncli.workflows.own_rows import held_out_rows, own_chunks
from nncli.workflows.predict import Warn, prediction_threads, predictions

if TYPE_CHECKING:
    import polars as pl

MOST_ROWS, MOST_IMAGES, MOST_CELLS = 10_000, 500, 2_000_000
"""Importance is a mean, which more rows than these would hardly change."""
BACKGROUND_ROWS = 1000
LINE_CELLS = 1 << 19
UNCHECKED = (
    "None of these rows is new to the model and has a target, so importance also counts what it "
    "learnt from noise."
)


class Explanation:
    """`target` names the class, label or target to explain, if not all."""

    def __init__(self, run: StoredRun, target: str | None, warn: Warn) -> None:
        self._run, self._model, self._warn = run, run.model, warn
        self._own_samples: dict[int, Array] = {}
        encoding = run.model.encoding
        if encoding.task == "reconstruction":
            raise InputError("A reconstruction predicts no target, so there is none to explain.")
        self._names = explained_names(encoding)
        target = None if target is None else str(target)  # a class may be a number
        if target is not None and target not in self._names:
            raise InputError(
                f"This model explains {listed(self._names, 10)}, and not {quoted(target)}. "
                "Name one of those, or none."
            )
        self._output = None if target is None else self._names.index(target)
        self._output = 0 if len(self._names) == 1 else self._output
        most = MOST_IMAGES if encoding.grid else MOST_ROWS
        most = min(most, MOST_CELLS // encoding.layout.columns)
        self._most = rows_per_output(most, len(encoding.targets) if target is None else 1)

    def importance(self, rows: Any, plot: Path | None = None) -> dict[str, Any]:
        """What `explain --json` prints. The training file stands for its held-out rows."""
        model, output, x = self._model, self._output, None
        with prediction_threads(model), np.errstate(all="ignore"):
            found = self._held_out_importance() if rows is None else None
            if role_in_training(model, rows) == "path":
                with suppress(InputError):  # a model file alone may not know them
                    found = self._held_out_importance()
            if found is None:
                x, truth = self._given(rows)
                found = importance([(self._explainer(model, x), x, truth)], "data", output)
            if not found.checked and model.members[0].objective.loss.aimed_quantile() is None:
                self._warn(UNCHECKED)
            if not np.isfinite(found.mean + found.spread).all():
                raise DataError(
                    "Some rows overflow the model. Check them for values far beyond those of the "
                    "training rows."
                )
            if plot:
                from nncli.plots.effects import plot_effects

                x = self._rows_to_draw(rows) if x is None else x
                plot_effects(self._explainer(model, x), found, x, output, plot)
        return found.report(model.encoding, output)

    def contributions(self, rows: Any, keep: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """What `explain --rows` writes: a line per row, or per row and target."""
        from nncli.data.writing import with_carried

        model, explainer = self._model, self._explainer(self._model)
        encoding, is_all = model.encoding, self._output is None
        each = len(encoding.targets) if is_all else 1
        for chunk, prediction, shares in predictions(model, rows, self._warn, keep):
            values = explained_values(model, Answer(prediction, shares))
            pieces = [*spans(len(chunk.x), each * len(encoding.features), LINE_CELLS)]
            for span in pieces or [slice(0, 0)]:  # a file without rows still gets a header
                row = np.arange(span.start, span.stop).repeat(each)
                if not is_all:
                    output = np.full(len(row), self._output)
                else:
                    output = prediction[row] if encoding.classes else np.arange(len(row)) % each
                value = values[row, output]
                parts = explainer.lines(chunk.x[row], output, value).contributions
                said = prediction[row] if encoding.classes else prediction[row, output]
                ours = _leading_columns(model, output, said, value)
                ours["base"] = np.take(explainer.background.base, output)
                for name, column in zip(encoding.features, parts.T, strict=True):
                    ours[f"contribution_{name}"] = column
                yield with_carried(
                    {name: cells[row] for name, cells in chunk.carried.items()}, ours
                )

    def _explainer(self, model: Model, given: Array | None = None) -> Explainer:
        """An old model has no background. Its run's data serves, or for a mean the `given` rows."""
        if model.background:
            return Explainer(model, model.background)
        with suppress(InputError):
            given = self._own_sample(model)
        if given is None:
            raise InputError(
                "This model stores nothing to compare a row with, and its training data is not at "
                "hand. Pass its run's folder with that data in place, or train it again with "
                "`nncli train`."
            )
        return Explainer.fit(model, given[:BACKGROUND_ROWS])

    def _held_out_importance(self) -> Importance:
        if self._model.importance and (self._output is None or len(self._names) == 1):
            return self._model.importance
        model, rows = self._run.scored_model, held_out_rows(self._run)
        chunks = own_chunks(self._run, model, rows)
        x, y = _drawn(((chunk.x, chunk.y) for chunk in chunks), self._most)
        explainer = self._explainer(model, x)
        explainer = explainer.of_member(0, x) if rows.is_shared else explainer
        truth = true_values(model, y) * (np.nan if rows.part == "train" else 1)
        return importance([(explainer, x, truth)], rows.part, self._output)

    def _rows_to_draw(self, rows: Any) -> Array:
        if rows is not None:
            return self._sample(self._read(rows, self._warn))
        with suppress(InputError):
            return self._own_sample(self._model)
        self._warn("The run's data is not at hand, so only the ranking is drawn. Name some rows.")
        return np.empty((0, self._model.encoding.layout.columns))

    def _given(self, rows: Any) -> tuple[Array, Array]:
        """A sample, and the true values of those of its rows that are new to the model."""
        can_be_read_again = not isinstance(rows, Path) or rows.is_file() or rows.is_dir()
        if can_be_read_again:
            with suppress(DataError):  # any fault but a lack of targets is met again below
                return self._labelled(rows)
        x = self._sample(self._read(rows, self._warn))
        return x, np.full((len(x), len(self._names)), np.nan)

    def _labelled(self, rows: Any) -> tuple[Array, Array]:
        trained, encoding = self._run.trained_rows(), self._model.encoding
        hasher = Hasher(encoding, trained.as_bytes)
        notes: list[str] = []  # a failed attempt has nothing to say
        chunks = self._read(rows, notes.append, labelled=True)
        blocks = ((x, y, hasher(raw)) for x, y, _, raw in chunks if raw and y is not None)
        x, y, hashes = _drawn(blocks, self._most)
        for note in notes:
            self._warn(note)
        truth, recogniser = true_values(self._model, y), Recogniser(trained.generations, encoding)
        is_trained = recogniser.matches(hashes)
        if not recogniser.is_chance(int(is_trained.sum()), len(x)):
            truth[is_trained] = np.nan
        return x, truth

    def _read(self, rows: Any, warn: Warn, labelled: bool = False) -> Iterator[Chunk]:
        encoding = self._model.encoding
        chunks = read_inputs(encoding, rows, labelled=labelled, warn=warn, as_sample=True)
        return checking_ranges(chunks, self._model.summary, encoding, warn)

    def _own_sample(self, model: Model) -> Array:
        """Of the run's data, as this model takes it: one that was refitted encodes it anew."""
        if id(model) not in self._own_samples:
            self._own_samples[id(model)] = self._sample(own_chunks(self._run, model))
        return self._own_samples[id(model)]

    def _sample(self, chunks: Iterable[Chunk]) -> Array:
        return _drawn(([chunk.x] for chunk in chunks), self._most)[0]


def _drawn(blocks: Iterable[Sequence[Any]], most: int) -> list[Array]:
    """The rows that draw the lowest lots, in random order. A block is a few arrays."""
    rng, kept = stream(0, "importance"), list[Array]()
    for block in blocks:
        arrays = [rng.random(len(block[0])), *block]
        arrays = [*map(np.concatenate, zip(kept, arrays, strict=True))] if kept else arrays
        lowest = np.argsort(arrays[0])[:most]
        kept = [array[lowest] for array in arrays]
    if not (kept and len(kept[0])):
        raise DataError("There are no rows to explain. Pass a file that has some.")
    return kept[1:]


def _leading_columns(model: Model, output: Array, said: Array, value: Array) -> dict[str, Any]:
    """What a line explains: the prediction, and for a classifier whose log-odds and how great."""
    import polars as pl

    encoding = model.encoding
    names = pl.Series(explained_names(encoding)).gather(output)
    columns: dict[str, Any]
    if encoding.classes:
        columns = {"prediction": pl.Series(encoding.classes).gather(said), "class": names}
    else:
        columns = ({"target": names} if encoding.targets[1:] else {}) | {"prediction": said}
    if encoding.task == "regression":
        return columns
    return columns | {"probability": 1 / (1 + np.exp(-value)), "log_odds": value}
