import json

import numpy as np
import pytest
import shapely

from app.corridor import placement, regimes, segments
from app.corridor.bins import Bins
from app.corridor.fixes import Usable
from app.corridor.nodes import NodeKind, Nodes
from app.errors import BadInput, TooLarge
from app.geo import geojson, grid
from tests import town

GRID = grid.with_cell_size(shapely.geometry.shape(town.BOUNDARY), 500)
ORIGIN_M = GRID.to_metres(10.87, 48.36)


def cut(*lines_m, segment_m=200, limit=1000):
    route = shapely.MultiLineString([GRID.to_lon_lat(ORIGIN_M + np.array(line, float)) for line in lines_m])
    return segments.cut(route, GRID, segment_m, limit)


def road(stop_fixes=0):
    """Fixes along 3 km, with some more at a stop 1,100 m along."""
    random = np.random.default_rng(0)
    east_m = np.concatenate([random.uniform(0, 3000, 6000), np.full(stop_fixes, 1100)])
    return ORIGIN_M + np.column_stack([east_m, 0 * east_m]) + random.normal(0, 5, (len(east_m), 2))


@pytest.mark.parametrize(
    "lines",
    [
        [[(0, 0), (1000, 0), (1000, 1000)]],
        [[(1000, 1000), (1000, 330)], [(0, 0), (70, 0)], [(1000, 330), (1000, 0), (70, 0)], [(70, 0), (0, 0)]],
        [[(0, 0), (1000, 0), (1000, 1000)], [(990, 1000), (990, 10), (0, 10)]],
        [[(0, 0), (1000, 0), (1000, 1000), (1000, 0), (0, 0)]],
    ],
    ids=["one line", "shuffled pieces", "two tracks", "there and back"],
)
def test_two_kilometres_of_road_are_ten_segments_however_they_are_drawn(lines):
    np.testing.assert_allclose(shapely.length(cut(*lines)), [200] * 10, atol=0.01)


def test_a_route_that_cannot_be_used_is_refused():
    with pytest.raises(TooLarge, match="raise segment_m"):
        cut([(0, 0), (3000, 0)], segment_m=20, limit=100)
    with pytest.raises(BadInput, match="leaves the region"):
        segments.cut(shapely.MultiLineString([[(48.36, 10.87), (48.37, 10.88)]]), GRID, 200, 100)
    with pytest.raises(BadInput, match="no length"):
        cut([(0, 0), (0, 0)])


def test_salt_lakes_double_tracks_are_cut_once(data):
    lines = geojson.parts(json.loads((data / "salt-lake/rail_lines.geojson").read_text()), "route")
    route = shapely.MultiLineString(lines)
    area = grid.with_cell_size(route.envelope, 1000)
    found, tracks = segments.cut(route, area, 200, 3000), grid.reproject(route, grid.WGS84, area.epsg)
    assert 0.45 < shapely.length(found).sum() / tracks.length < 0.6
    assert shapely.difference(tracks, shapely.multilinestrings(found).buffer(placement.ROUTE_REACH_M)).length < 200


@pytest.mark.parametrize(("stop_fixes", "clusters"), [(0, 0), (900, 1)])
def test_a_stop_is_a_cluster_and_an_evenly_driven_road_is_none(stop_fixes, clusters):
    along = placement.along_route(cut([(0, 0), (3000, 0)]), road(stop_fixes), GRID.epsg, 100)
    alone = placement.from_traces(road(stop_fixes), 200, GRID.epsg, 100)
    for nodes in (along, alone):
        found_m = nodes.centres_m[nodes.kinds == NodeKind.CLUSTER] - ORIGIN_M
        np.testing.assert_allclose(found_m, np.tile([1100, 0], (clusters, 1)), atol=10)
        assert 12 <= (nodes.kinds == NodeKind.SEGMENT).sum() <= 18
        assert (nodes.at(road(stop_fixes)) >= 0).mean() > 0.99


def test_a_fix_goes_to_the_cluster_then_the_segment_and_off_the_road_to_nothing():
    nodes = placement.along_route(cut([(0, 0), (3000, 0)]), road(900), GRID.epsg, 100)
    nodes = Nodes.from_arrays(nodes.to_arrays())
    offsets_m = np.array([(198, 20), (202, -20), (1110, 5), (1180, 0), (500, 100)])
    assert nodes.at(ORIGIN_M + offsets_m).tolist() == [0, 1, 15, 5, -1]


def test_bins_are_means_by_node_and_step():
    nodes = placement.along_route(cut([(0, 0), (400, 0)]), np.empty((0, 2)), GRID.epsg, 100)
    xy_m = ORIGIN_M + np.array([(10, 0), (150, 0), (300, 0), (20, 0), (20, 900)])
    time_s, pm25 = np.array([0.0, 899, 500, 900, 10]), np.array([10.0, 30, 7, 5, 999])
    edges = np.array([0, 900, 1800])
    binned = Bins.of(Usable(time_s, xy_m, pm25, pm25), nodes, edges)
    np.testing.assert_array_equal(binned.table(binned.values, edges, 2), [[20, 7], [5, np.nan]])


def bins_of(table):
    step, node = np.nonzero(np.isfinite(table))
    return Bins(step, node, np.ones(len(step), int), table[step, node], table[step, node], step.astype(float))


def test_a_node_visited_only_on_bad_days_is_no_hot_spot():
    table = np.repeat([20.0, 100.0], 20)[:, None] + np.random.default_rng(0).normal(0, 2, (40, 12))
    table[:20, 3] = np.nan
    table[:, 8] += 15
    polluted = regimes.pollution(bins_of(table), 12)
    assert np.flatnonzero(polluted.hot).tolist() == [8]
    assert polluted.excess[8] == pytest.approx(15, abs=1)
    assert polluted.mean.argmax() == 3


def test_the_elbow_finds_three_districts_and_numbers_them_from_the_cleanest():
    random, district = np.random.default_rng(0), np.repeat([0, 1, 2], 10)
    xy_m = np.array([(0, 0), (5000, 0), (2500, 4500)])[district] + random.normal(0, 150, (30, 2))
    table = np.array([70.0, 180.0, 40.0])[district] + random.normal(0, 3, (20, 30))
    assert regimes.regimes(xy_m, regimes.pollution(bins_of(table), 30)).tolist() == [1] * 10 + [2] * 10 + [0] * 10
