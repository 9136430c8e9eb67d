"""Many rows in and out through COPY. Whoever writes holds the region's lock."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.store.database import Db, Query
from app.store.regions import Region
from app.time.clock import HOUR

_SLICE_ROWS = 20_000
_TIME = "%Y-%m-%d %H:%M:%S%.f+00"
_DTYPES: dict[type, Any] = {int: pl.Int32, float: pl.Float64, str: pl.String, datetime: pl.Datetime("us", "UTC")}


@dataclass
class Written:
    inserted: int = 0
    updated: int = 0
    hours: list[datetime] = field(default_factory=list)  # the starts of those in which something changed


def upsert(db: Db, region: Region, table: sa.Table, rows: pl.DataFrame, nulls_erase: bool = False) -> Written:
    """The rows must have distinct keys. Columns that they lack, and by default their nulls, keep what is stored."""
    if rows.is_empty():
        return Written()
    key = _key(table)
    values = [column.name for column in table.c if column.name in rows.columns and column.name not in key]
    rows = rows.with_columns(region_id=pl.lit(region.id)).select(*key, *values).sort(key[1:])
    first, last = rows["time"][0], rows["time"][-1]
    if not db.scalar(sa.select(sa.exists().where(table.c.region_id == region.id, table.c.time.between(first, last)))):
        # With nothing to conflict with, a plain COPY is twice as fast.
        _copy(db, table.name, rows)
        past = timedelta(minutes=region.clock.minute)
        hours = (rows["time"].unique() - past).dt.truncate("1h").unique() + past
        return Written(inserted=rows.height, hours=hours.to_list())

    staged = _staged(db, table, rows)
    new = insert(table).from_select(rows.columns, sa.select(staged))
    merged = {name: _merged(new.excluded[name], table.c[name], nulls_erase) for name in values}
    differs = sa.or_(*(value.is_distinct_from(table.c[name]) for name, value in merged.items()))
    changed = (
        new.on_conflict_do_update(index_elements=key, set_=merged, where=differs)
        .returning(*(table.c[name] for name in rows.columns), sa.literal_column("xmax = 0").label("is_new"))
        .cte()
    )
    hour = sa.func.date_bin(HOUR, changed.c.time, region.clock.start_of(0))
    counts = sa.select(sa.func.count().filter(changed.c.is_new), sa.func.count(), sa.func.array_agg(hour.distinct()))
    if len(data := [name for name in values if not table.c[name].info]) < len(values):
        # The statement's own writes are invisible to it, so this finds the row as it was.
        was_other = sa.or_(*(table.c[name].is_distinct_from(changed.c[name]) for name in data))
        was = sa.select(was_other).where(*(table.c[name] == changed.c[name] for name in key)).scalar_subquery()
        counts = counts.where(sa.case((changed.c.is_new, True), else_=was))
    inserted, total, starts = db.execute(counts).one()
    return Written(inserted, total - inserted, list(starts or []))


def _merged(new: sa.ColumnElement[Any], stored: sa.Column[Any], nulls_erase: bool) -> sa.ColumnElement[Any]:
    if merge := stored.info.get("merge"):
        return merge(new, stored)
    return new if nulls_erase else sa.func.coalesce(new, stored)


def delete(db: Db, region: Region, table: sa.Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Removes the stored rows with these keys, and returns them."""
    found: Sequence[Any] = []
    if rows.height:
        names = _key(table)[1:]
        lists = (sa.literal(rows[name].to_list(), sa.ARRAY(type(table.c[name].type)())) for name in names[1:])
        times = sa.literal(rows["time"].to_list(), sa.ARRAY(table.c.time.type))
        gone = sa.func.unnest(times, *lists).table_valued(*names).render_derived()
        same = [table.c.region_id == region.id, *(table.c[name] == gone.c[name] for name in names)]
        found = db.execute(sa.delete(table).where(*same).returning(table)).all()
    return pl.DataFrame([tuple(row) for row in found], schema_of(table.c), orient="row")


def schema_of(columns: Iterable[sa.ColumnElement[Any]]) -> dict[str, Any]:
    return {column.name: _DTYPES[column.type.python_type] for column in columns}


def frame(db: Db, query: Query, **parameters: Any) -> pl.DataFrame:
    """A query's rows, several times faster than as Python objects."""
    (statement, own), text = _compiled(query, db.dialect), io.BytesIO()
    with (
        _cursor(db) as cursor,
        cursor.copy(f"COPY ({statement}) TO STDOUT (FORMAT csv, HEADER)", own | parameters) as copy,
    ):
        for block in copy:
            text.write(block)
    return pl.read_csv(text.getvalue(), schema=schema_of(query.selected_columns))


@lru_cache(32)
def _compiled(query: Query, dialect: sa.Dialect) -> tuple[str, dict[str, Any]]:
    compiled = query.compile(dialect=dialect, compile_kwargs={"render_postcompile": True})
    return str(compiled), dict(compiled.params)


def _key(table: sa.Table) -> list[str]:
    """It starts with region_id and time."""
    unique = next((c for c in table.constraints if isinstance(c, sa.UniqueConstraint)), table.primary_key)
    return [column.name for column in unique.columns]


def _cursor(db: Db) -> Any:
    return db.connection.cursor()


def _copy(db: Db, table: str, rows: pl.DataFrame) -> None:
    columns = ", ".join(f'"{name}"' for name in rows.columns)
    with _cursor(db) as cursor, cursor.copy(f"COPY {table} ({columns}) FROM STDIN (FORMAT csv)") as copy:
        for piece in rows.iter_slices(_SLICE_ROWS):
            # Formatting a time costs more than the rest of its row, and many rows share one.
            times = piece["time"].rle().struct["value"].dt.to_string(_TIME)[piece["time"].rle_id()]
            copy.write(piece.with_columns(time=times).write_csv(include_header=False, datetime_format=_TIME))


def _staged(db: Db, table: sa.Table, rows: pl.DataFrame) -> sa.TableClause:
    """The rows in a temporary table, which lasts as long as the connection so that small uploads need not make one."""
    name = f"staged_{table.name}"
    shape = f"SELECT * FROM {table.name} WITH NO DATA"
    db.execute(sa.text(f"CREATE TEMPORARY TABLE IF NOT EXISTS {name} ON COMMIT DELETE ROWS AS {shape}"))
    db.execute(sa.text(f"TRUNCATE {name}"))
    _copy(db, name, rows)
    return sa.table(name, *map(sa.column, rows.columns))
