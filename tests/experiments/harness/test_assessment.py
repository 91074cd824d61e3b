import numpy as np
import pytest

from experiments.harness.assessment import errors

metrics = pytest.importorskip("sklearn.metrics")


def test_rmse_and_r2_are_scikit_learns_in_the_targets_units():
    y, outputs = np.random.default_rng(0).normal(size=(2, 50, 3))
    y[:, 2], scale = 1, (10.0, 0.5, 1.0)
    assert errors(outputs, y, scale) == pytest.approx(
        {
            "test_rmse": metrics.root_mean_squared_error(y * scale, outputs * scale),
            "test_r2": metrics.r2_score(y, outputs),
        }
    )
