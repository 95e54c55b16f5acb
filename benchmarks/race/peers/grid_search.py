"""A grid of MLPs on one split, in two processes. Prints the best validation accuracy."""

import json
import os
import sys

import numpy as np
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.neural_network import MLPClassifier

os.environ["PYTHONWARNINGS"] = "ignore"  # each worker would say that it has not converged
rows, case = np.load(sys.argv[1]), json.loads(sys.argv[2])
network = MLPClassifier(
    case["layers"][1:-1],
    alpha=0,
    batch_size=case["batch_size"],
    max_iter=case["epochs"],
    n_iter_no_change=case["epochs"],
)
split = ShuffleSplit(1, test_size=0.2, random_state=0)
search = GridSearchCV(network, case["grid"], cv=split, n_jobs=2, refit=False)
print(search.fit(rows["x"], rows["y"]).best_score_)
