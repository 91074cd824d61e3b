"""How many threads to use."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import RLock, get_ident
from typing import Any

from ournet.checks.settings import whole_number
from ournet.engines.quota import quota_cores

MAX_THREADS = 256


def checked_threads(threads: Any) -> int | None:
    if threads is not None and whole_number("threads", threads) > MAX_THREADS:
        raise ValueError(f"threads is {threads}; the limit is {MAX_THREADS}")
    return None if threads is None else int(threads)


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    """The cores that this process may run on, or fewer under a container's quota."""
    cores = allowed_cores()
    share = os.environ.get("OMP_NUM_THREADS", "")  # pools such as joblib's set it to each worker's share
    return min(cores, quota_cores() or cores, (share.isdecimal() and int(share)) or cores)


def blas_threads(threads: int | None) -> AbstractContextManager[Any]:
    """Limit NumPy's products. Their threads wait by spinning, so more of them than cores would stall."""
    if threads is not None:
        return _limits.holding(min(threads, usable_cores()))
    quota = quota_cores()  # of which BLAS knows nothing
    return _limits.holding(None) if quota and quota < allowed_cores() else nullcontext()


class BlasLimits:
    """BLAS has one setting for the whole process.

    While calls overlap, the lowest of their limits holds. The last to end puts back what the first one found.
    """

    def __init__(self) -> None:
        self.lock = RLock()
        self.held: dict[object, tuple[int, int | None]] = {}  # each call's thread, and its limit
        self.found: dict[Any, int] = {}  # each library's own setting
        self.libraries: list[Any] = []
        self.modules = 0

    @contextmanager
    def holding(self, threads: int | None) -> Iterator[None]:
        """With None, each library keeps its own setting, as far as there are cores for it."""
        call = object()
        try:
            with self.lock:
                if not self.held:
                    self.found = {library: library.get_num_threads() for library in self._libraries()}
                self.held[call] = get_ident(), threads
                self._apply()
            yield
        finally:
            with self.lock:
                if self.held.pop(call, None):
                    self._apply()

    def after_fork(self) -> None:
        """The other threads' calls do not go on in the child, so they would never end."""
        own = {call: held for call, held in self.held.items() if held[0] == get_ident()}
        if own != self.held:
            self.held = own
            self._apply()
        self.lock.release()

    def _apply(self) -> None:
        for library, found in self.found.items():
            # With MKL or OpenMP, each thread has a setting of its own, and must put that back itself.
            by_thread = library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"
            limits = [limit for thread, limit in self.held.values() if not by_thread or thread == get_ident()]
            wanted = min((limit or min(found, usable_cores()) for limit in limits), default=found)
            if wanted != library.get_num_threads():
                library.set_num_threads(wanted)

    def _libraries(self) -> list[Any]:
        """Finding them takes milliseconds, and only an import brings a new one."""
        if self.modules != len(sys.modules):
            from threadpoolctl import ThreadpoolController

            blas = ThreadpoolController().select(user_api="blas").lib_controllers
            self.libraries = [library for library in blas if library.get_num_threads()]
            self.modules = len(sys.modules)
        return self.libraries


_limits = BlasLimits()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_limits.lock.acquire, after_in_parent=_limits.lock.release, after_in_child=_limits.after_fork
    )
