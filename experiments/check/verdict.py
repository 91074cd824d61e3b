"""Check everything that one file offers, in a process of its own."""

import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Timer
from typing import Any

import numpy as np
import psutil

from experiments.check.cases import MODELS, OPTIONS, Case
from experiments.check.findings import RIGHT, SKIPPED, WRONG, Finding, describe_exception
from experiments.check.layers import check_layers
from experiments.check.network import check_network
from experiments.contenders.user_file import AdapterError, find_adapter, known_losses, run_file
from experiments.harness.worker import Failure, Worker, report


@dataclass(frozen=True)
class Settings:
    models: Sequence[Case] = MODELS
    steps: int = 20
    tolerance: float = 1e-5
    seconds: float = 60


@dataclass(frozen=True)
class Verdict:
    findings: Sequence[Finding] = ()
    error: str = ""  # why the file could not be checked

    def having(self, status: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == status]

    def summaries(self, status: str) -> str:
        return "; ".join(dict.fromkeys(filter(None, (finding.summary for finding in self.having(status)))))

    @property
    def exit_status(self) -> int:
        return 2 if self.error else 1 if self.having(WRONG) else 0

    @property
    def word(self) -> str:
        return "FAILED" if self.exit_status else "PASSED WITH SKIPS" if self.having(SKIPPED) else "PASSED"


def check_file(path: Path, settings: Settings) -> Verdict:
    """In this process."""
    try:
        try:
            module = run_file(path)
        except AdapterError:
            raise
        except (Exception, SystemExit) as error:
            raise AdapterError(f"{path} could not be imported: {describe_exception(error)}") from None
        with np.errstate(all="ignore"):
            findings = list(check_layers(getattr(module, "LAYER_CHECKS", {}), settings.tolerance))
            if hasattr(module, "Adapter") or not findings:
                findings += _check_adapter(find_adapter(module), settings)
    except AdapterError as error:
        return Verdict(error=str(error))
    return Verdict(findings)


def _check_adapter(adapter: Any, settings: Settings) -> Iterator[Finding]:
    results = {}
    for model in settings.models:
        # Binary cross-entropy is asked only of an adapter that lists it.
        for loss in [loss for loss in model.losses if loss in known_losses(adapter)] or model.losses[:1]:
            case = replace(model, loss=loss)
            results[case] = Finding(str(case), SKIPPED, f"{loss} is not among Adapter.losses")
            if loss in known_losses(adapter):
                results[case] = check_network(adapter, case, settings.steps, settings.tolerance)
    if all(finding.status == SKIPPED for finding in results.values()):
        raise AdapterError(
            "the adapter skipped every model; name one that it takes with --sizes and --activations"
        )
    yield from results.values()
    right = [case for case, finding in results.items() if finding.status == RIGHT]
    for option in OPTIONS:
        if right and option in inspect.signature(adapter).parameters:
            yield check_network(adapter, replace(right[0], option=option), settings.steps, settings.tolerance)


def check_in_worker(path: Path, settings: Settings) -> Verdict:
    """A file that loops, crashes or exits has failed."""
    stopped: list[str] = []

    def stop(process_id: int) -> None:
        stopped.append(f"the process reached the --time-limit of {settings.seconds:g} s")
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(process_id)
            for member in [process, *process.children(recursive=True)]:
                member.kill()

    def start_clock(process_id: int) -> None:
        clock.args = [process_id]
        clock.start()

    clock = Timer(settings.seconds, stop)
    try:
        with Worker() as worker:
            return worker.call(_check_unseen, path, settings, progress=start_clock)
    except Failure as failure:
        return Verdict([Finding("the file", WRONG, "", stopped or [failure.columns["reason"]])])
    finally:
        clock.cancel()


def _check_unseen(path: Path, settings: Settings) -> Verdict:
    """A loop that prints must not fill the disk, nor a plot wait for its window to be closed."""
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    os.environ["MPLBACKEND"] = "agg"
    report(os.getpid())
    return check_file(path, settings)
