"""The implementations that can run an experiment, one adapter each.

make_trainer = find("jax").load()  # imports the framework, so one process holds one contender
trainer = make_trainer(Task(net, x, y, batch_size=32, steps=1000))
trace = trainer.train()
"""

import importlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from experiments.contenders.base import Task, Trace, Trainer, Unsupported

__all__ = ["CONTENDERS", "Contender", "Task", "Trace", "Trainer", "Unsupported", "find"]

_QUIET_CPU = {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu", "TF_CPP_MIN_LOG_LEVEL": "3"}


@dataclass(frozen=True)
class Contender:
    """Where to find an adapter, and what it needs. Holding one imports no framework."""

    name: str
    adapter: str  # "module.Class" in this package
    libraries: tuple[str, ...] = ()  # the distributions that must be installed
    extra: str = ""  # the project's extra that installs them
    options: Mapping[str, Any] = field(default_factory=dict)  # keyword arguments for the class
    environment: Mapping[str, str] = field(default_factory=dict)  # set before the import

    @property
    def install_command(self) -> str:
        return f'pip install ".[{self.extra}]"' if self.extra else "pip install ."

    @property
    def is_peer(self) -> bool:
        return not self.adapter.startswith("ournet")

    def set_environment(self) -> None:
        """Keep its framework quiet and on the CPU. This must come before the import."""
        os.environ.update({**_QUIET_CPU, **self.environment})

    def load(self) -> Callable[[Task], Trainer]:
        """Import the framework into this process, and return what builds a trainer."""
        self.set_environment()
        module, _, name = self.adapter.partition(".")
        return partial(getattr(importlib.import_module(f"{__name__}.{module}"), name), **self.options)


_TENSORFLOW = {"KERAS_BACKEND": "tensorflow"}

CONTENDERS = {
    contender.name: contender
    for contender in (
        Contender("ournet", "ournet_native.CompilingTrainer", ("llvmlite",), options={"engine": "auto"}),
        Contender("numpy", "ournet_engines.OurnetTrainer", options={"engine": "numpy"}),
        Contender("numpy-separate", "ournet_engines.SeparateSoftmaxTrainer"),
        Contender("native", "ournet_native.CompilingTrainer", ("llvmlite",), options={"engine": "native"}),
        Contender("keras", "keras_default.KerasTrainer", ("keras", "tensorflow"), environment=_TENSORFLOW),
        Contender(
            "keras-tuned", "keras_tuned.TunedTrainer", ("keras", "tensorflow"), environment=_TENSORFLOW
        ),
        Contender(
            "keras-jax",
            "keras_jax.KerasJaxTrainer",
            ("keras", "jax"),
            "jax",
            environment={"KERAS_BACKEND": "jax"},
        ),
        Contender("jax", "jax_loop.JaxTrainer", ("jax",), "jax"),
        Contender("torch", "torch_loop.TorchTrainer", ("torch",), "torch"),
        Contender("sklearn", "sklearn_mlp.SklearnTrainer", ("scikit-learn",), "sklearn"),
        Contender("onnxruntime", "onnx_runtime.OnnxTrainer", ("onnx", "onnxruntime"), "onnx"),
    )
}


def find(name: str) -> Contender:
    """The contender with this name, or the user's own network if `name` is the path of a .py file."""
    if name.endswith(".py"):
        path = Path(name).expanduser().resolve()
        if not path.is_file():
            raise ValueError(f"the contender {name} is not a file")
        return Contender(path.name, "user_file.UserFileTrainer", options={"path": path})
    if name not in CONTENDERS:
        raise ValueError(f"unknown contender {name!r}: choose from {', '.join(CONTENDERS)}, or a .py file")
    return CONTENDERS[name]
