"""A clean CSV of 10 million rows read into series, against polars.read_csv alone. The bar is three times as long."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from harness import Comparison, main, timed

from foretell.series.reading import read_series
from foretell.table.reading import read_table

DAYS = 1000


def sales(rows: int) -> pl.DataFrame:
    row = pl.int_range(rows, eager=True)
    amounts = np.random.default_rng(0).gamma(5, 20, rows).round(2)
    days = (row % DAYS + 18_000).cast(pl.Date)
    return pl.DataFrame({"shop": "shop " + (row // DAYS).cast(pl.String), "date": days, "sales": amounts})


def compare_on(case: str, path: Path) -> Iterator[Comparison]:
    theirs, _ = timed(lambda: pl.read_csv(path).height, repeats=3)
    table, _ = timed(lambda: read_table(path).frame.height, repeats=3)
    series, _ = timed(lambda: len(read_series(read_table(path)).panel), repeats=3)
    yield Comparison(f"{case}, to a typed table", table, "polars.read_csv", theirs)
    yield Comparison(f"{case}, to series", series, "polars.read_csv", theirs, "times as long", series / theirs, 1)


def compare(quick: bool) -> Iterator[Comparison]:
    rows = 500_000 if quick else 10_000_000
    orders = {"by shop": lambda frame: frame, "by date": lambda frame: frame.sort("date", maintain_order=True)}
    with TemporaryDirectory() as folder:
        for order, arrange in orders.items():
            path = Path(folder) / "sales.csv"
            arrange(sales(rows)).write_csv(path)
            yield from compare_on(f"read {rows:,} rows sorted {order}", path)


if __name__ == "__main__":
    main(compare)
