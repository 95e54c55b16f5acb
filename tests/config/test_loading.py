import contextlib
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from nncli.config.loading import config_from, load_config, parse_config
from nncli.config.writing import to_yaml
from nncli.errors import ConfigError
from nncli.experiment.loading import load_experiment

BASE = "data: {builtin: blobs}\n"


def parsed(text, *overrides):
    return parse_config(text, "c.yaml", Path("/project"), overrides)


def refusal(text, *overrides):
    with pytest.raises(ConfigError) as caught:
        load_experiment(parsed(text, *overrides))
    return str(caught.value)


def test_exponents_are_numbers():
    assert parsed("training: {optimizer: {lr: 1e-3}}").training.optimizer.lr == 0.001


@pytest.mark.parametrize("name", ["no", "2020", "010", "1e3", "1.50", "2020-01-01", "1:30", "True"])
def test_column_names_stay_as_typed(name):
    config = parsed(f"data:\n  path: a.csv\n  target: {name}\n  ignore: [on, 010]")
    assert config.data.target == (name,) and config.data.ignore == ("on", "010")
    assert parsed(to_yaml(config, Path("/project"))).data == config.data


def test_a_key_given_twice_names_both_lines():
    message = refusal("training:\n  epochs: 1\n  shuffle: no\n  epochs: 2")
    assert message == "c.yaml:4: training.epochs: given twice, on lines 2 and 4. Remove one."


def test_all_typos_come_at_once_with_line_path_and_nearest_name():
    text = """model:
  layers:
    - units: 4
      activaton: relu
    - {units: 4, weights: xavir}
trainig: {}"""
    assert sorted(refusal(text).splitlines()) == [
        "c.yaml:4: model.layers.0.activaton: unknown key. Did you mean 'activation'?",
        "c.yaml:5: model.layers.1.weights: unknown name 'xavir'. Did you mean 'xavier'?",
        "c.yaml:6: trainig: unknown key. Did you mean 'training'?",
    ]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (
            "training.optimizer.lr=true",
            "training.optimizer.lr: should be a number or 'auto', not 'true'.",
        ),
        ("training.optimizer.lr=.nan", "not '.nan'"),
        ("training.optimizer.lr=inf", "finite"),
        ("training.optimizer.lr=0", "greater than 0"),
        ("model.layers=[{units: 0}]", "model.layers.0.units: should be greater than or equal to 1"),
        (
            "model.layers=[{units: 2.5}]",
            "model.layers.0.units: should be a whole number, not '2.5'.",
        ),
        ("model.layers=[{activation: relu}]", "model.layers.0.units: is missing"),
        ("model.layers=[[1]]", "model.layers.0: should be a name, or a mapping"),
        ("model.layers=[{units: 4, rate: 0.1}]", "model.layers.0.rate: unknown key"),
        ("model.layers.3.units=4", "model.layers has entries 0 to 0"),
        ("model.input=0", "model.input: should be greater"),
        ("training.early_stopping.metric=acuracy", "Did you mean 'accuracy'?"),
        ("training.optimizer={type: sgd, nesterov: true}", "needs a momentum"),
        ("training.epochs", "should be KEY=VALUE"),
        ("training.epochs=[1", "not valid YAML"),
        ("model.output={units: 1, activation: softmax}", "softmax over `units: 1`"),
        (
            "model={layers: [], loss: crossentropy, output: {activation: relu}}",
            "needs a softmax output, but model.output.activation is relu",
        ),
        ("model.output.units=4", "is 4, but the data has 3 classes"),
        ("model.input=9", "is 9, but the data has 8 inputs"),
    ],
)
def test_bad_values_are_refused_in_one_line(setting, message):
    found = refusal(BASE + "model: {layers: [{units: 4}]}", setting)
    assert message in found and "\n" not in found


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("{layers: [], loss: crossentropy}", "but the task is regression"),
        ("{layers: [], output: {activation: sigmoid}}", "from 0 to 1, but the targets run from"),
    ],
)
def test_an_output_that_cannot_reach_the_targets_is_refused(model, message):
    assert message in refusal(f"data: {{builtin: regression}}\nmodel: {model}")


def test_method_names_ignore_case_and_a_bare_name_has_the_defaults():
    config = parsed("model: {loss: MSE}\ntraining: {optimizer: SGD, batch_size: Full}")
    assert config == parsed(
        "model: {loss: {type: mse}}\ntraining: {optimizer: {type: sgd}, batch_size: full}"
    )


def test_set_reaches_into_lists_shorthands_and_aliases():
    config = parsed(
        "model: {input: 8, layers: [&a {units: 4}, *a, {<<: *a, activation: tanh}]}\n"
        "training: {optimizer: sgd, early_stopping: false}",
        "model.layers.1.units=64",
        "model.input.activation=tanh",
        "training.optimizer.momentum=0.9",
        "training.early_stopping.patience=3",
    )
    assert [layer.units for layer in config.model.layers] == [4, 64, 4]
    assert (config.model.input.units, config.model.input.activation.type) == (8, "tanh")
    assert (config.training.optimizer.type, config.training.optimizer.momentum) == ("sgd", 0.9)
    assert config.training.early_stopping.patience == 3


def test_paths_start_from_the_file_but_from_the_working_directory_when_set():
    data = parsed(
        "data: {path: a.csv, test: b.csv}", "data.validation=c.csv", "data.test=d.csv"
    ).data
    assert (data.path, data.validation) == (Path("/project/a.csv").resolve(), Path.cwd() / "c.csv")
    assert data.test == Path.cwd() / "d.csv"


def test_a_mapping_is_as_strict_as_a_file():
    with pytest.raises(ConfigError, match="lr: should be a number"):
        config_from({"training": {"optimizer": {"lr": True}}})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
def test_any_editor_may_save_it(tmp_path, encoding):
    text = (
        "# °C\r\ndata:\r\n\xa0 path:\xa0a.csv\r\n  target: Größe\r\ntraining:\r\n  # epochs: 3\r\n"
    )
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
    assert load_config(tmp_path / "c.yaml").data.target == ("Größe",)


BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2", "is not a config"),
        ("model:\n\tinput: 3", "c.yaml:2: not valid YAML"),
        ("seed: 1\n---\nseed: 2", "a second document"),
        ("seed: !!python/object/apply:os.getpid []", "Remove the `!` tag"),
        ("seed: &a [*a]", "names no finished &anchor"),
        ("seed: " + "[" * 100_000, "deeper than the limit of 40"),
        (BOMB, "limit of 500,000 values"),
        (
            BASE + "model: {layers: [{units: 1, repeat: 1000000}]}",
            "1,000,000 layers are over the limit of 50,000",
        ),
        (
            BASE + "model: {layers: [{type: residual, repeat: 999,"
            " layers: [{units: 8, repeat: 999}]}]}",
            "999,000 layers",
        ),
        (
            BASE + "model: {layers: [{units: 1000000, repeat: 2}]}",
            "TB of memory, over this machine's limit of",
        ),
    ],
    ids=range(11),
)
def test_what_is_no_config_or_too_large_is_refused(text, message):
    assert message in refusal(text)


def test_a_huge_file_is_refused_unread(tmp_path):
    (tmp_path / "c.yaml").write_text("#" * 5_000_000)
    with pytest.raises(ConfigError, match=r"5\.0 MB, over the limit of 4\.0 MB"):
        load_config(tmp_path / "c.yaml")


def test_ten_thousand_layers_fit_even_written_out():
    layer = "    - {units: 4, activation: tanh, weights: {type: normal, std: 0.5}, biases: zeros}\n"
    experiment = load_experiment(parsed(BASE + "model:\n  layers:\n" + layer * 10_000))
    assert sum(layer.repeat for layer in experiment.config.model.layers) == 10_000


def test_a_resolved_config_resolves_to_itself(configs):
    for name in ("classifier", "regression", "autoencoder"):
        resolved = load_experiment(load_config(configs / f"{name}.yaml")).config
        assert (
            load_experiment(parsed(to_yaml(resolved, Path("/project")))).config.plain()
            == resolved.plain()
        )


WORDS = st.sampled_from(
    [
        "seed",
        "data",
        "model",
        "training",
        "layers",
        "input",
        "output",
        "init",
        "units",
        "type",
        "repeat",
        "residual",
        "dropout",
        "weights",
        "optimizer",
        "lr",
        "path",
        "builtin",
        "blobs",
        "test",
        "auto",
        "full",
        "early_stopping",
        "class_weights",
        "<<",
        "0",
        "1",
        "-1",
        "1e400",
        "0.5",
        "true",
        "null",
        "~x",
        "\x00",
    ]
)
VALUES = st.recursive(
    WORDS | st.none() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
KEYS = st.lists(WORDS, min_size=1, max_size=4).map(".".join) | st.sampled_from(
    ["model.layers.0", "model.layers.0.weights", "data.path", "data.test", "training.class_weights"]
)


@settings(max_examples=400)
@given(KEYS, VALUES)
def test_any_value_anywhere_gives_a_config_or_a_clear_error(key, value):
    with contextlib.suppress(ConfigError):
        config = parsed(BASE + "model: {layers: [{units: 4}]}", f"{key}={yaml.safe_dump(value)}")
        assert parsed(to_yaml(config, Path("/project"))).plain() == config.plain()


@settings(max_examples=300)
@given(
    st.integers(0, 450),
    st.integers(0, 10),
    st.binary(max_size=3) | st.sampled_from(b"[{&*!:-'\"\t\n").map(lambda b: bytes([b])),
)
def test_any_edit_of_a_file_gives_a_config_or_a_clear_error(tmp_path_factory, start, length, patch):
    raw = (Path(__file__).parents[2] / "configs" / "classifier.yaml").read_bytes()
    path = tmp_path_factory.getbasetemp() / "edited.yaml"
    path.write_bytes(raw[:start] + patch + raw[start + length :])
    try:
        assert load_config(path).seed == 0
    except ConfigError as error:
        assert "edited.yaml" in str(error)
