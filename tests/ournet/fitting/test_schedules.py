"""Where a schedule stands, from step to step and from fit to fit."""

from dataclasses import replace

import numpy as np
import pytest

import ournet as nn
from tests.ournet.small import BATCH, classes, classifier, same_weights


class Dial(nn.Schedule):
    rate = 0.1

    def __call__(self, steps):
        return np.full(len(steps), self.rate)


class DialledSGD(nn.SGD):
    dial = Dial()

    def rates(self, steps):
        return self.dial(steps)


@pytest.mark.parametrize("in_optimizer", [False, True])
def test_a_callbacks_change_takes_effect_at_the_next_step(engine, in_optimizer, monkeypatch):
    class Stop(nn.Callback):
        def on_epoch_end(self, net, history):
            dial.rate = 0

    monkeypatch.setattr(DialledSGD, "dial", dial := Dial())
    net, one_epoch = classifier(DialledSGD() if in_optimizer else nn.SGD(dial)), classifier()
    net.fit(*classes(), BATCH, 3, callbacks=[Stop()], engine=engine)
    one_epoch.fit(*classes(), BATCH, engine=engine)
    assert all(map(np.allclose, net.get_weights(), one_epoch.get_weights()))


def test_train_on_batch_follows_a_users_schedule(engine):
    net = classifier(nn.SGD(dial := Dial()))
    net.train_on_batch(*classes(), engine=engine)
    dial.rate = 0
    assert net.train_on_batch(*classes(), engine=engine) == net.train_on_batch(*classes(), engine=engine)


@pytest.mark.parametrize("first", [nn.CosineDecay(0.1, 4), 0.1])
def test_a_new_schedule_starts_at_its_beginning_and_keeps_the_averages(engine, first, tmp_path):
    net, by_hand = classifier(nn.Adam(first)), classifier(nn.Adam(first))
    for each in (net, by_hand):
        each.fit(*classes(), BATCH, steps=5, engine=engine)
    net.optimizer = nn.Adam(schedule := nn.CosineDecay(0.1, 4))
    net.fit(*classes(), BATCH, steps=2, engine=engine)
    net.save(tmp_path / "net.safetensors")
    net = nn.load(tmp_path / "net.safetensors")
    net.optimizer = replace(net.optimizer, beta_1=0.9)  # the same schedule, so it goes on
    net.fit(*classes(), BATCH, steps=2, engine=engine)
    for rate in schedule(np.arange(4)):
        by_hand.optimizer = nn.Adam(float(rate))
        by_hand.fit(*classes(), BATCH, steps=1, engine=engine)
    assert same_weights(net, by_hand)


@pytest.mark.parametrize("schedule", [nn.CosineDecay(0.1, 3), nn.ExponentialDecay(0.1, 1, 1e-20)])
def test_a_spent_schedule_is_an_error(schedule):
    net = classifier(nn.SGD(schedule))
    net.fit(*classes(), BATCH, 2)
    for method in (net.fit, net.train_on_batch):
        with pytest.raises(ValueError, match="after 6 steps the schedule is spent"):
            method(*classes())


def test_a_users_spent_schedule_is_reported():
    net = classifier(nn.SGD(dial := Dial()))
    net.fit(*classes())
    dial.rate = 0
    with pytest.warns(UserWarning, match="spent"):
        net.fit(*classes())
