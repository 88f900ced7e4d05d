"""Forecast on a Dask cluster: one worker learns from a sample of the series, and all apply its ensemble to their own.

The sample is the one that a single machine would take, and the rest is the same code, so the forecasts are the same.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from inspect import signature
from pathlib import Path
from typing import Any, NoReturn, Self, Unpack

from foretell.destinations import check_destination
from foretell.errors import InputError, names_flags, require_keywords
from foretell.evaluation.outcomes import Outcomes
from foretell.evaluation.result import Evaluation
from foretell.forecasting import tables, tracking
from foretell.forecasting.distributed import tasks
from foretell.forecasting.distributed.folders import replacing
from foretell.forecasting.distributed.partitions import Partitioned, is_dask_frame
from foretell.forecasting.ensemble import Member
from foretell.forecasting.options import ForecastOptions
from foretell.forecasting.pipeline import Forecast
from foretell.forecasting.result import ForecastResult
from foretell.kernels.threads import usable_threads
from foretell.locations import is_location, locate
from foretell.notes import forecasting as wording
from foretell.report.blocks import Chart, Section, Summary
from foretell.results import Result
from foretell.table.frames import to_library
from foretell.table.reading import ReadKeywords, ReadOptions, takes_read_keywords

__all__ = ["DistributedResult", "is_dask_frame"]

_PART = "forecast-{:05}.parquet"
_MOST_PART_NOTES = 5


class NotOnCluster(InputError, AttributeError):
    """For what only a forecast on one machine has."""


class DistributedResult(Result):
    """`table` is a Dask frame of every series. The leaderboard, backtest and report are those of `sample`."""

    kind = "forecast --scheduler"

    def __init__(self, sample: ForecastResult, whole: bool, data: Partitioned | None) -> None:
        """The sample may be the `whole` table. A saved model opens without `data`."""
        self.sample, self._forecast, self._whole, self._rows = sample, sample._forecast, whole, data
        self.inputs = sample.inputs
        self.notes = [wording.cluster_sampled(len(self._forecast.dataset.panel)), *sample.notes]

    @classmethod
    def _learn(cls, data: Any, future: Any, options: ForecastOptions, client: Any) -> Self:
        rows = Partitioned(data, future, options, client)
        forecast, whole = rows.on_sample(tasks.learn, rows.name, names_flags())
        return cls._of(forecast, whole, rows)

    @classmethod
    def _of(cls, sample: Forecast, whole: bool, rows: Partitioned) -> Self:
        sample = replace(sample, notes=[*sample.notes, *rows.only_in_future()])
        return cls(ForecastResult(sample, rows.inputs), whole, rows)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(ForecastResult, name):
            raise AttributeError(f"'DistributedResult' object has no attribute {name!r}")
        raise NotOnCluster(
            f"{name} needs every series on one machine. Forecast without the cluster, or use result.sample."
        )

    @cached_property
    def leaderboard(self) -> Any:
        """Each model's errors in the sample's backtest, and the ensemble's; best first."""
        return to_library(self._forecast.backtest.leaderboard, "pandas")

    @cached_property
    def backtest(self) -> Any:
        """Every held-out forecast of the sample, beside what happened."""
        return to_library(tables.backtest_table(self._forecast), "pandas")

    @property
    def models(self) -> dict[str, Member]:
        """The members of the ensemble, as fitted to the sample."""
        return self.sample.models

    @cached_property
    def table(self) -> Any:
        """Computed when asked. Each partition holds whole series, sorted by series, then time."""
        import dask.dataframe

        empty, learned = to_library(self.sample.main_table().head(1), "pandas").head(0), self._learned()
        parts = [dask.delayed(tasks.table_part)(learned, *part, empty) for part in self._data.partitions()]
        return dask.dataframe.from_delayed(parts, meta=empty, verify_meta=False)

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Have the workers write `table` as Parquet files in `folder`, a path or a URL, once all are whole."""
        import dask

        destination = check_destination(folder, self.inputs, folder=True).resolve()
        learned, partitions = self._learned(), self._data.partitions()
        names = [_PART.format(number) for number in range(len(partitions))]
        with replacing(destination, names) as staging:
            pairs = zip(partitions, names, strict=True)
            written = self._data.compute(
                [dask.delayed(tasks.write_part)(learned, *part, str(staging / name)) for part, name in pairs]
            )
        found = [] if self._whole else [note for _, notes in written for note in notes]
        told = [note for note in dict.fromkeys(found) if note not in self.notes]
        self.notes += [wording.forecasts_written(sum(count for count, _ in written)), *told[:_MOST_PART_NOTES]]
        if len(told) > _MOST_PART_NOTES:
            self.notes.append(wording.more_notes_on_files(len(told) - _MOST_PART_NOTES))
        return destination

    @takes_read_keywords
    def update(
        self,
        new_rows: Any,
        future: Any = None,
        *,
        client: Any = None,
        threads: int | None = None,
        progress: bool = False,
        **reading: Unpack[ReadKeywords],
    ) -> "DistributedResult":
        """A new forecast by the same models, weights and calibration, with no backtest while those still hold.

        Args:
            new_rows: The whole history as it now stands; or only later rows, unless this result was loaded from a file.
            future: The drivers for the new horizon.
            client: A Dask client or scheduler address. By default, this result's.
            threads: How many cores each task uses. By default, one.
            progress: Not used: Dask's dashboard shows it.
            **reading
        """
        earlier, before = self.sample._checked(), self._rows
        given, schema = earlier.given, earlier.given.schema
        read, series = ReadOptions(**reading).after(schema.precedent), dict.fromkeys(["holidays", "ignore"])
        threads = 1 if threads is None else usable_threads(threads)
        options = replace(earlier.options, threads=threads, reading=read, series=series | {"by": given.by})
        rows = Partitioned(new_rows, future, options, before.client if before and client is None else client, True)
        if before and is_location(new_rows) and locate(new_rows) in before.inputs:
            before = None  # the folder has changed, so what it held is no longer to be had
        light = replace(earlier, backtest=replace(earlier.backtest, forecasts={}), replaced=())  # to send
        if not (found := rows.on_sample(tasks.resume, light, before is None, names_flags())):
            if before is None or schema.aggregate or not schema.roles.time:
                raise InputError(
                    "These rows are only the end of their series, and a cluster keeps no history. "
                    "Give all the rows, such as the folder with the new files added."
                )
            rows = rows.after(before)
            found = rows.on_sample(tasks.resume, light, False, names_flags())
        later, whole = found
        backtest = replace(later.backtest, forecasts=later.backtest.forecasts or earlier.backtest.forecasts)
        later = tracking.with_record(replace(later, backtest=backtest), earlier)
        return self._of(later, whole, rows)

    def total(self, over: str | Sequence[str] = "time", by: str | Sequence[str] | None = None, **plan: Any) -> Any:
        """Totals as a pandas frame. `over`, `by` and the rest of the `plan` are as on one machine."""
        from foretell.forecasting.distributed.totals import cluster_totals
        from foretell.forecasting.totals.tables import total_table

        data, sample = self._data, self._forecast
        require_keywords("total", plan, list(signature(ForecastResult.total).parameters)[1:])
        plan |= {"over": over, "by": by}
        totals = total_table(sample, **plan) if self._whole else cluster_totals(data, sample, plan)
        return to_library(sample.given.as_written(totals), "pandas")

    @takes_read_keywords
    def evaluate(self, actuals: Any, **reading: Unpack[ReadKeywords]) -> Evaluation:
        """Score every series' forecast against what happened. The rows that are scored come to this machine.

        Args:
            actuals: A Dask frame, a folder of Parquet files, or any table of later rows.
            **reading
        """
        import dask

        data, learned = self._data, self._learned()
        rows = data.open(actuals, ReadOptions(**reading).after(self._forecast.given.schema.precedent))
        parts = data.partitions(rows, count=1 if self._whole else None)
        if not (
            found := list(
                filter(None, data.compute([dask.delayed(tasks.score_part)(learned, *part) for part in parts]))
            )
        ):
            raise InputError("No row of the forecast has an actual value. Give actual values for its series and dates.")
        notes = list(dict.fromkeys(note for _, notes in found for note in notes))[:_MOST_PART_NOTES]
        inputs = [*self.inputs, locate(actuals) if is_location(actuals) else None]
        return Evaluation(
            Outcomes.joined([each for each, _ in found]), notes, "pandas", "Forecast against actuals", inputs
        )

    def summary(self) -> Summary:
        summary = self.sample.summary()
        if not self._whole:  # the headline and the last figure are totals, and not of all the series
            only = f"a sample of {len(self._forecast.dataset.panel):,} series only"
            *scores, total = summary.figures
            figures = [*scores, replace(total, label=f"{total.label}, for {only}")]
            summary = replace(summary, headline=summary.headline and f"For {only}: {summary.headline}", figures=figures)
        return replace(summary, subtitle=f"A sample from the cluster · {summary.subtitle}")

    def sections(self) -> list[Section]:
        return self.sample.sections()

    def main_chart(self) -> Chart:
        return self.sample.main_chart()

    def downloads(self) -> list[str]:
        return self.sample.downloads()

    def to_saved(self) -> dict[str, Any]:
        """The sample's forecast, which holds all that was learned."""
        return self.sample.to_saved()

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        return cls(ForecastResult.from_saved(saved), False, None)

    @property
    def _data(self) -> Partitioned:
        if self._rows is None:
            raise InputError("A model saved from a cluster holds no rows. Give them to its update first.")
        return self._rows

    def _learned(self) -> Any:
        return self._data.constant(tasks.Learned.of(self._forecast))
