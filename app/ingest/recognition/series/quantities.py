"""A table with a column for each quantity: which of them can be used, and which is the best of several."""

from collections import defaultdict
from dataclasses import replace
from shlex import quote

from app.errors import BadInput
from app.ingest.kinds import Kind
from app.ingest.recognition.names import DOUBTFUL
from app.ingest.recognition.plan import ValueColumn
from app.ingest.recognition.series import qualifiers
from app.ingest.recognition.series.heading import Heading
from app.ingest.values.units import CONCENTRATION, PARTICLES, POLLUTANTS, QUANTITIES, Conversion

# A doubt about these refuses the table. Any other column that is in doubt is left out, with a note.
_NEEDED = {Kind.READINGS: POLLUTANTS, Kind.TRACES: PARTICLES}


def columns(heading: Heading, quantities: list[str]) -> list[ValueColumn]:
    roles, plan = heading.roles, heading.plan
    named = [column for quantity in quantities for column in roles.having(quantity)]
    values = [replace(heading.value(column, column.role), details=heading.station(column)) for column in named]
    values = qualifiers.attached(roles, plan, values)
    series, refusals, notes = [], list[str](), list[str]()
    for quantity in quantities:
        found = [one for one in values if one.quantity == quantity]
        usable = [one for one in found if not _fault(heading, one)]
        doubts = refusals if quantity in _NEEDED.get(plan.kind, QUANTITIES) else notes
        try:
            series += _best(heading, usable)
        except BadInput as doubt:
            doubts.append(str(doubt))
        if found and not usable:
            # Publishers put running means beside their hourly values.
            (notes if found[0].period else doubts).append(_fault(heading, found[0]))
    main = {*quantities} & POLLUTANTS.keys() if plan.kind in _NEEDED else {*quantities}
    if refusals or (notes and main and not any(one.quantity in main for one in series)):
        raise BadInput(" ".join(refusals or notes))
    for note in notes:
        heading.report.note(f"Left out: {note}")
    return series


def _fault(heading: Heading, one: ValueColumn) -> str:
    assert one.quantity
    has_units = one.qualifier("unit") or heading.plan.layout.unit_in_flag
    if (fault := heading.fault_of_period(one)) or has_units or heading.plan.conversion(one.quantity, one.unit):
        return fault
    name, example = heading.header.names[one.column], quote(f"{one.quantity}={QUANTITIES[one.quantity].unit}")
    said = f" ({one.unit!r})" if one.unit not in name else ""
    return (
        f"The column {name!r} has {'an unknown' if one.unit else 'no'} unit{said}. Say which, as in --unit {example}."
    )


def _best(heading: Heading, usable: list[ValueColumn]) -> list[ValueColumn]:
    """For each station. Of a value in two units, that which needs no converting."""
    header, rank = heading.header, {column.index: column.rank for column in heading.roles.columns}

    def order(one: ValueColumn) -> tuple[int, bool]:
        return rank[one.column], CONCENTRATION.conversion(one.unit) not in (None, Conversion())

    by_station = defaultdict(list)
    for one in sorted(usable, key=order):
        by_station[None if heading.plan.kind is Kind.TRACES else one.details.get("station_id")].append(one)
    for station, (best, *others) in by_station.items():
        name, quantity = header.names[best.column], best.quantity
        is_doubtful = rank[best.column] == DOUBTFUL and not (station and len(by_station) > 1)
        if is_doubtful or (others and order(others[0]) == order(best) and not header.layout.signature):
            choice = quote(f"{quantity}={name if header.names.count(name) == 1 else f'#{best.column + 1}'}")
            raise BadInput(
                f"The column {name!r} may hold {quantity}. If it does, give --column {choice}; if not, "
                f"--column {quantity}=."
                if is_doubtful
                else f"Both {name!r} and {header.names[others[0].column]!r} look like {quantity}. Choose one, as in "
                f"--column {choice}."
            )
        if others and quantity in POLLUTANTS:
            left = ", ".join(repr(header.names[one.column]) for one in others)[:200]
            heading.report.note(f"{quantity} was taken from {name!r}, not from {left}. --column chooses.")
    return [found[0] for found in by_station.values()]
