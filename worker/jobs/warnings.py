"""Where and when a forecast will probably pass a threshold, and who lives there."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.coverage import HORIZON_H
from app.geo import areas
from app.geo.areas import Areas, Weighting
from app.recipes.kinds import WarningsRecipe
from app.store.regions import Region
from app.time.clock import rfc3339
from app.warning_rules import Rule
from worker.field import watches
from worker.field.forecasts import ForecastMapper
from worker.field.watches import Judged
from worker.work import Outcome, Work

USUAL_AREAS = "districts"


def run(work: Work, recipe: WarningsRecipe) -> Outcome:
    assert recipe.issued is not None
    mapper, region = ForecastMapper(work, recipe.issued), work.region
    around, districts = mapper.archive.surroundings, None
    people = around.descriptors.people(region.grid)
    if recipe.areas or any(layer.name == USUAL_AREAS and not layer.rasters for layer in around.layers):
        polygons = areas.of_layer(around.layers, recipe.areas or USUAL_AREAS)
        districts = polygons, areas.weighting(polygons, region.grid, people, least=0)
    foreseen = {name for name, has in zip(region.pollutants, mapper.register.has_forecast, strict=True) if has}
    rules, masks, found = [Rule(*each) for each in recipe.rules], {}, list[dict[str, Any]]()
    watched = [rule for rule in rules if rule.pollutant in foreseen]
    for judged in watches.judge(mapper, watched, recipe.probability, work.progress):
        if (warned := judged.passed.mean(0) >= recipe.probability).any():
            masks[str(len(found))] = warned
            where = {"districts": _by_district(judged, warned, *districts, people is not None) if districts else []}
            found.append(_described(region, judged, warned) | _people(judged, warned, people) | where)
    hours, unwatched = range(recipe.issued, recipe.issued + HORIZON_H), {rule.pollutant for rule in rules} - foreseen
    return mapper.result(hours, {"cells": masks} if masks else {}, warnings=found, without_forecast=sorted(unwatched))


def _described(region: Region, judged: Judged, warned: NDArray[np.bool_]) -> dict[str, Any]:
    watch, clock = judged.watch, region.clock
    chance = np.broadcast_to(judged.by_hour[:, warned].max(1), len(watch.day))
    first, last = np.array(watch.day)[chance >= chance.max() / 2][[0, -1]].tolist()
    return {
        **asdict(watch.rule),
        "day": clock.local(watch.day.start).date().isoformat(),
        "start": rfc3339(clock.start_of(first + watch.parts[-1].start - watch.day.start)),
        "end": rfc3339(clock.start_of(last + 1)),
        "probability": round(float(judged.passed.mean(0).max()), 3),
        "highest_p50": round(float(judged.median.max()), 1),
        "cells": int(warned.sum()),
        "area_km2": round(float(warned.sum() * region.grid.cell_size_m**2 / 1e6), 2),
    }


def _people(judged: Judged, warned: NDArray[np.bool_], people: NDArray[np.float32] | None) -> dict[str, Any]:
    if people is None:
        return {"people": None, "people_over": None}
    over = judged.passed @ np.nan_to_num(people)
    figures = {"mean": over.mean(), "p05": np.quantile(over, 0.05), "p95": np.quantile(over, 0.95)}
    return {
        "people": round(float(np.nansum(people[warned]))),
        "people_over": {name: round(float(value)) for name, value in figures.items()},
    }


def _by_district(
    judged: Judged, warned: NDArray[np.bool_], polygons: Areas, weighting: Weighting, has_people: bool
) -> list[dict[str, Any]]:
    """Those with a warned cell, the likeliest first."""
    over, shares = weighting.shares @ judged.passed.T.astype(np.float32), weighting.shares @ warned.astype(np.float32)
    found = [
        {
            "name": polygons.names[index],
            "probability": round(float((over[index] > 0).mean()), 3),
            "probability_of_half": round(float((over[index] >= 0.5).mean()), 3),
            "people": round(float(shares[index] * weighting.people[index])) if has_people else None,
        }
        for index in np.flatnonzero(shares > 0).tolist()
    ]
    return sorted(found, key=lambda each: (each["probability_of_half"], each["probability"]), reverse=True)
