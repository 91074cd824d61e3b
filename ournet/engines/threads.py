"""How many threads to use."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ournet.checks.settings import whole_number

MAX_THREADS = 256


def checked_threads(threads: Any) -> int | None:
    if threads is not None and whole_number("threads", threads) > MAX_THREADS:
        raise ValueError(f"threads is {threads}; the limit is {MAX_THREADS}")
    return None if threads is None else int(threads)


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    # Pools such as joblib's set this to each worker's share.
    cores, share = allowed_cores(), os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(share) or cores) if share.isdecimal() else cores


def blas_threads(threads: int | None) -> AbstractContextManager[Any]:
    """Limit NumPy's products. Their threads wait by spinning, so more of them than cores would stall."""
    if threads is None:
        return nullcontext()
    from threadpoolctl import threadpool_limits

    return threadpool_limits(min(threads, usable_cores()), "blas")
