"""Run the bash and python blocks of one Markdown page, in order: `python .ci/page.py PAGE`.

A page of the docs runs in a scratch folder with a copy of configs/ and examples/. The README tells
how to install, so it gets a copy of the whole project and an empty virtual environment.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^( *)```(bash|python)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
BLOCK_SECONDS = 600


def prepare(page: Path) -> None:
    if page != ROOT / "README.md":
        for folder in ("configs", "examples"):
            shutil.copytree(ROOT / folder, folder)
        return

    def made_here(folder: str, names: list[str]) -> set[str]:
        outputs = ("runs", "sweeps", "build", "dist") if Path(folder) == ROOT else ()
        return shutil.ignore_patterns(".*", "__pycache__", *outputs)(folder, names)

    shutil.copytree(ROOT, ".", ignore=made_here, dirs_exist_ok=True)
    venv.create(".venv", with_pip=True, symlinks=True)
    os.environ["PATH"] = f"{Path('.venv/bin').resolve()}{os.pathsep}{os.environ['PATH']}"
    os.environ.pop("VENV", None)
    os.environ["PYTEST_ADDOPTS"] = "--collect-only"  # the tests have a stage of their own


def run_bash(code: str, state: Path) -> None:
    """Variables and the working folder carry over to the page's next block, by way of `state`."""
    restore, save = 'source "$0"; set -a', '{ export -p; printf "cd %q" "$PWD"; } >"$0"'
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", f"{restore}\n{code}\n{save}", state],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=BLOCK_SECONDS,
    )
    if done.returncode:
        raise SystemExit(f"{code}\n{done.stdout[-4000:]}\nExit status {done.returncode}")


def main() -> None:
    page, start = Path(sys.argv[1]).resolve(), time.monotonic()
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.NamedTemporaryFile() as state,
        contextlib.chdir(folder),
    ):
        prepare(page)
        for block in blocks:
            code, line = textwrap.dedent(block[3]), text.count("\n", 0, block.start(3))
            try:
                if block[2] == "bash":
                    run_bash(code, Path(state.name))
                else:
                    with contextlib.redirect_stdout(io.StringIO()):
                        exec(compile("\n" * line + code, page, "exec"), names)
            except BaseException:
                print(f"{sys.argv[1]}:{line}: this block failed", file=sys.stderr)
                raise
    print(f"{sys.argv[1]}: ran {len(blocks)} blocks in {time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    main()
