"""`--fix --write` changes values, and not a byte besides."""

import subprocess
import sys
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest
import yaml

from nncli.config.editing import edited, edited_bytes
from nncli.config.loading import config_from, load_config
from nncli.config.writing import rebased, to_yaml
from nncli.errors import ConfigError, InputError
from nncli.workflows.requirements import Requirement

ZEROS = """\
# {0}
model:
  input: 8  # {0}
  layers:
    - {{units: 8, activation: relu, weights: zeros}}  # {0}
  output: 3
"""
ALIASED = """\
model:
  layers:
    - &a {units: 4, weights: he}  # first
    - *a  # second
    - <<: *a  # third
      units: 5
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("encoding", "comment"),
    [
        *((name, "重みの初期化 表示") for name in ("shift_jis", "euc_jp", "gbk", "utf-8")),
        *((name, "Très 🙂") for name in ("utf-8-sig", "utf-16", "utf-32")),
        ("cp1251", "Веса сети"),
        ("cp1252", "Très… 5 €"),
    ],
)
def test_comments_stay_byte_for_byte(cli, encoding, comment, newline):
    text, path = ZEROS.format(comment).replace("\n", newline), Path("config.yaml")
    path.write_bytes(text.encode(encoding))
    assert cli("inspect-init", "--fix", "--write").status == 0
    assert path.read_bytes() == text.replace("zeros", "auto").encode(encoding)


def test_a_printed_cure_keeps_comments_of_an_unknown_encoding(tmp_path):
    raw = ZEROS.format("重みの初期化").encode("shift_jis")
    (tmp_path / "config.yaml").write_bytes(raw)
    command = [sys.executable, "-m", "nncli", "inspect-init", tmp_path / "config.yaml", "--fix"]
    assert subprocess.run(command, capture_output=True).stdout == raw.replace(b"zeros", b"auto")


@pytest.mark.parametrize("layer", range(3))
def test_an_edit_reaches_only_its_own_layer_among_aliases(tmp_path, layer):
    new, has_comments = edited(ALIASED, tmp_path, [f"model.layers.{layer}.weights=auto"])
    layers = yaml.safe_load(new)["model"]["layers"]
    assert [each["weights"] for each in layers] == [
        "auto" if i == layer else "he" for i in range(3)
    ]
    assert has_comments and all(f"# {word}" in new for word in ("first", "second", "third"))


def test_nothing_is_written_where_comments_would_be_lost(cli, tmp_path):
    """No-break spaces, pasted from a web page, hide where the values are."""
    text = ZEROS.format("note").replace("- {", "-\xa0{")
    Path("config.yaml").write_text(text, "utf-8")
    assert edited_bytes(text.encode(), tmp_path, ["model.layers.0.weights=auto"]) is None
    result = cli("inspect-init", "--fix", "--write")
    assert result.status == 2 and "model.layers.0.weights=auto" in result.err
    assert Path("config.yaml").read_text("utf-8") == text


def test_pyyaml_without_libyaml_works(tmp_path):
    (tmp_path / "config.yaml").write_text(ZEROS.format("note") + "data: {builtin: blobs}\n")
    script = """
import sys
sys.modules["yaml._yaml"] = None
import yaml
from nncli.cli.app import run
assert not yaml.__with_libyaml__
assert run(["inspect-init", "--fix", "--write"]) == 0
assert run(["train", "config.yaml", "--out", "run", "--set", "training.epochs=1"]) == 0
assert run(["validate", "run/config.yaml"]) == 0
assert run(["validate", "config.yaml", "--set", "seed=" + "[" * 5000]) == 2
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stderr
    assert "weights: auto}  # note" in (tmp_path / "config.yaml").read_text()


@pytest.mark.parametrize(
    ("kind", "path", "folder", "written"),
    [
        (PurePosixPath, "/home/a/rows.csv", "/home/a", "./rows.csv"),
        (PurePosixPath, "/home/a/data/rows.csv", "/home/a/runs/b", "../../data/rows.csv"),
        (PurePosixPath, "/data/rows.csv", "/home/a", "/data/rows.csv"),
        (PureWindowsPath, r"C:\Users\a\rows.csv", r"c:\users\a\runs\b", "../../rows.csv"),
        (PureWindowsPath, r"D:\Users\rows.csv", r"C:\Users\a", "D:/Users/rows.csv"),
        (PureWindowsPath, r"\\host\share\rows.csv", r"C:\Users\a", "//host/share/rows.csv"),
    ],
)
def test_a_written_path_is_read_on_any_system(kind, path, folder, written):
    assert rebased(kind(path), kind(folder)) == written


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_written_path_that_is_not_utf8_is_read_again(tmp_path):
    config = config_from({"data": {"builtin": "xor"}})
    config = config.replace(model=config.model.replace(weights_from=tmp_path / "caf\udce9"))
    (tmp_path / "config.yaml").write_text(to_yaml(config, tmp_path), "utf-8")
    assert load_config(tmp_path / "config.yaml").model.weights_from == tmp_path / "caf\udce9"


@pytest.mark.parametrize("name", ["pr_auc", "pr-auc", "mse", "mape", "rmsle", "f2", "mcc"])
def test_a_metric_that_is_lacking_is_not_taken_for_another(name):
    lacking = "nncli has no such metric. Choose from: loss, accuracy"
    with pytest.raises(InputError, match=lacking):
        Requirement.parse(f"{name}>=0.5")
    with pytest.raises(ConfigError, match=lacking):
        config_from({"training": {"early_stopping": {"metric": name}}})
