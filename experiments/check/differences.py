"""Comparing arrays, and comparing a claimed gradient with central differences."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

FLOAT32_TOLERANCE = 2e-2  # for finite differences of values that have seven digits


def close(yours: Any, expected: Any, tolerance: float, rounding: float = 0.0) -> bool:
    """Equal to within `tolerance` of the largest expected value. NaN is close to nothing."""
    if np.shape(yours) != np.shape(expected):
        return False
    return bool(np.abs(yours - expected).max() <= tolerance * np.abs(expected).max() + rounding < np.inf)


def flat(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([array.ravel() for array in arrays])


def contrast(yours: np.ndarray, expected: np.ndarray, whose: str) -> str:
    if yours.shape != expected.shape:
        return f"yours has shape {yours.shape}, {whose} {expected.shape}"
    worst = np.unravel_index(np.argmax(np.abs(yours - expected)), expected.shape)
    return f"yours is {yours[worst]:.8g} at {list(map(int, worst))}, {whose} {expected[worst]:.8g}"


def refute(
    objective: Callable[[list[np.ndarray]], float],
    arrays: Sequence[np.ndarray],
    index: int,
    claimed: np.ndarray,
    tolerance: float,
    float32: bool,
) -> str | None:
    """None if `claimed` is the gradient of `objective` by `arrays[index]`; else a place where it is not.

    The slope along one random direction tests every element at once.
    """
    start, rng = [array.astype(float) for array in arrays], np.random.default_rng(index)
    nudge = 1e-3 if float32 else 1e-6

    def slope(direction: np.ndarray, nudge: float) -> tuple[float, float]:
        """And how far rounding may have moved it."""
        above, below = (
            objective([*start[:index], start[index] + step * direction, *start[index + 1 :]])
            for step in (nudge, -nudge)
        )
        return (above - below) / (2 * nudge), 1e-8 * abs(above)

    for size in (nudge, nudge / 8):  # the first may have crossed the kink of a ReLU or a maximum
        direction = rng.choice([-1, 1], claimed.shape) * rng.uniform(0.5, 1.5, claimed.shape)
        found, rounding = slope(direction, size)
        if close(found, np.vdot(claimed, direction), 0, tolerance * np.linalg.norm(claimed) + rounding):
            return None

    def gap(places: np.ndarray) -> float:
        part = np.zeros(claimed.shape)
        part.flat[places] = direction.flat[places]
        return abs(claimed.flat[places] @ part.flat[places] - slope(part, nudge)[0])

    places = np.arange(claimed.size)
    while len(places) > 1:
        places = max(np.array_split(places, 2), key=gap)
    place, unit = np.unravel_index(places[0], claimed.shape), np.zeros(claimed.shape)
    unit[place] = 1
    found = slope(unit, nudge)[0]
    return f"yours is {claimed[place]:.7g} at {list(map(int, place))}, finite differences give {found:.7g}"
