"""Who may write in an output folder, and where records with other settings go."""

from collections.abc import Iterator
from contextlib import contextmanager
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
    try:
        with held:
            yield
    except KeyboardInterrupt:
        say(f"Stopped. What had finished is kept in {out}; add --resume to carry on.")
        raise


def prepare(folder: Path, settings: dict[str, Any]) -> None:
    """Make `folder` the home of runs with these settings, bringing back any that it held before.

    Each move is a single rename, so a kill loses nothing.
    """
    shelf = _shelf(folder, settings)
    if (folder / "settings.json").exists():
        if (moved_to := _shelf(folder, records.read_settings(folder))) != shelf:
            while moved_to.exists():  # only if folders were copied by hand
                moved_to = moved_to.parent.with_name(moved_to.parent.name + "-copy") / folder.name
            moved_to.parent.mkdir(parents=True, exist_ok=True)
            folder.rename(moved_to)
            say(f"Records made with other settings, code or hardware are kept in {moved_to}")
    elif any(not path.name.startswith(".") for path in folder.glob("*")):
        raise ValueError(f"{folder} holds files that are not records: choose another --out")
    if shelf.exists() and not folder.exists():
        shelf.rename(folder)
    for leftover in folder.rglob(".*.partial.*"):  # of a write that a kill cut short
        leftover.unlink()
    records.write_settings(folder, settings)


def _shelf(folder: Path, settings: dict[str, Any]) -> Path:
    return folder.parent / EARLIER / digest([settings.get(name) for name in _DEFINING_SETTINGS]) / folder.name
