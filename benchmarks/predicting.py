"""`fit` beside a default random forest and default LightGBM, and on a million rows."""

import json
import resource
import sys
from collections.abc import Iterator

import numpy as np
import polars as pl
from harness import Comparison, main, shared_data, timed

import foretell as ft
from foretell import metrics
from foretell.table.encoding import Encoder
from foretell.table.usable import usable_columns


def compare(quick: bool) -> Iterator[Comparison]:
    yield from _large_table(50_000 if quick else 1_000_000)
    yield from _public_tables(quick)


def _public_tables(quick: bool) -> Iterator[Comparison]:
    """Each is scored on a fifth of its rows: the latest where there is a time, else a random one."""
    from lightgbm import LGBMClassifier, LGBMRegressor
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    seconds, errors, coverages = [], [], []
    for name, settings in json.loads(shared_data("tables", "sets.json").read_text()).items():
        frame = pl.read_parquet(shared_data("tables", f"{name}.parquet"))
        if quick and frame.height > 2000:
            continue
        time, target, numeric = settings.get("time"), settings["target"], settings["task"] == "regression"
        order = np.random.RandomState(0).permutation(frame.height)
        frame = frame.sort(time, maintain_order=True) if time else frame[order]
        train, test = frame[: int(0.8 * frame.height)], frame[int(0.8 * frame.height) :]
        ours, predicted = timed(lambda: ft.fit(train, **settings).predict(test))  # noqa: B023
        if numeric:
            coverages.append(test[target].is_between(predicted["p10"], predicted["p90"]).mean())
        outputs = predicted["prediction"] if numeric else predicted.select(pl.selectors.starts_with("probability_"))
        forest = (RandomForestRegressor if numeric else RandomForestClassifier)(n_jobs=-1, random_state=0)
        boosted = (LGBMRegressor if numeric else LGBMClassifier)(verbose=-1, n_jobs=1)
        theirs, forest_error = timed(lambda: _peer_error(forest, train, test, target))  # noqa: B023
        error = _error(outputs.to_numpy(), test[target])
        seconds.append((ours, theirs))
        errors.append(np.array([error, forest_error]) / _peer_error(boosted, train, test, target))
        yield Comparison(f"fit, {name}", ours, "random forest", theirs, "error / LightGBM's", *errors[-1])
    (ours, theirs), means = np.sum(seconds, axis=0), np.exp(np.log(errors).mean(axis=0))
    yield Comparison(f"fit, {len(errors)} tables", ours, "random forest", theirs, "error / LightGBM's", *means)
    yield Comparison("fit, their 80% intervals", ours, measure="coverage", score=np.mean(coverages))


def _peer_error(estimator, train: pl.DataFrame, test: pl.DataFrame, target: str) -> float:
    """A peer is spared the ids, and LightGBM is told which columns are categories."""
    encoder = Encoder.fit(train[usable_columns(train, train.drop(target).columns)[0]])
    categories = [index for index, feature in enumerate(encoder.features) if feature.part == "category"]
    hints = {"categorical_feature": categories} if hasattr(estimator, "num_leaves") else {}
    estimator.fit(encoder.plain(train), train[target].to_numpy(), **hints)
    return _error(getattr(estimator, "predict_proba", estimator.predict)(encoder.plain(test)), test[target])


def _error(outputs: np.ndarray, actual: pl.Series) -> float:
    if outputs.ndim == 1:
        return metrics.rmse(actual.to_numpy(), outputs)
    return metrics.log_loss(actual.rank("dense").to_numpy() - 1, np.maximum(outputs, 1e-4))


def _large_table(rows: int) -> Iterator[Comparison]:
    """25 numbers and 5 categories, with interactions that take hundreds of trees to learn."""
    random = np.random.default_rng(0)
    x, codes = random.normal(size=(25, rows)), random.integers(0, 12, (5, rows))
    y = (
        np.sin(2 * x[0]) * x[1]
        + np.abs(x[2:8]).sum(axis=0)
        + x[8] * x[9]
        + x[10] * (codes[0] % 3)
        + random.normal(size=rows)
    )
    kinds = pl.Series([f"kind {code}" for code in range(12)])
    columns = {f"x{index}": values for index, values in enumerate(x)}
    frame = pl.DataFrame(columns | {f"c{index}": kinds.gather(values) for index, values in enumerate(codes)} | {"y": y})
    seconds, model = timed(lambda: ft.fit(frame, target="y", progress=True))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    yield Comparison(f"fit, {rows:,} rows by 30 columns", seconds, measure="peak GB", score=peak)
    yield Comparison("predict, one row", timed(lambda: model.predict(frame[0]), repeats=20)[0])


if __name__ == "__main__":
    main(compare)
