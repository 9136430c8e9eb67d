"""How a table writes its times: where they stand, in which zone, and whether they start or end their hour."""

import re
from contextlib import suppress
from itertools import chain

import polars as pl

from app.errors import BadInput
from app.ingest.files.tables import WORKBOOK
from app.ingest.kinds import Kind
from app.ingest.recognition.header import DATE_FORMAT, Header
from app.ingest.recognition.layout import ZONE_WORDS, parse_zone
from app.ingest.recognition.names import TIME_ROLES
from app.ingest.recognition.plan import Convention, Plan
from app.ingest.report import Report
from app.ingest.values import exposures, stamps
from app.ingest.values.words import fold, split

_ZONE = rf"(?<![A-Z])({'|'.join(ZONE_WORDS)})([+-][\d:]+)?(?![A-Z])"
_TITLE_ZONE = rf"\b(?:ZEITANGABEN?|ZEITEN|TIMES|ALL DATA)\W+(?:ARE )?(?:IN )?{_ZONE}(?!\W*(?:BZW|OR|/))"
_STANDARD = re.compile(r"\b([lecmp]st|a[ec]st|nzst|standard time)\b")
_ENDING = re.compile("hourending|endofhour|hourend|stundenende")
HOUR_RANGE = r"[ T](\d\d?):(\d\d)-(\d\d?):\d\d$"
_CLOCK_RESPELLINGS = (
    # A spreadsheet keeps a time of day as that time on the day before its calendar starts.
    (r"^1900-01-01 00:00.*", "24:00"),
    (r"^1899-12-3\d ", ""),
    (r"^(\d\d?)(\d\d)$", "$1:$2"),
)


def stamp(plan: Plan) -> pl.Expr:
    """A row's time in one piece, from however many columns it takes."""
    if not any(map(plan.has, ("time", "date", "day"))):
        return end_stamp(plan)
    if plan.has("day") and not plan.has("time") and not plan.has("date"):
        date = pl.concat_str((_text(plan, role) for role in ("year", "month", "day")), separator="-")
    elif "time" in plan.columns and not plan.by_hours:
        return plan.entry("time")
    else:
        date = _text(plan, "time" if "time" in plan.columns else "date")
    if plan.has("hour") and not plan.has("clock"):
        minute = ":" + _text(plan, "minute").str.zfill(2) if plan.has("minute") else pl.lit("")
        return _at(date, _text(plan, "hour") + minute, plan)
    if role := next(filter(plan.has, ("clock", *["end_clock"] * (not plan.has("end")))), None):
        return _at(date, _text(plan, role), plan)
    return _at(date, pl.lit("00:00"), plan) if plan.by_hours else date


def end_stamp(plan: Plan) -> pl.Expr:
    date = _text(plan, "end" if plan.has("end") else "date")
    return _at(date, _text(plan, "end_clock"), plan) if plan.has("end_clock") else plan.entry("end")


def _text(plan: Plan, role: str) -> pl.Expr:
    return plan.entry(role).cast(pl.String).str.strip_chars(" '").str.replace(r"^(\d+)\.0$", "$1")


def _at(date: pl.Expr, clock: pl.Expr, plan: Plan) -> pl.Expr:
    if plan.layout.time_format:
        return pl.concat_str(date, clock, separator=" ")
    for pattern, spelling in _CLOCK_RESPELLINGS:
        clock = clock.str.replace(pattern, spelling)
    return pl.concat_str(date.str.replace(r"[ T]00:00(:00(\.0+)?)?$", ""), clock, separator=" ")


def find(plan: Plan, region_zone: str | None, report: Report) -> Convention:
    layout, header = plan.layout, plan.header
    said = " ".join(column.name for role, column in plan.columns.items() if role in (*TIME_ROLES, "hour", "end_clock"))
    zone = _zone(plan, _stated_zone(header, said), region_zone, report)
    if "/" in (zone or "") and (standard := _STANDARD.search(" ".join(split(said)))):
        report.note(
            f"Its times are headed {standard[0].upper()}, but were read with any summer time of {zone}. If they keep "
            "standard time all year, give its offset, as in --timezone=-05:00."
        )
    station = plan.entry("station_id").cast(pl.String)
    for start, doubt in () if plan.given.timezone else layout.zone_doubts.items():
        if any(piece.select(station.str.starts_with(start).any()).collect().item() for piece in header.body()):
            raise BadInput(f"Its time zone is in doubt. {doubt}.")
    days_zone = zone or region_zone or layout.home
    if plan.by_labels:
        exposed = (exposures.find(header.names[one.column]) for one in plan.series)
        return Convention(
            zone, days_zone=days_zone, in_days=True, needs_order=any(one and one[0].needs_order for one in exposed)
        )
    by_end = (plan.has("end") or plan.has("end_clock")) and not plan.has_end
    ending = by_end or bool(_ENDING.search(fold(header.title + said)))
    order, needs_order = layout.dates or _stated_order(said), False

    # An end may show the order of day and month where no start does.
    written = [stamp(plan), *([end_stamp(plan)] if plan.has_end else [])]
    texts = (piece.select(text=formatted(one, plan)) for piece in header.body() for one in written)
    first = next(texts, None)
    head = pl.Series([], dtype=pl.String) if first is None else first.head(100).collect()["text"]
    ranged = _are_ranges(head)
    if first is not None and (ranged or not stamps.are_exact(head)):
        found = stamps.spelling(chain([first], texts))
        order, needs_order = _order(found, order, plan.given.dates), bool(found.year_last)
        # An end of 24:00 says nothing about the starts.
        ending = ending or bool(found.has_24 and not plan.has_end)
        has_hours = found.has_hours or plan.by_hours or plan.has("elapsed_s")
        # One or two midnights may be hours, if they are written so.
        is_bare = plan.by_dates and not head.cast(pl.String).str.contains(":").any()
        if found.midnights > (0 if is_bare else 2) and not has_hours and not plan.has_periods:
            advice = "If they are daily means, give --period day. Other means need a column named end."
            raise BadInput(
                "Its times are whole days. Daily values cannot stand for hours. "
                f"{advice if plan.kind is Kind.READINGS else 'Export hourly ones.'}"
            )
    ending = (layout.label == "end" if layout.label else ending) and plan.kind is not Kind.TRACES
    return Convention(
        zone,
        order,
        ending,
        drifting=header.table.form == WORKBOOK and plan.kind is not Kind.TRACES,
        days_zone=days_zone,
        in_days=plan.by_dates and plan.has_periods,
        needs_order=needs_order,
        ranged=ranged,
    )


def _zone(plan: Plan, stated: str | None, region_zone: str | None, report: Report) -> str | None:
    """The option's, or else the one that the file states, or else its publisher's."""
    given = plan.given.timezone
    usual = stated or plan.header.publisher.timezone
    if given is None or usual in (None, given):
        return given or usual
    # A zone in the heading is as good as an offset, so the option must be meant for the region or the other columns.
    if stated and (given == region_zone or any("local" in split(name) for name in plan.header.names)):
        report.note(f"Its times were read as UTC{stated}, as its heading says, and not as {given}.")
        return stated
    whose = "its heading says" if stated else "its publisher usually keeps"
    shown = f"UTC{usual}" if usual and usual[0] in "+-" else usual
    report.note(f"Times without an offset were read as {given}, as --timezone asks, though {whose} {shown}.")
    return given


def _are_ranges(texts: pl.Series) -> bool:
    """`08:00-09:00` is an hour, and no time at nine hours west of UTC."""
    if texts.dtype != pl.String:
        return False
    hours = {found.groups() for text in texts.drop_nulls() if (found := re.search(HOUR_RANGE, text))}
    return len(hours) > 1 and all((int(last) - int(first)) % 24 <= 1 for first, _, last in hours)


def formatted(text: pl.Expr, plan: Plan) -> pl.Expr:
    return stamps.respelled(text, plan.layout.time_format) if plan.layout.time_format else text


def _stated_zone(header: Header, names: str) -> str | None:
    with suppress(ValueError):
        if offset_s := header.detail("utc_offset_s"):
            hours, minutes = divmod(abs(int(offset_s)) // 60, 60)
            return parse_zone(f"{'-' if int(offset_s) < 0 else '+'}{hours}:{minutes:02}")
        words = re.findall(_ZONE, re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=UTC)(?=[A-Z][a-z])", " ", names).upper())
        words = words or re.findall(_TITLE_ZONE, header.title.upper())
        if len(set(words)) == 1:
            return parse_zone("".join(words[0]))
        # Any other zone in a column may be the place's, beside times in UTC.
        in_rows = {text for one in header.columns if one.role == "timezone" for text in header.values(one.index)}
        return parse_zone("UTC" if in_rows == {"UTC"} else header.detail("timezone") or "")
    return None


def _stated_order(names: str) -> stamps.Order | None:
    stated = DATE_FORMAT.search(names)
    return None if stated is None else "dmy" if stated[1] else "mdy" if stated[3] else None


def _order(found: stamps.Spelling, given: stamps.Order | None, asked: stamps.Order | None) -> stamps.Order | None:
    """What the dates show goes before what the layout has `given`, but may not overrule what the user `asked`."""
    fitting, contrary = (found.day_first, found.month_first)[:: 1 if asked == "dmy" else -1]
    if asked and contrary and not fitting:
        raise BadInput(f"{contrary!r} cannot be read as {asked}, and no date needs to be. Leave out --dates.")
    if found.day_first and found.month_first and not given:
        raise BadInput(
            f"{found.day_first!r} has the day first and {found.month_first!r} the month. "
            "Write all dates alike, or give --dates dmy or --dates mdy to have the others rejected."
        )
    if bool(found.day_first) != bool(found.month_first):
        return "dmy" if found.day_first else "mdy"
    if given or found.dotted:
        return given or "dmy"
    if found.undecided:
        raise BadInput(f"In {found.undecided!r} the day or the month may come first. Give --dates dmy or --dates mdy.")
    return None
