"""nncli's models as scikit-learn estimators. They write no files and print nothing."""

from nncli.errors import import_extra

import_extra("sklearn", "sklearn")

from nncli.sklearn.estimators import Classifier, Regressor  # noqa: E402

__all__ = ["Classifier", "Regressor"]
