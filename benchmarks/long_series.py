"""The default against Chronos-2 on five public sets of a few long series, each whole and in one call."""

import json
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from forecasting import ours
from harness import Comparison, main, shared_data, timed
from statistical import hold_out, mase, some_series

TASKS = ("ett2/15T/short", "ett2/H/short", "m_dense/H/short", "bizitobs_l2c/5T/short", "us_births/D/short")


def chronos_2(pipeline, past: pl.DataFrame, actual: pl.DataFrame, about: dict) -> pl.DataFrame:
    """Each series by itself, from as much history as the model takes."""
    history = [part["value"].to_numpy().astype(np.float32) for part in past.partition_by("series")]
    quantiles, _ = pipeline.predict_quantiles(history, about["horizon"], [0.1, 0.5, 0.9])
    return actual.select("series", "time", median=np.concatenate([own[0, :, 1].numpy() for own in quantiles]))


def compare(quick: bool) -> Iterator[Comparison]:
    from chronos import Chronos2Pipeline

    tools = partial(ours, "default"), partial(chronos_2, Chronos2Pipeline.from_pretrained("amazon/chronos-2"))
    tasks, totals = json.loads(shared_data("published", "tasks.json").read_text()), np.zeros(2)
    for name in TASKS:
        about, frame = tasks[name], pl.read_parquet(shared_data("published", tasks[name]["data"]))
        past, actual = hold_out(some_series(frame, 2) if quick else frame, about["horizon"])
        for tool in tools:  # pays for imports and compiling
            tool(*hold_out(some_series(past, 1), about["horizon"]), about)
        seconds, forecasts = zip(*(timed(partial(tool, past, actual, about)) for tool in tools), strict=True)
        totals += seconds
        scores = (mase(past, actual, own, about["season"]) for own in forecasts)
        yield Comparison(
            f"default, {name.removesuffix('/short')}", seconds[0], "Chronos-2", seconds[1], "MASE", *scores
        )
    yield Comparison("default, the five long sets", totals[0], "Chronos-2", totals[1])


if __name__ == "__main__":
    main(compare)
