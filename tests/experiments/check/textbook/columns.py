"""In the conventions of Nielsen's book: one column at a time, sigmoids only, half the squared error."""

import numpy as np


def logistic(z):
    return 1 / (1 + np.exp(-z))


def logistic_slope(z):
    return logistic(z) * logistic(-z)


class Adapter:
    def __init__(self, kernels, biases, activations, loss, learning_rate):
        if set(activations) != {"sigmoid"}:
            raise NotImplementedError("sigmoids only")
        self.w, self.b, self.eta = [k.T for k in kernels], [b[:, None] for b in biases], learning_rate

    def cost(self, a, y, z):
        return 0.5 * np.linalg.norm(a - y) ** 2, (a - y) * logistic_slope(z)

    def feed(self, a):
        zs, seen = [], [a]
        for w, b in zip(self.w, self.b, strict=True):
            zs.append(w @ seen[-1] + b)
            seen.append(logistic(zs[-1]))
        return zs, seen

    def step(self, x, y):
        total, dw, db = 0, [0] * len(self.w), [0] * len(self.w)
        for example, target in zip(x[:, :, None], y[:, :, None], strict=True):
            zs, seen = self.feed(example)
            cost, delta = self.cost(seen[-1], target, zs[-1])
            total += cost
            for i in reversed(range(len(self.w))):
                dw[i], db[i] = dw[i] + delta @ seen[i].T, db[i] + delta
                if i:
                    delta = self.w[i].T @ delta * logistic_slope(zs[i - 1])
        self.w = [w - self.eta / len(x) * d for w, d in zip(self.w, dw, strict=True)]
        self.b = [b - self.eta / len(x) * d for b, d in zip(self.b, db, strict=True)]
        return total / len(x)

    def outputs(self, x):
        return self.feed(x.T)[1][-1].T

    def weights(self):
        return [w.T for w in self.w], self.b
