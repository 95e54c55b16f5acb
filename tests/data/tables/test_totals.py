import numpy as np
import pytest

RNG = np.random.default_rng(0)
UNITS, SALES = RNG.integers(1, 50, 60), RNG.normal(50, 9, 60).round(1)
HEADER = "region,units,y\n"
ROWS = [f"{'East' if n < 30 else 'West'},{UNITS[n]},{SALES[n]}\n" for n in range(60)]
EAST, WEST = "".join(ROWS[:30]), "".join(ROWS[30:])
SUMS = f"{UNITS.sum()},{SALES.sum():.0f}\n"
EASTS, WESTS = (f"{UNITS[part].sum()},{SALES[part].sum():.1f}\n" for part in np.s_[:30, 30:])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("between", "after"),
    [
        ("", f",{SUMS}"),
        ("", f"合計,{SUMS}"),
        ("", f",{UNITS.sum()},{SALES.mean()}\n"),
        ("", f"Grand Total,{SUMS}Average,25,50\n,,\nSource: accounts,,\n"),
        ("", f"Mean,25,50\nTotal:,{SUMS}"),
        (f"East Total,{EASTS}", f"West Total,{WESTS}Grand Total,{SUMS}"),
        (f"Total East,{EASTS}", f"Total West,{WESTS}"),
        (f"Subtotal,{EASTS}", f"Subtotal,{WESTS},{SUMS}"),
        (HEADER, ""),
    ],
)
def test_a_report_reads_as_its_plain_rows(load, whole, between, after, stream):
    plain, report = (
        load(HEADER + text, validation=0, stream=stream)
        for text in (EAST + WEST, EAST + between + WEST + after)
    )
    assert report.encoding == plain.encoding
    assert len(report.train) == 60
    assert any(note.startswith("Left out") and "line" in note for note in report.notes)


def test_a_sum_is_found_past_the_first_batch(load, small_chunks):
    assert len(load(f"{HEADER}{EAST}{WEST},{SUMS}", validation=0).train) == 60


@pytest.mark.parametrize(
    "last", ["West,30,9000\n", "Average,30,50\n", "West Total,30,50\n", "Total,3,50\n"]
)
def test_rows_that_only_resemble_totals_stay(load, last):
    data = load(HEADER + EAST + WEST + last, validation=0, wild_targets="keep")
    assert len(data.train) == 60 + last.count("\n")


@pytest.mark.parametrize("seed", range(5))
def test_a_category_named_subtotal_is_data(load, seed):
    rng = np.random.default_rng(seed)
    table = {"kind": ["Item", "Tax", "Subtotal"] * 40, "units": rng.integers(1, 4, 120)}
    assert len(load(table | {"y": rng.integers(1, 5, 120)}, validation=0).train) == 120


def test_a_brand_named_total_counts_towards_the_total(load):
    last = f"Total,{UNITS.sum() + 900},{SALES.sum() + 800:.1f}\n"
    dataset = load(f"{HEADER}{EAST}Total,400,300\n{WEST}Total,500,500\n{last}", validation=0)
    assert len(dataset.train) == 62


def test_scored_files_lose_their_totals_and_say_so(load, reread, write):
    report = write(f"Sales,,\n{HEADER}{EAST},,\n{WEST}Total,{SUMS}", "report.csv")
    dataset = load(HEADER + "East,70,1.5\nWest,80,2.5\n" * 5, test=report)
    x, _, warnings = reread(dataset, report, labelled=True)
    assert len(x) == len(dataset.test) == 60
    for notes in (dataset.notes, warnings):
        for part in ("above the table", "1 empty row", "summary row of report.csv, in line 64"):
            assert any(part in note for note in notes)


def test_a_total_labelled_among_dates(load, reread):
    rows = [f"2024-0{1 + n % 9}-1{n % 7},{UNITS[n]},{SALES[n]}\n" for n in range(60)]
    dataset = load(text := f"day,units,y\n{''.join(rows)}Total,{SUMS}", validation=0)
    assert (len(dataset.train), len(reread(dataset, text)[0])) == (60, 61)


@pytest.mark.parametrize("items", [2, 5])
def test_subtotals_go_only_if_their_other_numbers_are_means_or_rates(load, items):
    rng = np.random.default_rng(0)
    units, y = rng.integers(30, 60, (40, items)), rng.normal(50, 9, (40, items))
    table = {"kind": [*["Item"] * items, "Subtotal"] * 40}
    table["units"] = np.c_[units, units.sum(axis=1)].ravel()
    for last, rows in (rng.normal(50, 9, 40), items + 1), (np.average(y, 1, units), items):
        assert len(load(table | {"y": np.c_[y, last].ravel()}, validation=0).train) == 40 * rows


@pytest.mark.parametrize("ones", [4, 30])
def test_one_count_that_happens_to_match_makes_no_total(load, ones):
    table = {"brand": ["BP", "Shell"] * 30 + ["Total"], "y": [*SALES, 70]}
    table["flag"] = [1] * ones + [0] * (60 - ones) + [ones]
    assert len(load(table, validation=0).train) == 61
