"""All that is wrong with a table, gathered for one message."""

import json
from typing import Any

from experiments.datasets.dataset import DataError
from experiments.datasets.settings import DataSettings


class Problems:
    def __init__(self, settings: DataSettings) -> None:
        self.settings = settings
        self.lines: list[str] = []
        self.keys: dict[str, Any] = {}

    def add(self, problem: str, **mending: str) -> None:
        """`mending` gives a key of [data] its value, or one more column if it holds a list of them."""
        self.lines.append(problem)
        for key, value in mending.items():
            present = self.keys.get(key, getattr(self.settings, key))
            self.keys[key] = list(dict.fromkeys([*present, value])) if isinstance(present, list) else value

    def raise_any(self) -> None:
        lines = [f"{len(self.lines)} problems in the data:"] * (len(self.lines) > 1) + self.lines
        if self.keys:
            lines.append("Correct the file, or set these keys under [data]:")
            lines += [
                f"  {key} = {json.dumps(value, ensure_ascii=False)}" for key, value in self.keys.items()
            ]
        if lines:
            raise DataError("\n".join(lines))
