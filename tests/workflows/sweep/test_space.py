import numpy as np
import pytest

from nncli.config.loading import load_config
from nncli.config.writing import to_yaml
from nncli.errors import ConfigError
from nncli.workflows.sweep.report import short_names
from nncli.workflows.sweep.space import Space

BASE = "data: {builtin: blobs}\nmodel:\n  layers: [{units: 8}]\n"
LR = "training.optimizer.lr"


@pytest.fixture
def space(write_config):
    def make(*vary, section="", settings=()):
        return Space(write_config(BASE + (section and f"sweep: {section}\n")), vary, settings)

    return make


def values(space):
    return [variant.values for variant in space.variants]


def test_a_grid_has_every_combination_with_typed_values(space):
    grid = space(f"{LR}=1e-3, 0.1", "model.init.weights=he,{type: normal, std: 0.5}")
    methods = ("he", {"type": "normal", "std": 0.5})
    assert values(grid) == [{LR: r, "model.init.weights": m} for r in (1e-3, 0.1) for m in methods]
    last = grid.variants[-1].config
    assert (last.training.optimizer.lr, last.model.init.weights.std) == (0.1, 0.5)
    assert grid.seeds == [0, 1, 2]


@pytest.mark.parametrize(("vary", "settings"), [([f"{LR}=0.5"], []), ([], [f"{LR}=0.5"])])
def test_a_key_survives_the_varying_of_its_section(space, vary, settings):
    grid = space(*vary, "training.optimizer=adam,sgd", settings=settings)
    optimizers = [variant.config.training.optimizer for variant in grid.variants]
    assert [(each.type, each.lr) for each in optimizers] == [("adam", 0.5), ("sgd", 0.5)]


def test_seeds_count_up_or_are_listed(space):
    assert space(settings=["seed=7", "sweep.seeds=2"]).seeds == [7, 8]
    assert space("seed=5,1").seeds == [5, 1]


def test_draws_follow_each_keys_scale_and_type(space):
    section = (
        f"{{samples: 150, vary: {{{LR}: {{min: 1e-5, max: 0.1}}, "
        "model.layers.0.units: {min: 2, max: 5}, model.layers.0.lr_scale: {min: 0, max: 1}, "
        "model.layers.0.activation: [relu, tanh]}}"
    )
    drawn = values(space(section=section))
    rates, units, scales, activations = zip(*(each.values() for each in drawn), strict=True)
    assert 1e-5 <= min(rates) < max(rates) <= 0.1
    assert np.quantile(np.log10(rates), [0.25, 0.5, 0.75]) == pytest.approx([-4, -3, -2], abs=0.4)
    assert (set(units), set(activations)) == ({2, 3, 4, 5}, {"relu", "tanh"})
    assert len(set(scales)) > 100
    assert np.mean(scales) == pytest.approx(0.5, abs=0.1)
    assert values(space(section=section, settings=["sweep.samples=5"])) == drawn[:5]


def test_vary_is_crossed_with_the_section_and_wins_over_it(space):
    section = f"{{samples: 3, vary: {{{LR}: {{min: 0.1, max: 0.2}}, training.epochs: [1, 2]}}}}"
    drawn = values(space("training.epochs=7,8", section=section))
    assert [each["training.epochs"] for each in drawn] == [7, 8] * 3
    assert len({each[LR] for each in drawn}) == 3


def test_a_path_in_the_section_is_relative_to_the_config(write_config, tmp_path):
    text = "data: {path: a.csv, target: y}\nsweep: {vary: {data.path: [a.csv, b.csv]}}\n"
    variants = Space(write_config(text, "inner/config.yaml")).variants
    assert variants[1].config.data.path == tmp_path / "inner" / "b.csv"


def test_the_section_survives_being_written_out(write_config, tmp_path):
    section = f"sweep: {{vary: {{{LR}: {{min: 1e-3, max: 1}}, training.epochs: [1, 2]}}}}\n"
    config = load_config(write_config(BASE + section))
    assert load_config(write_config(to_yaml(config, tmp_path), "again.yaml")) == config


@pytest.mark.parametrize(
    ("vary", "section", "words"),
    [
        (["training.epocs=1,2"], "", "Did you mean 'epochs'"),
        (["model.init.weights=he,xavir"], "", "Did you mean 'xavier'"),
        (["model.layers.3.units=4,8"], "", "entries 0 to 0"),
        (["lr=1,2"], "", f"Did you mean '{LR}'"),
        (["training.epochs"], "", "should be KEY=A,B"),
        (["training.epochs=1,,2"], "", "--vary training.epochs"),
        ([f"{LR}=0.1,1e-1"], "", "same value twice"),
        (["training.epochs=1", "training.epochs=2"], "", "given twice"),
        (["data.split_seed=1,2"], "", "share one split"),
        ([], "", "nothing to compare"),
        ([], "{samples: 1, vary: {model.init.weights: [he, he_normal, zero]}}", "'zeros'"),
        ([], f"{{vary: {{{LR}: {{min: 0, max: 1}}}}}}", "greater than 0"),
        ([], f"{{vary: {{{LR}: {{min: 2, max: 1}}}}}}", "`min` below its `max`"),
        ([], f"{{vary: {{{LR}: {{min: 1, mx: 2}}}}}}", "Did you mean 'max'"),
        ([], f"{{vary: {{{LR}: 0.1}}}}", "list of values, or a range"),
        ([f"{LR}=1,2"], "{seeds: 20000}", "40,000 trials, over the limit"),
    ],
)
def test_mistakes_are_named(space, vary, section, words):
    with pytest.raises(ConfigError) as refusal:
        space(*vary, section=section)
    assert words in str(refusal.value)
    assert "--set" not in str(refusal.value)


def test_short_names_stay_apart():
    keys = [LR, "training.optimizer.type", "model.layers.0.units", "model.layers.1.units"]
    assert short_names(keys) == ["lr", "optimizer", "layers.0.units", "layers.1.units"]
