"""What lowering and the schedule make of small programs, without running them."""

from collections import Counter

import numpy as np
import pytest

import ournet as nn
from ournet.engines.native import program, trainer, tuning
from ournet.engines.native.lowering import Lowering
from ournet.engines.native.memory import Stream
from ournet.engines.native.schedule import Schedule, is_stored
from ournet.engines.native.target import Cpu, Target
from ournet.engines.trace import Graph, Symbol
from tests.cases import Case
from tests.ournet.native.programs import routines_of

TARGET = Target.of(Cpu("x86_64-unknown-linux-gnu", "x86-64-v3", "+avx,+avx2,+fma"), np.float32)
ROWS, WIDTH = 64, 24


def scheduled(function):
    """`function` takes a batch and a square matrix of weights. Two threads share the work."""
    graph, lowering = Graph(), Lowering(TARGET, ROWS, 2, False)
    shapes = {"x": (ROWS, WIDTH), "w": (WIDTH, WIDTH)}
    result = function(*(Symbol.input(graph, name, shape, "f") for name, shape in shapes.items())).node
    inputs = {"x": lowering.load(Stream(WIDTH), shapes["x"]), "w": lowering.variable(shapes["w"], (0,))}
    lowering.lower(graph.needed_for([result]), [result], inputs)
    lowering.store(result, Stream(result.shape[-1]))
    return Schedule(lowering.operations, lowering.ends, False)


def passes(schedule):
    """The names of each pass's operations, apart from loading and storing."""
    runs = (run for groups in schedule.phases for group in groups for run in group.passes)
    return [
        [each.detail[0] if run.loops else each.kind for each in run.operations]
        for run in runs
        if run.operations[0].kind != "transfer"
    ]


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[:, 3:11],
        lambda x: x[:, ::-2],
        lambda x: x.T.T,
        lambda x: x.reshape(ROWS, 3, 8)[:, 1],
        lambda x: x.reshape(ROWS, 3, 8).transpose(0, 2, 1)[:, 2],
        lambda x: np.split(x, 3, axis=1)[2],
        lambda x: np.lib.stride_tricks.sliding_window_view(x, 5, axis=1)[:, 4],
    ],
)
def test_a_view_copies_nothing(view):
    assert passes(scheduled(lambda x, w: np.tanh(view(x)))) == [["tanh"]]


def test_a_product_reads_slices_and_transposes_where_they_lie():
    assert passes(scheduled(lambda x, w: x[:, 8:] @ w[:, :16].T)) == [["product"]]


def test_element_wise_operations_fuse_and_only_the_last_leaves_the_registers():
    schedule = scheduled(lambda x, w: np.exp(x) * x - w[0])
    assert passes(schedule) == [["exp", "multiply", "subtract"]]
    assert [each.detail[0] for each in schedule.operations if each.kind == "map" and is_stored(each)] == [
        "subtract"
    ]


def test_a_sum_shares_the_loop_of_what_it_adds_but_not_of_what_uses_it():
    found = passes(scheduled(lambda x, w: x / np.exp(x).sum(axis=1, keepdims=True)))
    assert found == [["exp", "sum"], ["divide"]]


def test_a_bias_is_added_by_its_product():
    assert passes(scheduled(lambda x, w: np.tanh(x @ w + w[0]))) == [["product"], ["tanh"]]


def test_what_no_result_needs_is_not_computed():
    assert passes(scheduled(lambda x, w: (x @ w, np.exp(x))[1])) == [["exp"]]


@pytest.mark.parametrize(
    ("function", "phases"),
    [
        (lambda x, w: np.tanh(np.tanh(x @ w) @ w), 1),
        (lambda x, w: x @ np.tanh(w), 1),  # each thread works out the weights' function for itself
        (lambda x, w: x - x.max(axis=1, keepdims=True), 1),
        (lambda x, w: x + x[::-1], 2),
        (lambda x, w: x - x.mean(axis=0), 2),  # each thread's sum; then each totals those, and goes on
    ],
)
def test_a_barrier_stands_only_where_a_thread_needs_the_rows_of_another(function, phases):
    assert len(scheduled(function).phases) == phases


class Scheduled(Exception):
    """Stops the compiler once there is a schedule."""


def training_schedule(monkeypatch, case, batch_size):
    def stop(lowered, *others):
        raise Scheduled(Schedule(lowered.operations, lowered.ends, lowered.replicated))

    monkeypatch.setattr(trainer, "Program", stop)
    with pytest.raises(Scheduled) as stopped:
        routines_of(case.network("float32"), *case.data(batch_size), batch_size, 2)
    return stopped.value.args[0]


@pytest.mark.parametrize("kind", [nn.SimpleRNN, nn.GRU, nn.LSTM])
@pytest.mark.parametrize("units", [1, 7, 32, 256])
@pytest.mark.parametrize("batch_size", [8, 32])
def test_a_loop_over_time_has_no_barrier_in_it(monkeypatch, kind, units, batch_size):
    cases = (Case((kind(units), nn.Dense(1)), (steps, 3)) for steps in (8, 16))
    short, long = (training_schedule(monkeypatch, case, batch_size) for case in cases)
    assert len(long.phases) == len(short.phases) <= 4
    products = [Counter(each.kind for each in schedule.operations)["product"] for schedule in (short, long)]
    assert products[1] - products[0] <= 2 * 8  # one for each step, forwards and back


@pytest.mark.parametrize("depth", [1, 3, 10])
def test_a_small_dense_network_trains_in_two_phases_at_any_depth(monkeypatch, depth):
    case = Case((*[nn.Dense(20, "relu")] * depth, nn.Dense(1)), optimizer=nn.Adam())
    assert len(training_schedule(monkeypatch, case, 64).phases) == 2


@pytest.mark.parametrize("dense_layers", [1, 5])
def test_dense_layers_after_a_convolution_leave_its_blocks_small(monkeypatch, dense_layers):
    sizes, block_size = [], program.block_size

    def noting(builder, group, scratch_bytes):
        size = block_size(builder, group, scratch_bytes)
        sizes.extend([size] * (group.domain.batched and scratch_bytes > 20_000))
        return size

    monkeypatch.setattr(program, "block_size", noting)
    images = nn.Conv2D(16, 5), nn.MaxPooling2D(6), nn.Flatten()
    case = Case((*images, *[nn.Dense(20, "relu")] * dense_layers), (28, 28, 1))
    routines_of(case.network("float32"), *case.data(128), 128, 2)
    assert sizes and max(sizes) <= tuning.MIN_PRODUCT_ROWS
