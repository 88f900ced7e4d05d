"""What was inferred, left out or changed in reading a table as series."""

from collections.abc import Sequence

from foretell.errors import option
from foretell.notes import note, warning
from foretell.words import counted, listing, quoted, some


def _point(time: str, series: list[str]) -> str:
    return " in the series ".join([time, *series])


@note
def roles_inferred(
    time: Sequence[str] = (), by: Sequence[str] = (), periods: Sequence[str] = (), targets: Sequence[str] = ()
) -> str:
    chosen = [
        time and f"{listing(time)} as the time",
        by and f"{listing(by)} as what tells the series apart",
        periods and f"the columns from {periods[0]!r} to {periods[-1]!r} as the periods of each year",
        targets and f"{listing(targets, 4)} as the target{'s' * (len(targets) > 1)}",
    ]
    return f"Took {'; '.join(str(each) for each in chosen if each)}."


@note
def dates_as_columns(count: int, first: str, last: str) -> str:
    return f"Took the {count:,} columns from {first!r} to {last!r} as times, and each row as a series."


@note
def columns_without_role(columns: list[str]) -> str:
    return (
        f"Did not use {listing(columns, 5)}. A column can tell series apart ({option('by')}) "
        f"or drive them ({option('future')}, {option('past')})."
    )


@note
def history_read(
    frequency: str, zone: str | None, count: int, first: str, last: str, seasons: Sequence[float], found: bool
) -> str:
    lengths = " and ".join(f"{season:g}" for season in seasons)
    cycles = f"{'seasons' if len(seasons) > 1 else 'a season'} of {lengths} steps" if seasons else "no season"
    return (
        f"The history is {frequency}{f' ({zone})' if zone else ''}: {counted(count, 'series')} "
        f"from {first} to {last}, with {cycles}{' found in the values' * found}."
    )


@note
def horizon_chosen(steps: int, from_rows: bool) -> str:
    return f"The horizon is {counted(steps, 'step')}{', as far as the given rows go' * from_rows}."


@note
def rolling_mean(steps: int) -> str:
    return f"Each value is the trailing rolling mean of {counted(steps, 'step')}."


@note
def uneven_ends(count: int, last: str, earliest: str) -> str:
    return (
        f"The series end on different dates: {count:,} of them before {last}, the earliest at {earliest}. "
        "Each continues from its own end."
    )


@note
def series_staggered() -> str:
    return "The series are dated on different days of the period; each keeps its own."


@note
def times_rounded(count: int) -> str:
    return f"Took {counted(count, 'time')} that fell a little off the calendar as their nearest step."


@note
def closed_days_left_out(count: int, example: str) -> str:
    return f"Left out {counted(count, 'row')} on days that are nearly always closed ({example})."


@warning
def rows_without_time(count: int) -> str:
    return f"Left out {counted(count, 'row')} with no time."


@warning
def series_without_values(count: int, series: list[str]) -> str:
    return f"Left out {counted(count, 'series')} with no values: {some(series, count)}."


@note
def repeated_rows_dropped(count: int) -> str:
    return f"Dropped {counted(count, 'row')} that repeated another exactly."


@note
def repeated_hour_averaged(count: int, example: str) -> str:
    return f"Averaged {counted(count, 'time')} that came twice as the clock went back ({example})."


@note
def absent_as_zero(count: int) -> str:
    return f"Took {counted(count, 'absent time')} as 0."


@note
def gaps_unknown(absent: int, blank: int, share: float) -> str:
    kinds = [f"{counted(absent, 'time')} with no row"] * (absent > 0) + [counted(blank, "empty value")] * (blank > 0)
    return (
        f"The history has {counted(absent + blank, 'gap')} ({' and '.join(kinds)}; {share:.1%} of it), "
        "taken as unknown and not as 0."
    )


@warning
def sensor_codes_blanked(count: int, codes: Sequence[float], column: str, time: str, series: list[str]) -> str:
    return (
        f"Took {counted(count, 'suspect value')} of {', '.join(f'{code:.10g}' for code in codes)} in {column!r} "
        f"as a code for a missing reading; the first is at {_point(time, series)}."
    )


@warning
def spellings_joined(column: str, count: int, examples: dict[str, str]) -> str:
    pairs = some((f"{quoted(label)} as {quoted(usual)}" for label, usual in examples.items()), count)
    return f"In {column!r}, took {pairs}: they differ only in spelling, and never share a time."


@note
def rows_combined(aggregate: str) -> str:
    return f"Combined the rows of each step by their {aggregate.replace('last', 'last value')}."


@warning
def weeks_regrouped() -> str:
    return "Each week counts in the period that holds its date, so periods differ in their weeks."


@note
def part_periods_left_out(count: int, examples: list[str], rows: int) -> str:
    return (
        f"Left out {counted(count, 'part period')} ({some(examples, count, ', ')}), "
        f"which the rows cover only in part: {counted(rows, 'row')} in all."
    )


@warning
def thin_sums_blanked(count: int, example: str) -> str:
    return f"Took {counted(count, 'sum')} as unknown, since many readings are absent ({example})."


@note
def periods_ignored(values: int, count: int, periods: list[str]) -> str:
    return f"Took {counted(values, 'value')} as unknown, as {option('ignore')} asks: {some(periods, count)}."


@warning
def periods_match_nothing(count: int, periods: list[str]) -> str:
    return (
        f"In {option('ignore')}, {some(periods, count)} matched no step of the history. "
        "Check the dates, and the names of any series."
    )


@warning
def series_not_ignored(count: int, series: list[str]) -> str:
    return f"Kept the values of {some(series, count)}, since {option('ignore')} would leave none."


@note
def drivers_known_ahead(columns: list[str]) -> str:
    return f"Took {listing(columns, 8)} as known ahead."


@note
def driver_seldom_repeats(column: str) -> str:
    return f"Did not use {column!r} as a driver: its values seldom repeat."


@warning
def driver_without_history(column: str) -> str:
    return f"Did not use the driver {column!r}: the history has no values of it."


@note
def driver_constant(column: str) -> str:
    return f"Did not use the driver {column!r}: it is constant in the history."


@note
def driver_copied(column: str, original: str) -> str:
    return f"Did not use the driver {column!r}: it is a copy of {original!r}."


@note
def driver_partly_unknown(column: str, count: int, starts_late: bool) -> str:
    late = "starts late, and " * starts_late
    return f"The driver {column!r} {late}is unknown at {counted(count, 'time')} of the history."


@warning
def driver_new_values(column: str, values: list[str], commonest: str) -> str:
    return (
        f"The driver {column!r} has values that the history lacks ({listing(values, 5)}); "
        f"they count as its commonest, {commonest!r}."
    )


@warning
def driver_outside_history(column: str, value: float, low: float, high: float, count: int, series: list[str]) -> str:
    others = f", and likewise in {count - 1:,} other series" * (count > 1)
    return (
        f"The driver {column!r} will be {_point(f'{value:.6g}', series[:1])}, far outside its history "
        f"({low:.6g} to {high:.6g}){others}. Its effect there is a guess; check the value and its units."
    )


@warning
def series_only_in_future(count: int, series: list[str]) -> str:
    return (
        f"{option('future')} names {count:,} series with no history, which got no forecast: {some(series, count)}. "
        f"If one is new, name it there by every column of {option('by')}, or in {option('attributes')}."
    )


@note
def series_without_future(count: int, series: list[str]) -> str:
    return f"The drivers ahead are unknown for {counted(count, 'series')} that stopped or ended: {some(series, count)}."


@note
def plans_not_used(columns: list[str]) -> str:
    return (
        f"Did not use {listing(columns)} as a driver: a plan for the target would pull the forecast towards itself. "
        f"To use it, give it in {option('future')}."
    )


@warning
def holidays_lack_years(place: str, first: int, last: int) -> str:
    return (
        f"The holidays of {place} are known in full only from {first} to {last}. "
        f"For other years, give their dates in {option('holidays')} as a table of events."
    )


@note
def events_used(places: Sequence[str], count: int) -> str:
    return f"Holidays and events{' for ' + ', '.join(places) if places else ''}: {counted(count, 'kind')} of day used."


@note
def events_without_history(events: list[str], holidays: Sequence[str] = ()) -> str:
    fates = [
        events and f"Did not use {listing(events, 5)}",
        holidays and f"{'t' if events else 'T'}ook {listing(holidays, 5)} to be like the other public holidays",
    ]
    return f"{', and '.join(str(each) for each in fates if each)}: the history holds no earlier one to learn from."


@warning
def no_events_used() -> str:
    return "No holiday or event falls on a step of the history, so none is used."


@note
def weeks_dated(by_last_day: bool) -> str:
    return f"For holidays, took each week's date as its {'last' if by_last_day else 'first'} day."


@note
def rows_added(count: int, new_series: int, already_held: int, last: str) -> str:
    return (
        f"Added {counted(count, 'row')}{f' and {new_series:,} new series' if new_series else ''}"
        f"{f', besides {already_held:,} for times already held' if already_held else ''}; "
        f"the history now ends at {last}."
    )


@warning
def values_replaced(count: int, time: str, series: list[str]) -> str:
    return f"The new rows replace {counted(count, 'earlier value')}, such as the one at {_point(time, series)}."
