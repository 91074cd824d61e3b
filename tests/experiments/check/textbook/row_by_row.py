"""In the conventions of Rashid's book: no biases, (outputs, inputs) matrices, an update after each record."""

import numpy as np
from scipy.special import expit


class Adapter:
    def __init__(self, kernels, biases, activations, loss, learning_rate):
        if activations != ["sigmoid", "sigmoid"]:
            raise NotImplementedError("two sigmoid layers")
        self.lower, self.upper, self.rate, self.biases = kernels[0].T, kernels[1].T, learning_rate, biases

    def learn(self, record, target):
        hidden = expit(self.lower @ record)
        output = expit(self.upper @ hidden)
        error = target - output
        delta = error * output * (1 - output)
        blame = self.upper.T @ delta
        self.upper += self.rate * np.outer(delta, hidden)
        self.lower += self.rate * np.outer(blame * hidden * (1 - hidden), record)
        return error @ error / 2

    def step(self, x, y):
        return sum(map(self.learn, x, y))

    def outputs(self, x):
        return expit(self.upper @ expit(self.lower @ x.T)).T.squeeze()

    def weights(self):
        return [self.lower.T, self.upper.T], self.biases
