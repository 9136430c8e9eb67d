"""Values that are each possible, but together show that something was misread."""

from dataclasses import dataclass, field
from shlex import quote

import polars as pl

from app.errors import BadInput
from app.ingest.recognition.plan import Plan
from app.ingest.report import Report
from app.ingest.values.units import PARTICLES
from app.time.clock import HOUR

# What loggers write for a missing value or an overflow, where real air can give the same number.
HIGH_MARKS = (985.0, 999.0, 999.9, 999.99, 1999.9)
MARKS_IN_MG = (0.985, 0.999)
LOW_MARKS = (-1.0, -9.0, -9.9, -9.99)
# In µg/m³. No town's air stays under the first, while ppm and mg/m³ seldom pass it; none stays over the second.
LEAST_PEAK, MOST_USUAL = 0.5, 2_000
# With so many values the doubt refuses a file. Clean air does have hours with next to no particles.
SURE_OF_GASES, SURE_OF_PARTICLES, SURE_OF_STATION = 2, 6, 12
_SERIES = ["station_id", "pollutant"]


@dataclass
class Plausibility:
    plan: Plan
    report: Report
    _seen: list[pl.DataFrame] = field(default_factory=list)

    def without_marks(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Of readings as they are written. A mark is one that lies far from all other values of its series."""
        value = pl.col("value")
        is_mark = value.is_in([*HIGH_MARKS, *MARKS_IN_MG, *LOW_MARKS])
        if "missing" in self.plan.given.model_fields_set or not rows.select(is_mark.any()).item():
            return rows
        others = value.filter(~is_mark)
        is_far = (
            pl.when(value > 0).then(others.max().over(_SERIES) < value / 2).otherwise(others.min().over(_SERIES) > 2)
        )
        cause = (
            "The value is far from all others, and a usual mark for a missing one: if it was measured, give "
            "--missing none"
        )
        rows = self.report.reject(rows, is_mark & is_far & (others.count().over(_SERIES) > 1), cause, "entry")
        is_odd = (others.median().over(_SERIES) < value / 10).fill_null(True)
        for mark in rows.filter(is_mark, value > 1, is_odd)["value"].unique().sort():
            self.report.note(f"{mark:g} was taken as measured. If it marks a missing value, give --missing {mark:g}.")
        return rows

    def see(self, rows: pl.DataFrame) -> None:
        """Readings in µg/m³, with the `unit` that was stated."""
        value = pl.col("value")
        self._seen.append(
            rows.group_by(_SERIES).agg(
                count=value.count(),
                total=value.sum(),
                high=value.max(),
                huge=(value > MOST_USUAL).sum(),
                stated=(pl.col("unit") != "").any(),
                lone=pl.max("time") - pl.min("time") >= 23 * HOUR * (pl.len() - 1),
            )
        )

    def judge(self, strict: bool) -> None:
        if not any(seen.height for seen in self._seen):
            return
        sums = (pl.sum("count", "total", "huge"), pl.max("high"), pl.col("stated").any(), pl.col("lone").all())
        series = pl.concat(self._seen).group_by(_SERIES).agg(sums).sort(_SERIES)
        refusals = []
        for whole in series.group_by("pollutant", maintain_order=True).agg(sums).iter_rows(named=True):
            pollutant = whole["pollutant"]
            if self.plan.given_unit(pollutant) or not (doubt := _doubt_of_unit(**whole)):
                continue
            is_sure = whole["count"] >= (SURE_OF_PARTICLES if pollutant in PARTICLES else SURE_OF_GASES)
            if strict and is_sure and (whole["huge"] or not whole["stated"]):
                refusals.append(doubt)
            self.report.note(doubt)
        if refusals:
            raise BadInput(" ".join(refusals))
        self._note_series(series)

    def _note_series(self, series: pl.DataFrame) -> None:
        count, note = pl.col("count"), self.report.note
        is_tiny = pl.col("high").is_between(0, LEAST_PEAK, "right")
        tiny = series.filter(count >= SURE_OF_STATION, is_tiny, ~is_tiny.all().over("pollutant"))
        for station, pollutant in tiny.select(_SERIES).head(5).rows():
            note(
                f"All {pollutant} of {station} is under {LEAST_PEAK} µg/m³. Check that its unit is that of the others."
            )
        mean = pl.col("total") / count
        fine, coarse = (mean.filter(pl.col("pollutant") == name, count > 2).first() for name in PARTICLES)
        swapped = series.group_by("station_id").agg(is_swapped=fine > 1.3 * coarse + 1).filter("is_swapped")
        if swapped.height:
            note(
                f"PM2.5 is well above PM10 at {swapped['station_id'][0] or 'the station'}. Check which column is which."
            )
        if not self.plan.has_periods and series.select((pl.col("lone") & (count > 2)).all()).item():
            note("Its values are days apart, and were taken as single hours. For daily means, give --period day.")


def _doubt_of_unit(pollutant: str, count: int, high: float | None, huge: int, **_: object) -> str | None:
    other, ours = (quote(f"{pollutant}={unit}") for unit in ("mg/m3" if pollutant in PARTICLES else "ppm", "ug/m3"))
    if high is not None and 0 < high <= LEAST_PEAK:
        return (
            f"All its {pollutant} is {high:g} µg/m³ or less, which looks like another unit. Say which it is, as in "
            f"--unit {other} or --unit {ours}."
        )
    if huge > count / 2:
        return (
            f"Most of its {pollutant} comes to over {MOST_USUAL:,} µg/m³, which looks like a wrong unit. Say which it "
            f"is, as in --unit {ours if pollutant in PARTICLES else f'{pollutant}=ppb'}."
        )
    return None
