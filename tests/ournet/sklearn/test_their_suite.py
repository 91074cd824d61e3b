"""scikit-learn's own tests of its MLP, run from its installed package on our estimators."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytest.importorskip("sklearn")

import ournet

# They call `_loss_grad_lbfgs` or read `_optimizer`.
PRIVATE = {"test_gradient", "test_learning_rate_warmstart", "test_adaptive_learning_rate"}
REDIRECTED = """
import sys, pytest, sklearn.neural_network as theirs, ournet.sklearn as ours
theirs.MLPClassifier, theirs.MLPRegressor = ours.MLPClassifier, ours.MLPRegressor
pytest.main(sys.argv[1:])
"""


def test_only_the_tests_of_private_internals_fail():
    tests = find_spec("sklearn.neural_network.tests.test_mlp").origin
    command = [sys.executable, "-c", REDIRECTED, tests, "-rA", "--tb=short", "-p", "no:cacheprovider"]
    report = subprocess.run(
        command, cwd=Path(ournet.__file__).parents[1], capture_output=True, text=True
    ).stdout
    lines = [line for line in report.splitlines() if line.startswith(("FAILED", "ERROR"))]
    assert {line.split("::")[1].split()[0] for line in lines} == PRIVATE, report
    assert report.count("\nPASSED") >= 56
