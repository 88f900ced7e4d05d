"""Train the network's starting weights on generated series, into the file given: models/pooled/prior.npy."""

import sys

import numpy as np
from generated_series import generate_panel

from foretell.kernels.threads import serial_blas
from foretell.models.pooled.examples import Examples
from foretell.models.pooled.neural import QuantileNetwork, TrainingPlan

STAGES, BATCH, RATE, DECAY = 120, 512, 2e-3, 0.05
PANELS, SERIES, ROWS, STEPS = 100, 50, 6000, 3


def generate_rows(random):
    parts = []
    for _ in range(PANELS):
        examples = Examples(*generate_panel(random, SERIES))
        origins, steps = examples.sample_steps(ROWS, STEPS, random)
        inputs = examples.common_features(origins, steps)
        targets, weights = examples.targets(origins, steps)
        parts.append((inputs.reshape(steps.size, -1), targets.reshape(-1, 1), weights.reshape(-1, 1)))
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def train(stages):
    """Each stage sees fresh series, so there is nothing to memorise."""
    random = np.random.default_rng(0)
    network = None
    for stage in range(stages):
        inputs, targets, weights = generate_rows(random)
        if network is None:
            network = QuantileNetwork(inputs.shape[1], 1)
            network.initialise(random)
        rate = RATE * (1 - stage / stages)
        network.train(inputs, targets, weights, TrainingPlan(len(inputs) // BATCH, BATCH, rate, DECAY), random)
    return network


if __name__ == "__main__":
    with serial_blas():
        np.save(sys.argv[1], train(STAGES).weights)
