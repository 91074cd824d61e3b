"""scikit-learn's MLP, set to do Keras's arithmetic."""

from typing import Any

import numpy as np
import sklearn
from sklearn.neural_network import MLPClassifier, MLPRegressor

from experiments.contenders.base import Predict, Progress, Task, Trace, Trainer, Unsupported, no_progress
from experiments.contenders.parts import classifies, has_schedule, kind, take_apart

ACTIVATIONS = {"ReLU": "relu", "Sigmoid": "logistic", "Tanh": "tanh"}
LOSSES = ("MeanSquaredError", "CrossEntropy", "BinaryCrossEntropy")


class _Observed:
    """scikit-learn has no public way to set the first weights or to see a batch's loss."""

    first_weights: list[list[np.ndarray]]
    batch_losses: list[float]

    def _init_coef(self, fan_in: int, fan_out: int, dtype: Any) -> list[np.ndarray]:
        return self.first_weights.pop(0)

    def _backprop(self, *arguments: Any) -> Any:
        result = super()._backprop(*arguments)  # type: ignore[misc]
        self.batch_losses.append(result[0])
        return result


class _Classifier(_Observed, MLPClassifier):
    pass


class _Regressor(_Observed, MLPRegressor):
    pass


class SklearnTrainer(Trainer):
    tuning = "partial_fit per epoch, assume_finite"

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        net, outputs = task.net, task.y.shape[-1]
        parts = take_apart(net, ("Dense", *ACTIVATIONS), LOSSES)
        activation = _hidden_activation([node.layer for node in parts.layers])
        if task.x.ndim > 2 or not task.is_one_hot:
            raise Unsupported("sequences, and classes that are ignored")
        if len(parts.trained) < len(parts.owners) or net.optimizer.weight_decay:
            raise Unsupported("frozen layers, and decoupled weight decay")
        if has_schedule(net):
            raise Unsupported(f"the schedule {kind(net.optimizer.learning_rate)}")
        if classifies(net):
            if (kind(net.loss) == "CrossEntropy" and outputs < 3) or not parts.output:
                raise Unsupported("its output is one sigmoid for two classes, and a softmax for more")
            if kind(net.loss) == "BinaryCrossEntropy" and outputs > 1:
                raise Unsupported("a mean over several sigmoid outputs")
            self.y = task.y.argmax(axis=1) if outputs > 1 else task.y[:, 0].astype(int)
            self.fit_options = {"classes": np.arange(max(outputs, 2))}
        else:
            self.y = task.y if outputs > 1 else task.y[:, 0]
            self.fit_options = {}

        # Its squared error is halved, and its gradient is summed over the outputs.
        self.loss_scale, gradient_scale = (1.0, 1.0) if classifies(net) else (2.0, 2 / outputs)
        arrays = net.get_weights()
        weights = [arrays[node.at] for node in parts.layers[::2]]
        self.model = (_Classifier if classifies(net) else _Regressor)(
            hidden_layer_sizes=[len(bias) for _, bias in weights[:-1]],
            activation=activation,
            alpha=0.0,
            shuffle=False,
            **_solver(net.optimizer, gradient_scale),
        )
        self.model.first_weights = weights

    def train(self, progress: Progress = no_progress) -> Trace:
        losses = self.model.batch_losses = []
        with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            for rows in self.task.epochs():
                x, y = self.task.x[rows], self.y[rows]
                self.model.batch_size = min(self.task.batch_size, len(x))
                self.model.partial_fit(x, y, **self.fit_options)
                progress(len(losses))
        return Trace(self.loss_scale * np.array(losses))

    def get_weights(self) -> list[np.ndarray]:
        layers = zip(self.model.coefs_, self.model.intercepts_, strict=True)
        return [weight.copy() for layer in layers for weight in layer]

    def ways_to_predict(self) -> dict[str, Predict]:
        self.train()  # it predicts only once fitted
        return super().ways_to_predict()

    def predict(self, x: np.ndarray) -> np.ndarray:
        with sklearn.config_context(assume_finite=True):
            output = self.model.predict_proba(x) if self.fit_options else self.model.predict(x)
        return output.reshape(len(x), -1)[:, -self.task.y.shape[1] :]


def _hidden_activation(layers: list[Any]) -> str:
    dense, between = layers[::2], {kind(layer) for layer in layers[1::2]}
    if len(layers) % 2 == 0 or "Dense" in between or any(kind(layer) != "Dense" for layer in dense):
        raise Unsupported("it needs an activation after each hidden layer, and none after the last")
    if len(between) > 1:
        raise Unsupported(f"its hidden layers share one activation, not {' and '.join(sorted(between))}")
    if not all(layer.use_bias for layer in dense):
        raise Unsupported("a layer without a bias")
    return ACTIVATIONS[between.pop()] if between else "identity"


def _solver(optimizer: Any, gradient_scale: float) -> dict[str, Any]:
    """Settings that act as if its gradients were multiplied by `gradient_scale`."""
    if kind(optimizer) != "SGD":
        return {
            "solver": "adam",
            "learning_rate_init": optimizer.learning_rate,
            "beta_1": optimizer.beta_1,
            "beta_2": optimizer.beta_2,
            "epsilon": optimizer.epsilon / gradient_scale,
        }
    return {
        "solver": "sgd",
        "learning_rate_init": optimizer.learning_rate * gradient_scale,
        "momentum": optimizer.momentum,
        "nesterovs_momentum": optimizer.nesterov and optimizer.momentum > 0,
    }
