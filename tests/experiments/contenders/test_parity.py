import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from experiments.contenders import Unsupported, find
from ournet import (
    L2,
    LSTM,
    SGD,
    Adagrad,
    AdamW,
    CrossEntropy,
    Dense,
    Dropout,
    ExponentialDecay,
    MeanSquaredError,
    Tanh,
)
from tests.cases import BLOCKS, FROZEN, IMAGES_AND_ROWS, MASKS, SEQUENCES, Case
from tests.experiments.contenders.parity import (
    MODELS,
    assert_same_work,
    assert_trains_on_without_compiling,
    make_task,
)

SHUFFLED_WITH_SHORT_BATCH = {"rows": 37, "shuffle": True}
# Peers draw their own dropout, and take no penalty or clipping.
LEFT_OUT = ("Embedding", "Embedding-Adam", "LSTM", "frozen", "frozen-block")
LAYER_CASES = {
    name: case
    for name, case in (IMAGES_AND_ROWS | BLOCKS | SEQUENCES | MASKS | FROZEN).items()
    if "dropout" not in name and name not in LEFT_OUT
}


class Own(Tanh):
    pass


@pytest.fixture(autouse=True)
def leave_the_process_as_it_was():
    """Adapters set up a process of their own; other tests share this one."""
    jax = sys.modules.get("jax")
    x64 = bool(jax and jax.config.jax_enable_x64)
    with mock.patch.dict(os.environ):
        yield
    if jax := sys.modules.get("jax"):
        jax.config.update("jax_enable_x64", x64)
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


@pytest.fixture(params=["jax", "torch"])
def hand_written(request):
    pytest.importorskip(request.param)
    return request.param


@pytest.mark.parametrize("model", MODELS)
def test_hand_written_peers_do_the_same_work(hand_written, model):
    assert_same_work(hand_written, model)


@pytest.mark.parametrize("name", [name for name in LAYER_CASES if name != "SimpleRNN"])
def test_pytorch_takes_each_layer(name):
    """JAX would compile each for a second, so it has only `MODELS`, which hold them all."""
    pytest.importorskip("torch")
    assert_same_work("torch", LAYER_CASES[name], rows=13, steps=4)


@pytest.mark.parametrize("model", ["blocks", "padded text"])
def test_keras_takes_blocks_masks_and_ignored_classes(model):
    assert_same_work("keras", model, rows=16, steps=4)


@pytest.mark.parametrize("model", list(MODELS)[:4])
def test_scikit_learn_does_the_same_work(model):
    assert_same_work("sklearn", model, rows=37)


@pytest.mark.parametrize("contender", ["numpy-separate", "keras", "keras-tuned", "jax", "torch", "sklearn"])
@pytest.mark.parametrize("options", [SHUFFLED_WITH_SHORT_BATCH, {"rows": 37, "dtype": "float32"}], ids=str)
def test_batches_are_the_same_and_training_goes_on(contender, options):
    if contender == "torch":
        pytest.importorskip("torch")
    assert_trains_on_without_compiling(assert_same_work(contender, "classifier", **options))


@pytest.mark.parametrize("contender", ["ournet", "native"])
def test_the_other_engines_do_the_same_work(contender):
    assert_same_work(contender, "classifier", **SHUFFLED_WITH_SHORT_BATCH)


def test_tuned_keras_on_whole_shuffled_batches():
    assert_same_work("keras-tuned", "binary", shuffle=True)


def test_keras_on_jax_does_the_same_work():
    """In a process of its own, because Keras takes one backend."""
    check = (
        "from tests.experiments.contenders.parity import *;"
        "assert_same_work('keras-jax', 'classifier', rows=133, dtype='float32');"
        "assert_same_work('keras-jax', 'binary', rows=400, steps=43);"
        "assert_same_work('keras-jax', 'padded text', rows=16, steps=4, dtype='float32');"
        "trainer = assert_same_work('keras-jax', 'regressor', steps=40, shuffle=True);"
        "assert_trains_on_without_compiling(trainer);"
        "import keras; assert keras.backend.backend() == 'jax'"
    )
    subprocess.run([sys.executable, "-c", check], cwd=Path(__file__).parents[3], check=True)


def test_dropout_drops_in_training_only_and_keeps_the_mean(hand_written):
    task = make_task(Case((Dropout(0.25), Dense(1)), (400,), optimizer=SGD(1e-30)), dtype="float32", steps=50)
    task.x[:], task.y[:] = 1, 1
    task.net.set_weights([np.full((400, 1), 1 / 400), np.zeros(1)])
    trainer = find(hand_written).load()(task)
    loss = trainer.train().loss
    assert loss.mean() == pytest.approx(0.25 / 0.75 / 400, rel=0.25)  # the variance of a mean of 400 masks
    assert len(set(loss)) > 40
    np.testing.assert_allclose(trainer.predict(task.x), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("contender", "layers", "loss", "optimizer", "named"),
    [
        ("jax", [Own(), Dense(1)], MeanSquaredError(), SGD(), "the layer Own"),
        ("sklearn", [Dense(1, trainable=False), Tanh(), Dense(1)], MeanSquaredError(), SGD(), "frozen"),
        ("sklearn", [Dense(1)], MeanSquaredError(), AdamW(), "weight decay"),
        ("jax", [Dense(1, kernel_regularizer=L2())], MeanSquaredError(), SGD(), "penalty"),
        ("jax", [Dense(1)], MeanSquaredError(), Adagrad(), "Adagrad"),
        ("jax", [Dense(1)], MeanSquaredError(), SGD(clipnorm=1.0), "clipnorm"),
        ("sklearn", [Dense(1)], MeanSquaredError(), SGD(ExponentialDecay(0.1, 10, 0.5)), "ExponentialDecay"),
        ("jax", [Dense(3, "softmax")], CrossEntropy(fuse=False), SGD(), "probabilities"),
        (
            "sklearn",
            [Dense(3, "relu"), Dense(3, "sigmoid"), Dense(1)],
            MeanSquaredError(),
            SGD(),
            "ReLU and Sigmoid",
        ),
        ("sklearn", [Dense(3), Dense(1)], MeanSquaredError(), SGD(), "an activation after each"),
        ("sklearn", [Dense(2, "softmax")], CrossEntropy(), SGD(), "two classes"),
        ("numpy-separate", [Dense(1)], MeanSquaredError(), SGD(), "no softmax"),
    ],
)
def test_what_a_peer_cannot_express_is_named(contender, layers, loss, optimizer, named):
    with pytest.raises(Unsupported, match=named):
        find(contender).load()(make_task(Case(layers, (4,), loss, optimizer)))


def test_pytorch_names_a_recurrent_activation_that_it_lacks():
    pytest.importorskip("torch")
    with pytest.raises(Unsupported, match="LSTM with the activation relu"):
        find("torch").load()(make_task(Case((LSTM(2, "relu"),), (4, 3)))).train()
