"""Writes one LLVM function as text, with Python's operators for arithmetic and `with` for control flow."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ournet.engines.native.target import Target


def _arithmetic(real: str, integer: str, swap: bool = False) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        left, right = (self.like(other), self) if swap else (self, self.like(other))
        instruction = (
            (real if self.code.contracts else real.removesuffix(" contract")) if self.is_real else integer
        )
        return self.code.emit(self.type, f"{instruction} {left}, {right.name}")

    return method


def _comparison(real: str, integer: str) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        test = f"fcmp {real}" if self.is_real else f"icmp {integer}"
        return self.code.emit(self.retyped("i1"), f"{test} {self}, {self.like(other).name}")

    return method


class Value:
    """A scalar, a vector or a pointer in the function being written."""

    def __init__(self, code: Code, type: str, name: str) -> None:
        self.code, self.type, self.name = code, type, name
        self.element = type.removesuffix(">").rpartition(" ")[2]
        self.is_real = self.element in ("float", "double")

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a value is known only at run time: use Code.when")

    def like(self, other: Any) -> Value:
        return other if isinstance(other, Value) else self.code.constant(self.type, other)

    def retyped(self, element: str) -> str:
        return self.type.replace(self.element, element)

    # `contract` allows fused multiply-adds. Nothing else is reordered, and NaN keeps its meaning.
    __add__ = __radd__ = _arithmetic("fadd contract", "add")
    __mul__ = __rmul__ = _arithmetic("fmul contract", "mul")
    __sub__, __rsub__ = _arithmetic("fsub contract", "sub"), _arithmetic("fsub contract", "sub", True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", "udiv"), _arithmetic("fdiv", "udiv", True)
    __and__, __or__, __xor__ = _arithmetic("", "and"), _arithmetic("", "or"), _arithmetic("", "xor")
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "lshr")
    __lt__, __le__ = _comparison("olt", "slt"), _comparison("ole", "sle")
    __gt__, __ge__ = _comparison("ogt", "sgt"), _comparison("oge", "sge")
    equals, differs = _comparison("oeq", "eq"), _comparison("une", "ne")

    def __neg__(self) -> Value:
        return self.code.emit(self.type, f"fneg {self}") if self.is_real else 0 - self

    def __abs__(self) -> Value:
        return (
            self.code.intrinsic("fabs", self.type, self) if self.is_real else (self < 0).select(-self, self)
        )

    def times_plus(self, factor: Any, addend: Any) -> Value:
        """One instruction, where the CPU has it."""
        return self.code.intrinsic("fmuladd", self.type, self, self.like(factor), self.like(addend))

    def cast(self, how: str, type: str) -> Value:
        return self if type == self.type else self.code.emit(type, f"{how} {self} to {type}")

    def select(self, if_true: Any, if_false: Any) -> Value:
        model = if_true if isinstance(if_true, Value) else if_false
        return self.code.emit(model.type, f"select {self}, {model.like(if_true)}, {model.like(if_false)}")

    def at_most(self, limit: Any) -> Value:
        """One instruction, and a NaN in `self` survives it."""
        return (self > limit).select(limit, self)

    def at_least(self, limit: Any) -> Value:
        return (self < limit).select(limit, self)

    def shuffle(self, other: Value, lanes: Iterable[int]) -> Value:
        mask = self.code.sequence(lanes)
        return self.code.emit(mask.retyped(self.element), f"shufflevector {self}, {other}, {mask}")

    def splat(self, lanes: int = 0) -> Value:
        type = f"<{lanes or self.code.target.lanes} x {self.type}>"
        first = self.code.emit(type, f"insertelement {type} poison, {self}, i32 0")
        return self.code.emit(type, f"shufflevector {first}, {first}, {first.retyped('i32')} zeroinitializer")

    def at(self, offset: Any, element: str = "") -> Value:
        """This pointer, moved on by `offset` reals, or by as many of `element`."""
        if isinstance(offset, int) and offset == 0:
            return self
        index = offset if isinstance(offset, Value) else f"i64 {offset}"
        return self.code.emit("ptr", f"getelementptr {element or self.code.real}, {self}, {index}")

    def load(self, type: str = "") -> Value:
        """Read a vector, or a value of `type`."""
        type = type or self.code.vector
        return self.code.emit(type, f"load {type}, {self}, align 1")

    def store(self, value: Value) -> None:
        self.code.line(f"store {value}, {self}, align 1")

    def prefetch(self, level: int = 1, to_write: bool = False) -> None:
        """Ask for this address's cache line. It need not be a valid address."""
        hints = (self.code.constant("i32", hint) for hint in (to_write, 4 - level, 1))
        self.code.intrinsic("prefetch", "void", self, *hints)


class Variable:
    """A mutable value. LLVM keeps it in a register."""

    def __init__(self, initial: Value) -> None:
        self.type, self.slot = initial.type, initial.code.allocate(initial.type)
        self.set(initial)

    def get(self) -> Value:
        return self.slot.load(self.type)

    def set(self, value: Value) -> None:
        self.slot.store(value)


class Code:
    """The body of `void f(ptr arguments, i64 step)`, the signature of every routine."""

    def __init__(self, target: Target) -> None:
        self.work_in(target)
        self.contracts = self.is_optimised = True
        self.arguments, self.step = Value(self, "ptr", "%arguments"), Value(self, "i64", "%step")
        self._slots: list[str] = []
        self._lines: list[str] = []
        self._names = self._arguments_read = 0

    def work_in(self, target: Target) -> None:
        self.target = target
        self.real = "float" if target.itemsize == 4 else "double"
        self.vector = f"<{target.lanes} x {self.real}>"

    def stored(self, type: str) -> str:
        """The element that holds a value of the NumPy type with this character."""
        return {"f": "float", "d": "double", "?": self.real}.get(type, "i64")

    def computed(self, type: str) -> str:
        """The same in a register."""
        return "i1" if type == "?" else self.stored(type)

    def text(self, name: str) -> str:
        # Without the attribute, LLVM may split 512-bit vectors in two.
        head = f'define void @{name}(ptr %arguments, i64 %step) nounwind "min-legal-vector-width"="512" {{'
        return "\n".join([head, *self._slots, *self._lines, "ret void", "}"])

    def line(self, text: str) -> None:
        self._lines.append(text)

    def name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def emit(self, type: str, instruction: str) -> Value:
        value = Value(self, type, f"%{self.name()}")
        self._lines.append(f"{value.name} = {instruction}")
        return value

    def allocate(self, type: str) -> Value:
        slot = Value(self, "ptr", f"%{self.name()}")
        self._slots.append(f"{slot.name} = alloca {type}")
        return slot

    def read(self, count: int, type: str = "i64") -> list[Value]:
        """The next `count` arguments, each of 8 bytes."""
        first, self._arguments_read = self._arguments_read, self._arguments_read + count
        return [self.arguments.at(index, "i64").load(type) for index in range(first, first + count)]

    def constant(self, type: str, number: float) -> Value:
        value = Value(self, type, "")
        if value.is_real:
            exact = float(np.float32(number)) if value.element == "float" else number
            literal = "0x" + struct.pack(">d", exact).hex()
        else:
            literal = str(int(number))
        value.name = f"splat ({value.element} {literal})" if type.startswith("<") else literal
        return value

    def integer(self, number: Any) -> Value:
        return number if isinstance(number, Value) else self.constant("i64", number)

    def sequence(self, numbers: Iterable[int]) -> Value:
        items = [f"i32 {number}" for number in numbers]
        return Value(self, f"<{len(items)} x i32>", f"<{', '.join(items)}>")

    def lanes_below(self, count: Value) -> Value:
        """A mask of the first `count` lanes."""
        return self.sequence(range(self.target.lanes)) < count.cast("trunc", "i32").splat()

    def call(self, function: str, returns: str, *arguments: Value) -> Value:
        instruction = f"call {returns} {function}({', '.join(map(str, arguments))})"
        if returns != "void":
            return self.emit(returns, instruction)
        self.line(instruction)
        return Value(self, "void", "")

    def intrinsic(self, name: str, returns: str, *arguments: Value) -> Value:
        """LLVM completes an overloaded intrinsic's name from the types of its call."""
        return self.call(f"@llvm.{name}", returns, *arguments)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        body, end = self.name(), self.name()
        self.line(f"br {condition}, label %{body}, label %{end}\n{body}:")
        yield
        self.line(f"br label %{end}\n{end}:")

    @contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        """A `while` loop."""
        body, end = self.name(), self.name()
        self.line(f"br {condition()}, label %{body}, label %{end}\n{body}:")
        yield
        self.line(f"br {condition()}, label %{body}, label %{end}\n{end}:")

    @contextmanager
    def loop(self, stop: Any, step: Any = 1) -> Iterator[Value]:
        """`for i in range(0, stop, step)`, for a `stop` above zero."""
        counter, body, end = Variable(self.integer(0)), self.name(), self.name()
        self.line(f"br label %{body}\n{body}:")
        index = counter.get()
        yield index
        following = index + step
        counter.set(following)
        self.line(f"br {following < stop}, label %{body}, label %{end}\n{end}:")
