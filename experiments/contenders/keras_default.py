"""Keras on TensorFlow as people write it: `compile`, then `fit` on arrays, with every default."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from experiments.contenders.base import Task
from experiments.contenders.keras_fit import KerasFit


class KerasTrainer(KerasFit):
    tuning = "default fit"

    def fit_arguments(self) -> dict[str, Any]:
        task = self.task
        if task.shuffle:  # Keras's own shuffle cannot be given an order
            return {"x": shuffled_batches(task), "steps_per_epoch": task.steps}
        epochs = -(-task.steps // task.steps_per_epoch)
        return {"x": task.x, "y": task.y, "batch_size": task.batch_size, "epochs": epochs}


def shuffled_batches(task: Task) -> tf.data.Dataset:
    """The pipeline that `fit` builds for arrays (gather, then prefetch), in the task's order."""
    x, y = tf.constant(task.x), tf.constant(task.y)
    orders = tf.data.Dataset.from_generator(task.epochs, output_signature=tf.TensorSpec([None], tf.int64))
    even = len(task.x) % task.batch_size == 0  # then the graph may count on the batch size

    def split(order: tf.Tensor) -> tf.data.Dataset:
        if even:
            return tf.data.Dataset.from_tensor_slices(tf.reshape(order, (-1, task.batch_size)))
        return tf.data.Dataset.from_tensors(order).rebatch(task.batch_size)

    batches = orders.flat_map(split).map(lambda rows: (tf.gather(x, rows), tf.gather(y, rows)))
    return batches.prefetch(tf.data.AUTOTUNE)
