"""Targets that are never negative, skewed or wild, and the losses for them."""

import numpy as np
import polars as pl
import pytest

import nncli
from nncli.data.config import DataConfig
from nncli.data.encoding.schema import Column
from nncli.data.source import FeatureSchema, Records, Source, TargetSchema
from nncli.data.targets import find_wild

pytestmark = pytest.mark.filterwarnings("ignore:Some values lie far outside")
QUICK = {"model": {"ensemble": 1}, "training": {"epochs": 12, "watch": False}}


def features(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(dict(zip("abc", rng.normal(size=(3, rows)), strict=True))), rng


@pytest.fixture
def train(cli, write_config, tmp_path):
    def run(table, target="y", data=(), model=(), out="run"):
        table.write_csv(tmp_path / "rows.csv")
        config = QUICK | {"data": {"path": "rows.csv", "target": target, **dict(data)}}
        config["model"] = config["model"] | dict(model)
        return cli("train", write_config(config), "--out", out, "--json")

    return run


def exported(cli, table):
    runtime = pytest.importorskip("onnxruntime")
    assert cli("export", "run", "--out", "model.onnx").status == 0
    inputs = {name: table[name].to_numpy() for name in "abc"}
    return runtime.InferenceSession("model.onnx").run(["prediction"], inputs)[0]


def test_each_target_that_is_never_negative_gets_no_negative_prediction(cli, train):
    x, _ = features()
    table = x.with_columns(y=(pl.col("a") + 1).clip(0), signed=pl.col("b"))
    assert train(table, ["y", "signed"]).status == 0
    new = features(seed=1)[0] * 3
    predicted = nncli.load("run").predict(new)
    assert predicted[:, 0].min() == 0
    assert predicted[:, 1].min() < -1
    np.testing.assert_allclose(exported(cli, new), predicted, atol=1e-4)


def test_a_skewed_target_keeps_its_mean_and_does_not_explode(cli, train, tmp_path):
    x, rng = features(1500)
    mean = 100 * np.exp(x["a"] + x["b"] / 2 + x["c"] / 2).to_numpy()
    y = mean * rng.gamma(4, 1 / 4, len(x))
    report = train(x.with_columns(y=y)).json
    assert report["outcome"]["learnt"] and not report["caveats"]
    assert report["verdict"] == "healthy"
    run = nncli.load("run")
    assert run.predict(x).mean() == pytest.approx(y.mean(), rel=0.08)
    assert np.median(np.abs(run.predict(x) / mean - 1)) < 0.15
    unusual = x * 1000
    assert 0 < run.predict(unusual).min() < run.predict(unusual).max() <= 2 * y.max()
    np.testing.assert_allclose(exported(cli, unusual), run.predict(unusual), rtol=1e-3)
    assert cli("train", "run/config.yaml", "--out", "again").status == 0
    np.testing.assert_array_equal(nncli.load("again").predict(unusual), run.predict(unusual))


@pytest.mark.parametrize("loss", [{}, {"loss": "tweedie"}])
def test_predicted_claims_add_up_to_the_real_ones(cli, train, loss):
    x, rng = features()
    claims = np.exp(x["a"].to_numpy()) * rng.lognormal(6, 1.5, 600) * (rng.random(600) < 0.3)
    table = x.with_columns(y=claims, w=rng.integers(1, 4, 600))
    train(table, data={"weight": "w"}, model=loss | {"ensemble": 2})
    assert (
        cli("train", "run/config.yaml", "--set", "training.refit=true", "--out", "all").status == 0
    )
    total = nncli.load("all").predict(x) @ table["w"].to_numpy()
    assert total == pytest.approx(claims @ table["w"].to_numpy(), rel=1e-3)


@pytest.mark.parametrize(
    ("wild", "data"),
    [
        (99999, {}),
        (-99999, {"stream": True, "test": 0.2}),
        (99999, {"validation": "rows-2.csv"}),
    ],
)
def test_a_wild_target_is_left_out_and_reported(cli, train, wild, data):
    tables = [
        features(seed=seed)[0].with_columns(y=10 + pl.col("a") + pl.col("b")) for seed in (0, 1)
    ]
    tables["validation" in data][7, "y"] = wild
    tables[1].write_csv("rows-2.csv")
    report = train(tables[0], data=data).json
    assert report["outcome"]["learnt"]
    assert min(part["r2"] for part in report["metrics"].values()) > 0.95
    assert f"'{wild}'" in report["caveats"][0]
    again = cli("evaluate", "run", "--json").json
    assert again["metrics"] == pytest.approx(report["metrics"][again["part"]])
    assert again["caveats"] == report["caveats"]


def test_a_wild_target_can_be_kept(train):
    table = features()[0].with_columns(y=10 + pl.col("a") + pl.col("b"))
    table[7, "y"] = 99999
    assert sum(train(table, data={"wild_targets": "keep"}).json["rows"].values()) == 600


def wild_rows(y, x=None, kind="number"):
    x = np.zeros(len(y)) if x is None else x
    records = Records(x[:, None], y=np.asarray(y, float)[:, None])
    columns = FeatureSchema(columns=(Column(name="x", type=kind),))
    target = TargetSchema("regression", ("y",))
    found = find_wild(Source(DataConfig(path="rows"), columns, target, records))
    return sorted(found.by_role.get("path", []))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.lognormal(0, 2.5, n),
        lambda rng, n: rng.pareto(1.1, n),
        lambda rng, n: rng.standard_cauchy(n),
        lambda rng, n: rng.lognormal(7, 1.5, n) * (rng.random(n) < 0.03),
        lambda rng, n: rng.negative_binomial(0.05, 0.05, n),
        lambda rng, n: 1000.0 * (np.arange(n) < 3),
        lambda rng, n: rng.normal(10, 1, n) + 100 * (np.arange(n) < 5),
    ],
)
def test_heavy_tails_and_rare_cases_are_not_wild(draw):
    rng = np.random.default_rng(0)
    assert sum(bool(wild_rows(draw(rng, rows))) for rows in (50, 600, 3000) * 50) <= 1


def test_wild_values_do_not_hide_each_other():
    y = np.random.default_rng(0).normal(10, 2, 600)
    y[[3, 50, 51, 599]] = 99999, 99999, -9999, 1e30
    assert wild_rows(y) == [3, 50, 51, 599]


@pytest.mark.parametrize("count", [1, 5, 30, 250])
def test_codes_for_a_missing_target_are_wild_in_any_number(count):
    rng = np.random.default_rng(0)

    def found(code, rest):
        return wild_rows(np.r_[np.full(count, code), rest])

    for code in (-999, -9999.9, 9999, 99999):
        assert found(code, rng.normal(20, 10, 600)) == list(range(count))
    assert found(-99, rng.lognormal(12, 1, 600)) == list(range(count))
    assert not found(9999, rng.lognormal(7, 1, 600))
    assert not found(-99, rng.normal(0, 20, 600))
    assert not found(-99, np.zeros(600))


def test_spikes_that_a_column_explains_are_not_wild():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=600), rng.normal(10, 1, 600)
    spikes = sorted(np.argsort(x)[-4:])
    y[spikes] = rng.normal(2000, 100, 4)
    assert wild_rows(y, x) == wild_rows(y, 1.0 * (x > 2)) == []
    assert wild_rows(y, rng.permutation(x)) == wild_rows(y, x, "date") == spikes
    y[spikes] = 99999
    assert wild_rows(y, x) == spikes


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_any_network_learns_the_mean_of_counts(train, loss):
    x, rng = features(1500)
    y = rng.poisson(0.5 * np.exp(x["a"].to_numpy()))
    report = train(x.with_columns(y=y), model={"layers": [16], "loss": loss}).json
    assert (report["verdict"], report["outcome"]["learnt"]) == ("healthy", True)
    assert nncli.load("run").predict(x).mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.parametrize("layers", [{}, {"layers": [32]}])
def test_a_quantile_model_is_judged_as_one(cli, train, layers):
    metrics = pytest.importorskip("sklearn.metrics")
    x, rng = features(1500)
    y = np.exp(x["a"].to_numpy() / 2) * rng.normal(size=len(x))  # its mean is always 0
    model = {"loss": {"type": "quantile", "quantile": 0.9}, **layers}
    report = train(x.with_columns(y=y), model=model).json
    assert report["metrics"]["validation"]["r2"] < 0
    assert (report["verdict"], report["outcome"]["learnt"]) == ("healthy", True)
    assert report["metrics"]["train"]["coverage"] == pytest.approx(0.9, abs=0.03)
    assert report["baseline"]["train"]["coverage"] == pytest.approx(0.9, abs=0.002)
    new = features(seed=1)[0].with_columns(y=y[:600])
    run = nncli.load("run")
    expected = metrics.mean_pinball_loss(new["y"], run.predict(new), alpha=0.9)
    assert run.evaluate(new)["metrics"]["pinball"] == pytest.approx(expected, rel=1e-5)
    assert "quantile" in cli("evaluate", "run").out


def test_a_quantiles_scores_can_be_required_and_watched(cli, train):
    x, rng = features()
    table = x.with_columns(y=pl.col("a") + rng.normal(size=len(x)))
    train(table, model={"loss": {"type": "quantile", "quantile": 0.9}})
    watching = ("--set", "training.early_stopping.metric=pinball", "--out", "watched", "--json")
    report = cli("train", "run/config.yaml", "--require", "coverage>0.8", *watching).json
    assert report["requirements"][0]["passed"]
    least = min(epoch["validation_pinball"] for epoch in nncli.load("watched").history())
    assert report["metrics"]["validation"]["pinball"] == pytest.approx(least, rel=1e-4)
    statuses = [cli("evaluate", "run", "--require", f"pinball<{n}").status for n in (2, 0.01)]
    assert statuses == [0, 1]
    train(table, out="mean")
    assert "has no coverage" in cli("evaluate", "mean", "--require", "coverage>0.8").err


def test_a_quantile_of_noise_is_not_learnt(train):
    x, rng = features()
    model = {"loss": {"type": "quantile", "quantile": 0.9}}
    report = train(x.with_columns(y=rng.normal(size=len(x))), model=model).json
    assert not report["outcome"]["learnt"]


@pytest.mark.parametrize(
    ("y", "model", "words"),
    [
        (pl.col("a"), {"loss": "poisson"}, "negative targets, and 'y' has some"),
        (pl.col("a").abs(), {"loss": "tweedie", "output": {"activation": "none"}}, "Use exp"),
        (pl.col("a").abs(), {"loss": {"type": "tweedie", "power": 2}}, "less than 2"),
    ],
)
def test_a_loss_refuses_what_it_cannot_take(train, y, model, words):
    result = train(features(60)[0].with_columns(y=y), model=model)
    assert result.status == 2
    assert words in " ".join(result.err.split())


def test_a_loss_for_numbers_refuses_classes(train):
    table = features(60)[0].with_columns(y=pl.col("a") > 0)
    result = train(table, data={"task": "classification"}, model={"loss": "quantile"})
    assert (result.status, "predicts numbers" in result.err) == (2, True)


def test_a_network_takes_these_losses_and_is_saved_as_it_predicts(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 2))
    network = nncli.Network([nncli.InputLayer(2), nncli.OutputLayer(1, lossfn="poisson")])
    network.fit(x, np.exp(x[:, 0]), epochs=100, lr=0.05)
    np.testing.assert_allclose(network.predict([[9, 0]]).ravel(), np.exp(9), rtol=0.05)
    network.save(tmp_path / "model.safetensors")
    saved = nncli.load(tmp_path / "model.safetensors").predict([[9, 0]])
    np.testing.assert_allclose(saved.ravel(), network.predict([[9, 0]]).ravel(), rtol=1e-5)
