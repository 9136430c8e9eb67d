"""A corridor's forecast, from nothing later than the time at which it is issued."""

from dataclasses import asdict

import numpy as np

from app.corridor.fixes import LOOKBACK_S
from app.corridor.steps import DAY_S, instant
from app.errors import NoData
from app.recipes.kinds import ForecastRecipe
from app.store import corridor_models, outlooks, versions
from app.store.runs import Result
from app.time.clock import rfc3339
from models import missing
from models.corridor import causal, forecast
from models.corridor.inputs import HISTORY_DAYS, Places, Series
from worker import weights
from worker.corridor import field
from worker.corridor.records import Records
from worker.corridor.stored import Forecaster
from worker.work import Outcome, Work

# With older fixes than this, and no station to tell what has happened since, a forecast would be climatology.
OLDEST_FIX_H = 72
OLDEST_READING_H = 24


def run(work: Work, recipe: ForecastRecipe) -> Outcome:
    records, issued_s = Records.of(work, recipe), recipe.issued_s
    corridor = records.corridor
    start_s = records.steps.start_of(issued_s - HISTORY_DAYS * DAY_S)
    version = corridor_models.version_for(corridor_models.usable(work.db, corridor, records.public), issued_s)
    trained = weights.load(work.db, version, Forecaster.restore) if version else None
    nodes = trained.nodes if trained else records.place_nodes(start_s, issued_s)
    binned = (records.bin_and_keep if trained else records.bin)(nodes, start_s, issued_s)
    if not len(binned.node):
        raise records.no_fixes(start_s, issued_s)
    series = records.series(binned, nodes, start_s, issued_s, with_field=trained is not None)
    _require_recent(series, records, issued_s)

    places = trained.places if trained else Places.plain(nodes.centres_m)
    result = forecast.predict(trained.model, places, series) if trained else forecast.predict_simply(places, series)
    last_s = np.full(len(nodes), np.nan)
    np.fmax.at(last_s, binned.node, binned.last_fix_s)
    layers = {
        "mean": result.outcomes.mean(axis=-1),
        "std": result.outcomes.std(axis=-1),
        **{f"p{percent:02}": result.quantile(percent / 100) for percent in (5, 50, 95)},
    }
    edges = records.steps.edges(issued_s, issued_s, beyond=corridor.horizon)
    of_model = [versions.source(corridor.subject), outlooks.SOURCE]
    reach_s = LOOKBACK_S if series.field is None else field.REACH_H * 3600
    return Result(
        start=instant(issued_s),
        end=instant(edges[-1]),
        sources=[records.audience.source, "readings", "weather", "stations", *of_model],
        inputs=(instant(start_s - reach_s), instant(issued_s)),
        model=corridor_models.label(version),
        readings=int(binned.fixes.sum()),
        stations=series.stations.shape[1],
        parts={
            "nodes": nodes.to_arrays() | {"regime": places.regime, "last_fix_s": last_s},
            "layers": {f"{corridor.pollutant}_{name}": values.astype(np.float32) for name, values in layers.items()},
            "distribution": {name: np.asarray(value) for name, value in asdict(result).items()},
        },
        details={
            "edges_s": edges.tolist(),
            "in_sample": version is not None and version.trained_until.timestamp() > issued_s,
        },
    )


def _require_recent(series: Series, records: Records, issued_s: int) -> None:
    fix_h, reading_h = (
        causal.age(missing.mean(values))[-1] * series.step_h for values in (series.values, series.stations)
    )
    if fix_h >= OLDEST_FIX_H and reading_h >= OLDEST_READING_H:
        raise NoData(
            f"At {rfc3339(instant(issued_s))} the corridor's last fix was {fix_h:.0f} hours old. A forecast needs one "
            f"from the last {OLDEST_FIX_H} hours, or a station's reading from the last {OLDEST_READING_H}. "
            + records.extent()
        )
