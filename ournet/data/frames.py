"""Data frames, whose columns are matched by name."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

Names = tuple[str, ...]


def names_of(values: Any) -> Names | None:
    """None for anything but a frame."""
    return tuple(map(str, values.columns)) if hasattr(values, "columns") else None


def are_numbers(names: Names) -> bool:
    """Whether these are the labels that a frame gets when nobody names its columns."""
    return all(name == str(position) for position, name in enumerate(names))


def in_order(name: str, values: Any, wanted: Names | None) -> Any:
    """A frame with its columns in the order `wanted`. Anything else is taken by position."""
    given = None if wanted is None else names_of(values)
    if given is None or wanted is None or given == wanted:
        return values
    if set(given) != set(wanted) and (are_numbers(given) or are_numbers(wanted)):
        return values
    missing, extra = Counter(wanted) - Counter(given), Counter(given) - Counter(wanted)
    if missing or extra:
        problems = [f"lacks {_listed(list(missing))}"] * bool(missing)
        problems += [f"has {_listed(list(extra))} too many"] * bool(extra)
        setting = "columns" if name == "x" else "target_columns"
        raise ValueError(
            f"{name} {' and '.join(problems)}. Columns are matched by name with net.{setting}; "
            "to go by position, pass an array"
        )
    labels = dict(zip(given, values.columns, strict=True))
    return values[[labels[column] for column in wanted]]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5:,} more" * (len(names) > 5)
    return f"the column{'s' * (len(names) > 1)} {', '.join(map(repr, names[:5]))}{more}"
