from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.scaling import suites
from experiments.scaling.cases import Case

FIXED = suites.cases_of(suites.FIXED, seed=0)


def test_operations_by_hand():
    # 2 × 5 rows × (3 × 4 and 4 × 2): 120 and 80 forward, as much for the gradients, and 80 for one delta.
    case = Case(width=4, depth=1, batch=5, inputs=3, outputs=2)
    assert case.operations == 480
    assert replace(case, predict=True).operations == 200


@pytest.mark.parametrize("case", FIXED, ids=lambda case: case.name)
def test_the_products_are_those_of_the_network(case):
    net, (x, y) = case.network(), case.data(2)
    kernels = [weight for weight in net.get_weights() if weight.ndim > 1]
    shapes = [(kernel.size // kernel.shape[-1], kernel.shape[-1]) for kernel in kernels]
    assert [product[1:] for product in case.forward_products()] == shapes
    output = net.predict(x, engine="numpy")
    assert (output.shape, output.dtype) == (y.shape, case.dtype)


def test_sparse_data_comes_in_whole_batches():
    task = Case(8, 1, 7, density=0.1).task(0.1)
    assert len(task.x) % 7 == 0
    assert np.mean(task.x != 0) == pytest.approx(0.1, abs=0.01)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10**6))
def test_random_shapes_follow_their_seed_and_names_tell_cases_apart(seed):
    assert suites.drawn(seed) == suites.drawn(seed) != suites.drawn(seed + 1)
    cases = suites.cases_of(suites.NAMES, seed)
    assert len({case.name for case in cases}) == len(cases)
    assert [case.width > suites.NARROW for case in suites.drawn(seed)] == [False] * 4 + [True]


@pytest.mark.parametrize(("rows", "batches"), [(1, 64), (1000, 1)])
def test_few_rows_to_predict_change_from_call_to_call(rows, batches):
    found = Case(4, 1, rows, inputs=3, predict=True).batches_to_predict()
    assert {batch.shape for batch in found} == {(rows, 3)}
    assert len({batch.tobytes() for batch in found}) == batches
