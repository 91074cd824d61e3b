import numpy as np
import pytest

import ournet
from experiments.contenders import CONTENDERS, Task, Unsupported
from ournet import GRU, LSTM, Bidirectional, Conv1D, Dense, Embedding, Flatten, ZeroPadding1D

pytest.importorskip("onnxruntime")

MODELS = {
    "dense": ([Dense(5, "relu"), Dense(4, "tanh"), Dense(3, "softmax")], (6,)),
    "lstm": ([LSTM(4, return_sequences=True), LSTM(3), Dense(1, "sigmoid")], (5, 2)),
    "tokens": ([Embedding(4, 3), GRU(5, return_sequences=True), Dense(4, "softmax")], (6,)),
    "both ways": ([Bidirectional(GRU(3, return_sequences=True)), Bidirectional(LSTM(2))], (5, 1)),
    "convolution": ([ZeroPadding1D((1, 2)), Conv1D(4, 3, strides=2), Flatten(), Dense(2)], (9, 2)),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_way_predicts_what_numpy_does(name):
    (layers, shape), generator = MODELS[name], np.random.default_rng(0)
    net = ournet.Network(layers, input_shape=shape, loss=ournet.MeanSquaredError(), optimizer=ournet.SGD())
    net.set_weights([generator.normal(0, 0.4, weight.shape) for weight in net.get_weights()])
    x = generator.integers(0, 4, (7, *shape)).astype(np.float32)
    expected = net.predict(x, engine="numpy")
    trainer = CONTENDERS["onnxruntime"].load()(Task(net, x, expected, 7, 1))
    assert {"by hand, one thread", "exported, all threads"} <= set(trainer.ways_to_predict())
    for way in trainer.ways_to_predict().values():
        for rows in 1, 7:
            np.testing.assert_allclose(way(x[:rows]), expected[:rows], atol=1e-5)
    with pytest.raises(Unsupported, match="only predicts"):
        trainer.train()
