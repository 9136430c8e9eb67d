"""Scores a corridor on rolling-origin folds: each has its own nodes and model, made only from what came before it."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from app.corridor.steps import DAY_S, instant
from app.errors import NoData
from app.recipes.kinds import CorridorEvaluationRecipe
from app.store import outlooks, runs
from app.store.database import Db
from app.time.clock import rfc3339
from models.corridor import evaluation, forecast, training
from models.corridor.inputs import HISTORY_DAYS
from models.progress import Progress, within
from models.scores import Outcomes
from worker import weights
from worker.corridor import material
from worker.corridor.material import Material
from worker.corridor.records import Records
from worker.work import Outcome, Work

# Without a start, this share of the measured steps is tested.
TESTED_SHARE = 0.3
ISSUES_PER_FOLD = 400


def run(work: Work, recipe: CorridorEvaluationRecipe) -> Outcome:
    records, threshold = Records.of(work, recipe), recipe.threshold
    pollutant = records.corridor.pollutant
    data = material.gather(records, recipe.end_s or time.time())
    origins_s = _origins_s(records, data, recipe.start_s, recipe.folds)
    periods = list(pairwise(origins_s))
    shares = pairwise(np.linspace(0, 1, len(periods) + 1))
    folds = [_fold(records, *period, within(work.progress, *next(shares))) for period in periods]
    everything = {method: Outcomes.join([fold[method] for fold in folds]) for method in folds[0]}
    if not len(everything[evaluation.MODEL].truth):
        raise NoData("No node was measured both before and in that period.")
    report = {
        "corridor": records.corridor.name,
        "pollutant": pollutant,
        "simulated": work.region.simulated,
        "threshold": threshold,
        "summary": _rows(everything, pollutant, threshold),
        "folds": [
            {
                "start": rfc3339(instant(start_s)),
                "end": rfc3339(instant(end_s)),
                "scores": _rows(fold, pollutant, threshold),
            }
            for (start_s, end_s), fold in zip(periods, folds, strict=True)
        ],
    }
    result = runs.Result(
        start=instant(origins_s[0]),
        end=instant(data.end_s),
        sources=[records.audience.source, "readings", "weather", "stations", "layers", outlooks.SOURCE],
        inputs=(None, instant(data.end_s)),
        model=evaluation.MODEL,
        readings=int(data.bins.fixes.sum()),
        stations=data.series.stations.shape[1],
        details=report,
    )

    def save(db: Db) -> Mapping[str, Any]:
        return {"run": runs.save(db, work.job, work.revision, work.method, result), **report}

    return save


def _origins_s(records: Records, data: Material, start_s: float | None, folds: int) -> list[int]:
    """The folds' bounds, which give each the same number of measured steps."""
    edges = records.steps.edges(data.start_s, data.end_s)
    measured_s = edges[:-1][data.series.visited > 0]
    first = int(len(measured_s) * (1 - TESTED_SHARE)) if start_s is None else np.searchsorted(measured_s, start_s)
    if len(tested_s := measured_s[first:]) < folds:
        raise NoData(f"The period has {len(tested_s)} steps with fixes, too few for {folds} folds. {records.extent()}")
    return [*(int(part[0]) for part in np.array_split(tested_s, folds)), data.end_s]


def _fold(records: Records, origin_s: int, end_s: int, progress: Progress) -> dict[str, Outcomes]:
    data = material.gather(records, origin_s)
    data.require(material.TRAINING_HOURS, f"Training for the fold from {rfc3339(instant(origin_s))}")
    model = training.train(data.series, data.places, weights.device(), within(progress, 0, 0.8))

    # The history reaches back to the corridor's last fix before the fold, however long ago that was.
    start_s = records.steps.start_of(data.end_s - HISTORY_DAYS * DAY_S)
    series = records.series(records.bin(data.nodes, start_s, end_s), data.nodes, start_s, end_s)
    issues = evaluation.some_issues(series, len(records.steps.edges(start_s, origin_s)) - 1, ISSUES_PER_FOLD)
    return evaluation.replay(lambda step: forecast.predict(model, data.places, series.before(step)), series, issues)


def _rows(outcomes: dict[str, Outcomes], pollutant: str, threshold: float) -> list[dict[str, Any]]:
    results = evaluation.by_lead(outcomes, pollutant, threshold)
    return [{"lead": result.setting, "forecaster": result.method, **asdict(result.score)} for result in results]
