"""Keras on TensorFlow as people write it: `compile`, then `fit` on arrays, with every default."""

from typing import Any

import tensorflow as tf

from experiments.contenders.base import Task
from experiments.contenders.keras_fit import KerasFit
from ournet.data.batches import epoch_order


class KerasTrainer(KerasFit):
    tuning = "default fit"

    def fit_arguments(self) -> dict[str, Any]:
        task = self.task
        if task.shuffle:  # Keras's own shuffle cannot be given an order
            return {"x": shuffled_batches(task), "steps_per_epoch": task.steps}
        return {"x": task.x, "y": task.y, "batch_size": task.batch_size, "epochs": task.epoch_count}


def shuffled_batches(task: Task) -> tf.data.Dataset:
    """The pipeline that `fit` builds for arrays (gather, then prefetch), in the task's order."""
    x, y = tf.constant(task.x), tf.constant(task.y)
    rows, size = len(task.x), task.batch_size

    def epoch(number: tf.Tensor) -> tf.data.Dataset:
        order = tf.numpy_function(lambda number: epoch_order(task.seed, number, rows), [number], tf.int64)
        return cut_into_batches((tf.ensure_shape(order, [rows]),), size)

    orders = tf.data.Dataset.range(task.epoch_count).flat_map(epoch).take(task.steps)
    return orders.map(lambda order: (tf.gather(x, order), tf.gather(y, order))).prefetch(tf.data.AUTOTUNE)


def cut_into_batches(arrays: tuple[Any, ...], size: int) -> tf.data.Dataset:
    """Cut whole batches out at once, where `batch` would collect them row by row."""
    rows = arrays[0].shape[0]
    whole = rows - rows % size
    stacked = tuple(tf.reshape(array[:whole], (-1, size, *array.shape[1:])) for array in arrays)
    batches = tf.data.Dataset.from_tensor_slices(stacked)
    if whole < rows:
        batches = batches.concatenate(tf.data.Dataset.from_tensors(tuple(array[whole:] for array in arrays)))
    return batches
