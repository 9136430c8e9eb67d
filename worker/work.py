"""What a job's `run` is handed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from app.errors import Unavailable
from app.store import hourly, jobs, runs
from app.store.database import Db
from app.store.jobs import Job
from app.store.recipes import Recipe
from app.store.regions import Region
from app.store.runs import Arrays, Result, Run
from app.store.windows import NEAR_H

# A function does its writes in the transaction that ends the job, so they happen once however often the job starts.
Outcome = Result | Callable[[Db], Mapping[str, Any]] | Mapping[str, Any]


class PartsNeeded(Exception):
    """Ends a job for now. It starts again from the top when these recipes have been computed."""

    def __init__(self, recipes: list[Recipe]) -> None:
        self.recipes = recipes


@dataclass
class Work:
    job: Job
    db: Db  # read-only, and frozen at `region.revision`
    region: Region
    progress: Callable[[float], None]  # takes the share done, from 0 to 1
    revision: int = field(init=False)  # that the result will be known to have seen

    def __post_init__(self) -> None:
        self.revision = self.region.revision

    @property
    def params(self) -> Mapping[str, Any]:
        return self.job.params

    @property
    def hours(self) -> range:
        """Of a job whose parameters `start` and `stop` are hours."""
        return range(self.params["start"], self.params["stop"])

    def release(self) -> None:
        """Lets go of the snapshot before long work, so that the database can clean up meanwhile."""
        self.db.close()

    def require(self, recipes: Sequence[Recipe]) -> list[Run]:
        """The runs of other recipes. Missing ones become jobs of their own, which all workers share."""
        # Judging them by the revision at which this job was asked for lets it end under a steady stream of writes.
        self.revision = self.job.revision
        found = runs.newest(self.db, self.region, recipes, as_of=self.revision)
        missing = [recipe for recipe in recipes if recipe.key not in found or found[recipe.key].stale]
        if not missing:
            return [found[recipe.key] for recipe in recipes]
        if failed := jobs.first_failed(self.db, self.job.waits_for):
            raise failed.failure()
        if self.job.waits_for and any(recipe.key not in found for recipe in missing):
            raise Unavailable("The region changed, or parts of the result were dropped, while it was made. Ask again.")
        raise PartsNeeded(missing)

    def combined(self, found: Sequence[Run], parts: Mapping[str, Arrays], **details: Any) -> Result:
        """The result for this job's hours that rests on those runs."""
        start_of = self.region.clock.start_of
        read = [end for run in found for end in (run.inputs.lower, run.inputs.upper) if end]
        # Hours that have no run for want of readings would get one if a reading came near them.
        near = (start_of(self.hours.start - NEAR_H), start_of(self.hours.stop + NEAR_H))
        return Result(
            start=start_of(self.hours.start),
            end=start_of(self.hours.stop),
            sources=found[0].sources,
            inputs=(min(*read, *near), max(*read, *near)),
            model=max(found, key=lambda run: run.revision).model,
            readings=hourly.count(self.db, self.region, self.hours),
            stations=max(run.stations for run in found),
            seed=found[0].seed,
            parts=parts,
            details=details,
        )
