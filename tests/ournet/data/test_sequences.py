"""Padding, tokens, other lengths, and targets for each step."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import ournet as nn
from ournet import Branches, Columns, Dense, Embedding, Network, pad_sequences
from ournet.fitting.learner import KEPT_LENGTHS
from tests.ournet.small import same_weights

RNG = np.random.default_rng(0)
TOKENS = pad_sequences([RNG.integers(1, 7, length) for length in (4, 2, 3, 1, 4, 2)], padding="post")


def text(*last, length=4, **options):
    return Network([Embedding(7, 3, mask_zero=True), *last], (length,), dtype="float64", **options)


def tagger(**options):
    return text(
        nn.GRU(3, return_sequences=True), Dense(3, "softmax"), **{"loss": nn.CrossEntropy()} | options
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[1, 2, 3], [0, 0, 4], [0, 0, 0]]),
        ({"padding": "post", "value": -1}, [[1, 2, 3], [4, -1, -1], [-1, -1, -1]]),
        ({"maxlen": 2}, [[2, 3], [0, 4], [0, 0]]),
        ({"maxlen": 2, "truncating": "post"}, [[1, 2], [0, 4], [0, 0]]),
    ],
)
def test_padding(options, expected):
    np.testing.assert_array_equal(pad_sequences([[1, 2, 3], [4], []], **options), expected, strict=True)


def test_padding_rounds_nothing():
    assert pad_sequences([[[0.5, 1]], [[2, 3], [4, 5]]]).tolist() == [[[0, 0], [0.5, 1]], [[2, 3], [4, 5]]]
    assert pad_sequences([np.array([200], np.uint8), []], value=-1).tolist() == [[200], [-1]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "not empty"),
        (([1, 2],), "sequence 0 must be a list"),
        (([[1], ["a"]],), "sequence 1 must be a list of numbers"),
        (([[[1, 2]], [[1]]],), "sequence 1 has steps of shape"),
        (([[1], [0.5]], None, "int32"), "sequence 1 has values that int32 cannot hold"),
        (([[1]], 10**12), "the limit is"),
    ],
)
def test_wrong_sequences_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        pad_sequences(*arguments)


def test_unpadded_lists_are_told_what_to_call():
    with pytest.raises(ValueError, match="pad_sequences"):
        tagger().predict([[1, 2], [3]])


@pytest.mark.parametrize("token", [-1, 7, 2.5, 1 + 1e-12, np.nan, 2**40])
def test_a_wrong_token_is_named_before_any_weight_changes(engine, token):
    net, fresh = (Network([Embedding(7, 3), nn.Flatten(), Dense(1)], 4) for _ in "ab")
    x, y = TOKENS.astype(type(token)), np.ones(6)
    x[4, 2] = token
    for call in (
        lambda: net.fit(x, y, engine=engine),
        lambda: net.fit(TOKENS, y, validation_data=(x, y), engine=engine),
        lambda: net.train_on_batch(x, y, engine=engine),
        lambda: net.predict(x.tolist(), engine=engine),
        lambda: net.predict(sparse.csr_array(x), engine=engine),
        lambda: net.evaluate(x, y, engine=engine),
        lambda: net.backpropagate(x, y),
    ):
        with pytest.raises(ValueError, match=f"{token} at row 4, column 2: a token .* from 0 to 6"):
            call()
    assert same_weights(net, fresh)


def test_each_column_has_its_own_vocabulary():
    def embedded(*before, size):
        return [*before, Embedding(size, 2), nn.Flatten()]

    nested = nn.Sequential([Branches([[Columns(["b"])], [Columns(["c"])]]), nn.Reshape((2, 1)), nn.Flatten()])
    branches = embedded(Columns(["c"]), size=3), [Columns(["a"])], embedded(nested, size=5)
    net = Network([Branches(branches), Dense(1)], 3, columns=["a", "b", "c"])
    x = pd.DataFrame({"c": [2, 0], "b": [4, 0], "a": [-0.5, 99]})
    assert net.predict(x).shape == (2, 1)
    for column, size in [("b", 5), ("c", 3)]:
        with pytest.raises(ValueError, match=f"row 1, column '{column}': .* 0 to {size - 1}"):
            net.predict(x.assign(**{column: [0, size]}))


@pytest.mark.parametrize(
    "before", [Dense(2), nn.Dropout(0.5), nn.Normalization(), nn.Residual([]), Branches([[], [Dense(1)]])]
)
def test_an_embedding_of_computed_values_is_refused(before):
    with pytest.raises(ValueError, match="needs tokens"):
        Network([before, Embedding(5, 2)], 2)


def test_a_vocabulary_that_float32_cannot_count_is_refused():
    with pytest.raises(ValueError, match=r"16,777,216.*float64"):
        Network([Embedding(2**24 + 1, 1)], 1)


@pytest.mark.parametrize("length", [4, None])
def test_other_lengths_give_what_a_network_made_for_them_does(engine, length):
    long, y = np.tile(TOKENS, 2), np.tile(TOKENS, 2) % 3
    results = []
    for net in (tagger(length=length), tagger(length=8)):
        history = net.fit(
            long, y, 4, 2, validation_data=(TOKENS, TOKENS % 3), metrics=["recall"], engine=engine
        )
        found = net.train_on_batch(long, y), net.evaluate(long, y), net.backpropagate(long, y).loss
        results.append([history.epochs, found, net.predict(long, engine=engine).tolist()])
    assert results[0] == results[1]


def test_more_padding_changes_nothing(engine):
    net, longer = text(nn.LSTM(3), Dense(1)), np.pad(TOKENS, ((0, 0), (3, 2)))
    np.testing.assert_allclose(net.predict(longer, engine=engine), net.predict(TOKENS), atol=1e-12)


def test_any_length_is_kept_and_shown(tmp_path, capsys):
    net = Network([nn.Conv1D(3, 200), nn.GlobalMaxPooling1D()], (None, 2), columns=["low", "high"])
    net.optimizer = "adam"
    net.save(tmp_path / "net.safetensors")
    for again in (nn.load(tmp_path / "net.safetensors"), pickle.loads(pickle.dumps(net)), net[:1]):
        assert again.input_shape == (None, 2) and again.predict(np.ones((1, 201, 2))).shape[-1] == 3
    assert net[1:].input_shape == (None, 3)
    with pytest.raises(ValueError, match=r"needs \(None, 2\)"):
        net.predict(np.ones((5, 2)))
    net.summary()
    assert "(None, 3)" in capsys.readouterr().out


@pytest.mark.parametrize("layers", [[nn.PositionEmbedding()], [nn.Flatten(), Dense(1)]])
def test_weights_that_depend_on_the_length_are_named(layers):
    with pytest.raises(ValueError, match=r"\(5, 2\).*\(4, 2\).*weights of '\w+' depend on the length"):
        Network(layers, (4, 2)).predict(np.ones((1, 5, 2)))
    with pytest.raises(ValueError, match=r"None.*depend on the length"):
        Network(layers, (None, 2))


def test_only_sequences_have_a_length():
    with pytest.raises(ValueError, match=r"needs \(1, 3\)"):
        Network([Columns([0, 1]), Dense(1)], 3).predict(np.ones((1, 4)))
    with pytest.raises(ValueError, match=r"x\[None\]"):
        Network([nn.GRU(2)], (5, 1)).predict(np.ones((5, 1)))
    with pytest.raises(ValueError, match="the limit is 20,000"):
        Network([nn.GRU(2)], (5, 1)).predict(np.ones((1, 20_001)))


def test_few_lengths_are_kept():
    net = Network([nn.GlobalAveragePooling1D()], (None, 1))
    first = net.engines_at((2, 1))
    assert net.engines_at((2, 1)) is first
    for length in range(3, 3 + KEPT_LENGTHS):
        assert net.predict(np.ones((1, length))) == pytest.approx(1)
    assert net.engines_at((2, 1)) is not first


@pytest.mark.parametrize("part_values", [1, 2**21])
@pytest.mark.parametrize("weights", [None, RNG.random(7), RNG.random((7, 4)), RNG.random((7, 4, 1))])
def test_evaluate_is_exact_whatever_its_parts(engine, monkeypatch, part_values, weights):
    x = np.insert(TOKENS, 2, 0, axis=0)  # a row of nothing but padding
    y = np.where(x == 5, -1, x % 3)
    net, counted = tagger(loss=nn.CrossEntropy(ignore_class=-1)), (x != 0) & (x != 5)
    if part_values == 1:
        monkeypatch.setattr(
            net.engines.estimates, "parts", lambda _, rows: [slice(i, i + 1) for i in range(rows)]
        )
    outputs = net.predict(x)
    losses = -np.log(np.take_along_axis(outputs, y[..., None], -1)[..., 0])
    losses *= 1 if weights is None else weights.reshape(7, -1)
    expected = {"loss": losses[counted].mean(), "accuracy": (outputs.argmax(-1) == y)[counted].mean()}
    assert net.evaluate(x, y, sample_weight=weights, engine=engine) == pytest.approx(expected, rel=1e-12)
    assert net.train_on_batch(x, y, weights, engine=engine) == pytest.approx(expected["loss"], rel=1e-12)


def test_one_hot_steps_are_class_numbers():
    net, y = tagger(), TOKENS % 3
    assert net.evaluate(TOKENS, np.eye(3)[y]) == net.evaluate(TOKENS, y) == net.evaluate(TOKENS, y[..., None])
    with pytest.raises(ValueError, match="ignore_class needs class numbers"):
        tagger(loss=nn.CrossEntropy(ignore_class=0)).evaluate(TOKENS, np.eye(3)[y])
    with pytest.raises(ValueError, match=r"-1.0 at row 0.*ignore_class"):
        net.evaluate(TOKENS, y * 0 - 1)


@pytest.mark.parametrize("balanced", [False, True])
def test_class_weights_for_steps_leave_out_padding_and_the_ignored_class(engine, balanced):
    y = np.where(TOKENS == 5, -1, TOKENS % 3)
    counts = np.bincount(y[(TOKENS != 0) & (y != -1)])
    table = counts.sum() / (3 * counts) if balanced else np.array([1, 1, 4])
    first, second = (tagger(loss=nn.CrossEntropy(ignore_class=-1)) for _ in "ab")
    first.fit(TOKENS, y, class_weight="balanced" if balanced else {2: 4}, engine=engine)
    second.fit(TOKENS, y, sample_weight=table[y], engine=engine)
    assert same_weights(first, second)
