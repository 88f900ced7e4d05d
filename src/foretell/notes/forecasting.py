"""Notes on backtests, forecasts, totals and clusters. `series` holds the first few names of `count` series."""

from foretell.errors import option
from foretell.notes import note, warning
from foretell.words import counted


def _which(series: list[str], count: int) -> str:
    rest = f" and {count - len(series):,} more" if count > len(series) else ""
    return f"{count:,} series ({', '.join(series)}{rest})" if series else "the series"


@note
def models_skipped(models: list[str], seconds: float) -> str:
    return f"To stay near the time limit of {seconds:g} s, these were skipped: {', '.join(models)}."


@note
def models_cut_short(models: list[str]) -> str:
    return f"To stay near the time limit, these stopped training early: {', '.join(models)}."


@warning
def too_short_to_backtest() -> str:
    return "The history is too short to backtest, so there are no scores and the bands are rough."


@note
def backtest_sampled(sampled: int, count: int) -> str:
    return f"The backtest and the pooled models used a sample of {sampled:,} of {count:,} series."


@warning
def series_untested(count: int) -> str:
    return f"{count:,} series had no values on both sides of a backtest cutoff, and went untested."


@note
def flat_series_unscaled(count: int) -> str:
    return f"The scaled error (MASE) is undefined for {count:,} flat series, which it leaves out."


@warning
def later_steps_untested(steps: int) -> str:
    return f"The history allowed backtests only {counted(steps, 'step')} ahead; later steps are untested."


@note
def backtest_not_reconciled() -> str:
    return "The backtest is of a sample of the series, so its errors are from before they were made to add up."


@warning
def short_history(series: list[str], count: int, values: int) -> str:
    return (
        f"There are fewer than {values} values in {_which(series, count)}: "
        "such a short history gives only a rough forecast."
    )


@warning
def spikes_left_out(series: list[str], count: int, spikes: int, value: float, time: str) -> str:
    return (
        f"The models left out {counted(spikes, 'suspect value')}, far outside those around, in {_which(series, count)}"
        f"{', such as' if spikes > 1 else ':'} {value:,.10g} at {time}{' in the first' * (count > 1)}."
    )


@note
def models_fell_back(series: list[str], count: int, models: list[str]) -> str:
    return (
        f"{', '.join(models)} had too little history or failed on {_which(series, count)}; "
        "the other models served as the fallback."
    )


@warning
def no_model_answered(series: list[str], count: int, models: list[str]) -> str:
    return (
        f"{', '.join(models)} had too little history or failed on {_which(series, count)}; "
        "the seasonal naive forecast served as the fallback."
    )


@warning
def drivers_unused() -> str:
    return "No model in this forecast uses drivers or holidays, so they do not affect it."


@note
def past_drivers_forecast(columns: list[str]) -> str:
    return (
        f"Forecast {', '.join(columns)} first. The target's models and backtests saw only out-of-sample "
        "forecasts of them, never their true values."
    )


@note
def our_column_renamed(name: str, ours: str) -> str:
    return f"Your data has a column {name!r}, so Foretell's own is {ours!r}."


@note
def new_series_untested() -> str:
    return "The new rows hold new series. Per-series models were fitted again; the backtest is of the old series."


@note
def clock_changed() -> str:
    return "A change of the clock entered or left the horizon, so the models were tried afresh."


@note
def design_retired(models: list[str]) -> str:
    return (
        f"This release has another design of {', '.join(models)} than the one that was saved, so the models, "
        "weights and calibration were learned again from the saved history."
    )


@note
def totals_forecast(count: int, levels: list[str]) -> str:
    return f"Forecast {counted(count, 'total')} ({'; '.join(levels)}) beside the series, and made them add up."


@warning
def totals_share_one_end(count: int) -> str:
    return (
        f"Totals need one last date, so {count:,} series that end earlier are forecast from it too, "
        f"with their values since taken as unknown. If they have stopped, use {option('missing', 'zero')}."
    )


@note
def totals_gaps_carried(count: int) -> str:
    return f"In the totals' history, {count:,} unknown values count as the last known value of their series."


@note
def cluster_sampled(count: int) -> str:
    return f"The scores, the report and these notes describe a sample of {count:,} series."


@note
def forecasts_written(count: int) -> str:
    return f"Wrote the forecasts of {count:,} series."


@note
def more_notes_on_files(count: int) -> str:
    return f"{count:,} more such notes on single files are not shown."
