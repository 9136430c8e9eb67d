"""STGPD: the posterior of a region's air, from its stations. `docs/field-model.md` explains the method."""

from models.field.diagnosis import SensorHealth, health
from models.field.evaluation import Evaluation, TooLittleData, evaluate
from models.field.marginals import Posterior
from models.field.model import FieldModel, fit_prior
from models.field.serving import posterior, sample
from models.field.training import train
from models.field.validation import Comparison, compare
from models.field.windows import AFTER_H, BEFORE_H, WINDOW_H

__all__ = [
    "AFTER_H",
    "BEFORE_H",
    "WINDOW_H",
    "Comparison",
    "Evaluation",
    "FieldModel",
    "Posterior",
    "SensorHealth",
    "TooLittleData",
    "compare",
    "evaluate",
    "fit_prior",
    "health",
    "posterior",
    "sample",
    "train",
]
