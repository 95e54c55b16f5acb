from pathlib import Path

import numpy as np
import pytest

from nncli.config.loading import load_config
from nncli.workflows.examples import example_names, example_text


@pytest.fixture
def sales(tmp_path):
    rng = np.random.default_rng(0)
    churn = rng.random(200) < 0.3
    rows = [
        f"c{n},{rng.normal(left):.3f},{'abc'[n % 3]},{'2024-03-01' * left},{left}"
        for n, left in enumerate(churn.tolist())
    ]
    path = tmp_path / "my sales.csv"
    path.write_text("\n".join(["id,spend,[bold]plan\x1b[2J,left: #on,no", *rows]))
    return path


def test_a_new_config_ignores_a_leak_and_trains(cli, sales):
    result = cli("new", sales, "--target", "NO", "--out", "sub/c.yaml")
    assert result.status == 0
    assert "[bold]plan\\x1b[2J" in result.out
    assert "whether it is blank" in Path("sub/c.yaml").read_text()
    data = load_config(Path("sub/c.yaml")).data
    assert (data.path, data.target, data.ignore, data.test) == (sales, ("no",), ("left: #on",), 0.2)
    trained = cli("train", "sub/c.yaml", "--set", "training.epochs=1", "--json").json
    assert trained["rows"] == {"train": 120, "validation": 40, "test": 40}


def test_json_lists_every_column(cli, sales):
    report = cli("new", sales, "--target", "no", "--json").json
    assert (report["rows"], report["task"]) == (200, "classification")
    roles = [column["role"] for column in report["columns"]]
    assert roles == ["left out", "feature", "feature", "ignored", "target"]


def test_nothing_is_replaced_unasked(cli, sales):
    Path("config.yaml").write_text("mine")
    assert cli("new", sales, "--target", "no").status == 2
    assert cli("new", sales, "--target", "no", "--out", sales, "--force").status == 2
    assert cli("new", sales, "--target", "nope", "--force").status == 2
    assert Path("config.yaml").read_text() == "mine"
    assert cli("new", sales, "--target", "no", "--force").status == 0


def test_a_doubt_is_settled_with_set(cli):
    Path("a.csv").write_text("day,y\n" + "".join(f"0{n}/02/2024,{n}.5\n" for n in range(1, 10)))
    assert "--set" in cli("new", "a.csv", "--target", "y").err
    assert cli("new", "a.csv", "--target", "y", "--set", "data.date_order=day_first").status == 0
    assert load_config(Path("config.yaml")).data.date_order == "day_first"


def test_several_targets_and_arrays(cli):
    Path("a.csv").write_text("a,y,z\n" + "".join(f"{n % 4},{n}.5,{n * n}\n" for n in range(10)))
    assert cli("new", "a.csv", "--target", "y,z").status == 0
    assert load_config(Path("config.yaml")).data.target == ("y", "z")
    np.savez("a.npz", x=np.arange(30.0), y=np.arange(30) % 2)
    assert cli("new", "a.npz", "--out", "b.yaml").status == 0
    assert cli("validate", "b.yaml").status == 0


def test_an_example_is_written_as_it_is(cli):
    assert cli("new", "--example", "xor").status == 0
    assert Path("config.yaml").read_text(encoding="utf-8") == example_text("xor")
    assert example_names()[0] in cli("new").err


def write_columns(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    Path("a.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("code", "other", "missing"),
    [(-200, 50, ("-200",)), (9999, 50, ("9999",)), (-200, -200, ()), (0, 50, ()), (500, 50, ())],
)
def test_a_sentinel_is_written_down(cli, code, other, missing):
    rng = np.random.default_rng(0)
    a = np.where(np.arange(300) % 10, rng.normal(30, 4, 300).round(1), code)
    write_columns(a=a, b=rng.normal(other, 9, 300).round(), y=rng.normal(size=300))
    report = cli("new", "a.csv", "--target", "y", "--json").json
    assert load_config(Path("config.yaml")).data.missing == missing
    assert report["columns"][0]["missing"] == 30 * len(missing)
    assert any(f"{code} as missing" in note for note in report["notes"]) == bool(missing)


def test_the_column_of_a_series_is_written_down(cli):
    write_columns(day=np.datetime64("2020-01-01") + np.arange(60), y=np.arange(60) % 7 / 3)
    assert "split is by time" in cli("new", "a.csv", "--target", "y").out
    assert load_config(Path("config.yaml")).data.time == "day"
