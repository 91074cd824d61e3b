"""In the conventions of Trask's first networks: global weights, no biases, sums, and target minus output."""

import numpy as np

first = second = None


def squash(z):
    return 1 / (1 + np.exp(-z))


class Adapter:
    def __init__(self, kernels, biases, activations, loss, learning_rate):
        global first, second
        if activations != ["sigmoid", "sigmoid"]:
            raise NotImplementedError("two sigmoid layers")
        (first, second), self.alpha = kernels, learning_rate

    def step(self, x, y):
        global first, second
        hidden, output = self.outputs(x)
        miss = y - output
        upper = miss * output * (1 - output)
        lower = upper @ second.T * hidden * (1 - hidden)
        second += self.alpha * hidden.T @ upper
        first += self.alpha * x.T @ lower
        return 0.5 * np.sum(miss**2)

    def outputs(self, x):
        return [squash(x @ first), squash(squash(x @ first) @ second)]

    def weights(self):
        return [first, second], None
