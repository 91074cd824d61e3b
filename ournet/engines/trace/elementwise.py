"""Element-wise functions. Each gives NumPy's type, and its value at infinities and NaN too."""

from __future__ import annotations

import math
import operator
from functools import cache, lru_cache, partial, reduce
from typing import Any

import numpy as np

from ournet.engines.errors import Untraceable
from ournet.engines.trace.graph import BOOL, COMPARISONS, ELEMENTWISE, FLOAT64, INT, Node, supported
from ournet.engines.trace.symbols import FUNCTIONS, Symbol, as_symbols, first_symbol, traces
from ournet.support import randomness

MAX_POWER = 16
# NumPy adds truth values with `or`, and multiplies them with `and`.
ON_BOOLEANS = {
    **dict.fromkeys(("add", "maximum", "bitwise_or"), "logical_or"),
    **dict.fromkeys(("multiply", "minimum", "bitwise_and"), "logical_and"),
    **{"invert": "logical_not", "bitwise_xor": "not_equal", "logical_xor": "not_equal"},
}
broadcast_shapes = lru_cache(maxsize=4096)(np.broadcast_shapes)


def _kind(value: Any) -> Any:
    """What decides the result's type. Python's own numbers give way to arrays."""
    if type(value) is Symbol:
        return float if value.weak else value.node.dtype
    return type(value) if type(value) in (int, float) else np.asarray(value).dtype


@cache
def _resolve(ufunc: np.ufunc, *kinds: Any) -> tuple[str, tuple[Any, ...], Any, bool]:
    """The graph's operation, the types that it takes and gives, and whether the result is weak."""
    name = ufunc.__name__
    if name.startswith("logical"):
        return ON_BOOLEANS.get(name, name), (BOOL,) * len(kinds), BOOL, False
    *takes, gives = map(
        supported, ufunc.resolve_dtypes((*(k[0] if type(k) is tuple else k for k in kinds), None))
    )
    if takes[0] == BOOL:
        name = ON_BOOLEANS.get(name, name)
        if name in COMPARISONS[:4] or name == "absolute":
            takes = [INT] * len(takes)
    return name, tuple(takes), gives, gives == FLOAT64 and all(type(kind) is tuple for kind in kinds)


def _resolved(ufunc: np.ufunc, operands: tuple[Any, ...]) -> tuple[str, tuple[Any, ...], Any, bool]:
    # `float` equals NumPy's float64, so a tuple keeps them apart in the cache.
    return _resolve(ufunc, *[(kind,) if type(kind := _kind(value)) is type else kind for value in operands])


def elementwise(ufunc: np.ufunc, *operands: Any) -> Symbol:
    first = first_symbol(operands)
    name, takes, gives, weak = _resolved(ufunc, operands)
    if name not in ELEMENTWISE:
        raise Untraceable(f"np.{name} on {takes[0]}")
    if name == "absolute" and gives == BOOL:
        return first.copy()
    return _broadcast(first, name, tuple(map(first.node_for, operands, takes)), gives, weak)


def _broadcast(like: Symbol, name: str, inputs: tuple[Node, ...], dtype: Any, weak: bool = False) -> Symbol:
    shape = broadcast_shapes(*[node.shape for node in inputs])
    return Symbol(like.graph, like.graph.add(name, inputs, shape, dtype), weak)


def typed_for(ufunc: np.ufunc, *operands: Any) -> list[Symbol]:
    """The operands in the types that this function would compute in, to build it from others."""
    first, (_, takes, _, weak) = first_symbol(operands), _resolved(ufunc, operands)
    return [Symbol(first.graph, first.node_for(*pair), weak) for pair in zip(operands, takes, strict=True)]


for _name in (ELEMENTWISE - {"where"}) | ON_BOOLEANS.keys():
    FUNCTIONS[getattr(np, _name)] = partial(elementwise, getattr(np, _name))


@traces(np.where)
def where(condition: Any, x: Any, y: Any) -> Symbol:
    first = first_symbol((condition, x, y))
    _, one, other = as_symbols(Symbol(first.graph, first.node_for(False)), x, y)
    return _broadcast(first, "where", (first.node_for(condition, BOOL), one.node, other.node), one.dtype)


@traces(np.copy, np.positive)
def copy(x: Symbol) -> Symbol:
    return Symbol(x.graph, x.node, x.weak)


FUNCTIONS[np.astype] = Symbol.astype


@traces(np.square)
def square(x: Symbol) -> Symbol:
    (x,) = typed_for(np.square, x)
    return x * x


@traces(np.reciprocal)
def reciprocal(x: Symbol) -> Symbol:
    if x.dtype.kind != "f":
        raise Untraceable(f"np.reciprocal on {x.dtype}")
    return 1 / x


@traces(np.power)
def power(x: Any, exponent: Any) -> Symbol:
    if type(x) is not Symbol and not np.ndim(x) and 0 < x < math.inf and x != 1:
        base, exponent = typed_for(np.power, x, exponent)
        if base.dtype.kind == "f" and 0 < base.node.detail < math.inf and base.node.detail != 1:
            return _through_logarithm(base, exponent)
    value = math.nan if type(exponent) is Symbol or np.ndim(exponent) else float(exponent)
    if not abs(value) <= MAX_POWER:
        raise Untraceable(f"np.power, unless of a positive number, or to a number up to {MAX_POWER}")
    if x.dtype == BOOL and value == 2:
        raise Untraceable("the square of a truth value")  # its type depends on how it is written
    x, exponent = typed_for(np.power, x, exponent)
    value = float(exponent.node.detail)  # as it is rounded to x's type
    if value == 0.5:
        return np.sqrt(x)
    if value < 0 and x.dtype == INT:
        raise Untraceable("a negative power of an integer")
    factors = [x if value > 0 else 1 / x] * int(abs(value))
    if value % 1 == 0:
        return copy(reduce(operator.mul, factors)) if value else np.ones_like(x)
    if value % 0.5:
        product = _through_logarithm(x, exponent)
    else:
        root = np.sqrt(x) + 0.0  # −0 has the root +0
        product = abs(reduce(operator.mul, factors, root if value > 0 else 1 / root))
    return where(x == -math.inf, math.inf if value > 0 else 0.0, product)


def _through_logarithm(x: Any, exponent: Any) -> Symbol:
    """In float64, since the exponential magnifies the logarithm's rounding."""
    return np.exp(np.log(x.astype(FLOAT64)) * exponent.astype(FLOAT64)).astype(x.dtype)


@traces(np.logaddexp)
def logaddexp(x: Any, y: Any) -> Symbol:
    x, y = typed_for(np.logaddexp, x, y)
    distance = where(x == y, 0.0, abs(x - y))  # equal infinities would give NaN
    return np.maximum(x, y) + np.log1p(np.exp(-distance))


@traces(np.clip)
def clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a_min, a_max = min if a_min is None else a_min, max if a_max is None else a_max
    x, *limits = as_symbols(x, *(limit for limit in (a_min, a_max) if limit is not None))
    raised = x if a_min is None else np.maximum(x, limits[0])
    return raised if a_max is None else np.minimum(raised, limits[-1])


@traces(np.isnan)
def isnan(x: Symbol) -> Any:
    return x != x


@traces(np.isfinite)
def isfinite(x: Symbol) -> Any:
    return abs(x) < math.inf


@traces(np.full_like)
def full_like(x: Symbol, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Symbol:
    fill = Symbol(x.graph, x.node_for(fill_value, x.dtype if dtype is None else np.dtype(dtype)))
    return copy(np.broadcast_to(fill, x.shape if shape is None else shape))  # type: ignore[arg-type]


FUNCTIONS[np.zeros_like] = FUNCTIONS[np.empty_like] = lambda x, *args, **more: full_like(x, 0, *args, **more)
FUNCTIONS[np.ones_like] = lambda x, *args, **more: full_like(x, 1, *args, **more)


@traces(randomness.uniform)
def uniform(like: Symbol, key: Any, stream: int) -> Symbol:
    inputs = like.node, like.node_for(key, like.dtype)
    if like.dtype.kind != "f":
        raise Untraceable(f"random numbers like an array of {like.dtype}")
    return Symbol(like.graph, like.graph.add("uniform", inputs, like.shape, like.dtype, stream % 2**32))
