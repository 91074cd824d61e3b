"""Update rules, with Keras's arithmetic. Equation numbers are those of Stepanovsky (2021).

w is a parameter, g = ∂L/∂w its gradient, and γ the learning rate.
An optimizer holds only settings. What it remembers about a parameter, its slots, is passed in and returned.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ournet.checks.settings import Settings, flag, number, positive
from ournet.clipping import clip_by_norm, unit_columns
from ournet.schedules import Schedule
from ournet.support.arrays import Array, Arrays


def flush(slot: Array) -> Array:
    """Zero a vanishing average. It would otherwise stick at a denormal, on which CPUs are slow."""
    return slot * (np.abs(slot) > 1e-30)


@dataclass(frozen=True)
class _Rate(Settings):
    learning_rate: float | Schedule = 0.001


@dataclass(frozen=True, kw_only=True)
class Optimizer(_Rate):
    """What all rules share: the learning rate, clipping and weight decay. Subclasses supply `update`."""

    weight_decay: float | None = None
    clipvalue: float | None = None
    clipnorm: float | None = None
    global_clipnorm: float | None = None
    normalize_columns: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.learning_rate, Schedule):
            self.check("learning_rate", number)
        if self.weight_decay is not None:
            self.check("weight_decay", number)
        self.check("normalize_columns", flag)
        clips = [
            name for name in ("clipvalue", "clipnorm", "global_clipnorm") if getattr(self, name) is not None
        ]
        if len(clips) > 1:
            raise ValueError(f"choose one kind of clipping, not {' and '.join(clips)}")
        for name in clips:
            self.check(name, positive)

    def init(self, param: Array) -> Arrays:
        """The slots of a parameter before the first step."""
        return ()

    def update(self, param: Array, gradient: Array, slots: Arrays, rate: float) -> tuple[Array, Arrays]:
        """The parameter and its slots after one step."""
        raise NotImplementedError

    def rates(self, steps: Array) -> Array:
        """The learning rate of each of `steps`."""
        rate = self.learning_rate
        return rate(steps) if isinstance(rate, Schedule) else np.full(len(steps), rate)

    def corrections(self, steps: Array) -> Array:
        """A factor on the rate that `update` gets. Weight decay does not see it."""
        return np.ones(len(steps))

    def clip(self, gradients: list[Array]) -> list[Array]:
        if self.normalize_columns:
            gradients = [unit_columns(gradient) for gradient in gradients]
        if self.clipvalue:
            return [np.clip(gradient, -self.clipvalue, self.clipvalue) for gradient in gradients]
        if self.clipnorm:
            return [clip_by_norm([gradient], self.clipnorm)[0] for gradient in gradients]
        if self.global_clipnorm:
            return clip_by_norm(gradients, self.global_clipnorm)
        return gradients

    def apply(
        self,
        params: Sequence[Array],
        gradients: list[Array],
        slots: Sequence[Arrays],
        rate: float,
        corrected_rate: float,
    ) -> list[tuple[Array, Arrays]]:
        """Clip, decay and update, in Keras's order."""
        if self.weight_decay:
            params = [param - param * (self.weight_decay * rate) for param in params]
        return [
            self.update(param, gradient, its_slots, corrected_rate)
            for param, gradient, its_slots in zip(params, self.clip(gradients), slots, strict=True)
        ]


@dataclass(frozen=True)
class SGD(Optimizer):
    """Gradient descent, w ← w − γg (Eq. 6).

    With momentum μ: v ← μv − γg, then w ← w + v. Nesterov's looks one step ahead: w ← w + μv − γg.
    """

    learning_rate: float | Schedule = 0.01
    momentum: float = 0.0
    nesterov: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("momentum", number, 0, np.nextafter(1, 2))
        self.check("nesterov", flag)

    def init(self, param: Array) -> Arrays:
        return (np.zeros_like(param),) if self.momentum else ()

    def update(self, param: Array, gradient: Array, slots: Arrays, rate: float) -> tuple[Array, Arrays]:
        descent = rate * gradient
        if not self.momentum:
            return param - descent, ()
        velocity = flush(self.momentum * slots[0] - descent)
        change = self.momentum * velocity - descent if self.nesterov else velocity
        return param + change, (velocity,)


@dataclass(frozen=True)
class Adagrad(Optimizer):
    """Each weight's step shrinks with the sum of its squared gradients.

    s ← s + g², then w ← w − γg / √(s + ε).
    """

    initial_accumulator_value: float = 0.1
    epsilon: float = 1e-7

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("initial_accumulator_value", number)
        self.check("epsilon", positive)

    def init(self, param: Array) -> Arrays:
        return (np.full_like(param, self.initial_accumulator_value),)

    def update(self, param: Array, gradient: Array, slots: Arrays, rate: float) -> tuple[Array, Arrays]:
        squares = slots[0] + np.square(gradient)
        return param - rate * gradient / np.sqrt(squares + self.epsilon), (squares,)


@dataclass(frozen=True)
class RMSprop(Optimizer):
    """Each weight's step shrinks with a moving average of its squared gradients.

    s ← ρs + (1 − ρ)g², then w ← w − d, for d = γg / √(s + ε).
    With momentum μ, v ← μv + d takes d's place. `centered` uses s − m², for m ← ρm + (1 − ρ)g.
    """

    rho: float = 0.9
    momentum: float = 0.0
    epsilon: float = 1e-7
    centered: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("rho", number, 0, 1)
        self.check("momentum", number, 0, 1)
        self.check("epsilon", positive)
        self.check("centered", flag)

    def init(self, param: Array) -> Arrays:
        """The mean square; then the velocity and the mean, each only if it is used."""
        return tuple(np.zeros_like(param) for _ in range(1 + bool(self.momentum) + self.centered))

    def update(self, param: Array, gradient: Array, slots: Arrays, rate: float) -> tuple[Array, Arrays]:
        new = list(slots)
        spread = new[0] = flush(self.rho * slots[0] + (1 - self.rho) * np.square(gradient))
        if self.centered:
            new[-1] = flush(self.rho * slots[-1] + (1 - self.rho) * gradient)
            # Rounding can take a variance below zero.
            spread = np.maximum(spread - np.square(new[-1]), 0)
        descent = rate * gradient / np.sqrt(spread + self.epsilon)
        if self.momentum:
            descent = new[1] = flush(self.momentum * slots[1] + descent)
        return param - descent, tuple(new)


@dataclass(frozen=True)
class Adam(Optimizer):
    """Steps along the mean gradient, divided by its root mean square.

    m ← β₁m + (1 − β₁)g and s ← β₂s + (1 − β₂)g². Then, at step t = 1, 2, ...:
    w ← w − γ √(1 − β₂ᵗ) / (1 − β₁ᵗ) · m / (√s + ε).
    """

    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-7

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("beta_1", number, 0, 1)
        self.check("beta_2", number, 0, 1)
        self.check("epsilon", positive)

    def init(self, param: Array) -> Arrays:
        return np.zeros_like(param), np.zeros_like(param)

    def corrections(self, steps: Array) -> Array:
        """Both averages start at zero, so they are too small at first."""
        return np.sqrt(1 - self.beta_2 ** (steps + 1)) / (1 - self.beta_1 ** (steps + 1))

    def update(self, param: Array, gradient: Array, slots: Arrays, rate: float) -> tuple[Array, Arrays]:
        mean, mean_square = slots
        mean = flush(mean + (1 - self.beta_1) * (gradient - mean))
        mean_square = flush(mean_square + (1 - self.beta_2) * (np.square(gradient) - mean_square))
        return param - rate * mean / (np.sqrt(mean_square) + self.epsilon), (mean, mean_square)


@dataclass(frozen=True, kw_only=True)
class AdamW(Adam):
    """Adam, with weight decay λ on by default: w ← w − γλw before each update."""

    weight_decay: float | None = 0.004
