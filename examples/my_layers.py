"""Layers as a course sets them: `forward` returns its output and a cache, and `backward` takes the cache.

python -m experiments.check examples/my_layers.py
"""

import numpy as np


def windows(shape, size, stride):
    """For images with channels first: each window's place in the output, and its pixels."""
    for i, top in enumerate(range(0, shape[2] - size + 1, stride)):
        for j, left in enumerate(range(0, shape[3] - size + 1, stride)):
            yield np.s_[:, :, i, j], np.s_[:, :, top : top + size, left : left + size]


def conv_forward(x, w, b, stride, pad):
    x = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    y = np.zeros((len(x), len(w), *((side - w.shape[2]) // stride + 1 for side in x.shape[2:])))
    for place, pixels in windows(x.shape, w.shape[2], stride):
        y[place] = np.einsum("ncij,fcij->nf", x[pixels], w) + b
    return y, (x, w, stride, pad)


def conv_backward(dy, cache):
    x, w, stride, pad = cache
    dx, dw = np.zeros_like(x), np.zeros_like(w)
    for place, pixels in windows(x.shape, w.shape[2], stride):
        dx[pixels] += np.einsum("nf,fcij->ncij", dy[place], w)
        dw += np.einsum("nf,ncij->fcij", dy[place], x[pixels])
    return dx[:, :, pad : x.shape[2] - pad, pad : x.shape[3] - pad], dw, dy.sum(axis=(0, 2, 3))


def pool_forward(x, size, stride):
    y = np.zeros((*x.shape[:2], *((side - size) // stride + 1 for side in x.shape[2:])))
    for place, pixels in windows(x.shape, size, stride):
        y[place] = x[pixels].max(axis=(2, 3))
    return y, (x, y, size, stride)


def pool_backward(dy, cache):
    x, y, size, stride = cache
    dx = np.zeros_like(x)
    for place, pixels in windows(x.shape, size, stride):
        dx[pixels] += (x[pixels] == y[place][..., None, None]) * dy[place][..., None, None]
    return dx


def norm_forward(x, gamma, beta, axis):
    deviation = np.sqrt(x.var(axis, keepdims=True) + 1e-5)
    standard = (x - x.mean(axis, keepdims=True)) / deviation
    return gamma * standard + beta, (standard, deviation, gamma, axis)


def norm_backward(dy, cache):
    standard, deviation, gamma, axis = cache
    d = dy * gamma
    dx = d - d.mean(axis, keepdims=True) - standard * (d * standard).mean(axis, keepdims=True)
    return dx / deviation, (dy * standard).sum(axis=0), dy.sum(axis=0)


def rnn_forward(x, h0, wx, wh, b):
    h = [h0]
    for t in range(x.shape[1]):
        h.append(np.tanh(x[:, t] @ wx + h[t] @ wh + b))
    return np.stack(h[1:], axis=1), (x, h, wx, wh)


def rnn_backward(dy, cache):
    x, h, wx, wh = cache
    dz, dh = np.zeros_like(dy), 0
    for t in reversed(range(x.shape[1])):
        dz[:, t] = (dy[:, t] + dh) * (1 - h[t + 1] ** 2)
        dh = dz[:, t] @ wh.T
    return dz @ wx.T, dh, *kernel_gradients(x, h, dz)


def kernel_gradients(x, h, dz):
    return np.einsum("ntd,ntz->dz", x, dz), np.einsum("tnh,ntz->hz", h[:-1], dz), dz.sum(axis=(0, 1))


def lstm_forward(x, h0, wx, wh, b):
    h, c, gates = [h0], [np.zeros_like(h0)], []
    for t in range(x.shape[1]):
        *sums, g = np.split(x[:, t] @ wx + h[t] @ wh + b, 4, axis=1)
        (i, f, o), g = 1 / (1 + np.exp(-np.array(sums))), np.tanh(g)
        c.append(f * c[t] + i * g)
        h.append(o * np.tanh(c[t + 1]))
        gates.append((i, f, o, g))
    return np.stack(h[1:], axis=1), (x, h, c, gates, wx, wh)


def lstm_backward(dy, cache):
    x, h, c, gates, wx, wh = cache
    dz, dh, dc = np.zeros((*x.shape[:2], wx.shape[1])), 0, 0
    for t in reversed(range(x.shape[1])):
        (i, f, o, g), squashed = gates[t], np.tanh(c[t + 1])
        dh = dh + dy[:, t]
        dc = dc + dh * o * (1 - squashed**2)
        of_sigmoids = [dc * g * i * (1 - i), dc * c[t] * f * (1 - f), dh * squashed * o * (1 - o)]
        dz[:, t] = np.hstack([*of_sigmoids, dc * i * (1 - g**2)])
        dh, dc = dz[:, t] @ wh.T, dc * f
    return dz @ wx.T, dh, *kernel_gradients(x, h, dz)


def attention_forward(q, k, v):
    scale = q.shape[-1] ** -0.5
    scores = scale * q @ k.mT
    e = np.exp(scores - scores.max(axis=-1, keepdims=True))
    p = e / e.sum(axis=-1, keepdims=True)
    return p @ v, (q, k, v, p, scale)


def attention_backward(dy, cache):
    q, k, v, p, scale = cache
    dp = dy @ v.mT
    ds = scale * p * (dp - (dp * p).sum(axis=-1, keepdims=True))
    return ds @ k, ds.mT @ q, p.mT @ dy


# All that you need to write for layers of your own.
LAYER_CHECKS = {
    "conv": (conv_forward, conv_backward),
    "max_pool": (pool_forward, pool_backward),
    "batch_norm": (lambda x, gamma, beta: norm_forward(x, gamma, beta, axis=0), norm_backward),
    "layer_norm": (lambda x, gamma, beta: norm_forward(x, gamma, beta, axis=1), norm_backward),
    "rnn": (rnn_forward, rnn_backward),
    "lstm": (lstm_forward, lstm_backward),
    "attention": (attention_forward, attention_backward),
}
