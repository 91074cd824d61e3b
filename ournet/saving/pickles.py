"""What a pickle holds of a network: a file's record and arrays, so that it names none of ournet's modules.

A user's own part stays an object, since pickle knows how to store it.
"""

from typing import Any

import numpy as np

from ournet.saving import old_pickles
from ournet.saving.description import CLASSES, Classes, Naming
from ournet.saving.snapshot import Snapshot, pack, unpack

old_pickles.register()


def naming(classes: Classes = CLASSES) -> Naming:
    return {kind: name for name, kind in classes.items()}.get


def pickled(net: Snapshot, classes: Classes = CLASSES) -> dict[str, Any]:
    record, arrays = pack(net, naming(classes))
    return {"record": record, "arrays": arrays}


def unpickled(state: dict[str, Any], classes: Classes = CLASSES) -> Snapshot:
    if "record" not in state:
        return old_pickles.snapshot(state)
    # joblib may hand over memory maps.
    return unpack(
        state["record"],
        classes,
        lambda name, _, dtype: np.require(state["arrays"][name], dtype, ["C", "A", "E"]),
    )
