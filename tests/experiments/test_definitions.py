import pickle

import pytest
from threadpoolctl import threadpool_limits

from experiments import NAMES, built_in, convnet


def trained_accuracy(name, variant_name):
    experiment = built_in(name)
    (variant,) = (variant for variant in experiment.variants if variant.name == variant_name)
    data = experiment.data(0, variant.steps, None)
    net = variant.network(data.input_shape, seed=0)
    settings = {"batch_size": variant.batch_size, "steps": variant.steps, "shuffle": variant.shuffle}
    net.fit(data.x_train, data.y_train, engine="numpy", verbose=False, **settings)
    return net.evaluate(data.x_test, data.y_test)["accuracy"]


@pytest.mark.parametrize(
    ("name", "inputs", "widths", "training"),
    [
        ("regression", 1, [10, 100, 100, 10, 1], (0.01, 100, 100_000)),
        ("mnist", 784, [196, 98, 49, 10], (0.1, 2000, 1000)),
    ],
)
def test_the_2021_experiments_have_the_published_settings(name, inputs, widths, training):
    (variant,) = built_in(name).variants
    assert [len(bias) for bias in variant.network((inputs,), 0).get_weights()[1::2]] == widths
    assert (variant.optimizer.learning_rate, variant.batch_size, variant.steps) == training
    assert not variant.shuffle


def test_every_regression_step_gets_fresh_samples():
    assert built_in("regression").data(0, 7, None).x_train.shape == (700, 1)


@pytest.mark.parametrize("name", NAMES)
def test_definitions_can_be_sent_to_another_machine(name):
    experiment = built_in(name)
    assert experiment.name == name
    sent = (experiment.data, experiment.variants)
    assert pickle.loads(pickle.dumps(sent)) == sent


@pytest.mark.parametrize(("variant", "least"), [("softmax regression", 0.915), ("3-layer ReLU", 0.97)])
def test_accuracy_on_mnist(variant, least):
    with threadpool_limits(1):  # BLAS's threads wait for each other when tests run side by side
        assert trained_accuracy("softmax", variant) >= least


def test_fashion_option_reads_fashion_mnist_from_the_given_folder(tmp_path, capsys):
    assert convnet.main(["--fashion", "--data", str(tmp_path), "--out", str(tmp_path / "out")]) == 2
    assert "train-images" in capsys.readouterr().err
