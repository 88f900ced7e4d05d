"""The pretrained network: its arithmetic in NumPy, the weights that ship, and their tuning on a user's series."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from statistics import NormalDist
from typing import Self

import numpy as np

from foretell.arrays import Flags, Floats, Integers, blocks
from foretell.kernels import examples as layout
from foretell.kernels.training import adam_step
from foretell.learners.network import Adam, Network
from foretell.models.base import LEVELS, State, Stop

GATE = 0.25  # of a gate's output, so that gates learn at the pace of the offsets
SOFT_LIMIT = 6.0  # that inputs approach
_BLOCK = 1024  # rows whose hidden layers stay in the processor's cache


def feature_columns(chains: Flags) -> tuple[Integers, Integers]:
    """Where the origins' and the steps' features stand among those of a calendar that has every chain."""
    sizes = (layout.ORIGIN_COMMON, layout.ORIGIN_BLOCK), (layout.STEP_COMMON, layout.STEP_BLOCK)
    origin, step = (np.flatnonzero(np.append(np.ones(common), np.repeat(chains, block))) for common, block in sizes)
    return origin, step


def softened(inputs: Floats) -> Floats:
    limits = np.abs(inputs)
    limits *= np.float32(1 / SOFT_LIMIT)
    limits += 1
    return np.divide(inputs, limits, out=limits)


@dataclass(frozen=True, eq=False)
class Lessons:
    context: Floats  # [origins, features]
    features: Floats  # [origins, steps, features]
    outcomes: Floats  # [3, origins, steps]; targets, floors and weights


@dataclass(frozen=True)
class TuningPlan:
    rounds: int
    batch: int  # origins
    rate: float
    decay: float  # of the weights towards their anchor, per unit of rate
    must_stop: Stop = lambda: False


@dataclass(frozen=True, eq=False)
class ForecastNetwork:
    """The encoder reads an origin once, and shifts the first layer of the decoder, which reads each step.

    The decoder gives an offset for each of LEVELS, then a gate for each feature. The gated features add up to a
    correction that all quantiles share, so that following a season or a trend exactly takes only a constant gate.
    """

    encoder: Network
    decoder: Network

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(*(Network(state[f"{part}_sizes"].tolist(), state[part]) for part in ("encoder", "decoder")))

    @classmethod
    def untrained(cls, encoder_sizes: Sequence[int], decoder_sizes: Sequence[int], seed: int) -> Self:
        """It forecasts the reference, with normal errors."""
        random, encoder, decoder = np.random.default_rng(seed), Network(encoder_sizes), Network(decoder_sizes)
        for weights, _ in (*encoder.layers, *decoder.layers[:-1]):
            weights[:] = random.standard_normal(weights.shape) * 0.6 / np.sqrt(len(weights))
        decoder.layers[-1][1][: len(LEVELS)] = [NormalDist().inv_cdf(level) for level in LEVELS]
        return cls(encoder, decoder)

    def state(self) -> State:
        """Half precision loses nothing that a forecast shows."""
        parts = {"encoder": self.encoder, "decoder": self.decoder}
        sizes = {f"{name}_sizes": np.array(part.sizes, dtype=np.int64) for name, part in parts.items()}
        return sizes | {name: part.weights.astype(np.float16) for name, part in parts.items()}

    def narrowed(self, chains: Flags, extra: int = 0) -> "ForecastNetwork":
        """The same function of the features that these chains have, and of `extra` more, which it ignores."""
        origin, step = feature_columns(chains)
        outputs = np.append(np.arange(len(LEVELS)), len(LEVELS) + step)
        return ForecastNetwork(
            _part(self.encoder, origin, np.arange(self.encoder.sizes[-1]), 0), _part(self.decoder, step, outputs, extra)
        )

    def _encode(self, context: Floats) -> Floats:
        return self.encoder.forward(softened(context))[-1]

    def _decode(self, shifts: Floats, features: Floats) -> tuple[list[Floats], Floats]:
        """The decoder's layers, and the quantiles [origins * steps, LEVELS]."""
        rows = features.reshape(-1, features.shape[2])
        layers = self.decoder.forward(softened(rows), shifts)
        offsets, gates = layers[-1][:, : len(LEVELS)], layers[-1][:, len(LEVELS) :]
        return layers, offsets + GATE * np.einsum("rf,rf->r", gates, rows)[:, None]

    def predict(self, context: Floats, features: Floats) -> Floats:
        """[origins, steps, LEVELS], in order."""
        shifts, size = self._encode(context), max(_BLOCK // features.shape[1], 1)
        parts = [self._decode(shifts[block], features[block])[1] for block in blocks(len(shifts), size)]
        return np.sort(np.concatenate(parts), axis=1).reshape(*features.shape[:2], len(LEVELS))

    def tune(self, lessons: Lessons, plan: TuningPlan, anchor: "ForecastNetwork", random: np.random.Generator) -> None:
        """Descend the quantile loss in place, while the weights decay towards `anchor`'s.

        Only the decoder learns: tuning the encoder too takes longer and gains next to nothing.
        """
        adam, shifts = Adam(self.decoder, 0.02, anchor.decoder.weights, adam_step), self._encode(lessons.context)
        levels = LEVELS.astype(np.float32)
        for done in range(plan.rounds):
            if plan.must_stop():
                break
            chosen = random.integers(len(shifts), size=plan.batch)
            features = lessons.features[chosen]
            layers, quantiles = self._decode(shifts[chosen], features)
            targets, floors, weights = lessons.outcomes[:, chosen].reshape(3, -1, 1)
            above, errors = quantiles > targets, layers[-1]
            # Forecasts are raised to the floor, so a quantile below it is right where the value is on it.
            errors[:, : len(LEVELS)] = slopes = (above - levels) * (above | (targets > floors + 1e-4)) * weights
            errors[:, len(LEVELS) :] = features.reshape(len(errors), -1) * (GATE * slopes.sum(axis=1, keepdims=True))
            rate = plan.rate * min((done + 1) / (0.05 * plan.rounds + 10), 1 - done / plan.rounds)
            adam.step(layers, errors, rate, rate * plan.decay)


def _part(network: Network, inputs: Integers, outputs: Integers, extra: int) -> Network:
    """With only these inputs and outputs, and then `extra` of each whose weights are 0."""
    part = Network([len(inputs) + extra, *network.sizes[1:-1], len(outputs) + extra])
    for depth, (weights, biases) in enumerate(network.layers):
        weights = weights if depth else weights[inputs]
        if depth == len(network.layers) - 1:
            weights, biases = weights[:, outputs], biases[outputs]
        part.layers[depth][0][: len(weights), : len(biases)], part.layers[depth][1][: len(biases)] = weights, biases
    return part


@cache
def shipped() -> ForecastNetwork:
    """Trained on generated series alone, by tools/pretraining."""
    with (
        resources.files("foretell.models.pooled").joinpath("pretrained.npz").open("rb") as file,
        np.load(file) as state,
    ):
        return ForecastNetwork.from_state(dict(state))
