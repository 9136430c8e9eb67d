from dataclasses import replace

import numpy as np
import pytest
import shapely

from app.geo import grid as grids
from app.geo.descriptors.buffers import RADII_M
from app.geo.descriptors.channels import CHANNELS, OF_ROADS, Descriptors
from app.geo.descriptors.lattices import FEW
from app.geo.layers.stored import Features, Layer

EPSG = 32632
ORIGIN = np.array([500_000.0, 5_400_000.0])


def on_earth(geometries):
    """From metres around the origin."""
    return grids.reproject(shapely.transform(geometries, lambda xy: xy + ORIGIN), EPSG, grids.WGS84)


def layer(theme, geometries, **properties):
    return Layer(theme, (Features(theme, on_earth(np.array(geometries)), properties),))


def streets(spacing_m, half_m=6000, road_class="local"):
    at = np.arange(-half_m, half_m + 1, spacing_m)
    lines = [shapely.LineString([(-half_m, c), (half_m, c)]) for c in at]
    lines += [shapely.LineString([(c, -half_m), (c, half_m)]) for c in at]
    return layer("roads", lines, **{"class": [road_class] * len(lines)})


def at(descriptors, *points):
    return descriptors.at_points(ORIGIN + np.array(points, float))


def near_main(measure):
    return np.column_stack([measure(f"near_main_{m}m") for m in (15, 50, 150)])


BOUNDARY = on_earth(shapely.box(-6000, -6000, 6000, 6000))


@pytest.fixture(scope="module")
def one_main_road():
    """Along y = 0, with local streets only in the far corners."""
    corners = [shapely.LineString([(x, y), (x, y + 10)]) for x in (-6000, 6000) for y in (-6000, 6000)]
    roads = layer(
        "roads", [shapely.LineString([(-6000, 0), (6000, 0)]), *corners], **{"class": ["main"] + ["local"] * 4}
    )
    return Descriptors([roads], BOUNDARY)


def test_road_density_is_the_chord_over_the_disc(one_main_road):
    expected = 2 * np.sqrt(RADII_M**2 - 60**2) / (np.pi * RADII_M**2) * 1000
    buffers = at(one_main_road, (123, 60))
    # The lattice of 100 m blurs the smallest discs.
    assert buffers("roads_main")[0, :3] == pytest.approx(expected[:3], rel=0.3)
    assert buffers("roads_main")[0, 3:] == pytest.approx(expected[3:], rel=0.04)
    assert buffers("roads_all")[0, 3:] == pytest.approx(expected[3:], rel=0.04)
    assert not buffers("roads_major")[0].any()
    assert np.isnan(buffers("population")[0]).all()


def test_the_middle_is_as_wide_as_half_the_region_and_all_of_a_village():
    points = (0, 0), (0, 12_000 / np.sqrt(np.pi) / 2)
    assert at(Descriptors([], BOUNDARY), *points)("middle") == pytest.approx([1, np.exp(-0.5)], rel=0.01)
    village = Descriptors([], on_earth(shapely.box(-500, -500, 500, 500)))
    assert at(village, (500, 500))("middle") > 0.95


@pytest.mark.parametrize("size_m", [3.0, 10.0, 20.0])
def test_pixels_read_by_rows_and_columns_are_as_their_centres_read_one_by_one(size_m):
    mask = np.random.default_rng(0).random((90, 140)) < 0.8
    pixels = grids.Grid(EPSG, size_m, *ORIGIN + np.array([-433.3, 717.0]), mask)
    descriptors = Descriptors([streets(370, road_class="main")], BOUNDARY)
    together, singly = descriptors.of_cells(pixels), descriptors.at_points(pixels.centres_m)
    for name in (*OF_ROADS, *CHANNELS):
        np.testing.assert_allclose(together(name), singly(name), atol=1e-4, err_msg=name)
    assert together("near_main_15m").max() > 0.4


def nearness(distance_m):
    """Beside one straight road, the integral of the Gaussian along it has a closed form."""
    blurred = np.exp(-0.5 * (np.asarray(distance_m)[..., None] / [12, 40, 120]) ** 2)
    return [0.48, 1, 1] * (1 - np.exp(-blurred * [3, 1.4, 0.9]))


@pytest.mark.parametrize("distance_m", [0, 4, 17, 50, 400])
def test_a_point_knows_its_distance_from_the_kerb(one_main_road, distance_m):
    along = [(x, distance_m) for x in range(-3000, 3000, 37)]
    assert np.abs(near_main(at(one_main_road, *along)) - nearness(distance_m)).max() < 0.012


@pytest.mark.parametrize("size_m", [100, 500])
def test_a_cell_is_the_mean_over_its_area(one_main_road, size_m):
    grid = grids.with_cell_size(BOUNDARY, size_m)
    cell, described = grid.cell_at(ORIGIN + np.array([[1.0, 1.0]]))[0], one_main_road.of_cells(grid)
    across = np.linspace(0, size_m, 2001)
    assert near_main(described)[cell] == pytest.approx(nearness(across).mean(axis=0), rel=0.03)
    street = at(one_main_road, *((0, y) for y in across))("street_traffic")
    assert described("street_spread")[cell] == pytest.approx(street.std(), rel=0.05)


def two_roads(**properties):
    lines = [shapely.LineString([(-3000, y), (3000, y)]) for y in (0, 1000)]
    return layer("roads", lines, **{"class": ["major"] * 2} | properties)


def street_traffic(*layers):
    """On the first road at 0, 200 and 2,000 m, and on the second."""
    return at(Descriptors(layers, BOUNDARY), (0, 0), (200, 0), (2000, 0), (0, 1000))("street_traffic")


def test_vehicles_and_lorries_on_a_road_make_it_a_stronger_source():
    usual = street_traffic(two_roads())
    busy, quiet = (street_traffic(two_roads(vehicles=[count, None])) for count in (40_000, 2_000))
    heavy = street_traffic(two_roads(vehicles=[40_000, None], lorries=[10_000, None]))
    assert heavy[0] > busy[0] + 0.02 > usual[0] + 0.08 > quiet[0] + 0.14
    assert busy[3] == pytest.approx(usual[3])


def test_a_count_speaks_for_its_own_road_nearby():
    counts = layer("counts", [shapely.Point(0, 15)], vehicles=[40_000], lorries=[None])
    counted, usual = street_traffic(two_roads(), counts), street_traffic(two_roads())
    assert counted[:2] == pytest.approx(street_traffic(two_roads(vehicles=[40_000, None]))[:2], abs=0.01)
    assert counted[2:] == pytest.approx(usual[2:])
    assert at(Descriptors([counts], BOUNDARY), (0, 0), (0, 900))("counts_120m") @ [1, -1] > 0.5


def test_a_traffic_network_lends_its_numbers_to_the_streets_and_is_not_counted_twice():
    network = [shapely.LineString([(-3000, 6), (3000, 6)]), shapely.LineString([(-3000, 500), (3000, 500)])]
    network = replace(layer("roads", network, vehicles=[40_000, 9_000], **{"class": [None] * 2}), name="traffic")
    assert street_traffic(two_roads(), network) == pytest.approx(street_traffic(two_roads(vehicles=[40_000, None])))
    assert at(Descriptors([two_roads(), network], BOUNDARY), (0, 500))("near_main_15m") > 0.4


def test_a_place_does_not_depend_on_the_others_asked_for(one_main_road):
    alone, among = at(one_main_road, (10, 20)), at(one_main_road, (-4000, 3000), (10, 20), (9e5, 0))
    np.testing.assert_array_equal(alone("roads_main")[0], among("roads_main")[1])
    np.testing.assert_array_equal(near_main(alone)[0], near_main(among)[1])


def test_a_few_points_read_directly_are_as_many_read_from_tiles():
    points = np.random.default_rng(0).uniform(-900, 900, (20 * FEW, 2))
    descriptors = Descriptors([streets(370, road_class="main")], BOUNDARY)
    few, many = at(descriptors, *points[:100]), at(descriptors, *points)
    for name in OF_ROADS:
        np.testing.assert_allclose(few(name), many(name)[:100], atol=1e-4, err_msg=name)
    assert few("near_main_15m").max() > 0.4


def test_land_past_the_edge_of_a_layer_is_unknown_not_empty():
    described = at(Descriptors([streets(100, half_m=3000)], BOUNDARY), (2950, 50), (5500, 0))
    edge, outside = described("roads_all")
    # Half of each disc lies outside, yet the density is the street grid's 20 km per km².
    assert edge[RADII_M >= 500] == pytest.approx(20, rel=0.08)
    assert np.isnan(outside[RADII_M <= 3000]).all()
    assert np.isnan(near_main(described)[1]).all()


@pytest.mark.parametrize(("spacing_m", "known"), [(1000, "roads_main"), (150, "roads_all")])
def test_roads_without_classes_are_told_by_their_density(spacing_m, known):
    buffers = at(Descriptors([streets(spacing_m, road_class=None)], BOUNDARY), (0, 0))
    assert [name for name in CHANNELS if np.isfinite(buffers(name)[0, -1])] == [known]
    assert buffers(known)[0, -1] == pytest.approx(2000 / spacing_m, rel=0.03)


def test_land_shares_match_exact_intersections():
    park = shapely.Point(200, 100).buffer(900).difference(shapely.box(0, 0, 300, 200))
    homes = shapely.box(-6000, -6000, 6000, 6000).difference(park)
    land = layer("land_use", [park, park.reverse(), homes], **{"class": ["green", "green", "residential"]})
    buffers = at(Descriptors([land], BOUNDARY), (-20, 35))
    discs = shapely.buffer(shapely.Point(-20, 35), RADII_M, quad_segs=64)
    assert buffers("residential")[0] == pytest.approx(shapely.area(discs & homes) / shapely.area(discs), abs=0.06)
    # The park is mapped twice, and still counts once, but for the pixels on its edges.
    assert buffers("green")[0, 5:] == pytest.approx((shapely.area(discs & park) / shapely.area(discs))[5:], abs=0.06)


@pytest.mark.parametrize("as_points", [False, True])
def test_people_are_shared_out_to_cells_and_none_are_lost(as_points):
    squares = [
        shapely.box(x, y, x + 1000, y + 1000) for x in range(-6000, 6000, 1000) for y in range(-6000, 6000, 1000)
    ]
    people = [4000.0 if square.centroid.y > 0 else 0.0 for square in squares]
    census = layer("population", shapely.centroid(squares) if as_points else squares, population=people)
    descriptors, grid = Descriptors([census], BOUNDARY), grids.with_cell_size(BOUNDARY, 500)
    assert descriptors.people(grid) == pytest.approx(np.where(grid.centres_m[:, 1] > ORIGIN[1], 1000, 0), abs=0.1)
    assert at(descriptors, (0, 0))("population")[0] == pytest.approx(2000, rel=0.01)


def test_without_layers_everything_is_unknown():
    descriptors, grid = Descriptors([], BOUNDARY), grids.with_cell_size(BOUNDARY, 2000)
    assert all(np.isnan(descriptors.of_cells(grid)(name)).all() for name in (*CHANNELS, *OF_ROADS))
    assert at(descriptors, (0, 0))("green").shape == (1, 19)
    assert descriptors.people(grid) is None


def test_a_single_straight_road_is_enough():
    road = layer("roads", [shapely.LineString([(-100, 0), (100, 0)])], **{"class": [None]})
    assert at(Descriptors([road], BOUNDARY), (0, 5))("near_main_15m")[0] == pytest.approx(nearness(5)[0], abs=0.01)
