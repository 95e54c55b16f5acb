"""A sheet gives what the same cells give in a CSV."""

import zipfile

import pytest
import xlsxwriter
from numpy.testing import assert_array_equal
from table_cells import cells_of, lines_of, opened

from nncli.errors import DataError


@pytest.fixture
def xlsx(tmp_path):
    """Saves rows, lets `edit` add to the sheet, and replaces bytes in the XML."""

    def xlsx(rows, edit=None, replaced=(), **options):
        with xlsxwriter.Workbook(tmp_path / "plain.xlsx", options) as book:
            sheet = book.add_worksheet("Data")
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
            if edit:
                edit(book, sheet)
        with (
            zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
            zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive,
        ):
            for name in plain.namelist():
                content = plain.read(name)
                for old, new in replaced:
                    content = content.replace(old, new)
                archive.writestr(name, content)
        return tmp_path / "a.xlsx"

    return xlsx


@pytest.fixture
def ods(tmp_path):
    """Saves rows of cells, each given by its attributes."""

    def ods(rows):
        spaces = " ".join(
            f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
            for name in ("office", "table")
        )
        cells = ("".join(f"<table:table-cell {cell}/>" for cell in row) for row in rows)
        body = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
        with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest/>")
            archive.writestr(
                "content.xml",
                f"<office:document-content {spaces}><office:body><office:spreadsheet>"
                f'<table:table table:name="Data">{body}</table:table>'
                "</office:spreadsheet></office:body></office:document-content>",
            )
        return tmp_path / "a.ods"

    return ods


def typed(kind, value):
    return f'office:value-type="{kind}" office:{kind}-value="{value}"'


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize(
    ("shown", "texts"),
    [("[h]:mm:ss", ["36:00:00", "06:00:00", "24:00:00"]), ("h:mm", ["12:00", "6:00", "0:00"])],
)
def test_durations_and_times(xlsx, raw, date_1904, shown, texts):
    def edit(book, sheet):
        sheet.write_column(1, 0, [1.5, 0.25, 1], book.add_format({"num_format": shown}))

    path = xlsx([["a", "y"], [0, 0], [0, 1], [0, 0]], edit, date_1904=date_1904)
    assert_array_equal(raw(path), raw({"a": texts, "y": [0, 1, 0]}))


def test_ods_times_and_merged_cells(ods):
    merged = typed("string", "x") + ' table:number-rows-spanned="2"'
    times = [typed("time", value) for value in ("PT09H30M00S", "PT36H00M05S", "-PT01H30M00S")]
    rows = [
        [typed("string", "a"), typed("string", "y")],
        *zip(times, [merged, "", ""], strict=True),
    ]
    assert cells_of(ods(rows), "y") == {
        "a": ["09:30:00", "36:00:05", "-01:30:00"],
        "y": ["x", "x", None],
    }


def test_merged_cells_have_the_merged_value(xlsx):
    def edit(book, sheet):
        for cells, value in {
            **{"A1:D1": "A title", "A2:A3": "group", "B2:C2": "size", "D2:D3": "y"},
            **{"A4:A5": "p", "B6:C6": 7},
        }.items():
            sheet.merge_range(cells, value)

    rows = [[], [], ["", "wide", "high"], ["", 1, 2, 3], ["", 4, 5, 6], ["q", "", "", 9]]
    assert cells_of(xlsx(rows, edit), "y") == {
        "group": ["p", "p", "q"],
        "size wide": ["1", "4", "7"],
        "size high": ["2", "5", "7"],
        "y": ["3", "6", "9"],
    }


def test_a_pandas_multiindex_is_filled_in(tmp_path):
    pd = pytest.importorskip("pandas")
    index = pd.MultiIndex.from_product([["p", "q"], [1, 2, 3]], names=["a", "b"])
    pd.DataFrame({"y": range(6)}, index).to_excel(tmp_path / "a.xlsx", engine="xlsxwriter")
    assert cells_of(tmp_path / "a.xlsx", "y")["a"] == list("pppqqq")


@pytest.mark.parametrize("error", [b"#SPILL!", b"#ERROR!", b"#CALC!", b"#REF!"])
def test_error_cells_on_any_sheet_are_missing(xlsx, raw, error):
    def edit(book, sheet):
        sheet.write_formula("A3", "=B9", None, "#REF!")
        book.add_worksheet().write_formula("A1", "=B9", None, "#REF!")

    path = xlsx([["a", "y"], [1.5, 0], [0, 1], [2.5, 0]], edit, [(b"#REF!", error)])
    assert_array_equal(raw(path), raw({"a": [1.5, "", 2.5], "y": [0, 1, 0]}))


@pytest.mark.parametrize("stored", [b"<v>0</v>", b"<v></v>", b"<v/>", b""])
def test_formulas_with_no_stored_value_name_the_cause(xlsx, load, stored):
    rows = [["a", "twice", "y"], *([n + 0.5, f"=2*A{n + 2}", n % 2] for n in range(9))]
    path = xlsx(rows, replaced=[(b"</f><v>0</v>", b"</f>" + stored)])
    with pytest.raises(DataError, match="row 2: column 'twice' has a formula with no stored value"):
        load(path)
    assert load(path, ignore="twice").encoding.features == ("a",)


def test_computed_formulas_are_values(xlsx):
    def edit(book, sheet):
        sheet.write_formula("A2", "=1-1", None, 0)
        sheet.write_formula("A3", "=1+1", None, 2)

    assert cells_of(xlsx([["a", "y"], [0, 1], [0, 1]], edit), "a")["a"] == ["0", "2"]


@pytest.mark.parametrize(
    ("cell", "place"),
    [("XFD3", "column XFD"), ("A1048576", "row 1048576"), ("XFD1048576", "(row|column)")],
)
def test_a_far_cell_is_refused_before_the_sheet_is_laid_out(xlsx, cell, place):
    rows = [["a", "y"], *([n, n] for n in range(50))]
    with pytest.raises(DataError, match=f"stray cell in {place}"):
        opened(xlsx(rows, lambda book, sheet: sheet.write(cell, "x")))
    path = xlsx(rows, lambda book, sheet: sheet.write_blank(cell, "", book.add_format({"bold": 1})))
    assert len(cells_of(path)["y"]) == 50
    path = xlsx(rows, lambda book, sheet: book.add_worksheet().write_row(cell, ["x"]))
    assert len(cells_of(path, sheet="Data")["y"]) == 50


def test_a_far_cell_in_ods(ods):
    far = ['table:number-columns-repeated="16000"', typed("string", "x")]
    with pytest.raises(DataError, match="stray cell in column"):
        opened(ods([[typed("string", "a")]] * 50 + [far]))


def test_rows_are_counted_as_the_sheet_counts_them(xlsx):
    path = xlsx([[], ["a", "y"], ["x", "z"], ["a", "y"], [1, 2], [], [3, 4], [" "]])
    assert lines_of(opened(path, "y", skip_rows=3)) == [5, 6, 7]


def test_a_broken_workbook_gets_its_cause(xlsx):
    with pytest.raises(DataError, match="Cannot read"):
        opened(xlsx([["a"]], replaced=[(b"</sheets>", b"")]))


def test_the_spans_that_pandas_writes_to_ods(ods):
    """They count from the sheet's corner, and so are 0 or too long."""

    def cell(text, rows=1, columns=1):
        spans = f'table:number-rows-spanned="{rows}" table:number-columns-spanned="{columns}"'
        return f'{spans} office:value-type="string" office:string-value="{text}"'

    rows = [[cell("g"), cell("y")], [cell("A", 2, 0), cell(1)], ["", cell(2)]]
    rows += [[cell("B", 4, 0), cell(3)], ["", cell(4)], [cell("C"), cell(5)]]
    assert cells_of(ods(rows))["g"] == list("AABBC")
