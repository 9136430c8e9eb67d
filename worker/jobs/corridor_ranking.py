"""Which features go with a corridor's pollutant."""

import time
from dataclasses import asdict

from app.corridor.steps import instant
from app.geo.descriptors.surveys import LAND_CLASSES
from app.recipes.kinds import RankingRecipe
from app.store.runs import Result
from models.corridor import ranking
from worker.corridor import material
from worker.corridor.records import Records
from worker.work import Outcome, Work


def run(work: Work, recipe: RankingRecipe) -> Outcome:
    records = Records.of(work, recipe)
    data = material.gather(records, time.time())
    ranked = ranking.rank(data.series, data.places, LAND_CLASSES, records.corridor.pollutant)
    return Result(
        start=instant(data.start_s),
        end=instant(data.end_s),
        sources=[records.audience.source, "readings", "weather", "stations", "layers"],
        inputs=(None, None),
        model="measured",
        readings=int(data.series.visited.sum()),
        stations=data.series.stations.shape[1],
        details={"features": [asdict(row) for row in ranked]},
    )
