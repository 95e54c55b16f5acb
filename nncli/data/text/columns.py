"""A table's columns of text: the rows and targets that each is fitted on, and notes on them."""

from dataclasses import replace

import numpy as np

from nncli.base import machine
from nncli.base.arrays import Array, stream
from nncli.base.text import listed
from nncli.data.encoding.schema import Column
from nncli.data.source import Source
from nncli.data.split.groups import group_rows
from nncli.data.split.selection import Selection
from nncli.data.text.fitting import MOST_FOLDS, fit_text
from nncli.data.text.target import as_outputs, binned, unexplained

_SAMPLE_ROWS, _SAMPLE_CHARACTERS, _SAMPLE_CELLS = 100_000, 30_000_000, 10_000_000
_MOST_WEIGHTS = 6_000_000
"""Of all columns together."""


def with_text_groups(source: Source, train: Selection) -> Source:
    """Numbers the training rows' groups, so that no text's score has seen its group's targets."""
    has_text = any(column.type == "text" for column in source.features.columns)
    if not (has_text and source.keys) or source.config.time_column:
        return source
    groups, index = group_rows(source), train.between(0, source.main.rows)
    firsts, numbered = np.unique(groups.first[index], return_inverse=True)
    if not groups.keys or len(firsts) < MOST_FOLDS:
        return source
    numbers = np.full(source.main.rows, -1, np.int32)
    numbers[index] = numbered
    return replace(source, main=source.main._replace(text_groups=numbers))


@machine.using_threads(1)  # for the same bits on any number of cores
def with_texts(columns: tuple[Column, ...], source: Source, train: Selection) -> tuple[Column, ...]:
    records, coded = source.main, [column.name for column in columns if column.is_coded]
    assert records.texts is not None and records.codes is not None and records.y is not None
    index = _sample(source, train)
    texts, bins = records.texts[index], binned(records.numbers[index])
    codes = dict(zip(coded, records.codes[index].T + 1, strict=True))  # -1 is unlisted
    groups = None if records.text_groups is None else records.text_groups[index]
    y, fitted = as_outputs(records.y[index], source.target.task), {}
    for column, cells in zip([each for each in columns if each.text], texts.T, strict=True):
        others = [codes[name] for name in coded if name != column.name or column.type == "text"]
        insists = len(columns) == 1 or source.config.types.get(column.name) == "text"
        rest = unexplained(y, [*bins, *others])
        text = fit_text(column, cells, rest, groups, insists, _MOST_WEIGHTS // texts.shape[1])
        is_unused = column.type == "text" and not text.width and all(cells)
        fitted[column.name] = column.replace(text=text, levels=() if is_unused else column.levels)
    return tuple(fitted.get(column.name, column) for column in columns)


def _sample(source: Source, train: Selection) -> Array:
    """As many training rows as are worth their time."""
    records, rng = source.main, stream(0, "text")
    assert records.texts is not None
    some = records.texts[np.sort(train.sample(1000, rng))]
    length = sum(map(len, some.ravel())) / len(some)
    count = min(_SAMPLE_ROWS, _SAMPLE_CHARACTERS / (length + 1), _SAMPLE_CELLS / records.width)
    index = np.sort(train.sample(int(count), rng))
    counts = np.ones(len(index), bool) if records.weight is None else records.weight[index] > 0
    return index[counts] if counts.any() else index


def text_notes(columns: tuple[Column, ...]) -> list[str]:
    def named(kind: str, is_used: bool) -> list[str]:
        return [c.name for c in columns if c.text and (c.type, c.text.width > 0) == (kind, is_used)]

    sentences = {
        "Learning from the text of {}.": named("text", True),
        "Learning from the spelling of {} too, so that new values count.": named("category", True),
        "The text of {} tells nothing about the target, so its words are not used. Drop it with "
        "data.ignore, or insist with `text` under data.types.": named("text", False),
    }
    return [sentence.format(listed(names, 10)) for sentence, names in sentences.items() if names]
