"""The weights behind means over areas and along routes."""

import numpy as np
import pytest
import shapely

from app.geo import areas, journey
from app.geo.grid import WGS84, Grid, reproject

WEST, NORTH = 600_000, 5_300_000
ROW = Grid(32632, 100, WEST, NORTH, np.ones((1, 4), bool))


def strips(*spans_m):
    boxes = [shapely.box(WEST + start, NORTH - 100, WEST + end, NORTH) for start, end in spans_m]
    return areas.Areas(reproject(np.array(boxes), 32632, WGS84), [{}] * len(boxes))


def test_a_cell_counts_by_its_overlap():
    weights = areas.weighting(strips((0, 160), (160, 400)), ROW, None)
    assert weights.shares.toarray() == pytest.approx(np.array([[5, 3, 0, 0], [0, 2, 5, 5]]) / [[8], [12]], abs=1e-5)
    assert weights.area_of_cell.tolist() == [0, 0, 1, 1]


def test_a_cell_counts_by_its_people_unless_nobody_lives_in_the_area():
    weights = areas.weighting(strips((1, 199), (201, 399)), ROW, np.array([10, 30, 0, 0], np.float32))
    assert weights.shares.toarray() == pytest.approx(np.array([[0.25, 0.75, 0, 0], [0, 0, 0.5, 0.5]]), abs=1e-5)
    assert weights.by_population.tolist() == [True, False]


def test_an_area_mostly_off_the_grid_has_no_mean():
    assert areas.weighting(strips((300, 900)), ROW, None).shares.sum() == 0


def test_a_routes_time_is_split_between_hours_and_a_stop_counts_where_it_is():
    # 100 m in the last half of hour 10, then a stop for half an hour.
    trip = journey.along(np.array([[0.0, 0], [100, 0], [100, 0]]), np.array([10.5, 11, 11.5]))
    assert trip.first_hour == 10
    assert trip.xy_m[:, 0].tolist() == [0, 25, 50, 75, 100]
    assert trip.shares * 16 == pytest.approx(np.array([[1, 2, 2, 2, 1], [0, 0, 0, 0, 8]]))


@pytest.mark.parametrize(
    ("properties", "names"),
    [
        ([{"name": "Pfersee, Augsburg"}, {"id": "x7", "BEZ_NAME": "Hochfeld"}, {}], "Pfersee|Hochfeld|District 3"),
        ([{"name": "Mitte, Nord"}, {"name": "Mitte, Süd"}], "Mitte, Nord|Mitte, Süd"),
        ([{"name": "Mitte"}, {"name": "Mitte"}], "Mitte|Mitte (2)"),
    ],
)
def test_districts_have_short_names_that_differ(properties, names):
    assert areas.Areas(np.empty(len(properties), object), properties).names == names.split("|")
