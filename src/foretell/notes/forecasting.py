"""Notes on backtests, forecasts, totals and clusters. `series` holds the first few names of `count` series."""

from foretell.errors import option
from foretell.notes import note, warning
from foretell.words import counted, percent


def _which(series: list[str], count: int) -> str:
    rest = f" and {count - len(series):,} more" if count > len(series) else ""
    return f"{count:,} series ({', '.join(series)}{rest})" if series else "the series"


def _first(count: int) -> str:
    return "in the first " if count > 1 else ""


@note
def models_skipped(models: list[str], seconds: float) -> str:
    return f"To stay near the time limit of {seconds:g} s, these were skipped: {', '.join(models)}."


@note
def models_idle(models: list[str]) -> str:
    return f"These earned no weight in the first backtest window, and ran no further: {', '.join(models)}."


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
def time_of_year_untested() -> str:
    return "No backtest fell in the time of year that is forecast, so the errors ahead may differ from those measured."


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
def series_stopped(series: list[str], count: int, since: str) -> str:
    return f"Sales have stopped in {_which(series, count)}, {_first(count)}since {since}: the forecast is 0."


@warning
def series_without_history(series: list[str], count: int, like: list[list[str]]) -> str:
    told = "; ".join(f"{name} from {', '.join(others)}" for name, others in zip(series, like, strict=True))
    return (
        f"There is no history for {_which(series, count)}. Each is forecast, with a wide band, from those most like "
        f"it: {told}."
    )


@warning
def series_ended(series: list[str], count: int, last: str) -> str:
    return (
        f"The rows of {_which(series, count)} ended long before the others', {_first(count)}at {last}. "
        "Totals over series leave them out."
    )


@warning
def end_left_out(series: list[str], count: int, since: str, value: float) -> str:
    return (
        f"The end of {_which(series, count)} is suspect, {_first(count)}from {value:,.10g} at {since} on, and was "
        f"taken as unknown: an outage, a part period or a one-off. If it is real, use {option('trust_end', True)}."
    )


@warning
def end_in_doubt(series: list[str], count: int, since: str, chance: float) -> str:
    return (
        f"The level of {_which(series, count)} has changed sharply, {_first(count)}at {since}, with a "
        f"{percent(chance)} chance that this lasts. The band covers both cases. If it passes, use {option('ignore')}."
    )


@warning
def new_level(series: list[str], count: int, since: str) -> str:
    return (
        f"The level of {_which(series, count)} has changed sharply and stayed there, {_first(count)}since {since}. "
        "The forecast goes on from the new level."
    )


@warning
def spikes_left_out(series: list[str], count: int, time: str, value: float) -> str:
    return (
        f"Lone suspect values, far from those around them, were left out of {_which(series, count)}: "
        f"{_first(count)}the latest is {value:,.10g} at {time}."
    )


@note
def disruption_left_out(series: list[str], count: int, start: str, end: str) -> str:
    return (
        f"Disruptions that have ended were left out of {_which(series, count)}: "
        f"{_first(count)}the latest ran from {start} to {end}."
    )


@note
def launched_late(series: list[str], count: int, launch: str) -> str:
    return f"The zeros before the launch of {_which(series, count)} were left out, {_first(count)}up to {launch}."


@note
def closed_for_the_season(series: list[str], count: int) -> str:
    return f"Nothing has sold in one part of the year in {_which(series, count)}, so that part is forecast as 0."


@note
def closed_days(series: list[str], count: int, steps: int) -> str:
    return (
        f"Holidays or drivers have shut {_which(series, count)} before, and are taken to again, "
        f"{_first(count)}on {counted(steps, 'step')} of the horizon."
    )


@warning
def yearly_episode_repeated(series: list[str], count: int, start: str, end: str) -> str:
    return (
        f"A sharp pattern in {_which(series, count)}, {_first(count)}from {start} to {end}, has been seen once and is "
        f"taken to be yearly. If it was a one-off, use {option('ignore')}."
    )


@note
def season_borrowed(series: list[str], count: int) -> str:
    return f"The season of {_which(series, count)}, too short to show one, is that of the longer series."


@note
def cycle_found(series: list[str], count: int, steps: int) -> str:
    return f"A cycle that is not the calendar's was found in {_which(series, count)}, {_first(count)}of {steps} steps."


@note
def growth_continued(series: list[str], count: int, rate: float) -> str:
    return f"Steady compound growth is continued in {_which(series, count)}, {_first(count)}at {percent(rate)} a step."


@note
def ceiling_found(series: list[str], count: int, ceiling: float) -> str:
    return (
        f"The values of {_which(series, count)} stop at a ceiling, {_first(count)}of {ceiling:,.10g}, and so does the "
        f"forecast. To lift it, use {option('bounds')}."
    )


@warning
def held_up_by_floor(series: list[str], count: int) -> str:
    return (
        f"The forecast of {_which(series, count)} falls to 0 and is held there, since the history is never below it. "
        f"If it can be, use {option('bounds')}."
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
def horizon_changed(before: int, now: int) -> str:
    return f"The horizon went from {before:,} to {counted(now, 'step')}, so the models were tried afresh."


@note
def learned_again(steps: int) -> str:
    return f"The history has grown by {counted(steps, 'step')} since the models were chosen, so they were tried afresh."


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


@warning
def ended_series_zeroed(count: int) -> str:
    return f"The rows of {count:,} series ended long before the others', so they count as 0 from then on."


@note
def totals_gaps_carried(count: int) -> str:
    return f"In the totals' history, {count:,} unknown values count as the last known value of their series."


@note
def part_periods(periods: list[str], to_date: bool) -> str:
    first = "" if to_date else f" {option('to_date', True)} adds the actual values of the period under way."
    return (
        f"Only a part of {', '.join(periods)} is covered: see the column complete.{first} "
        "A longer horizon completes the last period."
    )


@note
def cluster_sampled(count: int) -> str:
    return f"The scores, the report and these notes describe a sample of {count:,} series."


@warning
def new_series_not_forecast(series: list[str], count: int) -> str:
    return (
        f"{option('future')} names {_which(series, count)} with no history, and a cluster forecasts no such series. "
        "Its totals leave them out. Forecast them on one machine, with some series like them."
    )


@note
def forecasts_written(count: int) -> str:
    return f"Wrote the forecasts of {count:,} series."


@note
def more_notes_on_files(count: int) -> str:
    return f"{count:,} more such notes on single files are not shown."
