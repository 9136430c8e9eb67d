import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from app.corridor.fixes import Fixes, Flag, judge
from app.geo import grid
from tests import town

GRID = grid.with_cell_size(shapely.geometry.shape(town.BOUNDARY), 500)
ORIGIN_M = GRID.to_metres(10.87, 48.36)
HOURS = np.arange(0, 5) * 3600


def flags(time_s, east_m, device=0, binned=False, edges=HOURS, change=lambda fixes: None):
    time_s, east_m = np.asarray(time_s, float), np.asarray(east_m, float)
    lon_lat = GRID.to_lon_lat(ORIGIN_M + east_m[:, None] * [1, 0])
    ones = np.ones(len(time_s))
    fixes = Fixes((ones * device).astype(int), time_s, lon_lat, ones * 10, ones * np.nan, ones < 0)
    change(fixes)
    return judge(fixes, GRID, edges, binned).flags


def test_a_stay_is_parked_from_its_first_fix_and_a_red_light_is_not():
    time_s = np.arange(0, 2400, 10)
    east_m = np.interp(time_s, [0, 200, 320, 600, 1800, 2400], [0, 2000, 2000, 4800, 4800, -1200])
    parked = time_s[flags(time_s, east_m) == Flag.PARKED]
    assert parked.tolist() == list(range(600, 1801, 10))


def test_a_vehicle_that_reports_every_quarter_hour_from_the_depot_is_parked():
    assert set(flags(np.arange(0, 7200, 900), np.tile([0, 15], 4))) == {Flag.PARKED}


def test_a_vehicle_that_circles_back_within_minutes_is_not_parked():
    time_s = np.arange(0, 1800, 10)
    assert set(flags(time_s, 500 * np.sin(time_s * 2 * np.pi / 300))) == {Flag.OK}


def test_only_the_fixes_that_jump_are_flagged():
    time_s = np.arange(0, 500, 5)
    east_m = 8.0 * time_s
    east_m[[0, 20, 50, 51, 99]] += [3000, 500, 3000, 3000, 3000]
    assert np.flatnonzero(flags(time_s, east_m) == Flag.JUMP).tolist() == [0, 20, 50, 51, 99]


def test_devices_are_not_compared_with_each_other():
    assert set(flags([0, 10, 11, 21, 400], [0, 100, 9000, 9100, 9100], device=np.array([0, 0, 1, 1, 2]))) == {Flag.OK}


def test_binned_places_neither_park_nor_jump_but_bad_rows_are_flagged():
    def spoil(fixes):
        fixes.lon_lat[1], fixes.lon_lat[2], fixes.flagged[3], fixes.values[4] = (0, 0), (-170, 0), True, np.nan

    found = flags([0, 600, 1200, 1800, 2400, 3000, 3001], [0] * 6 + [5000], binned=True, change=spoil)
    assert found.tolist() == [Flag.OK, Flag.NULL_ISLAND, Flag.OUTSIDE, Flag.PUBLISHER, Flag.NO_VALUE, Flag.OK, Flag.OK]


@given(st.lists(st.tuples(st.integers(1, 400), st.sampled_from([0, 0, 20, 300, 9000])), min_size=2, max_size=80))
def test_no_fix_changes_a_flag_of_an_earlier_step(moves):
    time_s, east_m = np.cumsum([gap for gap, _ in moves]), np.array([place for _, place in moves])
    edges = np.arange(0, 40_000, 900)
    whole = flags(time_s, east_m, edges=edges)
    for edge in edges[edges <= time_s[-1]]:
        earlier = time_s < edge
        assert flags(time_s[earlier], east_m[earlier], edges=edges).tolist() == whole[earlier].tolist()
