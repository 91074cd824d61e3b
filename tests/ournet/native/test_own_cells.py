"""A recurrent layer of a user's own, in the styles that textbooks use."""

import tracemalloc

import numpy as np
import pytest

import ournet as nn
from tests.cases import Case
from tests.ournet.native.agreement import assert_engines_agree

UNITS = 5


class Elman(nn.Layer):
    """hₜ = tanh(xₜW + hₜ₋₁U + b), for every step."""

    def output_shape(self, input_shape):
        return input_shape[0], UNITS

    def parameters(self, input_shape):
        shapes = (input_shape[1], UNITS), (UNITS, UNITS)
        return *(nn.Parameter(shape, "glorot_uniform") for shape in shapes), nn.Parameter((UNITS,))


class WithLists(Elman):
    def forward(self, x, params, mode):
        W, U, b = params
        hs = [np.zeros((len(x), UNITS), x.dtype)]
        for t in range(x.shape[1]):
            hs.append(np.tanh(x[:, t] @ W + hs[-1] @ U + b))
        return np.stack(hs[1:], axis=1), (x, hs)

    def backpropagate(self, delta, params, saved):
        (W, U, b), (x, hs) = params, saved
        dW, dU, db = np.zeros_like(W), np.zeros_like(U), np.zeros_like(b)
        dh, dx = np.zeros_like(hs[-1]), []
        for t in reversed(range(x.shape[1])):
            dh += delta[:, t]
            da = dh * (1 - hs[t + 1] ** 2)
            dW += x[:, t].T @ da
            dU += hs[t].T @ da
            db += da.sum(axis=0)
            dx.insert(0, da @ W.T)
            dh = da @ U.T
        return np.stack(dx, axis=1), (dW, dU, db)


class InColumns(Elman):
    """A row of the batch is a column, time comes first, and x and h share one product."""

    def forward(self, x, params, mode):
        weights, h, steps = np.concatenate(params[:2]).T, np.zeros((UNITS, x.shape[0])), []
        for column in x.transpose(1, 2, 0):
            both = np.concatenate((column, h), axis=0)
            h = np.tanh(np.dot(weights, both) + params[2].reshape(-1, 1))
            steps.append((both, h))
        return np.stack([h for _, h in steps]).transpose(2, 0, 1), (weights, steps)

    def backpropagate(self, delta, params, saved):
        weights, steps = saved
        dweights, db, dh, dx = np.zeros(weights.shape), np.zeros(UNITS), 0, []
        for (both, h), dy in zip(steps[::-1], delta.transpose(1, 2, 0)[::-1], strict=True):
            da = (1 - h * h) * (dy + dh)
            dweights, db = dweights + np.dot(da, both.T), db + np.sum(da, axis=1)
            dcolumn, dh = np.split(np.dot(weights.T, da), [len(both) - UNITS])
            dx.append(dcolumn.T)
        return np.stack(dx[::-1], axis=1), (dweights.T[:-UNITS], dweights.T[-UNITS:], db)


class WithDictionaries(Elman):
    """Keeps each step's values by its number, and leaves the kernels' gradients until after the loop."""

    def forward(self, x, params, mode):
        W, U, b = params
        h, from_x = {-1: np.zeros_like(x, shape=(len(x), UNITS))}, x @ W + b
        for t in range(x.shape[1]):
            h[t] = np.tanh(from_x[:, t, :] + h[t - 1] @ U)
        states = np.concatenate([each[:, None] for each in h.values()], axis=1)
        return states[:, 1:], (x, states)

    def backpropagate(self, delta, params, saved):
        (W, U, _), (x, states) = params, saved
        dh, da = 0, {}
        for t in range(x.shape[1] - 1, -1, -1):
            da[t] = (delta[:, t] + dh) * (1 - np.square(states[:, t + 1]))
            dh = da[t] @ U.T
        sums = np.stack([da[t] for t in sorted(da)], axis=1)
        dW, dU = ((each.mT @ sums).sum(0) for each in (x, states[:, :-1]))
        return sums @ W.T, (dW, dU, sums.sum((0, 1)))


@pytest.mark.parametrize("style", [WithLists, InColumns, WithDictionaries])
@pytest.mark.parametrize(("batch_size", "threads"), [(1, 1), (UNITS, 1), (17, 3)])
def test_each_style_compiles_and_equals_the_built_in_layer(style, batch_size, threads):
    own, built_in = (
        Case((nn.Dense(3), layer, nn.Dense(2)), (4, 2))
        for layer in (style(), nn.SimpleRNN(UNITS, return_sequences=True))
    )
    x, y = own.data(21)
    net, twin = own.network(), built_in.network()
    twin.set_weights(net.get_weights())
    net.fit(x, y, batch_size, engine="native", threads=threads)
    twin.fit(x, y, batch_size, engine="numpy")
    np.testing.assert_allclose(net.predict(x, engine="native"), twin.predict(x), atol=1e-12)


def test_a_cell_that_starts_from_float64_zeros_keeps_a_float32_network():
    case = Case((nn.Dense(3), InColumns(), nn.Dense(2)), (4, 2))
    assert_engines_agree(case, *case.data(21), "float32", batch_size=16, threads=2)


@pytest.mark.parametrize("layer", [nn.GRU(UNITS, return_sequences=True), WithLists()])
def test_ten_times_the_length_takes_about_ten_times_the_memory(monkeypatch, layer):
    monkeypatch.setattr("ournet.engines.native.memory.SLAB_BYTES", 0)  # its steps would hide the growth

    def peak(steps):
        case = Case((layer,), (steps, 2))
        net, (x, y) = case.network(), case.data(32)
        tracemalloc.start()
        net.fit(x, y, engine="native", threads=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(8)  # compiles the routines
    assert peak(160) < 12 * peak(16)
