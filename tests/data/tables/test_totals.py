import numpy as np
import pytest

RNG = np.random.default_rng(0)
UNITS, SALES = RNG.integers(1, 50, 60), RNG.normal(50, 9, 60).round(1)
HEADER = "region,units,y\n"
ROWS = [f"{'East' if n < 30 else 'West'},{UNITS[n]},{SALES[n]}\n" for n in range(60)]
EAST, WEST = "".join(ROWS[:30]), "".join(ROWS[30:])
SUMS = f"{UNITS.sum()},{SALES.sum():.0f}\n"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("between", "after"),
    [
        ("", f",{SUMS}"),
        ("", f"合計,{SUMS}"),
        ("", f",{UNITS.sum()},{SALES.mean()}\n"),
        ("", f"Grand Total,{SUMS}Average,25,50\n,,\nSource: accounts,,\n"),
        ("", f"Mean,25,50\nTotal:,{SUMS}"),
        ("East Total,700,1500\n", f"West Total,700,1500\nGrand Total,{SUMS}"),
        ("Total East,700,1500\n", "Total West,700,1500\n"),
        ("Subtotal,700,1500\n", f"Subtotal,700,1500\n,{SUMS}"),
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
    assert any(note.startswith("Left out the") for note in report.notes)


def test_a_sum_is_found_past_the_first_batch(load, small_chunks):
    assert len(load(f"{HEADER}{EAST}{WEST},{SUMS}", validation=0).train) == 60


@pytest.mark.parametrize(
    "last", ["West,30,9000\n", "Average,30,50\n", "West Total,30,50\n", "Total,3,50\n" * 2]
)
def test_rows_that_only_resemble_totals_stay(load, last):
    assert len(load(HEADER + EAST + WEST + last, validation=0).train) == 60 + last.count("\n")
