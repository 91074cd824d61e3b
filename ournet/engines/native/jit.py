"""Compiles routines, each once in the life of the process."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count
from typing import Any

import llvmlite.binding as llvm

from ournet.engines.forks import compiler_lock
from ournet.engines.native.ir import Code
from ournet.engines.native.target import Cpu, Target

# A function that writes code, then its settings. Sizes, addresses and constants are not among them: they are
# arguments of the call, so most routines serve many layers and networks.
Routine = tuple[Any, ...]
Call = tuple[Routine, Sequence[int]]  # and its arguments

_addresses: dict[tuple[Target, Routine], int] = {}
_serial = count()  # no name is used twice, even if Ctrl-C cuts its compiling short


def for_values(code: Code, itemsize: int, write: Any, *settings: Any) -> None:
    """A routine for values of another size than the model's."""
    code.work_in(code.target.with_type(f"f{itemsize}"))
    write(code, *settings)


def as_written(code: Code, write: Any, *settings: Any) -> None:
    """A routine that LLVM only translates. It compiles in less than half the time, and runs slower."""
    code.is_optimised = False
    write(code, *settings)


def addresses(target: Target, routines: Iterable[Routine]) -> dict[Routine, int]:
    """Where each routine's machine code lies."""
    wanted = dict.fromkeys(routines)
    with compiler_lock:
        missing = [routine for routine in wanted if (target, routine) not in _addresses]
        if missing:
            names = {f"routine{next(_serial)}": routine for routine in missing}
            engine = _engine(target.cpu)
            engine.add_module(build_module(target, names))
            engine.finalize_object()
            _addresses.update(
                {(target, routine): engine.get_function_address(name) for name, routine in names.items()}
            )
        return {routine: _addresses[target, routine] for routine in wanted}


def build_module(target: Target, routines: dict[str, Routine]) -> Any:
    functions, plain = [f'target triple = "{target.cpu.triple}"'], []
    for name, (write, *settings) in routines.items():
        code = Code(target)
        write(code, *settings)
        functions.append(code.text(name))
        plain += [name] * (not code.is_optimised)
    module = llvm.parse_assembly("\n".join(functions))
    module.verify()
    # The code is vectorised and unrolled as written. It only needs its variables moved to registers.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine(target.cpu), llvm.create_pipeline_tuning_options(0)))
    for name in plain:  # only now, or they would have skipped that pass too
        for attribute in "noinline", "optnone":
            module.get_function(name).add_function_attribute(attribute)
    return module


def machine(cpu: Cpu) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(cpu.triple).create_target_machine(cpu.name, cpu.features, opt=2, jit=True)


@cache
def _engine(cpu: Cpu) -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine(cpu))
