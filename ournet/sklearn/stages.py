"""`engine="auto"` for a fit of unknown length: `max_iter` is only a bound, and many fits stop long before."""

from ournet.engines.estimates import COMPILE_COST
from ournet.network import Network
from ournet.sklearn.parameters import Parameters

# Rough numbers of epochs before progress stalls.
EPOCHS_TO_BEST_LOSS = 200
EPOCHS_TO_BEST_SCORE = 20
# A fit that moves late may end at any moment, so compiling must be a small share of what it has cost so far.
COMPILE_SHARE = 0.25


def stages(
    parameters: Parameters, net: Network, epochs: int, epoch_steps: int, batch_size: int
) -> list[tuple[int, str]]:
    """Runs of epochs, each with its engine.

    A fit whose usual length would not repay compiling starts on NumPy, and moves only if it runs on.
    """
    break_even = COMPILE_COST / (net.engines.estimates.step_seconds(batch_size) * epoch_steps)
    to_best = EPOCHS_TO_BEST_SCORE if parameters.early_stopping else EPOCHS_TO_BEST_LOSS
    if parameters.engine != "auto" or to_best + parameters.n_iter_no_change > break_even:
        return [(epochs, parameters.engine)]
    first = int(break_even / COMPILE_SHARE)
    return [(epochs, "numpy")] if epochs <= first else [(first, "numpy"), (epochs - first, "auto")]
