"""Sequences of several lengths."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ournet.checks.settings import number, one_of, whole_number
from ournet.data.frames import are_numbers
from ournet.layers import Columns, Embedding
from ournet.model.architecture import MAX_VALUES, Model
from ournet.model.lengths import require_same_weights
from ournet.support.arrays import Array, Shape


def pad_sequences(
    sequences: Iterable[Any],
    maxlen: int | None = None,
    dtype: Any = None,
    padding: str = "pre",
    truncating: str = "pre",
    value: float = 0,
) -> Array:
    """One array from sequences of unequal length, each filled up with `value` or cut to `maxlen`.

    The arguments are Keras's, except that the default `dtype` is the data's own, so that nothing is rounded.
    """
    one_of("padding", padding, ("pre", "post"))
    one_of("truncating", truncating, ("pre", "post"))
    number("value", value, -np.inf)
    rows = [_sequence(index, sequence) for index, sequence in enumerate(sequences)]
    filled = [row for row in rows if len(row)]
    if not rows or (not filled and maxlen is None):
        raise ValueError("pad_sequences needs a sequence that is not empty")
    length = max(map(len, rows)) if maxlen is None else whole_number("maxlen", maxlen)
    step = filled[0].shape[1:] if filled else ()
    if (size := len(rows) * length * int(np.prod(step))) > MAX_VALUES:
        raise ValueError(f"the padded sequences would have {size:,} values; the limit is {MAX_VALUES:,}")
    if dtype is None:
        own = np.result_type(*{row.dtype for row in filled} or {np.int64})
        dtype = own if own.kind == "f" else np.int64 if value == int(value) else np.float64
    padded = np.full((len(rows), length, *step), value, dtype)
    for index, row in enumerate(rows):
        if not len(row):
            continue
        if row.shape[1:] != step:
            raise ValueError(
                f"sequence {index} has steps of shape {row.shape[1:]}, but earlier ones have {step}"
            )
        kept = row[-length:] if truncating == "pre" else row[:length]
        place = padded[index, -len(kept) :] if padding == "pre" else padded[index, : len(kept)]
        place[:] = kept
        if padded.dtype.kind != "f" and not np.array_equal(place, kept):
            raise ValueError(f"sequence {index} has values that {padded.dtype} cannot hold")
    return padded


def _sequence(index: int, sequence: Any) -> Array:
    try:
        row = np.asarray(sequence)
    except ValueError:
        raise ValueError(f"the steps of sequence {index} are not all of one shape") from None
    if row.ndim == 0 or row.dtype.kind not in "biuf":
        raise ValueError(f"sequence {index} must be a list of numbers, or of vectors, not {sequence!r:.60}")
    return row


def other_length(model: Model, given: Shape) -> int | None:
    """The length of rows of shape `given`, if they differ from a sequence model's own in that alone."""
    length, rest = given[:1], model.input_shape[1:]
    # Rows of one channel may lack its axis, but (n, 1) is then more likely one row than n of one step.
    suits = length not in ((), (0,)) and (given[1:] == rest or ((*given[1:], 1) == rest and given != (1,)))
    if not suits and model.written_shape[0] is None:
        raise ValueError(
            f"x has rows of shape {given}, but the network needs {model.written_shape}. "
            "input_shape is that of one row, and None is a sequence's length"
        )
    if not suits or length == model.input_shape[:1]:
        return None
    takes_tokens = (
        not rest
        and isinstance(model.single_layers[0].layer, Embedding)
        and not any(isinstance(p.layer, Columns) and len(p.input_shape) == 1 for p in model.single_layers)
    )
    return length[0] if model.written_shape[0] is None or len(rest) == 1 or takes_tokens else None


def with_length(model: Model, length: int) -> Model:
    shape = (length, *model.input_shape[1:])
    features = model.columns if len(shape) > 1 and len(model.columns or ()) == shape[-1] else None
    numbers_steps = len(model.shapes[-1]) > 1 and are_numbers(model.target_columns or ())
    try:
        targets = None if numbers_steps else model.target_columns
        other = model.changed(input_shape=shape, columns=features, target_columns=targets)
        require_same_weights(model.places, other.places)
    except ValueError as error:
        raise ValueError(
            f"x has rows of shape {shape}, but the network was made for {model.written_shape}, and {error}"
        ) from None
    return other
