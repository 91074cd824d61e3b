"""What the stored rounds of each case come to."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.contenders import Contender
from experiments.harness import records
from experiments.harness.run import OK
from experiments.report.measures import PEERS
from experiments.scaling.cases import PREDICT, TRAIN, Case, SequenceCase

NAME = "scaling"
SUBJECTS = ("ournet", "native", "numpy")  # the first of these that ran a case stands for ournet
PRODUCTS = Contender("matmul", adapter="")  # no trainer: a step's matrix products, timed alone
# How many times as slow as the fastest peer is out of the race: after one round, and after more.
FAR_BEHIND, STEADILY_BEHIND = 3.0, 1.5


def case_columns(case: Case | SequenceCase) -> dict[str, Any]:
    """Beside these, a round has the columns of a run, with the case as `variant` and its number as `seed`."""
    return asdict(case) | {"kind": case.kind, "operations": case.operations}


def read(folder: Path) -> pd.DataFrame:
    path = folder / "timings.csv"  # the first release's file
    if (folder / "runs.csv").exists() or not path.exists():
        return records.read_runs(folder / "runs.csv")
    try:
        old = pd.read_csv(path).rename(columns={"case": "variant", "round": "seed"})
        old["work"] = old.pop("predict").map({True: PREDICT, False: TRAIN})
        shapes = old.filter([field.name for field in fields(Case)]).to_dict("records")
        old = old.assign(**pd.DataFrame([case_columns(Case(**shape)) for shape in shapes]), commit="")
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    return old.fillna({"reason": ""})


def seconds_by_round(runs: pd.DataFrame) -> pd.DataFrame:
    """Of one case, with a column for each contender that finished a round."""
    return runs[runs.status == OK].pivot(index="seed", columns="contender", values="seconds")


def behind(runs: pd.DataFrame) -> set[str]:
    """Each is judged by its best round, so that a disturbance is unlikely to remove it."""
    seconds = seconds_by_round(runs)
    limit = (STEADILY_BEHIND if len(seconds) > 1 else FAR_BEHIND) * seconds.filter(PEERS).median().min()
    return set(seconds.columns[seconds.min() > limit])


def compare(runs: pd.DataFrame) -> dict[str, Any]:
    """One case's columns, and ournet's speed over its fastest peer's (`lead`) and the products' (`share`)."""
    seconds, nobody = seconds_by_round(runs), pd.Series(dtype=float)
    subject = next((name for name in SUBJECTS if name in seconds), "")
    peer = min(seconds.filter(PEERS), key=lambda name: seconds[name].median(), default="")
    ours = seconds.get(subject, nobody).dropna()
    leads, shares = ((seconds.get(rival, nobody) / ours).dropna() for rival in (peer, PRODUCTS.name))
    return runs.iloc[0].to_dict() | {
        **{"subject": subject, "peer": peer, "seconds": ours.median(), "share": shares.median()},
        **{"lead": leads.median(), "low": leads.min(), "high": leads.max(), "rounds": len(leads)},
    }
