"""Where a table keeps its time: in one column, in several, or in its headers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from foretell.errors import InputError, option
from foretell.series import clock
from foretell.table.dates import FOOTNOTE_MARK, month_number, month_numbers, parse_times
from foretell.table.dates.choosing import full_years
from foretell.table.dates.days import YEARS
from foretell.table.dates.numeric import spells_even_times
from foretell.table.dates.periods import THIRTEENTH, is_period_label
from foretell.table.names import words_of
from foretell.table.reading import Table
from foretell.table.reading.cells import SUMMARY
from foretell.table.unreadable import AmbiguousColumn
from foretell.words import listing

_PART_NAMES = {
    "year": "year yr fy yyyy jahr année annee año ano anno jaar rok год 年",
    "quarter": "quarter qtr q quartal trimestre квартал",
    "month": "month mon mo mnth mm monat mois mes mês mese maand месяц 月",
    "week": "week wk kw woche semaine semana неделя",
    "day": "day dy dd tag jour día dia giorno dag день 日",
    "hour": "hour hr hh stunde heure hora час",
    "minute": "minute min",
    "second": "second sec",
}
_PARTS = {name: part for part, names in _PART_NAMES.items() for name in names.split()}
_TIME_WORDS = {"date", "time", "datetime", "timestamp", "ds", "datum", "fecha", "дата", "время", "日付", "日期"}
_STEP_WORDS = {"t", "step", "timestep", "period", "index", "idx", "tick"}
SOURCE_WORDS = {"series", "store", "shop", "branch", "site", "station", "location", "sensor", "device", "meter"}
_ID_WORDS = SOURCE_WORDS | {
    "id", "code", "city", "region", "country", "item", "sku", "product", "dept", "department", "ticker", "symbol",
}  # fmt: skip
_OTHER_COUNTS = {"age", "state", "district", "zone", "class", "grade", "group", "category", "rank", "level", "type"}
_PERIOD_NAME = re.compile(r"(?i)p[eé]r[ií]od|^(p|pd|per|fp)$|half|semest|dekad")
_DAY_OF_YEAR_NAME = re.compile(r"(?i)^doy$|julian|^[jy]day$|day.?of.?(the.?)?year")
_PER_YEAR = {"half": 2, "quarter": 4, "month": 12, "period": 13, "half-month": 24, "dekad": 36, "week": 53, "day": 366}
_LIMITS = {part: (1, most) for part, most in _PER_YEAR.items()} | {"hour": (0, 24), "epiweek": (1, 53)}
_WEEK_STARTS = {"week": 0, "epiweek": 6}  # ISO's weeks start on Monday, and those of US health statistics on Sunday
_CHAINS = ("month day hour minute second", "week", "quarter", "half", "period", "half-month", "dekad", "day hour")
_YEAR_MEAN = "M13"  # after M01 to M12, in the tables of the US Bureau of Labor Statistics
_TICKS = {"day": clock.DAY, "hour": clock.HOUR, "minute": clock.MINUTE, "second": clock.SECOND}


def is_identifier(name: str) -> bool:
    words = words_of(name)
    naming = _ID_WORDS | {"no", "nr", "nbr", "number", "name", "key", "unique"}
    return words[-1:] in (["id"], ["code"]) or (bool(_ID_WORDS.intersection(words)) and naming.issuperset(words))


def _part_of(name: str) -> str | None:
    words = [
        word for word in words_of(name) if word not in ("fiscal", "iso", "calendar", "name", "number", "no", "nth")
    ]
    return _PARTS.get(words[0]) if len(words) == 1 and not re.fullmatch(r"(?i)q[1-4]", name) else None


def _part_in(column: pl.Series) -> str | None:
    """By its name or else, as in a `period` of M01 to M12 or Q1 to Q4, by its values."""
    if (part := _part_of(column.name)) or column.dtype != pl.String:
        return part
    labels = column.drop_nulls().unique().to_list() if is_period(column[0] or "") else []
    return {12: "month", 4: "quarter"}.get(len(labels)) if len(periods_among(labels)) == len(labels) else None


def infer_time(table: Table, columns: Sequence[str]) -> tuple[str, ...]:
    """The column or columns that hold the time; none if the table has no such thing."""
    frame = table.frame
    dated = [name for name in columns if _holds_dates(table, name)]
    if len(dated) > 1:
        dated = ["ds"] if "ds" in dated else [name for name in dated if frame[name].n_unique() > 1] or dated
        dated = [name for name in dated if not any(_is_period_of(frame[name], frame[other]) for other in dated)]
    if dated:
        return _with_time_of_day(frame, _only(dated), columns)
    if parts := _date_parts(frame, columns):
        return tuple(parts.values())
    whole = [name for name in columns if frame[name].dtype.is_integer()]
    for chosen in (
        [name for name in columns if _TIME_WORDS.intersection(words_of(name)) and not frame[name].dtype.is_float()],
        [name for name in whole if _part_of(name) == "year" or (name == columns[0] and _holds_years(frame[name]))],
        [name for name in columns if _is_step_name(name) and (name in whole or name.lower() != "t")],
        [name for name in columns if name.lower() in _TIME_WORDS],
        [name for name in columns if not is_identifier(name) and spells_even_times(frame[name])],
    ):
        if chosen:
            return (_only(chosen),)
    return ()


def _is_period_of(column: pl.Series, other: pl.Series) -> bool:
    """The day, week or month of each time is no other reading of the time."""
    if not (column.dtype.is_temporal() and other.dtype.is_temporal()) or column.n_unique() >= other.n_unique():
        return False
    return any(other.dt.truncate(unit).dt.date().equals(column.dt.date()) for unit in ("1d", "1w", "1mo", "1q", "1y"))


def _only(candidates: list[str]) -> str:
    if len(candidates) > 1:
        raise InputError(f"Several columns could be the time: {listing(candidates)}. Name one with {option('time')}.")
    return candidates[0]


def _is_step_name(name: str) -> bool:
    words = words_of(name)
    return bool(words) and (_part_of(name) is not None or all(word in _STEP_WORDS for word in words))


def _holds_dates(table: Table, name: str) -> bool:
    """Also true of dates that reading left as text, because they are ambiguous or hold a stray word."""
    column = table.frame[name]
    if column.dtype == pl.String:
        return (table.resembles(name) == "date" and not _is_clock(column)) or bool(_period_label(column))
    return column.dtype in (pl.Date, pl.Datetime)


def _period_label(column: pl.Series) -> str:
    """The shortest label, which shows how they are padded, if the column holds fiscal periods such as FY24-P03."""
    if column.dtype != pl.String or not is_period_label(column.head(50).drop_nulls().first() or ""):  # type: ignore[arg-type]
        return ""
    return min(filter(is_period_label, column.drop_nulls().unique().sort()), key=len)


def _holds_years(column: pl.Series) -> bool:
    years = column.drop_nulls().unique().sort().to_numpy()
    return len(years) > 2 and years[0] >= 1700 and years[-1] <= 2200 and np.median(np.diff(years)) in (1, 5, 10)


def _with_time_of_day(frame: pl.DataFrame, date: str, columns: Sequence[str]) -> tuple[str, ...]:
    clocks = [name for name in columns if name != date and (_is_clock(frame[name]) or _is_hour(frame[name]))]
    if len(clocks) != 1 or not frame[date].is_duplicated().any():
        return (date,)
    if frame[date].dtype == pl.Datetime and (clock.wall_ticks(frame[date].drop_nulls()) % clock.DAY).any():
        return (date,)
    return date, clocks[0], *(name for name in columns if _part_of(name) == "minute")


def _is_hour(column: pl.Series) -> bool:
    """Power markets count the `Hour Ending`, or `HE`, from 1 to 24."""
    first = next(iter(words_of(column.name)), "")
    is_named = first == "he" or _PARTS.get(first) == "hour"
    return _part_of(column.name) == "hour" or (is_named and column.dtype.is_integer() and column.max() in (23, 24))


def _with_colons(column: pl.Series) -> pl.Series:
    """Price lists write 09:30:00 as 93000 or 093000, and loggers as 930."""
    if words_of(column.name) != ["time"] or not (column.dtype.is_integer() or column.dtype == pl.String):
        return column
    digits = column.cast(pl.String)
    width = int(digits.str.len_bytes().fill_null(0).to_numpy().max(initial=0))
    digits = digits.str.zfill(width + width % 2)
    if not digits.str.contains("^([01][0-9]|2[0-4])([0-5][0-9]){1,2}$").all():
        return column
    return digits.str.replace_all("(..)", "${1}:").str.strip_suffix(":")


def _is_clock(column: pl.Series) -> bool:
    column = _with_colons(column)
    if column.dtype != pl.String:
        return column.dtype == pl.Time
    sample = column.head(50).drop_nulls()
    return not sample.is_empty() and sample.str.contains(r"^\d{1,2}[:.]\d\d([:.]\d\d)?( ?[AaPp][Mm])?$").all()


def _date_parts(frame: pl.DataFrame, columns: Sequence[str]) -> dict[str, str]:
    """The column of the year and those of its parts, by their names or else by their values; none without a part."""
    named = {part: name for name in reversed(columns) if (part := _part_in(frame[name]))}
    years = [named["year"]] if "year" in named else [name for name in columns if _may_be_year(frame[name])]
    for year in years:
        if not named.keys() & {"month", "week", "quarter"}:
            named = _counted_parts(frame, columns, year, named)
        for chain in _CHAINS:
            parts = {"year": year}
            for part in chain.split():
                if part not in named or (part == "day" and not _whole_numbers(frame[named[part]]).count()):
                    break
                parts[part] = named[part]
            if len(parts) > 1 and not ([*parts][-1] == "month" and "week" in named):
                return parts
    return {}


def _may_be_year(column: pl.Series) -> bool:
    if not column.dtype.is_numeric() or is_identifier(column.name) or not column.head(50).is_between(1700, 2200).all():
        return False
    years = column.drop_nulls().unique().to_numpy()
    return 0 < 2 * len(years) < len(column) and not (years % 1).any() and np.ptp(years) < 2 * len(years)


def _counted_parts(frame: pl.DataFrame, columns: Sequence[str], year: str, named: dict[str, str]) -> dict[str, str]:
    """`named`, and the columns that count through the year, and then through the month and the day."""
    place, free = columns.index(year), [name for name in columns if name != year and name not in named.values()]
    free = [name for name in free if not is_identifier(name) and _OTHER_COUNTS.isdisjoint(words_of(name))]
    away = {name: abs(columns.index(name) - place - 0.1) for name in free}
    for name in sorted(free, key=lambda name: (not _PERIOD_NAME.search(name), away[name])):
        spare = any(frame[other].dtype.is_numeric() for other in frame.columns if other not in (year, name))
        if (part := _part_counted(frame[year], frame[name], away[name] < 1.5 and spare)) is None or part in named:
            continue
        found, onward = {part: name}, columns[columns.index(name) :: -1 if name in columns[:place] else 1][1:]
        for finer, other in zip({"month": ("day", "hour"), "day": ("hour",)}.get(part, ()), onward, strict=False):
            numbers, (low, high) = _whole_numbers(frame[other]), ((1, 31) if finer == "day" else (0, 24))
            coarser = frame.select(year, *found.values())
            splits = coarser.with_columns(numbers).n_unique() > (10 if finer == "day" else 3) * coarser.n_unique()
            if other not in free or numbers.has_nulls() or not numbers.is_between(low, high).all() or not splits:
                break
            found[finer] = other
        return found | named
    return named


def _part_counted(years: pl.Series, column: pl.Series, beside: bool) -> str | None:
    """The part of the year that the column counts, with few left out, if any."""
    sample = column.head(50).drop_nulls()
    if column.dtype == pl.String and len(sample) and all(_month(label) or label == _YEAR_MEAN for label in sample):
        return "month"
    if _whole_numbers(sample).has_nulls() or (numbers := _whole_numbers(column)).count() < max(column.count(), 1):
        return None
    pairs = pl.DataFrame({"year": _whole_numbers(years), "number": numbers}).drop_nulls()
    if pairs.is_empty() or not numbers.is_between(1, 366).all():
        return None
    if _DAY_OF_YEAR_NAME.search(column.name):
        return "day"
    year, number, rows = pairs.group_by(pl.all()).len().sort(pl.all()).to_numpy().T
    part, most = next((part, most) for part, most in _PER_YEAR.items() if number.max() <= most)
    if year[0] == year[-1] and number.max() < 12:  # the first months of one year
        part, most = "month", 12
    reaches = number.max() >= most - (part in ("week", "day")) or (part == "day" and year[0] == year[-1])
    steady = len(rows) >= (0.6 if part == "day" else 0.8) * (np.ptp(year * most + number) + 1)
    if _PERIOD_NAME.search(column.name) or (column.dtype == pl.String and column.str.contains("^[HQPW][0-9]").all()):
        if not steady or not (reaches or year[0] == year[-1]):
            raise InputError(
                f"Column {column.name!r} counts to {number.max()} within each {years.name!r}, which is no known "
                f"calendar. Give a column of dates or steps with {option('time')}, or name it in {option('by')}."
            )
        return part
    # Four of something in every year may as well be regions. Away from the year, it must split the rows evenly.
    usual = part in ("month", "period", "week", "day") or (part == "quarter" and words_of(column.name) == ["column"])
    return part if usual and steady and reaches and (beside or np.mean(np.diff(rows) == 0) > 0.8) else None


def _whole_numbers(column: pl.Series) -> pl.Series:
    """Also from `07` and `P07`. Null where there is none."""
    if column.dtype.is_integer():
        return column.cast(pl.Int64, strict=False)
    if column.dtype.is_numeric():
        return (
            pl.select(pl.when(column % 1 == 0).then(column)).to_series().cast(pl.Int64, strict=False).alias(column.name)
        )
    if column.dtype != pl.String:
        return pl.Series(column.name, dtype=pl.Int64).extend_constant(None, len(column))
    distinct = column.drop_nulls().unique()
    numbers = distinct.str.extract(r"^\D{0,8}([0-9]{1,4})\D?$").cast(pl.Int64)
    return column.replace_strict(distinct, numbers, default=None, return_dtype=pl.Int64)


def time_parts(table: Table, columns: Sequence[str]) -> tuple[str, ...]:
    """What each of several columns is: a "date", a "clock", or a part such as "year" or "day"."""
    frame = table.frame
    if len(columns) < 2:
        return ()
    parts = {name: "date" for name in columns if _holds_dates(table, name)}
    order = list(_TICKS)[1:] if parts else ["year", "month", *_TICKS]
    parts |= {name: "clock" for name in columns if name not in parts and _is_clock(frame[name])}
    rest = [name for name in columns if name not in parts]
    found = {name: part for part, name in _date_parts(frame, rest).items()}
    parts |= {name: found.get(name) or _part_in(frame[name]) or part for name, part in zip(rest, order, strict=False)}
    if len(set(parts.values())) < len(columns) or {"date", "year"}.isdisjoint(parts.values()):
        raise InputError(
            f"No time can be built from {listing(columns)}. Give {option('time')} a date and a time of day, "
            "or a year and then its quarter, week, or month, day, hour and minute."
        )
    named = {part: name for name, part in parts.items()}
    if named.keys() == {"year", "week"}:
        years, weeks = (_whole_numbers(frame[named[part]]) for part in ("year", "week"))
        long = years.filter(weeks == 53).drop_nulls().to_numpy()
        if _week_starts(long, 53, "week")[1].any() and not _week_starts(long, 53, "epiweek")[1].any():
            parts[named["week"]] = "epiweek"
    return tuple(parts[name] for name in columns)


def _week_starts(years: np.ndarray, weeks: np.ndarray | int, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """The first day of each week, and whether its year has no such week. Week 1 is the one that holds 4 January."""
    fourth = clock.first_day((years - 1970) * 12) + 3
    days = fourth - (clock.weekday(fourth) - _WEEK_STARTS[kind]) % 7 + 7 * (weeks - 1)
    return days, clock.month_of(days + 3) // 12 != years - 1970


def written_periods(table: Table, columns: Sequence[str]) -> str:
    """One of the labels, if the times, in these columns or else in the headers, are fiscal periods with no dates."""
    if len(columns) > 1:
        return "2000-P01" * ("period" in time_parts(table, columns))
    if not columns:
        return _period_label(pl.Series((dated_headers(table, table.frame.columns) or ((),))[0]))
    return _period_label(table.frame[columns[0]])


def read_times(table: Table, columns: Sequence[str], known_parts: Sequence[str] = ()) -> pl.Series:
    """One time per row, from one column or built from several. A few later rows need the first table's `time_parts`."""
    if len(columns) == 1:
        return table.times(columns[0]).alias(columns[0])
    frame = table.frame
    named = dict(zip(known_parts or time_parts(table, columns), columns, strict=True))
    dates, clocks = ([named.pop(kind)] if kind in named else [] for kind in ("date", "clock"))
    if "month" in named and frame[named["month"]].dtype == pl.String:
        frame = frame.with_columns(pl.col(named["month"]).replace(_YEAR_MEAN, None))
        table = replace(table, frame=frame)
    blank = frame.select(pl.any_horizontal(pl.col(columns).is_null())).to_series()
    parts = {part: _part_numbers(table, name, part) for part, name in named.items()}
    if dates:
        ticks = clock.wall_ticks(table.times(dates[0]).fill_null(strategy="max"))
    else:
        ticks = _days_from_parts(parts, ~blank.to_numpy(), table) * clock.DAY
    ticks = ticks + sum(parts[part] * _TICKS[part] for part in ("hour", "minute", "second") if part in parts)
    ticks = ticks + sum(_time_of_day(table, name) for name in clocks)
    times = clock.to_datetimes(ticks, None).alias("time")
    times = times if clocks or "hour" in parts else times.cast(pl.Date)
    return times.scatter(blank.arg_true(), None) if blank.any() else times


def _part_numbers(table: Table, name: str, part: str) -> np.ndarray:
    column = _whole_numbers(table.frame[name])
    if part == "month" and table.frame[name].dtype == pl.String:
        column = column.fill_null(month_numbers(table.frame[name]))
    low, high = _LIMITS.get(part, (0, 9999) if part == "year" else (0, 60))
    fits = column.is_between(low, high).fill_null(False)
    if (wrong := (table.frame[name].is_not_null() & ~fits).arg_true()).len():
        raise InputError(
            f"Column {name!r} holds {table.frame[name][wrong[0]]!r} in {table.place(wrong[0])}, which is no {part}. "
            f"Correct it, or name other columns with {option('time')}."
        )
    if part == "year" and (column < 100).all():
        column = column.replace(full_years(set(column.drop_nulls().unique())))
    return column.fill_null(low).to_numpy()


def _days_from_parts(parts: dict[str, np.ndarray], given: np.ndarray, table: Table) -> np.ndarray:
    january = (parts["year"] - 1970) * 12
    if "period" in parts:
        return clock.first_day(january + np.minimum(parts["period"], 12) - 1) + THIRTEENTH * (parts["period"] == 13)
    for part in parts.keys() & {"half", "half-month", "dekad"}:
        months, rest = np.divmod(12 * (parts[part] - 1), _PER_YEAR[part])
        return clock.first_day(january + months) + 30 * rest // _PER_YEAR[part]
    if "month" in parts:
        _refuse_fiscal_years(parts["year"], parts["month"], table)
    if (week := min(parts.keys() & _WEEK_STARTS, default="")) and "day" not in parts:
        days, wrong = _week_starts(parts["year"], parts[week], week)
    else:
        months = january + (parts["month"] - 1 if "month" in parts else 3 * (parts.get("quarter", 1) - 1))
        days = clock.first_day(months) + parts.get("day", 1) - 1
        wrong = days >= clock.first_day(months + (1 if "month" in parts else 12))
    if (rows := np.flatnonzero(wrong & given)).size:
        shown = ", ".join(f"{part} {numbers[rows[0]]}" for part, numbers in parts.items())
        raise InputError(f"There is no date with {shown}, as in {table.place(int(rows[0]))}. Correct that row.")
    return days


def _refuse_fiscal_years(years: np.ndarray, months: np.ndarray, table: Table) -> None:
    """Years that turn between June and July would put each autumn after the spring that follows it."""
    year_steps, month_steps = np.diff(years), np.diff(months)
    turns = np.flatnonzero((np.abs(year_steps) == 1) & (month_steps == year_steps))
    wraps = np.count_nonzero((np.abs(month_steps) == 11) & (year_steps == 0))
    if wraps and turns.size and 2 * turns.size >= np.count_nonzero(year_steps):
        raise InputError(
            f"The year changes at month {months[turns[0] + 1]}, in {table.place(int(turns[0]) + 1)}, so it seems to be "
            f"a fiscal year. Give calendar years, or a column of dates with {option('time')}."
        )


def _time_of_day(table: Table, name: str) -> np.ndarray:
    column = _with_colons(table.frame[name])
    if column.dtype == pl.Time:
        return column.to_physical().fill_null(0).to_numpy() // 1000
    pattern = r"(?i)^(\d{1,2})[:.](\d\d)(?:[:.](\d\d))? ?([ap]m)?$"
    hour, minute, second, half = column.str.extract_groups(pattern).struct.unnest().get_columns()
    if (wrong := (hour.is_null() & column.is_not_null()).arg_true()).len():
        raise InputError(
            f"Column {name!r} holds {column[wrong[0]]!r} in {table.place(wrong[0])}, which is no time of day. "
            "Write it like 14:30."
        )
    hours, minutes, seconds = (part.cast(pl.Int64).fill_null(0).to_numpy() for part in (hour, minute, second))
    afternoon = (half.str.to_lowercase() == "pm").fill_null(False).to_numpy()
    hours = np.where(half.is_null().to_numpy(), hours, hours % 12 + 12 * afternoon)
    return ((hours * 60 + minutes) * 60 + seconds) * clock.SECOND


def dated_headers(table: Table, columns: Sequence[str], least: int = 3) -> tuple[tuple[str, ...], pl.Series] | None:
    """The columns that are named after times, and those times."""
    shapes = {name: "" if re.search(SUMMARY, name) else _shape(name) for name in columns}
    common = Counter(shape for shape in shapes.values() if "9" in shape).most_common(1)
    names = tuple(name for name in columns if common and shapes[name] == common[0][0])
    if len(names) < least:
        return None
    numbered = [
        re.fullmatch(r"(?i)(?:[dtvxy]|day|week|month|period|step|year|yr|fy)[ _]?(\d+)", name) for name in names
    ]
    headers = [match[1] for match in numbered if match] if all(numbered) and len(names) >= 2 * least else list(names)
    try:
        times = parse_times(pl.Series(headers), table.options.date_format)
    except AmbiguousColumn:
        raise
    except InputError:
        return None
    return None if times.has_nulls() else (names, times.alias(words_of(names[0])[0] if all(numbered) else "time"))


def _shape(header: str) -> str:
    """Alike for `Jan. 2019`, `May 2019` and `Jun. 2019 (p)`."""
    return re.sub(r"[^\W\d_]+\.?", "a", re.sub(r"\d+", "9", re.sub(FOOTNOTE_MARK, "", header.strip())))


def _month(label: str) -> int | None:
    return int(label[1:]) if re.fullmatch(r"M(0[1-9]|1[0-2])", label) else month_number(label)


def _quarter(label: str) -> int | None:
    return int(label[-1]) if re.fullmatch(r"(?i)(q|qtr|quarter) ?[1-4]", label) else None


def is_period(label: str) -> bool:
    return bool(_month(label) or _quarter(label))


def periods_among(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels of all twelve months, or else of all four quarters, in order; none if any is lacking."""
    for number, count in ((_month, 12), (_quarter, 4)):
        found = {number(label): label for label in reversed(labels)}
        if found.keys() >= set(range(1, count + 1)):
            return tuple(found[index] for index in range(1, count + 1))
    return ()


def are_years(times: pl.Series) -> bool:
    return times.dtype.is_integer() and times.is_between(*YEARS).all()


def period_starts(years: pl.Series, count: int) -> pl.Series:
    """[count * years]; the first day of each of the `count` periods, in each of the years."""
    months = (years.to_numpy() - 1970) * 12 + np.arange(0, 12, 12 // count)[:, None]
    return pl.Series("time", clock.first_day(months.ravel())).cast(pl.Date)
