"""ournet, through the calls that any user makes."""

from dataclasses import replace
from typing import Any

import numpy as np

from experiments.contenders.base import Progress, Task, Trace, Trainer, Unsupported, no_progress
from ournet import Callback, CrossEntropy, Network, Softmax


class _Reporter(Callback):
    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def on_steps_end(self, net: Network, history: Any) -> None:
        self.progress(history.steps)


class OurnetTrainer(Trainer):
    def __init__(self, task: Task, engine: Any) -> None:
        super().__init__(task)
        self.net, self.engine = task.net, engine

    def train(self, progress: Progress = no_progress) -> Trace:
        task = self.task
        history = self.net.fit(
            task.x,
            task.y,
            batch_size=task.batch_size,
            steps=task.steps,
            shuffle=task.shuffle,
            engine=self.engine,
            callbacks=[_Reporter(progress)],
            verbose=False,
        )
        self.tuning = f"{history.engine} engine"
        return Trace(history.loss, history.accuracy, history.compile_seconds)

    def get_weights(self) -> list[np.ndarray]:
        return self.net.get_weights()

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.net.predict(x, engine=self.engine)

    def train_on_batch(self, x: np.ndarray, y: np.ndarray) -> float:
        return self.net.train_on_batch(x, y, engine=self.engine)

    def fit_batch(self, x: np.ndarray, y: np.ndarray) -> object:
        return self.net.fit(x, y, batch_size=len(x), engine=self.engine, verbose=False)


class SeparateSoftmaxTrainer(OurnetTrainer):
    """The NumPy engine, passing the loss's gradient back through the softmax's Jacobian."""

    def __init__(self, task: Task) -> None:
        net = task.net
        if not (isinstance(net.layers[-1], Softmax) and isinstance(net.loss, CrossEntropy)):
            raise Unsupported("there is no softmax with cross-entropy to separate")
        separate = Network(
            net.layers,
            input_shape=net.input_shape,
            loss=replace(net.loss, fuse=False),
            optimizer=net.optimizer,
            seed=task.seed,
            dtype=net.dtype,
        )
        separate.set_weights(net.get_weights())
        super().__init__(replace(task, net=separate), engine="numpy")
