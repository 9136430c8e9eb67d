import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from app.errors import TooLarge
from app.geo import geojson, grid

EARTH = Geod(ellps="WGS84")


def disc(lon, lat, radius_m):
    east, north, _ = EARTH.fwd([lon] * 64, [lat] * 64, np.arange(64) * 360 / 64, [radius_m] * 64)
    return shapely.Polygon(zip(east, north, strict=True))


@given(st.floats(-179, 179), st.floats(-86, 86), st.integers(200, 500))
def test_cells_cover_a_boundarys_area_anywhere_on_earth(lon, lat, size_m):
    boundary = disc(lon, lat, 5_000)
    cells = grid.with_cell_size(boundary, size_m)
    assert cells.cells * size_m**2 == pytest.approx(abs(EARTH.geometry_area_perimeter(boundary)[0]), rel=0.04)
    assert shapely.contains_xy(boundary.buffer(1e-4), *cells.to_lon_lat(cells.centres_m).T).all()
    assert (cells.cell_at(cells.centres_m + 0.49 * size_m) == np.arange(cells.cells)).all()


@given(st.integers(1, 3_000))
def test_a_count_of_cells_is_met_exactly(count):
    boundary = shapely.Polygon([(10.8, 48.3), (10.97, 48.27), (10.95, 48.41), (10.88, 48.45), (10.83, 48.38)])
    assert grid.with_cell_count(boundary, count).cells == count


def test_a_boundary_split_at_the_antimeridian_is_one_grid():
    halves = shapely.MultiPolygon([shapely.box(179.95, -16.85, 180, -16.8), shapely.box(-180, -16.85, -179.95, -16.8)])
    area_m2 = sum(abs(EARTH.geometry_area_perimeter(half)[0]) for half in halves.geoms)
    assert grid.with_cell_size(halves, 200).cells == pytest.approx(area_m2 / 200**2, rel=0.04)


@pytest.mark.parametrize(("boundary", "size_m"), [(disc(10, 48, 20_000), 10), (shapely.box(-170, -70, 170, 70), 5e4)])
def test_a_grid_past_the_limits_is_refused(boundary, size_m):
    with pytest.raises(TooLarge):
        grid.with_cell_size(boundary, size_m)


def test_augsburg_has_the_papers_456_cells(data):
    boundary = geojson.area(json.loads((data / "augsburg/boundary.geojson").read_text()), "boundary")
    cells = grid.with_cell_count(boundary, 456)
    assert (cells.cells, cells.epsg) == (456, 32632)
    assert cells.cell_size_m == pytest.approx(566.5, abs=3)
