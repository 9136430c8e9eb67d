"""The hours of a period at exact points, or at a station."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from app.errors import NotFound
from app.recipes.kinds import SeriesRecipe
from app.store import runs, stations
from app.store.runs import Arrays
from models.field.inputs import Places
from models.missing import Integers
from worker.field import observations
from worker.field.forecasts import mapper_of
from worker.field.history import Archive
from worker.field.mapper import SEASON_H
from worker.work import Outcome, Work

# With more hours × stations × pollutants, each season is a job of its own. Workers then share them, and a later request
# for much the same period finds most of them done.
ONE_JOB = 200_000


def run(work: Work, recipe: SeriesRecipe) -> Outcome:
    mapper, hours = mapper_of(work), recipe.hours
    stays = _stays(mapper.archive, recipe)
    seasons = [list(some) for _, some in groupby(sorted(h for s in stays for h in s[0]), lambda h: h // SEASON_H)]
    if len(seasons) == 1 or len(hours) * len(mapper.archive.stations) * len(work.region.pollutants) <= ONE_JOB:
        layers = _joined(hours, [(stay[0], mapper.summaries(*stay)) for stay in stays])
        return mapper.result(hours, {"series": layers}, layers=list(layers))
    parts = [replace(recipe, start=some[0], stop=some[-1] + 1, background=work.in_background) for some in seasons]
    found = work.require(parts)
    layers = _joined(hours, [(p.hours, runs.part(work.db, r.id, "series")) for p, r in zip(parts, found, strict=True)])
    combined = work.combined(hours, found, {"series": layers}, layers=found[0].details["layers"])
    return mapper.register.marked(combined, hours)


def _joined(hours: range, parts: list[tuple[range, Arrays]]) -> Arrays:
    layers = {name: np.full((len(hours), x.shape[1]), np.nan, np.float32) for name, x in parts[0][1].items()}
    for span, part in parts:
        for name, values in part.items():
            layers[name][span.start - hours.start : span.stop - hours.start] = values
    return layers


def _stays(archive: Archive, recipe: SeriesRecipe) -> list[tuple[range, Places, Integers | None]]:
    """The hours at each place, with a station's index there. One without hourly readings is a place like any other."""
    station_id, hours, region = recipe.station, recipe.hours, archive.region
    if station_id is None:
        return [(hours, archive.surroundings.points(region.grid.to_metres(*np.array(recipe.points).T)), None)]
    if own := [(span, np.array([index])) for name, index, span in archive.placed(hours) if name == station_id]:
        return [(span, archive.stations.places[index], index) for span, index in own]
    listed = stations.listed(archive.db, region.id, [station_id])
    placements, xy_m = observations.near(region, [p for one in listed for p in stations.placements_of(one)])
    spans = (placement.within(hours, region.clock) for placement in placements)
    if stays := [(span, archive.surroundings.points(xy_m[[index]]), None) for index, span in enumerate(spans) if span]:
        return [*stays]
    raise NotFound(f"Station {station_id!r} was deleted, or is too far from the region.")
