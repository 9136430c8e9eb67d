"""Geometry out of the GeoJSON in a request."""

from typing import Any

import numpy as np
import orjson
import shapely

from app import limits
from app.errors import BadInput, TooLarge


def parts(geojson: dict[str, Any], name: str) -> list[shapely.Geometry]:
    """The single points, lines or polygons of a geometry, Feature or FeatureCollection; `name` is for messages."""
    _check_depth(geojson, name)
    try:
        geometry = shapely.force_2d(shapely.from_geojson(orjson.dumps(geojson)))
    except (shapely.errors.GEOSException, orjson.JSONEncodeError) as error:
        raise BadInput(f"{name} is not valid GeoJSON: {error}") from None
    lon, lat = shapely.get_coordinates(geometry).T
    if len(lon) > limits.VERTICES:
        raise TooLarge(f"{name} has {len(lon):,} vertices; the limit is {limits.VERTICES:,}. Simplify it.")
    if not len(lon):
        raise BadInput(f"{name} is empty.")
    off_earth = np.flatnonzero((abs(lon) > 180) | (abs(lat) > 90))
    if off_earth.size:
        first = off_earth[0]
        raise BadInput(
            f"{name} has the position ({lon[first]:g}, {lat[first]:g}), which is off the Earth. "
            "GeoJSON positions are longitude, then latitude, in WGS84 degrees."
        )
    found = np.array([geometry])
    while (shapely.get_type_id(found) >= shapely.GeometryType.MULTIPOINT).any():
        found = shapely.get_parts(found)
    return list(found)


def area(geojson: dict[str, Any], name: str) -> shapely.Geometry:
    """The union of the GeoJSON's polygons, each of which must be valid."""
    polygons = [part for part in parts(geojson, name) if isinstance(part, shapely.Polygon)]
    if not polygons:
        raise BadInput(f"{name} has no Polygon or MultiPolygon.")
    for polygon in polygons:
        if not polygon.is_valid:
            raise BadInput(f"{name} is not a valid polygon: {shapely.is_valid_reason(polygon)}.")
    return shapely.union_all(polygons)


def _check_depth(document: Any, name: str) -> None:
    level = [document]
    for _ in range(limits.JSON_DEPTH):
        children = (node.values() if isinstance(node, dict) else node for node in level)
        level = [child for siblings in children for child in siblings if isinstance(child, dict | list)]
    if level:
        raise TooLarge(f"{name} is nested more than {limits.JSON_DEPTH} levels deep.")
