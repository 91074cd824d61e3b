"""In the conventions of CS231n's notes: class numbers, a bare softmax, and a penalty that is always on."""

import numpy as np

STRENGTH = 1e-3


class Adapter:
    def __init__(self, kernels, biases, activations, loss, learning_rate):
        if activations != ["relu", "softmax"]:
            raise NotImplementedError("ReLU, then softmax")
        self.w, self.b, self.rate = kernels, [b[None] for b in biases], learning_rate

    def outputs(self, x):
        hidden = (x @ self.w[0] + self.b[0]).clip(0)
        e = np.exp(hidden @ self.w[1] + self.b[1])
        return [hidden, e / e.sum(1, keepdims=True)]

    def step(self, x, y):
        hidden, p = self.outputs(x)
        right = np.arange(len(x)), y.argmax(1)
        loss = -np.log(p[right]).mean() + STRENGTH / 2 * sum((w * w).sum() for w in self.w)
        p[right] -= 1
        upper = p / len(x)
        lower = np.where(hidden > 0, upper @ self.w[1].T, 0)
        for i, (below, delta) in enumerate([(x, lower), (hidden, upper)]):
            self.w[i] -= self.rate * (below.T @ delta + STRENGTH * self.w[i])
            self.b[i] -= self.rate * delta.sum(0, keepdims=True)
        return loss

    def weights(self):
        return self.w, self.b
