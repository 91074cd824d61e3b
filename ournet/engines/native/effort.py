"""Which of a program's routines LLVM should optimise. Most do too little to repay the time that it takes."""

from __future__ import annotations

import math
from collections import Counter

from ournet.engines.native import tuning
from ournet.engines.native.jit import Call, Routine, as_written
from ournet.engines.native.routines.fused import fused
from ournet.engines.native.routines.transposing import transpose
from ournet.engines.native.routines.vector_math import LONG_FUNCTIONS
from ournet.engines.native.schedule import Pass
from ournet.engines.native.target import Target


class Effort:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._work: Counter[Routine] = Counter()  # in operations on a vector

    def count(self, run: Pass, calls: list[Call]) -> None:
        """The work of a whole pass goes to the routines that one of its blocks calls."""
        if calls:
            first, (*outer, width) = run.operations[0], run.operations[0].nest.sizes
            long = sum(each.kind == "map" and each.detail[0] in LONG_FUNCTIONS for each in run.operations)
            cost = (
                len(run.operations) + tuning.LONG_COST * long + tuning.PASS_COST * (first.kind != "product")
            )
            share = cost * math.prod(outer) * self.target.vectors(width) // len(calls)
            for routine, _ in calls:
                self._work[routine] += share

    def version(self, routine: Routine) -> Routine:
        least = tuning.OPTIMISED_PASS_SHARE if routine[0] is fused else tuning.OPTIMISED_SHARE
        # A transposition is all shuffles, which optimising does not speed up.
        repays = self._work[routine] >= least * self._work.total() and transpose not in routine
        return routine if repays else (as_written, *routine)
