"""Time per step against width, depth and batch size, and on other kinds of network, for each contender."""

from __future__ import annotations

import argparse
import random
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from experiments.contenders import CONTENDERS
from experiments.harness import command, output_folder
from experiments.harness.command import MAX_SEEDS, check_range, say, split_names
from experiments.harness.machine import source_digest
from experiments.harness.plan import publishable, stamp
from experiments.harness.run import FAILED, NOT_INSTALLED
from experiments.report import publish_section
from experiments.scaling import records, section, suites
from experiments.scaling.cases import Case
from experiments.scaling.results import SUBJECTS, results_of
from experiments.scaling.rounds import Time, best_sgemm, interleaved
from experiments.scaling.summary import ROUNDS_FOR_A_VERDICT, TITLE
from experiments.scaling.workers import PRODUCTS, Timing, Worker

DEFAULT = ("native", "numpy", "keras", "keras-tuned", "keras-jax", "jax", "torch", "sklearn")
QUICK = ("native", "numpy", "keras-tuned")
WINDOW_SECONDS, QUICK_WINDOW_SECONDS, MAX_WINDOW_SECONDS = 0.12, 0.03, 10
SHAPE_SEEDS = 1_000_000


@dataclass(frozen=True)
class Settings:
    """What timings must share to go in one table."""

    contenders: list[str]
    rounds: int
    window: float
    quick: bool


def main(argv: Sequence[str] | None = None) -> int:
    """The status is 1 if a contender failed or is not installed, and 2 for bad input."""
    options = _parser().parse_args(argv)
    out = options.out.expanduser()
    try:
        settings = _settings(options)
        chosen = suites.NAMES if options.suites == "all" else _names("suite", options.suites, suites.NAMES)
        with output_folder.locked(out):
            problems = _run(settings, chosen, options.shape_seed, options.resume, out / records.NAME)
            publish_section(section(out / records.NAME), out / records.NAME)
    except (ValueError, OSError) as error:
        return command.refuse(error)
    except KeyboardInterrupt:
        return command.stop(out)
    return command.finish(problems)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m experiments.scaling", description=__doc__)
    option = parser.add_argument
    suites_help = f"all, or any of {', '.join(suites.NAMES)} (default: %(default)s)"
    option("--suites", metavar="A,B", default=",".join(suites.SWEEPS), help=suites_help)
    option("--seeds", type=int, metavar="N", help=f"interleaved rounds (default: {ROUNDS_FOR_A_VERDICT})")
    option("--seconds", type=float, metavar="S", help=f"length of one timing (default: {WINDOW_SECONDS})")
    option("--shape-seed", type=int, metavar="N", help="draw the random suite from this seed, not a new one")
    option("--contenders", metavar="A,B", help=f"any of {', '.join(CONTENDERS)}")
    command.add_shared_options(parser)
    return parser


def _settings(options: argparse.Namespace) -> Settings:
    rounds, window = (1, QUICK_WINDOW_SECONDS) if options.quick else (ROUNDS_FOR_A_VERDICT, WINDOW_SECONDS)
    check_range("--seeds", options.seeds, 1, MAX_SEEDS)
    check_range("--seconds", options.seconds, 0.001, MAX_WINDOW_SECONDS)
    check_range("--shape-seed", options.shape_seed, 0, SHAPE_SEEDS)
    if options.contenders is not None:
        names = _names("contender", options.contenders, list(CONTENDERS))
    else:
        stamps = stamp([CONTENDERS[name] for name in (QUICK if options.quick else DEFAULT)])
        names = [name for name in stamps if stamps[name]["versions"]]
        for name in sorted(stamps.keys() - names):
            say(f"{name} is not installed, and is left out: {CONTENDERS[name].install_command}")
    return Settings(names, options.seeds or rounds, options.seconds or window, options.quick)


def _names(kind: str, text: str, known: Sequence[str]) -> list[str]:
    names = split_names(text)
    for name in names or [text]:
        if name not in known:
            raise ValueError(f"unknown {kind} {name!r}: choose from {', '.join(known)}")
    return names


def _run(
    settings: Settings, chosen: Sequence[str], seed: int | None, resume: bool, folder: Path
) -> dict[str, str]:
    """Time and store each case. Returns what went wrong, by contender."""
    contenders = [*(CONTENDERS[name] for name in settings.contenders), PRODUCTS]
    stamps = stamp(contenders)
    say(TITLE)
    if moved_to := output_folder.prepare(folder, _stored_settings(settings, stamps)):
        say(f"Records made with other settings, code or hardware are kept in {moved_to}")
    cases, seed = _missing_cases(settings, chosen, seed, resume, folder)
    if not cases:
        return {}
    subject = next((name for name in SUBJECTS if name in stamps), "")
    installed = [contender for contender in contenders if stamps[contender.name]["versions"]]
    gflops, library = best_sgemm({name for contender in installed for name in contender.libraries})

    problems = {}
    with ExitStack() as workers:
        timers: dict[str, Time] = {
            contender.name: workers.enter_context(closing(Worker(contender))).time
            if contender in installed
            else _not_installed(contender.install_command)
            for contender in contenders
        }
        for count, case in enumerate(cases, 1):
            common = asdict(case) | {"case": case.name, "sgemm_gflops": gflops, "sgemm_library": library}
            common["shape_seed"] = seed if case in suites.drawn(seed) else None
            always = [subject, PRODUCTS.name] if case.width > suites.NARROW else [subject]
            rows = []
            for name, number, timing in interleaved(case, timers, settings.rounds, settings.window, always):
                own = {"contender": name, "round": number, "reason": publishable(timing.reason)}
                rows.append(common | stamps[name] | asdict(timing) | own)
                if timing.status in (FAILED, NOT_INSTALLED):
                    problems[name] = f"{timing.status}: {own['reason']}"
            records.add(folder, rows)
            say(f"  {count}/{len(cases)} {case.name}{_outcome(rows)}")
    return problems


def _stored_settings(settings: Settings, stamps: dict[str, dict[str, Any]]) -> dict[str, Any]:
    changes = ["quick run"] * settings.quick
    if settings.window != WINDOW_SECONDS:
        changes.append(f"timings of {settings.window:g} s instead of {WINDOW_SECONDS:g} s")
    return {
        "changes": changes,
        "variants": asdict(settings) | {"contenders": sorted(settings.contenders)},
        "source": [source_digest(), *sorted({columns["code"] for columns in stamps.values()})],
        "hardware": [stamps[PRODUCTS.name]["machine"]],
    }


def _missing_cases(
    settings: Settings, chosen: Sequence[str], seed: int | None, resume: bool, folder: Path
) -> tuple[list[Case], int]:
    """The cases to time, and the seed of the random ones. A resumed run carries on with the last seed."""
    stored = records.read(folder)  # read in any case: a damaged table should stop us before the first timing
    if not resume:
        stored = stored[:0]
    if seed is None:
        seed = int([random.randrange(SHAPE_SEEDS), *stored.shape_seed.dropna()][-1])
    if suites.RANDOM in chosen:
        say(f"Random shapes from --shape-seed {seed}")
    done = set(stored.case) - set(stored[stored.status == FAILED].case)
    return [case for case in suites.cases_of(chosen, seed, settings.quick) if case.name not in done], seed


def _not_installed(install_command: str) -> Time:
    return lambda case, window: Timing(NOT_INSTALLED, reason=install_command)


def _outcome(rows: list[dict[str, Any]]) -> str:
    (result,) = results_of(rows)
    return f": {result.lead:.2f} times the speed of {result.fastest_peer}" if result.lead else ""
