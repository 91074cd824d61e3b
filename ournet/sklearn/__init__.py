"""Stand-ins for scikit-learn's MLPClassifier and MLPRegressor, trained by ournet."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError("ournet.sklearn needs scikit-learn: pip install scikit-learn", name="sklearn")

from ournet.sklearn.estimators import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
