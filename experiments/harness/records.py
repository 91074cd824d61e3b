"""The records of one experiment on disk. docs/method.md gives the files, and how to read them."""

import json
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.harness.definition import Experiment, Published, Variant
from experiments.harness.machine import digest
from experiments.harness.run import OK, Curves, Run
from ournet.saving.description import describe, rebuild
from ournet.saving.files import atomic_write

FORMAT_VERSION = 1
VALIDATION, EXAMINED = "validation.json", "examined.json"

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the reference run inside the package; a checkout has it beside the package.
_BUNDLED = _PACKAGE / "reference"
REFERENCE = _BUNDLED if _BUNDLED.is_dir() else _PACKAGE.parent / "results/reference"

COLUMNS = {field.name: "str" if field.type == "str" else "float" for field in fields(Run)} | {"seed": "int"}
_STORED = ("name", "title", "description", "contenders", "target_loss", "margins")  # as they are
_TEXT = [column for column, dtype in COLUMNS.items() if dtype == "str"]


@dataclass(frozen=True)
class Records:
    """One folder's records.

    experiment: the definition as it was run (so with `--steps` applied), without its data and hooks.
    changes: phrases such as "quick run" that a table must show; empty at the defined settings.
    settings: all of settings.json, such as "train_rows", "test_rows" and "input_shape".
    runs: runs.csv. An absent number is NaN, and absent text is "".
    """

    folder: Path
    experiment: Experiment
    changes: tuple[str, ...]
    settings: dict[str, Any]
    runs: pd.DataFrame

    @property
    def finished(self) -> pd.DataFrame:
        return self.runs[self.runs.status == OK]

    def validation(self) -> dict[str, np.ndarray]:
        """By variant, if any were recorded: rows of a step, the training loss and the test loss."""
        stored = read_json(self.folder / VALIDATION)
        return {variant: np.array(points) for variant, points in stored.items() if points}

    def examined(self) -> dict[str, Any]:
        """By variant, what the experiment's `examine` returned."""
        return read_json(self.folder / EXAMINED)

    def curves(self, variant: str, contender: str, seed: int) -> Curves:
        """The curves and probe predictions of a finished run."""
        runs = self.finished.set_index(["variant", "contender", "seed"], drop=False)
        path = _curves_path(self.folder, runs.loc[variant, contender, seed])
        try:
            with np.load(path, allow_pickle=False) as arrays:
                return Curves(**arrays)
        except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(f"cannot read {path}: {error}") from error


def load(folder: Path) -> Records:
    """Read a folder of records. Raises ValueError, naming the cause, if that cannot be done."""
    settings = read_settings(folder)
    try:
        experiment = _experiment(settings)
    except (KeyError, TypeError) as error:
        raise ValueError(f"{folder / 'settings.json'} is damaged: {error!r}") from error
    return Records(folder, experiment, tuple(settings["changes"]), settings, read_runs(folder / "runs.csv"))


def describe_experiment(experiment: Experiment) -> dict[str, Any]:
    """The definition, ready for JSON."""
    return {name: getattr(experiment, name) for name in _STORED} | {
        "variants": [_with_parts(describe, vars(variant)) for variant in experiment.variants],
        "probe": None if experiment.probe is None else experiment.probe.tolist(),
        "published": [asdict(one) for one in experiment.published],
    }


def write_settings(folder: Path, settings: dict[str, Any]) -> None:
    """Start or update a folder. `settings` extends `describe_experiment` with at least "changes"."""
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "settings.json", {"format_version": FORMAT_VERSION} | settings)


def read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}


def write_json(path: Path, content: dict[str, Any]) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps(content, indent=1) + "\n")


def read_settings(folder: Path) -> dict[str, Any]:
    path = folder / "settings.json"
    try:
        settings = json.loads(path.read_bytes())
        version = settings["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ValueError(f"cannot read the records' settings in {path}: {error}") from error
    if version != FORMAT_VERSION:
        raise ValueError(f"{path} has format {version}; this version of ournet reads format {FORMAT_VERSION}")
    return settings


def add(folder: Path, run: Run, curves: Curves | None) -> None:
    """Store a run. Its row is written last, so a kill at any moment leaves whole records."""
    if curves is not None:
        (folder / "curves").mkdir(exist_ok=True)
        arrays = {name: array for name, array in vars(curves).items() if array is not None}
        with atomic_write(_curves_path(folder, run)) as path, path.open("wb") as file:
            np.savez_compressed(file, **arrays)
    add_rows(folder, [asdict(run)], same=["variant", "contender", "seed"])


def add_rows(folder: Path, rows: Sequence[dict[str, Any]], same: Sequence[str]) -> None:
    """`rows` are `Run`s, perhaps with more columns. They replace those that agree in the columns `same`."""
    runs = read_runs(folder / "runs.csv")
    repeated = (runs[same] == [rows[0][column] for column in same]).all(axis=1)
    if replaced := runs[repeated & (runs.status == OK)].to_dict("records"):
        _write_runs(folder / "replaced.csv", read_runs(folder / "replaced.csv").to_dict("records") + replaced)
    _write_runs(folder / "runs.csv", [*runs[~repeated].to_dict("records"), *rows])


def read_runs(path: Path) -> pd.DataFrame:
    """Empty if the file does not exist yet."""
    if not path.exists():
        return pd.DataFrame(columns=list(COLUMNS))
    try:
        runs = pd.read_csv(path, dtype=COLUMNS, keep_default_na=False, na_values="")
        later = {"commit": "", "test_rmse": np.nan, "test_r2": np.nan}  # the first release stored none
        runs = runs.assign(**{column: runs.get(column, absent) for column, absent in later.items()})
        text = {column: runs[column].fillna("").str.removeprefix("'") for column in _TEXT}
        return runs[list(dict.fromkeys([*COLUMNS, *runs]))].assign(**text)
    except (ValueError, KeyError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def _write_runs(path: Path, rows: list[Any]) -> None:
    runs = pd.DataFrame(rows)
    for column in _TEXT:  # a leading quote keeps a spreadsheet from reading a formula
        runs[column] = runs[column].str.replace(r"^(?=[=+\-@'\t\r])", "'", regex=True)
    with atomic_write(path) as temporary:
        runs.to_csv(temporary, index=False, float_format="%.9g", lineterminator="\n")


def _curves_path(folder: Path, run: Any) -> Path:
    readable = re.sub(r"[^A-Za-z0-9]+", "-", f"{run.contender[:40]} {run.seed}").strip("-")
    return folder / "curves" / f"{readable}-{digest(run.variant, run.contender, run.code, run.machine)}.npz"


def _experiment(settings: dict[str, Any]) -> Experiment:
    return Experiment(
        **{name: settings[name] for name in _STORED},
        data=None,  # type: ignore[arg-type]
        variants=tuple(Variant(**_with_parts(rebuild, variant)) for variant in settings["variants"]),
        probe=None if settings["probe"] is None else np.array(settings["probe"]),
        published=tuple(Published(one["label"], one["values"]) for one in settings["published"]),
    )


def _with_parts(convert: Callable[[Any], Any], variant: dict[str, Any]) -> dict[str, Any]:
    parts = {name: convert(variant[name]) for name in ("loss", "optimizer")}
    return variant | parts | {"layers": tuple(map(convert, variant["layers"]))}
