"""The generated code for other CPUs: run where this one can run it, and otherwise compiled."""

from dataclasses import replace

import numpy as np
import pytest

import ournet as nn
from ournet import Dense
from ournet.engines.native import jit, program, target
from ournet.engines.native.routines.copies import add_at, keep, transfer
from ournet.engines.native.routines.one_row import row_product
from ournet.engines.native.routines.product import product
from ournet.engines.native.routines.sparse import sparse_product
from ournet.engines.native.routines.strips import NEXT_STRIP, copy_strip
from ournet.engines.native.routines.transposing import dot_products
from ournet.engines.native.target import Cpu, Target
from tests.cases import CASES, Case
from tests.ournet.native.agreement import assert_engines_agree
from tests.ournet.native.programs import routines_of

HOST = target.host_cpu()
SPARSE = Case(
    (Dense(70, "gelu"), nn.Dropout(0.2), nn.BatchNormalization(), Dense(21, "tanh"), Dense(5, "softmax")),
    (75,),
    nn.CrossEntropy(),
    nn.Adam(epsilon=1e-2),
)
IMAGES = replace(
    SPARSE,
    layers=(nn.Conv2D(3, 3), nn.MaxPooling2D(), nn.Flatten(), Dense(5, "softmax")),
    input_shape=(6, 6, 1),
)


TEXT = replace(
    CASES["masked-transformer"],
    layers=(*CASES["masked-GRU"].layers[:2], nn.Residual([nn.MultiHeadAttention(2, 3)]), Dense(3)),
)


def data(case):
    x, y = case.data(320)
    return x * (x > 1), y


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "features"), [("x86-64", "+sse2"), ("x86-64-v3", "+avx,+avx2,+fma")])
def test_older_x86_code_gives_the_same_results(monkeypatch, name, features, dtype):
    if not HOST.is_x86 or not all(HOST.has(feature[1:]) for feature in features.split(",")):
        pytest.skip(f"this CPU cannot run {features}")
    monkeypatch.setattr(target, "host_cpu", lambda: Cpu(HOST.triple, name, features))
    for case in (SPARSE, IMAGES, TEXT):
        assert_engines_agree(case, *data(case), dtype, batch_size=80, steps=3, threads=2)
    wide = Case((Dense(99, "relu"), Dense(101), Dense(1)), (130,))
    for batch_size in (1, 70):
        assert_engines_agree(wide, *data(wide), dtype, batch_size=batch_size, steps=3)
    with pytest.raises(ValueError, match="NaN, infinity"):
        wide.network(dtype).predict(np.array([[0] * 129 + [np.inf]]), engine="native")


@pytest.mark.parametrize(
    ("cpu", "present", "absent"),
    [
        (Cpu("x86_64-unknown-linux-gnu", "x86-64", "+sse2"), ["mulps", "pause", "ldmxcsr"], "ymm"),
        (Cpu("x86_64-pc-windows-msvc", "skylake-avx512", "+avx,+avx2,+fma,+avx512f"), ["%zmm31"], "chkstk"),
        (Cpu("aarch64-unknown-linux-gnu", "generic", "+neon"), ["fmla", "isb", "FPCR"], "expf"),
    ],
    ids=["sse2", "avx512", "neon"],
)
def test_every_routine_compiles_without_library_calls(monkeypatch, cpu, present, absent):
    monkeypatch.setattr(target, "host_cpu", lambda: cpu)
    monkeypatch.setattr(program, "addresses", lambda target, routines: dict.fromkeys(routines, 0))
    routines = {}
    for case in (SPARSE, IMAGES, TEXT):
        routines.update(dict.fromkeys(routines_of(case.network("float32"), *data(case), 80, 2)))
    expected = {"product", "sparse_product", "fused", "take", "transpose", "work"}
    assert {part.__name__ for routine in routines for part in routine if callable(part)} >= expected
    routines[row_product, True] = routines[dot_products,] = routines[keep,] = None
    routines[add_at,] = routines[copy_strip,] = routines[sparse_product, 3, NEXT_STRIP, True] = None
    routines[transfer, "load_checked", 0] = routines[transfer, "load_checked", 3] = None
    named = {f"routine{number}": routine for number, routine in enumerate(routines)}
    assembly = jit.machine(cpu).emit_assembly(jit.build_module(Target.of(cpu, np.float32), named))
    assert all(instruction in assembly for instruction in present)
    assert absent not in assembly
    lines = [line.split() for line in assembly.splitlines()]
    assert not [line for line in lines if line[:1] in (["bl"], ["callq"]) and not line[1].startswith("*")]
    assert not [line for line in lines if line[:1] == ["movabsq"] and line[1][1].isalpha()]


def test_each_threads_busy_routines_are_optimised_when_their_rows_differ(monkeypatch):
    cpu = Cpu("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx,+avx2,+fma,+avx512f")
    monkeypatch.setattr(target, "host_cpu", lambda: cpu)
    monkeypatch.setattr(program, "addresses", lambda target, routines: dict.fromkeys(routines, 0))
    case = Case((nn.LSTM(64), Dense(1)), (30, 4))
    routines = routines_of(case.network("float32"), *case.data(11), 11, 2)
    assert {(product, 4, None, 5), (product, 4, None, 6)} <= set(routines)
