"""Positions for a log that has none, from a GPX track recorded beside it."""

from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from app.errors import BadInput
from app.ingest.kinds import INSTANT

# A receiver that saves space logs a point only every so often. Over a longer gap the way taken is unknown.
LONGEST_GAP_S = 30


def is_track(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<gpx" in file.read(2048)


def read(path: Path) -> pl.DataFrame:
    """The track's points: time, lon, lat."""
    points = []
    try:
        for _, element in ElementTree.iterparse(path):
            if element.tag.endswith("trkpt"):
                points.append((element.findtext("{*}time"), element.get("lon"), element.get("lat")))
                element.clear()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise BadInput(f"It is not valid GPX: {error}.") from None
    text = pl.DataFrame(points, dict.fromkeys(("time", "lon", "lat"), pl.String), orient="row")
    # GPX times are UTC, also where they do not say so.
    time = pl.col("time").str.strip_chars().str.replace(r"(T[\d:.]+)$", "${1}Z")
    track = text.select(
        time.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", strict=False).cast(INSTANT),
        pl.col("lon", "lat").cast(pl.Float64, strict=False),
    ).drop_nulls()
    if track.is_empty():
        raise BadInput("The GPX file has no track points with times.")
    return track


def locate(fixes: pl.DataFrame, track: pl.DataFrame) -> pl.DataFrame:
    """Gives each fix without a position the one between the track's points before and after it."""
    points = track.sort("time").select("time", point=pl.struct("time", "lon", "lat"))
    around = fixes.sort("time", maintain_order=True)
    around = around.join_asof(points.rename({"point": "before"}), on="time", strategy="backward")
    around = around.join_asof(points.rename({"point": "after"}), on="time", strategy="forward")
    before, after = pl.col("before").struct, pl.col("after").struct
    gap_us = (after["time"] - before["time"]).dt.total_microseconds()
    share = (pl.col("time") - before["time"]).dt.total_microseconds() / gap_us.clip(1)
    close = gap_us <= LONGEST_GAP_S * 1e6
    return around.with_columns(
        pl.col(axis).fill_null(pl.when(close).then(before[axis] + share * (after[axis] - before[axis])))
        for axis in ("lon", "lat")
    ).drop("before", "after")
