"""Fitting one column's `TextEncoding`."""

import math
from collections import Counter
from itertools import chain, compress

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.encoding.schema import Column
from nncli.data.matrix import spans
from nncli.data.text.bags import Bags, TfIdf
from nncli.data.text.directions import components, cross_fit
from nncli.data.text.schema import TextArrays, TextEncoding, bucket_positions, folds_of, packed
from nncli.data.text.target import has_effects, is_predicted, sums_by
from nncli.data.text.tokens import BUCKETS, Tokenizer, normalised

STOCK_ROWS = 5
"""A text that fills so many rows is a stock phrase, and no one person's words."""
MOST_FOLDS = 10
_FEWEST_TEXTS = {"text": 3, "category": 2}
"""A token is kept only if so many different texts have it, which keeps rare names out of models."""
_MOST_TOKENS = 40_000
_SHORT, _MOST_SUBWORD_CHARACTERS = 200, 5_000_000
"""Runs of characters forgive typos. Long or many texts need them less, and pay more for them."""
_COMPONENTS = {"text": 16, "category": 32}
_LARGEST_MEASURE = 200


def fit_text(
    column: Column, cells: Array, y: Array, groups: Array | None, insists: bool, most_weights: int
) -> TextEncoding:
    """`insists` keeps text that tells nothing about `y`."""
    is_category = column.type == "category"
    topics = int(np.clip(len(cells) // 100, 8, _COMPONENTS[column.type]))
    folds = int(np.clip(40 // y.shape[1], 4, MOST_FOLDS))
    texts, which = _distinct(cells)
    text, bags = _tokenised(column, texts, np.bincount(which))
    most = min(_MOST_TOKENS, most_weights // (topics + folds * y.shape[1]))
    buckets, idf = _vocabulary(bags, _FEWEST_TEXTS[column.type], most)
    if not len(buckets):
        return TextEncoding()
    bags = bags.head(len(texts)).renumbered(bucket_positions(buckets))
    # Where the levels matter, a misspelt one must find the right one.
    levels_matter = is_category and has_effects(which, y)
    if groups is None or is_category:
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
    return _standardised(text, bags, buckets, idf, directions, weights, folds)


def _distinct(cells: Array) -> tuple[list[str], Array]:
    """The different normalised texts in a random order, and each cell's position among them."""
    shuffled = dict.fromkeys(cells[stream(0, "texts").permutation(len(cells))])
    texts: dict[str, int] = {}
    positions = {cell: texts.setdefault(normalised(cell).strip(), len(texts)) for cell in shuffled}
    return list(texts), np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells))


def _tokenised(column: Column, texts: list[str], repeats: Array) -> tuple[TextEncoding, Bags]:
    """Copies of each stock phrase follow the texts' bags, so that its tokens count as common."""
    fewest = _FEWEST_TEXTS[column.type]
    stock = list(compress(texts, repeats >= STOCK_ROWS)) if column.type == "text" else []
    stock *= fewest - 1
    seen = Counter(chain.from_iterable(map(set, texts[:20_000] + stock)))
    common = {each for each, count in seen.items() if count >= fewest}
    alphabet = "".join(sorted(common.union(*map(normalised, column.levels))))
    subwords = sum(map(len, texts)) <= min(_SHORT * len(texts), _MOST_SUBWORD_CHARACTERS)
    bags = Bags.of(Tokenizer(alphabet, subwords)(texts + stock))
    return TextEncoding(alphabet=alphabet, subwords=subwords), bags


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
