"""The sheets of the workbook that a planner sends on."""

import numpy as np
import polars as pl

from foretell.arrays import Integers
from foretell.forecasting import tables
from foretell.forecasting.distribution import BAND
from foretell.forecasting.report.charts import time_labels
from foretell.forecasting.report.sections import ForecastReport
from foretell.forecasting.totals.tables import total_table
from foretell.notes import Note, warnings_among
from foretell.table.names import unique_names
from foretell.table.writing import Sheet
from foretell.words import printable

_MOST_PERIODS, _MOST_CELLS = 16_000, 3_000_000


def planner_sheets(report: ForecastReport, table: pl.DataFrame, notes: list[Note]) -> list[Sheet]:
    forecast, outlook, keys = report.forecast, report.outlook, report.panel.keys
    dataset, summary = forecast.dataset, report.summary()
    sheets = [Sheet("Forecast", table, keys.width + 1)]
    ahead, steps = dataset.future()
    current = forecast.current(steps)
    times, series = ahead[dataset.time].filter(current), np.flatnonzero(current) // dataset.horizon
    periods = times.unique().sort()
    if len(periods) <= _MOST_PERIODS and len(periods) * len(report.panel) <= _MOST_CELLS:
        sheets.append(Sheet("By period", _by_period(report, table, series, times, periods), max(keys.width, 1)))
    if outlook.over_time:
        sheets.append(Sheet("Totals", dataset.as_written(total_table(forecast, "time", None)), keys.width))
    if (total := report.total_rows()) is not None:
        sheets.append(Sheet("All series", dataset.as_written(total), 1))
    elif outlook.over_series and len(outlook.series) > 1:  # some series are late, so the sum goes by date
        total = total_table(forecast, "series", quantiles=BAND)
        total.columns = ["When", *["Series counted"] * (total.width > 4), "Forecast", "Band from", "Band to"]
        sheets.append(Sheet("All series", dataset.as_written(total), 1))
    if report.scores.compared:
        columns, shares = report.scores.columns()
        names = dict(zip(columns, unique_names([*keys.columns, *columns])[keys.width :], strict=True))
        scores = pl.DataFrame([*keys, *(pl.Series(names[name], values) for name, values in columns.items())])
        sheets.append(Sheet("Accuracy", scores, keys.width, [names[name] for name in shares]))
    lines = [
        (summary.title, summary.headline),
        *(("Warning", note) for note in warnings_among(notes)),
        ("Accuracy", summary.verdict),
        *[("Made", summary.made)] * bool(summary.made),
        ("Editing", "Make changes in the sheet Forecast. It is the one that Foretell reads back."),
        *(("Note", note) for note in notes if note.level != "warning"),
    ]
    rows = [(printable(about, 60), printable(text)) for about, text in lines]
    return [*sheets, Sheet("Notes", pl.DataFrame(rows, ["About", "What to know"], orient="row"))]


def _by_period(
    report: ForecastReport, table: pl.DataFrame, series: Integers, times: pl.Series, periods: pl.Series
) -> pl.DataFrame:
    dataset, count = report.forecast.dataset, len(report.panel)
    keys = report.panel.keys if dataset.by else pl.DataFrame({"series": [dataset.target]})
    values = np.full((count, len(periods)), np.nan)
    cells = series, periods.search_sorted(times).to_numpy()
    values[cells] = table[tables.column_names(dataset, ())["forecast"]].to_numpy()
    names = unique_names([*keys.columns, *time_labels(dataset.panel.calendar, periods)])[keys.width :]
    return keys.hstack(pl.DataFrame(values, names, orient="row"))
