"""A frame's columns are matched by name."""

import pickle

import numpy as np
import pandas as pd
import pytest

import ournet as nn
from ournet import Branches, Columns, Dense, Network
from tests.ournet.small import same_weights

X = pd.DataFrame(np.random.default_rng(0).standard_normal((20, 3)), columns=["a", "b", "c"])
Y = pd.DataFrame({"sum": X.a + X.b, "twice": 2 * X.c})
MIXED_X, MIXED_Y = X[["c", "a", "b"]], Y[["twice", "sum"]]


def fitted():
    net = Network([nn.Normalization(), Dense(2)], 3)
    net.adapt(X)
    net.fit(X, Y)
    return net


def test_every_method_takes_columns_in_any_order(engine):
    results = []
    for x, y in [(X.to_numpy(), Y.to_numpy()), (MIXED_X, MIXED_Y)]:
        net = fitted()
        net.adapt(x)
        history = net.fit(x, y, validation_data=(x, y), engine=engine)
        found = net.train_on_batch(x, y, engine=engine), net.backpropagate(x, y).loss, net.evaluate(x, y)
        results.append([history.epochs, found, net.predict(x).tolist(), net[:2].predict(x).tolist()])
    assert results[0] == results[1]


@pytest.mark.parametrize("method", ["fit", "train_on_batch"])
def test_names_are_learnt_and_kept_in_files_and_pickles(method, tmp_path):
    net = Network([Dense(2)], 3)
    getattr(net, method)(X, Y)
    net.save(tmp_path / "net.safetensors")
    for again in (net, nn.load(tmp_path / "net.safetensors"), pickle.loads(pickle.dumps(net))):
        assert (again.columns, again.target_columns) == (("a", "b", "c"), ("sum", "twice"))
        assert again.evaluate(MIXED_X, MIXED_Y) == net.evaluate(X.to_numpy(), Y.to_numpy())


def test_a_refused_fit_learns_no_names():
    net = Network([Dense(2)], 3)
    with pytest.raises(ValueError, match="rows"):
        net.fit(X, Y[1:])
    assert net.columns is None and net.target_columns is None


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X[["a", "b"]], Y, "x lacks the column 'c'"),
        (X.assign(id=1), Y, "x has the column 'id' too many"),
        (X.rename(columns={"a": "A"}), Y, "lacks the column 'a' and has the column 'A'"),
        (X[["a", "b", "c", "c"]], Y, "'c' too many"),
        (X.assign(b="red"), Y, "column 'b' does not hold numbers"),
        (X.assign(b=pd.Categorical(["red"] * 20)), Y, "column 'b' does not hold numbers"),
        (X.assign(c=pd.Timestamp("2020-01-01")), Y, "column 'c' does not hold numbers"),
        (MIXED_X.assign(a=X.a.where(X.index != 7)), Y, "nan at row 7, column 'a'"),
        (X, Y.rename(columns={"sum": "total"}), "y lacks the column 'sum'.*target_columns"),
        (X, Y.assign(sum="no"), "y's column 'sum'"),
    ],
)
def test_a_wrong_column_is_named(x, y, message):
    net = fitted()
    with pytest.raises(ValueError, match=message):
        net.fit(x, y)
    assert same_weights(net, fitted())


def test_unnamed_columns_go_by_position_unless_they_were_reordered():
    net, plain = fitted(), pd.DataFrame(X.to_numpy())
    np.testing.assert_array_equal(net.predict(plain), net.predict(X))
    net.columns = None
    net.fit(plain, Y)
    np.testing.assert_array_equal(net.predict(plain[[2, 0, 1]]), net.predict(X))


def test_a_frame_of_steps_is_matched_too():
    net = Network([nn.Conv1D(2, 3), nn.Flatten()], (3, 1))
    net.fit(X, Y)
    np.testing.assert_array_equal(net.predict(MIXED_X), net.predict(X.to_numpy()))


@pytest.mark.parametrize("columns", ["abc", ["a", "b"], ["a", "a", "b"], [1, 2, 3]])
def test_wrong_names_are_refused(columns):
    with pytest.raises(ValueError, match="columns"):
        Network([Dense(1)], 3, columns=columns)


def test_columns_picks_by_name_wherever_it_still_gets_the_input(engine):
    layers = [nn.Rescaling(2), Columns(["c", "a"]), Branches([[Columns(["a"])], [Columns(["c"])]])]
    given, unnamed = Network(layers, 3, columns=X.columns), Network(layers, 3)
    for found in (given.predict(X.to_numpy(), engine=engine), unnamed.predict(MIXED_X, engine=engine)):
        np.testing.assert_allclose(found, 2 * X[["a", "c"]], rtol=1e-6)
    with pytest.raises(ValueError, match="no names yet"):
        unnamed.predict(X.to_numpy())


@pytest.mark.parametrize(
    ("before", "message"),
    [
        (Dense(3), "does not get the network's input"),
        (nn.Sequential([Dense(3)]), "does not get the network's input"),
        (Branches([[Columns([2])], [Columns([0, 1])]]), "does not get the network's input"),
        (Columns([1, 2]), "no column 'a' among b, c"),
    ],
)
def test_columns_by_name_is_refused_on_other_values(before, message):
    with pytest.raises(ValueError, match=message):
        Network([before, Columns(["a"])], 3, columns=X.columns)


def test_real_names_take_the_place_of_numbers():
    net = Network([Dense(2)], 3)
    net.fit(pd.DataFrame(X.to_numpy()), pd.DataFrame(Y.to_numpy()))
    net.fit(X, Y)
    assert net.evaluate(MIXED_X, MIXED_Y) == net.evaluate(X.to_numpy(), Y.to_numpy())


@pytest.mark.parametrize(("first", "later"), [([0, 1, 2], [3, 2, 1]), ([1, 2, 3], [0, 1, 2])])
def test_numbered_columns_are_matched_with_numbered_ones(first, later):
    table, net = pd.DataFrame(X.assign(d=1).to_numpy()), Network([Dense(2)], 3)
    net.fit(table[first], Y)
    with pytest.raises(ValueError, match="x lacks the column"):
        net.predict(table[later])


def test_a_repeated_name_is_refused_with_a_way_out():
    with pytest.raises(ValueError, match=r"x has the column 'a' more than once.*pass an array"):
        Network([Dense(2)], 3).fit(X[["a", "b", "a"]], Y)


def test_a_series_is_a_column_with_its_name():
    net = Network([Dense(2)], 1)
    net.fit(X[["a"]], Y)
    np.testing.assert_array_equal(net.predict(X.a), net.predict(X.a.to_numpy()))
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        net.predict(X.b)


def test_rows_in_a_list_are_matched_too():
    net, row = fitted(), MIXED_X.iloc[4]
    with pytest.raises(ValueError, match=r"pass \[x\]"):
        net.predict(row)
    np.testing.assert_array_equal(net.predict([row]), net.predict(X[4:5]))
    windows = Network([nn.GRU(2)], (None, 3), columns=X.columns)
    expected = windows.predict(X.to_numpy().reshape(2, 10, 3))
    np.testing.assert_array_equal(windows.predict([MIXED_X[:10], X[10:]]), expected)


def test_targets_are_matched_for_sequences_of_any_length():
    net, x = Network([nn.GRU(2)], (None, 1)), X.to_numpy()
    net.fit(x, Y)
    assert net.evaluate(x, MIXED_Y) == net.evaluate(x, Y)


def test_a_layer_adapted_to_a_frame_gets_those_columns(tmp_path):
    norm = nn.Normalization().adapt(MIXED_X)
    Network([norm], 3).save(tmp_path / "net.safetensors")
    expected = (MIXED_X - MIXED_X.mean()) / MIXED_X.std(ddof=0)
    np.testing.assert_allclose(nn.load(tmp_path / "net.safetensors").predict(X), expected, atol=1e-6)
    with pytest.raises(ValueError, match="adapted to the columns"):
        Network([Columns(["a", "b", "c"]), norm], 3, columns=X.columns)


def test_a_later_slice_keeps_the_names_that_last_until_it():
    net = Network([Columns(["c", "a"]), nn.Rescaling(2), Columns(["a"])], 3, columns=X.columns)
    assert net[1:].columns == ("c", "a") and fitted()[1:].columns == ("a", "b", "c")
    np.testing.assert_array_equal(net[1:].predict(net[:1].predict(X)), net.predict(X))


def test_numbered_frames_of_steps_may_have_another_length():
    net, steps = Network([nn.GRU(1, return_sequences=True)], (3, 1)), pd.DataFrame(X.to_numpy())
    net.fit(steps, steps)
    short = steps[[0, 1]]
    assert net.evaluate(short, short) == net.evaluate(short.to_numpy(), short.to_numpy())
