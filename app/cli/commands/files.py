"""`airgrid import` and `airgrid convert`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from app.errors import BadInput

if TYPE_CHECKING:
    from app.ingest.options import Options

cli = typer.Typer()


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


Timezone = Annotated[
    str | None, _option("Of times without an offset, even against the publisher's: Europe/Berlin, +01:00.", "ZONE")
]
Station = Annotated[str | None, _option("The station or device of all rows.", "ID")]
Track = Annotated[
    list[Path] | None, typer.Option(exists=True, dir_okay=False, metavar="GPX", help="For a log without positions.")
]
KindName = Annotated[
    Literal["stations", "readings", "weather", "traffic", "traces"] | None,
    _option("What to take from the file. By default, its header tells."),
]
Pollutant = Annotated[str | None, _option("pm10, pm25, no2 or o3: what a file holds, or the one to take.", "NAME")]
Unit = Annotated[list[str] | None, _option("ppb for the gases, or wind_speed_ms=km/h.", "[ROLE=]UNIT")]
Column = Annotated[
    list[str] | None, _option("Which column is what: 'pm25=Dust fine', time=#2, station_id=State+Site.", "ROLE=NAME")
]
Code = Annotated[list[str] | None, _option("What a word in the column of pollutants means: Dust=pm25.", "TEXT=NAME")]
Only = Annotated[list[str] | None, _option("Take only the rows with this text in that column.", "NAME=TEXT")]
Valid = Annotated[list[str] | None, _option("A flag of valid values; all others are invalid.", "FLAG")]
Invalid = Annotated[list[str] | None, _option("A flag of invalid values; all others are valid.", "FLAG")]
Missing = Annotated[list[str] | None, _option("A number that marks a missing value, or none.", "NUMBER")]
Factor = Annotated[float | None, _option("Multiplies every concentration, as a bias adjustment of tubes does.")]
TimeFormat = Annotated[str | None, _option("As for strptime: '%d.%m.%Y %H:%M'.", "FORMAT")]
Period = Annotated[Literal["day"] | None, _option("Every value is the mean of the day that starts at its time.")]
Year = Annotated[int | None, _option("Of months or an annual mean that name none.")]
Crs = Annotated[str | None, _option("Of positions that are no degrees: EPSG:27700.", "CODE")]
HeaderRow = Annotated[int | None, _option("The row with the columns' names, or 0 if there is none.", "NUMBER")]
TableName = Annotated[str | None, _option("The sheet, the file in an archive, or the list in JSON.", "NAME")]
Dates = Annotated[Literal["dmy", "mdy"] | None, _option("Whether 01/02/2024 has the day or the month first.")]
Decimal = Annotated[Literal["point", "comma"] | None, _option("The decimal mark, where 1.234 could be either.")]
Label = Annotated[Literal["start", "end"] | None, _option("Whether a time is the start or the end of its hour.")]
Encoding = Annotated[str | None, _option("Of text that is not UTF-8, UTF-16 or Windows-1252.", "NAME")]
LayoutName = Annotated[str | None, _option("A known layout, or a TOML file that describes one.", "NAME|FILE")]


@cli.command("import")
def import_files(
    context: typer.Context,
    region: str,
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Tables, geodata files or city folders.")],
    timezone: Timezone = None,
    station: Station = None,
    track: Track = None,
    kind: KindName = None,
    pollutant: Pollutant = None,
    unit: Unit = None,
    column: Column = None,
    code: Code = None,
    only: Only = None,
    valid: Valid = None,
    invalid: Invalid = None,
    missing: Missing = None,
    factor: Factor = None,
    dates: Dates = None,
    time_format: TimeFormat = None,
    period: Period = None,
    year: Year = None,
    crs: Crs = None,
    header_row: HeaderRow = None,
    table: TableName = None,
    decimal: Decimal = None,
    label: Label = None,
    encoding: Encoding = None,
    layout: LayoutName = None,
    status: Annotated[
        Literal["provisional", "verified"] | None, _option("Of the readings. Provisional ones replace only their like.")
    ] = None,
    per: Annotated[Literal["hour", "day"] | None, _option("What a layer's traffic counts are of.")] = None,
    moved: Annotated[str | None, _option("Since when the stations stand at their new positions.", "DAY|TIME")] = None,
    issued: Annotated[str | None, _option("When a forecast of the weather or the air was made.", "TIME")] = None,
    correct_position: Annotated[
        bool, typer.Option("--correct-position", help="The stored positions were wrong, for the past too.")
    ] = False,
    boundary: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Of a new region. By default, around the data.")
    ] = None,
    region_timezone: Annotated[str | None, _option("Of a new region. By default, --timezone.", "ZONE")] = None,
    pollutants: Annotated[str | None, _option("Of a new region. By default, those in the data.", "NO2,PM10")] = None,
    cell_size: Annotated[float | None, _option("Of a new region, in metres.")] = None,
    cells: Annotated[int | None, _option("Of a new region: picks the size that gives this many.")] = None,
    public: Annotated[bool, typer.Option("--public", help="Let anyone read a new region's maps.")] = False,
) -> None:
    """Upload files or a city folder, creating the region if it is new."""
    from airgrid import Client
    from app.cli.importing import Choices, import_paths
    from app.ingest.kinds import Kind
    from app.ingest.values.words import fold

    wanted = [fold(name) for name in pollutants.split(",")] if pollutants else None
    settings = {"pollutants": wanted, "cell_size_m": cell_size, "cells": cells, "public": public or None}
    given = {name: value for name, value in {**settings, "timezone": region_timezone}.items() if value is not None}
    choices = Choices(_options(context), Kind(kind) if kind else None, track or [], boundary, given, per)
    import_paths(Client(), region, paths, choices)


@cli.command()
def convert(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    timezone: Timezone = None,
    station: Station = None,
    track: Track = None,
    kind: KindName = None,
    pollutant: Pollutant = None,
    unit: Unit = None,
    column: Column = None,
    code: Code = None,
    only: Only = None,
    valid: Valid = None,
    invalid: Invalid = None,
    missing: Missing = None,
    factor: Factor = None,
    dates: Dates = None,
    time_format: TimeFormat = None,
    period: Period = None,
    year: Year = None,
    crs: Crs = None,
    header_row: HeaderRow = None,
    table: TableName = None,
    decimal: Decimal = None,
    label: Label = None,
    encoding: Encoding = None,
    layout: LayoutName = None,
) -> None:
    """Print a file as tidy CSV with times in UTC, and a summary on standard error. Needs no server."""
    from app.cli import summary
    from app.formats import sheet
    from app.ingest import export, reader
    from app.ingest.kinds import Kind
    from app.ingest.report import NothingUsable

    options = _options(context, file.name)
    with reader.read([file, *(track or [])], options, Kind(kind) if kind else None, options.minute) as intake:
        printed = False
        for rows in export.tidy(intake, export.main_kind(intake)):
            if rows.height or not intake.report.rejected:
                sys.stdout.buffer.write(sheet.to_csv(export.with_exact_times(rows), header=not printed))
                printed = True
    sys.stdout.flush()
    report = intake.report.finished()
    print(summary.text(report, stored=False), file=sys.stderr)
    if not printed:
        raise NothingUsable(report, file.name)


def _options(context: typer.Context, filename: str = "") -> "Options":
    """Those of a command's parameters that say how to read a file."""
    from app.ingest.options import Options

    said = {name: value for name, value in context.params.items() if name in Options.model_fields}
    given = {name: value for name, value in said.items() if value not in (None, "", (), [])}
    if (layout := given.get("layout", "")).lower().endswith(".toml") or (layout and Path(layout).is_file()):
        given["layout"] = Path(layout).read_text(encoding="utf-8-sig", errors="replace")
    try:
        return Options(**given, filename=filename)
    except ValueError as error:
        raise BadInput(f"The options: {error}") from None
