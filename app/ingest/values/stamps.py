"""Dates and times as people and programs spell them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from app.ingest.values import calendar

Order = Literal["dmy", "mdy"]
WALL = pl.Datetime("us")

_RFC3339 = "%Y-%m-%dT%H:%M:%S%.f%#z"
_RESPELLINGS = (
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +", ""),
    (r"^(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?),? +(\S+\d|\w+ \w+,? \d{4})$", "$2 $1"),
    (r"(\d:\d\d) +[-–] +\d\d?:\d\d$", "$1"),
    (r"^(\p{L}{3,})\.? +(\d\d?)(?:st|nd|rd|th)?,? +", "$2 $1 "),
    (r"^(\d{8,})\.0$", "$1"),
    (r"^(\d{4})年(\d\d?)月(\d\d?)日", "$1-$2-$3 "),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _]?(\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _]?(\d\d)(\d\d)", "$1-$2-$3 $4:$5"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[t_]?", "$1-$2-$3 "),
)
_STAMP = (
    r"^(?<a>\d{1,4})(?<mark>[-./ ]) ?(?<b>\d\d?|\p{L}{3,})\.?[-./ ] ?(?<c>\d{1,4})\.?"
    r"(?:[t ,_]+(?<hour>\d\d?)(?:[:.h](?<minute>\d\d)?(?:[:.](?<second>\d\d(?:[.,]\d+)?))?)?"
    r" *(?:uhr)?(?:(?<half>[ap])\.?m\.?)? *(?<zone>z|utc|gmt|mez|mesz|cet|cest)?"
    r"(?:(?<sign>[+-])(?<zone_hour>[01]?\d):?(?<zone_minute>[0-5]\d)?)?)? *$"
)
_ZONE_S = {"z": 0, "utc": 0, "gmt": 0, "mez": 3600, "cet": 3600, "mesz": 7200, "cest": 7200}
# Unix time from 2001 to 2030, in seconds or milliseconds. From 19 on, ten digits are a date and an hour.
_UNIX = r"^1[0-8]\d{8}(\.\d+|\d{3})?$"
# Days as spreadsheets count them, from 1982 to 2064.
_SERIAL = r"^[3-5]\d{4}([.,]\d+)?$"
_SERIAL_1970 = 25_569


@dataclass(frozen=True)
class Spelling:
    """What a whole column of times shows of how it is written. None where no time tells."""

    day_first: str | None  # a date that can only be read so
    month_first: str | None
    undecided: str | None  # one that can be read both ways
    dotted: bool | None
    has_24: bool | None  # a local time of 24:00
    has_hours: bool | None  # other than midnight
    year_last: bool | None
    midnights: int


def _parts(text: pl.Expr) -> pl.Expr:
    plain = text.str.normalize("NFKC").str.to_lowercase().str.strip_chars(" \t'\"").str.replace("−", "-")
    for pattern, spelling in _RESPELLINGS:
        plain = plain.str.replace(pattern, spelling)
    return plain.str.extract_groups(_STAMP)


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def spelling(pieces: Iterable[pl.LazyFrame]) -> Spelling:
    """Of the column `text`."""
    a, b, text = _number("a"), _number("b"), pl.col("text")
    year_last = (pl.col("a").str.len_chars() <= 2) & b.is_not_null()
    local = pl.col("a").is_not_null() & pl.col("zone").is_null() & pl.col("sign").is_null()
    midnight = local & (_number("hour").fill_null(0) == 0) & (_number("minute").fill_null(0) == 0)
    signs = {
        "day_first": pl.when(year_last & a.is_between(13, 31) & (b <= 12)).then(text),
        "month_first": pl.when(year_last & b.is_between(13, 31) & (a <= 12)).then(text),
        "undecided": pl.when(year_last & (a != b) & (a <= 12) & (b <= 12)).then(text),
        "dotted": year_last & (pl.col("mark") == "."),
        "has_24": local & (_number("hour") == 24),
        "has_hours": pl.col("a").is_not_null() & ~midnight,
        "year_last": year_last,
    }
    found = [
        piece.unique()
        .with_columns(parts=_parts(text))
        .unnest("parts")
        .select(**{name: sign.max() for name, sign in signs.items()}, midnights=midnight.sum())
        .collect()
        for piece in pieces
    ]
    return Spelling(*pl.concat(found).max().row(0))


def respelled(text: pl.Expr, time_format: str) -> pl.Expr:
    """Times in a format of `strptime`, as ISO 8601."""
    text = text.cast(pl.String).str.strip_chars()
    if not has_hours(time_format):
        return text.str.to_date(time_format, strict=False).dt.to_string("%F")
    if not re.search("%[-_0]?[MTRXsc+]", time_format):  # polars takes no hour without its minute
        text, time_format = text + " 00", f"{time_format} %M"
    offset = "%:z" if re.search("%[:#]*[z+]", time_format) else "Z" if "%s" in time_format else ""
    return text.str.to_datetime(time_format.replace(".%f", "%.f"), strict=False).dt.to_string(f"%FT%T%.f{offset}")


def has_hours(time_format: str) -> bool:
    return bool(re.search("%[-_0]?[HIklTRXsc+]", time_format))


def are_exact(stamps: pl.Series) -> bool:
    """Whether they are RFC 3339 or of a type of their own, and so leave no doubt."""
    return stamps.dtype != pl.String or not stamps.str.to_datetime(_RFC3339, strict=False).has_nulls()


def parse(stamps: pl.Series, order: Order | None, dates: bool = False) -> pl.DataFrame:
    """`wall`, the time as written or null, and `offset_s` from UTC where one is written.

    With `dates`, a date alone stands for the start of its day."""
    if isinstance(stamps.dtype, pl.Datetime):
        zoned = stamps.dtype.time_zone is not None
        wall = stamps.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zoned else stamps
        return pl.select(wall=wall.cast(WALL)).with_columns(offset_s=pl.lit(0 if zoned else None, pl.Int64))
    text = stamps.cast(pl.String).rename("text")
    exact = text.str.to_datetime(_RFC3339, strict=False, time_unit="us", time_zone="UTC")
    if exact.null_count() == text.null_count():
        return parse(exact, order)
    spelled = _parse_spelled(text.unique().to_frame(), order, dates)
    return text.to_frame().join(spelled, on="text", how="left", maintain_order="left").drop("text")


def _parse_spelled(texts: pl.DataFrame, order: Order | None, dates: bool) -> pl.DataFrame:
    text, half = pl.col("text").str.strip_chars(), pl.col("half")
    hour = pl.when(half.is_null()).then(_number("hour")).otherwise(_number("hour") % 12 + 12 * (half == "p"))
    minute = _number("minute").fill_null(0)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    of_day_s = hour * 3600 + minute * 60 + second
    possible = (minute < 60) & (second < 61) & (of_day_s <= 24 * 3600) & (half.is_null() | (_number("hour") <= 12))
    # Spreadsheets leave out the time at midnight. Without other hours on its day, though, a date is a whole day.
    bare_midnight = pl.col("hour").is_null() & ((pl.col("of_day_s").min().over("date") > 0) | dates)
    since_midnight_s = pl.when(bare_midnight).then(0).otherwise("of_day_s")
    wall = pl.col("date").cast(WALL) + _seconds(since_midnight_s)

    signed_s = (_number("zone_hour") * 3600 + _number("zone_minute").fill_null(0) * 60) * (
        1 - 2 * (pl.col("sign") == "-").cast(pl.Int64)
    )
    offset_s = signed_s.fill_null(pl.col("zone").replace_strict(_ZONE_S, default=None, return_dtype=pl.Int64))
    unix = pl.when(text.str.contains(_UNIX)).then(text.cast(pl.Float64, strict=False))
    unix_s = pl.when(unix > 1e11).then(unix / 1000).otherwise(unix)
    days = pl.when(text.str.contains(_SERIAL)).then(text.str.replace(",", ".").cast(pl.Float64, strict=False))
    serial_s = pl.when((days % 1 > 0).any() | dates).then(((days - _SERIAL_1970) * 24 * 3600).round())
    return (
        texts.with_columns(parts=_parts(text))
        .unnest("parts")
        .with_columns(date=_date(order), of_day_s=pl.when(possible).then(of_day_s))
        .select(
            "text",
            wall=wall.fill_null(pl.lit(0).cast(WALL) + _seconds(unix_s.fill_null(serial_s))),
            offset_s=pl.when(unix.is_not_null()).then(0).otherwise(offset_s),
        )
    )


def _seconds(seconds: pl.Expr) -> pl.Expr:
    return pl.duration(microseconds=(seconds * 1e6).round().cast(pl.Int64))


def _date(order: Order | None) -> pl.Expr:
    a, b, c = _number("a"), _number("b"), _number("c")
    named = pl.col("b").replace_strict(calendar.MONTHS, default=None, return_dtype=pl.Int64)
    year_first = pl.col("a").str.len_chars() == 4
    month_first = pl.lit(order == "mdy") & named.is_null() & ~year_first
    last_year = pl.when(pl.col("c").str.len_chars() == 2).then(c + pl.when(c < 70).then(2000).otherwise(1900))
    # 20-01-05 has three readings.
    unclear = (pl.col("mark") == "-") & named.is_null() & (pl.col("c").str.len_chars() == 2)
    year = pl.when(year_first).then(a).when(~unclear).then(last_year.fill_null(c))
    month = pl.when(month_first).then(a).otherwise(named.fill_null(b))
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    return pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
