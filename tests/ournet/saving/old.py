"""What commit 396b459 wrote: model files, pickles, and beside each an .npz of its data and results.

`outputs` are the predictions for `x` as saved. `later` are those after more training, on the NumPy engine.
"""

import io
import pickle
import zipfile
from pathlib import Path

import numpy as np

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "396b459.zip"


def old_file(name):
    with zipfile.ZipFile(ARCHIVE) as archive:
        return archive.read(name)


def old_results(name):
    return dict(np.load(io.BytesIO(old_file(f"{name}.npz"))))


def modules_named_by(content):
    """Those of ournet's modules that a pickle needs."""
    found = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(module)
            return super().find_class(module, name)

    Noting(io.BytesIO(content)).load()
    return {module for module in found if module.startswith("ournet")}
