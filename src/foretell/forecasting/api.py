"""The public `forecast`."""

from collections.abc import Sequence
from typing import Any, Unpack, cast

from foretell.errors import InputError, require_whole_number, subject
from foretell.forecasting import pipeline
from foretell.forecasting.distributed import DistributedResult, is_dask_frame
from foretell.forecasting.options import ForecastOptions
from foretell.forecasting.result import ForecastResult
from foretell.kernels.threads import usable_threads
from foretell.models import Model
from foretell.series.arrivals import with_arrivals
from foretell.table.reading import ReadKeywords, ReadOptions, takes_read_keywords

Columns = str | Sequence[str] | None


@takes_read_keywords
def forecast(
    data: Any,
    horizon: int | None = None,
    *,
    time: Columns = None,
    target: Columns = None,
    by: Columns = None,
    freq: str | None = None,
    aggregate: str | None = None,
    missing: str | None = None,
    rolling: int | None = None,
    ignore: Any = None,
    trust_end: bool = False,
    quantiles: Sequence[float] = (0.1, 0.5, 0.9),
    bounds: tuple[float | None, float | None] | None = None,
    models: str | Model | Sequence[str | Model] | None = None,
    preset: str = "default",
    future: Any = None,
    past: Columns = None,
    holidays: Any = None,
    attributes: Any = None,
    hierarchy: bool = False,
    windows: int | None = None,
    cutoffs: Any = None,
    window_length: int | None = None,
    time_limit: float | None = None,
    client: Any = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> ForecastResult:
    """Backtest several models on one series or many, combine them, and forecast with calibrated quantiles.

    What is left out is inferred, and `result.notes` says how. Bad data or settings raise `InputError`.

    Args:
        data: A path, a pandas, Polars or Dask frame, an Arrow table, or plain numbers (a list, an array, one column).
        horizon: How many steps to forecast.
        time, target, by: The columns that hold the time, the values to forecast, and what tells series apart.
        freq, aggregate: Regroup the rows, as in `freq="day", aggregate="sum"` (or "mean", "last").
        missing: What an absent date means: "unknown" or "zero".
        rolling: Forecast the mean of the last so many steps.
        ignore: Periods whose values are taken as unknown, both ends included: `[("2020-03", "2020-06"), ...]`, or a
            table of dates or of start and end, with any of the `by` columns. A backtest does not score them.
        trust_end: Take the last values at face value: no outage, and no part period.
        quantiles: The levels of the columns p10, p50, ...
        bounds: (low, high), either of which may be None. By default, never below 0 if the history never is.
        models: Names, or objects from `foretell.models`. One model gives its own forecast.
        preset: "fast", "default" or "best": which models to try when `models` is left out.
        future: A table of the drivers known ahead, with the `by` and time columns.
        past: Columns known only up to now. They are forecast first, and the target from those forecasts.
        holidays: A country or region ("US", "DE-BY"), or a table of named events.
        attributes: A table of facts per series: the `by` columns, and brand, size and so on. A series that it or
            `future` names, and that has no history, is forecast from those most like it.
        hierarchy: Also forecast the totals over `by`, so that all levels add up.
        windows: How many cutoffs to backtest.
        cutoffs: The backtest's own dates: the last that each of its fits may see.
        window_length: How many steps each fit may see (a sliding window). A preset reads about 20,000 at most.
        time_limit: Seconds after which slow models are left out.
        client: A Dask client or scheduler address, to spread a Dask frame or a folder of Parquet files over.
        seed, threads: The same data and seed give the same result for any number of threads.
        progress: Show a progress bar on standard error.
        **reading
    """
    on_cluster = client is not None or is_dask_frame(data)
    columns = {"time": time, "target": target, "by": by, "past": past, "holidays": holidays}
    horizon = None if horizon is None else require_whole_number("horizon", horizon)
    steps = {"horizon": horizon, "freq": freq, "aggregate": aggregate, "missing": missing, "rolling": rolling}
    options = ForecastOptions(
        levels=cast(Any, quantiles),
        bounds=bounds,
        models=cast(Any, models),
        preset=preset,
        hierarchy=hierarchy,
        trust_end=trust_end,
        windows=windows,
        cutoffs=cutoffs,
        window_length=window_length,
        time_limit=time_limit,
        seed=seed,
        # A cluster's workers already run a task on each core.
        threads=1 if on_cluster and threads is None else usable_threads(threads),
        progress=progress and not on_cluster,
        reading=ReadOptions(**reading),
        series=columns | steps | {"ignore": ignore, "trust_end": trust_end},
    )
    options.check_installed()
    if on_cluster and attributes is not None:
        raise InputError(f"{subject('attributes')} is not for a cluster. Leave it out, or forecast on one machine.")
    if on_cluster:
        return cast(ForecastResult, DistributedResult._learn(data, future, options, client))
    table = options.read(data)
    ahead = options.read_beside(future, table.options.date_order)
    facts = options.read_beside(attributes)
    inputs = [each.path for each in (table, ahead, facts) if each is not None]
    dataset = with_arrivals(options.read_dataset(table, ahead), ahead, facts)
    del table, ahead  # a large file's rows need not stay in memory while the models run
    return ForecastResult(pipeline.run(dataset, options), inputs)
