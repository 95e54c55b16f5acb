"""Tokens against plain Python, and the sparse algebra against dense."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nncli.data.text.bags import Bags, TfIdf
from nncli.data.text.directions import components
from nncli.data.text.spool import TextSpool
from nncli.data.text.tokens import Tokenizer, normalised


def tokens(*cells, subwords=True):
    texts = list(map(normalised, cells))
    bags = Bags.of(Tokenizer("".join(set("".join(texts))), subwords)(texts))
    return [set(part.tolist()) for part in np.split(bags.columns, bags.starts[1:-1])]


@pytest.mark.parametrize(
    "cells",
    [
        ("Große Straße", "GROSSE  STRASSE", " grosse\tstrasse\n"),
        ("Café", "cafe\u0301", "CAFE", "ｃａｆｅ"),
        ("ΟΔΌΣ", "οδός"),
        ("İSTANBUL ılık", "istanbul ILIK"),
        ("مُمْتَاز", "ممتاز"),
        ("ｶﾞｲﾄﾞ", "ガイド"),
    ],
)
def test_case_accents_width_and_spacing_do_not_count(cells):
    first, *others = tokens(*cells)
    assert first and all(other == first for other in others)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.text("abc 猫犬!👍", max_size=4), min_size=1, max_size=5))
def test_texts_share_the_words_and_pairs_that_a_regex_finds(cells):
    def expected(cell):
        words = re.findall("[abc]+|[^ ]", cell)
        return {*words, *zip(words, words[1:], strict=False)}  # noqa: RUF007

    found = tokens(*cells, subwords=False)
    for cell, ours in zip(cells, found, strict=True):
        assert [len(ours & other) for other in found] == [
            len(expected(cell) & expected(other)) for other in cells
        ]


def test_stored_models_keep_their_buckets():
    assert sorted(tokens("Ab 猫!")[0]) == [
        134057,
        189208,
        406054,
        417659,
        531483,
        605167,
        797019,
        851078,
        873644,
        874312,
        908741,
    ]


def test_products_and_components_are_those_of_the_dense_matrix():
    rng = np.random.default_rng(0)
    ones = (rng.random((4, 60)) < 0.3)[rng.integers(4, size=90)] ^ (rng.random((90, 60)) < 0.02)
    ones[[0, 40, 89]] = ones[:, [0, 59]] = False
    bags, idf = Bags.of([(90, *np.nonzero(ones))]), 1 + rng.random(60)
    dense = ones * idf / np.maximum(np.linalg.norm(ones * idf, axis=1, keepdims=True), 1)
    right, left = rng.normal(size=(60, 3000)), rng.normal(size=(90, 3))
    np.testing.assert_allclose(TfIdf(bags, idf).times(right), dense @ right, atol=1e-12)
    np.testing.assert_allclose(TfIdf(bags, idf).transposed_times(left), dense.T @ left)
    exact = np.linalg.svd(dense - dense.mean(axis=0))[2][:3]
    np.testing.assert_allclose(np.abs(exact @ components(bags, idf, 3)), np.eye(3), atol=0.01)


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_spool_gives_its_cells_back(on_disk):
    cells, spool = np.array([[f"é{n}", ""] for n in range(9)], object), TextSpool(on_disk, 1)
    for block in np.split(cells, [4, 4, 5]):
        spool.add(block)
    matrix = spool.matrix()
    for rows in (slice(None), slice(3, 6), np.array([8, 0, 4, 0])):
        assert matrix[rows].tolist() == cells[rows].tolist()
