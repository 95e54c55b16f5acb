"""Each command has a process of its own, since a plugin cannot be unloaded."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text(encoding="utf-8")
PLUGIN, CONFIG = re.findall(r"<<'END'\n(.*?)END\n", PAGE, re.DOTALL)[:2]


@pytest.fixture
def command(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN, encoding="utf-8")
    (tmp_path / "mine.yaml").write_text(CONFIG, encoding="utf-8")
    paths = [str(tmp_path / "site"), *filter(None, [os.environ.get("PYTHONPATH")])]

    def run(line):
        words, environment = line.split(), os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "encoding": "utf-8"}
        return subprocess.run([sys.executable, "-m", "nncli", *words], **options)

    return run


def test_a_run_trains_in_workers_and_later_names_its_plugin(command, tmp_path):
    options = "--jobs 2 --set model.ensemble=2 --set training.epochs=2"
    assert command(f"train mine.yaml --plugin mine.py --out run {options}").returncode == 0
    missing = command("evaluate run")
    assert missing.returncode == 2 and "needs 'snake'" in missing.stderr
    assert "damaged" not in missing.stderr

    info = tmp_path / "site" / "mine-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[nncli.plugins]\nbad = absent\nmine = mine\n")
    (tmp_path / "mine.py").rename(info.parent / "mine.py")
    pytest.importorskip("onnx")
    assert "'snake' has no ONNX form" in command("export run --out a.onnx").stderr


def test_a_plugin_cannot_take_a_name_of_nncli_s(command, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN.replace('"snake"', '"relu"'), encoding="utf-8")
    result = command("list --plugin mine.py")
    assert result.returncode == 2 and re.search(r"mine.py:\d+ .*Snake needs", result.stderr)


def test_an_activation_may_require_an_option(command, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN.replace("formula =", "a: int; formula ="), "utf-8")
    layer = "{units:8,activation:{type:snake,a:1},weights:small_random,repeat:6}".replace(":", ": ")
    (tmp_path / "mine.yaml").write_text(f"data: {{builtin: spirals}}\nmodel: {{layers: [{layer}]}}")
    assert "suit snake" in command("inspect-init mine.yaml --quick --plugin mine.py").stdout


@pytest.mark.parametrize(
    ("right", "wrong", "told"),
    [
        ("z += np.sin", "z = z + np.sin", "Snake needs a method `apply"),
        ("def apply", "def forward", "Snake needs a method `apply"),
        ("def draw", "def sample", "Signs needs a method `draw`"),
        ("site.shape", "site.n_in", r"'signs' must return an array of shape \(32, 2\)"),
        ("site.n_in", "site.fan_in", r"failed at mine.py:\d+. AttributeError"),
    ],
)
def test_a_mistake_in_a_plugin_is_named(command, tmp_path, right, wrong, told):
    (tmp_path / "mine.py").write_text(PLUGIN.replace(right, wrong), encoding="utf-8")
    result = command("train mine.yaml --plugin mine.py")
    assert result.returncode == 2 and re.search(told, result.stderr), result.stderr
