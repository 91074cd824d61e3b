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


def names_to_keep(name: str, values: Any, known: Names | None) -> Names | None:
    """The names that are `known`, or else the frame's. Real names take the place of mere numbers."""
    given = names_of(values)
    if given is None or (known is not None and (not are_numbers(known) or _are_digits(given))):
        return known
    if repeated := [label for label, count in Counter(given).items() if count > 1]:
        raise ValueError(
            f"{name} has {_listed(repeated)} more than once, so it cannot be matched by name: "
            "rename the columns, or pass an array"
        )
    return given


def in_order(name: str, values: Any, wanted: Names | None) -> Any:
    """A frame with its columns in the order `wanted`. Anything without names is taken by position."""
    if wanted is None:
        return values
    if len(wanted) == 1 and is_series(values) and isinstance(values.name, str):
        values = values.to_frame()
    given = names_of(values)
    if given is None or given == wanted:
        return values
    if (are_numbers(given) or are_numbers(wanted)) and not _are_digits(given + wanted):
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


def rows_in_order(rows: Any, wanted: Names | None) -> Any:
    """A list of rows, with those in order that bear any of the names: series, or frames of steps."""
    if not (wanted and isinstance(rows, list | tuple) and rows and hasattr(rows[0], "iloc")):
        return rows

    def ordered(row: Any) -> Any:
        frame = row.to_frame().T if is_series(row) else row
        if are_numbers(wanted) or set(wanted).isdisjoint(names_of(frame) or ()):
            return row
        return in_order("x", frame, wanted).to_numpy().reshape(row.shape)

    return list(map(ordered, rows))


def is_series(values: Any) -> bool:
    return hasattr(values, "to_frame") and not hasattr(values, "columns")


def _are_digits(names: Names) -> bool:
    return all(name.isdigit() for name in names)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5:,} more" * (len(names) > 5)
    return f"the column{'s' * (len(names) > 1)} {', '.join(map(repr, names[:5]))}{more}"
