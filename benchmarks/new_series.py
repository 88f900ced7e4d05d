"""Series that are hidden and forecast as new, beside the mean of all the other series."""

from collections.abc import Iterator
from functools import partial

import polars as pl
from harness import Comparison, main, shared_data, timed

import foretell as ft

HORIZON, FOLDS = 8, 5


def compare(quick: bool) -> Iterator[Comparison]:
    table = pl.read_parquet(shared_data("forecasts", "orange_juice.parquet"))
    named = pl.col("series").str.split_exact("-", 1).struct.rename_fields(["store", "brand"]).struct.unnest()
    facts = table.select("series").unique().sort("series").with_columns(named)
    later = pl.col("time") >= table["time"].unique().sort()[-HORIZON]
    folds = {
        "a fifth of the series": pl.int_range(pl.len()).shuffle(0) % FOLDS,
        "whole stores": pl.col("store").rank("dense") % FOLDS,
    }
    for hidden, fold_of in folds.items():
        for planned in (False, True):
            seconds, scored = 0.0, []
            for fold in range(1 if quick else FOLDS):
                new = pl.col("series").is_in(facts.filter(fold_of == fold)["series"].to_list())
                history, future = table.filter(~later, ~new), table.filter(later).drop("value") if planned else None
                asked = {"target": "value", "by": "series", "future": future, "attributes": facts, "preset": "fast"}
                took, result = timed(partial(ft.forecast, history, HORIZON, **asked))
                others = result.table.filter(~new).group_by("time").agg(others=pl.col("forecast").mean())
                scored.append(result.table.filter(new).join(table, on=["series", "time"]).join(others, on="time"))
                seconds += took
            rows = pl.concat(scored)
            ours, theirs = rows.select((pl.col("forecast", "others") - pl.col("value")).abs().mean()).row(0)
            held = rows.select(pl.col("value").is_between("p10", "p90").mean()).item()
            case = f"new series, orange juice: {hidden}{', with prices' * planned}"
            yield Comparison(case, seconds, "mean of the others' forecasts", None, "MAE", ours, theirs)
            yield Comparison(case, seconds, measure="80% band held", score=held)


if __name__ == "__main__":
    main(compare)
