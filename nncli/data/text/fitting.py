"""Fitting each column's `TextEncoding`, on the training rows only."""

import math
from collections import Counter
from dataclasses import replace
from itertools import chain, compress

import numpy as np

from nncli.base import machine
from nncli.base.arrays import Array, stream
from nncli.base.text import listed
from nncli.data.encoding.schema import Column
from nncli.data.matrix import spans
from nncli.data.source import Source
from nncli.data.split.groups import group_rows
from nncli.data.split.selection import Selection
from nncli.data.text.bags import Bags, TfIdf
from nncli.data.text.directions import components, cross_fit
from nncli.data.text.schema import (
    TextArrays,
    TextEncoding,
    bucket_positions,
    folds_of,
    packed,
)
from nncli.data.text.target import (
    as_outputs,
    binned,
    has_effects,
    is_predicted,
    sums_by,
    unexplained,
)
from nncli.data.text.tokens import BUCKETS, Tokenizer, normalised

FEWEST_TEXTS = {"text": 3, "category": 2}
"""A token is kept only if so many different texts have it, which keeps rare names out of models."""
STOCK_ROWS = 5
"""A text that fills so many rows is a stock phrase, and no one person's words."""
MOST_TOKENS = 40_000
_MOST_WEIGHTS = 6_000_000
"""Of all columns together."""
_SAMPLE_ROWS, _SAMPLE_CHARACTERS, _SAMPLE_CELLS = 100_000, 30_000_000, 10_000_000
_SHORT, _MOST_SUBWORD_CHARACTERS = 200, 5_000_000
"""Runs of characters forgive typos. Long or many texts need them less, and pay more for them."""
_COMPONENTS = {"text": 16, "category": 32}
_MOST_FOLDS = 10
_LARGEST_MEASURE = 200


def with_text_groups(source: Source, train: Selection) -> Source:
    """Numbers the training rows' groups, so that no text's score has seen its group's targets."""
    has_text = any(column.type == "text" for column in source.features.columns)
    if not (has_text and source.keys) or source.config.time_column:
        return source
    groups, index = group_rows(source), train.between(0, source.main.rows)
    firsts, numbered = np.unique(groups.first[index], return_inverse=True)
    if not groups.keys or len(firsts) < _MOST_FOLDS:
        return source
    numbers = np.full(source.main.rows, -1, np.int32)
    numbers[index] = numbered
    return replace(source, main=source.main._replace(text_groups=numbers))


def with_texts(columns: tuple[Column, ...], source: Source, train: Selection) -> tuple[Column, ...]:
    if source.main.texts is None:
        return columns
    with machine.using_threads(1):  # for the same bits on any number of cores
        return _with_texts(columns, source, train)


def _with_texts(
    columns: tuple[Column, ...], source: Source, train: Selection
) -> tuple[Column, ...]:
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
        text = _fit(column, cells, rest, groups, insists, texts.shape[1])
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


def _fit(
    column: Column, cells: Array, y: Array, groups: Array | None, insists: bool, columns: int
) -> TextEncoding:
    """`insists` keeps text that tells nothing. The `columns` share a budget of weights."""
    has_levels, fewest = column.type == "category", FEWEST_TEXTS[column.type]
    topics = int(np.clip(len(cells) // 100, 8, _COMPONENTS[column.type]))
    texts, which = _distinct(cells)
    # Where the levels matter, a misspelt one must find the right one.
    levels_matter = has_levels and has_effects(which, y)
    characters = sum(map(len, texts))
    subwords = characters <= min(_SHORT * len(texts), _MOST_SUBWORD_CHARACTERS)
    is_stock = np.bincount(which) >= STOCK_ROWS
    stock = [] if has_levels else list(compress(texts, is_stock)) * (fewest - 1)
    seen = Counter(chain.from_iterable(map(set, texts[:20_000] + stock)))
    common = {each for each, count in seen.items() if count >= fewest}
    alphabet = "".join(sorted(common.union(*map(normalised, column.levels))))
    folds = int(np.clip(40 // y.shape[1], 4, _MOST_FOLDS))
    most = _MOST_WEIGHTS // (columns * (topics + folds * y.shape[1]))
    bags = Bags.of(Tokenizer(alphabet, subwords)(texts + stock))
    del texts
    buckets, idf = _vocabulary(bags, fewest, min(MOST_TOKENS, most))
    if not len(buckets):
        return TextEncoding()
    bags = bags.head(len(is_stock)).renumbered(bucket_positions(buckets))
    if groups is None or has_levels:
        fold = folds_of(bags, folds)
    else:  # a text counts once in each fold that has it
        pairs, which = np.unique(which * folds + groups % folds, return_inverse=True)
        bags, fold = bags.take(pairs // folds), pairs % folds
    repeats = np.bincount(which)
    y = sums_by(which, y) / repeats[:, None]
    # A text's copies tell less than as many different texts would.
    weight = np.sqrt(repeats).astype(np.float32)
    y = (y - weight @ y / weight.sum()).astype(np.float32)
    weights, scores = cross_fit(TfIdf(bags, idf), y, weight, fold, folds)
    if not (insists or is_predicted(y, scores, weight)):
        if not levels_matter:
            return TextEncoding()
        weights, folds = weights[:, :0], 1
    if not (directions := components(bags, idf, topics)).size:  # all have the same known tokens
        return TextEncoding()
    text = TextEncoding(alphabet=alphabet, subwords=subwords)
    return _standardised(text, bags, buckets, idf, directions, weights, folds)


def _distinct(cells: Array) -> tuple[list[str], Array]:
    """The different normalised texts in a random order, and each cell's position among them."""
    plain = {cell: normalised(cell).strip() for cell in set(cells)}
    shuffled = cells[stream(0, "texts").permutation(len(cells))]
    positions = {text: at for at, text in enumerate(dict.fromkeys(plain[c] for c in shuffled))}
    return list(positions), np.array([positions[plain[cell]] for cell in cells])


def _vocabulary(bags: Bags, fewest: int, most: int) -> tuple[Array, Array]:
    """The commonest buckets, and their inverse document frequencies."""
    parts = spans(len(bags.columns), 1, 4 * BUCKETS)
    zeros = np.zeros(BUCKETS, np.int64)
    counts = sum((np.bincount(bags.columns[part], minlength=BUCKETS) for part in parts), zeros)
    common = np.flatnonzero(counts >= fewest)
    buckets = np.sort(common[np.argsort(-counts[common], kind="stable")[:most]])
    idf = 1 + np.log(len(bags.starts) / (1 + counts[buckets]))
    return buckets, idf.astype(np.float16).astype(np.float32)


def _standardised(
    text: TextEncoding,
    bags: Bags,
    buckets: Array,
    idf: Array,
    topics: Array,
    weights: Array,
    folds: int,
) -> TextEncoding:
    """The encoding that measures along these directions, centred and at a size like a number's."""
    sample = bags.head(2000)
    x = TfIdf(sample, idf)
    parts, centers = [], []
    for directions, size in ((topics, 0.5), (weights, 1.0)):
        values = x.times(directions)
        spread = math.sqrt(values.var(axis=0).sum() / max(1, values.shape[1]))
        # A text's vector has length 1, so no text measures more than a direction's length.
        longest = np.linalg.norm(directions, axis=0).max(initial=1e-9)
        factor = size / max(spread, longest / _LARGEST_MEASURE)
        parts.append(directions * idf[:, None] * factor)
        centers.append(values.mean(axis=0) * factor)
    lengths = np.log1p(sample.sizes)
    length_factor = 0.5 / max(float(lengths.std()), 0.25)
    by_fold = [
        [*centers[0], *scores, lengths.mean() * length_factor]
        for scores in np.split(centers[1], folds)
    ]
    return text.replace(
        components=topics.shape[1],
        scores=weights.shape[1] // folds,
        folds=folds,
        length_factor=length_factor,
        packed=packed(TextArrays(buckets, idf, np.hstack(parts), np.array(by_fold))),
    )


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
