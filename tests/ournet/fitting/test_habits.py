"""What users of Keras type, and settings that would otherwise be ignored."""

from copy import copy

import numpy as np
import pytest

import ournet as nn
from tests.ournet.small import BATCH, classes, classifier, regressor, same_weights, values


def test_losses_and_optimizers_by_name():
    net = nn.Network([nn.Dense(1, "sigmoid")], 2, "binary_crossentropy", "Adam")
    assert (net.loss, net.optimizer) == (nn.BinaryCrossEntropy(), nn.Adam())
    net.optimizer = "rmsprop"
    assert net.optimizer == nn.RMSprop()
    with pytest.raises(ValueError, match=r"loss must be one of mse.*not 'hinge'"):
        nn.Network([nn.Dense(1)], 2, "hinge")


def test_a_line_for_each_epoch(capsys):
    history = classifier().fit(*classes(), BATCH, 2, validation_split=0.2, metrics=["auc"], verbose=2)
    first, second = capsys.readouterr().out.splitlines()
    assert first.startswith("Epoch 1 - step 2/4") and f"val_auc: {history.epochs[1]['val_auc']:.4g}" in second
    with pytest.raises(ValueError, match="verbose"):
        classifier().fit(*classes(), verbose=3)


def test_a_lone_layer_or_callback_is_told_to_be_a_list():
    with pytest.raises(TypeError, match="layers must be a list"):
        nn.Network(nn.Dense(1), 2)
    with pytest.raises(TypeError, match=r"callbacks=\[EarlyStopping"):
        classifier().fit(*classes(), callbacks=nn.EarlyStopping())


def test_train_on_batch_is_a_step_of_fit(engine):
    layers = [nn.Dense(8, kernel_regularizer=nn.L2()), nn.Dropout(0.5), nn.Dense(3, "softmax")]
    net, fitted = (nn.Network(layers, 4, nn.CrossEntropy(), nn.Adam(nn.CosineDecay(0.1, 9))) for _ in "ab")
    (x, y), weights = classes(), np.arange(40) / 20
    batches = [slice(start, start + BATCH) for start in range(0, 40, BATCH)]
    losses = [net.train_on_batch(x[at], y[at], weights[at], {1: 2}, engine=engine) for at in batches]
    history = fitted.fit(
        x, y, BATCH, shuffle=False, sample_weight=weights, class_weight={1: 2}, engine=engine
    )
    assert losses == pytest.approx(history.loss, rel=1e-6) and type(losses[0]) is float
    np.testing.assert_allclose(net.get_weights()[0], fitted.get_weights()[0], atol=1e-6)


def test_train_on_batch_keeps_the_weights_if_it_diverges(engine):
    net, (x, y) = regressor(), values()
    with pytest.raises(nn.DivergenceError, match="step 1:"):
        net.train_on_batch(x * 1e30, y, engine=engine)
    assert same_weights(net, regressor())


def test_evaluate_takes_threads(engine):
    net = classifier()
    assert net.evaluate(*classes(), threads=1, engine=engine) == pytest.approx(net.evaluate(*classes()))
    with pytest.raises(ValueError, match="threads"):
        net.evaluate(*classes(), threads=0)


def test_the_history_says_why_an_engine_ran(engine):
    assert "asked for" in classifier().fit(*classes(), engine=engine).engine_reason


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("trainable", r"net.freeze\(\)"),
        ("learning_rate", "net.optimizer = "),
        ("loss", "a new Network"),
        ("weights", "set_weights"),
        ("batch_size", "pass it to fit"),
        ("optimiser", "it has optimizer"),
    ],
)
def test_assigning_what_is_no_setting_says_what_to_do(name, advice):
    with pytest.raises(AttributeError, match=advice):
        setattr(classifier(), name, 3)


def test_a_subclass_may_have_attributes():
    net = type("Mine", (nn.Network,), {})([nn.Dense(1)], 1)
    net._note, net.batch_size = "kept", 8
    assert (copy(net)._note, copy(net).batch_size) == ("kept", 8)
    with pytest.raises(AttributeError, match="freeze"):
        net.trainable = False
