"""More element-wise functions, each written with those of `elementwise.py`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ournet.engines.errors import Untraceable
from ournet.engines.trace.elementwise import typed_for, where
from ournet.engines.trace.graph import FLOAT64, INT
from ournet.engines.trace.symbols import FUNCTIONS, traces


def _of_reals(ufunc: np.ufunc) -> Any:
    """The function gets its operands in the type that NumPy computes in."""

    def register(function: Any) -> Any:
        FUNCTIONS[ufunc] = lambda *operands: function(*typed_for(ufunc, *operands))
        return function

    return register


_of_reals(np.fabs)(abs)
_of_reals(np.log2)(lambda x: np.log(x) / math.log(2))
_of_reals(np.log10)(lambda x: np.log(x) / math.log(10))
_of_reals(np.exp2)(lambda x: np.exp(x.astype(FLOAT64) * math.log(2)).astype(x.dtype))
_of_reals(np.fmax)(lambda x, y: where((x >= y) | (y != y), x, y))
_of_reals(np.fmin)(lambda x, y: where((x <= y) | (y != y), x, y))
_of_reals(np.heaviside)(lambda x, y: where(x == 0, y, where(x < 0, 0, np.sign(x))))
FUNCTIONS[np.isinf] = lambda x: abs(x) == math.inf


@_of_reals(np.cosh)
def cosh(x: Any) -> Any:
    root = np.exp(abs(x) / 2)  # eˣ would overflow before its half does
    return root / 2 * root + np.exp(-abs(x)) / 2


_of_reals(np.sinh)(lambda x: np.tanh(x) * cosh(x))


def _rounding(ufunc: np.ufunc, magnitude: Any) -> None:
    """`magnitude` takes x, and the whole and fractional parts of |x|."""

    def rounded(x: Any) -> Any:
        if x.dtype.kind != "f":
            return x.copy()
        may_have_fraction = (abs(x) < 2.0 ** np.finfo(x.dtype).nmant) & (x != 0)
        small = where(may_have_fraction, abs(x), 0)
        whole = small.astype(INT).astype(x.dtype)
        return where(may_have_fraction, np.sign(x) * magnitude(x, whole, small - whole), x)

    _of_reals(ufunc)(rounded)


def _nearest_even(x: Any, whole: Any, fraction: Any) -> Any:
    is_odd = (whole / 2).astype(INT).astype(x.dtype) * 2 != whole
    return whole + ((fraction > 0.5) | ((fraction == 0.5) & is_odd))


_rounding(np.trunc, lambda x, whole, fraction: whole)
_rounding(np.floor, lambda x, whole, fraction: whole + ((x < 0) & (fraction > 0)))
_rounding(np.ceil, lambda x, whole, fraction: whole + ((x > 0) & (fraction > 0)))
_rounding(np.rint, _nearest_even)


@traces(np.round, np.around)
def around(x: Any, decimals: int = 0) -> Any:
    if decimals:
        raise Untraceable("np.round with decimals")
    return x.copy() if x.dtype == INT else np.rint(x)


@traces(np.nan_to_num)
def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if x.dtype.kind != "f":
        return x.copy()
    limits, number = np.finfo(x.dtype), x.dtype.type
    high, low = limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
    return where(
        x != x, number(nan), where(x == math.inf, number(high), where(x == -math.inf, number(low), x))
    )
