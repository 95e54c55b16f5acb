"""The networks that are timed."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Job(NamedTuple):
    widths: tuple[int, ...]
    batch: int
    batches: int
    """Per epoch."""
    epochs: int

    def write_data(self, path: Path) -> Path:
        rng = np.random.default_rng(0)
        x = rng.standard_normal((self.batch * self.batches, self.widths[0]), np.float32)
        rule = rng.standard_normal((self.widths[0], self.widths[-1]), np.float32)
        np.savez(path, x=x, y=(x @ (rule / np.linalg.norm(rule, axis=0))).argmax(axis=1))
        return path

    def config(self, data: Path, **training: Any) -> dict[str, Any]:
        return {
            "data": {"path": str(data), "validation": 0, "preprocess": "standard"},
            "model": {
                "init": {"weights": "he_uniform"},
                "layers": [{"units": units, "activation": "relu"} for units in self.widths[1:-1]],
            },
            "training": {
                "optimizer": {"type": "adam", "lr": 1e-3},
                "schedule": "constant",
                "batch_size": self.batch,
                "epochs": self.epochs,
            }
            | training,
        }


SHAPES = {
    "tiny": Job((8, 32, 16, 3), 32, 100, 100),
    "table": Job((54, 256, 256, 256, 7), 256, 80, 5),
    "image": Job((784, 256, 128, 10), 128, 100, 6),
    "deep": Job((64, *[128] * 30, 10), 128, 40, 4),
    "wide": Job((784, 2048, 2048, 10), 512, 10, 2),
    "narrow": Job((20, 64, 64, 5), 64, 200, 40),
    "funnel": Job((300, 512, 64, 20), 32, 200, 6),
}
ONLY_LONG = {
    "slim": Job((13, 48, 48, 48, 4), 50, 200, 1600),
    "odd": Job((111, 200, 75, 13), 100, 100, 600),
    "batch": Job((32, 128, 64, 6), 2048, 20, 450),
    "words": Job((3000, 96, 24), 64, 50, 320),
}
"""Nothing was tuned on the first two."""
_LONG_EPOCHS = dict(tiny=11_000, table=110, image=130, deep=105, wide=12, narrow=1600, funnel=260)  # noqa: C408
LONG = {
    name: job._replace(epochs=_LONG_EPOCHS.get(name, job.epochs))
    for name, job in (SHAPES | ONLY_LONG).items()
}
"""Each takes the faster contestant about five seconds on two Zen 5 cores."""
