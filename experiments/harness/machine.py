"""What a record says of where it was made. Nothing here names a host, a user or a path."""

import hashlib
import json
import platform
import subprocess
import sys
from collections.abc import Iterable
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from experiments.harness.environment import limits
from ournet.engines.threads import allowed_cores

_ROOT = Path(__file__).resolve().parents[2]
_TIMED_CODE = ("ournet", "keras_ref", "experiments/harness", "experiments/contenders")


def digest(*values: Any) -> str:
    """A short fingerprint of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def source_digest() -> str:
    """A fingerprint of the code that trains and times."""
    paths = sorted(path for package in _TIMED_CODE for path in (_ROOT / package).rglob("*.py"))
    return digest([path.read_text(encoding="utf-8") for path in paths])


def commit() -> str:
    """Empty for an installed copy, which may lie inside somebody else's repository."""
    git = ["git", "--no-optional-locks", f"--git-dir={_ROOT / '.git'}"]
    ask = partial(subprocess.check_output, cwd=_ROOT, text=True, stderr=subprocess.DEVNULL)
    try:
        edits = ask([*git, "status", "--porcelain", "--", "ournet", "keras_ref", "experiments"])
        return ask([*git, "rev-parse", "--short=12", "HEAD"]).strip() + ("-dirty" if edits else "")
    except (OSError, subprocess.CalledProcessError):
        return ""


def versions(distributions: Iterable[str]) -> str:
    """Empty if one is not installed."""
    try:
        libraries = [f"{name} {metadata.version(name)}" for name in ("numpy", *distributions)]
    except metadata.PackageNotFoundError:
        return ""
    return ", ".join([f"python {platform.python_version()}", *libraries])


def describe_machine() -> dict[str, Any]:
    """The columns of runs.csv that describe this machine."""
    blas = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    columns = {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": " ".join([_cpu_name(), *limits()]),
        "blas": f"{blas['name']} {blas.get('version', '')}".strip(),
        "threads": allowed_cores(),
    }
    return columns | {"machine": digest(columns, round(psutil.virtual_memory().total / 2**30))}


def peak_rss_mb() -> float:
    """The most memory that this process has held, in units of 2**20 bytes."""
    if sys.platform == "linux":  # here ru_maxrss would start from the parent's peak
        return int(_proc_field("self/status", "VmHWM").split()[0]) / 2**10
    elif sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 2**20
    else:
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _cpu_name() -> str:
    if sys.platform == "linux":
        return _proc_field("cpuinfo", "model name") or platform.machine()
    elif sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    else:
        return platform.processor()


def _proc_field(file: str, name: str) -> str:
    lines = Path("/proc", file).read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")
