"""The places that stand for a region: an even lattice of points, and the kerbs of its roads."""

import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import shapely
from scipy import sparse

from app.assessment.document import Extent
from app.errors import BadInput, NotFound, TooLarge
from app.geo import areas, lattice
from app.geo.grid import WGS84, Grid, reproject
from app.geo.streets import Streets
from app.store.regions import Region
from models.field.assessment import siting
from models.field.assessment.spots import Spots
from models.field.prior.levels import Typed
from models.missing import Floats, Integers, Mask
from worker.field import surroundings
from worker.field.surroundings import Surroundings
from worker.jobs import streets as streets_job
from worker.work import Work

POINTS, STEP_M = 24_000, 10
DISTRICTS = "districts"
AREA, ROAD, PEOPLE = range(3)
IMAGINED_KERBS = 1_000
# The shares of a city's area and of its people that are taken to lie there, where no layer has the roads.
BESIDE_BUSY_ROADS = np.array([0.02, 0, 0.05])


@dataclass(frozen=True, eq=False)
class Territory:
    """A place is a pixel's centre or, after all those, a stretch of road.

    Where no layer has the roads, the pixels lie away from them, and the stretches are busy ones imagined among homes.
    """

    pixels: Grid
    streets: Streets | None
    points: Spots  # the pixels' centres, then every stretch's left kerb, then every right one
    amounts: Floats  # [3, places]: km², km of road and people
    has_people: bool

    @classmethod
    def of(
        cls, region: Region, around: Surroundings, streets: Streets | None, kerbs_m: Floats, points: int = POINTS
    ) -> "Territory":
        grid, outline = region.grid, reproject(region.boundary, WGS84, region.grid.epsg)
        size_m = STEP_M * math.ceil(math.sqrt(outline.area / points) / STEP_M)
        pixels = lattice.inside(lattice.whole(grid, size_m), grid, region.boundary)
        pixels = pixels if pixels.cells else grid
        people = around.descriptors.people(pixels)
        length_km = shapely.length(reproject(streets.lines, WGS84, grid.epsg)) / 1e3 if streets else np.zeros(0)
        amounts = np.zeros((3, pixels.cells + len(length_km)))
        amounts[AREA, : pixels.cells], amounts[ROAD, pixels.cells :] = pixels.cell_size_m**2 / 1e6, length_km
        amounts[PEOPLE, : pixels.cells] = 0 if people is None else np.nan_to_num(people).clip(0)
        has_people = bool(amounts[PEOPLE].any())
        if streets:
            described = around.points(np.r_[pixels.centres_m, kerbs_m.reshape(-1, 2)])
            return cls(pixels, streets, Spots.untyped(described), amounts, has_people)
        beside, weights = siting.sample(amounts[PEOPLE if has_people else AREA], IMAGINED_KERBS)
        imagined = np.outer(amounts.sum(1) * BESIDE_BUSY_ROADS + np.eye(3)[ROAD], weights / weights.sum())
        index = np.r_[np.arange(pixels.cells), beside, beside]
        typed = Typed(np.ones(len(index)), 1.0 * (np.arange(len(index)) >= pixels.cells))
        spots = Spots(around.points(pixels.centres_m)[index], typed)
        return cls(pixels, None, spots, np.c_[amounts * (1 - BESIDE_BUSY_ROADS[:, None]), imagined], has_people)

    def __len__(self) -> int:
        return self.amounts.shape[1]

    @property
    def kerbs(self) -> slice:
        return slice(self.pixels.cells, len(self))

    @property
    def main_road_km(self) -> Floats:
        """[places]. Where all roads are local, they count."""
        classes = self.streets.labels["class"] if self.streets else [None] * (len(self) - self.pixels.cells)
        main = self.amounts[ROAD] * np.r_[np.zeros(self.pixels.cells), [name != "local" for name in classes]]
        return main if main.any() else self.amounts[ROAD]

    def at_worse_kerbs(self, values: Floats) -> Integers:
        """[places] among the points, whose values these are."""
        left, right = values[self.pixels.cells :].reshape(2, -1)
        return np.arange(len(self)) + np.r_[np.zeros(self.pixels.cells, int), len(left) * (right > left)]

    def extent(self, chosen: Mask | Integers | slice = slice(None)) -> Extent:
        area, road, people = self.amounts[:, chosen].sum(1).tolist()
        return Extent(
            round(area, 3), round(road, 2) if self.streets else None, round(people) if self.has_people else None
        )

    def weights(self, members: list[Integers]) -> sparse.csc_array:
        """[(1 + districts) · 3, places]: the amounts of the whole region, then of each district."""
        groups = [np.arange(len(self)), *members]
        place, group = np.concatenate(groups), np.repeat(np.arange(len(groups)), list(map(len, groups)))
        entries = self.amounts[:, place].ravel(), ((3 * group + np.arange(3)[:, None]).ravel(), np.tile(place, 3))
        return sparse.csc_array(entries, (3 * len(groups), len(self)))


@dataclass(frozen=True, eq=False)
class Districts:
    names: list[str]
    members: list[Integers]  # the places of each
    outlines: np.ndarray  # WGS84


_kept: WeakKeyDictionary[Surroundings, dict[int, Territory]] = WeakKeyDictionary()


def of(work: Work, points: int = POINTS) -> Territory:
    around = surroundings.of(work.db, work.region)
    if points not in (kept := _kept.setdefault(around, {})):
        try:
            lines, kerbs_m = streets_job.stretches(work)
        except NotFound:
            kept[points] = Territory.of(work.region, around, None, np.zeros((2, 0, 2)), points)
        else:
            kept[points] = Territory.of(work.region, around, Streets.from_arrays(lines), kerbs_m, points)
    return kept[points]


def districts(work: Work, territory: Territory, layer: str | None) -> Districts:
    """Those that hold a place. Unless a layer is named, they are those of `districts`, if that will do."""
    try:
        found = areas.of_layer(surroundings.of(work.db, work.region).layers, layer or DISTRICTS)
    except (NotFound, BadInput, TooLarge):
        if layer:
            raise
        return Districts([], [], np.empty(0, object))
    outlines = shapely.make_valid(reproject(found.geometries, WGS84, work.region.grid.epsg))
    tree = shapely.STRtree(shapely.points(territory.points.xy_m[: len(territory)]))
    district, place = tree.query(outlines, predicate="contains")
    held = np.unique(district[place < territory.pixels.cells]).tolist()
    return Districts([found.names[i] for i in held], [place[district == i] for i in held], found.geometries[held])
