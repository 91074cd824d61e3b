"""A container's share of the CPU, which Linux keeps in the files of its control groups."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

# By file system, the files that hold a quota and then its period: cgroup v2, and v1.
QUOTA_FILES = {"cgroup2": ["cpu.max"], "cgroup": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


@cache
def quota_cores(root: Path = Path("/")) -> int | None:
    """The tightest quota on this process, rounded up to whole cores."""
    cores = []
    with suppress(OSError, ValueError):  # not Linux
        for folder, files in _groups(root):
            with suppress(OSError, ValueError):  # no file, or "max"
                quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
                if quota > 0 and period > 0:
                    cores.append(math.ceil(quota / period))
    return min(cores, default=None)


def _groups(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """The folders of this process's CPU groups, and of the groups above them, whose quotas also bind it."""
    paths = {}
    for line in (root / "proc/self/cgroup").read_text(errors="replace").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in (root / "proc/self/mountinfo").read_text(errors="replace").splitlines():
        mount, _, system = line.partition(" - ")
        if (kind := system.partition(" ")[0]) in paths:
            shown, mount_point = mount.split()[3:5]
            # A container's mount starts at its own group, not at the top.
            inside = paths[kind].relative_to(shown) if paths[kind].is_relative_to(shown) else PurePosixPath()
            for group in (inside, *inside.parents):
                yield root / mount_point.lstrip("/") / group, QUOTA_FILES[kind]
