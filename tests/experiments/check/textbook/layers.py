"""Right layers in conventions other than those of the shipped example."""

import numpy as np
from scipy.signal import convolve2d, correlate2d


class Rectifier:
    def forward(self, x):
        self.on = x > 0
        return (x * self.on).astype(np.float32)

    def backward(self, delta):
        return delta * self.on


def conv(x, w, b, stride, pad):
    x = np.pad(x, [(0, 0), (pad, pad), (pad, pad)])
    y = np.array([sum(convolve2d(c, k, "valid") for c, k in zip(x, f, strict=True)) for f in w])
    return y[:, ::stride, ::stride] + b[:, None, None], (x, w, stride, pad, y.shape)


def conv_back(dy, cache):
    x, w, stride, pad, shape = cache
    spread = np.zeros(shape)
    spread[:, ::stride, ::stride] = dy
    dx = sum(np.array([convolve2d(d, k[::-1, ::-1]) for k in f]) for d, f in zip(spread, w, strict=True))
    dw = np.array([[correlate2d(c, d, "valid")[::-1, ::-1] for c in x] for d in spread])
    return dx[:, pad : dx.shape[1] - pad, pad : dx.shape[2] - pad], dw, dy.sum((1, 2))


def pool(x, size, stride):
    if size != stride:
        raise NotImplementedError("windows may not overlap")
    n, h, w, c = x.shape
    return x.reshape(n, h // size, size, w // size, size, c).mean((2, 4)), size


def norm(x, gamma, beta):
    scale = (x.var((0, 2, 3), keepdims=True) + 1e-5) ** -0.5
    z = (x - x.mean((0, 2, 3), keepdims=True)) * scale
    return gamma[:, None, None] * z + beta[:, None, None], (z, gamma[:, None, None] * scale)


def norm_back(dy, cache):
    (z, scale), axes = cache, (0, 2, 3)
    dx = scale * (dy - dy.mean(axes, keepdims=True) - z * (dy * z).mean(axes, keepdims=True))
    return dx, (dy * z).sum(axes), dy.sum(axes)


def rnn(x, wx, wh, b):
    h = [np.zeros((x.shape[1], len(b)))]
    for step in x:
        h.append(np.tanh(step @ wx.T + h[-1] @ wh.T + b))
    return h[-1], (x, h, wx, wh)


def rnn_back(dh, cache):
    (x, h, wx, wh), dz = cache, []
    for state in h[:0:-1]:
        dz.insert(0, dh * (1 - state**2))
        dh = dz[0] @ wh
    return dz @ wx, np.einsum("tnu,tnd->ud", dz, x), np.einsum("tnu,tnv->uv", dz, h[:-1]), np.sum(dz, (0, 1))


def attend(x, wq, wk, wv, wo, heads):
    steps, width = x.shape
    q, k, v = ((x @ w).reshape(steps, heads, -1).swapaxes(0, 1) for w in (wq, wk, wv))
    p = np.tril(np.exp(q @ k.mT / np.sqrt(width / heads)))
    p /= p.sum(-1, keepdims=True)
    joined = np.hstack(p @ v)
    return joined @ wo, (x, wq, wk, wv, wo, q, k, v, p, joined)


def attend_back(dy, cache):
    x, wq, wk, wv, wo, q, k, v, p, joined = cache
    d = (dy @ wo.T).reshape(len(x), len(p), -1).swapaxes(0, 1)
    ds = p * (d @ v.mT - (d * (p @ v)).sum(-1, keepdims=True)) / np.sqrt(q.shape[-1])
    dq, dk, dv = map(np.hstack, (ds @ k, ds.mT @ q, p.mT @ d))
    return dq @ wq.T + dk @ wk.T + dv @ wv.T, x.T @ dq, x.T @ dk, x.T @ dv, joined.T @ dy


rectifier = Rectifier()
LAYER_CHECKS = {
    "dense": (lambda a, w, b: (w @ a + b, (a, w)), lambda dz, c: (c[1].T @ dz, dz @ c[0].T, dz.sum(1))),
    "relu": (rectifier.forward, rectifier.backward),
    "conv single": (conv, conv_back),
    "average_pool": (pool, lambda dy, size: dy.repeat(size, 1).repeat(size, 2) / size**2),
    "batch_norm_2d": (norm, norm_back),
    "rnn": (rnn, rnn_back),
    "causal_self_attention single": (attend, attend_back),
    "product": (lambda a, b: (a * b, (a, b)), lambda dy, c: (dy * c[1], dy * c[0]), [(2, 3), (2, 3)]),
}
