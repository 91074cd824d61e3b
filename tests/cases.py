"""Small networks that between them use every part of the library. Importing this loads no framework.

`CASES` has an entry named after each class in `BUILT_IN`, and more for options that change the arithmetic.
Settings that TensorFlow would round to float32 are ones that float32 holds exactly.
"""

import dataclasses
from dataclasses import dataclass, replace

import numpy as np

import ournet as nn
from ournet import SGD, Dense, Network
from ournet.model.places import walk


@dataclass(frozen=True)
class Case:
    layers: tuple = (Dense(6, "tanh"), Dense(3))
    input_shape: tuple = (5,)
    loss: nn.Loss = nn.MeanSquaredError()  # noqa: RUF009 (frozen)
    optimizer: nn.Optimizer = SGD(0.1)  # noqa: RUF009
    tokens: int = 0  # if not 0, the inputs are whole numbers below this
    padded: bool = False  # most rows then end in zeros, and some begin with one

    def network(self, dtype="float64", seed=0):
        """Weights are nudged off their start, where zero biases and unit scales would hide mistakes."""
        net = Network(self.layers, self.input_shape, self.loss, self.optimizer, seed, dtype)
        rng = np.random.default_rng(seed)
        nudges = [rng.uniform(-0.05, 0.05, array.shape) * bool(array.ndim) for array in net.get_weights()]
        net.set_weights([array + nudge for array, nudge in zip(net.get_weights(), nudges, strict=True)])
        return net

    def data(self, rows, seed=0):
        """Float64 inputs, and targets to suit the loss: class numbers for `CrossEntropy`."""
        rng = np.random.default_rng([seed, 7])
        x = self._inputs(rng, (rows, *self.input_shape))
        shape = (rows, *self.network().model.shapes[-1])
        if isinstance(self.loss, nn.CrossEntropy):
            y = rng.integers(0, shape[-1], shape[:-1])
            ignored = self.loss.ignore_class
            return x, y if ignored is None else np.where(rng.random(y.shape) < 0.25, ignored, y)
        y = rng.standard_normal(shape)
        return x, (y > 0).astype(float) if isinstance(self.loss, nn.BinaryCrossEntropy) else y

    def _inputs(self, rng, shape):
        x = rng.integers(self.padded, self.tokens, shape) * 1.0 if self.tokens else rng.standard_normal(shape)
        if self.padded:
            rows, steps = shape[:2]
            x[np.arange(steps) >= rng.integers(2, steps + 1, (rows, 1))] = 0
            x[1::3, 0] = 0
        return x

    def parts(self):
        """Every layer, loss, optimizer, schedule and penalty in use."""
        parts = [*walk(self.network().layers), self.loss, self.optimizer]
        settings = [getattr(part, field.name) for part in parts for field in dataclasses.fields(part)]
        return parts + [value for value in settings if dataclasses.is_dataclass(value)]


def hidden(*layers):
    return Case((Dense(6), *layers, Dense(3)))


def image(*layers):
    """The first convolution needs the others' deltas, and unequal sides tell height from width."""
    return Case(
        (nn.Conv2D(3, 2, activation="tanh"), *layers, nn.Flatten(), Dense(3)), (8, 7, 2), optimizer=SGD(0.02)
    )


def sequence(*layers):
    """Rows of 5 steps. The first layer needs the others' deltas."""
    return Case((Dense(4, "tanh"), *layers, Dense(2)), (5, 3))


def text(*layers, **options):
    """The same for padded tokens. Where the output keeps its steps, the mask reaches the loss."""
    first = nn.Embedding(7, 4, "glorot_uniform", mask_zero=True)
    return Case((first, *layers, Dense(3)), (5,), tokens=7, padded=True, **options)


def classifier(last, loss):
    return Case((Dense(6, "tanh"), Dense(3, last)), loss=loss)


def penalised(penalty):
    return Case((Dense(6, "tanh", kernel_regularizer=penalty), Dense(3, bias_regularizer=penalty)))


def frozen(*layers):
    """Weight decay and a penalty would each move a frozen layer, if they reached it."""
    return replace(hidden(*layers), optimizer=nn.AdamW(0.01, weight_decay=0.125))


IMAGES_AND_ROWS = {
    "Softplus": hidden(nn.Softplus()),
    "LayerNormalization": hidden(nn.LayerNormalization(epsilon=2**-8)),
    "Normalization": hidden(nn.Normalization(mean=np.linspace(-1, 1, 6), variance=np.linspace(0.5, 2, 6))),
    "Normalization-all": sequence(nn.Normalization(axis=None, mean=0.5, variance=3)),
    "Reshape": hidden(nn.Reshape((-1, 2)), Dense(3, "tanh"), nn.Reshape((9,))),
    "Conv2D-dilated": image(nn.Conv2D(2, 2, padding="same", dilation_rate=(2, 3))),
    "Conv2DTranspose": image(nn.Conv2DTranspose(1, (3, 2), strides=(2, 1))),
    "Conv2DTranspose-same": image(nn.Conv2DTranspose(1, (3, 2), (2, 3), "same", use_bias=False)),
    "UpSampling2D": image(nn.UpSampling2D((1, 2))),
    "GlobalAveragePooling2D": image(nn.GlobalAveragePooling2D()),
    "GlobalMaxPooling2D": image(nn.GlobalMaxPooling2D()),
}
BLOCKS = {
    "Sequential": hidden(nn.Sequential([Dense(5, "tanh"), nn.Sequential([nn.BatchNormalization()])])),
    "Sequential-last": Case((Dense(6), nn.Sequential([Dense(3, "softmax")])), loss=nn.CrossEntropy()),
    "Residual": hidden(nn.Residual([nn.LayerNormalization(), Dense(7, "gelu"), Dense(6)])),
    "Residual-shortcut": hidden(nn.Residual([Dense(5, "tanh"), Dense(5)], shortcut=Dense(5))),
    "Residual-dropout": hidden(nn.Residual([nn.Dropout(0.5), Dense(6), nn.Dropout(0.5)])),
    "Branches": hidden(nn.Branches([[Dense(3, "tanh")], [], [Dense(3), nn.BatchNormalization(), Dense(2)]])),
    **{
        f"Branches-{merge}": hidden(nn.Branches([[Dense(6, "tanh")], [], [Dense(6, "sigmoid")]], merge))
        for merge in ("add", "multiply", "average")
    },
    "Columns": hidden(nn.Columns([4, 0, -1, 0])),
    "Columns-embedded": Case(
        (
            nn.Branches([[nn.Columns([1]), nn.Embedding(4, 3), nn.Flatten()], [nn.Columns([0, 2])]]),
            Dense(3),
        ),
        (3,),
        optimizer=SGD(0.02),
        tokens=4,
    ),
}
ATTENTION = nn.MultiHeadAttention(2, 3)
SEQUENCES = {
    "Embedding": Case(
        (nn.Embedding(7, 3, embeddings_regularizer=nn.L2(2**-5)), nn.Flatten(), Dense(2)), (5,), tokens=7
    ),
    "Embedding-Adam": text(optimizer=nn.Adam(0.01, clipnorm=0.25)),
    "PositionEmbedding": sequence(nn.PositionEmbedding()),
    "Conv1D": sequence(nn.Conv1D(3, 2, strides=2), nn.Conv1D(3, 3, padding="same", use_bias=False)),
    "Conv1D-causal": sequence(nn.Conv1D(3, 3, padding="causal", dilation_rate=2, activation="tanh")),
    "ZeroPadding1D": sequence(nn.ZeroPadding1D((2, 1))),
    "MaxPooling1D": sequence(nn.MaxPooling1D(3, 2, "same"), nn.MaxPooling1D()),
    "AveragePooling1D": sequence(nn.AveragePooling1D(3, 2, "same"), nn.AveragePooling1D()),
    "GlobalAveragePooling1D": sequence(nn.GlobalAveragePooling1D()),
    "GlobalMaxPooling1D": sequence(nn.GlobalMaxPooling1D()),
    "RepeatVector": hidden(nn.RepeatVector(3)),
    "SimpleRNN": sequence(nn.SimpleRNN(3, return_sequences=True, go_backwards=True), nn.SimpleRNN(5, None)),
    "GRU": sequence(nn.GRU(3, return_sequences=True, go_backwards=True, use_bias=False), nn.GRU(5)),
    "LSTM": sequence(
        nn.LSTM(3, return_sequences=True, recurrent_regularizer=nn.L2(2**-5)), nn.LSTM(5, go_backwards=True)
    ),
    "LSTM-dropout": sequence(nn.LSTM(3, "softplus", dropout=0.25)),
    "Bidirectional": sequence(
        nn.Bidirectional(nn.GRU(3, return_sequences=True)), nn.Bidirectional(nn.SimpleRNN(3), "mul")
    ),
    "MultiHeadAttention": sequence(ATTENTION),
    "MultiHeadAttention-causal": sequence(nn.MultiHeadAttention(3, 2, use_causal_mask=True, use_bias=False)),
    "CrossEntropy-ignored": Case(
        (Dense(4, "tanh"), Dense(3, "softmax")), (5, 3), nn.CrossEntropy(ignore_class=-1)
    ),
}
MASKS = {
    "Masking": Case((nn.Masking(), Dense(4), nn.LSTM(3), Dense(2)), (5, 3), padded=True),
    "masked-loss": text(loss=nn.CrossEntropy(from_logits=True, ignore_class=0)),
    "masked-softmax": replace(text(), layers=(*text().layers, nn.Softmax()), loss=nn.CrossEntropy()),
    "masked-SimpleRNN": text(nn.SimpleRNN(3, return_sequences=True)),
    "masked-GRU": text(nn.GRU(3, return_sequences=True), nn.GRU(3, go_backwards=True)),
    "masked-LSTM": text(nn.LSTM(3, return_sequences=True, go_backwards=True), nn.Flatten()),
    "masked-Bidirectional": text(nn.Bidirectional(nn.LSTM(3, return_sequences=True), "ave")),
    "masked-pooling": text(nn.BatchNormalization(), nn.GlobalAveragePooling1D()),
    "masked-Conv1D": text(nn.Conv1D(3, 3, padding="same"), nn.GlobalAveragePooling1D()),
    "masked-attention": text(ATTENTION, nn.Flatten()),  # Flatten shows what the padded steps hold
    "masked-attention-dropout": text(nn.MultiHeadAttention(2, 3, dropout=0.25), nn.Flatten()),
    "masked-Branches": text(nn.Branches([[Dense(2)], [nn.Columns([0, 3])]]), nn.GlobalAveragePooling1D()),
    "masked-multiply": text(nn.Branches([[Dense(4)], []], "multiply"), nn.Flatten()),
    "masked-multiply-once": text(nn.Branches([[Dense(4)], [nn.Conv1D(4, 1)]], "multiply")),
    "masked-transformer": text(
        nn.PositionEmbedding(),
        nn.Residual([nn.MultiHeadAttention(2, 3, use_causal_mask=True)]),
        nn.LayerNormalization(),
        nn.Residual([nn.LayerNormalization(), Dense(5, "gelu"), Dense(4)]),
        loss=nn.CrossEntropy(from_logits=True),
    ),
}
FROZEN = {
    "frozen": frozen(Dense(5, "tanh", kernel_regularizer=nn.L2(2**-5), trainable=False, name="middle")),
    "frozen-first": Case((Dense(6, "tanh", trainable=False), Dense(3)), optimizer=nn.Adam(0.01)),
    "frozen-block": frozen(
        nn.Residual([Dense(6), nn.BatchNormalization(), nn.Dropout(0.25)], trainable=False, name="base")
    ),
    "frozen-attention": sequence(nn.MultiHeadAttention(2, 3, trainable=False)),
    "frozen-GRU": sequence(nn.Bidirectional(nn.GRU(3), "sum", trainable=False)),
}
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
    **IMAGES_AND_ROWS,
    **BLOCKS,
    **SEQUENCES,
    **MASKS,
    **FROZEN,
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
