"""Random programs as users' layers."""

from functools import partial

import numpy as np

import ournet as nn
from ournet.engines.gradient import TakesTheGradient
from tests.ournet.trace.programs import FINITE, TEMPLATES, generate, quietly, values

CODES = {3.25: np.inf, -3.25: -np.inf, 4.25: np.nan}  # a network takes only finite numbers


class Trial:
    """Its inputs are x (rows, width), y (rows, 3, width), and the weights w (width, 5) and u (width,)."""

    def __init__(self, seed, length, extreme=True, mixes_rows=False, templates=TEMPLATES):
        self.seed, self.extreme, rng = seed, extreme, np.random.default_rng(seed)
        self.dtype, self.width = (
            ("float32", "float32", "float64")[seed % 3],
            int(rng.choice([2, 3, 4, 5, 6, 16, 19, 40, 128])),
        )
        self.special = [*FINITE, *CODES] if extreme else []
        self.params = [
            values(rng, shape, self.dtype, self.special) for shape in ((self.width, 5), (self.width,))
        ]
        inputs = lambda rows: self.inputs(self.rows(rows), self.params)  # noqa: E731
        self.program = generate(seed, inputs, length, extreme, mixes_rows, templates)
        self.chosen, self.is_tame = self.ends(), False  # a fit refuses values that are not finite

    def ends(self):
        """The values that nothing reads, and a few that something does."""
        read = {name for step in self.program.steps for name in step.reads}
        return [
            step.name for at, step in enumerate(self.program.steps) if step.name not in read or at % 4 == 3
        ]

    def rows(self, count):
        return values(
            np.random.default_rng([self.seed, count]), (count, 4 * self.width), self.dtype, self.special
        )

    def inputs(self, rows, params):
        y = rows[:, self.width : 4 * self.width].reshape(len(rows), 3, -1)
        for code, meaning in CODES.items() if self.extreme else ():
            y = np.where(y == code, meaning, y)
        return {"x": rows[:, : self.width], "y": y, "w": params[0], "u": params[1]}

    def by_rows(self, known):
        """The chosen values that have an axis for the rows, side by side after x."""
        rows, axes = len(known["x"]), self.program.row_axes
        kept = [name for name in self.chosen if len(axes[name]) == 1]
        parts = [np.moveaxis(known[name], axes[name][0], 0).reshape(rows, -1) for name in kept]
        return np.concatenate([known["x"][:, :1], *(part.astype(self.dtype) for part in parts)], axis=1)

    def without_rows(self, known):
        return [
            known[name].astype(self.dtype).reshape(known[name].shape or 1)
            for name in self.chosen
            if not self.program.row_axes[name]
        ]

    def predictor(self):
        with quietly():
            width = self.by_rows(self.program(self.inputs(self.rows(1), self.params))).shape[1]
        net = nn.Network([Forward(self, width)], 4 * self.width, dtype=self.dtype)
        net.set_weights(self.params)
        return net

    def assert_predicted(self, found, x):
        self.program.assert_agrees([found], self.inputs(x, self.params), lambda known: [self.by_rows(known)])

    def assert_fit_agrees(self, count, threads):
        """The rows are the kernel of a first layer, so its gradient is what `backward` gives."""
        x = self.rows(count) + 0.0  # the product with the identity makes −0 into 0
        inputs = self.inputs(x, self.params)
        with quietly():
            known = self.program(inputs)
            width = max(self.by_rows(known).shape[1], x.shape[1])
            shapes = [each.shape for each in self.without_rows(known)]
            self.is_tame = all((abs(known[name].astype(float)) < 1e9).all() for name in self.chosen)
            self.is_tame &= not self.extreme
        layers = [nn.Dense(width, use_bias=False), Backward(self, shapes)]
        net = nn.Network(layers, count, optimizer=TakesTheGradient(), dtype=self.dtype)
        net.set_weights([np.pad(x, ((0, 0), (0, width - x.shape[1]))), *self.params, *map(np.zeros, shapes)])
        net.fit(np.eye(count), np.zeros(count), count, shuffle=False, engine="native", threads=threads)
        self.program.assert_agrees(net.get_weights(), inputs, partial(self.gradients, width=width))

    def gradients(self, known, width):
        """w and u are overwritten with values that were made from them, which tests the order of the work."""
        delta, others = self.by_rows(known), self.without_rows(known)
        own = [[known[name], *(x for x in others if x.shape == known[name].shape)][-1] for name in "wu"]
        results = [np.pad(delta, ((0, 0), (0, width - delta.shape[1]))), *own, *others]
        if self.is_tame:
            return results
        return [np.nan_to_num(each, nan=7, posinf=8, neginf=9).clip(-1e9, 1e9) for each in results]


class Forward(nn.Layer):
    def __init__(self, trial, width):
        self.run = lambda x, params: trial.by_rows(trial.program(trial.inputs(x, params)))
        self.shapes, self.width = [each.shape for each in trial.params], width

    def output_shape(self, input_shape):
        return (self.width,)

    def parameters(self, input_shape):
        return tuple(map(nn.Parameter, self.shapes))

    def forward(self, x, params, mode):
        return self.run(x, params), None


class Backward(Forward):
    def __init__(self, trial, shapes):
        self.run = lambda x, params: trial.gradients(trial.program(trial.inputs(x, params)), x.shape[1])
        self.shapes, self.width = [each.shape for each in trial.params] + shapes, 1

    def forward(self, x, params, mode):
        return np.tanh(x[:, :1]), x

    def backpropagate(self, delta, params, saved):
        delta, *gradients = self.run(saved, params)
        return delta, tuple(gradients)
