"""Empty rows, encodings, archives, ARFF and JSON."""

import bz2
import csv
import io
import json
import lzma
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from table_cells import cells_of, lines_of, opened

from nncli.errors import DataError


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("seed", range(12))
def test_empty_cells_make_a_row_and_a_blank_line_does_not(write, small_chunks, seed):
    rng = np.random.default_rng(seed)
    kinds = ["1,x,2", "1,x,", ",,", "", *[[], ['"3","a,b",4'], [" "]][seed % 3]]
    lines = [*rng.choice(kinds, 400).tolist(), "5,z,6"]
    padding = rng.choice([",,", ""], rng.integers(600)).tolist()
    path = write("\n".join(["a,b,c", *lines, *padding]) + "\n")
    assert lines_of(opened(path, "a")) == [at for at, line in enumerate(lines, 2) if line.strip()]
    assert cells_of(path, "a")["a"] == [row[0] or None for row in csv.reader(lines) if row[1:]]


@pytest.mark.parametrize("gap", ["", " ", '""'])
def test_in_one_column_a_blank_line_is_a_row(write, gap):
    cells = cells_of(write(f"a\n1\n{gap}\n2\n\n\n"), "a")["a"]
    assert [(cell or "").strip() for cell in cells] == ["1", "", "2"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "bad"), [("utf-8", b"\xff"), ("shift_jis", b"\xff"), ("utf-16-be", b"\xdc\0")]
)
def test_a_named_encoding_is_strict(write, small_chunks, encoding, bad, end):
    good = (f"都市,y{end}" + f"東京,1{end}" * 300).encode(encoding)
    assert cells_of(write(good), encoding=encoding)["都市"] == ["東京"] * 300
    with pytest.raises(DataError, match=f"line 302 is not {encoding}"):
        cells_of(write(good + bad + f",1{end}".encode(encoding)), encoding=encoding)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "windows-1252"])
def test_common_encodings_need_no_name(write, small_chunks, encoding):
    path = write(("ö,y\n" + "Köln,1\n" * 300).encode(encoding))
    assert cells_of(path)["ö"] == ["Köln"] * 300


def test_a_stray_byte_does_not_garble_the_other_lines(write):
    path = write("a,y\nKöln,1\n".encode() + "Genève,0\n".encode("windows-1252"))
    assert cells_of(path)["a"] == ["Köln", "Genève"]


def test_a_model_of_another_encoding_reads_utf8_too(load, reread):
    text = "city,y\n" + "Москва,1\nОмск,0\n" * 5
    dataset = load(text.encode("cp1251"), encoding="cp1251")
    assert_array_equal(reread(dataset, text)[0], reread(dataset, text.encode("cp1251"))[0])


def as_arff(table):
    head = "% People\n@RELATION people\n@attribute income real\n"
    head += "@attribute 'city' {Köln, 'New York', Rome}\n@attribute joined date \"yyyy-MM-dd\"\n"
    rows = "".join(f"{a}, '{b}',\"{c}\",{d}\n" for a, b, c, d in zip(*table.values(), strict=True))
    return f"{head}@attribute y {{bot,human}}\n\n@data\n% none yet\n{rows}"


def as_records(table):
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


CLUTTER = {"__MACOSX/d/._a.csv": "\0\5", "d/": "", "d/.DS_Store": "", "d/README.txt": "Hello"}
SAVED = {
    "a.arff": lambda table, text: as_arff(table),
    "a.zip": lambda table, text: zipped({**CLUTTER, "d/a.csv": text}),
    "arff.zip": lambda table, text: zipped({"a.arff": as_arff(table)}),
    "a.csv.bz2": lambda table, text: bz2.compress(text),
    "a.csv.xz": lambda table, text: lzma.compress(text),
    "records.json": lambda table, text: json.dumps(as_records(table)),
    "indented.json": lambda table, text: json.dumps(as_records(table), indent=1).encode("utf-16"),
    "wrapped.json": lambda table, text: json.dumps({"n": 60, "results": as_records(table)}),
    "lists.json": lambda table, text: json.dumps(table),
    "pandas.json": lambda table, text: json.dumps({k: dict(enumerate(table[k])) for k in table}),
    "a.jsonl": lambda table, text: "\n\n".join(map(json.dumps, as_records(table))),
    "lines.zip": lambda table, text: zipped({"a": "\n".join(map(json.dumps, as_records(table)))}),
}


@pytest.mark.parametrize("name", SAVED)
def test_other_formats_give_the_clean_result(load, write, whole, reread, people, name):
    path = write(people)
    clean, saved = load(path), write(SAVED[name](people, path.read_bytes()), name)
    for ours, theirs in zip(whole(load(saved).train), whole(clean.train), strict=True):
        assert_array_equal(ours, theirs)
    assert_array_equal(reread(clean, saved)[0], reread(clean, path)[0])


def test_arff_has_escapes_gaps_comments_and_sparse_rows(write):
    head = (
        "@relation r\n@attribute 'a b' numeric\n@attribute s string\n@attribute c{no,yes}\n@data\n"
    )
    rows = "1,'it\\'s, 5 %',yes % remark\n?,5%,?\n{0 2, 1 'x, y'}\n{2 yes}\n"
    assert cells_of(write(head + rows)) == {
        "a b": ["1", None, "2", "0"],
        "s": ["it's, 5 %", "5%", "x, y", "0"],
        "c": ["yes", None, "no", "yes"],
    }


def test_arff_labels_that_are_numbers_are_categories(load):
    labels = ",".join(map(str, range(0, 40, 5)))
    head = f"@relation r\n@attribute a {{1,2,3}}\n@attribute y {{{labels}}}\n@data\n"
    encoding = load(head + "".join(f"{n % 3 + 1},{n % 8 * 5}\n" for n in range(300))).encoding
    assert (encoding.task, encoding.columns[0].type) == ("classification", "category")


def test_json_keys_may_be_late_absent_or_nested(write):
    text = '{"a": 12345678901234567890123, "b": {"c": true}}\n{}\n{"a": "x", "z": "\\ud83d"}\n'
    assert cells_of(write(text)) == {
        "a": ["12345678901234567890123", None, "x"],
        "b.c": ["true", None, None],
        "z": [None, None, "?"],
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.zip", zipped({"a.csv": "a", "b.csv": "b"}), "'a.csv', 'b.csv'.*Unpack"),
        ("a.csv", zipped({"[Content_Types].xml": ""}), "Name a workbook"),
        ("a.json", "", "is empty"),
        ("a.json", "[1, 2]", "record 1 is not an object"),
        ("a.json", '[{"y": 1},\n{"y": }]', "line 2 is not valid JSON"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.jsonl", '{"y": 1}\n{"y": 2}\n{"y"\n', "line 3 is not valid JSON"),
        ("a.arff", "@relation r\n@attribute y real\n", "no @data"),
        ("a.arff", "@relation r\n@attribute y real\n@data\n1\n1,2\n", "line 5 has 2 cells"),
        ("a.arff", "@relation r\n@attribute y real\n@data\n{3 1}\n", "line 4 is not a sparse"),
        ("a.txt", "1 qid:3 1:0.5\n0 qid:3\n", "libsvm"),
    ],
    ids=lambda value: str(value)[:12] if isinstance(value, str) else "",
)
def test_a_broken_file_gets_its_cause(load, write, name, content, message):
    with pytest.raises(DataError, match=message):
        load(write(content, name))


def test_numbers_beside_times_are_not_libsvm(write):
    assert cells_of(write("1 3:45\n0 4:50\n"))["column_2"] == ["3:45", "4:50"]
