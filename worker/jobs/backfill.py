"""The hourly fields of a period, each window as a job of its own."""

from app.store import windows
from app.store.recipes import Queue
from worker.work import Outcome, Work


def run(work: Work) -> Outcome:
    hours = windows.mappable_hours(work.db, work.region, work.hours)
    return work.combined(work.require(windows.field_recipes(work.region, hours, Queue.BACKGROUND)), parts={})
