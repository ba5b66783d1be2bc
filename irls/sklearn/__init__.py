"""The models as scikit-learn estimators, for pipelines, cross-validation and grid searches."""

try:
    from sklearn.utils import Tags  # noqa: F401 (it is new in 1.6)
except ImportError as error:
    raise ImportError(
        "irls.sklearn needs scikit-learn 1.6 or later: pip install scikit-learn"
    ) from error

from irls.sklearn.estimators import Classifier, Regressor

__all__ = ["Classifier", "Regressor"]
