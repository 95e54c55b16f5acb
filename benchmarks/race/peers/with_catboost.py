"""CatBoost's defaults as a whole command: read a table, fit and save. Text counts as a category."""

import sys

import catboost
import pandas as pd

path, target, task = sys.argv[1:]
rows = pd.read_csv(path)
y = rows.pop(target)
categories = list(rows.select_dtypes(exclude="number"))
rows[categories] = rows[categories].fillna("").astype(str)
kind = catboost.CatBoostRegressor if task == "regression" else catboost.CatBoostClassifier
model = kind(verbose=0, allow_writing_files=False)
model.fit(rows, y, cat_features=categories).save_model("model.cbm")
