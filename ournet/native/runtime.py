"""Runs programs on threads.

A step is a list of phases, and a phase has one task for each thread. A thread takes its own task, then any
that nobody has started, and waits for the rest. So a thread that the system has put aside delays the others
by one task at most, and the result does not depend on who ran what.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Thread

import numpy as np

from ournet.arrays import Array
from ournet.native.ir import Code, Value, Variable
from ournet.native.jit import addresses
from ournet.native.target import Target

KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)  # releases the interpreter lock

FLAG_WORDS = 64  # for each task; its two counters lie in cache lines far apart
FINISHED = FLAG_WORDS // 2
SPINS_BEFORE_STEALING = 100
SPINS_BEFORE_YIELDING = 1000
FLUSH_DENORMALS = 0x8040  # bits of x86's MXCSR


def execute(code: Code) -> None:
    """The arguments are a list of calls: a kernel's address, its argument count and its arguments; then 0."""
    cursor = Variable(code.arguments)
    with code.repeat(lambda: cursor.get().load("i64").differs(0)):
        call = cursor.get()
        arguments = call.at(2, "i64")
        cursor.set(arguments.at(call.at(1, "i64").load("i64"), "i64"))
        code.call(call.load("ptr").name, "void", arguments, code.step)


def work(code: Code) -> None:
    """Each step's program, the flags, `execute`, the system's yield; steps, tasks. The thread's number comes
    in place of the step.

    A program is its number of phases, then the address of each phase's list of calls for each task. A task's
    flags count the phases in which it was claimed, and those in which it was finished.
    """
    programs, flags, execute_calls, give_way = code.read(4, "ptr")
    steps, tasks = code.read(2)
    zero = code.integer(0)
    turn, patience = Variable(zero), Variable(code.integer(SPINS_BEFORE_STEALING))

    def counter(place: Value) -> Value:
        return code.emit("i64", f"load atomic i64, {place} acquire, align 8")

    with _denormals_flushed(code), code.loop(steps) as step:
        program = programs.at(step, "ptr").load("ptr")
        with code.loop(program.load("i64")) as phase:
            before = turn.get()
            now = before + 1
            turn.set(now)
            with code.loop(tasks) as distance:
                task = code.step + distance
                task = (task < tasks).select(task, task - tasks)
                claimed = flags.at(task * FLAG_WORDS, "i64")
                # Its own thread has the task's data in cache: give it a moment, unless it was absent last
                # time.
                is_own = distance.equals(0)
                spins = Variable(is_own.select(zero, patience.get()))
                with code.repeat(lambda: (spins.get() > 0) & (counter(claimed.at(FINISHED, "i64")) < now)):
                    spins.set(spins.get() - 1)
                    _pause(code)
                patience.set(is_own.select(patience.get(), SPINS_BEFORE_STEALING))
                with code.when(spins.get().equals(0)), code.when(counter(claimed) < now):
                    outcome = code.emit("{i64, i1}", f"cmpxchg {claimed}, {before}, {now} acq_rel acquire")
                    with code.when(code.emit("i1", f"extractvalue {outcome}, 1")):
                        calls = program.at(phase * tasks + task + 1, "ptr").load("ptr")
                        code.call(execute_calls.name, "void", calls, step)
                        code.line(f"store atomic {now}, {claimed.at(FINISHED, 'i64')} release, align 8")
                        patience.set(is_own.select(patience.get(), 0))
            with code.loop(tasks) as task:
                finished, spins = flags.at(task * FLAG_WORDS + FINISHED, "i64"), Variable(zero)
                with code.repeat(lambda: counter(finished) < now):
                    spins.set(spins.get() + 1)
                    _pause(code)
                    with code.when(spins.get() > SPINS_BEFORE_YIELDING):
                        code.call(give_way.name, "i32")


def _pause(code: Code) -> None:
    if code.target.cpu.is_x86:
        code.intrinsic("x86.sse2.pause", "void")


@contextmanager
def _denormals_flushed(code: Code) -> Iterator[None]:
    """Many x86 CPUs are slow on denormals, and the padding of rows may hold any value."""
    if not code.target.cpu.is_x86:
        yield
        return
    saved, changed = code.allocate("i32"), code.allocate("i32")
    code.intrinsic("x86.sse.stmxcsr", "void", saved)
    changed.store(saved.load("i32") | FLUSH_DENORMALS)
    code.intrinsic("x86.sse.ldmxcsr", "void", changed)
    yield
    code.intrinsic("x86.sse.ldmxcsr", "void", saved)


RUNTIME = [(work,), (execute,)]


class Team:
    """The calling thread and its helpers, which live until `close`."""

    def __init__(self, target: Target, tasks: int) -> None:
        work_address, execute_address = addresses(target, RUNTIME).values()
        if sys.platform == "win32":
            give_way = ctypes.windll.kernel32.SwitchToThread
        else:
            give_way = ctypes.CDLL(None).sched_yield
        self.tasks, self._work = tasks, KERNEL(work_address)
        self._flags = np.zeros(tasks * FLAG_WORDS, np.int64)
        fixed = self._flags.ctypes.data, execute_address, ctypes.cast(give_way, ctypes.c_void_p).value
        self._control = np.array([0, *fixed, 0, tasks], np.int64)
        # Not a ThreadPoolExecutor: Ctrl-C in its `submit` can leave a thread at work that nobody waits for.
        self._helpers: list[Thread] = []
        self._orders: SimpleQueue[int] = SimpleQueue()  # a thread's number, or 0 to end
        self._reports: SimpleQueue[None] = SimpleQueue()

    def run(self, programs: Array, alone: bool = False) -> None:
        """Run one step of each of `programs`, given by address."""
        self._flags[:] = 0
        self._control[0], self._control[4] = programs.ctypes.data, len(programs)
        helping = range(1, 1 if alone else self.tasks)
        try:
            while len(self._helpers) < len(helping):
                helper = Thread(target=self._help, name="ournet", daemon=True)
                helper.start()
                self._helpers.append(helper)
            for thread in helping:
                self._orders.put(thread)
            self._work(self._control.ctypes.data, 0)
            for _ in helping:
                self._reports.get()
        except BaseException:
            self.close()  # after Ctrl-C, the helpers must finish before the caller frees their arrays
            raise

    def _help(self) -> None:
        control = self._control.ctypes.data
        while thread := self._orders.get():
            self._work(control, thread)
            self._reports.put(None)
        self._orders.put(0)  # for the next helper

    def close(self) -> None:
        self._orders.put(0)
        for helper in self._helpers:
            helper.join()
