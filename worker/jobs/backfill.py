"""The hourly fields of a period, each window as a job of its own."""

from app.recipes.kinds import BackfillRecipe
from app.store import windows
from worker.work import Outcome, Work


def run(work: Work, recipe: BackfillRecipe) -> Outcome:
    hours = windows.mappable_hours(work.db, work.region, recipe.hours)
    parts = windows.field_recipes(work.region, hours, background=work.in_background)
    return work.combined(recipe.hours, work.require(parts), parts={})
