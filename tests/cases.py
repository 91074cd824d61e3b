"""Small networks that between them use every part of the library. Importing this loads no framework.

`CASES` has an entry named after each class in `BUILT_IN`, and more for options that change the arithmetic.
Settings that TensorFlow would round to float32 are ones that float32 holds exactly.
"""

import dataclasses
from dataclasses import dataclass

import numpy as np

import ournet as nn
from ournet import SGD, Dense, Network


@dataclass(frozen=True)
class Case:
    layers: tuple = (Dense(6, "tanh"), Dense(3))
    input_shape: tuple = (5,)
    loss: nn.Loss = nn.MeanSquaredError()  # noqa: RUF009 (frozen)
    optimizer: nn.Optimizer = SGD(0.1)  # noqa: RUF009

    def network(self, dtype="float64", seed=0):
        """Weights are nudged off their start, where zero biases and unit scales would hide mistakes."""
        net = Network(self.layers, self.input_shape, self.loss, self.optimizer, seed, dtype)
        rng = np.random.default_rng(seed)
        net.set_weights([array + rng.uniform(-0.05, 0.05, array.shape) for array in net.get_weights()])
        return net

    def data(self, rows, seed=0):
        """Float64 inputs, and targets to suit the loss: class numbers for `CrossEntropy`."""
        rng = np.random.default_rng([seed, 7])
        x = rng.standard_normal((rows, *self.input_shape))
        (outputs,) = self.network().model.shapes[-1]
        if isinstance(self.loss, nn.CrossEntropy):
            return x, rng.integers(0, outputs, rows)
        y = rng.standard_normal((rows, outputs))
        return x, (y > 0).astype(float) if isinstance(self.loss, nn.BinaryCrossEntropy) else y

    def parts(self):
        """Every layer, loss, optimizer, schedule and penalty in use."""
        parts = [*self.network().layers, self.loss, self.optimizer]
        settings = [getattr(part, field.name) for part in parts for field in dataclasses.fields(part)]
        return parts + [value for value in settings if dataclasses.is_dataclass(value)]


def hidden(*layers):
    return Case((Dense(6), *layers, Dense(3)))


def image(*layers):
    """The first convolution needs the others' deltas, and unequal sides tell height from width."""
    return Case(
        (nn.Conv2D(3, 2, activation="tanh"), *layers, nn.Flatten(), Dense(3)), (8, 7, 2), optimizer=SGD(0.02)
    )


def classifier(last, loss):
    return Case((Dense(6, "tanh"), Dense(3, last)), loss=loss)


def penalised(penalty):
    return Case((Dense(6, "tanh", kernel_regularizer=penalty), Dense(3, bias_regularizer=penalty)))


CASES = {
    "Dense": Case((Dense(7), Dense(4, use_bias=False), Dense(1)), optimizer=SGD(0.02)),
    "ReLU": hidden(nn.ReLU()),
    "Sigmoid": hidden(nn.Sigmoid()),
    "Softmax": hidden(nn.Softmax()),
    "Tanh": hidden(nn.Tanh(), nn.Tanh()),
    "LeakyReLU": hidden(nn.LeakyReLU(0.25)),
    "ELU": hidden(nn.ELU(0.75), Dense(5, "elu")),
    "GELU": hidden(nn.GELU()),
    "SiLU": hidden(nn.SiLU()),
    "Dropout": hidden(nn.Dropout(0.25), Dense(6, "tanh"), nn.Dropout(0.5)),
    "BatchNormalization": hidden(nn.Tanh(), nn.BatchNormalization(momentum=0.875)),
    "UnitNormalization": hidden(nn.UnitNormalization()),
    "Rescaling": hidden(nn.Rescaling(0.7, -0.3)),
    "Flatten": Case((nn.Flatten(), Dense(3)), (3, 2, 2)),
    "Conv2D": image(nn.Conv2D(2, (3, 2), strides=(2, 1), use_bias=False)),
    "Conv2D-same": image(nn.Conv2D(2, (2, 3), strides=2, padding="same"), nn.BatchNormalization()),
    "MaxPooling2D": image(nn.MaxPooling2D(), nn.MaxPooling2D((3, 2), strides=(1, 2), padding="same")),
    "AveragePooling2D": image(nn.AveragePooling2D(), nn.AveragePooling2D((3, 2), (1, 2), padding="same")),
    "MeanSquaredError": Case(),
    "MeanAbsoluteError": Case(loss=nn.MeanAbsoluteError()),
    "Huber": Case(loss=nn.Huber(0.75)),
    "CrossEntropy": classifier("softmax", nn.CrossEntropy()),
    "CrossEntropy-separate": classifier("softmax", nn.CrossEntropy(fuse=False)),
    "CrossEntropy-logits": classifier(None, nn.CrossEntropy(from_logits=True)),
    "BinaryCrossEntropy": classifier("sigmoid", nn.BinaryCrossEntropy()),
    "BinaryCrossEntropy-separate": classifier("sigmoid", nn.BinaryCrossEntropy(fuse=False)),
    "SGD": Case(optimizer=SGD(0.05, momentum=0.9, weight_decay=0.01, clipvalue=0.125)),
    "SGD-nesterov": Case(optimizer=SGD(0.05, momentum=0.9, nesterov=True, clipnorm=0.25)),
    "Adagrad": Case(optimizer=nn.Adagrad(0.1, initial_accumulator_value=0.25)),
    "RMSprop": Case(optimizer=nn.RMSprop(0.01)),
    "RMSprop-centered": Case(optimizer=nn.RMSprop(0.01, momentum=0.5, centered=True)),
    "Adam": Case(optimizer=nn.Adam(0.01, global_clipnorm=0.75)),
    "AdamW": Case(optimizer=nn.AdamW(0.01, weight_decay=0.1)),
    "ExponentialDecay": Case(optimizer=SGD(nn.ExponentialDecay(0.1, 7, 0.6), momentum=0.5)),
    "ExponentialDecay-stairs": Case(optimizer=nn.AdamW(nn.ExponentialDecay(0.02, 7, 0.6, staircase=True))),
    "CosineDecay": Case(optimizer=SGD(nn.CosineDecay(0.1, 15, alpha=0.25))),
    "L1": penalised(nn.L1(2**-6)),
    "L2": penalised(nn.L2(2**-5)),
    "L1L2": penalised(nn.L1L2(2**-7, 2**-5)),
    "normalize_columns": Case(optimizer=SGD(0.02, normalize_columns=True)),
    "normalize_hidden": Case(
        (Dense(6, "relu"), nn.UnitNormalization(), nn.Rescaling(10), Dense(3, "softmax")),
        loss=nn.CrossEntropy(),
        optimizer=SGD(0.01),
    ),
}
STABILISERS = ("normalize_columns", "normalize_hidden")

# Tables 1 and 2 of Stepanovsky (2021).
SINE = Case(
    (Dense(10, "relu"), Dense(100, "relu"), Dense(100, "relu"), Dense(10, "sigmoid"), Dense(1)),
    (1,),
    optimizer=SGD(0.01),
)
MNIST = Case(
    (Dense(196, "relu"), Dense(98, "relu"), Dense(49, "relu"), Dense(10, "softmax")),
    (784,),
    nn.CrossEntropy(),
)
