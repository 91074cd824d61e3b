"""The units of work: loops over views, and how each loop is cut up.

In memory, an array's batch axis comes first, and its last axis of more than one value is padded to whole
vectors. What lies in that padding is never read as a value.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple

from ournet.engines.native import tuning
from ournet.engines.native.target import Target
from ournet.engines.native.views import WHOLE, Domain, Layout, View, broadcast_strides, reshaped_strides
from ournet.support.arrays import Shape


class Nest(NamedTuple):
    """Nested loops. The last three fields have an entry for each input, and then one for the output."""

    sizes: Shape
    axis: int  # the loop that runs along the domain
    domain: Domain
    strides: tuple[Shape, ...]
    steps: Shape  # in bytes, for each step along the domain
    own: tuple[bool, ...]  # whether a range of the domain needs only what its writer made for the same range

    @classmethod
    def over(cls, sizes: Shape, axis: int, domain: Domain, layouts: Any, strides: tuple[Shape, ...]) -> Nest:
        steps = tuple(each[axis] * (sizes[axis] // domain.extent) * (domain.extent > 1) for each in strides)
        own = tuple(
            layout.domain == domain and (domain.extent == 1 or step == layout.pitch)
            for layout, step in zip(layouts, steps, strict=True)
        )
        return cls(sizes, axis, domain, strides, steps, own)


class Operation:
    """Its `kind` is "map" for an element-wise function, "reduce", "product", "join" for a buffer that several
    operations fill, or the name of a routine that only copies.
    """

    __slots__ = (
        "detail",
        "group",
        "inputs",
        "is_private",
        "kind",
        "nest",
        "output",
        "readers",
        "run",
        "stage",
    )

    def __init__(self, kind: str, inputs: tuple[View, ...], output: View, nest: Nest, detail: Any) -> None:
        self.kind, self.inputs, self.output, self.nest, self.detail = kind, inputs, output, nest, detail
        output.source = self
        # The schedule fills these in.
        self.readers: list[tuple[Operation, int]] = []
        self.is_private, self.stage = False, 0
        self.group: Any = None
        self.run: Any = None  # its pass


class Geometry(NamedTuple):
    """Chooses layouts and loops from shapes alone, and remembers them for a sequence's other steps."""

    target: Target
    batch: Domain

    def domain_of_rows(self, rows: int) -> Domain:
        return Domain(False, rows) if rows >= tuning.MIN_SHARED_ROWS else WHOLE

    @lru_cache(maxsize=4096)  # noqa: B019 (it holds no memory)
    def layout(
        self,
        shape: Shape,
        itemsize: int,
        batch_axis: int | None,
        domain: Domain | None = None,
        keep_last: bool = False,
    ) -> Layout:
        """For a new buffer. With `keep_last`, its last axis is the padded one even if it has one value."""
        order = _order(shape, batch_axis, keep_last)
        strides, stride = (
            [0] * len(shape),
            self.target.stride(shape[order[-1]] if order[-1] >= 0 else 1, itemsize),
        )
        rows = math.prod(shape[axis] for axis in order[:-1] if axis >= 0)
        size = stride * rows
        if order[-1] >= 0:
            strides[order[-1]] = itemsize
        for axis in order[-2::-1]:
            if axis >= 0:
                strides[axis], stride = stride, stride * shape[axis]
        domain = self.batch if batch_axis is not None else domain or self.domain_of_rows(rows)
        return Layout(shape, tuple(strides), domain, size // max(domain.extent, 1))

    @lru_cache(maxsize=4096)  # noqa: B019
    def mapping(self, shape: Shape, inputs: tuple[Layout, ...], output: Layout | int) -> tuple[Nest, Layout]:
        """The loops of an element-wise operation, into a view or into a new buffer of that item size."""
        layouts = [each._replace(shape=shape, strides=broadcast_strides(each, shape)) for each in inputs]
        if isinstance(output, Layout):
            return self._loops(shape, [*layouts, output], output.batch_axis(), output.domain), output
        # Along an axis on which all inputs are broadcast, the result is too.
        computed = tuple(
            size if any(each.strides[axis] for each in layouts) else 1 for axis, size in enumerate(shape)
        )
        batch_axis = first_batch_axis(layouts)
        result = self.layout(computed, output, batch_axis)
        nest = self._loops(computed, [*layouts, result], batch_axis, result.domain)
        if nest.domain != result.domain:
            result = self.layout(computed, output, None, nest.domain)
            nest = self._loops(computed, [*layouts, result], None, nest.domain)
        return nest, result._replace(shape=shape, strides=broadcast_strides(result, shape))

    def _loops(self, shape: Shape, layouts: list[Layout], batch_axis: int | None, domain: Domain) -> Nest:
        order = _order(shape, batch_axis, False)
        sizes, strides = _arranged(shape, order, 1), [_arranged(each.strides, order, 0) for each in layouts]
        if batch_axis is None:  # its rows can be cut up if they are evenly spaced in every view
            rows = math.prod(sizes[:-1])
            merged = [reshaped_strides(sizes[:-1], each[:-1], (rows,)) for each in strides]
            if None not in merged:
                sizes = rows, sizes[-1]
                strides = [(*outer, each[-1]) for outer, each in zip(merged, strides, strict=True)]  # type: ignore[misc]
            domain = domain if len(sizes) == 2 and domain == Domain(False, rows) else WHOLE
        return Nest.over(sizes, 0, domain, layouts, tuple(strides))

    @lru_cache(maxsize=1024)  # noqa: B019
    def reduction(self, source: Layout, axis: int, itemsize: int) -> tuple[Nest, Layout, bool]:
        """The loops along one axis, the result, and whether the reduced loop is the one in the vectors."""
        shape, batch_axis = source.shape, source.batch_axis()
        batch_axis = None if batch_axis == axis else batch_axis
        order = _order(shape, batch_axis, False)
        across_lanes = order[-1] == axis
        if not across_lanes:
            order = [*(other for other in order[:-1] if other != axis), axis, order[-1]]
            order = order if len(order) > 2 else [-1, *order]
        result = self.layout((*shape[:axis], 1, *shape[axis + 1 :]), itemsize, batch_axis, WHOLE)
        strides = tuple(_arranged(broadcast_strides(each, shape), order, 0) for each in (source, result))
        return (
            Nest.over(_arranged(shape, order, 1), 0, result.domain, (source, result), strides),
            result,
            across_lanes,
        )


def first_batch_axis(layouts: Any) -> int | None:
    return next((axis for each in layouts if (axis := each.batch_axis()) is not None), None)


def _order(shape: Shape, batch_axis: int | None, keep_last: bool) -> list[int]:
    """The axes that matter, from the outermost; at least two, with −1 for one that is made up."""
    inner = [axis for axis, size in enumerate(shape) if size > 1 and axis != batch_axis]
    if keep_last and shape[-1] == 1:
        inner.append(len(shape) - 1)
    order = [*[batch_axis] * (batch_axis is not None), *(inner or [-1])]
    return order if len(order) > 1 else [-1, *order]  # type: ignore[return-value, list-item]


def _arranged(values: Shape, order: list[int], made_up: int) -> Shape:
    return tuple([values[axis] if axis >= 0 else made_up for axis in order])
