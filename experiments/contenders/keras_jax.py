"""Keras on JAX, with many steps per execution wherever stacking their batches is cheap."""

from typing import Any

from experiments.contenders.base import Task, even_share
from experiments.contenders.keras_fit import KerasFit
from experiments.contenders.parts import convolves, uses

MOST_STEPS_PER_EXECUTION = 500
MOST_STACKED_BYTES = 2**22


class KerasJaxTrainer(KerasFit):
    def __init__(self, task: Task) -> None:
        most = min(
            MOST_STEPS_PER_EXECUTION, task.steps // 10, MOST_STACKED_BYTES // task.x[: task.batch_size].nbytes
        )
        if len(task.x) % task.batch_size:  # a group that holds the short batch runs step by step
            most = min(most, task.steps_per_epoch // 8)
        if convolves(task.net) or uses(
            task.net, "Conv1D"
        ):  # XLA's convolutions are much slower inside a loop
            most = 1
        per_execution = even_share(task.steps, most) if most >= 4 else 1
        super().__init__(task, per_execution, logits=True)
        self.tuning = f"steps_per_execution={per_execution}"

    def fit_arguments(self) -> dict[str, Any]:
        task = self.task
        used = task.steps * task.batch_size
        # Keras cuts up arrays faster than it drains a generator, but it ends an execution with each epoch.
        if not task.shuffle and (
            task.epoch_count == 1 or self.per_execution == 1 < task.steps_per_epoch // 8
        ):
            return {
                "x": task.x[:used],
                "y": task.y[:used],
                "batch_size": task.batch_size,
                "epochs": task.epoch_count,
            }
        return {"x": ((task.x[rows], task.y[rows]) for rows in task.batches()), "steps_per_epoch": task.steps}
