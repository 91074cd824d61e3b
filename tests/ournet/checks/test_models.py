"""Training that cannot work is refused, with the reason."""

import warnings

import numpy as np
import pytest

import ournet as nn
from ournet import BinaryCrossEntropy, Branches, CrossEntropy, Dense, Network, Residual

X = np.random.default_rng(0).standard_normal((9, 4))


def fit(layers, input_shape=(4,), loss="mse", rows=9, **options):
    net = Network(layers, input_shape, loss)
    y = np.full((rows, *net.model.shapes[-1]), 1 / net.model.shapes[-1][-1])
    return net.fit(X[:rows].reshape(rows, *input_shape), y, **options)


@pytest.mark.parametrize(
    ("loss", "layers"),
    [
        (CrossEntropy(), [Dense(3)]),
        (CrossEntropy(), [Dense(3, "sigmoid")]),
        (CrossEntropy(), [Residual([Dense(2, "softmax")])]),
        (CrossEntropy(), [Branches([[Dense(2, "softmax")], [Dense(2, "softmax")]])]),
        (CrossEntropy(), [Dense(3, "softmax"), nn.Columns([0, 1])]),
        (BinaryCrossEntropy(), [nn.Columns([0])]),
        (BinaryCrossEntropy(), [Dense(3)]),
        (BinaryCrossEntropy(), [Dense(3, "relu")]),
        (BinaryCrossEntropy(), [Branches([[Dense(1)], [Dense(1, "sigmoid")]])]),
        (BinaryCrossEntropy(), [Branches([[], [Dense(1, "sigmoid")]])]),
    ],
)
def test_a_loss_on_probabilities_refuses_other_outputs(loss, layers):
    with pytest.raises(ValueError, match=r"takes probabilities.*from_logits=True"):
        Network(layers, 2, loss)


def test_a_softmax_of_one_output_is_refused():
    with pytest.raises(ValueError, match="always 1"):
        Network([Dense(1, "softmax")], 3, BinaryCrossEntropy())


@pytest.mark.parametrize(
    ("layers", "options", "message"),
    [
        ([Dense(1, "softmax")], {}, "'softmax' cannot train.*always 1"),
        ([Dense(1, "softmax"), Dense(2)], {}, "always 1"),
        ([Dense(1), nn.LayerNormalization(), Dense(2)], {}, "always its offset"),
        ([Residual([Dense(1), nn.UnitNormalization(), Dense(4)])], {}, "no gradient"),
        ([nn.LayerNormalization(), nn.Flatten(), Dense(1)], {"input_shape": (4, 1)}, "always its offset"),
        ([nn.Rescaling(0), Dense(1)], {}, "scale of 0"),
        ([nn.BatchNormalization(), Dense(1)], {"batch_size": 1}, "batches of one row"),
        ([Residual([nn.BatchNormalization()])], {"rows": 1}, "batches of one row"),
        (
            [nn.BatchNormalization(), nn.GlobalAveragePooling1D()],
            {"input_shape": (2, 2), "batch_size": 1},
            "batches of one row",
        ),
        ([Dense(1), nn.Dropout(0.25)], {}, "predict another.*0.75 times"),
        ([Dense(1), nn.Dropout(0.25), nn.ReLU()], {}, "predict another.*0.75 times"),
        ([Dense(2, "sigmoid")], {"loss": CrossEntropy(from_logits=True)}, "Sigmoid for logits"),
        ([Dense(2, "softmax"), nn.Flatten()], {"loss": CrossEntropy(from_logits=True)}, "Softmax for logits"),
        ([Dense(2, "softmax"), nn.Flatten()], {"loss": CrossEntropy(), "input_shape": (2, 2)}, "4 classes"),
        ([nn.Tanh()], {}, "no layer has weights"),
        ([Dense(1, trainable=False)], {}, r"frozen; call net.unfreeze\(\)"),
        ([Dense(1)], {"sample_weight": np.zeros(9)}, "weight is 0"),
    ],
)
def test_training_that_cannot_work_is_refused(layers, options, message):
    with pytest.raises(ValueError, match=message):
        fit(layers, **options)


@pytest.mark.parametrize(
    ("layers", "options"),
    [
        ([nn.BatchNormalization(), Dense(1)], {"batch_size": 4}),  # only the last batch has one row
        ([nn.BatchNormalization(trainable=False), Dense(1)], {"batch_size": 1}),
        ([nn.BatchNormalization(), Dense(1)], {"batch_size": 1, "input_shape": (2, 2)}),
        ([Residual([Dense(4), nn.Dropout(0.5)])], {}),
        ([Dense(2, "softmax"), nn.Dropout(0)], {"loss": CrossEntropy()}),
        ([Dense(2, "softmax"), nn.GlobalAveragePooling1D()], {"loss": CrossEntropy(), "input_shape": (2, 2)}),
        (
            [Dense(1, "sigmoid"), nn.GlobalMaxPooling1D()],
            {"loss": BinaryCrossEntropy(), "input_shape": (2, 2)},
        ),
        ([Dense(1, "sigmoid"), nn.UpSampling2D()], {"loss": BinaryCrossEntropy(), "input_shape": (2, 2, 1)}),
        ([nn.LSTM(1, "sigmoid")], {"loss": BinaryCrossEntropy(), "input_shape": (2, 2)}),
        ([Branches([[Dense(2, "softmax")]] * 2, "average")], {"loss": CrossEntropy()}),
        ([Branches([[Dense(1, "sigmoid")]] * 2)], {"loss": BinaryCrossEntropy()}),
    ],
)
def test_its_near_neighbours_train(layers, options):
    assert np.isfinite(fit(layers, **options).loss).all()


def test_a_model_that_cannot_train_still_opens_and_predicts(tmp_path):
    Network([Dense(1, "softmax")], 4).save(tmp_path / "net.safetensors")
    net = nn.load(tmp_path / "net.safetensors")
    assert (net.predict(X) == 1).all()
    with pytest.raises(ValueError, match="always 1"):
        net.train_on_batch(X, X[:, 0])


def test_a_trainable_flag_that_is_set_too_late_is_named():
    class Mine(nn.Layer):
        def parameters(self, input_shape):
            return (nn.Parameter(input_shape),)

    net = Network([Mine()], 4)
    net.layers[0].trainable = False
    with pytest.raises(ValueError, match=r"net.freeze\('mine'\)"):
        net.fit(X, X)


MASKED = nn.Embedding(5, 3, mask_zero=True)


@pytest.mark.parametrize(
    ("layers", "warns"),
    [
        ([nn.Conv1D(2, 3, padding="same"), nn.GlobalAveragePooling1D()], True),
        ([nn.MaxPooling1D(), nn.GRU(2)], True),
        ([Residual([nn.Conv1D(3, 1)]), nn.GRU(2)], True),
        ([nn.Flatten()], True),
        ([nn.GlobalMaxPooling1D()], True),
        ([nn.LSTM(2, go_backwards=True, return_sequences=True), nn.GlobalAveragePooling1D()], True),
        ([nn.LSTM(2, go_backwards=True), nn.Flatten()], False),
        ([Dense(2), nn.Bidirectional(nn.GRU(2, return_sequences=True)), nn.GlobalAveragePooling1D()], False),
        ([Residual([nn.MultiHeadAttention(1, 2)]), nn.GRU(2), nn.RepeatVector(4), nn.Conv1D(1, 2)], False),
    ],
)
def test_a_lost_mask_gives_a_warning_where_padding_changes_the_result(layers, warns):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        net = Network([MASKED, *layers], 4, dtype="float64")
    assert any("padding will change" in str(each.message) for each in caught) == warns
    table, *rest = net.get_weights()
    net.set_weights([table + 9 * (np.arange(5) == 0)[:, None] * [1, -1, 1], *rest])
    short, long = (net.predict([[3, 1, 2] + [0] * padding]) for padding in (0, 4))
    assert (short.shape != long.shape or not np.allclose(short, long, atol=1e-9)) == warns


def test_a_users_loop_may_end_an_epoch_with_one_row_but_not_go_on_so(engine):
    net = Network([nn.BatchNormalization(), Dense(1)], 4)
    for start in (0, 4, 8) * 3:
        net.train_on_batch(X[start : start + 4], X[start : start + 4, 0], engine=engine)
    with pytest.raises(ValueError, match="batches of one row"):
        net.train_on_batch(X[:1], X[:1, 0], engine=engine)


def test_targets_that_are_all_ignored_are_refused():
    with pytest.raises(ValueError, match="nothing would train"):
        Network([Dense(2, "softmax")], 4, CrossEntropy(ignore_class=0)).fit(X, np.zeros(9))


@pytest.mark.parametrize("y", [np.arange(9) // 5, np.eye(3)[np.arange(9) // 3]], ids=["0 and 1", "one-hot"])
def test_rows_sorted_by_class_are_refused_under_the_squared_error_too(y):
    net = Network([Dense(y[0].size, "sigmoid")], 4)
    with pytest.raises(ValueError, match="sorted by class"):
        net.fit(X, y, shuffle=False, validation_split=0.3)
    mixed = np.arange(9) * 4 % 9
    assert "val_loss" in net.fit(X, y[mixed], shuffle=False, validation_split=0.3).epochs[0]


def test_masking_after_a_shift_gives_a_warning():
    with pytest.warns(UserWarning, match="after 'normalization'.*padding will change"):
        Network([nn.Normalization(mean=1, variance=4), nn.Masking(), nn.GRU(1)], (4, 2))


def test_one_target_a_row_for_an_output_with_steps_says_what_to_do():
    with pytest.raises(ValueError, match="return_sequences=False"):
        Network([nn.GRU(1, return_sequences=True)], (4, 1)).fit(X, X[:, 0])
