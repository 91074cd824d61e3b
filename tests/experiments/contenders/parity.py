"""Small tasks on which a contender must do exactly what the NumPy engine does."""

from dataclasses import replace

import numpy as np

from experiments.contenders import Task, find
from ournet import (
    ELU,
    GELU,
    SGD,
    Adam,
    AveragePooling2D,
    BatchNormalization,
    BinaryCrossEntropy,
    Conv2D,
    CosineDecay,
    CrossEntropy,
    Dense,
    Flatten,
    Huber,
    LeakyReLU,
    MaxPooling2D,
    MeanAbsoluteError,
    MeanSquaredError,
    Network,
    SiLU,
)

STEPS = 23  # it ends inside an epoch, and is no multiple of any number of steps per execution
BATCH_SIZE = 8
EXACT_ADAM = Adam(2**-7, beta_1=0.75, beta_2=0.875, epsilon=2**-12)  # values that float32 holds

# name: layers, input shape, loss, optimizer
MODELS = {
    "classifier": (
        [Dense(7, "relu"), Dense(5, "relu"), Dense(3, "softmax")],
        (4,),
        CrossEntropy(),
        SGD(0.125),
    ),
    "regressor": (
        [Dense(6, "tanh"), Dense(3)],
        (4,),
        MeanSquaredError(),
        SGD(2**-5, momentum=0.5, nesterov=True),
    ),
    "regressor with Adam": ([Dense(6, "sigmoid"), Dense(1)], (4,), MeanSquaredError(), EXACT_ADAM),
    "binary": ([Dense(6, "relu"), Dense(1, "sigmoid")], (4,), BinaryCrossEntropy(), SGD(0.125, momentum=0.5)),
    "activations": (
        [Dense(6), LeakyReLU(0.25), Dense(5), ELU(0.5), Dense(5), GELU(), Dense(4), SiLU(), Dense(2)],
        (4,),
        Huber(0.5),
        SGD(CosineDecay(0.125, 20)),
    ),
    "normalized": (
        [Dense(6, use_bias=False), BatchNormalization(momentum=0.75), Dense(2, "tanh")],
        (4,),
        MeanAbsoluteError(),
        EXACT_ADAM,
    ),
    "convolutional": (
        [
            Conv2D(3, (3, 2), strides=(2, 1), padding="same", activation="tanh"),
            BatchNormalization(),
            MaxPooling2D(2, padding="same"),
            Conv2D(4, 2),
            AveragePooling2D(2, strides=1, padding="same"),
            Flatten(),
            Dense(3),
        ],
        (10, 7, 2),
        CrossEntropy(from_logits=True),
        replace(EXACT_ADAM, learning_rate=CosineDecay(2**-7, 20)),
    ),
}


def make_task(layers, input_shape, loss, optimizer, rows=40, shuffle=False, dtype="float64", steps=STEPS):
    net = Network(layers, input_shape=input_shape, loss=loss, optimizer=optimizer, seed=3, dtype=dtype)
    generator = np.random.default_rng(0)
    x = generator.normal(size=(rows, *input_shape)).astype(dtype)
    y = generator.normal(size=net.predict(x, engine="numpy").shape)
    if isinstance(loss, CrossEntropy):
        y = y == y.max(axis=1, keepdims=True)
    elif isinstance(loss, BinaryCrossEntropy):
        y = y > 0
    return Task(net, x, y.astype(dtype), BATCH_SIZE, steps, shuffle, seed=3)


def assert_same_work(contender, model, **options):
    """Every step's loss and accuracy, the last weights and the predictions agree. Returns the trainer."""
    task, reference = make_task(*MODELS[model], **options), make_task(*MODELS[model], **options).net
    history = reference.fit(
        task.x, task.y, BATCH_SIZE, steps=task.steps, shuffle=task.shuffle, engine="numpy"
    )
    trainer, reported = find(contender).load()(task), []
    trace = trainer.train(reported.append)

    tolerance = 1e-9 if task.x.dtype == np.float64 else 1e-4
    np.testing.assert_allclose(trace.loss, history.loss, rtol=0, atol=tolerance)
    if history.accuracy is not None and contender != "sklearn":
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
