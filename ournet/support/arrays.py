"""Names for the array types, and the hook that lets a tracer see ournet's own array functions."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

Array = np.ndarray[Any, Any]
Arrays = tuple[Array, ...]
Shape = tuple[int, ...]

Function = TypeVar("Function", bound=Callable[..., Any])


def primitive(function: Function) -> Function:
    """Give a function NumPy's own dispatch: its first argument may be a symbolic array, or a list of them."""

    @wraps(function)
    def dispatch(*args: Any) -> Any:
        first = args[0][0] if isinstance(args[0], list) else args[0]
        if isinstance(first, np.ndarray):
            return function(*args)
        return first.__array_function__(dispatch, (type(first),), args, {})

    return cast(Function, dispatch)


@primitive
def add_slices(values: list[Array], places: list[tuple[slice, ...]], shape: Shape) -> Array:
    """The adjoint of slicing: zeros of `shape`, with each value added in its place."""
    total = np.zeros(shape, values[0].dtype)
    for value, place in zip(values, places, strict=True):
        total[place] += value
    return total
