"""Who may write in an output folder, and where records with other settings go."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from experiments.harness import records
from experiments.harness.command import say
from experiments.harness.machine import digest

EARLIER = "earlier"
# Runs belong in one table only if all of these agree.
_DEFINING_SETTINGS = ("variants", "target_loss", "probe", "data", "source", "hardware")


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Hold the folder for this command. The system drops the lock if the command is killed."""
    if out.is_file():
        raise ValueError(f"--out must be a folder, and {out} is a file")
    out.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / ".lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(
            f"{out} is in use by another command: wait for it, or choose another --out"
        ) from None
    with held:
        yield


def prepare(folder: Path, settings: dict[str, Any]) -> None:
    """Make `folder` the home of runs with these settings, bringing back any that it held before.

    Each move is a single rename, so a kill loses nothing.
    """
    if (folder / "settings.json").exists():
        present = records.read_settings(folder)
        if _key(present) != _key(settings):
            moved_to = next(shelf for shelf in _shelves(folder, present) if not shelf.exists())
            moved_to.parent.mkdir(parents=True, exist_ok=True)
            folder.rename(moved_to)
            say(f"Records made with other settings, code or hardware are kept in {moved_to}")
    elif any(not path.name.startswith(".") for path in folder.glob("*")):
        raise ValueError(f"{folder} holds files that are not records: choose another --out")
    shelf = next(_shelves(folder, settings))
    if shelf.exists() and not folder.exists():
        shelf.rename(folder)
    for leftover in folder.rglob(".*.partial.*"):  # of a write that a kill cut short
        leftover.unlink()
    records.write_settings(folder, settings)


def _key(settings: dict[str, Any]) -> str:
    return digest([settings.get(name) for name in _DEFINING_SETTINGS])


def _shelves(folder: Path, settings: dict[str, Any]) -> Iterator[Path]:
    """Places for records with these settings. The first is free unless folders were copied by hand."""
    for copy in count():
        yield folder.parent / EARLIER / (_key(settings) + (f"-{copy}" if copy else "")) / folder.name
