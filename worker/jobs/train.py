"""Training a region's field model. The new version goes live only if it beats the live one and the prior."""

from collections.abc import Mapping
from typing import Any

from app.recipes.kinds import TrainingRecipe
from app.store import revisions, versions
from app.store.database import Db
from app.store.versions import FIELD
from models.field.evaluation.gate import judged, where_it_wins
from models.field.forecast import forecaster
from models.field.model import FieldModel
from models.field.training import train
from models.progress import within
from worker import weights
from worker.field import training
from worker.work import Outcome, Work


def run(work: Work, recipe: TrainingRecipe) -> Outcome:
    region, start_of = work.region, work.region.clock.start_of
    history = training.history_until(work, recipe.until)
    live = versions.live(work.db, region.id, FIELD)
    rival = weights.load(work.db, live, FieldModel.restore) if live else None
    work.release()

    model = where_it_wins(history, train(history, weights.device(), within(work.progress, 0, 0.6), recipe.preset))
    ahead = forecaster.train(model.prior, history, within(work.progress, 0.6, 0.95))
    model, comparison = judged(history, model, rival)
    scores = {name: errors and errors.gaps for name, errors in comparison.errors.items()}
    scores |= {f"{name}_unseen": errors and errors.unseen for name, errors in comparison.errors.items()}
    facts: dict[str, Any] = {"validation": scores, "radii_attention": model.radii_attention(), "preset": recipe.preset}
    facts |= {"went_live": comparison.better, "forecasts": ahead is not None}
    stored = ahead.stored_with(model.stored()) if ahead else model.stored()
    trained = weights.as_trained(stored, start_of(history.first_hour), start_of(history.end_hour), facts)

    def save(db: Db) -> Mapping[str, Any]:
        version = versions.add(db, region.id, FIELD, trained, live=comparison.better)
        if ahead:
            revisions.touch(db, region.id, versions.FORECASTERS)
        outcome = "is live" if comparison.better else "is stored but not live, since it is no better than what there is"
        listed = ", ".join(f"{name} {score:.4f}" for name, score in scores.items() if score is not None)
        verdict = f"Version {version} {outcome}. Validation error: {listed or 'too few readings to tell'}."
        return {"version": version, "live": comparison.better, "validation": scores, "verdict": verdict}

    return save
