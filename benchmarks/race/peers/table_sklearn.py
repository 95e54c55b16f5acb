"""A scikit-learn pipeline on a CSV file, through pandas: `fit|predict|evaluate FILE`."""

import pickle
import sys
from pathlib import Path

import pandas as pd

action, rows = sys.argv[1], pd.read_csv(sys.argv[2])
x, y, saved = rows.drop(columns="y"), rows["y"], Path("model.pickle")
if action == "fit":
    from sklearn.compose import make_column_transformer
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = list(x.select_dtypes("number"))
    encoder = make_column_transformer(
        (StandardScaler(), numbers), remainder=OneHotEncoder(sparse_output=False)
    )
    model = make_pipeline(encoder, MLPClassifier((128, 64), max_iter=2)).fit(x, y)
    saved.write_bytes(pickle.dumps(model))
    sys.exit()
model = pickle.loads(saved.read_bytes())
shares = model.predict_proba(x)
said = model.classes_[shares.argmax(axis=1)]
if action == "predict":
    result = pd.DataFrame(shares, columns=model.classes_).assign(prediction=said)
    result.to_csv("predictions.csv", index=False)
else:
    from sklearn import metrics

    print(metrics.classification_report(y, said), metrics.confusion_matrix(y, said))
    print(metrics.log_loss(y, shares), metrics.roc_auc_score(y, shares[:, 1]))
