"""Headers of several rows, and rows above the header."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from table_cells import cells_of, lines_of, opened

from nncli.errors import DataError

NUMBERS = "".join(f"{n / 4},{n % 7 / 2},{n * n / 8}\n" for n in range(30))
WORDS = "".join(f"{'ab'[n % 2]}x,{'cde'[n % 3]}x,{'fg'[n // 15]}x\n" for n in range(30))
TICKS = "".join(f"{n},{'Fig' * (n % 2)},{'Lime' * (n % 3 > 0)},,{'NY'[n % 2]}\n" for n in range(30))


@pytest.mark.parametrize(
    ("lower", "rows"),
    [
        ("m,°C,mg/l\n", NUMBERS),
        (",kg,\n", NUMBERS),
        ("One,Two,Three\n{1},{2},x\n", NUMBERS),
        ("Who?,Where?,Why?\n", WORDS),
    ],
    ids=["units", "one unit", "three rows", "questions"],
)
def test_lower_rows_need_the_key_and_then_give_the_table(load, reread, whole, lower, rows):
    clean, text, height = "a,b,y\n" + rows, "a,b,y\n" + lower + rows, 1 + lower.count("\n")
    with pytest.raises(DataError, match=r"line 2.*data\.header_rows"):
        load(text)
    dataset = load(text, header_rows=height)
    assert_array_equal(whole(dataset.train)[0], whole(load(clean).train)[0])
    assert_array_equal(reread(dataset, text)[0], reread(dataset, clean)[0])
    assert len(reread(dataset, clean)[0]) == 30


def test_a_row_of_response_needs_no_key(write):
    path = write("a,b,y\nResponse,Open-Ended Response,Response\n" + WORDS)
    assert cells_of(path, "y") == cells_of(write("a,b,y\n" + WORDS, "clean.csv"), "y")
    assert len(cells_of(write("arm,y\nA,Response\nB,None\n"), "y")["y"]) == 2


@pytest.mark.parametrize("key", [{}, {"header_rows": 2}])
@pytest.mark.parametrize("expected", [["Cook?"], []])
def test_a_question_spans_its_choices(write, key, expected):
    ticks = TICKS.replace(",,N", ",,,,,N").replace(",,Y", ",,,,,Y")
    path = write("id,Fruit?,,,,,,Cook?\n,Fig,Lime,A,B,C,D,Response\n" + ticks)
    cells = cells_of(path, *expected, **key)
    assert list(cells)[:3] == ["id", "Fruit? Fig", "Fruit? Lime"]
    assert cells["Cook?"] == ["N", "Y"] * 15


def test_choices_without_a_response_row_name_the_key(write):
    path = write("id,Fruit?,,,Cook?\n,Fig,Lime,Kiwi,\n" + TICKS)
    with pytest.raises(DataError, match=r"data\.header_rows: 2"):
        opened(path, "Cook?")


def test_a_name_said_twice_proves_the_lower_rows(write):
    path = write('Seconds,Q1,Q2\nSeconds,Age?,Pay?\n"{""Id"":""s""}",{Q1},{Q2}\n' + NUMBERS)
    assert opened(path, "Q2").names == ["Seconds", "Q1", "Q2"]
    assert lines_of(opened(path, "Q2"))[0] == 4


@pytest.mark.parametrize("title", ["", "Report\n", "Report,,\n"])
@pytest.mark.parametrize("target", ["Result", "y", "Result y"])
def test_a_column_may_be_named_by_any_of_its_rows(write, title, target):
    path = write(f"{title}Size,,Result\nwide,high,y\n{NUMBERS}")
    cells = cells_of(path, target, header_rows=2)
    assert list(cells) == ["Size wide", "Size high", target]
    assert len(cells[target]) == 30


def test_rows_above_the_header_can_be_counted(write, load, reread, small_chunks):
    text = 'a,b,y\n"odd,1,2\n\n' * 90 + "a,b,y\n" + NUMBERS
    assert lines_of(opened(write(text), "y", skip_rows=270)) == list(range(272, 302))
    assert list(cells_of(write("a,,,,\n1,2,3,4,5\n"), "a", skip_rows=0)["a"]) == ["1"]
    with pytest.raises(DataError, match=r"empty below data\.skip_rows"):
        load(text, skip_rows=999)


def test_given_columns_replace_a_header_of_several_rows(raw):
    text = "p,q,r\nm,s,g\n" + NUMBERS
    assert len(raw(text, columns=["a", "b", "y"], header_rows=2)) == 30


@pytest.mark.parametrize("seed", range(30))
def test_an_ordinary_first_row_is_data(write, seed):
    rng = np.random.default_rng(seed)
    kinds = [
        lambda: rng.normal(size=40).round(2).astype(str),
        lambda: rng.choice(["2", "3", "4", "more"], 40),
        lambda: rng.choice(["red", "green", "blue"], 40),
        lambda: np.array([f"name {n}" for n in range(40)]),
    ]
    columns = [kinds[kind]() for kind in rng.integers(4, size=rng.integers(2, 5))]
    table = {f"c{at}": np.where(rng.random(40) < 0.2, "NA", c) for at, c in enumerate(columns)}
    assert lines_of(opened(write(table), "c0")) == list(range(2, 42))
