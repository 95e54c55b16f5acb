"""Only the score named `train` counts rows that the model, or its base, trained on."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from safetensors import safe_open

import nncli
from nncli.errors import DataError

ROWS, FEATURES = 200, 12
MEMORISING = {
    "model": {"layers": [96]},
    "training": {"epochs": 60, "optimizer": {"lr": 0.02}, "early_stopping": False},
}


def noise(rows, seed, start=0):
    rng = np.random.default_rng(seed)
    columns = {f"f{n}": rng.normal(size=rows) for n in range(FEATURES)}
    labels = {"shop": rng.choice(["a", "b"], rows), "y": rng.choice(list("pqrs"), rows)}
    return pl.DataFrame({"id": np.arange(rows) + start, **columns, **labels})


@pytest.fixture
def train(cli, write_config):
    """Trains on `table`, and gives the result of the command."""

    def train(table, out="run", model=None, seed=0, epochs=2, **data):
        table.write_csv(f"{out}.csv")
        config = {
            "seed": seed,
            "data": {"path": f"{out}.csv", "target": "y", "test": 0.25} | data,
            "model": model or {"layers": [4]},
            "training": {"epochs": epochs},
        }
        return cli("train", write_config(config, f"{out}.yaml"), "--out", out, "--json")

    return train


def test_a_network_that_memorises_scores_as_chance_on_its_sorted_file(cli, write_config):
    table = noise(ROWS, 0)
    table.write_csv("rows.csv")
    data = {"path": "rows.csv", "target": "y", "validation": 0, "test": 0.4}
    trained = cli("train", write_config({"data": data} | MEMORISING), "--out", "run", "--json").json
    assert trained["metrics"]["train"]["accuracy"] == 1
    table.sort("f3").write_csv("sorted.csv")
    result = cli("evaluate", "run", "sorted.csv", "--json", "--require", "accuracy>0.45")
    assert result.status == 1 and result.json["rows"] == 80
    assert result.json["metrics"] == pytest.approx(trained["metrics"]["test"])
    caveat = "Left out 120 of the 200 rows, which the model trained on."
    assert result.json["caveats"] == [caveat] and caveat in result.err
    with pytest.warns(UserWarning, match=caveat):
        assert nncli.load("run").evaluate(table.to_dict(as_series=False))["rows"] == 80


@pytest.fixture(scope="module")
def all_trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    noise(ROWS, 0).write_csv(folder / "rows.csv")
    data = {"path": folder / "rows.csv", "target": "y", "validation": 0}
    config = {"data": data, "model": {"layers": [4]}, "training": {"epochs": 0}}
    return nncli.train(config, folder / "run")


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.integers(0, ROWS - 1), max_size=30),
    st.integers(1, 30),
    st.sampled_from(["frame", "float32", "csv", "parquet"]),
)
def test_any_mix_of_old_and_new_rows_scores_as_the_new_alone(all_trained, tmp_path, old, new, form):
    fresh = noise(new, 1)
    mixed = pl.concat([noise(ROWS, 0)[old], fresh]).sample(fraction=1, shuffle=True, seed=0)
    mixed = mixed.select(reversed(mixed.columns)).drop("id")
    rows = mixed.cast({pl.Float64: pl.Float32}) if form == "float32" else mixed
    if form in ("csv", "parquet"):
        getattr(mixed, f"write_{form}")(rows := tmp_path / f"rows.{form}")
    found, expected = all_trained.evaluate(rows), all_trained.evaluate(fresh)
    assert found["rows"] == new and bool(found["caveats"]) == bool(old)
    assert found["metrics"]["loss"] == pytest.approx(expected["metrics"]["loss"], rel=1e-4)


def test_nothing_but_trained_rows_is_refused(all_trained):
    with pytest.raises(DataError, match="trained on all 5 of these rows"):
        all_trained.evaluate(noise(ROWS, 0).head(5))


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("stream", [False, True])
def test_rows_of_arrays_are_recognised(cli, dtype, stream):
    rng = np.random.default_rng(0)
    x, y = rng.integers(256, size=(90, 4, 4)).astype(dtype), rng.integers(3, size=90)
    np.save("x.npy", x[:60])
    np.save("y.npy", y[:60])
    data = {"path": "x.npy", "validation": 0, "stream": stream}
    run = nncli.train({"data": data, "model": {"layers": []}, "training": {"epochs": 0}})
    with pytest.warns(UserWarning, match="Left out 20 of the 50"):
        assert run.evaluate(x[40:].astype(float), y[40:])["rows"] == 30


@pytest.mark.parametrize("levels", [2, 4, 8, 16])
def test_rows_that_repeat_by_chance_are_scored(cli, train, levels):
    def table(seed):
        values = np.random.default_rng(seed).integers(levels, size=(3, 600))
        return pl.DataFrame(values.T, ["a", "b", "c"]).with_columns(y=(values[0] > values[1]))

    train(table(0))
    for seed in (1, 2, 3):
        table(seed).head(500).write_csv("new.csv")
        report = cli("evaluate", "run", "new.csv", "--json").json
        assert (report["rows"], report["caveats"]) == (500, [])
    if levels == 16:
        table(0).sort("a").write_csv("sorted.csv")
        assert cli("evaluate", "run", "sorted.csv", "--json").json["rows"] < 300


def test_an_ensemble_has_trained_on_its_validation_rows(cli, train):
    train(noise(ROWS, 0), model={"layers": [4], "ensemble": 2})
    noise(ROWS, 0).reverse().write_csv("reversed.csv")
    assert cli("evaluate", "run", "reversed.csv", "--json").json["rows"] == 50


@pytest.mark.parametrize("stream", [False, True])
def test_a_test_file_loses_the_rows_of_the_training_file(cli, train, stream):
    pl.concat([noise(ROWS, 0).head(30), noise(20, 1, ROWS)]).write_csv("test.csv")
    result = train(noise(ROWS, 0), test="test.csv", stream=stream)
    assert result.json["rows"]["test"] == 20 and "Left out 30 of the 50 test rows" in result.err
    again = cli("evaluate", "run", "--json").json
    assert (again["rows"], again["caveats"]) == (20, result.json["caveats"])
    refused = train(noise(ROWS, 0), "other", test="other.csv")
    assert refused.status == 2 and "none is left" in refused.err and not Path("other").exists()


@pytest.mark.parametrize("target", ["y", "f0"])
def test_fine_tuning_scores_only_rows_that_no_base_trained_on(cli, train, target):
    first, longer = noise(ROWS, 0), pl.concat([noise(ROWS, 0), noise(100, 1, ROWS)])
    labelled = longer.with_columns(y=pl.col(target)).rename({"y": f"{target}!"})
    train(first, "first", validation=0, test=0)
    tuned = {"weights_from": "first"}
    report = train(labelled, "second", tuned, seed=1, target=f"{target}!").json
    held_out = report["rows"]["validation"] + report["rows"]["test"]
    assert 25 < held_out < 65 and sum("Left out" in text for text in report["caveats"]) == 2
    shutil.rmtree("first")
    assert cli("evaluate", "second", "--json").json["rows"] == report["rows"]["test"]
    labelled.reverse().write_csv("all.csv")
    assert cli("evaluate", "second", "all.csv", "--json").json["rows"] == held_out
    again = train(labelled.head(ROWS), "third", {"weights_from": "second"}, target=f"{target}!")
    assert again.status == 2 and "none is left" in again.err


def test_a_model_file_holds_no_trace_of_the_rows_and_says_that_it_cannot_tell(cli, train):
    sizes = []
    for out, table in {"few": noise(500, 0), "run": noise(2000, 0)}.items():
        train(table, out)
        with safe_open(f"{out}/model.safetensors", "numpy") as file:
            header, tensors = file.metadata()["nncli"], len(file.keys())
        numbers = []
        json.loads(header, parse_float=lambda text, found=numbers: found.append(float(text)))
        cells = table.select("^f.*$").to_numpy()
        assert tensors == 4 and not np.isin(numbers, [cells, np.float32(cells)]).any()
        sizes.append(len(header))
    assert sizes[1] - sizes[0] < 750  # half a byte for each further row
    shutil.copy("run/model.safetensors", "bare.safetensors")
    noise(50, 1).write_csv("new.csv")
    for model in ("run", "run/model.safetensors"):
        assert cli("evaluate", model, "new.csv", "--json").json["caveats"] == []
    assert "may count rows" in cli("evaluate", "bare.safetensors", "new.csv").err
    tuned = train(noise(50, 1), "tuned", {"weights_from": "bare.safetensors"})
    assert "may count rows" in tuned.err and "may count rows" in cli("evaluate", "tuned").err


@pytest.mark.parametrize(("old", "new"), [("seed: 0", "seed: 7"), ("test: 0.25", "test: 0.7")])
def test_an_edited_config_does_not_move_the_split(cli, train, old, new):
    trained, config = train(noise(ROWS, 0)).json, Path("run/config.yaml")
    assert old in config.read_text()
    config.write_text(config.read_text().replace(old, new))
    assert cli("evaluate", "run", "--json").json["metrics"] == trained["metrics"]["test"]


def test_leaks_and_notes_reach_every_interface(cli, train):
    table = noise(ROWS, 0).with_columns(copy=pl.col("y"))
    table[3, "y"] = None
    result = train(table)
    lacking = next(note for note in result.json["notes"] if "Left out 1 row" in note)
    assert result.json["notes"] == json.loads(Path("run/run.json").read_text())["notes"]
    with pytest.warns(UserWarning, match="too good to be true"):
        assert nncli.train("run.yaml", "run", resume=True).notes == result.json["notes"]
    assert lacking in nncli.inspect_init("run.yaml")["notes"]
    for command in ("evaluate run", "inspect-init run.yaml", "find-lr run.yaml --steps 30"):
        said = cli(*command.split(), "--json")
        assert lacking in said.json["notes"] and lacking in said.err
    shutil.copy("run/model.safetensors", "bare.safetensors")
    noise(50, 1).with_columns(copy=pl.col("y")).write_csv("new.csv")
    for arguments in (["run"], ["run", "new.csv"], ["bare.safetensors", "new.csv"]):
        scored = cli("evaluate", *arguments, "--json")
        assert scored.json["leaks"] == result.json["leaks"] != []
        assert "too good to be true" in scored.err
    with pytest.warns(UserWarning, match="too good to be true"):
        nncli.load("run").evaluate()
