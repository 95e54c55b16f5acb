"""`inspect-init --torch`."""

import sys
from pathlib import Path

import pytest

import nncli

SETUP = """\
import torch

def setup():
    print("loading")
    x, model = torch.randn(200, 4), torch.nn.Linear(4, 4)
    optimizer = torch.optim.SGD(model.parameters(), 1e-7)
    return {"model": model, "data": (x, x.argmax(1)), "optimizer": optimizer, "steps": 60}

def misspelt():
    return setup() | {"optimiser": None}

def broken():
    return 1 / 0

if __name__ == "__main__":
    raise SystemExit("training")
"""


@pytest.fixture
def inspect(cli, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("their_code.py").write_text(SETUP, encoding="utf-8")
    return lambda name, *options: cli("inspect-init", "--torch", f"their_code.py{name}", *options)


def test_it_checks_and_fixes(inspect):
    result = inspect(":setup", "--json", "--check", "--fix")
    assert (result.status, result.json["findings"][0]["kind"]) == (1, "rate_too_low")
    assert result.json["fix"]["changes"][0]["key"] == "optimizer.lr"
    assert "loading" in result.err


def test_it_shows_tables_and_draws(inspect):
    result = inspect(":setup", "--quick", "--plot", "start.svg")
    assert result.status == 0
    assert "Activations and gradients" in result.out
    assert Path("start.svg").exists()


def test_a_bad_function_gets_a_short_error(inspect):
    for arguments, words in (
        ([""], "FILE:FUNCTION"),
        (["x:setup"], "no file"),
        ([":setpu"], "Did you mean 'setup'?"),
        ([":misspelt"], "Did you mean 'optimizer'?"),
        ([":broken"], "their_code.py:13 fails. ZeroDivisionError"),
        ([":setup", "--weights", "he"], "Leave out"),
    ):
        result = inspect(*arguments)
        assert result.status == 2
        assert words in " ".join(result.err.split())


def test_without_pytorch_it_says_what_to_install(cli, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("nncli.") and "torch" in name]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "torch", None)
    result = cli("inspect-init", "--torch", "train.py:setup")
    assert (result.status, "[torch]" in result.err) == (2, True)
    with pytest.raises(ValueError, match="This needs torch"):
        nncli.torch.inspect_init(None, None)
