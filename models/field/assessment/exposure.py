"""How much of a city breaks a limit, from joint samples at points.

Each place has its own probability of breaking a limit. A sample's standard normal values, which are correlated as the
posterior of the annual mean is, say at which places it does (a Gaussian copula).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.special import ndtri

from models.field.assessment.chances import Rule
from models.field.assessment.spots import Spots
from models.field.posterior.marginals import Summaries
from models.field.posterior.samples import Waves
from models.field.prior.parameters import CPU
from models.field.surface.reading import Reader
from models.missing import Floats, Integers, Mask

SAMPLES = 400
CITYWIDE = ndtri((np.arange(SAMPLES)[:, None] + 0.5) / SAMPLES)
READ_AT_ONCE, DRAWN_AT_ONCE = 16_384, 1_024


@dataclass(frozen=True)
class AtPlaces:
    """One pollutant."""

    summaries: Summaries  # each [N]
    chances: Floats  # [rules, N]

    def __getitem__(self, index: Integers | slice) -> "AtPlaces":
        return AtPlaces(Summaries(*(x[index] for x in vars(self.summaries).values())), self.chances[:, index])


@dataclass(frozen=True)
class Drawn:
    over: Floats  # [rules, samples, totals]: the weights of the places that break it
    anywhere: Mask  # [rules, samples]
    sums: Floats  # [samples, totals]: of the weights times the concentration


@torch.no_grad()
def read(reader: Reader, pollutant: int, places: Spots, rules: Sequence[Rule]) -> AtPlaces:
    needed, parts = reader.needed_for([pollutant]), []
    own = needed.index(pollutant)
    for start in range(0, len(places), READ_AT_ONCE):
        here = places[start : start + READ_AT_ONCE]
        found = reader.at(here.places, needed, here.typed)
        chances = [rule.chance(found.mixture.marginals[own], found.days[own])[None] for rule in rules]
        parts.append(torch.cat([found.mixture.summary()[:, 0, :, own], *chances]))
    rows = torch.cat(parts, 1).numpy()
    summaries, of_rules = np.split(rows, [len(rows) - len(rules)])
    return AtPlaces(Summaries(*summaries), of_rules.clip(0, 1))


@torch.no_grad()
def draw(
    reader: Reader,
    pollutant: int,
    places: Spots,
    rules: Sequence[Rule],
    known: AtPlaces,
    weights: sparse.csc_array,
    seed: int,
) -> Drawn:
    """`weights` is [totals, N]. A sum takes the concentration as linear in its normal value, as it nearly is."""
    waves, kriger = Waves.of(seed, SAMPLES, reader.prior, CPU), reader.krigers[pollutant]
    coefficients, critical = waves.coefficients(np.zeros(1, int)), -torch.special.ndtri(torch.tensor(known.chances))
    over, sums = np.zeros((len(critical), SAMPLES, weights.shape[0])), np.zeros((SAMPLES, weights.shape[0]))
    anywhere = np.zeros((len(critical), SAMPLES), bool)
    common, own = torch.tensor([(rule.shared, rule.own) for rule in rules]).float().view(-1, 2, 1, 1).unbind(1)
    citywide = torch.tensor(CITYWIDE).float()
    for some in (slice(start, start + DRAWN_AT_ONCE) for start in range(0, len(places), DRAWN_AT_ONCE)):
        here, theirs = places[some], weights[:, some]
        basis = waves.basis(kriger, kriger.locate(here.places, here.typed), torch.zeros(len(here), dtype=torch.bool))
        [marginals] = reader.at(here.places, [pollutant], here.typed).mixture.marginals
        normal = waves.normal(marginals, basis, coefficients, pollutant)[:, 0]
        touched = np.flatnonzero(theirs.sum(1))
        dense = torch.tensor(theirs.tocsr()[touched].toarray().T, dtype=torch.float32)
        mean, std = (torch.tensor(x[some]) for x in (known.summaries.mean, known.summaries.std))
        sums[:, touched] += (mean @ dense + normal @ (std[:, None] * dense)).numpy()
        shared = common / (common + own + marginals.variance)
        broken = (normal > (critical[:, None, some] - shared.sqrt() * citywide) / (1 - shared).sqrt()).float()
        over[..., touched] += (broken @ dense).numpy()
        anywhere |= broken.sum(-1).numpy() > 0
    return Drawn(over, anywhere, sums)
