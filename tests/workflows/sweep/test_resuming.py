import json
import shutil
from pathlib import Path

import pytest

from nncli.experiment import resolving

CONFIG = "data: {builtin: {type: blobs, rows: 60}}\nmodel: {layers: [4]}\ntraining: {epochs: 2}"
SWEEP = ("sweep", "config.yaml", "--vary", "model.layers.0.units=4,8", "--out", "out", "--jobs", 1)


@pytest.fixture(params=[1, 2], ids=["format 1", "format 2"])
def older(request, cli, write_config, monkeypatch):
    """A sweep of one seed, from a time when the default batch was 5 rows."""
    write_config(CONFIG)
    monkeypatch.setattr("nncli.cli.sweep._draw", lambda sweep: None)

    def resolve(config, *more):
        training = resolving.with_defaults(config.training, {"batch_size": 5})
        found = resolving.resolve(config.replace(training=training), *more)
        return type(found)(**vars(found) | {"written": config})

    with monkeypatch.context() as then:
        then.setattr("nncli.workflows.sweep.settings.resolve", resolve)
        assert cli(*SWEEP, "--seeds", 1).status == 0
    if request.param == 1:
        manifest = json.loads(Path("out/sweep.json").read_text())
        del manifest["first"]["written"]
        Path("out/sweep.json").write_text(json.dumps(manifest))


def batch_sizes():
    records = sorted(Path("out/trials").glob("*/*/run.json"))
    return [json.loads(path.read_text())["config"]["training"]["batch_size"] for path in records]


def test_a_sweep_goes_on_with_the_defaults_that_it_began_with(cli, older):
    for _ in range(2):
        result = cli(*SWEEP, "--seeds", 2, "--resume")
        assert result.status == 0 and "training.batch_size is 5" in result.err
        assert batch_sizes() == [5] * 4


def test_a_setting_that_has_not_begun_does_not_stop_the_others(cli, older):
    shutil.rmtree(next(Path("out/trials").glob("8-*")))
    assert cli(*SWEEP, "--seeds", 1, "--resume").status == 0
    assert [size == 5 for size in batch_sizes()] == [True, False]


def test_a_change_of_the_user_is_still_refused(cli, older):
    result = cli(*SWEEP, "--seeds", 1, "--resume", "--set", "training.batch_size=7")
    assert result.status == 2 and "training.batch_size was 5 and is now 7" in result.err
