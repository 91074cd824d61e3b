"""Small tasks on which a contender must do exactly what the NumPy engine does."""

from dataclasses import replace

import numpy as np

import ournet as nn
from experiments.contenders import Task, find
from experiments.harness.definition import target_rows
from ournet import SGD, BatchNormalization, CosineDecay, CrossEntropy, Dense, Flatten
from tests.cases import Case

STEPS = 23  # it ends inside an epoch, and is no multiple of any number of steps per execution
BATCH_SIZE = 8
EXACT_ADAM = nn.Adam(2**-7, beta_1=0.75, beta_2=0.875, epsilon=2**-12)  # values that float32 holds


MODELS = {
    "classifier": Case(
        (Dense(7, "relu"), Dense(5, "relu"), Dense(3, "softmax")), (4,), CrossEntropy(), SGD(0.125)
    ),
    "regressor": Case((Dense(6, "tanh"), Dense(3)), optimizer=SGD(2**-5, momentum=0.5, nesterov=True)),
    "regressor with Adam": Case((Dense(6, "sigmoid"), Dense(1)), optimizer=EXACT_ADAM),
    "binary": Case(
        (Dense(6, "relu"), Dense(1, "sigmoid")), (4,), nn.BinaryCrossEntropy(), SGD(0.125, momentum=0.5)
    ),
    "activations": Case(
        (
            *(Dense(6), nn.LeakyReLU(0.25), Dense(5), nn.ELU(0.5), Dense(5, "gelu"), Dense(4, "silu")),
            *(nn.UnitNormalization(), nn.Rescaling(2, 1), Dense(2, "softplus")),
        ),
        loss=nn.Huber(0.5),
        optimizer=SGD(CosineDecay(0.125, 20)),
    ),
    "blocks": Case(
        (
            nn.Normalization(mean=0.5, variance=2),
            nn.Branches(
                [[nn.Columns([3, 0]), Dense(2, use_bias=False), BatchNormalization(momentum=0.75)], []]
            ),
            nn.Residual([Dense(4), BatchNormalization()], shortcut=Dense(4), trainable=False),
            nn.Branches([[nn.LayerNormalization()], [Dense(4, "sigmoid")]], "multiply"),
            nn.Sequential([Dense(2, "tanh")]),
        ),
        loss=nn.MeanAbsoluteError(),
        optimizer=nn.AdamW(2**-7, 0.75, 0.875, 2**-12, weight_decay=0.125),
    ),
    "convolutional": Case(
        (
            nn.Conv2D(3, (3, 2), strides=(2, 1), padding="same", activation="tanh"),
            *(BatchNormalization(), nn.MaxPooling2D(2, padding="same"), nn.UpSampling2D((1, 2))),
            *(nn.Conv2D(4, 2, dilation_rate=(1, 2)), nn.Conv2DTranspose(2, (3, 2), (2, 3), "same")),
            nn.AveragePooling2D(2, strides=1, padding="same"),
            nn.Branches([Flatten(), nn.GlobalAveragePooling2D(), nn.GlobalMaxPooling2D()]),
            Dense(3),
        ),
        (10, 7, 2),
        CrossEntropy(from_logits=True),
        replace(EXACT_ADAM, learning_rate=CosineDecay(2**-7, 20)),
    ),
    "series": Case(
        (
            *(nn.Reshape((9, 2)), nn.ZeroPadding1D((2, 1)), nn.Conv1D(3, 3, strides=2, activation="tanh")),
            *(nn.Conv1D(3, 2, padding="causal", dilation_rate=2), nn.MaxPooling1D(2, 1)),
            *(nn.AveragePooling1D(3, 1, "same"), nn.GRU(3), nn.RepeatVector(3)),
            nn.SimpleRNN(2, return_sequences=True, go_backwards=True),
        ),
        (18,),
    ),
    "padded series": Case(
        (
            nn.Masking(),
            BatchNormalization(),
            nn.Branches([nn.LSTM(3), nn.GlobalAveragePooling1D()]),
            Dense(2),
        ),
        (5, 3),
        padded=True,
    ),
    "attention on padding": Case(  # a dropout that drops nothing still changes what padded steps hold
        (
            nn.Masking(),
            nn.Branches([nn.MultiHeadAttention(2, 3, dropout=rate) for rate in (0, 1e-30)]),
            Flatten(),
        ),
        (5, 3),
        padded=True,
    ),
    "padded text": Case(
        (
            *(nn.Embedding(7, 4, "glorot_uniform", mask_zero=True), nn.PositionEmbedding()),
            nn.Residual([nn.MultiHeadAttention(2, 3, use_causal_mask=True)]),
            nn.Bidirectional(nn.GRU(3, return_sequences=True)),
            Dense(3, "softmax"),
        ),
        (5,),
        CrossEntropy(ignore_class=-1),
        tokens=7,
        padded=True,
    ),
}


def make_task(case, rows=40, shuffle=False, dtype="float64", steps=STEPS):
    net, (x, y) = case.network(dtype, seed=3), case.data(rows)
    return Task(net, x.astype(dtype), target_rows(net, y), BATCH_SIZE, steps, shuffle, seed=3)


def assert_same_work(contender, model, **options):
    """Every step's loss and accuracy, the last weights and the predictions agree. Returns the trainer."""
    case = MODELS.get(model, model)
    task, reference = make_task(case, **options), make_task(case, **options).net
    history = reference.fit(
        task.x, task.y, BATCH_SIZE, steps=task.steps, shuffle=task.shuffle, engine="numpy"
    )
    trainer, reported = find(contender).load()(task), []
    trace = trainer.train(reported.append)

    tolerance = 1e-9 if task.x.dtype == np.float64 else 1e-4
    np.testing.assert_allclose(trace.loss, history.loss, rtol=0, atol=tolerance)
    if (
        history.accuracy is not None
        and contender != "sklearn"
        and (contender, model) != ("keras-jax", "padded text")
    ):
        np.testing.assert_allclose(trace.accuracy, history.accuracy, atol=1e-6)
    for theirs, ours in zip(trainer.get_weights(), reference.get_weights(), strict=True):
        np.testing.assert_allclose(theirs, ours, rtol=0, atol=tolerance, strict=True)
    predictions = reference.predict(task.x, engine="numpy")
    np.testing.assert_allclose(trainer.predict(task.x), predictions, rtol=0, atol=tolerance, strict=True)
    assert reported == sorted(reported) and max(reported, default=0) <= task.steps
    return trainer


def assert_trains_on_without_compiling(trainer):
    before = trainer.get_weights()[0]
    trace = trainer.train()
    assert len(trace.loss) == trainer.task.steps
    assert trace.compile_seconds == 0
    assert not np.array_equal(trainer.get_weights()[0], before)
