"""Names, shells and pipes as systems other than a plain Linux have them."""

import errno
import io
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest

from nncli.cli import output

LATIN = "caf\udce9"
CONFIG = {"data": {"path": "rows.parquet", "target": "y"}, "training": {"epochs": 1}}
any_bytes_in_names = pytest.mark.skipif(sys.platform != "linux", reason="names are Unicode here")


@pytest.fixture
def table(tmp_path):
    rows = {"a": [n % 31 for n in range(60)], "y": [n % 31 + n % 17 < 18 for n in range(60)]}
    pl.DataFrame(rows).write_parquet(tmp_path / "rows.parquet")


@any_bytes_in_names
def test_configs_runs_and_outputs_may_have_names_that_are_not_utf8(cli, write_config, table):
    config = write_config(CONFIG, f"{LATIN}.yaml")
    assert cli("train", config, "--out", LATIN, "--json").json["run"] == "caf\\udce9"
    sweep = ("sweep", config, "--vary", "training.epochs=1,2", "--jobs", 1, "--out", f"{LATIN}s")
    for arguments in (("validate", config), ("evaluate", LATIN), ("inspect", LATIN), sweep):
        result = cli(*arguments, "--json")
        assert result.status == 0 and result.json
    assert cli("predict", LATIN, "rows.parquet", "--out", f"{LATIN}.csv").status == 0
    assert len(Path(f"{LATIN}.csv").read_text().splitlines()) == 61


@any_bytes_in_names
def test_data_whose_name_is_not_utf8_is_read_or_refused_by_name(cli, write_config, table):
    config = write_config(CONFIG)
    cli("train", config, "--out", "run")
    shutil.copy("rows.parquet", name := f"{LATIN}.parquet")
    for arguments in (
        ("new", name, "--target", "y", "--out", "new.yaml"),
        ("predict", "run", name),
        ("evaluate", "run", name, "--json"),
        ("train", config, "--set", f"data.path={name}"),
    ):
        result = cli(*arguments)
        is_named = "caf\\udce9.parquet is not UTF-8. Rename it" in result.err
        assert result.status == (2 if is_named else 0)
    pl.read_parquet("rows.parquet").write_csv("rows.csv")
    shutil.copy("rows.csv", f"{LATIN}.csv")
    assert cli("predict", "run", f"{LATIN}.csv").out == cli("predict", "run", "rows.csv").out != ""


@any_bytes_in_names
def test_a_project_in_such_a_folder_trains_or_is_refused_by_name(cli, write_config, table):
    config = write_config(CONFIG, f"{LATIN}/config.yaml")
    shutil.move("rows.parquet", LATIN)
    result = cli("train", config, "--out", "run", "--json")
    if result.status:
        assert result.status == 2 and "is not UTF-8" in result.json["error"]["message"]
    else:
        assert cli("evaluate", "run").status == 0


def test_a_command_is_quoted_for_the_systems_shell(monkeypatch):
    words = ["nncli", "my runs\\", "a\\b.yaml", "--set", "seed=1", "accuracy>=0.9", 'x="a"']
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        windows = output.command_line(words)
        patch.setattr(sys, "platform", "linux")
        posix = output.command_line(words)
    assert windows == r'nncli "my runs\\" "a\b.yaml" --set seed=1 "accuracy>=0.9" "x=""a"""'
    assert posix == r"""nncli 'my runs\' 'a\b.yaml' --set seed=1 'accuracy>=0.9' 'x="a"'"""


def test_windows_pipes_carry_utf8_and_may_be_closed(monkeypatch):
    class Closed(io.StringIO):
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    pipe, silenced = io.TextIOWrapper(io.BytesIO(), "cp1252"), []
    with monkeypatch.context() as patch:
        patch.delenv("PYTHONIOENCODING", raising=False)
        patch.setattr(sys, "platform", "win32")
        patch.setattr(sys, "stdout", pipe)
        patch.setattr(output, "silence", silenced.append)
        output.prepare_streams()
        output.write("猫 → é")
        patch.setattr(sys, "stdout", closed := Closed())
        output.write("more")
    assert pipe.buffer.getvalue().decode() == "猫 → é" and silenced == [closed]
