"""`foretell forecast`"""

from typing import Annotated, Any

from typer import Option

import foretell
from foretell.cli.options import File, Texts, TimeLimit, job, one_or_many, parse_number, split_commas, text_option

Future = Annotated[str | None, text_option("A table of the drivers known ahead, such as prices.", "FILE")]


@job()
def forecast(
    file: File,
    horizon: Annotated[int | None, text_option("How many steps ahead. By default, to suit the frequency.", "N")] = None,
    time: Annotated[Texts, text_option("The time column, or several such as year and month.", "COLUMN...")] = None,
    target: Annotated[Texts, text_option("The column or columns to forecast.", "COLUMN...")] = None,
    by: Annotated[Texts, text_option("The columns that tell series apart.", "COLUMN...")] = None,
    freq: Annotated[str | None, text_option("Regroup rows by hour, day, week, month, ...", "STEP")] = None,
    aggregate: Annotated[str | None, text_option("How to regroup: sum, mean or last.", "HOW")] = None,
    missing: Annotated[str | None, text_option("What an absent date means: unknown or zero.", "MEANING")] = None,
    rolling: Annotated[int | None, text_option("Forecast the mean of the last N steps.", "N")] = None,
    quantiles: Annotated[Texts, text_option("By default, 0.1 0.5 0.9.", "LEVEL...")] = None,
    bounds: Annotated[Texts, text_option("The least and greatest value; `none` for no limit.", "LOW HIGH")] = None,
    models: Annotated[Texts, text_option("Use only these, such as ets theta.", "MODEL...")] = None,
    preset: Annotated[str, text_option("Which models to try: fast, default or best.")] = "default",
    future: Future = None,
    past: Annotated[Texts, text_option("Drivers known only up to now, such as weather.", "COLUMN...")] = None,
    holidays: Annotated[Texts, text_option("Countries or regions (US, DE-BY), or files of events.", "CODE...")] = None,
    hierarchy: Annotated[bool, Option("--hierarchy", help="Also forecast totals over --by, adding up.")] = False,
    windows: Annotated[int | None, text_option("How many cutoffs to backtest.", "N")] = None,
    window_length: Annotated[int | None, text_option("Fit on only the last N steps. By default, all.", "N")] = None,
    time_limit: TimeLimit = None,
    scheduler: Annotated[str | None, text_option("Run on a Dask cluster; -o names a folder.", "ADDRESS")] = None,
    **common: Any,
) -> Any:
    """Forecast one series or many, with a backtest.

    Columns and settings that are left out are inferred, and the notes say how. Without -o, a terminal gets a summary
    and a pipe gets CSV.
    """
    if levels := split_commas(quantiles):
        common["quantiles"] = [parse_number("--quantiles", level) for level in levels]
    if sides := split_commas(bounds):
        common["bounds"] = tuple(None if side.lower() == "none" else parse_number("--bounds", side) for side in sides)
    return foretell.forecast(
        file,
        horizon,
        time=one_or_many(time),
        target=one_or_many(target),
        by=one_or_many(by),
        freq=freq,
        aggregate=aggregate,
        missing=missing,
        rolling=rolling,
        models=split_commas(models),
        preset=preset,
        future=future,
        past=one_or_many(past),
        holidays=one_or_many(holidays),
        hierarchy=hierarchy,
        windows=windows,
        window_length=window_length,
        time_limit=time_limit,
        client=scheduler,
        **common,
    )
