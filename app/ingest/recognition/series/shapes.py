"""Which columns hold the values: one for each quantity, month, hour or station, or one for all."""

import re
from dataclasses import replace

from app.errors import BadInput
from app.ingest.files.tables import Unrecognised
from app.ingest.kinds import SHAPES, Kind
from app.ingest.recognition import names
from app.ingest.recognition.names import GIVEN, MEAN, MENTION, QUALIFIERS, Column
from app.ingest.recognition.plan import ValueColumn
from app.ingest.recognition.series import means, qualifiers, quantities
from app.ingest.recognition.series.heading import Heading
from app.ingest.values.units import CONCENTRATION, POLLUTANTS, QUANTITIES, WEATHER
from app.ingest.values.words import fits, fold

_HOUR_NAME = re.compile(r"(?:h|hr|hour|hora|ora|uur)?[ _]?(\d\d?)(?:h|時|시|:00(?::00)?)?(?://.*)?", re.IGNORECASE)


def find(heading: Heading) -> list[ValueColumn]:
    roles, plan = heading.roles, heading.plan
    wanted = [quantity for quantity in SHAPES[plan.kind].values if quantity in QUANTITIES] or list(POLLUTANTS)
    wanted = [one for one in wanted if one not in POLLUTANTS or plan.given.pollutant in (None, one)]
    main = [one for one in wanted if plan.kind is not Kind.TRACES or one in POLLUTANTS]
    is_long = plan.has("pollutant") and bool(roles.having("value") or _hours(heading))
    is_chosen = any(one.rank == GIVEN for one in roles.having("value"))

    if plan.kind is Kind.READINGS and roles.having(MEAN):
        series = _for_each_period(heading)
    elif roles.having(*main) and not is_long and not is_chosen:
        series = quantities.columns(heading, wanted)
    elif plan.kind in (Kind.READINGS, Kind.TRACES) or is_long:
        series = _unnamed(heading) + quantities.columns(heading, [one for one in wanted if one not in main])
    else:
        series = []
    if not any(one.quantity in (*main, None) for one in series):
        raise _lacking(heading, [] if plan.kind is Kind.READINGS else main)

    if plan.with_weather:
        series += quantities.columns(heading, list(WEATHER))
    elif plan.kind is Kind.READINGS and roles.having(*WEATHER):
        heading.report.note("Its weather was left out. To take that, give --kind weather.")
    if plan.by_labels and not roles.having(MEAN) and (plan.given.year or not plan.has("year")):
        series = [replace(one, label=means.year_of_rows(roles)) for one in series]
    return _of_station(series, plan.station) if plan.station else series


def _lacking(heading: Heading, quantities: list[str]) -> BadInput:
    roles, plan, listed = heading.roles, heading.plan, heading.header.listed
    if plan.given.pollutant and roles.having(MEAN, *POLLUTANTS):
        return BadInput(f"It has no column for {plan.given.pollutant}, but {listed}. Leave out --pollutant.")
    mention = "".join(f"{one.name!r} is no concentration. " for one in roles.having(MENTION)[:1])
    role = quantities[0] if quantities else "value" if plan.has("pollutant") or plan.given.pollutant else "no2"
    return Unrecognised(
        f"As {plan.kind} it needs a column of {' or '.join(quantities or ['concentrations'])}, but its columns are "
        f"{listed}. {mention}Say which it is, as in --column {role}=NAME."
    )


def _of_station(series: list[ValueColumn], station: str) -> list[ValueColumn]:
    own = sorted({one.details["station_id"] for one in series if "station_id" in one.details})
    if len(own) > 1:
        raise BadInput(
            f"Its columns are of several stations ({', '.join(own)[:100]}). Leave out --station, or give "
            "--column value=NAME."
        )
    return [replace(one, details={**one.details, "station_id": station}) for one in series] if own else series


def _for_each_period(heading: Heading) -> list[ValueColumn]:
    roles, plan = heading.roles, heading.plan
    pollutant = None if plan.has("pollutant") else heading.pollutant()
    series = [
        replace(heading.value(one, one.about or pollutant), label=str(one.label), period="")
        for one in means.columns(roles, plan, heading.report)
        if one.about is None or plan.given.pollutant in (None, one.about)
    ]
    for one in series:
        heading.require_pollutant(one)
    return qualifiers.attached(roles, plan, series)


def _unnamed(heading: Heading) -> list[ValueColumn]:
    """Of one pollutant, or of the one that each row names: a column of values, or one for each hour or station."""
    roles, plan, value = heading.roles, heading.plan, heading.roles.best("value")
    pollutant = None if plan.has("pollutant") else heading.pollutant(value.name if value else "")
    if hours := _hours(heading):
        columns = {hour - min(hours): Column(index, "", "value") for hour, index in hours.items()}
        series = [replace(heading.value(column, pollutant), hour=hour) for hour, column in columns.items()]
    elif value and (value.rank == GIVEN or not plan.layout.station_columns):
        series = [heading.value(value, pollutant)]
    else:
        has_no_others = plan.identity in plan.columns or roles.having(*POLLUTANTS)
        series = [] if has_no_others else _for_each_station(heading, pollutant)
    for one in series[:1]:
        heading.require_pollutant(one)
        if fault := heading.fault_of_period(one):
            raise BadInput(fault)
    return qualifiers.attached(roles, plan, series)


def _hours(heading: Heading) -> dict[int, int]:
    """The columns for a day's hours. They are numbered from 0, or from 1 for the hour that ends at 01:00."""
    header = heading.header
    if header.layout.hour_columns:
        named = [index for index, name in enumerate(header.names) if fits(name, header.layout.hour_columns)]
        hours = {hour: index for index in named if (hour := qualifiers.number(header.names[index])) is not None}
        return hours if 0 in hours or 1 in hours else {}
    found = ((_HOUR_NAME.fullmatch(header.names[index]), index) for index in heading.roles.unknown)
    hours = {int(name[1]): index for name, index in found if name}
    return hours if heading.plan.by_dates and sorted(hours) in (list(range(24)), list(range(1, 25))) else {}


def _for_each_station(heading: Heading, pollutant: str | None) -> list[ValueColumn]:
    """Every column that is not otherwise read, since a station may have any name."""
    header, roles, series = heading.header, heading.roles, []
    others = [one.index for one in roles.columns if one.role not in (*QUALIFIERS, *QUANTITIES, MENTION)]
    for index in sorted({*roles.unknown, *others} - heading.plan.used):
        title = header.names[index]
        if fold(title) not in ("unnamed0", "index") and not names.is_other_substance(fold(title)):
            one = heading.value(Column(index, "", "value"), pollutant)
            with_unit = re.fullmatch(r"(.+?)\s*[(\[]([^(\[]+)[)\]]", title)
            has_unit = with_unit and CONCENTRATION.conversion(with_unit[2])
            station, unit = with_unit.groups() if with_unit and has_unit else (title, one.unit)
            series.append(replace(one, unit=unit, details={"station_id": station}))
    return series if any(header.has_numbers(one.column) for one in series) else []
