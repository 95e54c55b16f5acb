from pathlib import Path

import jsonschema
import pytest
import yaml

from nncli.config.loading import load_config
from nncli.config.schema import FAMILIES, json_schema
from nncli.config.writing import to_yaml
from nncli.experiment.loading import load_experiment


@pytest.fixture(scope="module")
def validator():
    schema = json_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_accepts_every_example_and_a_resolved_config(validator, configs):
    for path in configs.glob("*.yaml"):
        validator.validate(yaml.safe_load(path.read_text()))
    resolved = load_experiment(load_config(configs / "classifier.yaml")).config
    validator.validate(yaml.safe_load(to_yaml(resolved, Path())))


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ("model: {input: 8, layers: [batchnorm, {type: residual, layers: [{units: 8}]}]}", True),
        ("training: {early_stopping: false, optimizer: {lr: auto}, batch_size: full}", True),
        ("data: {path: a.csv, target: [a, b], test: b.csv, validation: 0}", True),
        ("model: {layers: [{units: 4, activaton: relu}]}", False),
        ("model: {layers: [{units: 4, weights: xavir}]}", False),
        ("model: {layers: [{units: 0}]}", False),
        ("model: {layers: [{rate: 0.1}]}", False),
        ("training: {optimizer: {lr: fast}}", False),
        ("training: {optimizer: {lr: -1}}", False),
    ],
)
def test_judges_as_the_loader_does(validator, text, is_valid):
    assert validator.is_valid(yaml.safe_load(text)) == is_valid


def test_every_key_has_help(validator):
    sections = {"config": validator.schema, **validator.schema["$defs"]}
    bare = [
        f"{name}.{key}"
        for name, section in sections.items()
        for key, field in section.get("properties", {}).items()
        if key != "type" and not field.get("description")
    ]
    assert bare == []


def test_list_has_every_method_with_its_formula_in_80_columns(cli):
    families, text = cli("list", "--json").json, cli("list").out
    for title, family in FAMILIES.items():
        assert {method["name"] for method in families[title]} == set(family.members())
        assert all(name in text for name in family.members())
    for title in ("weights", "biases", "activations", "losses", "optimizers"):
        assert all(method["formula"] for method in families[title])
    assert max(map(len, text.splitlines())) <= 80
