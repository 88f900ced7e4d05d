"""A small neural network. Its learning rate falls to zero on a fixed plan, which scikit-learn's cannot do with Adam."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from foretell.arrays import Floats
from foretell.tabular import derived
from foretell.tabular.lesson import Lesson, Rows, softmax
from foretell.tabular.smooth import SmoothInputs

_MOST_CELLS = 80_000_000
_MOST_EPOCHS = 100


@dataclass(frozen=True)
class Network:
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
        outputs = [_forward(_layers(flat, self.sizes), matrix, self.link)[-1] for flat in self.weights]
        return np.minimum(np.array(outputs, np.float64).mean(axis=0) * self.spread + self.centre, self.ceiling)


def learn_network(
    lesson: Lesson,
    *,
    hidden_layer_sizes: Sequence[int] | int = (128, 128),
    learning_rate: float = 0.004,
    alpha: float = 0.15,
    epochs: int | None = None,
) -> Network:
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
    trainers = [_Trainer(sizes, link, alpha, lesson.seed + copy) for copy in range(copies)]
    for index, trainer in enumerate(trainers):
        if index and lesson.late:
            del trainers[index:]
            break
        trainer.train(lesson, matrix, goals, watched, epochs, batch, learning_rate)
    curve = np.array(trainers[0].losses) * spread**2
    weights = np.array([trainer.flat for trainer in trainers])
    ceiling = 2 * float(lesson.target.max()) if link == "exp" else np.inf
    return Network(inputs, sizes, weights, link, centre, spread, ceiling, curve, trainers[0].best_epoch)


def _link(lesson: Lesson) -> tuple[str, float, float]:
    if lesson.classes:
        return "softmax", 0.0, 1.0
    if derived.is_multiplicative(lesson):
        return "exp", 0.0, float(lesson.target.mean())
    return "identity", float(lesson.target.mean()), float(lesson.target.std()) or 1.0


def _layers(flat: Floats, sizes: list[int]) -> list[tuple[Floats, Floats]]:
    """Each layer's weights and biases, as views of one array, so that Adam updates them all at once."""
    blocks = np.split(flat, np.cumsum([(before + 1) * after for before, after in pairwise(sizes)])[:-1])
    shaped = [block.reshape(-1, size) for block, size in zip(blocks, sizes[1:], strict=True)]
    return [(block[:-1], block[-1]) for block in shaped]


def _forward(layers: list[tuple[Floats, Floats]], matrix: Floats, link: str) -> list[Floats]:
    """The input, each hidden layer's values, and the output."""
    values = [matrix]
    for weights, biases in layers[:-1]:
        hidden = values[-1] @ weights
        hidden += biases
        values.append(np.maximum(hidden, 0, out=hidden))
    scores = values[-1] @ layers[-1][0] + layers[-1][1]
    return [
        *values,
        softmax(scores) if link == "softmax" else np.exp(scores.clip(-30, 12)) if link == "exp" else scores,
    ]


class _Trainer:
    """AdamW, with the learning rate rising for a tenth of the run and then falling to zero."""

    def __init__(self, sizes: list[int], link: str, decay: float, seed: int) -> None:
        self.link, self.decay, self.random = link, decay, np.random.default_rng(seed)
        count = sum((before + 1) * after for before, after in pairwise(sizes))
        self.flat, self.gradient, self.mean, self.square, self.scratch = np.zeros((5, count), np.float32)
        self.layers, self.slopes = _layers(self.flat, sizes), _layers(self.gradient, sizes)
        for weights, _ in self.layers[:-1]:
            weights[:] = self.random.normal(scale=max(len(weights), 1) ** -0.5, size=weights.shape)
        self.losses: list[float] = []
        self.best_epoch = self.steps = 0

    def train(
        self, lesson: Lesson, matrix: Floats, goals: Floats, watched: np.ndarray, epochs: int, batch: int, rate: float
    ) -> None:
        taught, checked = np.flatnonzero(~watched), (matrix[watched], goals[watched])
        batches = max(len(taught) // batch, min(4, len(taught)))
        best_loss, best, total = np.inf, self.flat, epochs * batches
        for epoch in range(1, epochs + 1):
            losses = []
            for rows in np.array_split(self.random.permutation(taught), batches):
                losses.append(self._find_gradient(matrix[rows], goals[rows]))
                self._step(rate * min((self.steps + 1) / (0.1 * total), (total - self.steps) / (0.9 * total)))
            self.losses.append(float(np.mean(losses)))
            if not watched.any():
                self.best_epoch = epoch
            elif (loss := self._loss(_forward(self.layers, checked[0], self.link)[-1], checked[1])) < best_loss:
                best_loss, best, self.best_epoch = loss, self.flat.copy(), epoch
            if lesson.late or epoch - self.best_epoch > max(0.35 * epochs, 5):
                break
        self.flat[:] = best

    def _loss(self, outputs: Floats, goals: Floats) -> float:
        if self.link == "softmax":
            return float(-np.vdot(goals, np.log(outputs + 1e-7))) / len(goals)
        return float(np.square(outputs - goals).sum()) / len(goals)

    def _find_gradient(self, matrix: Floats, goals: Floats) -> float:
        *values, outputs = _forward(self.layers, matrix, self.link)
        # Each link is paired with the loss (squared, Poisson, cross-entropy) whose gradient is this plain difference.
        error = (outputs - goals) / len(goals)
        for depth in reversed(range(len(values))):
            np.matmul(values[depth].T, error, out=self.slopes[depth][0])
            error.sum(axis=0, out=self.slopes[depth][1])
            if depth:
                error = np.dot(error, self.layers[depth][0].T)
                error *= values[depth] > 0
        return self._loss(outputs, goals)

    def _step(self, rate: float) -> None:
        self.steps += 1
        # The tiny constant keeps the averages of idle weights out of the subnormal range, where arithmetic crawls.
        self.gradient += 1e-15
        self.mean *= 0.9
        self.mean += self.gradient
        self.square *= 0.99
        self.square += np.square(self.gradient, out=self.scratch)
        np.sqrt(self.square, out=self.scratch)
        self.scratch += 1e-7
        np.divide(self.mean, self.scratch, out=self.scratch)
        self.scratch *= rate * (1 - 0.99**self.steps) ** 0.5
        self.flat *= 1 - rate * self.decay
        self.flat -= self.scratch
