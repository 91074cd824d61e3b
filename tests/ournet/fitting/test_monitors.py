"""The callbacks that act on a metric."""

import numpy as np
import pytest

import ournet as nn
from tests.ournet.small import BATCH, classes, classifier, regressor, same_weights, values


class Scripted(nn.Callback):
    """Writes the given values into the history, one an epoch."""

    def __init__(self, name, curve):
        self.name, self.curve = name, curve

    def on_epoch_end(self, net, history):
        history.epochs[-1][self.name] = self.curve[len(history.epochs) - 1]


@pytest.mark.parametrize(
    ("monitor", "mode", "best_epoch"),
    [
        *((name, "auto", 2) for name in ("val_auc", "precision", "val_recall", "val_r2", "val_accuracy")),
        *((name, "auto", 3) for name in ("val_loss", "val_mae", "rmse")),
        ("f1", "max", 2),
    ],
)
def test_the_direction_is_known(monitor, mode, best_epoch):
    net, best, stop = regressor(), regressor(), nn.EarlyStopping(monitor, patience=9, mode=mode)
    net.fit(*values(), epochs=5, callbacks=[Scripted(monitor, [0.5, 0.9, 0.1, np.nan, 0.5]), stop])
    best.fit(*values(), epochs=best_epoch)
    assert same_weights(net, best)


@pytest.mark.parametrize("monitor", ["val_f1", "accuracy_gap", "lossless"])
def test_an_unknown_direction_is_asked_for(monitor):
    for make in (nn.EarlyStopping, nn.ReduceLROnPlateau, lambda name: nn.ModelCheckpoint("a", name)):
        with pytest.raises(ValueError, match='mode="max"'):
            make(monitor)


def test_a_metric_that_was_not_asked_for_is_named():
    with pytest.raises(ValueError, match=r"metrics=\['auc'\]"):
        classifier().fit(*classes(), validation_split=0.5, callbacks=[nn.EarlyStopping("val_auc")])


def test_the_rate_falls_on_a_plateau(engine):
    net, by_hand = classifier(nn.Adam(0.08)), classifier(nn.Adam(0.08))
    reduce = nn.ReduceLROnPlateau("score", 0.5, 2, mode="min", min_delta=0.1, cooldown=2, min_lr=0.015)
    curve = Scripted("score", [5, 4, 3.95, 4, 4, 4, 4, 3, 4, 4, 4, 4, 4, 4])
    history = net.fit(*classes(), BATCH, 14, callbacks=[curve, reduce], engine=engine)
    rates = [0.08] * 4 + [0.04] * 3 + [0.02] * 3 + [0.015] * 4
    assert list(history.to_frame()["learning_rate"]) == rates
    for rate in rates:
        by_hand.optimizer = nn.Adam(rate)
        by_hand.fit(*classes(), BATCH, engine=engine)
    assert same_weights(net, by_hand)


def test_a_schedule_cannot_be_reduced():
    with pytest.raises(ValueError, match="not a schedule"):
        classifier(nn.SGD(nn.CosineDecay(0.1, 9))).fit(*classes(), callbacks=[nn.ReduceLROnPlateau("loss")])


def test_checkpoints_resume_exactly(engine, tmp_path):
    net, each = (
        classifier(nn.Adam()),
        nn.ModelCheckpoint(tmp_path / "new" / "{epoch:02d}-{score}.safetensors"),
    )
    best = nn.ModelCheckpoint(tmp_path / "best.safetensors", "score", save_best_only=True, mode="max")
    net.fit(*classes(), BATCH, 3, callbacks=[Scripted("score", [1, 7, 2]), each, best], engine=engine)
    assert sorted(path.stem for path in (tmp_path / "new").iterdir()) == ["01-1", "02-7", "03-2"]
    resumed = nn.load(tmp_path / "best.safetensors")
    resumed.fit(*classes(), BATCH, engine=engine)
    assert same_weights(net, resumed)


def test_a_checkpoint_in_another_format_is_refused_at_once():
    with pytest.raises(ValueError, match="safetensors"):
        nn.ModelCheckpoint("best.keras")


def test_a_monitor_that_the_validation_data_leaves_undefined_is_refused():
    x = np.linspace(0, 1, 8)
    options = {
        "validation_data": (x[:1], x[:1]),
        "metrics": ["r2"],
        "callbacks": [nn.EarlyStopping("val_r2")],
    }
    with pytest.raises(ValueError, match=r"val_r2 is NaN.*two rows"):
        nn.Network([nn.Dense(1)], 1).fit(x, x, epochs=3, **options)
