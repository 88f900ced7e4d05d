"""The time of day and the offset from UTC that follow a date."""

import re
import zoneinfo
from collections.abc import Iterator

import polars as pl

_CLOCK = (
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?\s*(?P<half>[ap]\.?m\.?)?"
    r"\s*(?:(?:utc|gmt)?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?\s*(?P<label>[a-z]{1,4})?"
    r"(?:\s?\[?(?P<zone>[a-z_]+/[a-z_/+\d-]+)\]?)?"
)
_STAMP = rf"(?i)^(?P<day>.*?)(?:t|[\s,_:-]+(?:at\s)?){_CLOCK}$"
# Rarer forms, each with what turns it into one that _STAMP reads.
_REWRITES = {
    r"^(.{8,}?)(?: - | – |/)[0-9]{2,4}[-./][0-9]{2}[-./][0-9]{2}.*$": "${1}",  # a range, which is known by its start
    r"^([0-9]{8})T([0-9]{2})([0-9]{2})([0-9]{2})": "${1} ${2}:${3}:${4}",
    r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]([0-9]{1,2})(Z?)$": "${1} ${2}:00${3}",
    r"(?i) ([0-9]{1,2}) ?([ap]m)$": " ${1}:00 ${2}",
    r"([0-9]{1,2})[時时]([0-9]{2})分$": " ${1}:${2}",
    r"([0-9]{1,2})[時时]$": " ${1}:00",
}
_HOURS_BY_LABEL = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "BST": 1, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2},
    **{"EET": 2, "EEST": 3, "MSK": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
# Many zones share their clock changes. These are the names by which people know them.
_FAMILIAR_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Helsinki", "Europe/Moscow", "Asia/Kolkata", "Australia/Sydney"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "Pacific/Auckland"),
)


def day_part(text: str) -> str:
    """One text without its time of day, as `split_stamps` would give it."""
    for pattern, replacement in _REWRITES.items():
        text = re.sub(pattern, replacement.replace("${", "\\g<").replace("}", ">"), text)
    stamp = re.match(_STAMP, text)
    return stamp["day"] if stamp else text


def split_stamps(texts: pl.Series) -> pl.DataFrame:
    """`day` (text), `clock` (Duration, 0 if none), `offset` (minutes or null), `zone` (text or null) and `valid`."""
    for pattern, replacement in _REWRITES.items():
        if len(texts) and re.search(pattern, texts[0]):
            texts = texts.str.replace(pattern, replacement)
    parts = texts.str.extract_groups(_STAMP).struct.unnest()
    hour, minute, second, hours, minutes = (
        pl.col(name).cast(pl.Int64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half").str.head(1).str.to_lowercase()
    full_hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "p") * 12)
    fraction = pl.col("fraction").str.head(6).str.pad_end(6, "0").cast(pl.Int64, strict=False).fill_null(0)
    seconds = (full_hour * 60 + minute) * 60 + second
    labelled = pl.col("label").str.to_uppercase().replace_strict(_HOURS_BY_LABEL, default=None, return_dtype=pl.Int64)
    offset = (pl.col("sign").replace_strict({"+": 1, "-": -1}, default=None) * (hours * 60 + minutes)).fill_null(
        labelled * 60
    )
    return parts.select(
        pl.col("day").fill_null(texts),
        clock=pl.duration(microseconds=seconds * 1_000_000 + fraction, time_unit="us"),
        offset=offset,
        zone="zone",
        valid=(seconds <= 86_400)
        & (minute < 60)
        & (second < 60)
        & (offset.is_not_null() | (pl.col("label").is_null() & pl.col("zone").is_null())),
    )


def in_zone(local: pl.Series, offsets: pl.Series, named: str | None) -> pl.Series:
    """Local times as instants in a zone that has those offsets then. Text gives offsets, but a forecast needs rules."""
    instants = (local - (offsets * 60_000_000).cast(pl.Duration("us"))).dt.replace_time_zone("UTC")
    ordered = pl.DataFrame({"instant": instants, "offset": offsets}).drop_nulls().sort("instant")
    changes = pl.col("offset").ne_missing(pl.col("offset").shift(1)) | pl.col("offset").ne_missing(
        pl.col("offset").shift(-1)
    )
    probes = ordered.filter(changes & (pl.col("instant").dt.year() < 9999)).head(40).rows()
    for zone in _candidate_zones(ordered["offset"], named):
        rules = zoneinfo.ZoneInfo(zone)
        if all(when.astimezone(rules).utcoffset().total_seconds() == 60 * gap for when, gap in probes):
            zoned = instants.dt.convert_time_zone(zone)
            if (zoned.dt.replace_time_zone(None) == local).all():
                return zoned
    return instants


def _candidate_zones(offsets: pl.Series, named: str | None) -> Iterator[str]:
    if named and named in zoneinfo.available_timezones():
        yield named
    hours, minutes = divmod(offsets[0] if len(offsets) else 0, 60)
    if offsets.n_unique() <= 1 and not minutes and -12 <= hours <= 14:
        yield f"Etc/GMT{-hours:+d}" if hours else "UTC"
    yield from _FAMILIAR_ZONES
    yield from sorted(zone for zone in zoneinfo.available_timezones() if "/" in zone)
