"""Looks at what the native engine makes of a network."""

from ournet.data.reading import read_data
from ournet.engines.native.compiled import Compiled


def compiled(net):
    return Compiled(net.model, net.engines.estimates, net.variables)


def routines_of(net, x, y, batch_size, threads):
    """Those that a training step calls."""
    data = read_data(net.model, x, y)
    with compiled(net).trainer(net.variables, data, batch_size, 1, threads, False) as trainer:
        return trainer.program(net.variables, batch_size).routines
