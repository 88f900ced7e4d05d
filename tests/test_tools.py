"""The commands that make the files which ship: the network's weights, and the prior weights of the models."""

import json
from datetime import date
from importlib import resources

import numpy as np
import polars as pl
import pytest
from made_series import panel_of, sales
from numpy.testing import assert_allclose

from foretell.forecasting.learning.presets import CIRCUMSTANCES, MEMBERS
from foretell.models.base import LEVELS
from foretell.models.pooled.examples import Examples
from foretell.models.pooled.pretrained import ForecastNetwork, shipped
from tools import priors
from tools.pretraining.panels import generate_panel


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="pretraining needs the extra `training`")


def test_generated_panels_give_finite_examples_of_every_kind():
    random, seen = np.random.default_rng(0), set()
    for _ in range(60):
        panel, horizon = generate_panel(random)
        examples = Examples(panel, horizon)
        origins = examples.sample(100, 4, random)
        assert all(np.isfinite(part).all() for part in (origins.context, origins.features, *examples.targets(origins)))
        facts = {"drivers": panel.drivers, "gaps": np.isnan(panel.values).any(), "sparse": examples.traits.sparse.any()}
        seen |= {panel.calendar.unit, *(name for name, holds in facts.items() if holds)}
    assert seen >= {"year", "month", "week", "day", "hour", "minute", "drivers", "gaps", "sparse"}


def test_the_network_is_the_same_in_numpy_and_in_pytorch(torch):
    from tools.pretraining.training import WIDTHS, TorchNetwork

    torch.manual_seed(0)
    network = TorchNetwork()
    torch.nn.init.normal_(network.decoder[-1].weight, std=0.3)
    context, features = 3 * torch.randn(9, WIDTHS[0]), 3 * torch.randn(9, 5, WIDTHS[1])
    expected = np.sort(network(context, features).detach().numpy())
    assert expected.std(axis=(0, 1)).min() > 0.5
    assert_allclose(network.exported().predict(context.numpy(), features.numpy()), expected, atol=2e-3)


def test_pretraining_writes_a_network_that_has_learned(torch, tmp_path):
    from tools.pretraining.__main__ import main

    main([str(tmp_path / "weights.npz"), "--rounds", "60"])
    network = ForecastNetwork.from_state(dict(np.load(tmp_path / "weights.npz")))
    assert (network.encoder.sizes, network.decoder.sizes) == (shipped().encoder.sizes, shipped().decoder.sizes)
    examples = Examples(panel_of(*(sales(90, seed, noise=0.1) for seed in range(30))), 6)
    origins = examples.sample(500, 4, np.random.default_rng(0))
    medians = network.narrowed(examples.chains).predict(origins.context, origins.features)[..., len(LEVELS) // 2]
    targets, _ = examples.targets(origins)
    assert np.abs(targets - medians).mean() < 0.95 * np.abs(targets).mean()


def test_prior_weights_go_to_the_model_that_is_right_in_each_circumstance():
    random, cases = np.random.default_rng(0), []
    for turn in range(20):
        within_day, errors = turn % 2, random.normal(1, 1, (len(MEMBERS), 50, len(LEVELS) + 1)).astype("f")
        errors[within_day] = 0
        circumstances = np.array([name == "always" or (name == "within_day" and within_day) for name in CIRCUMSTANCES])
        cases.append(priors.Case("table", "dense", circumstances.astype(float), np.ones(len(MEMBERS)), errors))
    coefficients = priors.learn(cases)
    assert [(coefficients @ case.circumstances).argmax() for case in cases[:2]] == [0, 1]


def test_the_priors_command_writes_what_the_presets_read(tmp_path):
    months = pl.date_range(date(2015, 1, 1), date(2019, 12, 1), "1mo", eager=True)
    values = [sales(60), sales(60, 1), np.random.default_rng(0).poisson(0.5, 60).astype(float)]
    frames = [pl.DataFrame({"series": f"s{index}", "time": months, "value": own}) for index, own in enumerate(values)]
    pl.concat(frames).write_parquet(tmp_path / "table.parquet")
    priors.main(
        [str(tmp_path / "priors.json"), "--table", str(tmp_path / "table.parquet"), "3", "6", "--generated", "2"]
    )
    written = json.loads((tmp_path / "priors.json").read_text())
    ships = json.loads(resources.files("foretell.forecasting.learning").joinpath("priors.json").read_text())
    assert [{name: list(own) for name, own in kind.items()} for kind in written.values()] == [
        {name: list(own) for name, own in kind.items()} for kind in ships.values()
    ]
    assert written["dense"]["neural_prior"]["always"] != 0
