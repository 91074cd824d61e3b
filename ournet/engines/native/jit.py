"""Compiles kernels, each once in the life of the process."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from functools import cache
from itertools import count
from typing import Any

import llvmlite.binding as llvm

from ournet.engines.native.ir import Code
from ournet.engines.native.target import Cpu, Target

# A function that writes code, then its settings. Sizes, addresses and constants are not among them: they are
# arguments of the call, so most kernels serve many layers and networks.
Kernel = tuple[Any, ...]
Call = tuple[Kernel, list[int]]  # and its arguments

_addresses: dict[tuple[Target, Kernel], int] = {}
_lock = threading.Lock()
_serial = count()  # no name is used twice, even if Ctrl-C cuts its compiling short


def addresses(target: Target, kernels: Iterable[Kernel]) -> dict[Kernel, int]:
    """Where each kernel's machine code lies."""
    wanted = dict.fromkeys(kernels)
    with _lock:
        missing = [kernel for kernel in wanted if (target, kernel) not in _addresses]
        if missing:
            names = {f"kernel{next(_serial)}": kernel for kernel in missing}
            engine = _engine(target.cpu)
            engine.add_module(build_module(target, names))
            engine.finalize_object()
            _addresses.update(
                {(target, kernel): engine.get_function_address(name) for name, kernel in names.items()}
            )
        return {kernel: _addresses[target, kernel] for kernel in wanted}


def build_module(target: Target, kernels: dict[str, Kernel]) -> Any:
    functions = [f'target triple = "{target.cpu.triple}"']
    for name, (write, *settings) in kernels.items():
        code = Code(target)
        write(code, *settings)
        functions.append(code.text(name))
    module = llvm.parse_assembly("\n".join(functions))
    module.verify()
    # The code is vectorised and unrolled as written. It only needs its variables moved to registers.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine(target.cpu), llvm.create_pipeline_tuning_options(0)))
    return module


def machine(cpu: Cpu) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(cpu.triple).create_target_machine(cpu.name, cpu.features, opt=2, jit=True)


@cache
def _engine(cpu: Cpu) -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine(cpu))
