"""A network from scratch, and the adapter that lets ournet check it and time it.

python -m experiments.check examples/my_net.py
python -m experiments.mnist --quick --contenders examples/my_net.py,keras
"""

import numpy as np


def softmax(z):
    e = np.exp(z - z.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


# Each activation, and its derivative in terms of its output.
ACTIVATIONS = {
    "linear": (lambda z: z, lambda a: 1),
    "relu": (lambda z: np.maximum(z, 0), lambda a: a > 0),
    "sigmoid": (lambda z: 1 / (1 + np.exp(-z)), lambda a: a * (1 - a)),
    "tanh": (np.tanh, lambda a: 1 - a * a),
    "softmax": (softmax, lambda a: 1),  # the delta of cross_entropy has already passed through it
}


def mse(output, y):
    error = output - y
    return np.mean(error**2), 2 * error / error.size


def cross_entropy(output, y):
    return -np.mean(np.log(np.sum(y * output, axis=1))), (output - y) / len(y)


class MyNet:
    def __init__(self, kernels, biases, activations):
        self.kernels, self.biases = kernels, biases
        self.activations = [ACTIVATIONS[name] for name in activations]

    def forward(self, x):
        """The input, and then the output of each layer."""
        outputs = [x]
        for kernel, bias, (function, _) in zip(self.kernels, self.biases, self.activations, strict=True):
            outputs.append(function(outputs[-1] @ kernel + bias))
        return outputs

    def train(self, x, y, loss_function, rate):
        outputs = self.forward(x)
        loss, delta = loss_function(outputs[-1], y)
        for i in reversed(range(len(self.kernels))):
            _, derivative = self.activations[i]
            delta = delta * derivative(outputs[i + 1])
            kernel_gradient, bias_gradient = outputs[i].T @ delta, delta.sum(axis=0)
            if i > 0:
                delta = delta @ self.kernels[i].T
            self.kernels[i] -= rate * kernel_gradient
            self.biases[i] -= rate * bias_gradient
        return loss


class Adapter:
    """All that you need to write for a network of your own."""

    def __init__(self, kernels, biases, activations, loss, learning_rate):
        self.net = MyNet(kernels, biases, activations)
        self.loss_function = {"mse": mse, "cross_entropy": cross_entropy}[loss]
        self.learning_rate = learning_rate

    def step(self, x, y):
        return self.net.train(x, y, self.loss_function, self.learning_rate)

    def outputs(self, x):
        return self.net.forward(x)[1:]

    def weights(self):
        return self.net.kernels, self.net.biases
