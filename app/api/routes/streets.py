"""Any hour or period at the kerb of each stretch of road."""

from collections.abc import Hashable
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

from cachetools import LRUCache
from fastapi import APIRouter, Depends, Response

from app.api import answers, computing, current, downloads, ogc, products
from app.api.access import Reader, View
from app.api.calls import transact
from app.api.current import Time
from app.api.map_parameters import Box, Column, LayerNames, Row, Zoom, bounds, layer_list, tile_at
from app.api.products import ProductOptions, Threshold
from app.formats import geojson, streets, tile_json, vector_tiles
from app.formats.streets import Kerbs
from app.geo.streets import Streets
from app.recipes.kinds import StreetsRecipe
from app.store import runs
from app.store.database import Db
from app.store.runs import Run

router = APIRouter(prefix="/v1/regions/{region}", tags=["Streets and addresses"])

GEOJSON = downloads.documented(geojson.MEDIA_TYPE, "A line per stretch, with the period and provenance as members.")
MVT = downloads.documented(vector_tiles.MEDIA_TYPE, "The layer `streets`, with the properties of the GeoJSON.")
KEPT_STRETCHES = 400_000

_kept: LRUCache[Hashable, Kerbs] = LRUCache(
    KEPT_STRETCHES, getsizeof=lambda kerbs: min(100 + len(kerbs.streets.lines), KEPT_STRETCHES)
)


async def kerbs_of(view: Reader, time: Time, threshold: Threshold = None, layers: LayerNames = None) -> Kerbs:
    region, period = view.region, await current.period_of(view, time)
    recipe = StreetsRecipe(**products.on_surface(region, period, ProductOptions(threshold), layer_list(layers)))
    run = await computing.resolve(view, recipe, len(period.hours))
    key = (run.id, run.stale, region.simulated, region.attribution)
    if (kerbs := _kept.get(key)) is None:
        kerbs = _kept[key] = await transact(_load, view, run)
    return kerbs


CurrentKerbs = Annotated[Kerbs, Depends(kerbs_of)]


@router.get("/streets/{time}.geojson", response_class=Response, responses=GEOJSON | computing.MAY_WAIT)
@router.head("/streets/{time}.geojson", include_in_schema=False)
async def streets_as_geojson(view: Reader, kerbs: CurrentKerbs, bbox: Box = None) -> Response:
    """The region's roads in stretches of about 100 m, with `class`, `name` and the layers at the worse kerb."""
    render = partial(kerbs.as_geojson, ogc.box(bounds(bbox)) if bbox else None)
    return await _download(view, kerbs, geojson.MEDIA_TYPE, render)


@router.get("/streets/{time}/{z}/{x}/{y}.mvt", response_class=Response, responses=MVT | computing.MAY_WAIT)
async def streets_as_vector_tile(view: Reader, kerbs: CurrentKerbs, z: Zoom, x: Column, y: Row) -> Response:
    """The stretches as a Mapbox Vector Tile. A feature's id is its stretch, as in the GeoJSON."""
    return await _download(view, kerbs, vector_tiles.MEDIA_TYPE, partial(kerbs.as_tile, tile_at(z, x, y)))


@router.get("/streets/{time}/tilejson.json", responses=computing.MAY_WAIT)
async def streets_tilejson(
    view: Reader,
    kerbs: CurrentKerbs,
    time: Time,
    response: Response,
    threshold: Threshold = None,
    layers: LayerNames = None,
) -> dict[str, Any]:
    """TileJSON 3.0 for the stretches' vector tiles."""
    field, template = kerbs.field, f"{view.maps_path}/streets/{quote(time, ':')}/{{z}}/{{x}}/{{y}}.mvt"
    response.headers.update(answers.provenance_headers(field.provenance))
    labels = {"class": "highway, major, main or local", "name": "The road's name"}
    return (
        tile_json.document(field, view.caller.link(template, threshold=threshold, layers=layers))
        | {"name": f"{view.region.name}: streets"}
        | tile_json.of_vectors(field, streets.TILE_LAYER, list(field.layers), labels)
    )


def _load(db: Db, view: View, run: Run) -> Kerbs:
    lines, layers = (runs.part(db, run.id, name) for name in ("lines", "kerbs"))
    return Kerbs(Streets.from_arrays(lines), current.described(view, run, view.region.grid, layers))


async def _download(view: View, kerbs: Kerbs, media_type: str, render: partial[bytes]) -> Response:
    headers = answers.run_headers(view, kerbs.field.provenance)
    return await downloads.download(view.request, headers, media_type, render, compress=True)
