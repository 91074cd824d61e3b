"""Records what NumPy code does, as a graph with full shapes and types. It knows nothing of what runs it.

Code that is given a `symbols.Symbol` in place of an array adds nodes to a `graph.Graph`. To trace one more
NumPy function, write it in terms of the others as `derived.py`, `arrangements.py` and `algebra.py` do.
Importing such a module registers its functions.
"""

from ournet.engines.trace import algebra, arrangements, derived, elementwise, reductions, shapes  # noqa: F401
from ournet.engines.trace.graph import Graph, Node
from ournet.engines.trace.symbols import Symbol

__all__ = ["Graph", "Node", "Symbol"]
