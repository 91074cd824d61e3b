"""The validation split, balanced classes, and targets for a user's loss."""

import numpy as np
import pytest
from sklearn.utils.class_weight import compute_sample_weight

import ournet as nn
from tests.ournet.small import BATCH, classes, classifier, regressor, same_weights, values


@pytest.mark.parametrize(("network", "data"), [(regressor, values), (classifier, classes)])
def test_without_shuffling_the_last_rows_are_held_out(engine, network, data):
    (x, y), split, by_hand = data(), network(), network()
    options = {"batch_size": BATCH, "epochs": 2, "shuffle": False, "engine": engine}
    history = split.fit(x, y, validation_split=0.25, **options)
    assert history.epochs == by_hand.fit(x[:30], y[:30], validation_data=(x[30:], y[30:]), **options).epochs
    assert same_weights(split, by_hand)


SORTED = np.repeat([2, 0, 1], [50, 30, 20])


@pytest.mark.parametrize(
    "y", [SORTED, SORTED[::-1], np.eye(3)[SORTED], np.where(np.arange(100) == 9, 1, SORTED)]
)
def test_without_shuffling_rows_sorted_by_class_are_refused(y):
    with pytest.raises(ValueError, match="sorted by class"):
        classifier().fit(classes(100)[0], y, shuffle=False, validation_split=0.2)


def test_classes_that_come_in_spells_are_not_sorted():
    history = classifier().fit(classes(100)[0], np.arange(100) // 15 % 3, shuffle=False, validation_split=0.2)
    assert "val_loss" in history.epochs[0]


def test_balanced_weights_are_scikit_learns_for_the_training_rows(engine):
    (x, _), first, second = classes(), classifier(), classifier()
    y, options = (np.arange(40) % 7 == 0) * 2, {"shuffle": False, "engine": engine}
    history = first.fit(x, y, class_weight="balanced", validation_split=0.25, **options)
    second.fit(x[:30], y[:30], sample_weight=compute_sample_weight("balanced", y[:30]), **options)
    assert same_weights(first, second)
    assert history.epochs[0]["val_loss"] == pytest.approx(first.evaluate(x[30:], y[30:])["loss"])


class Quantiles(nn.Loss):
    levels = np.array([0.1, 0.5, 0.9])

    def value(self, output, target):
        return ((output - target) * self.gradient(output, target)).sum(axis=-1)

    def gradient(self, output, target):
        return (output > target) - self.levels.astype(output.dtype)


def test_a_users_loss_takes_targets_of_another_width(engine):
    net = nn.Network([nn.Dense(3)], 1, Quantiles(), nn.SGD(nn.CosineDecay(0.2, 150)))
    x, y = np.zeros(101), np.linspace(0, 1, 101)
    net.fit(x, y, 101, steps=150, validation_data=(x, y[:, None]), engine=engine)
    np.testing.assert_allclose(net.predict([0])[0], Quantiles.levels, atol=0.02)
    with pytest.raises(ValueError, match="mae needs a target for each of 3 outputs"):
        net.evaluate(x, y, metrics=["mae"])


@pytest.mark.parametrize("loss", [nn.MeanSquaredError(), type("Renamed", (nn.Huber,), {})()])
def test_a_built_in_loss_does_not(loss):
    with pytest.raises(ValueError, match=r"needs \(4, 3\)"):
        nn.Network([nn.Dense(3)], 1, loss).fit(np.zeros(4), np.zeros(4))
