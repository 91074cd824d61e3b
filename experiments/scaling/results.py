"""What the rounds of each case come to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import Any

from experiments.harness.run import OK
from experiments.scaling.cases import Case
from experiments.scaling.records import CASE_COLUMNS
from experiments.scaling.workers import PRODUCTS, is_peer

SUBJECTS = ("ournet", "native", "numpy")  # the first of these that ran a case stands for ournet


@dataclass(frozen=True)
class Result:
    """`rounds` holds each contender's seconds by round."""

    case: Case
    rounds: dict[str, dict[int, float]]

    def seconds(self, contender: str) -> float:
        return median(self.rounds[contender].values())

    @property
    def subject(self) -> str | None:
        return next((name for name in SUBJECTS if name in self.rounds), None)

    @property
    def fastest_peer(self) -> str | None:
        return min(filter(is_peer, self.rounds), key=self.seconds, default=None)

    def ratios(self, rival: str | None) -> list[float]:
        """How many times as fast ournet was, in each round that it shared with `rival`."""
        ours, theirs = self.rounds.get(self.subject or "", {}), self.rounds.get(rival or "", {})
        return [theirs[number] / ours[number] for number in ours if number in theirs]

    @property
    def lead(self) -> float | None:
        """The median ratio to the fastest peer: above 1 is faster."""
        return median(ratios) if (ratios := self.ratios(self.fastest_peer)) else None

    @property
    def share(self) -> float | None:
        """ournet's rate as a fraction of that of the same products timed alone."""
        return median(ratios) if (ratios := self.ratios(PRODUCTS.name)) else None


def results_of(rows: Iterable[Mapping[str, Any]]) -> list[Result]:
    results: dict[Case, Result] = {}
    for row in rows:
        case = Case(**{column: row[column] for column in CASE_COLUMNS})
        rounds = results.setdefault(case, Result(case, {})).rounds
        if row["status"] == OK:
            rounds.setdefault(row["contender"], {})[row["round"]] = row["seconds"]
    return list(results.values())
