"""Sends whole seeds to the workers of a Dask cluster, so that every pair of runs shares its hardware."""

import threading
import time
from collections.abc import Collection, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import distributed

from experiments.harness.display import Display
from experiments.harness.machine import source_digest
from experiments.harness.plan import Plan, RunKey, Stamps, data_digest, run_seed, stamp
from experiments.harness.run import Curves, Run

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 60
POLL_SECONDS = 1

_one_seed_at_a_time = threading.Lock()  # a worker has several threads, but timings need the whole machine


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    try:
        yield Cluster(client)
    except ModuleNotFoundError as error:
        raise ValueError(f"install the project on the scheduler and every worker: {error}") from error
    except (distributed.KilledWorker, CancelledError) as error:
        raise ValueError(f"the cluster lost a seed; --resume runs what is missing: {error}") from error
    finally:
        client.close()


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client

    def stamps(self, plan: Plan) -> list[Stamps]:
        try:
            self.client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise ValueError("the cluster has no workers: start one with `dask worker ADDRESS`") from None
        return list(self.client.run(stamp, plan.contenders).values())

    def run(
        self, plan: Plan, seeds: list[int], stored: Collection[RunKey], display: Display
    ) -> Iterator[tuple[Run, Curves | None]]:
        """Give each idle worker one seed. If a worker dies, Dask runs its seed again on another."""
        expected = _inputs(plan)
        waiting = list(seeds)
        running: dict[Any, str] = {}  # the worker that each future was given to
        stalled = False
        while waiting or running:
            tasks = self.client.processing()
            if not tasks and not stalled:
                display.say("No worker is left. Waiting for one; Ctrl-C keeps the finished seeds.")
            stalled = not tasks
            idle = [worker for worker in tasks if not tasks[worker] and worker not in running.values()]
            for worker in idle[: len(waiting)]:
                arguments = plan, waiting.pop(0), frozenset(stored), expected
                placement = {"workers": [worker], "allow_other_workers": True}
                running[self.client.submit(_run_seed, *arguments, pure=False, **placement)] = worker
            if not running:
                time.sleep(POLL_SECONDS)
                continue
            with suppress(TimeoutError), self.client.as_current():
                distributed.wait(list(running), POLL_SECONDS, return_when="FIRST_COMPLETED")
            for future in [future for future in running if future.done()]:
                del running[future]
                yield from future.result()


def _inputs(plan: Plan) -> dict[str, str]:
    """Digests of what a worker reads from its own disk."""
    data = data_digest(plan.dataset(0)) if plan.data_folder else ""
    return {"the project's code": source_digest(), "the --data folder": data}


def _run_seed(
    plan: Plan, seed: int, stored: Collection[RunKey], expected: dict[str, str]
) -> list[tuple[Run, Curves | None]]:
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def stop_if_abandoned(*progress: object) -> None:
        if task.state == "cancelled":  # the command that sent this seed has ended
            raise CancelledError

    with _one_seed_at_a_time:
        for what, found in _inputs(plan).items():
            if found != expected[what]:
                raise ValueError(f"{what} on the worker {worker.address} differs from the copy here")
        return list(run_seed(plan, seed, stored, stop_if_abandoned))
