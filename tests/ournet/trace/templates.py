"""Ways to call every traced function. `programs.py` fills in the fields at random.

a, b, c: arrays.  o, p: an array or a scalar.  s: a scalar.  i, j: axes of a.  axes: one or more, or None.
k: 0 to 3.  m: 1 to 3.  index, order, shape, widths, picks: what suits a.
"""


def each(form, names):
    return [form.replace("F", name) for name in names.split()]


# Their results are not rounded.
EXACT = [
    *each("np.F({a})", "negative positive absolute fabs sign copy isnan isinf isfinite logical_not invert"),
    *each("np.F({a})", "floor ceil trunc rint round around nan_to_num zeros_like ones_like"),
    *each("np.F({a})", "transpose matrix_transpose squeeze ravel flip"),
    *each("{o} F {p}", "< <= > >= == != & | ^"),
    *each("np.F({o}, {p})", "logical_and logical_or logical_xor heaviside"),
    *each("{a}.astype(F)", "bool float np.float32"),
    *each("np.F({a}, {k} - 1)", "tril triu"),
    *each("np.F({a}, {axes}, keepdims={flag})", "any all"),
    *each("np.F({a}, {i}, keepdims={flag})", "argmax argmin"),
    *each("np.F([{a}, {b}])", "hstack vstack dstack column_stack"),
    *each("np.F([{a}, {like}, {a}], {i})", "concatenate stack") * 2,
    *each("np.pad({a}, {widths}, 'F')", "edge reflect wrap symmetric"),
    *["{a}[{index}]"] * 8,
    *["{a}.reshape({shape})", "{a}.transpose({order})", "np.where({a}, {o}, {p})"] * 3,
    "np.where({a} > 0, {like}, {o})",
    "np.astype({a}, np.float64)",
    "np.clip(np.nan_to_num({a}), -9, 9).astype(int)",
    "np.nan_to_num({a}, nan=1, posinf=2.5)",
    "np.full_like({a}, {k} + 0.5)",
    "np.empty_like({a}, np.float32).size * np.ones_like({a}, bool)",
    "np.zeros(np.shape({a}), np.float32) + np.ndim({a}) + np.size({a}[:1]) * ({a} > 0)",
    "{a}.argmax()",
    "{a}.T",
    "{a}.flatten()",
    "np.reshape({a}, (len({a}), -1))",
    "np.swapaxes({a}, {i}, {j})",
    "np.moveaxis({a}, {i}, {j})",
    "np.expand_dims({a}, {i})",
    "np.broadcast_to({a}[..., None], (*{a}.shape, {m}))",
    "np.broadcast_to({a}, ({m}, *{a}.shape))",
    "np.concatenate([{a}, {b}], {i})",
    "np.stack([{a}, {o}], -1)",
    "np.split({a}, {m}, {i})[-1]",
    "np.split({a}, [1, {m} + 1], {i})[1]",
    "np.array_split({a}, {m}, {i})[{k} - 1]",
    "np.flip({a}, {axes})",
    "np.roll({a}, {k} - 1, {i})",
    "np.repeat({a}, {m}, {i})",
    "np.tile({a}, (1, {m}))",
    "np.pad({a}, {widths})",
    "np.pad({a}, {widths}, constant_values={s})",
    "np.take({a}, {picks}, {i})",
    "{a}[..., [0, -1, 0]]",
    "{a}[..., np.arange({a}.shape[-1]) % 3 != 1]",
    "{a}[({b} > 0) * (len({a}) - 1) - ({b} < -1)]",
    "sliding_window_view({a}, {m}, {i})",
    "uniform({a}[..., None], 12345.0, {k})",
]
ROUNDED = [
    *each("np.F({a})", "sqrt square reciprocal exp exp2 expm1 log log2 log10 log1p tanh sinh cosh"),
    *each("{o} F {p}", "+ - * /") * 3,
    *each("{a} F {like}", "+ - * /") * 2,
    *each("{a} ** F", "0 1 2 3 -1 -2 0.5 -0.5 1.5 2.0 0.3 -1.75 np.float64(2) np.float32(0.5)"),
    *each("F ** {a}", "2 0.5 np.float32(10)"),
    "np.power({a}, 0.5)",
    "np.logaddexp({o}, {p})",
    "np.diff({a}, {m}, {i})",
    "np.outer({a}, {b})",
    "added({a}, {o})",
    "sigmoid({a})",
    "softmax({a})",
]
# NumPy does not say in which order they take their values, so a zero may have either sign.
UNORDERED = [
    *each("np.F({o}, {p})", "maximum minimum fmax fmin"),
    *each("np.F({a}, {axes}, keepdims={flag})", "sum sum mean var std max amax min amin"),
    *each("{a}.F({i})", "sum max cumsum cumprod prod"),
    *each("np.linalg.norm({a}, F, {i}, {flag})", "None 1 2 np.inf"),
    *["{a} @ {b}", "{a} @ {right}", "{a} @ {a}.mT", "{a}.mT @ {like}", "{left} @ {a}"] * 3,
    *each("np.einsum('F', {a}, {like})", "...i,...i ...i,...j->...ji ij,ik bij,bkj->bik ...ij,...ij->...j"),
    *each("np.einsum('F', {a})", "...ij->...ji i...->... ba"),
    "np.einsum('...i,ij,...k->...jk', {a} > 0, ramp(({a}.shape[-1], 2), float), {b} > 0)",
    "np.tensordot({a}, {like}, ({i}, {i}))",
    "np.tensordot({a}, {right}, 1)",
    "np.vecdot({a}, {like})",
    "np.dot({a}, {right})",
    "np.linalg.norm({a})",
    "np.var({a}, {i}, ddof=1)",
    "np.sum({a}, {axes}, np.float64)",
    "np.clip({a}, {o}, {p})",
    "{a}.clip(min={s})",
    "sum_rows({a}[..., None, :])",
    "added_at({a}, [0, -1, 0], {s})",
    "added_at({a}, ({b} > 0) * -1, {a}[0])",
    "add_slices([{a}, {a}], [np.s_[..., 1:-1], np.s_[..., :-2]], (*{a}.shape[:-1], {a}.shape[-1] + 2))",
    "add_slices([{a}], [np.s_[..., ::-2]], (*{a}.shape[:-1], {a}.shape[-1] * 2))",
]
SCALARS = [
    "0", "1", "-2", "3", "0.0", "-0.0", "0.5", "-1.5", "0.1", "True", "False", "np.True_", "np.int64(2)",
    "np.float32(0.3)", "np.float64(0.7)", "np.array(2.5)",
]  # fmt: skip
EXTREME_SCALARS = [
    "np.inf",
    "-np.inf",
    "np.nan",
    "1e-40",
    "1e-310",
    "1e30",
    "-1e300",
    "2**40",
    "np.float32('inf')",
]
