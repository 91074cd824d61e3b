"""Seeded random NumPy programs, and what rounding may do to their results."""

import math
import random
import warnings
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ournet.engines.errors import Untraceable
from ournet.engines.trace import Graph, Symbol
from ournet.special import sigmoid, softmax, sum_rows
from ournet.support.arrays import add_slices
from ournet.support.randomness import uniform
from tests.ournet.trace.templates import EXACT, EXTREME_SCALARS, ROUNDED, SCALARS, UNORDERED

TEMPLATES = [*EXACT, *ROUNDED, *UNORDERED]
FINITE = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -1.5, 100.0, -100.0, 88.5, 1e-7, 1e-40, -1e-44, 1e-310, 1e18, -1e30]
EXTREME = [*FINITE, np.inf, -np.inf, np.nan]


def added(x, y):
    x = x.copy()
    x += y
    return x


def added_at(x, indices, values):
    np.add.at(x := x + np.zeros_like(x), indices, values)
    return x


def ramp(shape, dtype):
    return np.sin(np.arange(1, math.prod(shape) + 1)).reshape(shape).astype(dtype)


HELPERS = sliding_window_view, sigmoid, softmax, sum_rows, add_slices, uniform, added, added_at, ramp
NAMES = {"np": np} | {function.__name__: function for function in HELPERS}


@contextmanager
def quietly():
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


def values(rng, shape, dtype, special=()):
    usual = rng.standard_normal(shape) * 2
    with quietly():
        return np.where(
            rng.random(shape) < 0.25 * bool(special), rng.choice(special or [0], shape), usual
        ).astype(dtype)


class Step(NamedTuple):
    name: str
    code: str
    template: str
    reads: tuple

    def __call__(self, known):
        return eval(_compiled(self.code), NAMES, known)

    def rounded(self, known, rng):
        """As if its operands and its result were each off by a few units in the last place."""
        if self.template in EXACT:
            return self(known)
        result = _nudged(self({name: _nudged(known[name], rng) for name in self.reads}), rng)
        if self.template in UNORDERED and result.dtype.kind == "f":
            return np.where((result == 0) & (rng.random(result.shape) < 0.5), -result, result)
        return result


@cache
def _compiled(code):
    return compile(code, "<program>", "eval")


def _nudged(x, rng):
    if (x := np.asarray(x)).dtype.kind != "f":
        return x
    for _ in range(2):
        size = np.where(np.isfinite(x) & (x != 0), np.minimum(np.spacing(abs(x)) * 2, abs(x) / 2), 0)
        x = np.where(size > 0, x + size * rng.uniform(-1, 1, x.shape).astype(x.dtype), x)
    return x


class Program(NamedTuple):
    steps: list
    row_axes: dict  # for each name, the axes whose size follows the rows

    def __call__(self, inputs, rng=None):
        """All its values. With `rng`, they are rounded another way."""
        known = dict(inputs)
        with quietly():
            for step in self.steps:
                known[step.name] = step(known) if rng is None else step.rounded(known, rng)
        return known

    def __str__(self):
        return "\n".join(f"{step.name} = {step.code}" for step in self.steps)

    def assert_agrees(self, found, inputs, results):
        """`found` must be NumPy's `results(values)`, as far as those do not hang on rounding."""
        rng = np.random.default_rng(0)
        with quietly():
            expected, others = results(self(inputs)), [results(self(inputs, rng)) for _ in range(12)]
            for number, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
                assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), f"result {number} of\n{self}"
                spread = np.max([_distance(other[number], theirs) for other in others], axis=0)
                tiny = np.finfo(theirs.dtype).smallest_subnormal if theirs.dtype.kind == "f" else 0
                least = float(tiny) + 1e-14 * np.nan_to_num(abs(theirs.astype(float)), posinf=0)
                wrong = _distance(ours, theirs) > 16 * (spread + least)
                assert not wrong.any(), (
                    f"result {number} at {np.argwhere(wrong)[0]} is {ours[wrong][0]}, not "
                    f"{theirs[wrong][0]}, in\n{self}"
                )


def _distance(a, b):
    distance = np.nan_to_num(abs(a.astype(float) - b.astype(float)), nan=np.inf, posinf=np.inf)
    return np.where((a == b) | ((a != a) & (b != b)), 0, distance)


def symbols(arrays):
    graph = Graph()
    return graph, {name: Symbol.input(graph, name, np.shape(x), x.dtype) for name, x in arrays.items()}


def generate(seed, inputs, length, extreme=True, mixes_rows=True, templates=TEMPLATES):
    """`inputs(rows)` gives the named arrays. Each step is one that NumPy runs and the tracer takes."""
    rng, steps = random.Random(seed), []
    worlds = {rows: inputs(rows) for rows in (1, 2, 11, 13)}
    row_axes = {name: _row_axes(worlds[11][name], worlds[13][name]) for name in worlds[11]}
    for _ in range(200 * length):
        if len(steps) == length:
            break
        template, fields = rng.choice(templates), _Fields(rng, worlds[11], row_axes, extreme, mixes_rows)
        with quietly():
            try:
                step = Step(f"v{len(steps)}", template.format_map(fields), template, tuple(fields.reads))
                results = {rows: np.asarray(step(world)) for rows, world in worlds.items()}
            except (ValueError, TypeError, IndexError, OverflowError, ZeroDivisionError):
                continue
            one, _, some, more = results.values()
            if (
                not 0 < one.size <= 3000
                or len({each.ndim for each in results.values()}) > 1
                or some.ndim > 4
                or some.size > 11 * one.size * (1 + 10 * (one.size < 20))
                or not step.reads
            ):
                continue
            if not _scales(results):
                continue
            try:
                if not isinstance(step(symbols(worlds[11])[1]), Symbol):
                    continue
            except (
                Untraceable,
                np.exceptions.AxisError,
            ):  # NumPy lets some functions take axis 0 of a scalar
                continue
        for rows, world in worlds.items():
            world[step.name] = results[rows]
        row_axes[step.name] = _row_axes(some, more)
        steps.append(step)
    return Program(steps, row_axes)


def _scales(results):
    """Whether each size is fixed, or a multiple of the rows."""
    return all(
        len(set(sizes)) == 1 or sizes == tuple(sizes[0] * rows for rows in results)
        for sizes in zip(*(each.shape for each in results.values()), strict=True)
    )


def _row_axes(some, more):
    return [axis for axis in range(some.ndim) if some.shape[axis] != more.shape[axis]]


class _Fields(dict):
    def __init__(self, rng, known, row_axes, extreme, mixes_rows):
        self.rng, self.known, self.reads = rng, known, set()
        self.scalars = SCALARS + EXTREME_SCALARS * extreme
        self.a = self._array()
        self.shape, self.rows = known[self.a].shape, row_axes[self.a]
        self.axes = [axis for axis in range(len(self.shape)) if mixes_rows or axis not in self.rows]

    def _array(self, suits=lambda shape: True):
        names = [name for name, value in self.known.items() if suits(value.shape)]
        return self.rng.choice(names[-3:] if self.rng.random() < 0.5 else names)

    def __missing__(self, field):
        value = self[field] = self._choose(field)
        self.reads |= {value} & self.known.keys() if isinstance(value, str) else set()
        return value

    def _choose(self, field):
        rng, shape, free = self.rng, self.shape, [axis for axis in self.axes if axis not in self.rows]
        match field:
            case "a":
                return self.a
            case "b" | "c":
                return self._array()
            case "like":
                return self._array(lambda other: other == shape)
            case "o" | "p":
                return self._array() if rng.random() < 0.7 else f"({self._choose('s')})"
            case "right" | "left":
                sizes = (
                    (shape[-1], rng.choice([1, 2, 5, 17]))
                    if field == "right"
                    else (rng.choice([1, 3]), shape[-2])
                )
                fitting = [
                    name
                    for name, value in self.known.items()
                    if value.shape[-2 + (field == "left") :][:1] == (sizes[field == "left"],)
                ]
                return rng.choice([*fitting, f"ramp({sizes}, np.float32)"])
            case "s":
                return rng.choice(self.scalars)
            case "i" | "j":
                return rng.choice(self.axes) - rng.choice([0, len(shape)])
            case "axes":
                chosen = tuple(rng.sample(self.axes, rng.randint(1, len(self.axes))))
                return None if len(chosen) == len(shape) else chosen
            case "k" | "m" | "flag":
                return {"k": rng.randint(0, 3), "m": rng.randint(1, 3), "flag": rng.random() < 0.5}[field]
            case "order":
                return rng.sample(range(len(shape)), len(shape))
            case "shape":
                rest = math.prod(size for axis, size in enumerate(shape) if axis not in self.rows)
                first = rng.choice([size for size in range(1, rest + 1) if rest % size == 0])
                return rng.choice([(-1, first), (-1, first, rest // first), (-1, 1, rest), (first, -1)])
            case "widths":
                return [
                    (rng.randint(0, 2), rng.randint(0, 2))
                    if axis in self.axes and rng.random() < 0.6
                    else (0, 0)
                    for axis in range(len(shape))
                ]
            case "picks":
                return rng.choice([0, [-1, 0, 0], [[0, 1], [1, 2]], [1, 2, 0]])
            case "index":
                parts = [":", ":", "::-1", "1:", ":-1", "::2", "1::3", "-2::-2", "0", "-1", ":1", "None, :"]
                return (
                    ", ".join(
                        rng.choice(
                            parts
                            if axis in free
                            else [":", "::-1", "::2", "0"]
                            if axis in self.axes
                            else [":"]
                        )
                        for axis in range(len(shape))
                    )
                    or "None"
                )
