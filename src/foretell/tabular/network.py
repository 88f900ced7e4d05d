"""A small neural network. Its learning rate falls to zero on a fixed plan, which scikit-learn's cannot do with Adam."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foretell.arrays import Floats
from foretell.learners.network import Adam, Network
from foretell.tabular import derived
from foretell.tabular.lesson import Lesson, Rows, softmax
from foretell.tabular.smooth import SmoothInputs

_MOST_CELLS = 80_000_000
_MOST_EPOCHS = 100
_FORGETTING = 0.01  # of Adam's mean square


@dataclass(frozen=True)
class NeuralModel:
    inputs: SmoothInputs
    sizes: list[int]  # of the input, each hidden layer and the output
    weights: Floats  # [networks, parameters]; their predictions are averaged
    link: str  # "identity", "exp" or "softmax"
    centre: float
    spread: float
    ceiling: float  # keeps an exponential output from running away on a wild row
    loss_curve: Floats  # [epochs] the training loss of the first network
    length: float  # the epoch at which the rows set aside were fitted best

    def predict(self, rows: Rows) -> Floats:
        matrix = self.inputs.matrix(rows)
        outputs = [_linked(Network(self.sizes, flat).forward(matrix)[-1], self.link) for flat in self.weights]
        return np.minimum(np.array(outputs, np.float64).mean(axis=0) * self.spread + self.centre, self.ceiling)


def learn_network(
    lesson: Lesson,
    *,
    hidden_layer_sizes: Sequence[int] | int = (128, 128),
    learning_rate: float = 0.004,
    alpha: float = 0.15,
    epochs: int | None = None,
) -> NeuralModel:
    """`alpha` is the weight decay. Without `epochs`, training ends when the rows set aside stop improving."""
    slices = min(10, 300 // len(lesson.rows.encoder.features), len(lesson.rows) // 60)
    inputs = SmoothInputs.learn(lesson, slices)
    lesson = lesson.sample(_MOST_CELLS // max(inputs.width, 200))
    link, centre, spread = _link(lesson)
    matrix, goals = inputs.matrix(lesson.rows), ((lesson.outputs - centre) / spread).astype(np.float32)
    sizes = [inputs.width, *np.atleast_1d(hidden_layer_sizes).tolist(), goals.shape[1]]
    batch = 64 if len(matrix) < 2000 else 128 if len(matrix) < 10_000 else 256
    steps = np.clip(len(matrix) / 16, 2500, 15_000)
    usual = int(np.clip(steps * batch / len(matrix), 4, _MOST_EPOCHS))
    watched = lesson.watched & (epochs is None and lesson.length is None)
    if epochs is None:
        # A run that ends at a low learning rate goes further than the same epochs of a longer run did.
        epochs = usual if lesson.length is None else min(usual, int(1.5 * lesson.length) + 2)
    copies = 1 if lesson.length is None or len(matrix) > 100_000 else 2 if len(matrix) > 5000 else 3
    runs: list[_Run] = []
    while len(runs) < copies and not (runs and lesson.late):
        runs.append(_Run(sizes, link, lesson.seed + len(runs)))
        runs[-1].train(lesson, matrix, goals, watched, epochs, batch, learning_rate, alpha)
    curve = np.array(runs[0].losses) * spread**2
    weights = np.array([run.network.weights for run in runs])
    ceiling = 2 * float(lesson.target.max()) if link == "exp" else np.inf
    return NeuralModel(inputs, sizes, weights, link, centre, spread, ceiling, curve, runs[0].best_epoch)


def _link(lesson: Lesson) -> tuple[str, float, float]:
    if lesson.classes:
        return "softmax", 0.0, 1.0
    if derived.is_multiplicative(lesson):
        return "exp", 0.0, float(lesson.target.mean())
    return "identity", float(lesson.target.mean()), float(lesson.target.std()) or 1.0


def _linked(scores: Floats, link: str) -> Floats:
    return softmax(scores) if link == "softmax" else np.exp(scores.clip(-30, 12)) if link == "exp" else scores


class _Run:
    """One network's training, with the learning rate rising for a tenth of the run and then falling to zero."""

    def __init__(self, sizes: list[int], link: str, seed: int) -> None:
        self.network, self.link, self.random = Network(sizes), link, np.random.default_rng(seed)
        for weights, _ in self.network.layers[:-1]:
            weights[:] = self.random.normal(scale=max(len(weights), 1) ** -0.5, size=weights.shape)
        self.losses: list[float] = []
        self.best_epoch = 0

    def train(
        self,
        lesson: Lesson,
        matrix: Floats,
        goals: Floats,
        watched: np.ndarray,
        epochs: int,
        batch: int,
        peak_rate: float,
        decay: float,
    ) -> None:
        network, adam = self.network, Adam(self.network, _FORGETTING)
        taught, checked = np.flatnonzero(~watched), (matrix[watched], goals[watched])
        batches = max(len(taught) // batch, min(4, len(taught)))
        best_loss, best, total = np.inf, network.weights, epochs * batches
        for epoch in range(1, epochs + 1):
            losses, parts = [], np.array_split(self.random.permutation(taught), batches)
            for done, rows in enumerate(parts, (epoch - 1) * batches):
                values, wanted = network.forward(matrix[rows]), goals[rows]
                outputs = _linked(values[-1], self.link)
                losses.append(self._loss(outputs, wanted))
                rate = peak_rate * min((done + 1) / (0.1 * total), (total - done) / (0.9 * total))
                unbiased = rate * (1 - (1 - _FORGETTING) ** (done + 1)) ** 0.5
                # Each link is paired with the loss (squared, Poisson, cross-entropy) whose gradient is this difference.
                adam.step(values, (outputs - wanted) / len(rows), unbiased, rate * decay)
            self.losses.append(float(np.mean(losses)))
            if not watched.any():
                self.best_epoch = epoch
            elif (loss := self._loss(_linked(network.forward(checked[0])[-1], self.link), checked[1])) < best_loss:
                best_loss, best, self.best_epoch = loss, network.weights.copy(), epoch
            if lesson.late or epoch - self.best_epoch > max(0.35 * epochs, 5):
                break
        network.weights[:] = best

    def _loss(self, outputs: Floats, goals: Floats) -> float:
        if self.link == "softmax":
            return float(-np.vdot(goals, np.log(outputs + 1e-7))) / len(goals)
        return float(np.square(outputs - goals).sum()) / len(goals)
