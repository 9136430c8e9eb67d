"""`airgrid forecast`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from app.errors import BadInput

cli = typer.Typer()

ENDINGS = {".geojson": "geojson", ".json": "geojson", ".csv": "csv", ".tif": "tif", ".tiff": "tif"}


@cli.command()
def forecast(
    region: str,
    corridor: str,
    issued: Annotated[
        str, typer.Argument(help="`latest`, or an RFC 3339 time: when the first step starts.")
    ] = "latest",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .geojson, .csv or .tif file. Without one, GeoJSON is printed."),
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="In µg/m³, for the probability of passing it.")] = None,
    lead: Annotated[int | None, typer.Option(help="Only this step, counted from 1.")] = None,
    points: Annotated[bool, typer.Option("--points", help="Points in place of a route's lines.")] = False,
) -> None:
    """Get a corridor's forecast."""
    from app.cli.client import Client, region_path

    ending = ENDINGS.get(output.suffix.lower()) if output else "geojson"
    if ending is None:
        raise BadInput(f"--output {output} must end in .geojson, .csv or .tif.")
    path = region_path(region, "corridors", corridor, "forecasts", f"{issued}.{ending}")
    params = {"threshold": threshold, "lead": lead, "geometry": "points" if points else None}
    response = Client().computed(path, "Forecasting", params=params)
    (output.write_bytes if output else sys.stdout.buffer.write)(response.content)
    headers = response.headers
    notes = [f"Made by the model {headers['airgrid-model']} from {headers['airgrid-readings']} fixes."]
    if headers["airgrid-in-sample"] == "true":
        notes.append("It is IN-SAMPLE: the model was trained on the time that it forecasts.")
    if headers["airgrid-stale"] == "true":
        notes.append("It is STALE: no worker could bring it up to date.")
    print(*notes, file=sys.stderr)
