"""Every kind of job. A new one is a class here, and `run(work, recipe)` in the module `worker.jobs.{kind}`.

Kinds and the names of fields are stored, and hashed into the keys of runs, so changing one needs a migration.
"""

from collections.abc import Mapping, Sequence
from dataclasses import field, fields, replace
from typing import Any, Self

from app.geo.lattice import Patch
from app.recipes.methods import CORRIDOR, FIELD
from app.recipes.recipe import Queue, Recipe
from app.time import periods

BY_NAME = Recipe.by_kind  # filled as the classes below are defined


class OnField(Recipe):
    """`computing` and `Work.require` set its audience and time of issue, so that no route or job has to."""

    private: bool = field(default=False, kw_only=True)  # from private devices too
    issued: int | None = field(default=None, kw_only=True)  # of the forecast from this hour on, in place of the map

    @property
    def params(self) -> dict[str, Any]:
        return {name: value for name, value in super().params.items() if value or name not in ("private", "issued")}

    def as_issued(self, issued: int | None) -> Self:
        return self if issued in (None, self.issued) else replace(self, issued=issued)

    def for_audience(self, private: bool) -> Self:
        return self if private == self.private else replace(self, private=private)


def of_fields() -> list[str]:
    return [name for name, kind in BY_NAME.items() if issubclass(kind, OnField)]


class OverHours(OnField):
    start: int
    stop: int

    @property
    def hours(self) -> range:
        return range(self.start, self.stop)


class FieldRecipe(OverHours, kind="field", method=FIELD):
    """`app.store.windows` says which hours share a run."""


class FieldForecastRecipe(FieldRecipe, kind="field_forecast", method=FIELD):
    """A kind of its own, since it is no part of the archive."""


class WarningsRecipe(OnField, kind="warnings", queue=Queue.BACKGROUND, method=FIELD):
    rules: Sequence[Sequence[Any]]  # the fields of each `app.warning_rules.Rule`
    probability: float
    areas: str | None


class BackfillRecipe(OverHours, kind="backfill", method=FIELD):
    """Its own run holds nothing, and says whether its hours' fields are fresh."""


class SeriesRecipe(OverHours, kind="series", method=FIELD):
    station: str | None = None
    points: list[list[float]] | None = None  # longitude and latitude, in place of a station

    @property
    def params(self) -> dict[str, Any]:
        return {name: value for name, value in super().params.items() if value is not None}


class SamplesRecipe(OverHours, kind="samples", queue=Queue.BACKGROUND, method=FIELD):
    samples: int


class SurfaceRecipe(OverHours, kind="surface", queue=Queue.BACKGROUND, method=FIELD):
    """What the posterior of a period's mean is read from, at any place: see `worker.field.surfaces`."""

    kind: periods.Kind
    thresholds: Mapping[str, float]  # by pollutant
    daily_thresholds: Mapping[str, float]

    @property
    def judged_days(self) -> Mapping[str, float]:
        """The thresholds that each day is held against."""
        return self.thresholds if self.kind == "day" else self.daily_thresholds


class OnSurface(SurfaceRecipe):
    """Some of a surface's layers, at places other than the cells."""

    layers: list[str]

    @property
    def surface(self) -> SurfaceRecipe:
        names = {own.name for own in fields(SurfaceRecipe)}
        return SurfaceRecipe(self.region_id, **{name: value for name, value in self.params.items() if name in names})


class TileRecipe(OnSurface, kind="tile", method=FIELD):
    patch: Sequence[Any]  # the fields of a `Patch`

    @property
    def pixels(self) -> Patch:
        return Patch(*self.patch)


class FineRecipe(TileRecipe, kind="fine", method=FIELD):
    block: int | None = None  # for one part of the whole


class PointsRecipe(OnSurface, kind="points", method=FIELD):
    digest: str  # of its attachment, which is `app.recipes.points.Points`


class StreetsRecipe(OnSurface, kind="streets", method=FIELD):
    """At the kerbs of all the region's roads."""


class TotalsRecipe(OverHours, kind="totals", queue=Queue.BACKGROUND, method=FIELD):
    samples: int
    daily_thresholds: Mapping[str, float]  # by pollutant
    areas: str | None  # a layer of polygons to average over


class PeriodRecipe(TotalsRecipe, kind="period", method=FIELD):
    """With 0 samples, it is read from the period's surface."""

    kind: periods.Kind
    thresholds: Mapping[str, float]


def usual_samples(kind: periods.Kind) -> int:
    """A probability's standard error is at most 0.025 with 400, and 0.05 with 100."""
    return 400 if kind in ("hour", "day") else 100


class StatisticsRecipe(OverHours, kind="statistics", method=FIELD):
    """Of each station's own readings."""

    kind: periods.Kind
    threshold: str  # the name of an `app.assessment.law.Standard`


class AssessmentRecipe(OverHours, kind="assessment", queue=Queue.BACKGROUND, method=FIELD):
    threshold: str
    areas: str | None  # the layer of districts, if one was named


class TrustRecipe(OverHours, kind="trust", queue=Queue.BACKGROUND, method=FIELD):
    """An assessment's test at left-out stations, which is the same for every threshold."""


class SitingRecipe(OverHours, kind="siting", method=FIELD):
    pollutant: str
    count: int
    aim: str  # exposure or verdict
    instrument: str  # station or tube
    threshold: str  # of the verdict
    digest: str | None = None  # of its attachment, the allowed places as `app.recipes.points.Points`


class SensorsRecipe(OnField, kind="sensors", method=FIELD):
    hour: int


class ExposureRecipe(OnField, kind="exposure", method=FIELD):
    points: list[list[float]]  # longitude and latitude
    hours: list[float]  # at which each is passed


class TrainingRecipe(Recipe, kind="train", queue=Queue.TRAINING):
    until: int | None = None
    preset: str = "default"


class EvaluationRecipe(OnField, kind="evaluation", queue=Queue.TRAINING, method=FIELD):
    start: int | None
    effort: float


class OnCorridor(Recipe):
    corridor: int
    public: bool = field(default=False, kw_only=True)  # from public devices alone

    @property
    def params(self) -> dict[str, Any]:
        """Without the switches that are off, as release 0.1.0 stored them."""
        return {name: value for name, value in super().params.items() if value or not name.startswith("public")}


class ForecastRecipe(OnCorridor, kind="forecast", method=CORRIDOR):
    issued_s: int


class SurveyRecipe(OnCorridor, kind="corridor_survey", queue=Queue.BACKGROUND, method=CORRIDOR):
    start_s: float | None
    end_s: float | None


class RankingRecipe(OnCorridor, kind="corridor_ranking", queue=Queue.BACKGROUND, method=CORRIDOR):
    """Of the corridor's features, over its newest traces."""


class CorridorTrainingRecipe(OnCorridor, kind="corridor_training", queue=Queue.TRAINING):
    until_s: float | None = None
    base: int | None = None  # the corridor whose model is adapted
    scheduled: bool = False
    public_base: bool = False  # the requester may not see the base's private models


class CorridorEvaluationRecipe(OnCorridor, kind="corridor_evaluation", queue=Queue.TRAINING, method=CORRIDOR):
    start_s: float | None
    end_s: float | None
    folds: int
    threshold: float


class FeedsRecipe(Recipe, kind="feeds", queue=Queue.FEEDS):
    names: list[str]  # sorted


class RefreshRecipe(Recipe, kind="refresh", queue=Queue.BACKGROUND):
    """A region has one at a time."""


# The kinds whose work is of no use once their region has another grid.
ON_THE_GRID = [
    kind.job_kind
    for kind in (
        AssessmentRecipe,
        FieldRecipe,
        FieldForecastRecipe,
        WarningsRecipe,
        SamplesRecipe,
        TotalsRecipe,
        PeriodRecipe,
        TileRecipe,
        FineRecipe,
    )
]
