"""The keys of an experiment file, and its reader."""

import difflib
import tomllib
from itertools import permutations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from experiments.datasets.dataset import reading
from experiments.datasets.settings import DataSettings, Settings
from experiments.harness.cli import MAX_STEPS
from experiments.harness.command import MAX_SEEDS
from ournet.saving.description import BUILT_IN, rebuild

MAX_BYTES = 2**20
MAX_PROBLEMS = 3
MAX_VARIANTS = 100


def _spelt_out(value: Any) -> Any:
    """A class's bare name stands for its table inside other parts too."""
    if isinstance(value, dict):
        return {
            key: own if key in ("type", "name", "columns") else _spelt_out(own) for key, own in value.items()
        }
    if isinstance(value, list):
        return list(map(_spelt_out, value))
    return {"type": value} if any(value == kind.__name__ for kind in BUILT_IN) else value


def _part(role: str, needs: str) -> BeforeValidator:
    """Build a layer, loss or optimizer from its table, or from its bare name."""

    def build(value: Any) -> Any:
        if not isinstance(value, str | dict):
            raise ValueError(f'expected a name or a table such as {{ type = "..." }}, not {value!r}')
        part = rebuild({"type": value} if isinstance(value, str) else _spelt_out(value))
        if not hasattr(part, needs):
            raise ValueError(f"{type(part).__name__} is not {role}")
        return part

    return BeforeValidator(build)


class ModelSettings(Settings):
    layers: list[Annotated[Any, _part("a layer", "forward")]] = Field(min_length=1)
    loss: Annotated[Any, _part("a loss", "gradient")]
    dtype: Literal["float32", "float64"] = "float32"


class TrainingSettings(Settings):
    optimizer: Annotated[Any, _part("an optimizer", "learning_rate")]
    batch_size: int = Field(32, gt=0)
    epochs: int | None = Field(None, gt=0)
    steps: int | None = Field(None, gt=0, le=MAX_STEPS)
    shuffle: bool = True
    target_loss: float | None = None

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if (self.epochs is None) == (self.steps is None):
            raise ValueError("give either epochs or steps")
        return self


class VariantSettings(Settings):
    model: ModelSettings
    training: TrainingSettings


class ExperimentFile(VariantSettings):
    name: str | None = None
    title: str | None = None
    description: str = ""
    contenders: list[str] = Field(["ournet", "keras"], min_length=1)
    seeds: int = Field(1, gt=0, le=MAX_SEEDS)
    data: DataSettings
    variants: dict[str, VariantSettings] = Field({}, max_length=MAX_VARIANTS)

    @model_validator(mode="after")
    def _one_target_loss(self) -> Self:
        if any(own.training.target_loss != self.training.target_loss for own in self.variants.values()):
            raise ValueError("variants share training.target_loss")
        return self


TABLES: dict[str, type[Settings]] = {
    "": ExperimentFile,
    "data.": DataSettings,
    "model.": ModelSettings,
    "training.": TrainingSettings,
}


def read_experiment_file(path: Path) -> ExperimentFile:
    """Raises ValueError with one line that names each bad key."""
    with reading(path, "TOML in UTF-8", MAX_BYTES):
        content = tomllib.loads(path.read_text("utf-8-sig"))
    variants = content.pop("variants", {})
    try:
        ExperimentFile.model_validate(content)  # first by itself, or each variant would repeat its mistakes
        base = {key: content[key] for key in VariantSettings.model_fields}
        if isinstance(variants, dict):
            variants = {
                name: _changed(base, own, f"{path}: variants.{name}") for name, own in variants.items()
            }
        return ExperimentFile.model_validate(content | {"variants": variants})
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise ValueError(f"{path}: {'; '.join(map(_worded, problems[:MAX_PROBLEMS]))}") from None


def _changed(base: Any, changes: Any, key: str) -> Any:
    """A table changes only the keys that it gives, and a list's items by their numbers from 1."""
    if not isinstance(changes, dict) or "type" in changes:
        return changes
    if isinstance(base, list):
        items = {str(number): item for number, item in enumerate(base, 1)}
        for number in changes.keys() - items.keys():
            raise ValueError(f"{key}.{number}: the items of this list are numbered 1 to {len(base)}")
        return list(_changed(items, changes, key).values())
    table = {"type": base} if isinstance(base, str) else dict(base) if isinstance(base, dict) else {}
    for length, other in permutations(["epochs", "steps"]):
        if length in changes:
            table.pop(other, None)
    return table | {name: _changed(table.get(name), own, f"{key}.{name}") for name, own in changes.items()}


def _worded(problem: ErrorDetails) -> str:
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])[1:]
    if problem["type"] == "missing":
        return f"{key} is missing"
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a known key{_suggestion(key)}"
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}".removeprefix(": ")
    if problem["type"] == "model_type":
        return f"{key} must be a table, headed [{key}]"
    if problem["type"] == "dict_type":
        return f"{key} must be tables, headed [{key}.NAME]"
    if problem["type"] == "path_type":
        return f"{key} must be a file name in quotes"
    return f"{key}: {problem['msg'].removeprefix('Input ')} (found {str(problem['input'])[:40]!r})"


def _suggestion(key: str) -> str:
    known = {name: table + name for table, settings in TABLES.items() for name in settings.model_fields}
    known["learning_rate"] = "training.optimizer.learning_rate"
    hint = ""
    if key.startswith("variants."):
        known = {name: full for name, full in known.items() if full.startswith(("model", "training"))}
        hint = ' (a variant changes model and training; a name with a dot needs quotes: [variants."0.1"])'
    close = difflib.get_close_matches(key.rpartition(".")[2].lower(), known, n=1, cutoff=0.7)
    return f" (did you mean {known[close[0]]}?)" if close else hint
