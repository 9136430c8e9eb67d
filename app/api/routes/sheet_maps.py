"""Any layer as a finished map."""

import math
from collections.abc import Awaitable, Callable, Iterator
from datetime import timedelta
from functools import partial
from itertools import product

import numpy as np
from fastapi import APIRouter, Response

from app.api import answers, computing, current, downloads, fine
from app.api.access import Reader, View
from app.api.current import Time
from app.api.map_parameters import (
    Box,
    LayerNames,
    OptionsQuery,
    Resolution,
    StyleQuery,
    bounds,
    layer_list,
    require_layers,
)
from app.api.products import Threshold
from app.api.routes import streets
from app.errors import BadInput
from app.formats import metadata, sheet_map
from app.formats.field import Field
from app.formats.quantities import QUANTITIES
from app.formats.scales import Scale
from app.formats.sheet_map import KERB_WIDTHS_PT, Dot, Form, Key, Lines, SheetMap
from app.geo.layers import stored
from app.geo.streets import Streets
from app.store import database, layers, stations
from app.store.regions import Region

router = APIRouter(prefix="/v1/regions/{region}", tags=["Fields"], default_response_class=Response)

MOST_PIXELS = 16_000_000
ROAD_WIDTHS_PT = {"highway": 0.9, "major": 0.7, "main": 0.4, None: 0.3}


async def _sheet_map(
    form: Form,
    view: Reader,
    time: Time,
    options: OptionsQuery,
    style: StyleQuery,
    layers: LayerNames = None,
    resolution_m: Resolution = None,
    bbox: Box = None,
) -> Response:
    layer = _layer(view, layers, bool(options.threshold))
    if resolution_m or bbox:
        patch = fine.patch_of_box(view, resolution_m, bounds(bbox) if bbox else None)
        found = await fine.of_box(view, time, options, [layer], patch, MOST_PIXELS)
        about, load = found.about, found.in_memory
    else:
        about = await current.field(view, time, options, [layer])
        require_layers([layer], about.layers)
        load = partial(lambda: about)
    scale, headers = style.scale(layer), answers.run_headers(view, about.provenance, about.start)
    return await downloads.download(
        view.request, headers, sheet_map.MEDIA_TYPES[form], lambda: _drawn(view, load(), layer, scale).render(form)
    )


async def _kerb_map(
    form: Form, view: Reader, time: Time, style: StyleQuery, threshold: Threshold = None, layers: LayerNames = None
) -> Response:
    layer = _layer(view, layers, bool(threshold))
    kerbs, scale = await streets.kerbs_of(view, time, threshold, layer), style.scale(layer)
    require_layers([layer], kerbs.field.layers)
    draw = partial(_drawn, view, kerbs.field, layer, scale, kerbs.streets)
    headers = answers.run_headers(view, kerbs.field.provenance)
    return await downloads.download(view.request, headers, sheet_map.MEDIA_TYPES[form], lambda: draw().render(form))


_ROUTES: dict[str, Callable[..., Awaitable[Response]]] = {"field": _sheet_map, "street": _kerb_map}
for (_form, _media_type), (_subject, _route) in product(sheet_map.MEDIA_TYPES.items(), _ROUTES.items()):
    router.add_api_route(
        f"/{_subject}s/{{time}}.{_form}",
        partial(_route, _form),
        name=f"{_subject}_as_{_form}",
        description="One layer as a finished map, with its title, legend, scale and credits. By default NO2's mean.",
        responses=downloads.documented(_media_type, "10 by 7.5 inches.") | computing.MAY_WAIT,
    )


def _layer(view: View, layers: str | None, has_threshold: bool) -> str:
    pollutants = view.region.pollutants
    usual = f"{'no2' if 'no2' in pollutants else pollutants[0]}_{'exceedance' if has_threshold else 'mean'}"
    layer, *others = layer_list(layers) or [usual]
    if others:
        raise BadInput(f"layers: a map shows one layer, such as {layer}.")
    return layer


def _drawn(view: View, field: Field, layer: str, scale: Scale, stretches: Streets | None = None) -> SheetMap:
    """Reads the database. With `stretches`, the layers are theirs, and the cells stay blank."""
    region, quantity, provenance = view.region, QUANTITIES[layer], field.provenance
    with database.snapshot() as db:
        roads, listed = stored.find(layers.load_all(db, region.id), "roads"), stations.listed(db, region.id)
    lines, values = [], field.layers[layer]
    if stretches:
        lines = [Lines(stretches.lines, [1.5 * KERB_WIDTHS_PT[name] for name in stretches.labels["class"]], values)]
        values = np.full(field.grid.cells, np.nan, np.float32)
    elif roads:
        widths_pt = np.array([ROAD_WIDTHS_PT.get(name, 0) for name in roads.properties["class"]])
        lines = [Lines(roads.geometries[widths_pt > 0], widths_pt[widths_pt > 0])] * bool(widths_pt.any())
    return SheetMap(
        f"{quantity.title} in {sheet_map.place(region.name, region.simulated)}, {_when(region, field)}"
        + " (forecast)" * bool(provenance.forecast),
        " ".join(_remarks(field, layer, at_kerbs=bool(stretches))),
        field.grid,
        values,
        Key.of_scale(layer, scale),
        region.boundary,
        sheet_map.credit_line(metadata.of_provenance(provenance)),
        lines,
        [Dot(each.lon, each.lat, small=not each.hourly or each.low_cost) for each in listed],
        "Measuring site",
    )


def _when(region: Region, field: Field) -> str:
    start, end = (time.astimezone(region.clock.zone) for time in (field.start, field.end))
    last = end - timedelta(hours=1)
    if field.end - field.start == timedelta(hours=1):
        return f"{start.day} {start:%B %Y, %H:%M} to {end:%H:%M %Z}"
    if start.day == end.day == 1 and start.year == last.year:
        months = {1: f"{start:%B %Y}", 12: str(start.year)}
        if words := months.get(1 + last.month - start.month):
            return words
    days = (f"{day.day} {day:%B %Y}" for day in (start, last))
    return " to ".join(dict.fromkeys(days))


def _remarks(field: Field, layer: str, at_kerbs: bool) -> Iterator[str]:
    if forecast := field.provenance.forecast:
        yield f"A forecast, issued at {forecast.issued}" + (
            "." if forecast.weather_hours else ". It had no weather forecast."
        )
    if (threshold := field.settings.get(f"{layer}_threshold")) is not None:
        yield f"The threshold is {threshold:g} µg/m³."
    size_m = math.ceil(field.grid.cell_size_m)
    of_cells = f"as means over squares of {size_m} m." + " Kerbs of busy roads differ from these." * (size_m > 25)
    yield f"Estimated, {'at the worse kerb of each stretch of road.' if at_kerbs else of_cells}"
    yield from filter(None, map(metadata.note, metadata.coverage_behind(field, [layer])))
    if field.provenance.stale:
        yield "Stale: its inputs have changed since it was made."
