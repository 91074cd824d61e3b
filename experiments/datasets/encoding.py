"""A table's columns as a network's inputs. Medians, scales and categories come from the training rows."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from experiments.datasets.dataset import Rows, check_size, listed
from experiments.datasets.scaling import Scaling, scaled


def encoded(
    rows: Rows, train: np.ndarray, test: np.ndarray, scaling: Scaling, tokens: Collection[str], dtype: str
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The training and the test inputs, and the column that each input comes from. Adds to the rows' remarks.

    Numbers come first, then a 0-or-1 input for each column with gaps, and then the categories: a 0-or-1 input
    for each, or one number from 1 for a column of `tokens`. A category that training lacks gives only zeros.
    """
    numbers, categories = rows.inputs.select_dtypes(float), rows.inputs.select_dtypes(exclude=float)
    gaps = numbers.isna()
    added = {name: gaps[[name]].to_numpy() for name in gaps.columns[gaps.iloc[train].any()]}
    rows.notes += [f"numeric inputs: {listed(numbers)}"] * (not numbers.empty)
    if filled := list(gaps.columns[gaps.any()]):
        rows.notes.append(f"gaps filled with the training rows' median: {listed(filled)}")
    width, unseen = len(numbers.columns) + len(added), []
    for name, column in categories.fillna("").items():
        known = pd.Index(sorted(set(column.iloc[train])))
        codes = known.get_indexer(column)[:, None]
        width += 1 if name in tokens else len(known)
        check_size((len(column), width), f"the categories of {name!r}")
        added[name] = codes + 1 if name in tokens else codes == np.arange(len(known))
        kind = f"tokens 1 to {len(known)}" if name in tokens else "categories"
        rows.notes.append(f"{kind} of {name!r}: {listed(label or '(missing)' for label in known)}")
        if len(new := column[codes[:, 0] < 0].replace("", "(missing)")):
            unseen.append(f"{name!r} ({listed(new.unique(), 3)}, in {len(new):,} of {len(test):,} rows)")
    if unseen:
        rows.cautions.append(f"The test rows hold categories that no training row has: {'; '.join(unseen)}.")
    complete = np.where(gaps, numbers.iloc[train].median().fillna(0), numbers).astype(float)
    parts = zip(scaled(complete, train, test, scaling, dtype), (train, test), strict=True)
    x_train, x_test = (
        np.hstack([x, *(more[part] for more in added.values())], dtype=dtype) for x, part in parts
    )
    return x_train, x_test, [*numbers, *(name for name, more in added.items() for _ in range(more.shape[1]))]
