"""What a job's `run` is handed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from app.coverage import NEAR_H
from app.errors import Unavailable
from app.recipes.recipe import Queue, Recipe
from app.store import jobs, runs
from app.store.database import Db
from app.store.jobs import Job
from app.store.regions import Region
from app.store.runs import Arrays, Result, Run
from worker.field import evidence

# A function does its writes in the transaction that ends the job, so they happen once however often the job starts.
Outcome = Result | Callable[[Db], Mapping[str, Any]] | Mapping[str, Any]


class PartsNeeded(Exception):
    """Ends a job for now. It starts again from the top when these recipes have been computed."""

    def __init__(self, recipes: Sequence[Recipe]) -> None:
        self.recipes = recipes


@dataclass
class Work:
    job: Job
    db: Db  # read-only, and frozen at `region.revision`
    region: Region
    progress: Callable[[float], None]  # takes the share done, from 0 to 1
    revision: int  # that the result will be known to have seen
    method: int  # the oldest that has a share in the result

    @property
    def issued(self) -> int | None:
        """The first hour of the field's forecast, if the job is about one."""
        return self.job.params.get("issued")

    @property
    def in_background(self) -> bool:
        return self.job.queue != Queue.MAPS

    def release(self) -> None:
        """Lets go of the snapshot before long work, so that the database can clean up meanwhile."""
        self.db.close()

    def require(self, recipes: Sequence[Recipe]) -> list[Run]:
        """The runs of other recipes. Missing ones become jobs of their own, which all workers share."""
        # Judging them by the revision at which this job was asked for lets it end under a steady stream of writes.
        self.revision = self.job.revision
        recipes = [recipe.for_audience(self.region.with_private).as_issued(self.issued) for recipe in recipes]
        found = runs.newest(self.db, self.region, recipes, as_of=self.revision)
        missing = runs.due(recipes, found)
        if self.job.waits_for:
            # A part that came back with an older method met an older worker, and might do so for ever.
            missing = [recipe for recipe in missing if recipe.key not in found or found[recipe.key].touched]
        if not missing:
            self.method = min([self.method, *(run.method for run in found.values())])
            return [found[recipe.key] for recipe in recipes]
        if failed := jobs.first_failed(self.db, self.job.waits_for):
            # Whoever cancelled a part did not cancel this job, which needs it still.
            raise PartsNeeded(missing) if failed.cancelled else failed.failure()
        if self.job.waits_for and any(recipe.key not in found for recipe in missing):
            raise Unavailable("The region changed, or parts of the result were dropped, while it was made. Ask again.")
        raise PartsNeeded(missing)

    def combined(self, hours: range, found: Sequence[Run], parts: Mapping[str, Arrays], **details: Any) -> Result:
        """The result for some hours that rests on those runs."""
        start_of = self.region.clock.start_of
        read = [end for run in found for end in (run.inputs.lower, run.inputs.upper) if end]
        # Hours that have no run for want of readings would get one if a reading came near them.
        near = (start_of(hours.start - NEAR_H), start_of(hours.stop + NEAR_H)) if self.issued is None else ()
        kinds = evidence.ordered(kind for run in found for kind in run.details.get("evidence", ()))
        of_forecast = {name: value for name, value in found[0].details.items() if name == "forecast"}
        return Result(
            start=start_of(hours.start),
            end=start_of(hours.stop),
            sources=sorted({source for run in found for source in run.sources}),
            inputs=(min(*read, *near), max(*read, *near)),
            model=max(found, key=lambda run: run.revision).model,
            readings=sum(run.readings for run in found),
            stations=max(run.stations for run in found),
            seed=found[0].seed,
            parts=parts,
            details={"evidence": kinds, **of_forecast, **details},
        )
