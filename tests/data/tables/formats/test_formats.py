"""However a table is saved, it gives the clean file's result or an error that names the cause."""

import csv
import datetime
import gzip
import io

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nncli.data.config import Dialect
from nncli.data.tables.formats.header import ExpectedColumns
from nncli.data.tables.formats.opening import open_table
from nncli.data.tables.formats.table import ReadHints
from nncli.errors import DataError

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final line end": str.strip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n \n", 3) + "\n\n",
    "bare separators": lambda text: text + ",,,\n,,,\n",
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "trailing separator below the header": lambda text: text.replace("\n", ",\n").replace(
        ",\n", "\n", 1
    ),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "whitespace": lambda text: text.replace("New York", '"New York"').replace(",", "   "),
    "padding": lambda text: text.replace(",", " , "),
    "quotes": lambda text: '"' + text.replace(",", '","').replace("\n", '"\n"')[:-1],
    "padded quotes": lambda text: '"' + text.replace(",", '" , "').replace("\n", '"\n"')[:-1],
    "title": lambda text: "Our people, by city\n\nTarget:,y\n" + text,
    "padded title": lambda text: "Report,,,\n,,,\n" + text,
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "capitals": lambda text: text.replace("income,city,joined,y", "INCOME,City,JOINED,Y"),
    "utf-8 mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "windows-1252": lambda text: text.encode("windows-1252"),
    "decomposed accents": lambda text: text.replace("ö", "o\u0308"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_text_gives_the_clean_result(load, write, whole, reread, people, small_chunks, way):
    path = write(people, "clean.csv")
    clean, saved = load(path), SAVED[way](path.read_text("utf-8"))
    for ours, theirs in zip(whole(load(saved).train), whole(clean.train), strict=True):
        assert_array_equal(ours, theirs)
    x, _, _ = reread(clean, saved)
    assert_array_equal(x[:60], reread(clean, path)[0])
    assert len(x) == (62 if way == "bare separators" else 60)


def workbook(path, sheets):
    xlsxwriter = pytest.importorskip("xlsxwriter")
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.write(1, 0, "A title" if table else "")
            for at, (header, cells) in enumerate(table.items()):
                sheet.write_column(3, at + 1, [header, *cells])
    return path


def test_parquet_and_workbooks_give_the_clean_result(load, whole, people, tmp_path):
    people["income"] = [value * 1e-12 for value in people["income"]]
    expected = whole(load(people).train)[0]
    people["joined"] = list(map(datetime.date.fromisoformat, people["joined"]))
    pl.DataFrame(people).write_parquet(tmp_path / "a.parquet")
    assert_array_equal(whole(load(tmp_path / "a.parquet").train)[0], expected)
    path = workbook(tmp_path / "a.xlsx", {"Empty": {}, "Notes": {"x": [1]}, "People": people})
    assert_array_equal(whole(load(path).train)[0], expected)


def test_a_time_of_day_in_a_workbook_is_the_one_in_text(raw, tmp_path):
    table = {"at": [datetime.time(9, 30), datetime.time(17, 5)], "y": [0, 1]}
    assert_array_equal(raw(workbook(tmp_path / "a.xlsx", {"A": table})), raw(table))


def test_two_likely_sheets_need_a_choice(load, people, tmp_path):
    path = workbook(tmp_path / "a.xlsx", {"A": people, "B": {k: v[:30] for k, v in people.items()}})
    with pytest.raises(DataError, match=r"data\.sheet"):
        load(path)
    assert len(load(path, sheet="b").train) == 24


def test_a_table_without_a_header(load, reread):
    text = "".join(f"{n / 4} {n % 7}\t{'ab'[n % 2]}\n" for n in range(20))
    with pytest.raises(DataError, match=r"no header.*data\.columns"):
        load(text.replace("\t", " "))
    with pytest.raises(DataError, match=r"data\.columns has 2 names.*3 cells"):
        load(text.replace("\t", " "), columns=["a", "y"])
    dataset = load(text, columns=["a", "b", "y"], validation=0, preprocess="none")
    assert len(dataset.train) == 20
    for later in ("1.5,2,a\n", "1.5 2\n", "b,a\n2,1.5\n"):
        assert reread(dataset, later)[0].tolist() == [[1.5, 2]]


def test_columns_may_be_named_with_numbers_or_patterns(load):
    table = {name: np.arange(9) * 1.5 + at for at, name in enumerate(["0", "2019", "2020"])}
    assert load(table, target="2020").encoding.features == ("0", "2019")
    table = {name: np.arange(9) * 1.5 for name in ["^a.*$", "*", "ab", "y"]}
    assert load(table).encoding.features == ("^a.*$", "*", "ab")


def test_a_header_of_wavelengths_is_a_header(load):
    table = {"400.5": np.arange(9) / 2, "401.5": np.arange(9) / 3, "y": list("abc") * 3}
    assert load(table).encoding.features == ("400.5", "401.5")
    with pytest.raises(DataError, match="no header"):
        load("1.5,n\n2.5,y\n3.5,y\n4.5,n\n")


def test_one_column_keeps_its_spaces_and_its_empty_rows(load, reread):
    dataset = load({"city": ["New York", "San Jose"] * 5, "y": [0, 1] * 5})
    x, _, _ = reread(dataset, "city\nSan Jose\n\nNew York\nNew York\n\n")
    assert x.tolist() == [[1], [2], [0], [0]]


def test_another_encoding_can_be_named(load):
    text = "город,y\n" + "Москва,1\nОмск,0\n" * 5
    assert load(text.encode("cp1251"), encoding="cp1251").encoding.features == ("город",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,y\n", "no rows"),
        ("a,y\n1,\n2,\n", "No row .* has a target"),
        ("a,y\n1,x\n2,x\n", "always 'x'"),
        ("a,z\n1,2\n", "no column 'y'"),
        ('a,y\n1,x\n2,"z\n3,x\n', "line 3 has a quote"),
        (bytes(range(16)) * 99, "not a text table"),
        (gzip.compress(b"a,y\n" + b"1,2\n" * 999, mtime=0)[:-9], "Cannot read"),
        (b"PAR1 and no more", "Cannot read"),
        (b"PK\3\4", "not a zip file"),
        ("-1 1:0.3 2:20 3:44\n+1 2:41 7:41 # a remark\n", "libsvm"),
        pytest.param("y" + ",a" * 20_000 + "\n", "limit is 20,000", id="too wide"),
    ],
)
def test_a_broken_file_gets_its_cause(load, content, message):
    with pytest.raises(DataError, match=message):
        load(content)


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    rows=st.lists(st.lists(st.text('x1,"\n;é', max_size=40), min_size=3, max_size=3), max_size=40)
)
def test_cells_and_lines_agree_with_the_csv_module(write, small_chunks, rows):
    rows = [[f"r{at}", *row] for at, row in enumerate(rows)]
    text, lines = io.StringIO(), []
    for row in [list("abcd"), *rows]:
        lines.append(text.getvalue().count("\n") + 1)
        csv.writer(text, lineterminator="\n").writerow(row)
    table = open_table(write(text.getvalue()), Dialect(separator=","), ExpectedColumns(["a"]))
    batches = list(table.batches(ReadHints()))
    cells = [[c or "" for c in row] for b in batches for row in zip(*b.cells.values(), strict=True)]
    assert cells == rows
    assert [line for batch in batches for line in batch.lines] == lines[1:]
