"""In the conventions of Ng's course: examples in columns, the logistic cost, λ/2m, and averaged momentum."""

import numpy as np


class Adapter:
    def __init__(self, kernels, biases, activations, loss, learning_rate, momentum=0, l2=0):
        if activations[-1] != "sigmoid" or set(activations[:-1]) != {"relu"}:
            raise NotImplementedError("ReLUs, then a sigmoid")
        self.p = [array for k, b in zip(kernels, biases, strict=True) for array in (k.T, b[:, None])]
        self.v, self.alpha, self.beta, self.lambd = [0] * len(self.p), learning_rate, momentum, l2

    def propagate(self, a):
        seen = [a]
        for w, b in zip(self.p[::2], self.p[1::2], strict=True):
            z = w @ seen[-1] + b
            seen.append(1 / (1 + np.exp(-z)) if w is self.p[-2] else z * (z > 0))
        return seen

    def step(self, x, y):
        (*seen, a), y, m, grads = self.propagate(x.T), y.T, len(x), []
        cost = -np.sum(y * np.log(a + 1e-8) + (1 - y) * np.log(1 - a + 1e-8)) / m
        dz = a - y
        for w, below in zip(self.p[-2::-2], seen[::-1], strict=True):
            cost += self.lambd / (2 * m) * np.sum(w**2)
            grads[:0] = (dz @ below.T + self.lambd * w) / m, dz.mean(axis=1, keepdims=True)
            dz = w.T @ dz * (below > 0)
        self.v = [self.beta * v + (1 - self.beta) * g for v, g in zip(self.v, grads, strict=True)]
        self.p = [p - self.alpha * v for p, v in zip(self.p, self.v, strict=True)]
        return cost

    def outputs(self, x):
        return [a.T for a in self.propagate(x.T)[1:]]

    def weights(self):
        return [w.T for w in self.p[::2]], self.p[1::2]
