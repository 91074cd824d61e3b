from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.scaling import suites
from experiments.scaling.cases import PREDICT, Case

FIXED = suites.cases_of(suites.FIXED, seed=0)
SHAPES = [case for case in FIXED if isinstance(case, Case) and case.width < 2048 and case.batch < 10_000]


def test_operations_by_hand():
    # 2 × 5 rows × (3 × 4 and 4 × 2): 120 and 80 forward, as much for the gradients, and 80 for one delta.
    case = Case(width=4, depth=1, batch=5, inputs=3, outputs=2)
    assert case.operations == 480
    assert replace(case, work=PREDICT).operations == 200


@pytest.mark.parametrize("case", SHAPES, ids=lambda case: case.name)
def test_the_products_are_those_of_the_network(case):
    x, y = replace(case, batch=1, work=PREDICT).data()
    net = case.variant().network(x.shape[1:], seed=0)
    kernels = [weight for weight in net.get_weights() if weight.ndim > 1]
    shapes = [(kernel.size // kernel.shape[-1], kernel.shape[-1]) for kernel in kernels]
    assert [product[1:] for product in case.forward_products()] == shapes
    output = net.predict(x[:2], engine="numpy")
    assert (output.shape, output.dtype, len(y)) == ((2, case.outputs), case.dtype, len(x))


def test_sparse_data_comes_in_whole_batches():
    x, _ = Case(8, 1, 7, density=0.1).data()
    assert len(x) % 7 == 0
    assert np.mean(x != 0) == pytest.approx(0.1, abs=0.01)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10**6))
def test_random_shapes_follow_their_seed_and_names_tell_cases_apart(seed):
    assert suites.drawn(seed) == suites.drawn(seed) != suites.drawn(seed + 1)
    cases = suites.cases_of(suites.NAMES, seed)
    assert len({case.name for case in cases}) == len(cases)
    assert [case.width > suites.NARROW for case in suites.drawn(seed)] == [False] * 4 + [True]


@pytest.mark.parametrize(("rows", "batches"), [(1, 64), (1000, 1)])
def test_few_rows_to_predict_change_from_call_to_call(rows, batches):
    x, _ = Case(4, 1, rows, inputs=3, work=PREDICT).data()
    assert len(np.unique(x, axis=0)) == rows * batches
