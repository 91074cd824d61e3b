"""Eager PyTorch on tensors in memory, with its fused optimizers and no data loader."""

import math
from typing import Any

import numpy as np
import torch
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from experiments.contenders import torch_model
from experiments.contenders.base import Progress, Task, Trace, Trainer, Unsupported, no_progress
from experiments.contenders.forward import BLOCKS
from experiments.contenders.parts import has_schedule, kind, take_apart


class TorchTrainer(Trainer):
    tuning = "eager, fused optimizer, channels last"

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.parts = take_apart(task.net, [*torch_model.Pass.layers, *BLOCKS], torch_model.LOSSES)
        if has_schedule(task.net) and vars(task.net.optimizer).get("momentum"):
            raise Unsupported("momentum with a schedule, where PyTorch's rule is not Keras's")
        torch.manual_seed(task.seed)
        torch.set_flush_denormal(True)

        self.weights = list(map(torch_model.to_torch, self.parts.owners, task.net.get_weights()))
        self.trained = [self.weights[at].requires_grad_() for at in self.parts.trained]
        self.means, self.squares = ([torch.zeros_like(weight) for weight in self.trained] for _ in range(2))
        self.counters = [torch.zeros(()) for _ in self.trained]
        self.steps_taken = 0
        self.x, self.y = torch.from_numpy(task.x), torch.from_numpy(task.y)
        if kind(task.net.loss) == "CrossEntropy":
            self.y = torch.from_numpy(task.y.argmax(axis=-1)) if task.is_one_hot else self.y.long()

    def train(self, progress: Progress = no_progress) -> Trace:
        loss = self.task.net.loss
        loss_of, correct = torch_model.LOSSES[kind(loss)], torch_model.CORRECT.get(kind(loss))
        losses, accuracies = np.empty(self.task.steps), np.empty(self.task.steps)
        rates = self.task.net.optimizer.rates(self.steps_taken + np.arange(self.task.steps)).tolist()
        for step, rows in enumerate(self.task.batches()):
            if isinstance(rows, slice):
                x, y = self.x[rows], self.y[rows]
            else:
                x, y = (array.index_select(0, torch.from_numpy(rows)) for array in (self.x, self.y))
            run = torch_model.Pass(self.weights, training=True)
            output, y = torch_model.counted_rows(loss, run.through(self.parts.layers, x), y, run.mask)
            value = loss_of(loss, output, y)
            gradients = torch.autograd.grad(value, self.trained)
            with torch.no_grad():
                self._update(list(gradients), rates[step])
            losses[step] = value.item()
            if correct:
                accuracies[step] = correct(output.detach().numpy(), y.numpy()).mean()
            progress(step + 1)
        return Trace(losses, accuracies if correct else None)

    def get_weights(self) -> list[np.ndarray]:
        return list(map(torch_model.from_torch, self.parts.owners, self.weights))

    def predict(self, x: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            whole = self.parts.layers + self.parts.output
            return torch_model.Pass(self.weights).through(whole, torch.from_numpy(x)).numpy()

    def _update(self, gradients: list[Any], rate: float) -> None:
        """The functions behind `torch.optim`'s classes, which spare their bookkeeping."""
        optimizer: Any = self.task.net.optimizer
        self.steps_taken += 1
        # A fused update pairs elements by address, so a gradient needs its weight's layout.
        gradients = [
            gradient if gradient.stride() == weight.stride() else torch.empty_like(weight).copy_(gradient)
            for gradient, weight in zip(gradients, self.trained, strict=True)
        ]
        common = {"lr": rate, "weight_decay": optimizer.weight_decay or 0.0, "maximize": False, "fused": True}
        if kind(optimizer) != "SGD":
            # Keras adds epsilon before correcting the bias, and PyTorch after.
            epsilon = optimizer.epsilon / math.sqrt(1 - optimizer.beta_2**self.steps_taken)
            state: Any = self.means, self.squares, [], self.counters
            own = {"beta1": optimizer.beta_1, "beta2": optimizer.beta_2, "decoupled_weight_decay": True}
            adam(self.trained, gradients, *state, amsgrad=False, eps=epsilon, **own, **common)
        else:
            momentum = {"momentum": optimizer.momentum, "nesterov": optimizer.nesterov, "dampening": 0.0}
            sgd(self.trained, gradients, self.means if optimizer.momentum else [], **momentum, **common)
