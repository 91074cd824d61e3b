"""The threads that run programs. `routines/teamwork.py` says how they share the work."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
from _thread import LockType
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from time import perf_counter
from weakref import WeakSet

import numpy as np

from ournet.engines.native.jit import addresses
from ournet.engines.native.routines import teamwork
from ournet.engines.native.target import Target
from ournet.engines.native.tuning import CLOSE_SECONDS, LONG_SECONDS, RESTING_SECONDS

ROUTINE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)  # releases the interpreter lock


class Helper:
    """A thread that follows its team, then rests, and ends unless it is woken."""

    def __init__(self, follow: Callable[[], None]) -> None:
        self.is_awake, self._follow = False, follow
        self._thread: Thread | None = None
        self._orders: SimpleQueue[bool] = SimpleQueue()  # whether to go on

    def wake(self) -> None:
        if self._thread is not None and self._thread.is_alive():
            if self._orders.empty():
                self._orders.put(True)
            return
        self._orders = SimpleQueue()
        self._thread = Thread(target=self._live, args=(self._orders,), name="ournet", daemon=True)
        with suppress(RuntimeError):  # no thread starts while Python exits, and the leader can do without
            self._thread.start()

    def end(self) -> None:
        if self._thread is not None and self._thread.is_alive():
            self._orders.put(False)
            self._thread.join()

    def _live(self, orders: SimpleQueue[bool]) -> None:
        goes_on = True
        with suppress(Empty):
            while goes_on:
                self.is_awake = True
                self._follow()
                self.is_awake = False
                goes_on = orders.get(timeout=RESTING_SECONDS)


class Team:
    """The calling thread, which leads, and its helpers."""

    def __init__(self, target: Target, tasks: int, flushes: bool) -> None:
        lead, follow, work, execute = addresses(target, teamwork.RUNTIME).values()
        if sys.platform == "win32":
            give_way = ctypes.windll.kernel32.SwitchToThread
        else:
            give_way = ctypes.CDLL(None).sched_yield
        self._board = board = np.zeros((tasks + 1) * teamwork.TASK_WORDS, np.int64)
        board[[teamwork.WORK, teamwork.EXECUTE, teamwork.TASKS, teamwork.FLUSHES]] = (
            work,
            execute,
            tasks,
            flushes,
        )
        board[teamwork.GIVE_WAY] = ctypes.cast(give_way, ctypes.c_void_p).value or 0
        # This pointer keeps the board alive for a helper that outlives the team.
        pointer = board.ctypes.data_as(ctypes.c_void_p)
        self.lead = partial(ROUTINE(lead), pointer)
        self._helpers = [Helper(partial(ROUTINE(follow), pointer, thread)) for thread in range(1, tasks)]
        self._last_run = -np.inf

    def run(self, steps: int, seconds: float) -> None:
        """`steps` is the address of each step's program's address, then 0. `seconds` is an estimate."""
        for helper in self._helpers:
            # One that seems awake may be on its way to rest, and would sleep through a long run.
            if seconds > LONG_SECONDS or (
                not helper.is_awake and perf_counter() - self._last_run < CLOSE_SECONDS
            ):
                helper.wake()
        self.lead(steps)
        self._last_run = perf_counter()

    def close(self) -> None:
        """End the helpers' threads now. The team cannot be used again."""
        self._board[teamwork.DISMISSED] = 1
        for helper in self._helpers:
            helper.end()


_idle_teams: dict[tuple[Target, int, bool], deque[Team]] = {}


def shared_team(target: Target, tasks: int, flushes: bool) -> Callable[[int, float], None]:
    """`Team.run` for calls too short to start their own threads. Callers at one time get a team each."""
    idle = _idle_teams.setdefault((target, tasks, flushes), deque())

    def run(steps: int, seconds: float) -> None:
        try:
            team = idle.pop()
        except IndexError:
            team = Team(target, tasks, flushes)
        try:
            team.run(steps, seconds)
        finally:
            idle.append(team)

    return run


def repeated_run(target: Target, tasks: int, flushes: bool, steps: int, seconds: float) -> Callable[[], None]:
    """The same run again and again, by one caller at a time. Alone, it needs no Python at all."""
    if tasks == 1:
        return partial(Team(target, 1, flushes).lead, steps)
    return partial(shared_team(target, tasks, flushes), steps, seconds)


@atexit.register
def close_shared_teams() -> None:
    for idle in list(_idle_teams.values()):
        with suppress(IndexError):
            while True:
                idle.pop().close()


_locks: WeakSet[LockType] = WeakSet()


def new_lock() -> LockType:
    """A lock that is free in a forked child, which lacks the thread that held it."""
    _locks.add(lock := Lock())
    return lock


def _start_child() -> None:
    for idle in _idle_teams.values():
        idle.clear()
    for lock in _locks:
        if lock.locked():
            lock.release()


if hasattr(os, "register_at_fork"):  # a child gets no threads, and Python warns if the parent has any
    os.register_at_fork(before=close_shared_teams, after_in_child=_start_child)
