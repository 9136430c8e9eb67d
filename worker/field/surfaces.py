"""The layers of an hour's or a period's mean at any places, from tables that are kept in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from scipy import sparse
from torch import Tensor

from app.coverage import Tally
from app.recipes.kinds import SurfaceRecipe
from app.store import revisions, runs
from app.store.runs import Arrays, Result
from app.store.windows import STATISTICS
from app.thresholds import AQI_BOUNDS
from models.field.inputs import Places
from models.field.posterior.marginals import SUMMARY_NORMALS, normal_of, summarised
from models.field.prior.levels import Typed
from models.field.surface import areas
from models.field.surface.classes import worst_class
from models.field.surface.reading import Reader
from worker.field import summaries, tabulation
from worker.field.forecasts import mapper_of
from worker.field.mapper import SEED, Mapper, is_long
from worker.work import Work

# So many places' arrays stay in a processor's cache.
PLACES_AT_ONCE = 16_384
SURFACES_KEPT = 32


@dataclass(frozen=True, eq=False)
class Surface:
    recipe: SurfaceRecipe
    reader: Reader
    provenance: Result  # without parts

    @cached_property
    def tally(self) -> Tally:
        return Tally.restore(self.provenance.details["tally"])

    def layers(
        self, places: Places, site_types: Sequence[str | None] | None = None, names: Sequence[str] | None = None
    ) -> Arrays:
        """Each as [places]: all that the recipe allows, or those that are named."""
        chunks = []
        for start in range(0, max(len(places), 1), PLACES_AT_ONCE):
            some = slice(start, start + PLACES_AT_ONCE)
            told = None if site_types is None else Typed.of(tuple(site_types[some]))
            chunks.append(self._layers(places[some], told, names))
        return {name: torch.cat([chunk[name] for chunk in chunks]).numpy() for name in names or chunks[0]}

    def area_layers(self, cells: Places, shares: sparse.csc_array) -> Arrays:
        """Of several days' means over areas. `shares` is [areas, cells]."""
        recipe, layers = self.recipe, Arrays()
        drawn = areas.draw(self.reader, cells, shares, SEED)
        for name, has_mean, means, days in zip(self.reader.prior.pollutant_names, self.has_mean, *drawn, strict=True):
            own = summaries.statistics(name, means)
            if name in recipe.thresholds:
                own[f"{name}_exceedance"] = (means > recipe.thresholds[name]).mean(axis=0, dtype=np.float32)
            if name in recipe.daily_thresholds:
                own[f"{name}_days_over"] = days
            layers |= {layer: values * np.float32(1 if has_mean else np.nan) for layer, values in own.items()}
        return layers

    def result(self, parts: Mapping[str, Arrays], **details: Any) -> Result:
        return replace(self.provenance, parts=parts, details={**self.provenance.details, **details})

    @cached_property
    def has_mean(self) -> list[bool]:
        """By pollutant."""
        is_hour = self.recipe.kind == "hour"
        return [bool(r.near.all()) if is_hour else r.coverage().allows_a_mean for r in self.tally.pollutants]

    def _layers(self, places: Places, told: Typed | None, names: Sequence[str] | None) -> dict[str, Tensor]:
        recipe, prior, asked = self.recipe, self.reader.prior, {word for n in names or () for word in n.split("_", 1)}
        # The overall index rests on every pollutant.
        of_all = not names or "aqi" in names
        wanted = [index for index, name in enumerate(prior.pollutant_names) if of_all or name in asked]
        needed = self.reader.needed_for(wanted)
        read, blank = self.reader.at(places, needed, told), torch.full((len(places),), torch.nan)
        values = {p: found[:, 0] for p, found in zip(needed, read.mixture.each_at(SUMMARY_NORMALS), strict=True)}
        layers: dict[str, Tensor] = {}
        classes: dict[int, Tensor] = {}
        for index in wanted:
            name, shift = prior.pollutant_names[index], float(prior.pollutants.shift[index])
            own, days_over = (
                dict(zip(STATISTICS, summarised(values[index]), strict=True)),
                read.days_over[needed.index(index)],
            )
            if name in recipe.thresholds and (not names or "exceedance" in asked):
                own["exceedance"] = torch.special.ndtr(-normal_of(recipe.thresholds[name], values[index], shift))
                if recipe.kind == "day" and name == "o3":
                    own["exceedance"] = blank if days_over is None else days_over
            if name in recipe.daily_thresholds:
                own["days_over"] = blank if days_over is None else days_over
            if recipe.kind == "hour" and (not names or "aqi" in asked):
                own["aqi"] = torch.bucketize(own["p50"], blank.new_tensor(AQI_BOUNDS[name])) + 1.0
                classes |= {index: own["aqi"]} if self.has_mean[index] else {}
            layers |= {f"{name}_{layer}": x if self.has_mean[index] else blank for layer, x in own.items()}
        if recipe.kind == "hour" and of_all:
            layers["aqi"] = self._overall_class(classes, values) if classes else blank
        return layers

    def _overall_class(self, classes: Mapping[int, Tensor], values: Mapping[int, Tensor]) -> Tensor:
        prior, highest = self.reader.prior, torch.stack(list(classes.values())).amax(0)
        bounds = (highest.new_tensor([*AQI_BOUNDS[prior.pollutant_names[p]], 1e9])[highest.long() - 1] for p in classes)
        shifts = prior.pollutants.shift.tolist()
        normals = [normal_of(bound, values[p], shifts[p]) for p, bound in zip(classes, bounds, strict=True)]
        return worst_class(highest, torch.stack(normals), prior.correlation[np.ix_(list(classes), list(classes))])


_kept: LRUCache[str, tuple[int, Surface]] = LRUCache(SURFACES_KEPT)  # with the revision that each has seen


def of(work: Work, recipe: SurfaceRecipe) -> Surface:
    """That of a month or more is a run, which all workers share. A shorter one is quicker made than waited for."""
    recipe = recipe.for_audience(work.region.with_private)
    if recipe.key in _kept:
        seen, surface = _kept[recipe.key]
        sources, inputs = ("region", *surface.provenance.sources), surface.provenance.inputs
        if revisions.last_touch(work.db, work.region.id, sources, inputs) <= seen:
            return surface
    if not is_long(recipe.hours):
        made = tabulation.tabulate(mapper_of(work), recipe, lambda _: work.progress(0))
        seen, surface = work.region.revision, Surface(recipe, made.reader, made.provenance)
    else:
        [run] = work.require([recipe])
        details = dict(run.details)
        reader = tabulation.restore(Mapper(work), recipe.hours, runs.parts(work.db, run.id), details.pop("model"))
        inputs = run.inputs.lower, run.inputs.upper
        provenance = Result(run.start, run.end, run.sources, inputs, run.model, run.readings, run.stations, run.seed)
        seen, surface = run.revision, Surface(recipe, reader, replace(provenance, details=details))
    if work.method >= recipe.method:
        _kept[recipe.key] = seen, surface
    return surface
