"""Keras on TensorFlow at its fastest: many steps per execution, cached batches, and XLA where it pays."""

from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from experiments.contenders.base import Task, even_share
from experiments.contenders.keras_default import cut_into_batches, shuffled_batches
from experiments.contenders.keras_fit import KerasFit
from experiments.contenders.parts import RECURRENT, convolves, multiplications, uses

MOST_STEPS_PER_EXECUTION = 500
SMALL_STEP = 2 * 10**7  # multiplications per batch, below which XLA's fusion beats oneDNN's kernels


class TunedTrainer(KerasFit):
    def __init__(self, task: Task) -> None:
        is_small = multiplications(task.net, task.batch_size) < SMALL_STEP
        xla = not convolves(task.net) and (
            is_small or uses(task.net, *RECURRENT, "MultiHeadAttention", "Conv1D")
        )
        per_execution = even_share(task.steps, min(MOST_STEPS_PER_EXECUTION, task.steps // 10))
        super().__init__(task, per_execution, logits=True, jit_compile=xla)
        self.tuning = f"steps_per_execution={per_execution}, jit_compile={xla}, tf.data"
        self.batches = shuffled_batches(task) if task.shuffle else _ordered_batches(task)

    def fit_arguments(self) -> dict[str, Any]:
        return {"x": self.batches, "steps_per_epoch": self.task.steps}

    @cached_property
    def _forward(self) -> Any:
        model = self.whole_model()
        return tf.function(lambda x: model(x, training=False), jit_compile=self.model.jit_compile)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self._forward(x).numpy()


def _ordered_batches(task: Task) -> tf.data.Dataset:
    batches = cut_into_batches((task.x, task.y), task.batch_size)
    return (batches.cache().repeat() if task.epoch_count > 1 else batches).take(task.steps)
