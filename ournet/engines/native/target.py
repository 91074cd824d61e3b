"""What the generated code has to know about the CPU and the dtype."""

from __future__ import annotations

import os
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

CACHE_LINE = 64


class Cpu(NamedTuple):
    triple: str
    name: str
    features: str  # as LLVM writes them: "+avx2,+fma"

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")


class Target(NamedTuple):
    cpu: Cpu
    itemsize: int
    lanes: int  # values in a vector register
    registers: int

    @classmethod
    def of(cls, cpu: Cpu, dtype: Any) -> Target:
        vector_bytes = 64 if cpu.has("avx512f") else 32 if cpu.has("avx") else 16
        registers = 16 if cpu.is_x86 and not cpu.has("avx512f") else 32
        itemsize = np.dtype(dtype).itemsize
        return cls(cpu, itemsize, vector_bytes // itemsize, registers)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"f{self.itemsize}")

    def vectors(self, width: int) -> int:
        return -(-width // self.lanes)

    def span(self, width: int) -> int:
        """The lanes that a row uses in any one vector, rounded up to a power of two."""
        return min(1 << (width - 1).bit_length(), self.lanes)

    def with_type(self, dtype: Any) -> Target:
        """The same CPU, for values of another size."""
        itemsize = self.size_of(dtype)
        return self._replace(itemsize=itemsize, lanes=self.lanes * self.itemsize // itemsize)

    def size_of(self, dtype: Any) -> int:
        """In memory. A truth value lies there as a real number."""
        itemsize = np.dtype(dtype).itemsize
        return self.itemsize if itemsize == 1 else itemsize

    def stride(self, width: int, itemsize: int) -> int:
        """The bytes between the rows of a buffer.

        Rows are whole vectors, so routines need no tails. A stride that is a large power of two would map
        every row to the same few cache sets.
        """
        vector_bytes = self.lanes * max(itemsize, self.itemsize)
        padded = -(-width * itemsize // vector_bytes) * vector_bytes
        return padded + max(CACHE_LINE, vector_bytes) if padded % 512 == 0 else padded


@cache
def host_cpu() -> Cpu:
    """With OURNET_ISA=avx2, the code is that for an x86 CPU without AVX-512."""
    cpu = Cpu(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    if os.environ.get("OURNET_ISA") == "avx2" and cpu.has("avx2"):
        return cpu._replace(name="x86-64-v3", features="+avx,+avx2,+fma" + ",+prfchw" * cpu.has("prfchw"))
    return cpu
