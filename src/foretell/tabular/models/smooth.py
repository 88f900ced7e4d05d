"""The models that fit smooth functions, a network and a Gaussian process, and the inputs that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foretell.arrays import Floats, Integers, blocks
from foretell.kernels.threads import map_in_threads
from foretell.lazy import importing
from foretell.learners.network import Adam, Network
from foretell.tabular.models.base import PIECE, EncodedRows, TrainingSet, choose_link, find_ratios, ratios, softmax

_MOST_CELLS = 80_000_000
_MOST_EPOCHS = 100
_FORGETTING = 0.01  # of Adam's mean square
MOST_GAUSSIAN_ROWS = 2500
_TUNING_ROWS = 500


@dataclass(frozen=True)
class SmoothInputs:
    """Common indicators; numbers and ratios with their tails pulled in; and a ramp over each slice of each number.

    One wild value or one rare category would otherwise throw a smooth function.
    """

    indicators: Integers  # columns of the standardised matrix
    numbers: Integers
    ratio_pairs: Integers
    middles: Floats  # [numbers + ratios]
    spreads: Floats
    ramp_columns: Integers  # [ramps]
    ramp_starts: Floats
    ramp_widths: Floats

    @classmethod
    def learn(cls, training: TrainingSet, slices: int = 0) -> "SmoothInputs":
        rows = training.sample(20_000).rows
        dense = rows.dense()
        is_indicator = np.array([feature.indicator for feature in rows.encoder.dense_features])
        common = (dense > 0).sum(axis=0) >= min(10, len(rows) // 20)
        numbers, pairs = np.flatnonzero(~is_indicator), find_ratios(training)
        values = np.hstack([dense[:, numbers], ratios(rows.plain, pairs)])
        middles = np.array([np.nanmedian(column) for column in values.T])
        values = np.where(np.isnan(values), middles, values)
        spreads = np.array(
            [np.ptp(np.quantile(column, [0.1, 0.9])) / 2.56 or column.std() or 1.0 for column in values.T]
        )
        knots = [np.unique(np.quantile(column, np.linspace(0, 1, slices + 1))) for column in values.T]
        ramps = [
            (index, start, width)
            for index, edges in enumerate(knots)
            for start, width in zip(edges, np.diff(edges), strict=False)
            if len(edges) > 2
        ]
        columns, starts, widths = np.array(ramps).reshape(-1, 3).T
        indicators = np.flatnonzero(is_indicator & common)
        return cls(indicators, numbers, pairs, middles, spreads, columns.astype(np.int64), starts, widths)

    @property
    def width(self) -> int:
        return len(self.indicators) + len(self.middles) + len(self.ramp_columns)

    def matrix(self, rows: EncodedRows) -> Floats:
        """[rows, width] in single precision, built in pieces so that nothing larger is ever held."""
        matrix = np.empty((len(rows), self.width), np.float32)
        for piece in blocks(len(rows), PIECE):
            plain = rows.plain[piece]
            dense = rows.encoder.standardise(plain)
            values = np.hstack([dense[:, self.numbers], ratios(plain, self.ratio_pairs)])
            values = np.where(np.isnan(values), self.middles, values)
            tamed = 2 * np.arcsinh(np.clip((values - self.middles) / (2 * self.spreads), -500, 500))
            ramps = np.clip((values[:, self.ramp_columns] - self.ramp_starts) / self.ramp_widths, 0, 1) - 0.5
            matrix[piece] = np.hstack([dense[:, self.indicators], tamed, ramps])
        return matrix


@dataclass(frozen=True)
class NeuralModel:
    """Its learning rate falls to zero on a fixed plan, which scikit-learn's network cannot do with Adam."""

    inputs: SmoothInputs
    sizes: list[int]  # of the input, each hidden layer and the output
    weights: Floats  # [networks, parameters]; their predictions are averaged
    link: str  # "identity", "exp" or "softmax"
    centre: float
    spread: float
    ceiling: float  # keeps an exponential output from running away on a wild row
    loss_curve: Floats  # [epochs] the training loss of the first network
    length: float  # the epoch at which the rows set aside were fitted best

    @cached_property
    def _networks(self) -> list[Network]:
        return [Network(self.sizes, flat) for flat in self.weights]

    def predict(self, rows: EncodedRows) -> Floats:
        matrix = self.inputs.matrix(rows)
        outputs = [_linked(network.forward(matrix)[-1], self.link) for network in self._networks]
        return np.minimum(np.array(outputs, np.float64).mean(axis=0) * self.spread + self.centre, self.ceiling)


def learn_network(
    training: TrainingSet,
    *,
    hidden_layer_sizes: Sequence[int] | int | None = None,
    learning_rate: float = 0.004,
    alpha: float = 0.15,
    epochs: int | None = None,
) -> NeuralModel:
    """`alpha` is the weight decay. Without `epochs`, training ends when the rows set aside stop improving."""
    slices = min(10, 300 // len(training.rows.encoder.features), len(training.rows) // 60)
    inputs = SmoothInputs.learn(training, slices)
    training = training.sample(_MOST_CELLS // max(inputs.width, 200))
    link, centre, spread = choose_link(training)
    matrix, goals = inputs.matrix(training.rows), ((training.outputs - centre) / spread).astype(np.float32)
    if hidden_layer_sizes is None:
        # Wider layers take twice as long, and gain nothing until there is much to learn.
        hidden_layer_sizes = [128 if len(matrix) > 100_000 or training.classes > 2 else 64] * 2
    sizes = [inputs.width, *np.atleast_1d(hidden_layer_sizes).tolist(), goals.shape[1]]
    batch = 64 if len(matrix) < 2000 else 128 if len(matrix) < 10_000 else 256
    steps = np.clip(len(matrix) / 16, 2500, 15_000)
    usual = int(np.clip(steps * batch / len(matrix), 4, _MOST_EPOCHS))
    watched = training.watched & (epochs is None and training.length is None)
    if epochs is None:
        # A run that ends at a low learning rate goes further than the same epochs of a longer run did.
        epochs = usual if training.length is None else min(usual, int(1.5 * training.length) + 2)
    copies = 1 if training.length is None or len(matrix) > 100_000 else 2 if len(matrix) > 5000 else 3
    runs = [_NetworkRun(sizes, link, training.seed + copy) for copy in range(copies)]
    plan = training, matrix, goals, watched, epochs, batch, learning_rate, alpha
    # Under a time limit, one finished network is worth more than several that were cut short.
    runs = runs[:1] if training.deadline < np.inf and len(matrix) > 5000 else runs
    map_in_threads(lambda run: run.train(*plan), runs, training.threads)
    curve = np.array(runs[0].losses) * spread**2
    weights = np.array([run.network.weights for run in runs])
    ceiling = 2 * float(training.target.max()) if link == "exp" else np.inf
    return NeuralModel(inputs, sizes, weights, link, centre, spread, ceiling, curve, runs[0].best_epoch)


def _linked(scores: Floats, link: str) -> Floats:
    return softmax(scores) if link == "softmax" else np.exp(scores.clip(-30, 12)) if link == "exp" else scores


class _NetworkRun:
    """One network's training, with the learning rate rising for a tenth of the run and then falling to zero."""

    def __init__(self, sizes: list[int], link: str, seed: int) -> None:
        self.network, self.link, self.random = Network(sizes), link, np.random.default_rng(seed)
        for weights, _ in self.network.layers[:-1]:
            weights[:] = self.random.normal(scale=max(len(weights), 1) ** -0.5, size=weights.shape)
        self.losses: list[float] = []
        self.best_epoch = 0

    def train(
        self,
        training: TrainingSet,
        matrix: Floats,
        goals: Floats,
        watched: np.ndarray,
        epochs: int,
        batch: int,
        peak_rate: float,
        decay: float,
    ) -> None:
        network, adam = self.network, Adam(self.network, _FORGETTING)
        counts = training.relative_weights[:, None].astype(np.float32)
        taught, (checked, *truth) = np.flatnonzero(~watched), (each[watched] for each in (matrix, goals, counts))
        batches = max(len(taught) // batch, min(4, len(taught)))
        best_loss, best, total = np.inf, network.weights, epochs * batches
        for epoch in range(1, epochs + 1):
            losses, parts = [], np.array_split(self.random.permutation(taught), batches)
            for done, rows in enumerate(parts, (epoch - 1) * batches):
                values, wanted, weights = network.forward(matrix[rows]), goals[rows], counts[rows]
                outputs = _linked(values[-1], self.link)
                losses.append(self._loss(outputs, wanted, weights))
                rate = peak_rate * min((done + 1) / (0.1 * total), (total - done) / (0.9 * total))
                unbiased = rate * (1 - (1 - _FORGETTING) ** (done + 1)) ** 0.5
                # Each link is paired with the loss (squared, Poisson, cross-entropy) whose gradient is this difference.
                adam.step(values, weights * (outputs - wanted) / len(rows), unbiased, rate * decay)
            self.losses.append(float(np.mean(losses)))
            if not watched.any():
                self.best_epoch = epoch
            elif (loss := self._loss(_linked(network.forward(checked)[-1], self.link), *truth)) < best_loss:
                best_loss, best, self.best_epoch = loss, network.weights.copy(), epoch
            if training.late or epoch - self.best_epoch > max(0.35 * epochs, 5):
                break
        network.weights[:] = best

    def _loss(self, outputs: Floats, goals: Floats, weights: Floats) -> float:
        if self.link == "softmax":
            return float(-np.vdot(weights * goals, np.log(outputs + 1e-7))) / len(goals)
        return float(np.vdot(weights, np.square(outputs - goals))) / len(goals)


@dataclass(frozen=True)
class GaussianProcess:
    """The strongest model on small tables with smooth effects.

    scikit-learn's holds a [rows, rows, columns] gradient while it learns each column's length; this needs [rows, rows].
    """

    inputs: SmoothInputs
    relevance: Floats  # [width] one over each input's length scale
    points: Floats  # [training rows, width], multiplied by the relevance
    weights: Floats  # [training rows]
    centre: float

    @cached_property
    def _squares(self) -> Floats:
        return np.square(self.points).sum(axis=1)

    def predict(self, rows: EncodedRows) -> Floats:
        similarity, _ = _matern(self.inputs.matrix(rows) * self.relevance, self.points, self._squares)
        return (similarity @ self.weights + self.centre)[:, None]


def learn_gaussian_process(training: TrainingSet) -> GaussianProcess:
    with importing:
        from scipy.linalg import cho_factor, cho_solve

    training = training.sample(MOST_GAUSSIAN_ROWS)
    inputs, centre = SmoothInputs.learn(training), float(np.average(training.target, weights=training.weights))
    few = training.sample(_TUNING_ROWS)
    goal = (few.target - centre) / (training.target.std() or 1.0)
    relevance, noise = _tune(inputs.matrix(few.rows), goal, few.relative_weights)
    points = inputs.matrix(training.rows) * relevance
    covariance, _ = _matern(points, points)
    covariance[np.diag_indices(len(points))] += noise / training.relative_weights.clip(max=100)
    weights = cho_solve(cho_factor(covariance.T, overwrite_a=True, check_finite=False), training.target - centre)
    return GaussianProcess(inputs, relevance, points, weights, centre)


def _matern(left: Floats, right: Floats, right_squares: Floats | None = None) -> tuple[Floats, Floats]:
    """The Matérn 3/2 similarity of each pair of rows, and the exponential factor that its gradient needs."""
    distance = (-2 * left) @ right.T
    distance += np.square(left).sum(axis=1)[:, None]
    distance += np.square(right).sum(axis=1) if right_squares is None else right_squares
    np.sqrt(np.maximum(distance, 0, out=distance), out=distance)
    decay = np.exp(-distance)
    distance += 1
    return np.multiply(distance, decay, out=distance), decay


def _tune(matrix: Floats, target: Floats, counts: Floats) -> tuple[Floats, float]:
    """The inputs' relevance and the noise that make the target most likely, under a mild prior on their logarithms."""
    with importing:
        from scipy.linalg import cho_factor, lapack
        from scipy.optimize import minimize

    count, width = matrix.shape
    prior = np.append(np.full(width, -0.5 * np.log(max(width, 1))), -2.0)

    def surprise(logs: Floats) -> tuple[float, Floats]:
        points, noise = matrix * np.exp(logs[:-1]), np.exp(logs[-1])
        covariance, decay = _matern(points, points)
        covariance[np.diag_indices(count)] += noise / counts
        factor = cho_factor(covariance.T, overwrite_a=True, check_finite=False)
        inverse = np.triu(lapack.dpotri(factor[0])[0])
        inverse += np.triu(inverse, 1).T
        weights = inverse @ target
        variance = target @ weights / count + 1e-12
        slope = inverse - np.outer(weights, weights / variance)
        pull = slope * decay
        gradient = (points * (pull @ points - points * pull.sum(axis=1)[:, None])).sum(axis=0)
        value = count * np.log(variance) / 2 + np.log(np.diag(factor[0])).sum() + np.square(logs - prior).sum() / 4
        return value, np.append(gradient, (np.diag(slope) / counts).sum() * noise / 2) + (logs - prior) / 2

    bounds = [(-8.0, 3.0)] * width + [(-12.0, 4.0)]
    logs = minimize(surprise, prior, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 12}).x
    return np.exp(logs[:-1]), float(np.exp(logs[-1]))
