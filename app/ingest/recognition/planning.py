"""From a table to its plan. What is in doubt is asked, with the options that settle it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import polars as pl

from app.errors import BadInput
from app.ingest.files.tables import Table, Unrecognised
from app.ingest.kinds import Kind
from app.ingest.options import Options
from app.ingest.recognition import contents, convention, names, questions
from app.ingest.recognition import header as headers
from app.ingest.recognition.contents import Roles
from app.ingest.recognition.header import NUMBER, Header
from app.ingest.recognition.names import GIVEN, MEAN, TIME_ROLES, Column
from app.ingest.recognition.plan import Plan
from app.ingest.recognition.series import shapes
from app.ingest.recognition.series.heading import Heading
from app.ingest.report import Report
from app.ingest.values import calendar, exposures, numbers
from app.ingest.values.units import POLLUTANTS, WEATHER

_POSITION = ("lon", "lat", "point")
_PLACE = ("station_id", "name", "site_type", *_POSITION)
_TIME = (*TIME_ROLES, "end_clock", "year", "month", "hour", "minute")
_ROLES = {
    Kind.STATIONS: (*_PLACE, "alias", "noise", "low_cost", "moved", "method"),
    Kind.READINGS: (*_PLACE, *_TIME, "pollutant", "period", "method", "origin"),
    Kind.WEATHER: ("station_id", *_TIME, "pollutant"),
    Kind.OUTLOOK: ("station_id", *_TIME),
    Kind.TRAFFIC: ("station_id", *_POSITION, *_TIME),
    Kind.TRACES: ("device_id", *_POSITION, *_TIME, "flagged", "pollutant", "origin"),
}


def make(table: Table, options: Options, asked: Kind | None, zone: str | None, tracked: bool, report: Report) -> Plan:
    """Plain dates are days in the region's `zone`. With a GPX track beside it, a log is of traces."""
    header = headers.find(table, options)
    with _hinting(header, options):
        roles = contents.look_at(header)
        kind = asked or header.layout.kind or _kind(roles)
        kind = Kind.TRACES if tracked and kind is Kind.READINGS and not asked else kind
        plan = _with_columns(roles, kind, options.station)
        if kind is not Kind.STATIONS:
            _ask_about_times(roles, plan)
            plan = _with_values(roles, plan, asked, report)
            plan = replace(plan, convention=convention.find(plan, zone, report))
    return replace(plan, decimal_mark=header.layout.decimal or _decimal_mark(plan))


@contextmanager
def _hinting(header: Header, options: Options) -> Iterator[None]:
    """Otherwise a slip in a name would earn the advice that was just followed."""
    try:
        yield
    except BadInput as fault:
        absent = options.described.columns.keys() - header.given.columns.keys()
        slips = "".join(f"It has no column for {options.claims[f'column {role}']}. " for role in sorted(absent))
        raise type(fault)(f"{slips}{fault}{header.table.hint if isinstance(fault, Unrecognised) else ''}") from None


def _decimal_mark(plan: Plan) -> numbers.Mark:
    if (first := next(plan.header.body(), None)) is None:
        return "point"
    measured = {one.column for one in plan.series} | {c.index for role, c in plan.columns.items() if role == "noise"}
    texts = first.select(map(str, measured)).select(pl.selectors.string()).collect().get_columns()
    return numbers.decimal_mark(pl.concat(texts), plan.header.table.separator) if texts else "point"


def _with_columns(roles: Roles, kind: Kind, station: str | None) -> Plan:
    """So far with all but its values."""
    header = roles.header
    by_labels = kind is Kind.READINGS and not roles.having(*TIME_ROLES, "end_clock")
    columns = _columns(roles, kind, by_labels)
    details = {role: text for role in _ROLES[kind] if role != "period" and (text := header.detail(role))}
    if header.layout.period:
        columns.pop("period", None)
        details["period"] = header.layout.period
    plan = Plan(kind, header, columns, details, by_dates=roles.by_dates, by_labels=by_labels, only=_only(header))
    if station and not (kind is Kind.STATIONS and "station_id" in columns):
        plan = replace(plan, details=details | {plan.identity: station}, station=station)
    if kind is Kind.STATIONS:
        placed = "point" in columns
        _require(plan, *(role for role in ("station_id", *["lon", "lat"] * (not placed)) if not plan.has(role)))
    return plan


def _with_values(roles: Roles, plan: Plan, asked: Kind | None, report: Report) -> Plan:
    if plan.kind is Kind.READINGS:
        questions.about_dust(roles)
        # The temperature inside a low-cost sensor's case is not the weather.
        plan = replace(plan, with_weather=not (asked or plan.by_labels or plan.layout.low_cost))
    return replace(plan, series=shapes.find(Heading(roles, plan, report)))


def _ask_about_times(roles: Roles, plan: Plan) -> None:
    header, by_labels = roles.header, plan.by_labels
    if by_labels:
        questions.about_periods(roles)
    is_labelled = any(
        exposures.find(one.name) or calendar.find(one.name) for one in roles.having(MEAN, "value", *POLLUTANTS)
    )
    if by_labels and not (is_labelled or roles.having("year", "month") or header.layout.year):
        raise Unrecognised(
            f"It needs a column for time, but its columns are {header.listed}. Name it with --column time=NAME. "
            "For annual means give --year, as in --year 2024, and for a list of stations --kind stations."
        )
    if not by_labels and not any(map(plan.has, TIME_ROLES)):
        _require(plan, "time")
    if plan.kind is Kind.READINGS:
        questions.about_end(roles, plan)
    questions.about_other_time(roles, plan)


def _require(plan: Plan, *lacking: str) -> None:
    if lacking:
        raise Unrecognised(
            f"As {plan.kind} it needs a column for {' and '.join(lacking)}, but its columns are {plan.header.listed}. "
            f"Give {' '.join(f'--column {role}=NAME' for role in lacking)}."
        )


def _measures(roles: Roles) -> list[Column]:
    """The columns of concentrations. A list of stations may mark with a cross or a 1 what each of them measures."""
    found = roles.having("value", MEAN, *POLLUTANTS)
    if roles.having(*TIME_ROLES):
        return found
    return [one for one in found if {*filter(NUMBER.fullmatch, roles.header.values(one.index))} - {"0", "1"}]


def _kind(roles: Roles) -> Kind:
    header, measures = roles.header, _measures(roles)
    is_placed = bool(roles.having("point")) or len({one.role for one in roles.having("lon", "lat", "x", "y")}) > 1
    is_timed = bool(roles.having(*TIME_ROLES))
    if measures and is_placed and is_timed and not roles.by_dates and not _has_spans(roles):
        has_device = roles.having("device_id")
        if (roles.having("pm25", "pm10") and has_device) or (
            (roles.having(*POLLUTANTS) or has_device) and _moves(roles)
        ):
            return Kind.TRACES
    if measures or (is_timed and (roles.having("pollutant") or header.layout.pollutant)):
        return Kind.READINGS
    if not is_placed and not is_timed and roles.having("year", "month"):
        return Kind.READINGS
    if is_timed and roles.having("vehicles_per_hour"):
        return Kind.TRAFFIC
    kind = Kind.WEATHER if is_timed and roles.having(*WEATHER) else Kind.STATIONS if is_placed or not is_timed else None
    if kind:
        questions.about_kind(kind, roles)
    return kind or Kind.READINGS


def _has_spans(roles: Roles) -> bool:
    end = roles.best("end")
    return end is not None and contents.is_dates(roles.header, end.index)


def _moves(roles: Roles) -> bool:
    who = [one.index for role in ("station_id", "name", "device_id") if (one := roles.best(role))]
    where = [*who, *(one.index for one in roles.having(*_POSITION, "x", "y"))]
    identities, places = ({tuple(row[i] for i in indices) for row in roles.header.sample} for indices in (who, where))
    return len(places) > 2 * len(identities)


def _columns(roles: Roles, kind: Kind, by_labels: bool) -> dict[str, Column]:
    columns = {role: column for role in _ROLES[kind] if (column := roles.best(role))}
    if "flagged" in columns:
        # A fix's own flag is that of its PM2.5. Another pollutant's only withholds that value.
        del columns["flagged"]
        columns |= {one.role: one for one in reversed(roles.having("flagged")) if one.about in (None, "pm25")}
    identity = "device_id" if kind is Kind.TRACES else "station_id"
    # Beside times, an id is as likely to number the rows.
    by_id = ["id"] if kind is Kind.STATIONS or by_labels or _has_spans(roles) else []
    stand_ins = ["station_id", "name"] if kind is Kind.TRACES else ["device_id", *by_id, "name"]
    if identity not in columns and roles.header.given.columns.get(identity) != []:
        columns |= dict(zip([identity], filter(None, map(roles.best, stand_ins)), strict=False))
    if "lon" in _ROLES[kind]:
        columns |= _grid(roles, columns)
    if "lon" in columns and "lat" in columns:
        columns.pop("point", None)
    return columns


def _grid(roles: Roles, columns: dict[str, Column]) -> dict[str, Column]:
    """Eastings and northings stand in for lon and lat, and with a coordinate system they go first."""
    header, x, y = roles.header, roles.best("x"), roles.best("y")
    has_degrees = columns.keys() & {"lon", "point"} or header.given.columns.get("lon") == []
    found = {"lon": x, "lat": y} if x and y and (header.layout.crs or x.rank == GIVEN or not has_degrees) else {}
    east = (found or columns).get("lon")
    if east and not header.layout.crs and contents.mostly(header, east.index, _is_metres):
        raise BadInput(
            f"{east.name!r} holds no degrees. Give its coordinate system with --crs, as in --crs EPSG:27700 for the "
            "British National Grid."
        )
    return found


def _is_metres(text: str) -> bool:
    whole = text.replace(" ", "").lstrip("-").replace(",", ".").split(".")[0]
    return whole.isdigit() and len(whole) > 4


def _only(header: Header) -> dict[int, str]:
    found = ((names.indices(header.names, name), text) for name, text in header.layout.only.items())
    return {indices[0]: text for indices, text in found if indices}
