"""The settings of a region that an import has to create, from its folder, the options and the data themselves."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely

from app.cli.city_files import CityFiles, kind_by_name
from app.errors import BadInput
from app.geo.grid import WGS84, local_epsg, reproject
from app.ingest import reader
from app.ingest.kinds import Kind
from app.ingest.options import Options
from app.ingest.values.units import POLLUTANTS

BUFFER_M = 2_000
# A position this far from the middle of the others is a GPS fault, or another town's.
STRAY_DEG = 1.5


@dataclass
class Extent:
    """What the tables show of where and what they measure."""

    measured: list[pl.DataFrame] = field(default_factory=list)  # lon, lat
    stations: list[pl.DataFrame] = field(default_factory=list)  # as listed
    reporting: set[str] = field(default_factory=set)
    pollutants: set[str] = field(default_factory=set)
    home: str | None = None
    refusal: str | None = None  # why a file or a row could not be used


def settings(files: CityFiles, given: dict[str, Any], options: Options, tracks: list[Path]) -> dict[str, Any]:
    """The body of `PUT R`. Options go before `region.json`, except that `--timezone` may be only the files'."""
    region = _json(files.settings) if files.settings else {}
    if given.keys() & {"cells", "cell_size_m"}:
        region = {name: value for name, value in region.items() if name not in ("cells", "cell_size_m")}
    region |= given
    if files.boundary:
        region["boundary"] = _boundary(files.boundary)
    if options.zone and options.zone[0] not in "+-":
        region.setdefault("timezone", options.zone)
    if region.keys() >= {"boundary", "timezone", "pollutants"}:
        return region

    extent = _extent(files, options, tracks)
    if "boundary" not in region:
        region["boundary"] = _hull(extent)
    region.setdefault("pollutants", [name for name in POLLUTANTS if name in (extent.pollutants or POLLUTANTS)])
    if not region.setdefault("timezone", extent.home or ("UTC" if options.zone == "+00:00" else None)):
        raise BadInput(
            "The region is new, and its time zone is not known. Give --timezone, as in Europe/Berlin, or "
            "--region-timezone if the files' times are in another."
        )
    return region


def _json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise BadInput(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(document, dict):
        raise BadInput(f"{path} must hold a JSON object.")
    return document


def _boundary(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in (".geojson", ".json") and "crs" not in (document := _json(path)):
        return document
    import geopandas
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        return dict(geopandas.read_file(path, columns=[]).to_crs(WGS84).__geo_interface__)
    except (DataSourceError, DataLayerError, ValueError) as error:
        raise BadInput(f"{path} cannot be read as a boundary: {error}") from None


def _extent(files: CityFiles, options: Options, tracks: list[Path]) -> Extent:
    """Which days plain dates are makes no difference to it."""
    extent = Extent()
    for path in files.tables:
        named = options.model_copy(update={"filename": path.name})
        try:
            with reader.read([path, *tracks], named, kind_by_name(path), zone="UTC", strict=False) as intake:
                extent.home = extent.home or next(filter(None, (plan.header.home for plan in intake.plans)), None)
                for kind in (Kind.STATIONS, Kind.READINGS, Kind.TRACES):
                    for rows in intake.parts(kind):
                        _widen(extent, rows, kind)
                extent.refusal = next((reason.reason for reason in intake.report.reasons), extent.refusal)
        except BadInput as fault:
            extent.refusal = str(fault)
    return extent


def _widen(extent: Extent, rows: pl.DataFrame, kind: Kind) -> None:
    if kind is Kind.STATIONS:
        extent.stations.append(rows)
        return
    extent.measured.append(rows.select(pl.col("lon", "lat").round(3)).drop_nulls().unique())
    if kind is Kind.READINGS:
        extent.reporting.update(rows["station_id"].drop_nulls().unique())
        extent.pollutants.update(rows["pollutant"].unique())
    else:
        extent.pollutants.update(name for name in POLLUTANTS if name in rows.columns and rows[name].count())


def _hull(extent: Extent) -> dict[str, Any]:
    """Around the measurements. Of a long list of stations, only those with readings count, if any have."""
    places = list(extent.measured)
    for listed in extent.stations:
        names = {"station_id", "name", "alias"} & {*listed.columns}
        reporting = listed.filter(pl.any_horizontal(pl.col(names).is_in(list(extent.reporting))))
        places.append((reporting if reporting.height > 1 else listed).select("lon", "lat"))
    points = pl.concat(places).to_numpy() if places else np.empty((0, 2))
    points = points[points.any(axis=1)]
    if not len(points):
        cause = f" ({extent.refusal})" if extent.refusal else ""
        raise BadInput(
            f"The region is new, and the files give no position to draw it around{cause}. "
            "Add a file of stations, or give --boundary."
        )
    middle = points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]
    hull = shapely.multipoints(points[(np.abs(points - middle) <= STRAY_DEG).all(axis=1)]).convex_hull
    epsg = local_epsg(hull)
    return dict(reproject(reproject(hull, WGS84, epsg).buffer(BUFFER_M, quad_segs=4), epsg, WGS84).__geo_interface__)
