"""Time per step against width, depth and batch size, and on other kinds of work, for each contender."""

import argparse
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.contenders import CONTENDERS
from experiments.harness import command, output_folder, records
from experiments.harness.command import MAX_SEEDS, check_range, say, split_names
from experiments.harness.environment import limits
from experiments.harness.machine import source_digest
from experiments.harness.measure import Job, run_in_fresh_process
from experiments.harness.plan import Stamps, stamp
from experiments.harness.rounds import in_turn
from experiments.harness.run import FAILED, NOT_INSTALLED, OK, Run
from experiments.harness.worker import Failure, Worker
from experiments.report import publish_sections
from experiments.report.measures import PEERS
from experiments.scaling import results, section, suites, timers
from experiments.scaling.cases import Case, SequenceCase
from experiments.scaling.results import PRODUCTS, SUBJECTS
from experiments.scaling.summary import ROUNDS_FOR_A_VERDICT, TITLE

DEFAULT, QUICK = ("native", "numpy", *PEERS), ("native", "numpy", "keras-tuned")
WINDOW_SECONDS, QUICK_WINDOW_SECONDS, MAX_WINDOW_SECONDS = 0.12, 0.03, 10
TASK_WINDOWS = 2  # a task outlasts a timing, since peers tune themselves to its length
SHAPE_SEEDS, SGEMM_TRIALS = 1_000_000, 5
TIMED = CONTENDERS | {PRODUCTS.name: PRODUCTS}


@command.guarded
def main(argv: Sequence[str] | None = None) -> int:
    """The status is 1 if a contender failed or is not installed, and 2 for bad input."""
    parser = argparse.ArgumentParser("python -m experiments.scaling", description=__doc__)
    option = parser.add_argument
    suites_help = f"all, or any of {', '.join(suites.NAMES)} (default: %(default)s)"
    option("--suites", metavar="A,B", default=",".join(suites.SWEEPS), help=suites_help)
    option("--seeds", type=int, metavar="N", help=f"interleaved rounds (default: {ROUNDS_FOR_A_VERDICT})")
    option("--seconds", type=float, metavar="S", help=f"length of one timing (default: {WINDOW_SECONDS})")
    option("--shape-seed", type=int, metavar="N", help="draw the random suite from this seed, not a new one")
    option("--contenders", metavar="A,B", help=f"any of {', '.join(CONTENDERS)}")
    command.add_shared_options(parser)
    options = parser.parse_args(argv)
    stamps, folder = _complete(options), options.out.expanduser() / results.NAME
    with output_folder.locked(folder.parent):
        problems = _run(options, stamps, folder)
        publish_sections({folder: section(folder)}, folder.parent)
    return command.finish(problems)


def _complete(options: argparse.Namespace) -> Stamps:
    """Check the options and fill in their defaults. Returns the stamps of those who are to be timed."""
    check_range("--seeds", options.seeds, 1, MAX_SEEDS)
    check_range("--seconds", options.seconds, 0.001, MAX_WINDOW_SECONDS)
    check_range("--shape-seed", options.shape_seed, 0, SHAPE_SEEDS)
    options.seeds = options.seeds or (1 if options.quick else ROUNDS_FOR_A_VERDICT)
    options.seconds = options.seconds or (QUICK_WINDOW_SECONDS if options.quick else WINDOW_SECONDS)
    options.suites = (
        suites.NAMES if options.suites == "all" else _names("suite", options.suites, suites.NAMES)
    )
    if options.contenders is not None:
        names = _names("contender", options.contenders, list(CONTENDERS))
        return stamp([*map(CONTENDERS.__getitem__, names), PRODUCTS])
    stamps = stamp([*map(CONTENDERS.__getitem__, QUICK if options.quick else DEFAULT), PRODUCTS])
    for name in [name for name in stamps if not stamps[name]["versions"]]:
        say(f"{name} is not installed, and is left out: {CONTENDERS[name].install_command}")
        del stamps[name]
    return stamps


def _names(kind: str, text: str, known: Sequence[str]) -> list[str]:
    command.check_names(kind, split_names(text) or [text], known)
    return split_names(text)


def _run(options: argparse.Namespace, stamps: Stamps, folder: Path) -> dict[str, str]:
    """Time and store each case. Returns what went wrong, by contender."""
    say(TITLE)
    changes = ["quick run"] * options.quick + limits()
    if options.seconds != WINDOW_SECONDS:
        changes.append(f"timings of {options.seconds:g} s instead of {WINDOW_SECONDS:g} s")
    made_with = {"variants": changes, "source": source_digest(), "hardware": [stamps["matmul"]["machine"]]}
    output_folder.prepare(folder, {"changes": changes} | made_with)
    stored = results.read(folder)  # read in any case: a damaged table should stop us before the first timing
    stored = stored if options.resume else stored[:0]
    seed = options.shape_seed
    if seed is None:  # a resumed run carries on with the last one
        seed = int([random.randrange(SHAPE_SEEDS), *stored.get("shape_seed", pd.Series()).dropna()][-1])
    if suites.RANDOM in options.suites:
        say(f"Random shapes from --shape-seed {seed}")
    wanted = {(name, stamps[name]["code"]) for name in stamps if name != PRODUCTS.name}
    done = {
        name
        for name, runs in stored.groupby("variant")
        if wanted <= set(zip(runs.contender, runs.code, strict=True))
        and FAILED not in set(runs.status)
        and runs.seed.max() + 1 >= options.seeds
    }
    cases = [case for case in suites.cases_of(options.suites, seed, options.quick) if case.name not in done]

    problems = {}
    with ExitStack() as stack:
        workers = {name: stack.enter_context(Worker()) for name in stamps if stamps[name]["versions"]}
        counted = any(case.operations for case in cases)
        yardstick = _best_sgemm(workers, options.seconds) if counted else {}
        for count, case in enumerate(cases, 1):
            common = results.case_columns(case) | yardstick
            common["shape_seed"] = seed if case in suites.drawn(seed) else None
            rows = [common | row for row in _rounds(case, stamps, workers, options.seeds, options.seconds)]
            records.add_rows(folder, rows, same=["variant"])  # only rounds made together compare
            for row in rows:
                if row["status"] in (FAILED, NOT_INSTALLED):
                    problems[row["contender"]] = f"{row['status']}: {row['reason']}"
            result = results.compare(pd.DataFrame(rows))
            outcome = ": {lead:.2f} times the speed of {peer}".format(**result) if result["rounds"] else ""
            say(f"  {count}/{len(cases)} {case.name}{outcome}")
    return problems


def _rounds(
    case: Case | SequenceCase, stamps: Stamps, workers: dict[str, Worker], rounds: int, window: float
) -> Iterator[dict[str, Any]]:
    """Contenders take turns. Those that fail or fall behind sit out the later rounds, unless ournet."""
    variant, (x, y) = case.variant(TASK_WINDOWS * window), case.data()

    def time(name: str, number: int) -> tuple[float | None, dict[str, Any]]:
        job = Job(TIMED[name], variant)
        if name not in workers:
            return None, {"status": NOT_INSTALLED, "reason": job.contender.install_command}
        if case.first_steps:
            columns, _ = run_in_fresh_process(job, (x, y, x[:1], y[:1]), lambda steps: None)
            return columns.get("train_seconds"), columns | {"steps": variant.steps}
        make = timers.maker(case.work, job, x, y)
        if job.contender == PRODUCTS:
            make = partial(timers.products, case)  # type: ignore[arg-type]
        try:
            seconds, tuning = workers[name].call(timers.timed, window, None if number else make)
        except Failure as failure:
            return None, failure.columns
        return seconds, {"status": OK, "tuning": tuning}

    running, rows = [name for name in stamps if case.operations or name != PRODUCTS.name], []
    always = {next((name for name in SUBJECTS if name in stamps), ""), PRODUCTS.name}
    for number in range(rounds):
        for name in in_turn(running, number):
            seconds, columns = time(name, number)
            rows.append(
                asdict(Run(case.name, name, number, **columns, **stamps[name])) | {"seconds": seconds}
            )
            yield rows[-1]
            if not seconds or (name == PRODUCTS.name and case.kind != "Wide"):
                running.remove(name)
        running = [name for name in running if name not in results.behind(pd.DataFrame(rows)) - always]


def _best_sgemm(workers: dict[str, Worker], window: float) -> dict[str, Any]:
    """The best rate on large products, among NumPy and the contenders' libraries."""
    users = {
        library: name for name in workers for library in TIMED[name].libraries if library in timers.SGEMM
    }
    seconds, library = min(
        workers[name].call(
            timers.timed, window, None if trial else partial(timers.sgemm, TIMED[name], library)
        )
        for library, name in (users | {"numpy": PRODUCTS.name}).items()
        for trial in range(SGEMM_TRIALS)
    )
    return {"sgemm_gflops": 2 * timers.SGEMM_SIDE**3 / 1e9 / seconds, "sgemm_library": library}
