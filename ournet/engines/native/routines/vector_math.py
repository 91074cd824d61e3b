"""NumPy's element-wise functions on vectors. LLVM's own `exp` and `log` would call libm lane by lane."""

import math
import operator
from collections.abc import Callable

from ournet.engines.native.ir import Value

# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
LN2_HIGH = {"float": 0.693359375, "double": 6.93147180369123816490e-01}
LN2_LOW = {"float": -2.12194440e-4, "double": 1.90821492927058770002e-10}
CURRENT_ROUNDING = 4


def _format(x: Value) -> tuple[int, int, str]:
    """The bits in the mantissa, the exponent's bias, and the integer type of the same size."""
    return (23, 127, x.retyped("i32")) if x.element == "float" else (52, 1023, x.retyped("i64"))


def _polynomial(x: Value, coefficients: list[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.times_plus(x, coefficient)
    return total


def _exp_parts(x: Value) -> tuple[Value, Value]:
    """eˣ = 2ⁿ eʳ with |r| ≤ ½ ln 2. Returns eˣ and eʳ − 1."""
    mantissa, bias, integers = _format(x)
    limit = (bias + mantissa + 2) * math.log(2)
    x = x.at_least(-limit).at_most(limit)
    rounder = 1.5 * 2**mantissa  # adding it leaves the nearest integer in the low bits
    shifted = x.times_plus(1 / math.log(2), rounder)
    n = shifted - rounder
    r = n.times_plus(-LN2_LOW[x.element], n.times_plus(-LN2_HIGH[x.element], x))
    terms = 7 if x.element == "float" else 13
    small = r * _polynomial(r, [1 / math.factorial(power + 1) for power in range(terms)])
    if x.code.target.cpu.has("avx512f") and x.type in (
        "<16 x float>",
        "<8 x double>",
    ):  # which multiplies by 2ⁿ in one instruction
        kind, mask = ("ps", "i16") if x.element == "float" else ("pd", "i8")
        arguments = small + 1, n, x, x.code.constant(mask, -1), x.code.constant("i32", CURRENT_ROUNDING)
        return x.code.intrinsic(f"x86.avx512.mask.scalef.{kind}.512", x.type, *arguments), small
    # 2ⁿ is applied as two factors, so that the result can overflow to infinity and underflow to zero.
    exponents = shifted.cast("bitcast", integers) - x.like(rounder).cast("bitcast", integers) + 2 * bias
    half = exponents >> 1
    first, second = ((part << mantissa).cast("bitcast", x.type) for part in (half, exponents - half))
    return small.times_plus(first, first) * second, small


def exp(x: Value) -> Value:
    return _exp_parts(x)[0]


def expm1(x: Value) -> Value:
    whole, small = _exp_parts(x)
    return (abs(x) < 0.34).select(small, whole - 1)


def tanh(x: Value) -> Value:
    below_one = expm1(abs(x) * -2)
    return x.code.intrinsic("copysign", x.type, below_one / (below_one + 2), x)


def log(x: Value) -> Value:
    """x = 2ⁿ m with m near 1, and ln m = 2 artanh((m − 1) / (m + 1))."""
    mantissa, bias, integers = _format(x)
    is_denormal = x < 2.0 ** (1 - bias)
    bits, low = (
        is_denormal.select(x * 2.0**mantissa, x).cast("bitcast", integers),
        x.like(math.sqrt(0.5)).cast("bitcast", integers),
    )
    offset = bits - low + (bias << mantissa)
    n = ((offset >> mantissa).cast("trunc", x.retyped("i32")) - bias).cast("sitofp", x.type)
    n = is_denormal.select(n - mantissa, n)
    m = ((offset & (2**mantissa - 1)) + low).cast("bitcast", x.type)
    s = (m - 1) / (m + 1)
    series = _polynomial(s * s, [2 / (2 * power + 1) for power in range(5 if x.element == "float" else 11)])
    result = n * LN2_HIGH[x.element] + (s * series + n * LN2_LOW[x.element])
    at_zero_or_below = x.equals(0).select(-math.inf, x.like(math.nan))
    return (x > 0).select((x < math.inf).select(result, x), at_zero_or_below)


def log1p(x: Value) -> Value:
    rounded = x + 1
    correction = (x - (rounded - 1)) / rounded
    return log(rounded) + correction.equals(correction).select(correction, 0)


def maximum(x: Value, y: Value) -> Value:
    return y.equals(y).select(x.at_least(y), y)


def minimum(x: Value, y: Value) -> Value:
    return y.equals(y).select(x.at_most(y), y)


def convert(x: Value, type: str) -> Value:
    """As `astype` does."""
    like = x.code.constant(type, 0)
    if x.type == type:
        return x
    if like.element == "i1":
        return x.differs(0)
    if x.element == "i1":
        return x.select(1, like)
    if not like.is_real:  # LLVM leaves the result undefined where x86, and so NumPy, gives the least integer
        return (abs(x) < 2.0**63).select(x.cast("fptosi", type), -(2**63))
    return x.cast("sitofp" if not x.is_real else "fpext" if x.element == "float" else "fptrunc", type)


# By the name of the NumPy function, apart from the last group.
OPERATIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "absolute": abs,
    "maximum": maximum,
    "minimum": minimum,
    "sign": lambda x: (x > 0).select(1, (x < 0).select(-1, abs(x))),
    "sqrt": lambda x: x.code.intrinsic("sqrt", x.type, x),
    **{function.__name__: function for function in (exp, log, tanh)},
    "expm1": lambda x: x.equals(0).select(x, expm1(x)),  # −0 keeps its sign
    "log1p": lambda x: x.equals(0).select(x, log1p(x)),
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": Value.equals,
    "not_equal": Value.differs,
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "logical_not": lambda x: x ^ 1,
    "where": Value.select,
    #
    "copy": lambda x: x,
    "at_least": Value.at_least,
    "at_most": Value.at_most,
}
LONG_FUNCTIONS = ("exp", "expm1", "log", "log1p", "tanh")
