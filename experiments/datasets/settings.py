"""The [data] table of an experiment file."""

import codecs
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from experiments.datasets.scaling import Scaling

Format = Literal["csv", "npz", "idx"]
Names = Annotated[
    list[str | int], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]
FilePath = Annotated[Path, Field(strict=False)]

FORMATS_OF_KEY = {
    **dict.fromkeys(
        ["header", "categorical", "ignore", "missing", "decimal", "thousands", "encoding"], ("csv",)
    ),
    **dict.fromkeys(["inputs", "test_inputs"], ("npz",)),
    "test_target": ("npz", "idx"),
}


class Settings(BaseModel):
    """A table of a TOML file. A misspelt key or a value of the wrong type is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class DataSettings(Settings):
    path: FilePath
    target: Annotated[Names, Field(min_length=1)]  # columns (CSV), an array (NPZ) or a file (IDX)
    format: Format | None = None
    test_path: FilePath | None = None
    test_target: str | None = None
    test_fraction: float = Field(0.2, gt=0, lt=1)
    split_seed: int = Field(0, ge=0)
    scaling: Scaling = "standard"
    scale_target: bool = False
    shape: list[Annotated[int, Field(gt=0)]] | None = Field(None, min_length=1, max_length=3)

    inputs: str = "x"
    test_inputs: str | None = None

    header: bool | Annotated[list[str], Field(min_length=2)] = True
    categorical: Names = []
    ignore: Names = []
    missing: Literal["error", "drop", "fill"] = "error"
    decimal: Literal[".", ","] | None = None
    thousands: Literal["", ".", ",", " ", "'"] = ""
    encoding: str = "utf-8-sig"

    @property
    def file_format(self) -> Format:
        name = self.path.name.lower()
        if self.format:
            return self.format
        if name.endswith((".csv", ".tsv", ".txt", ".data")):
            return "csv"
        if name.endswith(".npz"):
            return "npz"
        if "idx" in name or "ubyte" in name:
            return "idx"
        raise ValueError(
            f'{self.path.name} is not named as CSV, NPZ or IDX; if it is one, set format = "csv" or so'
        )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError(f"unknown text encoding {encoding!r}") from None
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        given, kind = self.model_fields_set, self.file_format
        for key in sorted(given & FORMATS_OF_KEY.keys()):
            if kind not in FORMATS_OF_KEY[key]:
                raise ValueError(f"{key} does not apply to {kind.upper()} data")
        if self.header and any(
            isinstance(name, int) for name in [*self.target, *self.categorical, *self.ignore]
        ):
            raise ValueError("columns go by number only with header = false; put a name in quotes")
        if kind != "csv" and len(self.target) > 1:
            raise ValueError(f"target must be one name for {kind.upper()} data")
        if kind == "idx" and bool(self.test_path) != bool(self.test_target):
            raise ValueError("test_path and test_target go together")
        if kind == "npz" and not self.test_path and bool(self.test_inputs) != bool(self.test_target):
            raise ValueError("test_inputs and test_target go together")
        if (self.test_path or self.test_target) and given & {"test_fraction", "split_seed"}:
            raise ValueError("test_fraction and split_seed do not apply when the test rows are given")
        if self.thousands == self.decimal:
            raise ValueError("thousands and decimal must differ")
        return self
