"""Central differences through a whole network, sharing no code with `ournet.check_gradients`."""

import numpy as np

from ournet.support.trees import leaves


def assert_gradients_match_differences(net, x, y, probes=6, nudge=1e-6):
    gradients = leaves(net.backpropagate(x, y).gradients)
    rng = np.random.default_rng(0)
    for at, (param, gradient) in enumerate(zip(leaves(net.variables.params), gradients, strict=True)):
        if at not in net.model.trained:
            assert gradient is None
            continue
        for index in rng.permutation(param.size)[:probes]:
            original, losses = param.flat[index], []
            for value in (original + nudge, original - nudge):
                param.flat[index] = value
                losses.append(net.backpropagate(x, y).loss)
            param.flat[index] = original
            expected = (losses[0] - losses[1]) / (2 * nudge)
            np.testing.assert_allclose(gradient.flat[index], expected, rtol=1e-6, atol=1e-8)
