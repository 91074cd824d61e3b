"""my_net.py with all that the check can ask for: binary cross-entropy, momentum, Adam and L2.

python -m experiments.check examples/my_adam_net.py
"""

import numpy as np
from my_net import MyNet, cross_entropy, mse


def binary_cross_entropy(output, y):
    loss = -np.mean(y * np.log(output) + (1 - y) * np.log(1 - output))
    return loss, (output - y) / (output * (1 - output)) / y.size


LOSSES = {"mse": mse, "cross_entropy": cross_entropy, "binary_cross_entropy": binary_cross_entropy}


class Momentum:
    def __init__(self, momentum):
        self.momentum, self.velocity = momentum, 0

    def direction(self, gradient):
        self.velocity = self.momentum * self.velocity + gradient
        return self.velocity


class Adam:
    def __init__(self):
        self.mean, self.square, self.steps = 0, 0, 0

    def direction(self, gradient):
        self.steps += 1
        self.mean = 0.9 * self.mean + 0.1 * gradient
        self.square = 0.999 * self.square + 0.001 * gradient**2
        mean, square = self.mean / (1 - 0.9**self.steps), self.square / (1 - 0.999**self.steps)
        return mean / (np.sqrt(square) + 1e-8)


class Adapter:
    losses = tuple(LOSSES)

    def __init__(self, kernels, biases, activations, loss, learning_rate, momentum=0.0, adam=False, l2=0.0):
        self.net, self.loss_function = MyNet(kernels, biases, activations), LOSSES[loss]
        self.rate, self.l2 = learning_rate, l2
        self.rules = [[Adam() if adam else Momentum(momentum) for _ in range(2)] for _ in kernels]

    def step(self, x, y):
        outputs = self.net.forward(x)
        loss, delta = self.loss_function(outputs[-1], y)
        for i, (kernel_rule, bias_rule) in reversed(list(enumerate(self.rules))):
            kernel, bias, (_, derivative) = self.net.kernels[i], self.net.biases[i], self.net.activations[i]
            loss += self.l2 * np.sum(kernel**2)
            delta = delta * derivative(outputs[i + 1])
            kernel_gradient, bias_gradient = outputs[i].T @ delta + 2 * self.l2 * kernel, delta.sum(axis=0)
            delta = delta @ kernel.T
            kernel -= self.rate * kernel_rule.direction(kernel_gradient)
            bias -= self.rate * bias_rule.direction(bias_gradient)
        return loss

    def outputs(self, x):
        return self.net.forward(x)[1:]

    def weights(self):
        return self.net.kernels, self.net.biases
