"""Each way of making a product, against NumPy, and that it is the way taken."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ournet as nn
from ournet import SGD, Dense
from ournet.data.reading import Rows
from ournet.engines.native import program
from ournet.engines.native.routines import copies, sparse
from ournet.engines.native.routines.strips import Strip
from ournet.engines.native.sparsity import constant_row
from tests.cases import Case
from tests.ournet.native.agreement import assert_engines_agree
from tests.ournet.native.programs import routines_of

WIDTHS = st.one_of(st.integers(33, 270), st.sampled_from([63, 64, 65, 128, 129, 520]))


def calls(case, x, y, batch_size, routine):
    return any(routine in each for each in routines_of(case.network("float32"), x, y, batch_size, 2))


@pytest.mark.parametrize(("activation", "skips"), [("relu", True), ("tanh", False), ("leaky_relu", False)])
def test_products_skip_zeros_only_beside_a_relu(activation, skips):
    case = Case((Dense(192, activation), Dense(192, activation), Dense(3)), (5,))
    assert calls(case, *case.data(64), 64, sparse.sparse_product) == skips


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    widths=st.lists(WIDTHS, min_size=2, max_size=3),
    shift=st.sampled_from([-100.0, -1.0, 0.0, 100.0]),  # from all zeros to none
    use_bias=st.booleans(),
    batch_size=st.one_of(st.integers(2, 9), st.integers(10, 300)),
    threads=st.integers(1, 3),
)
def test_skipping_gives_the_same_results_with_any_share_of_zeros(
    widths, shift, use_bias, batch_size, threads
):
    hidden = [(Dense(width, use_bias=use_bias), nn.Rescaling(1, shift), nn.ReLU()) for width in widths]
    case = Case((*(layer for three in hidden for layer in three), Dense(2)), (7,), optimizer=SGD(1e-7))
    assert_engines_agree(case, *case.data(310), batch_size=batch_size, steps=3, threads=threads)


@pytest.mark.parametrize("engine", ["numpy", "native"])
def test_a_delta_that_overflows_beside_skipped_zeros_is_divergence(engine):
    layers = [Dense(128, "relu", use_bias=False) for _ in range(2)]
    net = Case((*layers, Dense(1, use_bias=False)), (4,)).network("float32")
    first, second, last = net.get_weights()
    net.set_weights([first, second * 1e-30, np.full_like(last, 3e37)])
    with pytest.raises(nn.DivergenceError, match="step 1"):
        net.fit(*Case(layers, (4,)).data(64)[:1], np.zeros(64), batch_size=64, engine=engine)


def test_the_constant_row_has_a_value_that_fills_less_than_half_a_column():
    rng, x = np.random.default_rng(0), np.full((200, 100), -0.5)
    x[:, :10] = np.where(rng.random((200, 10)) < 0.3, -0.5, rng.random((200, 10)))
    x[:, 10] = rng.random(200)
    model = Case((Dense(40),), (100,)).network("float64").model
    found = constant_row(model, Rows("x", x, (100,), model.dtype), 100)
    assert found.tolist() == [-0.5] * 10 + [0] + [-0.5] * 89


def test_a_thread_fetches_only_sums_that_the_other_has_finished(monkeypatch):
    phases, packed = [], program.packed

    def keeping(memory, tasks):
        phases.extend([list(map(list, phase)) for phase in tasks])
        return packed(memory, phases)

    monkeypatch.setattr(program, "packed", keeping)
    case = Case((Dense(96, "tanh"), Dense(96, "tanh"), Dense(96)), (20,), optimizer=SGD())
    routines_of(case.network("float32"), *case.data(64), 64, 2)
    ours, theirs = ([strip for _, strip in calls if isinstance(strip, Strip)] for calls in phases[0])
    reads = [
        at for at, each in enumerate(ours) if each.errand_end > each.errand_start and not each.errand_writes
    ]
    assert reads
    for at in reads:
        start, end = ours[at].errand_start, ours[at].errand_end
        assert not [later for later in theirs[at:] if start <= later.c < end]
    assert any(ours[at].errand_start <= strip.c < ours[at].errand_end for at in reads for strip in theirs)


@pytest.mark.parametrize("units", range(1, 10))
@pytest.mark.parametrize("batch_size", [1, 7, 10])
def test_narrow_rows_that_share_a_vector(units, batch_size):
    layers = nn.GRU(units, dropout=0.2, return_sequences=True), nn.LSTM(units), Dense(units, "softplus")
    case = Case(layers, (3, 1))
    assert_engines_agree(case, *case.data(batch_size), "float32", batch_size=batch_size, steps=2, threads=1)


AFTER_EMBEDDING = {
    "dense": (Dense(20, "tanh"), nn.Flatten()),
    "one-unit": (Dense(1), nn.Flatten()),
    "gru": (nn.GRU(5),),
    "both-ways": (nn.Bidirectional(nn.LSTM(3)),),
    "dropout": (nn.Dropout(0.5), Dense(4), nn.Flatten()),
    "residual": (nn.Residual([Dense(6)]), nn.Flatten()),
    "frozen": (Dense(4, trainable=False), nn.Flatten()),
}


@pytest.mark.parametrize("name", AFTER_EMBEDDING)
@pytest.mark.parametrize(("tokens", "threads"), [(1, 2), (9, 1), (9, 2), (40, 3)])
def test_products_beside_a_small_table(name, tokens, threads):
    case = Case((nn.Embedding(tokens, 6), *AFTER_EMBEDDING[name], Dense(2)), (5,), optimizer=SGD(0.1))
    rng = np.random.default_rng(0)
    x, y = rng.integers(tokens, size=(50, 5)), rng.standard_normal((50, 2))
    assert_engines_agree(case, x, y, batch_size=40, steps=4, threads=threads)


@pytest.mark.parametrize(("tokens", "scatters"), [(9, False), (500, True)])
def test_only_a_small_table_gets_its_gradient_from_a_product(tokens, scatters):
    case = Case((nn.Embedding(tokens, 6), nn.GRU(5)), (5,))
    assert calls(case, np.zeros((40, 5)), np.zeros((40, 5)), 40, copies.add_at) == scatters


class RectifiedTimesReciprocal(nn.Activation):
    pure = True

    def function(self, x):
        return x + (np.maximum(x[:, :32], 0).T @ (1 / x)).sum(axis=0)


def test_a_users_product_meets_infinity_beside_a_zero():
    x = np.random.default_rng(0).standard_normal((64, 128))
    x[3, :32], x[3, 40] = -1, 0
    with np.errstate(all="ignore"):
        found = nn.Network([RectifiedTimesReciprocal()], 128).predict(x, engine="native")
    assert np.isnan(found[:, 40]).all() and np.isfinite(np.delete(found, 40, axis=1)).all()


class UnitEmbedding(nn.Embedding):
    pure = True

    def forward(self, x, params, mode):
        return super().forward(x, (params[0] / np.linalg.norm(params[0], axis=1, keepdims=True),), mode)


def test_a_row_that_nothing_looks_up_may_be_nan():
    rng, found = np.random.default_rng(0), []
    x, y = rng.integers(1, 5, (48, 6)), rng.standard_normal((48, 6, 3))
    for engine in ("native", "numpy"):
        net = Case((UnitEmbedding(5, 4), Dense(3)), (6,)).network("float64")
        table, *others = net.get_weights()
        net.set_weights([table * (np.arange(5) > 0)[:, None], *others])
        net.fit(x, y, batch_size=24, epochs=2, engine=engine)
        found.append(net.get_weights()[1])
    np.testing.assert_allclose(*found, rtol=0, atol=1e-10)
