"""Everything that was read from one file or archive, until it is stored or printed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from shlex import quote

import polars as pl

from app.errors import BadInput
from app.ingest.kinds import SHAPES, Kind
from app.ingest.options import Options
from app.ingest.recognition.plan import Plan
from app.ingest.report import Report
from app.ingest.rows import hourly
from app.ingest.spool import Spool

# Two series under one name contradict half of the rows. Corrections are fewer.
MOST_CONTRADICTED, FEWEST_CONTRADICTED = 1 / 3, 3
# Rows that mostly differ by more than this factor are not of tubes side by side.
WIDEST_REPLICATES = 2


@dataclass
class Intake:
    scratch: Path
    options: Options
    minute: int  # past the UTC hour at which hours start
    zone: str | None = None  # the region's, whose days plain dates are
    strict: bool = True  # a doubt refuses the file, since there is somebody to ask
    report: Report = field(default_factory=Report)
    plans: list[Plan] = field(default_factory=list)  # one for each of the report's tables
    spools: dict[Kind, Spool] = field(default_factory=dict)

    @property
    def credits(self) -> list[str]:
        return list(dict.fromkeys(plan.layout.credit for plan in self.plans if plan.layout.credit))

    def add(self, kind: Kind, rows: pl.DataFrame) -> None:
        timed = rows if kind is Kind.STATIONS else hourly.with_hour(rows, self.minute)
        self.spools.setdefault(kind, Spool(self.scratch)).add(timed)

    def parts(self, kind: Kind) -> Iterator[pl.DataFrame]:
        if kind in self.spools:
            yield from self.spools[kind].parts()

    def distinct(self, rows: pl.DataFrame, kind: Kind, key: list[str] | None = None) -> pl.DataFrame:
        """One row per key. A repeat counts as unchanged; a value that a later row contradicts is rejected."""
        key = key or [*SHAPES[kind].key, *{"end"} & {*rows.columns}]
        if kind is Kind.READINGS and rows["standing"].n_unique() > 1:
            rows = self._of_highest_standing(rows, key)
        if kind is Kind.READINGS and rows["value"].null_count():
            # A row without a value is one that was flagged, and is already counted as rejected.
            only_flagged = (pl.col("value").count().over(key) == 0) & pl.struct(key).is_first_distinct()
            rows = rows.filter(pl.col("value").is_not_null() | only_flagged)
        if rows.select(pl.struct(key).n_unique()).item() == rows.height:
            return rows
        values = [name for name in SHAPES[kind].values if name in rows.columns]
        rows = rows.sort("table", "row")
        if "end" in key and (tubes := [table for table, plan in enumerate(self.plans) if plan.by_labels]):
            rows = self._with_replicates_averaged(rows, key, tubes)
        contradicted = pl.any_horizontal(pl.col(name) != pl.col(name).drop_nulls().last().over(key) for name in values)
        if "alias" not in rows.columns:  # a station's sampling points may stand some metres apart
            if self.strict and kind is Kind.READINGS:
                self._refuse_if_mostly(rows, contradicted, key)
            same = ", ".join(name.removesuffix("_id") for name in key)
            rows = self.report.reject(rows, contradicted, f"A later row has the same {same}, with another value")
        merged = rows.group_by(key, maintain_order=True).agg(pl.all().drop_nulls().last())
        self.report.unchanged += rows.height - merged.height
        return merged

    def _of_highest_standing(self, rows: pl.DataFrame, key: list[str]) -> pl.DataFrame:
        kept = rows.filter(pl.col("standing") == pl.col("standing").max().over(key))
        passed_over = rows["value"].count() - kept["value"].count()
        self.report.unchanged += passed_over
        self.report.outrank(passed_over)
        return kept

    def _with_replicates_averaged(self, rows: pl.DataFrame, key: list[str], tubes: list[int]) -> pl.DataFrame:
        """Tubes hang in threes, and a table of them may give all three the site's id."""
        value = pl.col("value")
        spreads = (
            rows.filter(pl.col("table").is_in(tubes)).group_by(*key, "table").agg(value.max() / value.min(), pl.len())
        )
        if spreads.filter(pl.col("len") > 1).select(value.median() > WIDEST_REPLICATES).item():
            return rows
        mean = pl.when(pl.col("table").is_in(tubes)).then(value.mean().over(*key, "table").round(9)).otherwise(value)
        if rows.select(((mean - value).abs() > 1e-6).any()).item():
            self.report.note("Rows for the same site and period were averaged, as tubes that hang side by side.")
        return rows.with_columns(value=mean)

    def _refuse_if_mostly(self, rows: pl.DataFrame, contradicted: pl.Expr, key: list[str]) -> None:
        """Then something that tells the rows apart was not read."""
        losers = rows.filter(contradicted)
        if losers.height < max(FEWEST_CONTRADICTED, MOST_CONTRADICTED * rows.height):
            return
        rivals = rows.join(losers.head(1), key, "semi", nulls_equal=True, maintain_order="left")
        (table, first), (other_table, last) = (rivals.select("table", "row").row(at) for at in (0, -1))
        if table != other_table:
            names = [self.report.tables[at].file for at in (table, other_table)]
            advice = f"Send {names[0]} and {names[1]} one at a time, as with --table {quote(names[0])}."
        else:
            advice = _how_to_part(self.plans[table], first, last)
        raise BadInput(
            f"Most rows have the station, time and pollutant of another, with another value, as rows {first} and "
            f"{last} do. {advice}"
        )


def _how_to_part(plan: Plan, first: int, last: int) -> str:
    header, station = plan.header, plan.columns.get("station_id")
    one, other = (header.sample[at - header.first_row : at - header.first_row + 1] for at in (first, last))
    unused = [index for index, name in enumerate(header.names) if name and index not in plan.used]
    differing = [index for index in unused if one and other and one[0][index] != other[0][index]]
    best = min(differing, key=lambda index: len({*header.values(index)}), default=None)
    name, text = ("NAME", "TEXT") if best is None else (header.names[best], one[0][best])
    joined = f"station_id={station.name}+{name}" if station else f"station_id={name}"
    return (
        f"If a column tells stations or instruments apart, give --column {quote(joined)}. To take only some rows, "
        f"give --only {quote(f'{name}={text}')}."
    )
