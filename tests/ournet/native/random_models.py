"""Seeded random models, with the data and the options to fit them."""

import math
import random

import numpy as np

import ournet as nn
from ournet import Dense
from tests.cases import Case

SIZES = (1, 2, 3, 5, 7, 8, 9, 16, 17, 33)
OPTIMIZERS = (
    nn.SGD(0.01),
    nn.SGD(0.01, 0.9, nesterov=True, global_clipnorm=0.5),
    nn.SGD(0.01, clipnorm=0.1, weight_decay=0.1),
    nn.Adam(epsilon=0.01, clipvalue=0.05),
    nn.RMSprop(epsilon=0.01, momentum=0.5),
)


class Draw(random.Random):
    def __init__(self, seed, sizes=SIZES):
        super().__init__(seed)
        self.sizes = sizes

    def size(self, most=math.inf):
        return self.choice([size for size in self.sizes if size <= most])

    def one(self, *choices):
        return self.choice(choices)

    def weights(self):
        return {
            "trainable": self.random() > 0.15,
            "use_bias": self.random() > 0.2,
            "kernel_regularizer": self.one(None, None, None, nn.L2(0.01)),
        }

    def dense(self, units):
        return Dense(units, self.one(None, "tanh", "sigmoid", "gelu", "elu"), **self.weights())

    def keeping(self, shape, depth=0):
        """Layers whose output has the shape of their input."""
        choices = [
            lambda: [self.dense(self.size()), self.dense(shape[-1])],
            lambda: [nn.Dropout(0.25)],
            lambda: [nn.BatchNormalization(epsilon=0.1), nn.Tanh()],
            lambda: [nn.LayerNormalization(epsilon=0.1) if shape[-1] > 1 else nn.SiLU()],
            lambda: [nn.Reshape((-1,)), nn.Softplus(), nn.Reshape(shape)],
            lambda: [nn.Columns(self.choices(range(shape[-1]), k=self.size(9))), self.dense(shape[-1])],
        ]
        if depth < 2:
            choices += [
                lambda: [nn.Residual(self.keeping(shape, depth + 1))],
                lambda: [nn.Branches([self.keeping(shape, depth + 1), []], self.one("multiply", "average"))],
                lambda: [
                    nn.Branches([[self.dense(self.size())], self.keeping(shape, depth + 1), []]),
                    self.dense(shape[-1]),
                ],
            ]
        if len(shape) == 2:
            heads = self.randint(1, 3), self.size(17)
            options = {"use_causal_mask": self.one(False, True), "dropout": self.one(0, 0.25)}
            choices += [lambda: [nn.MultiHeadAttention(*heads, **options)]] * 3
            choices += [lambda: [nn.PositionEmbedding()], lambda: [self.recurrent(shape[-1], True)]]
        return self.choice(choices)()

    def recurrent(self, units, return_sequences, go_backwards=False):
        return self.one(nn.SimpleRNN, nn.GRU, nn.LSTM)(
            units,
            return_sequences=return_sequences,
            go_backwards=go_backwards,
            dropout=self.one(0, 0, 0.25),
            **self.weights(),
        )

    def changing(self, shape):
        """Layers that suit rows of this shape."""
        window = (
            self.randint(1, 3),
            self.randint(1, 2),
            self.one("same", "valid" if min(shape) > 2 else "same"),
        )
        options, keeps_steps = {"activation": "tanh", **self.weights()}, self.one(False, True)
        by_axes = {
            1: [self.dense(self.size()), self.dense(self.size()), nn.RepeatVector(self.size(5))],
            2: [
                nn.Conv1D(self.size(), *window, **options),
                nn.Conv1D(self.size(), 3, padding="causal", dilation_rate=2, **options),
                self.one(nn.MaxPooling1D, nn.AveragePooling1D)(*window),
                self.one(nn.GlobalMaxPooling1D(), nn.GlobalAveragePooling1D(), nn.ZeroPadding1D((0, 2))),
                self.recurrent(self.size(), keeps_steps, self.one(False, True)),
                self.recurrent(self.size(), keeps_steps),
                nn.Bidirectional(self.recurrent(self.size(), keeps_steps), self.one("concat", "mul")),
            ],
            3: [
                nn.Conv2D(self.size(70), *window, **options),
                nn.Conv2D(self.size(70), *window, **options),
                nn.Conv2DTranspose(self.size(9), *window, **options),
                self.one(nn.MaxPooling2D, nn.AveragePooling2D)(*window),
                self.one(nn.GlobalMaxPooling2D(), nn.GlobalAveragePooling2D(), nn.UpSampling2D((1, 2))),
            ],
        }
        return [self.choice([*by_axes[len(shape)], *[nn.Flatten()] * (len(shape) > 1)])]

    def case(self):
        steps, tokens, padded = self.size(9), 0, False
        shape, layers = (
            self.one((self.size(),), (steps, self.size()), (steps, self.size(9), self.size(9))),
            [],
        )
        if self.random() < 0.25:
            shape, tokens, padded = (steps + 1,), self.one(3, 40, 1000), self.one(False, True)
            layers = [nn.Embedding(tokens, self.size(), "glorot_uniform", mask_zero=padded)]
        for _ in range(self.randint(1, 4)):
            reached = nn.Sequential(layers).output_shape(shape) if layers else shape
            layers += self.one(self.keeping, self.changing)(reached)
        last, loss = self.one(
            (Dense(self.size()), self.one(nn.MeanSquaredError(), nn.Huber())),
            (Dense(self.size(), "sigmoid"), nn.BinaryCrossEntropy()),
            (Dense(self.size() + 1, "softmax"), nn.CrossEntropy(ignore_class=self.one(None, -1))),
        )
        flat = [nn.Flatten()] * (len(nn.Sequential(layers).output_shape(shape)) > 2)
        return Case((*layers, *flat, last), shape, loss, self.choice(OPTIMIZERS), tokens, padded)


def random_job(seed, sizes=SIZES):
    """A case, x, y, and the options of `fit`. Most jobs end each epoch with a short batch."""
    draw = Draw(seed, sizes)
    case, batch_size = draw.case(), draw.size()
    if "BatchNormalization" in repr(case):
        batch_size = max(batch_size, 2)
    rows = batch_size + draw.randint(1, batch_size)
    options = {"batch_size": batch_size, "steps": 3, "threads": draw.randint(1, 3)}
    if draw.random() < 0.3:
        options["sample_weight"] = np.random.default_rng(seed).uniform(0, 2, rows)
    return case, *case.data(rows, seed), options
