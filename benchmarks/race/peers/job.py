"""What the peers' scripts share: their arguments, reading the data, and the report."""

import gzip
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def read_job():
    """The job, with x and y, and for images x_test and y_test. `goal` is an accuracy to stop at."""
    job = SimpleNamespace(
        lr=1e-3, warmup=None, goal=None, seed=0, x_test=None, centre=True, smoothing=0.0, muon=False
    )
    vars(job).update(json.loads(sys.argv[1]))
    if Path(job.data).is_dir():
        (job.x, job.y), (job.x_test, job.y_test) = (_images(job.data, p) for p in ("train", "t10k"))
        mean = job.x.mean(axis=0) if job.centre else 0
        spread = job.x[::10].std() if job.centre else 255
        for x in (job.x, job.x_test):
            x -= mean
            x /= spread
    else:
        with np.load(job.data) as arrays:
            job.x, job.y = arrays["x"], arrays["y"]
        job.x -= job.x.mean(axis=0)
        job.x /= job.x.std(axis=0)
    job.steps = job.epochs * -(-len(job.x) // job.batch)
    return job


def _images(folder, part):
    def read(name, offset):
        raw = gzip.decompress(Path(folder, f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(raw, np.uint8, offset=offset)

    pixels = read("images-idx3", 16).reshape(-1, 784).astype(np.float32)
    return pixels, read("labels-idx1", 8).astype(np.int64)


def shares(job):
    """Each step's share of the learning rate: all of it, or a warm-up and a linear decay."""
    if job.warmup is None:
        return np.ones(job.steps)
    rising = int(job.warmup * job.steps)
    falling = np.linspace(1, 0, job.steps - rising, endpoint=False)
    return np.concatenate([np.arange(1, rising + 1) / (rising + 1), falling])


def muon_step(update, n_in, n_out):
    """nncli's Muon direction for a hidden layer, from a PyTorch or a JAX matrix."""
    is_tall = update.shape[0] > update.shape[1]
    x = update.T if is_tall else update
    x = x / (((x @ x.T) ** 2).sum() ** 0.25 + 1e-12)
    for _ in range(3):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.7750 * gram) @ x
    return 5 * max(1, n_out / n_in) ** 0.5 * (x.T if is_tall else x)


def scored_rows(job):
    return (job.x, job.y) if job.x_test is None else (job.x_test, job.y_test)


def report(seconds, epochs, accuracy):
    print(json.dumps({"seconds": seconds, "epochs": epochs, "accuracy": float(accuracy)}))
