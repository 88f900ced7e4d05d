"""Reading a whole column as times, in one format."""

import re
from collections.abc import Sequence
from datetime import MAXYEAR, UTC, datetime

import polars as pl

from foretell.errors import option, subject
from foretell.table.dates.choosing import NoReading, choose_reading, shared_readings
from foretell.table.dates.days import day_readings, month_number, month_numbers
from foretell.table.dates.numeric import is_named_as_week, times_from_numbers
from foretell.table.dates.periods import is_period_label, read_period_labels
from foretell.table.dates.time_of_day import in_zone, split_stamps

__all__ = [
    "FOOTNOTE_MARK",
    "iso_format",
    "month_number",
    "month_numbers",
    "parse_times",
    "plainest",
    "written_length",
    "written_order",
]

FOOTNOTE_MARK = r"\s*(?:[*†]+|[(\[][a-zA-Z0-9][)\]])$"  # as on a provisional year
_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d(?:([ T])\d\d:\d\d(:\d\d)?)?")
_TWO_NUMBERS = re.compile(r"\s*(\d\d?)[./ -]+(\d\d?)[./ -]")
_ORDERS = {"dmy": ("dmy",), "mdy": ("mdy",), "ymd": ("ymd", "short ymd")}
_LENGTHS = {"quarter": "1q", "half": "6mo", "week": "1w"} | dict.fromkeys(("ym", "my", "named month"), "1mo")


def parse_times(
    strings: pl.Series | Sequence[str], date_format: str | None = None, usual: str | None = None
) -> pl.Series:
    """Date or Datetime, or Int64 for years and step numbers. Nulls stay null; any other failure is an InputError.

    `usual` is the order, "dmy" or "mdy", to take if the dates allow it.
    """
    column = strings if isinstance(strings, pl.Series) else pl.Series(strings, dtype=pl.String)
    if column.dtype.is_numeric() and date_format is None:
        return plainest(times_from_numbers(column))
    if column.dtype.is_float() and ((column == column.round()) & (column.abs() < 2**63)).all():
        column = column.cast(pl.Int64)
    texts = column.cast(pl.String)
    if not texts.count():
        return texts.cast(pl.Date)
    if date_format is None and (times := _from_iso(texts)) is not None:
        return plainest(times)
    distinct = texts.drop_nulls().unique(maintain_order=True)
    tidy = distinct.str.normalize("NFKC").str.strip_chars().str.replace(FOOTNOTE_MARK, "")
    if is_named_as_week(texts.name) and date_format is None:
        tidy = tidy.str.replace(r"^([0-9]{4})[-/_ ]([0-9]{1,2})$", "${1}-W${2}")
    try:
        times = plainest(_from_text(tidy, usual=usual) if date_format is None else _from_format(tidy, date_format))
    except NoReading as failure:
        written = distinct.filter((tidy == failure.text) | (split_stamps(tidy)["day"] == failure.text))[0]
        raise failure.kind(texts.name, (texts == written).arg_true()[0], written, failure.problem) from None
    return times.gather(texts.replace_strict(distinct, pl.int_range(len(distinct), eager=True))).alias(texts.name)


def written_order(texts: pl.Series, times: pl.Series) -> str | None:
    """Whether `texts`, which were read as `times`, give the day first ("dmy") or the month ("mdy"), if either."""
    telling = (times.dt.day() != times.dt.month()).arg_true()
    if telling.is_empty() or not (match := _TWO_NUMBERS.match(texts[telling[0]])):
        return None
    time = times[telling[0]]
    return {(time.day, time.month): "dmy", (time.month, time.day): "mdy"}.get((int(match[1]), int(match[2])))


def written_length(text: str) -> str:
    """How long the period is that a time names, as Polars writes durations: "1mo" for 2020-06."""
    if ":" in text:
        return "1us"
    readings = day_readings(re.sub(r"^(\d{4})(\d\d)$", r"\1-\2", text.strip()))
    return next((_LENGTHS[name] for name in readings if name in _LENGTHS), "1d")


def iso_format(text: str) -> str | None:
    """The format of a plain ISO 8601 date or time, which Polars reads many times faster than any other."""
    match = _ISO.fullmatch(text)
    if match is None:
        return None
    return "%Y-%m-%d" + (f"{match[1]}%H:%M" if match[1] else "") + (":%S" if match[2] else "")


def plainest(times: pl.Series) -> pl.Series:
    """Dates, if no time has an hour or a zone."""
    if times.dtype == pl.Datetime("us", None) and (times.to_physical() % 86_400_000_000 == 0).all():
        return times.dt.date()
    return times


def _from_iso(texts: pl.Series) -> pl.Series | None:
    first = texts.drop_nulls()[0]
    pattern = iso_format(first)
    if pattern is None or (texts.str.len_bytes() != len(first)).any():
        return None
    times = texts.str.strptime(pl.Datetime("us") if "%H" in pattern else pl.Date, pattern, strict=False)
    return times if times.count() == texts.count() else None


def _from_text(texts: pl.Series, orders: tuple[str, ...] = (), usual: str | None = None) -> pl.Series:
    numbers = texts.cast(pl.Int64, strict=False)
    if not numbers.has_nulls() and not orders:
        return times_from_numbers(numbers)
    if numbers.count() > numbers.null_count() and not orders:
        raise NoReading(texts.filter(numbers.is_null())[0], "which is not a number like the other times. Correct it.")
    if is_period_label(texts[0]):
        return read_period_labels(texts)
    stamps = split_stamps(texts)
    days = stamps["day"].unique(maintain_order=True)
    readings = shared_readings(days)
    if not stamps["valid"].all():
        raise NoReading(texts.filter(~stamps["valid"])[0], "whose time of day or zone is not known. Correct it.")
    if orders:
        readings = {name: dates for name, dates in readings.items() if name in orders}
        if not readings:
            raise NoReading(texts[0], f"which does not match {subject('date_format')}.")
    elif usual in readings:
        readings = {usual: readings[usual]}
    instants = {
        name: stamps["day"].replace_strict(days, pl.Series(dates)).cast(pl.Datetime("us")) + stamps["clock"]
        for name, dates in readings.items()
    }
    name = choose_reading(days, readings, instants) if len(readings) > 1 else next(iter(readings))
    if name in ("year", "split year"):
        return instants[name].dt.year().cast(pl.Int64)
    return _zoned(texts, instants[name], stamps["offset"], stamps["zone"][0])


def _zoned(texts: pl.Series, local: pl.Series, offsets: pl.Series, zone: str | None) -> pl.Series:
    if not offsets.count():
        return local
    if offsets.has_nulls():
        problem = "which has no time zone although other rows have one. Give all of them one, or none."
        raise NoReading(texts.filter(offsets.is_null())[0], problem)
    times = in_zone(local, offsets, zone)
    beyond = times.dt.convert_time_zone("UTC").dt.year() > MAXYEAR
    if beyond.any():
        raise NoReading(texts.filter(beyond)[0], "which is past the last time that can be held. Leave it empty.")
    return times


def _from_format(texts: pl.Series, date_format: str) -> pl.Series:
    """The format need only settle the order of day, month and year: a time of day may follow, in any usual form."""
    letters = re.findall("%-?([dmyYe])" if "%" in date_format else "(?i)([dmy])\\1*", date_format)
    order = "".join(letters).lower().replace("e", "d")[:3]
    if order in _ORDERS:
        try:
            return _from_text(texts, _ORDERS[order])
        except NoReading:
            pass
    try:
        return _from_strptime(texts, date_format)
    except NoReading:
        # The format is for the files that need it. ISO dates beside them, as in a file of future drivers, do not.
        if order != "ydm" and (times := _from_iso(texts)) is not None:
            return times
        raise


def _from_strptime(texts: pl.Series, date_format: str) -> pl.Series:
    times = []
    for text in texts:
        try:
            times.append(datetime.strptime(text.zfill(8) if date_format in ("%d%m%Y", "%m%d%Y") else text, date_format))
        except (ValueError, re.error):
            problem = f"which does not match {option('date_format', date_format)}. Correct the value or the format."
            raise NoReading(text, problem) from None
    local = pl.Series([time.replace(tzinfo=None) for time in times], dtype=pl.Datetime("us"))
    offsets = [(time.replace(tzinfo=UTC) - time).total_seconds() // 60 if time.tzinfo else None for time in times]
    return _zoned(texts, local, pl.Series(offsets, dtype=pl.Float64).cast(pl.Int64), None)
