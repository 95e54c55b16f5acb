"""Redraws docs/pictures/sweep.png, by running the first example of docs/sweeps.md."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).parents[1]

example = (DOCS / "sweeps.md").read_text().partition("```bash\n")[2].partition("```")[0]
path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
with tempfile.TemporaryDirectory() as folder:
    subprocess.run(
        ["bash", "-ec", example], cwd=folder, env=os.environ | {"PATH": path}, check=True
    )
    (DOCS / "pictures").mkdir(exist_ok=True)
    shutil.copyfile(Path(folder, "methods", "curves.png"), DOCS / "pictures" / "sweep.png")
