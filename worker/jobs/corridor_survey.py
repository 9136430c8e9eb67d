"""A corridor's nodes over a period: their means, regimes and hot spots, and how many fixes were flagged."""

import numpy as np

from app.corridor import regimes
from app.corridor.bins import Bins
from app.corridor.fixes import LOOKBACK_S, Flag
from app.corridor.steps import instant
from app.recipes.kinds import SurveyRecipe
from app.store.runs import Result
from worker.corridor.records import Records
from worker.work import Outcome, Work

END_OF_TIME_S = 7_258_118_400  # the year 2200


def run(work: Work, recipe: SurveyRecipe) -> Outcome:
    records, asked_start_s, asked_end_s = Records.of(work, recipe), recipe.start_s, recipe.end_s
    start_s = records.steps.start_of(asked_start_s or 0)
    end_s = records.steps.start_of(END_OF_TIME_S if asked_end_s is None else asked_end_s)
    nodes = records.place_nodes(start_s, end_s)
    work.progress(0.5)
    parts, flags = [], np.zeros(len(Flag), int)
    for edges, judged, _ in records.chunks(start_s, end_s):
        parts.append(Bins.of(judged.usable(), nodes, edges))
        flags += np.bincount(judged.flags, minlength=len(Flag))
    binned = Bins.joined(parts)
    polluted = regimes.pollution(binned, len(nodes))
    first_s, last_s = (binned.start_s.min(), binned.start_s.max()) if len(binned.node) else (start_s, start_s)
    pollutant = records.corridor.pollutant
    columns = {
        "regime": regimes.regimes(nodes.centres_m, polluted),
        "fixes": np.bincount(binned.node, binned.fixes, len(nodes)).astype(int),
        "steps": np.bincount(binned.node, minlength=len(nodes)),
        f"{pollutant}_mean": polluted.mean,
        f"{pollutant}_excess": polluted.excess,
        f"{pollutant}_excess_error": polluted.excess_error,
        "hot_spot": polluted.hot,
    }
    return Result(
        start=instant(first_s),
        end=instant(records.steps.end_of(last_s)),
        sources=[records.audience.source],
        inputs=(instant(start_s - LOOKBACK_S), instant(end_s)),
        model="measured",
        readings=int(binned.fixes.sum()),
        stations=0,
        parts={"nodes": nodes.to_arrays(), "columns": columns},
        details={"fixes": {flag.name.lower(): int(flags[flag]) for flag in Flag}},
    )
