"""The one reader: any file that we know, as tidy rows.

`files` unpacks a file into tables, `recognition` makes a plan for each, and `rows` checks and converts by that plan.
The rows then wait in an `Intake`, from which `upload` stores them or `export` prints them.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

import polars as pl

from app.errors import AirgridError, BadInput
from app.ingest import usage
from app.ingest.files import tables, track
from app.ingest.files.tables import Table, Unpacker, Unrecognised
from app.ingest.intake import Intake
from app.ingest.kinds import CITYWIDE, Kind
from app.ingest.options import Options
from app.ingest.recognition import header as headers
from app.ingest.recognition import planning
from app.ingest.recognition.layout import parse_zone
from app.ingest.recognition.plan import Plan
from app.ingest.report import NothingUsable
from app.ingest.rows import batches, times
from app.ingest.rows.checks import Checks
from app.ingest.rows.tidy import RowReader
from app.ingest.values.units import PARTICLES, POLLUTANTS, QUANTITIES
from app.time.clock import HOUR

SPARSE_GAP = timedelta(seconds=5)
UNREADABLE = (*tables.DAMAGED, pl.exceptions.ComputeError, pl.exceptions.PanicException)

Planned = tuple[Table, Plan, times.Convention]


@dataclass
class Preview:
    """A file's tables, without their rows. Whatever is wrong with it, `read` will say."""

    plans: list[Plan] = field(default_factory=list)
    used: set[str] | None = None  # the options that apply to it, if it could be planned to its end


@contextmanager
def read(
    paths: list[Path],
    options: Options,
    kind: Kind | None = None,
    minute: int = 0,
    zone: str | None = None,
    strict: bool = True,
) -> Iterator[Intake]:
    """The first path is the file; any others are its GPX tracks. Without a `kind`, each table's columns tell."""
    with TemporaryDirectory(prefix="airgrid-") as folder:
        intake, used = Intake(Path(folder), options, minute, zone, strict), set[str]()
        for table, plan, how in _planned(intake, paths, kind):
            used |= usage.of(table, plan, how)
            with naming(table.name):
                _read_table(intake, table, plan, how)
        with naming(options.filename, unless=bool(intake.report.tables[1:])):
            if strict:
                usage.refuse_unused(options, used, intake.plans[0].header.listed)
                _refuse_if_idle(intake)
        yield intake


def peek(path: Path, options: Options, kind: Kind | None = None) -> Preview:
    preview, used = Preview(), set[str]()
    with TemporaryDirectory(prefix="airgrid-") as folder, suppress(AirgridError):
        intake = Intake(Path(folder), options.model_copy(update={"filename": path.name}), 0)
        for table, plan, how in _planned(intake, [path], kind):
            preview.plans.append(plan)
            used |= usage.of(table, plan, how)
        preview.used = used
    return preview


@contextmanager
def naming(name: str, unless: bool = False) -> Iterator[None]:
    """Puts the file's name before a message, once."""
    prefix = f"{name}: " if name and not unless else ""
    try:
        yield
    except AirgridError as error:
        raise error if str(error).startswith(name) else type(error)(f"{prefix}{error}") from None
    except UNREADABLE as error:
        raise BadInput(f"{prefix}It is damaged or cut short ({str(error).splitlines()[0][:200]}).") from None


def _planned(intake: Intake, paths: list[Path], kind: Kind | None) -> Iterator[Planned]:
    """What is no known table is passed over with a note, unless it seems to hold pollutants."""
    passed_over: list[Unrecognised] = []
    unread, read = None, None
    for table in _tables(intake, paths, passed_over):
        try:
            with naming(table.name):
                planned = _plan(intake, table, kind)
        except Unrecognised as fault:
            passed_over.append(fault)
            unread = unread or (fault if not kind and headers.seems_to_hold_pollutants(table) else None)
        else:
            read = read or table
            yield planned
    if read is None:
        raise unread or next(iter(passed_over), Unrecognised("It holds no table."))
    if unread and intake.strict:
        raise BadInput(f"{unread} To read only the rest, name its tables, as in --table {quote(read.part)}.")
    for skipped in passed_over:
        intake.report.note(f"Passed over {str(skipped).split('. ')[0].rstrip('.')}.")


def _tables(intake: Intake, paths: list[Path], passed_over: list[Unrecognised]) -> Iterator[Table]:
    options = intake.options
    wanted, parts = options.described.table, []
    unpacker = Unpacker(intake.scratch, options.encoding, part=wanted)
    with naming(options.filename):
        for path in paths:
            unpacker.unpack(path, options.filename if path is paths[0] else path.name)
    for name, path in _without_tracks(intake, unpacker.files):
        try:
            with naming(name):
                found = list(unpacker.tables(path, name))
        except Unrecognised as fault:
            passed_over.append(fault)
            continue
        parts += [table.part for table in found]
        yield from (table for table in found if wanted is None or table.is_called(wanted))
    if wanted is not None and parts and not intake.plans:
        passed_over.append(Unrecognised(f"It has no table {wanted!r}, but {', '.join(map(repr, parts))[:300]}."))


def _without_tracks(intake: Intake, files: list[tuple[str, Path]]) -> list[tuple[str, Path]]:
    others, tracks = [], []
    for name, path in files:
        with naming(name):
            if tables.is_track(path):
                tracks.append(track.read(path))
            else:
                others.append((name, path))
    if tracks and not others:
        raise Unrecognised("A GPX track holds no measurements. Give it with --track, beside the instrument's log.")
    intake.track = pl.concat(tracks) if tracks else None
    return others


def _plan(intake: Intake, table: Table, kind: Kind | None) -> Planned:
    options, report = intake.options, intake.report
    header, name = headers.find(table, options), f"{table.name} {table.title}"
    try:
        plan = planning.make(header, options, name, kind, report)
        if plan.kind is Kind.READINGS and intake.track is not None and not kind:
            plan = planning.make(header, options, name, Kind.TRACES, report)
    except BadInput as fault:
        # Otherwise a slip in a name would earn the advice that was just followed.
        absent = options.described.columns.keys() - header.given.columns.keys()
        slips = "".join(f"It has no column for {options.claims[f'column {role}']}. " for role in sorted(absent))
        raise type(fault)(f"{slips}{fault}{table.hint if isinstance(fault, Unrecognised) else ''}") from None
    intake.plans.append(plan)
    if plan.kind is Kind.STATIONS:
        return table, plan, times.Convention(None, None, False)
    how = times.convention(plan, lambda: batches.body(table, plan), intake.zone, report)
    return table, plan, replace(how, drifting=table.form == tables.WORKBOOK and plan.kind is not Kind.TRACES)


def _read_table(intake: Intake, table: Table, plan: Plan, how: times.Convention) -> None:
    report, layout, header = intake.report, plan.layout, plan.header
    report.tables.append(understood := usage.understood(table, plan, how))
    zones = [value for one in header.columns if one.role == "timezone" for value in header.values(one.index)]
    with suppress(ValueError):
        intake.home = intake.home or layout.home or parse_zone(next(iter(zones), ""))

    checks, kinds = Checks(plan, how, batches.decimal_mark(table, plan), report), set()
    for kind, rows in RowReader(checks, intake.strict).read(batches.of(table, plan, report)):
        if layout.sparse and kind is Kind.TRACES:
            rows = _gathered(rows)
        if intake.track is not None and kind is Kind.TRACES:
            rows = track.locate(rows, intake.track)
        if layout.hour_before and kind in CITYWIDE:
            rows = _moved_back(rows, layout.hour_before)
        intake.add(kind, rows)
        kinds |= {kind} if rows.height else set()
    if kinds == {Kind.WEATHER} and plan.has("pollutant"):
        understood.kind = Kind.WEATHER
    elif kinds == {Kind.WEATHER} and plan.kind is Kind.READINGS and intake.strict:
        # Its weather must not make a success of it.
        why = f" Row {report.reasons[0].row}: {report.reasons[0].reason}." if report.reasons else ""
        raise BadInput(f"None of its concentrations could be used.{why} To take its weather, give --kind weather.")


def _refuse_if_idle(intake: Intake) -> None:
    if intake.track is not None and all(plan.kind is not Kind.TRACES for plan in intake.plans):
        raise BadInput("Nothing in it takes a track, since it holds no traces. Leave out --track.")
    if not intake.spools and not intake.report.rejected:
        raise NothingUsable(intake.report, intake.options.filename)


def _gathered(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with particles, each with the other sensors' values that are nearest in time."""
    main = next(name for name in (*PARTICLES, *POLLUTANTS) if name in rows.columns)
    fixes = rows.drop_nulls(main).sort("time")
    for name in QUANTITIES.keys() & {*rows.columns} - {main}:
        values = rows.select("time", name).drop_nulls().sort("time")
        fixes = fixes.drop(name).join_asof(values, on="time", strategy="nearest", tolerance=SPARSE_GAP)
    return fixes


def _moved_back(rows: pl.DataFrame, quantities: list[str]) -> pl.DataFrame:
    """Values over the hour before a row's time join the row of that hour."""
    moved = [name for name in quantities if name in rows.columns]
    staying = list(QUANTITIES.keys() & {*rows.columns} - {*moved})
    earlier = rows.drop(staying).with_columns(pl.col("time") - HOUR)
    both = pl.concat([rows.drop(moved), earlier], how="diagonal")
    both = both.filter(pl.any_horizontal(pl.col(*moved, *staying).is_not_null()))
    return both.group_by("station_id", "time", maintain_order=True).agg(pl.all().drop_nulls().last())
