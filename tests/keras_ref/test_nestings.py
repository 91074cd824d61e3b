"""Random nestings of blocks and layers, against Keras and central differences."""

from functools import cache

import numpy as np
import pytest

import ournet as nn
from keras_ref import from_keras
from ournet.layers.blocks import MERGES
from tests.cases import Case
from tests.differences import assert_gradients_match_differences
from tests.keras_ref.parity import assert_agrees, assert_close, keras_run

WIDTH, SEEDS = 3, range(18)


def random_layer(rng, is_sequence):
    """Each keeps the shape of its rows."""
    options = {"trainable": bool(rng.random() > 0.2)}
    choices = [
        nn.Dense(WIDTH, str(rng.choice(["tanh", "silu", "softplus"])), **options),
        nn.Dense(WIDTH, kernel_regularizer=nn.L2(2**-6), **options),
        nn.LayerNormalization(epsilon=0.25, **options),
        nn.BatchNormalization(epsilon=0.25, **options),
        nn.Columns(rng.integers(0, WIDTH, WIDTH)),
    ]
    if is_sequence:
        cell = (nn.SimpleRNN, nn.GRU, nn.LSTM)[rng.integers(3)]
        choices += [
            cell(WIDTH, return_sequences=True, go_backwards=bool(rng.integers(2)), **options),
            nn.Bidirectional(nn.SimpleRNN(WIDTH, return_sequences=True), "sum", **options),
            nn.MultiHeadAttention(2, 2, use_causal_mask=bool(rng.integers(2)), **options),
            nn.Conv1D(WIDTH, 2, padding="causal", **options),
        ]
    return choices[rng.integers(len(choices))]


def random_stack(rng, is_sequence, depth, least=0):
    def inner():
        return random_stack(rng, is_sequence, depth - 1)

    layers = []
    for _ in range(rng.integers(least, 3)):
        kind, options = rng.integers(4) if depth else 3, {"trainable": bool(rng.random() > 0.15)}
        if kind == 0:
            layers.append(nn.Sequential(inner(), **options))
        elif kind == 1:
            layers.append(nn.Residual(inner(), inner() or None, **options))
        elif kind == 2:
            merge = str(rng.choice(MERGES))
            layers.append(nn.Branches([inner() for _ in range(rng.integers(1, 4))], merge, **options))
            layers += [nn.Dense(WIDTH)] * (merge == "concatenate")
        else:
            layers.append(random_layer(rng, is_sequence))
    return layers


@cache
def trained(seed):
    """Flat rows, sequences and padded sequences take turns."""
    is_sequence, padded = seed % 3 > 0, seed % 3 == 2
    middle = random_stack(np.random.default_rng(seed), is_sequence, depth=2, least=2)
    layers = (*[nn.Masking()] * padded, nn.Dense(WIDTH, "tanh"), *middle, nn.Dense(2))
    case = Case(layers, (3, 2) if is_sequence else (2,), optimizer=nn.SGD(0.02, 0.5), padded=padded)
    x, y = case.data(11)
    return case, x, y, keras_run(case.network(), x, y)


@pytest.mark.parametrize("engine", ["numpy", "native"])
@pytest.mark.parametrize("seed", SEEDS)
def test_it_trains_as_in_keras(seed, engine):
    case, x, y, run = trained(seed)
    assert_agrees(case.network(), x, y, run, engine)


@pytest.mark.parametrize("seed", SEEDS)
def test_it_matches_central_differences_and_comes_back_from_keras(seed):
    case, x, y, run = trained(seed)
    assert_gradients_match_differences(case.network(), x[:4], y[:4], probes=2)
    back = from_keras(run.model)
    assert_close(back.predict(x, engine="numpy"), run.predictions)
    assert len(back.model.trained) == len(case.network().model.trained)
