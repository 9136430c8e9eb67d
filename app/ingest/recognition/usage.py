"""Which options a table has put to use, and what it was taken to be."""

from collections.abc import Collection

from app.errors import BadInput
from app.ingest.files.tables import JSON
from app.ingest.kinds import Kind
from app.ingest.options import Options
from app.ingest.recognition.names import FLAG_ROLES, GIVEN
from app.ingest.recognition.plan import Plan
from app.ingest.report import Understood
from app.ingest.values.units import CONCENTRATION, POLLUTANTS, QUANTITIES, Conversion

LISTED = 30  # columns in a report


def of(plan: Plan) -> set[str]:
    """Named as in `Options.claims`."""
    header, has_values, is_stations = plan.header, bool(plan.series), plan.kind is Kind.STATIONS
    table = header.table
    has_flags = any(one.qualifier(*FLAG_ROLES) for one in plan.series)
    pollutants = plan.quantities & POLLUTANTS.keys()
    applies = {
        "station": not (is_stations and "station_id" in plan.columns),
        "pollutant": pollutants,
        "factor": pollutants,
        "unit value": any(POLLUTANTS[one].conversion(plan.given.units.get("value", "")) for one in pollutants),
        "code": plan.has("pollutant"),
        "valid": has_flags,
        "invalid": has_flags,
        "missing": has_values,
        "decimal": True,
        "dates": plan.convention.needs_order,
        "time_format": has_values and not plan.by_labels,
        "label": has_values and plan.kind is not Kind.TRACES and not (plan.by_labels or plan.given.period),
        "period": plan.kind is Kind.READINGS and not (plan.by_labels or plan.has_end),
        "year": plan.by_labels,
        "crs": plan.has("lon"),
        "encoding": table.separator or table.form == JSON,
        "header_row": not table.unnumbered,
        "table": True,
        "status": plan.kind is Kind.READINGS,
        "issued": plan.kind in (Kind.WEATHER, Kind.OUTLOOK),
        "moved": is_stations,
        "correct_position": is_stations,
    }
    return {
        *(name for name, applied in applies.items() if applied),
        *(f"unit {quantity}" for quantity in plan.quantities),
        *(f"only {name}" for name in plan.given.only if len(plan.only) == len(plan.given.only)),
        *(f"column {one.role}" for one in header.columns if one.rank == GIVEN and one.index in plan.used),
        *(f"column {role}" for role, names in plan.given.columns.items() if not names),
    }


def refuse_unused(options: Options, plans: list[Plan], elsewhere: Collection[str] = ()) -> None:
    used = {*elsewhere}.union(*map(of, plans))
    columns = "; ".join(dict.fromkeys(plan.header.listed for plan in plans))[:600]
    if unused := [typed for claim, typed in options.claims.items() if claim not in used]:
        found = f" The columns are {columns}." if any(one.startswith(("--column", "--only")) for one in unused) else ""
        raise BadInput(f"Nothing in it takes {' or '.join(unused)}. Correct that, or leave it out.{found}")


def understood(plan: Plan) -> Understood:
    names, table = plan.header.names, plan.header.table
    meanings = {column.name: role for role, column in plan.columns.items()}
    for one in plan.series[:LISTED]:
        known, given = QUANTITIES.get(one.quantity or "", CONCENTRATION), plan.given_unit(one.quantity or "no2")
        beside = "the unit beside it" if one.qualifier("unit") or plan.layout.unit_in_flag else ""
        stated = known.unit if known.conversion(one.unit) == Conversion() else known.named(one.unit)
        if known.conversion(one.unit) != known.conversion(stated):
            stated = f"fractions of {stated}"
        unit = given or beside or stated or plan.layout.units.get(one.quantity or "value", known.unit)
        meanings[names[one.column]] = f"{one.quantity or 'value'} in {unit}" + f", over {one.label}" * bool(one.label)
    for column in (column for one in plan.series[:LISTED] for column in one.qualifiers):
        meanings.setdefault(column.name, column.role)
    return Understood(
        file=table.name,
        form=table.form,
        layout=plan.layout.title,
        kind=plan.kind,
        columns=meanings,
        unused=[name for index, name in enumerate(names) if name and index not in plan.used][:LISTED],
        time_convention=None if plan.kind is Kind.STATIONS else str(plan.convention),
    )
