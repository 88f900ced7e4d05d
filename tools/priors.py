"""Learn how much each model is believed before the backtest speaks, from many panels.

    python -m tools.priors src/foretell/forecasting/learning/priors.json --table sales.parquet 12 24 ...

Each table has the columns series, time and value, and any drivers. After its name come its horizon, and how many of
its last steps to leave unseen, so that they can still be used to score. Generated panels are always added.
"""

import argparse
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import softmax

from foretell.forecasting.learning.presets import CIRCUMSTANCES, MEMBERS, circumstances, eligibility
from foretell.forecasting.options import ForecastOptions
from foretell.forecasting.window import TrainingWindow
from foretell.kernels.threads import serial_blas
from foretell.models import model_class
from foretell.models.base import LEVELS, MIDDLE, Task

from .pretraining.panels import generate_panel

_POINTS, _LONGEST, _ROWS = 60_000, 10_000, 1500  # in a panel, in a series, and of a panel's forecasts that are scored
# Generated series favour the network, which grew up on their like.
_GENERATED_SHARE = 0.2
_PENALTY = 1e-3


@dataclass(frozen=True)
class Case:
    """Every model's forecast for the series of one kind in one panel."""

    source: str
    kind: str
    circumstances: np.ndarray  # [CIRCUMSTANCES]
    eligibility: np.ndarray  # [MEMBERS]
    errors: (
        np.ndarray
    )  # [MEMBERS, rows, LEVELS + 1]; each quantile, and then the mean, less the truth, in units of MASE


def read_panel(path, horizon, unseen):
    """The last `horizon` rows only lend their drivers."""
    frame = pl.read_parquet(path).sort("series", "time")
    left = pl.int_range(pl.len()).reverse().over("series")
    frame = frame.filter(left >= max(unseen - horizon, 0))
    past, future = frame.filter(left >= horizon), frame.filter(left < horizon).drop("value")
    options = ForecastOptions(series={"time": "time", "target": "value", "by": "series", "horizon": horizon})
    past = past.filter(pl.col("time") <= pl.col("time").filter(pl.col("value").is_not_null()).max())
    return options.read_dataset(options.read(past), options.read_beside(future if frame.width > 3 else None)).panel


def samples(panel, horizon, random):
    """Many series at once and single ones by turns, each ending at an earlier time."""
    # One short series tells little and costs little, so more of them are taken.
    turns = 9 if np.median(panel.lengths) > 500 or len(panel) < 30 else 60
    for turn in range(turns):
        together = turn % (turns // 3) == 0
        back = horizon * (3 * turn // turns if len(panel) > 30 else int(turn * random.uniform(1, 4)))
        some = replace(panel, ends=panel.ends - back).take(random.permutation(len(panel)))
        some = some.take(np.flatnonzero(some.lengths - horizon >= np.maximum(0.4 * (some.lengths + back), 6)))
        some = some.tail(_LONGEST)
        if len(some):
            yield some.take(slice(np.searchsorted(np.cumsum(some.lengths), _POINTS) * together + 1))


def forecast(window, name):
    model = model_class(name)()
    return window.ask(model, window.fit(model))[0]


def cases_of(source, panel, horizon, random):
    past = replace(panel, ends=panel.ends - horizon)
    window = TrainingWindow(past, Task(horizon), ForecastOptions(threads=1))
    truth = panel.at(past.last[:, None] + np.arange(1, horizon + 1))
    eligible, errors = eligibility(window), np.zeros((len(MEMBERS), *truth.shape, len(LEVELS) + 1), dtype=np.float32)
    for index in np.flatnonzero(eligible[window.kinds].any(axis=0)):
        finished = window.finish(forecast(window, MEMBERS[index]))
        errors[index] = (np.dstack([finished.quantiles, finished.mean]) - truth[..., None]) / window.traits.scale[
            :, None, None
        ]
    for number, kind in enumerate(("dense", "sparse")):
        own = errors[:, np.isfinite(errors).all(axis=(0, 3)) & (window.kinds == number)[:, None]]
        if own.shape[1] >= truth.size / 5:
            yield Case(
                source, kind, circumstances(window), eligible[number], own[:, random.permutation(own.shape[1])[:_ROWS]]
            )


def losses(case, weights):
    """The blend's quantile loss, its median's error and its mean's, and the gradient with respect to the weights."""
    errors = np.tensordot(weights.astype(np.float32), case.errors, 1)
    slopes, means = np.empty_like(errors), errors[:, -1]
    slopes[:, :-1] = (errors[:, :-1] > 0) - LEVELS
    slopes[:, MIDDLE] *= 6
    slopes[:, -1] = 2 * means / (np.sqrt(np.mean(means**2)) + 1e-9)
    return float((errors * slopes).sum()) / len(errors), np.tensordot(case.errors, slopes, 2) / len(errors)


def learn(cases):
    """[MEMBERS, CIRCUMSTANCES]; coefficients of the logarithm of each weight. Every source counts alike."""
    sources = [case.source for case in cases]
    shares = np.array([1 / sources.count(source) for source in sources])
    shares[np.array(sources) == "generated"] *= _GENERATED_SHARE * len(set(sources))
    # Errors count against those of an even blend, as far as that was not lucky.
    even = np.array([losses(case, case.eligibility / case.eligibility.sum())[0] for case in cases])
    usual = np.array([np.median(even[np.array(sources) == source]) for source in sources])
    shares /= shares.sum() * (even + np.where(np.array(sources) == "generated", 0.3, usual)) / 2 + 1e-9

    def objective(flat):
        coefficients = flat.reshape(len(MEMBERS), -1)
        total, gradient = _PENALTY * (flat @ flat), 2 * _PENALTY * coefficients
        for case, share in zip(cases, shares, strict=True):
            weights = softmax(coefficients @ case.circumstances + np.log(case.eligibility + 1e-30))
            loss, slope = losses(case, weights)
            total += share * loss
            gradient += share * np.outer(weights * (slope - weights @ slope), case.circumstances)
        return total, gradient.ravel()

    start = np.zeros(len(MEMBERS) * len(CIRCUMSTANCES))
    return minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x.reshape(len(MEMBERS), -1)


def gather(tables, generated):
    random = np.random.default_rng(0)
    for path, horizon, unseen in tables:
        for some in samples(read_panel(path, int(horizon), int(unseen)), int(horizon), random):
            yield from cases_of(f"{path} {horizon}", some, int(horizon), random)
    for turn in range(generated):
        panel, horizon = generate_panel(random)
        some = panel.take(np.flatnonzero(panel.lengths >= 2 * horizon + 6)[: 1 if turn % 2 else None]).tail(_LONGEST)
        if len(some):
            yield from cases_of("generated", some, horizon, random)


def write(cases, path):
    priors = {}
    for kind in ("dense", "sparse"):
        coefficients = learn([case for case in cases if case.kind == kind]).round(2).tolist()
        priors[kind] = {
            name: dict(zip(CIRCUMSTANCES, own, strict=True)) for name, own in zip(MEMBERS, coefficients, strict=True)
        }
    Path(path).write_text(json.dumps(priors, indent=1) + "\n")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--table", nargs=3, action="append", default=[], metavar=("PATH", "HORIZON", "UNSEEN"))
    parser.add_argument("--generated", type=int, default=80, help="how many panels")
    options = parser.parse_args(arguments)
    with serial_blas():
        write(list(gather(options.table, options.generated)), options.output)


if __name__ == "__main__":
    main()
