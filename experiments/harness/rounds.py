"""The order of timings. Contenders take turns to go first, so that drift favours nobody."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def in_turn(contenders: Iterable[T], number: int) -> list[T]:
    """Their order in the round with this number."""
    order = list(contenders)
    first = number % max(len(order), 1)
    return order[first:] + order[:first]
