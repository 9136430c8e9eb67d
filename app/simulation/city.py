"""The simulated city's map, in metres east and north of its centre."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from shapely import LineString, Point, Polygon

from app.geo.grid import WGS84, reproject

NAME = "simulated-city"
TIMEZONE = "Europe/Berlin"
EPSG = 32632
# Out in the North Sea, so that nobody takes it for a real place.
CENTRE_M = np.array([360_000.0, 6_060_000.0])
RADIUS_M = 5_600
DISTRICTS = ("Eastfield", "Northeast Heights", "Northgate", "Westbrook", "Southwest Meadows", "Southworks")


@dataclass(frozen=True)
class Site:
    station_id: str
    name: str
    site_type: str
    xy_m: tuple[float, float]


@dataclass(frozen=True, eq=False)
class City:
    boundary: Polygon
    roads: dict[str, list[LineString]]  # by OpenStreetMap's class
    land_use: dict[str, shapely.Geometry]
    districts: dict[str, shapely.Geometry]
    avenue: LineString  # the straightest way across, from west to east
    stack_m: NDArray[np.float64]  # of the factory
    sites: tuple[Site, ...]


def to_wgs84(geometry: shapely.Geometry) -> shapely.Geometry:
    return reproject(shapely.transform(geometry, lambda xy: xy + CENTRE_M), EPSG, WGS84)


def to_lon_lat(xy_m: NDArray[np.float64]) -> NDArray[np.float64]:
    return shapely.get_coordinates(to_wgs84(shapely.points(xy_m)))


def from_lon_lat(lon_lat: NDArray[np.float64]) -> NDArray[np.float64]:
    return shapely.get_coordinates(reproject(shapely.points(lon_lat), WGS84, EPSG)) - CENTRE_M


def density(xy_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """How built-up a place is, from 1 in the centre towards 0."""
    return np.exp(-0.5 * (np.linalg.norm(xy_m, axis=-1) / 2_600) ** 2)


@cache
def build() -> City:
    random = np.random.default_rng(7)
    boundary = _blob(random, (0, 0), RADIUS_M, 0.07)
    avenue = _road(random, _polar(-RADIUS_M * 1.2, 0.1), _polar(RADIUS_M * 1.2, 0.1), 40)
    spokes = [_road(random, (0, 0), _polar(RADIUS_M * 1.2, angle), 130) for angle in (1.2, 2.2, 4.2, 5.3)]
    ring = LineString(_blob(random, (0, 0), 2_300, 0.04).exterior)
    parks = shapely.union_all(
        [_blob(random, (-1_450, 650), 480, 0.12), _blob(random, (1_700, 3_300), 650, 0.12)],
    )
    forest = _blob(random, (-3_700, -2_300), 1_350, 0.12)
    works = _blob(random, (2_900, -1_900), 720, 0.1)
    homes = _blob(random, (0, 0), 4_100, 0.09).difference(shapely.union_all([parks, forest, works]))
    centre = _blob(random, (0, 0), 750, 0.08)
    lines = [
        _road(random, [at, -RADIUS_M][::axes], [at + 700, RADIUS_M][::axes], 35)
        for at in np.sinh(np.linspace(-1.6, 1.5, 27)) * 1_900
        for axes in (1, -1)
    ]
    streets = [part for part in shapely.get_parts(shapely.intersection(lines, homes)) if part.length > 150]
    wedges = [
        Polygon([(0, 0), *(_polar(3 * RADIUS_M, (i + end) * np.pi / 3 - 0.4) for end in (0, 1))]) for i in range(6)
    ]
    kerb = avenue.offset_curve(12).interpolate(0.54, normalized=True)
    ring_kerb = ring.buffer(15).exterior.interpolate(ring.buffer(15).exterior.project(Point(1_800, 1_500)))
    return City(
        boundary=boundary,
        roads={"primary": [avenue, ring], "secondary": spokes, "residential": streets},
        land_use={
            "commercial": centre,
            "residential": homes.difference(centre),
            "park": parks,
            "forest": forest,
            "industrial": works,
            "farmland": boundary.difference(shapely.union_all([homes, parks, forest, works])),
        },
        districts={"Old Town": centre.buffer(500)}
        | {n: (boundary & wedge) - centre.buffer(500) for n, wedge in zip(DISTRICTS, wedges, strict=True)},
        avenue=avenue,
        stack_m=np.array([2_900.0, -1_900.0]),
        sites=(
            Site("SIM1", "Main Avenue (simulated)", "traffic", (kerb.x, kerb.y)),
            Site("SIM2", "Ring Road (simulated)", "traffic", (ring_kerb.x, ring_kerb.y)),
            Site("SIM3", "City Park (simulated)", "background", (-1_450, 600)),
            Site("SIM4", "South Gardens (simulated)", "background", (300, -3_500)),
        ),
    )


def _polar(radius_m: float, angle: float) -> tuple[float, float]:
    return radius_m * np.cos(angle), radius_m * np.sin(angle)


def _blob(random: np.random.Generator, centre: tuple[float, float], radius_m: float, roughness: float) -> Polygon:
    angle = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    lobes = sum(np.cos(k * angle + random.uniform(0, 2 * np.pi)) * 2 / k for k in range(2, 8))
    return Polygon(centre + (radius_m * (1 + roughness * lobes) * np.array([np.cos(angle), np.sin(angle)])).T)


def _road(random: np.random.Generator, start: ArrayLike, end: ArrayLike, wander_m: float) -> LineString:
    along = np.linspace(0, 1, 41)[:, None]
    bends = sum(np.sin(k * np.pi * along) * random.normal(size=2) for k in (1, 2, 4))
    return LineString(np.linspace(np.asarray(start, float), np.asarray(end, float), len(along)) + wander_m * bends)
