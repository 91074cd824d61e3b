"""Stand-ins for scikit-learn's MLPClassifier and MLPRegressor, trained by ournet."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError("ournet.sklearn needs scikit-learn: pip install scikit-learn", name="sklearn")

from ournet.sklearn.estimators import MLPClassifier, MLPRegressor
from ournet.sklearn.objectives import Exponential
from ournet.support.imports import import_after

__all__ = ["Exponential", "MLPClassifier", "MLPRegressor"]

# Pickles name them where users find them.
MLPClassifier.__module__ = MLPRegressor.__module__ = Exponential.__module__ = __name__

# To import skl2onnx here would nearly double the time that this import takes.
import_after("skl2onnx", "ournet.sklearn.onnx")
