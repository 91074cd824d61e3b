"""Adds operations to a list: element-wise ones, copies, reductions, and arrays made of pieces."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

import numpy as np

from ournet.engines.native import tuning
from ournet.engines.native.operations import Geometry, Nest, Operation
from ournet.engines.native.target import Target
from ournet.engines.native.views import WHOLE, Buffer, Domain, Layout, View, compact_strides
from ournet.engines.trace.graph import Place
from ournet.support.arrays import Array, Shape

SCALAR = Layout((), (), WHOLE, 0)


class Builder:
    """If `replicated`, threads share out only the batch: each does all other work, on its own variables."""

    def __init__(self, target: Target, batch_size: int, tasks: int, replicated: bool) -> None:
        self.target, self.tasks, self.replicated = target, tasks, replicated
        self.batch = Domain(True, batch_size) if batch_size > 1 else WHOLE
        self.geometry = Geometry(target, self.batch)
        self.operations: list[Operation] = []

    def add(self, kind: str, inputs: tuple[View, ...], output: View, nest: Nest, detail: Any = None) -> View:
        self.operations.append(Operation(kind, inputs, output, nest, detail))
        return output

    def shards(self, domain: Domain) -> list[tuple[int, int]]:
        """The ranges of a domain that go to different threads."""
        if self.replicated and not domain.batched:
            return [(0, domain.extent)]
        unit = self.unit(domain)
        count = max(min(self.tasks, domain.extent // (tuning.MIN_SHARD_ROWS if domain.batched else unit)), 1)
        cuts = [round(domain.extent * shard / count / unit) * unit for shard in range(count)]
        return [(start, stop) for start, stop in pairwise([*cuts, domain.extent]) if start < stop]

    def unit(self, domain: Domain) -> int:
        """A matrix's rows are cut at whole vectors, since they are columns of its transpose."""
        return 1 if domain.batched else self.target.with_type(np.float32).lanes

    def new(self, layout: Layout, dtype: Any, kind: str = "work", detail: Any = None) -> View:
        buffer = Buffer(kind, layout.pitch * max(layout.domain.extent, 1), layout.pitch, detail)
        return View(buffer, None, 0, layout, dtype)

    def empty(self, shape: Shape, dtype: Any, batch_axis: int | None, *more: Any) -> View:
        return self.new(self.geometry.layout(shape, self.target.size_of(dtype), batch_axis, *more), dtype)

    def constant(self, value: Array) -> View:
        if not value.ndim:
            return View(Buffer("constant", detail=value.item()), None, 0, SCALAR, value.dtype)
        layout = self.geometry.layout(value.shape, self.target.size_of(value.dtype), None)
        return self.new(layout, value.dtype, "array", (value, layout.strides))

    def map(
        self, name: str, inputs: tuple[View, ...], shape: Shape, dtype: Any, into: View | None = None
    ) -> View:
        """Inputs past those that the function takes are only waited for."""
        output = self.target.size_of(dtype) if into is None else into.layout
        nest, layout = self.geometry.mapping(shape, tuple([view.layout for view in inputs]), output)
        result = self.new(layout, dtype) if into is None else into.after(None)
        return self.add("map", inputs, result, nest, (name, into is None))

    def copy(self, view: View, into: View, *earlier: View) -> View:
        return self.map("copy", (view, *earlier), into.shape, into.dtype, into)

    def plain(self, view: View, keep_last: bool = False) -> View:
        """A copy in the usual layout."""
        batch_axis = view.layout.batch_axis()
        return self.copy(view, self.empty(view.shape, view.dtype, batch_axis, WHOLE, keep_last))

    def in_rows(self, view: View) -> View:
        """The same values, side by side along the last axis, in memory that a routine can be pointed to."""
        is_in_rows = view.shape[-1] == 1 or view.strides[-1] == self.target.size_of(view.dtype)
        if is_in_rows and view.buffer.kind not in ("constant", "coefficient"):
            return view
        is_last = view.layout.batch_axis() == len(view.shape) - 1
        return (
            self.copy(view, self.empty(view.shape, view.dtype, None, WHOLE)) if is_last else self.plain(view)
        )

    def reshape(self, view: View, shape: Shape) -> View:
        if (same := view.reshaped(shape)) is not None:
            return same
        batch_axis, itemsize = view.layout.batch_axis(), self.target.size_of(view.dtype)
        leading = next(axis for axis, size in enumerate(shape) if size > 1)
        keeps_rows = batch_axis is not None and math.prod(view.shape[:batch_axis]) == 1
        new_axis = leading if keeps_rows and shape[leading] % self.batch.extent == 0 else None
        result = self.empty(shape, view.dtype, new_axis, WHOLE)
        if (into := result.reshaped(view.shape)) is None:  # without padding, memory can take any shape
            domain = result.layout.domain
            pitch = math.prod(shape) * itemsize // domain.extent
            result = self.new(Layout(shape, compact_strides(shape, itemsize), domain, pitch), view.dtype)
            into = result.seen_as(view.shape, compact_strides(view.shape, itemsize))
        return result.after(self.copy(view, into).source)

    def reduce(self, name: str, view: View, axis: int) -> View:
        if view.shape[axis] == 1:
            return view
        nest, layout, across_lanes = self.geometry.reduction(
            view.layout, axis, self.target.size_of(view.dtype)
        )
        return self.add("reduce", (view,), self.new(layout, view.dtype), nest, (name, across_lanes))

    def assemble(
        self,
        shape: Shape,
        pieces: list[tuple[Place, View]],
        fill: Any = None,
        adds: bool = False,
        result: View | None = None,
    ) -> View:
        """An array made of pieces, with `fill` in any gaps. With `adds`, they may overlap."""
        dtype = pieces[0][1].dtype
        result = result or self.empty(shape, dtype, self.batch_axis(shape, pieces), WHOLE)
        ground = None if fill is None else self.copy(self.constant(np.array(fill, dtype)), result)
        written = []
        for place, piece in pieces:
            into = result.sliced(place)
            if adds and ground is not None:
                ground = self.map("add", (into.after(ground.source), piece), into.shape, dtype, into)
            elif (piece.buffer, piece.offset) == (into.buffer, into.offset):  # it was made in its place
                written.append(piece)
            else:
                written.append(
                    self.copy(piece, into, *([] if ground is None else [into.after(ground.source)]))
                )
        done = tuple(written or [ground])
        own = (True,) * (len(done) + 1)
        return self.add("join", done, result, Nest((), 0, result.layout.domain, (), (), own))  # type: ignore[arg-type]

    def batch_axis(self, shape: Shape, pieces: list[tuple[Place, View]]) -> int | None:
        """The axis along which all pieces are whole, and some have the batch's rows."""
        for place, piece in pieces:
            if (own := piece.layout.batch_axis()) is not None:
                axis = [axis for axis, part in enumerate(place) if isinstance(part, range)][own]
                return axis if all(other[axis] == range(shape[axis]) for other, _ in pieces) else None
        return None
