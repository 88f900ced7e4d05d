"""The learners that the jobs share, each against an obvious version."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor

from foretell.kernels.adam import adam_update
from foretell.kernels.training import adam_step
from foretell.learners.forest import FlatForest
from foretell.learners.network import Adam, Network


def test_a_flat_forest_predicts_as_scikit_learn_does():
    points, new = np.random.default_rng(0).normal(size=(2, 200, 3))
    forest = RandomForestRegressor(5, random_state=0).fit(points, points[:, :2] ** 2)
    assert_allclose(FlatForest.of(forest, lambda tree: tree.value[:, :, 0]).predict(new), forest.predict(new))


@pytest.mark.parametrize("update", [adam_update, adam_step])
def test_adam_follows_its_formula_compiled_or_not(update):
    weights, anchor, slope, mean, square = np.random.default_rng(0).uniform(0.1, 1, (5, 50)).astype(np.float32)
    descent = (0.9 * mean + 0.1 * slope) / np.sqrt(0.98 * square + 0.02 * slope**2)
    expected = weights + 0.3 * (anchor - weights) - 0.1 * descent
    update(weights, anchor, slope, mean, square, *np.float32([0.1, 0.3, 0.02]))
    assert_allclose(weights, expected, atol=1e-6)


def test_the_gradient_agrees_with_finite_differences():
    random, sizes, found = np.random.default_rng(0), [3, 4, 4, 2], []
    inputs, error = (random.normal(size=(6, width)).astype(np.float32) for width in (3, 2))
    network, shifts = Network(sizes, random.normal(size=46)), random.normal(size=(2, 4)).astype(np.float32)

    def loss(weights):
        return (Network(sizes, weights).forward(inputs.astype(float), shifts)[-1] * error).sum()

    adam = Adam(network, 0.01, update=lambda weights, anchor, slope, *rest: found.append(slope))
    adam.step(network.forward(inputs, shifts), error, 0.1, 0.0)
    expected = [(loss(network.weights + step) - loss(network.weights - step)) / 2e-3 for step in np.eye(46) * 1e-3]
    assert_allclose(found[0], expected, atol=0.01)


def test_fit_does_not_load_numba():
    table = "pl.DataFrame({'a': [row % 9 for row in range(30)], 'y': [row / 7 for row in range(30)]})"
    script = f"import sys, foretell, polars as pl; foretell.fit({table}, 'y'); print('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
