"""Tables as CSV that is safe to open in a spreadsheet."""

import polars as pl
import polars.selectors as cs

MEDIA_TYPE = "text/csv; charset=utf-8"


def to_csv(table: pl.DataFrame, header: bool = True, decimals: int | None = None) -> bytes:
    """Times are written in RFC 3339 UTC and NaN as nothing. Text that would run as a formula gets a leading quote."""
    safe = table.with_columns(cs.string().str.replace(r"^([=+\-@\t\r])", "'$1"), cs.float().fill_nan(None))
    text = safe.write_csv(include_header=header, datetime_format="%Y-%m-%dT%H:%M:%SZ", float_precision=decimals)
    return text.encode()
