import numpy as np

from experiments.datasets import load_sine


def test_samples_are_uniform_and_follow_the_sine():
    data = load_sine(0, 20_000)
    counts, _ = np.histogram(data.x_train, 4, (-2 * np.pi, 2 * np.pi))
    np.testing.assert_allclose(counts, 5000, rtol=0.05)
    np.testing.assert_allclose(data.y_train, np.sin(data.x_train.astype(float)), atol=1e-6)
    np.testing.assert_allclose(data.x_test[:, 0], np.linspace(-2 * np.pi, 2 * np.pi, 500), atol=1e-6)


def test_samples_are_fresh_for_each_seed_and_step_and_repeatable():
    x = load_sine(0, 200).x_train
    assert len(np.unique([x, load_sine(1, 200).x_train])) == 400
    np.testing.assert_array_equal(load_sine(0, 100).x_train, x[:100])
