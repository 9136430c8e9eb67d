"""A table's entries as checked, tidy rows, a batch at a time. A bad value is rejected, and the rest go on."""

from collections.abc import Iterator

import polars as pl

from app.errors import BadInput
from app.ingest.kinds import CITYWIDE, Kind
from app.ingest.recognition.plan import Plan
from app.ingest.report import Report
from app.ingest.rows import batches, fixes, melted, periods, sites, times
from app.ingest.rows.checks import Checks
from app.ingest.rows.flags import Flags
from app.ingest.values import labels

_IDENTIFIERS = ("station_id", "device_id", "name", "alias")

Tidy = tuple[Kind, pl.DataFrame]


def read(plan: Plan, report: Report, strict: bool) -> Iterator[Tidy]:
    """If it is `strict`, a doubt refuses the table, since there is somebody to ask."""
    kinds = set()
    for kind, rows in _Reader(Checks(plan, report)).read(strict):
        if rows.height:
            kinds.add(kind)
            yield kind, rows
    if kinds == {Kind.WEATHER} and plan.has("pollutant"):
        report.tables[-1].kind = Kind.WEATHER
    elif kinds == {Kind.WEATHER} and plan.kind is Kind.READINGS and strict:
        # Its weather must not make a success of it.
        why = f" Row {report.reasons[0].row}: {report.reasons[0].reason}." if report.reasons else ""
        raise BadInput(f"None of its concentrations could be used.{why} To take its weather, give --kind weather.")


class _Reader:
    def __init__(self, checks: Checks) -> None:
        self.checks, self._flags = checks, Flags(checks.plan.layout)
        self._values = melted.Values(checks, self._flags)
        self._direction = 0  # negative if the newest rows come first
        self._renamed: set[str] = set()  # the file's own names for the station that an option gives

    def read(self, strict: bool) -> Iterator[Tidy]:
        plan, zone = self.checks.plan, self.checks.plan.convention.zone
        repeated = []  # rows in the hour that the clock goes through twice
        for batch in batches.of(plan, self.checks.report):
            rows = batch.with_columns(self._who_and_where(batch))
            if plan.kind is Kind.STATIONS:
                yield plan.kind, sites.listed(rows, self.checks)
                continue
            rows = self._timed(rows)
            if rows["repeated"].any():
                repeated.append(rows.filter("repeated"))
                rows = rows.filter(~pl.col("repeated"))
            yield from self._checked(rows)
        if repeated and zone:
            key = [plan.identity, *{Kind.TRACES: [], Kind.TRAFFIC: ["lon", "lat"]}.get(plan.kind, ["named"])]
            yield from self._checked(times.resolve_repeated(pl.concat(repeated), zone, key, self._direction < 0))
        if strict:
            self._flags.ask()
        self._values.finish(strict)

    def _who_and_where(self, batch: pl.DataFrame) -> list[pl.Series]:
        plan = self.checks.plan
        roles = [plan.identity, *filter(plan.has, ("name", "alias", "site_type", "method"))]
        entries = {role: plan.entry(role) for role in (*roles, "lon", "lat")}
        if "point" in plan.columns:
            lat, lon = (
                plan.entry("point").cast(pl.String).str.extract(r"^\W*?(-?[\d.]+), ?(-?[\d.]+)", n) for n in (1, 2)
            )
            entries |= {"lon": lon, "lat": lat}
        found = batch.with_columns(**entries).select(list(entries))
        extract = plan.layout.extract
        tidied = [labels.identifier(one, extract.get(one.name)) if one.name in _IDENTIFIERS else one for one in found]
        return [self._given_station(tidied[0]), *tidied[1:]]

    def _given_station(self, own: pl.Series) -> pl.Series:
        plan = self.checks.plan
        if not plan.station or plan.identity not in plan.columns:
            return own
        self._renamed.update(own.drop_nulls().unique().head(3))
        if len(self._renamed) > 1:
            first, second, *_ = sorted(self._renamed)
            raise BadInput(
                f"Its rows are of {first!r} and of {second!r}, so one station cannot stand for all. Leave out "
                f"--station, or if they are one, give --column {plan.identity}=."
            )
        return labels.identifier(pl.Series(own.name, [plan.station] * len(own), pl.String), None)

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Readings and weather come back with a row for each value."""
        plan, how = self.checks.plan, self.checks.plan.convention
        if plan.by_labels:
            rows = periods.labelled(self._values.melt(rows, ("year", "month")))
        else:
            rows = rows.hstack(times.written(rows, plan))
            if plan.has_periods or plan.has_end:
                rows = periods.written(rows, plan)
            self._direction += int(rows["wall"].diff().dt.total_microseconds().sign().sum())
            rows = self._values.melt(rows) if plan.kind in (Kind.READINGS, *CITYWIDE) else rows
        rows = times.localize(rows, how)
        return periods.localize(rows, how) if plan.has_periods else rows

    def _checked(self, rows: pl.DataFrame) -> Iterator[Tidy]:
        kind = self.checks.plan.kind
        rows = rows.with_columns(ending=self.checks.plan.convention.ending)
        if kind in (Kind.READINGS, *CITYWIDE):
            yield from self._values.checked(rows)
        else:
            yield kind, fixes.checked(rows, self.checks, self._flags)
