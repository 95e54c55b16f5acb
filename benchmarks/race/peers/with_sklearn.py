"""scikit-learn's MLP. It has no Muon, smoothing or schedule: it uses Adam, at a rate per epoch."""

import pickle
import time
import warnings
from pathlib import Path

import numpy as np
from job import read_job, report, scored_rows, shares
from sklearn.neural_network import MLPClassifier

warnings.simplefilter("ignore")
job = read_job()
rates = job.lr * shares(job).reshape(job.epochs, -1).mean(axis=1)
model = MLPClassifier(
    job.widths[1:-1],
    alpha=0,
    batch_size=job.batch,
    learning_rate_init=rates[0],
    max_iter=job.epochs,
    n_iter_no_change=job.epochs,
    random_state=job.seed,
)
start = time.perf_counter()
if job.goal is None and job.warmup is None:
    epochs = model.fit(job.x, job.y).n_iter_
else:
    for epochs in range(1, job.epochs + 1):
        model.partial_fit(job.x, job.y, classes=np.arange(job.widths[-1]))
        model._optimizer.learning_rate_init = float(rates[epochs % job.epochs])
        if job.goal and model.score(*scored_rows(job)) >= job.goal:
            break
seconds = time.perf_counter() - start
Path("model.pickle").write_bytes(pickle.dumps(model))
report(seconds, epochs, model.score(*scored_rows(job)))
