"""Free text in brief: how long it is, and which words are common."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.base.text import quoted
from nncli.data.summary.changes import Change, now_and_before, percent
from nncli.data.summary.distribution import below_edges, distribution, percentiles
from nncli.data.summary.schema import Words
from nncli.data.summary.shares import Shares
from nncli.data.text.tokens import LONGEST_CELL

_MOST_WORDS = 100
_FEWEST_TEXTS = 10
"""A rarer word could give a row away."""
_WORD = r"[\w--\p{Han}]{1,30}|\p{Han}"


def summarise_words(cells: Array) -> Words:
    lengths, counts = _measured(pl.Series(cells.tolist(), dtype=pl.String).filter(cells != ""))
    common = {word: count for word, count in counts[:_MOST_WORDS] if count >= _FEWEST_TEXTS}
    rarer = counts[len(common)][1] if counts[len(common) :] else 0
    return Words(lengths=distribution(lengths), common=common, rarer=rarer)


def _measured(texts: pl.Series) -> tuple[Array, list[tuple[str, int]]]:
    """Their lengths in order, and how many of them hold each word, the commonest first."""
    texts = texts.str.head(LONGEST_CELL).str.strip_chars().alias("word")
    words = texts.str.to_lowercase().str.extract_all(_WORD).list.unique().explode().drop_nulls()
    counts = words.value_counts().sort(["count", "word"], descending=[True, False])
    return np.sort(texts.str.len_chars().to_numpy()).astype(float), counts.rows()


def word_changes(
    stored: Words, texts: pl.Series, design_effect: float, alpha: float
) -> Iterator[Change]:
    """`texts` are not blank."""
    lengths, counted = _measured(texts)
    counts = dict(counted)
    words = [*stored.common, *(word for word in counts if word not in stored.common)]
    had = [stored.common.get(word, stored.rarer) for word in words]
    have = [counts.get(word, 0) for word in words]
    shares = Shares.of(had, stored.lengths.rows, have, len(texts), design_effect)
    sizes = shares.changes(alpha / 2)
    sizes[len(stored.common) :].clip(min=0, out=sizes[len(stored.common) :])  # those were bounds
    for at in np.argsort(-np.abs(sizes), kind="stable")[: min(3, np.count_nonzero(sizes))]:
        how = now_and_before(shares, at, "texts")
        if words[at] not in stored.common:
            how = f"{percent(shares.now[at])} of texts, and was rare"
        yield Change("words", abs(sizes[at]), f"{quoted(words[at])} is in {how}.")
    sizes = below_edges(stored.lengths, lengths, design_effect).changes(alpha / 2)
    if sizes.any():
        kind = "shorter" if sizes[np.abs(sizes).argmax()] > 0 else "longer"
        before, now = (
            f"{a:.0f} to {b:.0f}" for a, _, b in (stored.lengths.percentiles, percentiles(lengths))
        )
        text = f"{kind.capitalize()}: most texts had {before} characters, and now have {now}."
        yield Change(kind, np.abs(sizes).max(), text)
