"""What mobile sensors add to an hour: kriging in space and time of what their passes leave unexplained.

The stations and the levels are taken as given. Air on the road is rougher than at any station, so the variances are
fitted to the passes of the window.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from models.field.gaussian.kernel import Support
from models.field.gaussian.kriging import most_probable
from models.field.posterior.marginals import Marginals
from models.missing import Floats, Integers

# The terms, each a range in metres, a timescale in hours and a usual variance. The first two are the whole city's.
TERMS = np.array(
    [
        (1e6, 60, 0.06),
        (1e6, 4, 0.04),
        (4_000, 5, 0.01),
        (700, 1.5, 0.01),
        (150, 0.5, 0.01),
        (30, 24, 0.005),
        (30, 2, 0.005),
    ]
)
CITY_TERMS = 2
USUAL_NOISE = 0.02
REACH_H = 12
# Bound the work: the passes that inform an hour, and the stretches of them that the variances are fitted to.
MOST_PASSES, FITTED_STRETCHES, FITTED_PASSES, FIT_ITERATIONS = 256, 3, 160, 10
FIRST_SQUARE_M = 100.0
PLACES_AT_ONCE = 256


@dataclass(frozen=True)
class Residuals:
    """On the scale of log(value + shift)."""

    xy_m: Floats
    hour: Floats
    value: Floats
    passes: Floats  # that each is the mean of

    def __getitem__(self, index: Integers | slice) -> "Residuals":
        return Residuals(*(array[index] for array in vars(self).values()))

    def around(self, hour: int) -> "Residuals":
        """At most MOST_PASSES. Where there are more, neighbours are merged, the sooner the longer ago they were."""
        near, side_m = self[np.flatnonzero(np.abs(self.hour - hour) <= REACH_H)], FIRST_SQUARE_M
        if len(near.value) <= MOST_PASSES:
            return near
        lag = near.hour - hour
        band = (np.sign(lag) * np.ceil(np.log2(1 + np.abs(lag)))).astype(int)
        scaled_m = near.xy_m.T / 2.0 ** np.abs(band)
        while True:
            east, north = np.floor(scaled_m / side_m).astype(np.int64)
            squares = (east * 2**24 + north) * 16 + band
            if (groups := 1 + np.count_nonzero(np.diff(np.sort(squares)))) <= MOST_PASSES:
                break
            side_m *= max(1.2, (groups / MOST_PASSES) ** 0.6)
        _, group, count = np.unique(squares, return_inverse=True, return_counts=True)
        x_m, y_m, when, value = (np.bincount(group, x) / count for x in (*near.xy_m.T, near.hour, near.value))
        return Residuals(np.c_[x_m, y_m], when, value, 1.0 * count)


@dataclass(frozen=True, eq=False)
class Fresh:
    """One pollutant in one window."""

    residuals: Residuals  # in order of time
    variances: Floats  # of the terms, and last of a pass's noise
    _solved: dict[int, tuple[Residuals, Tensor]] = field(default_factory=dict)

    @classmethod
    def of(cls, residuals: Residuals, city_share: float) -> "Fresh":
        """`city_share` is what the stations leave unknown of the whole city's anomaly."""
        usual = torch.tensor(np.r_[TERMS[:CITY_TERMS, 2] * city_share, TERMS[CITY_TERMS:, 2], USUAL_NOISE])
        count = len(residuals.value)
        firsts = np.linspace(0, max(count - FITTED_PASSES, 0), min(FITTED_STRETCHES, 1 + count // FITTED_PASSES))
        stretches = [residuals[first : first + FITTED_PASSES] for first in firsts.astype(int)]
        shapes = torch.stack([torch.cat([_shapes(each), torch.eye(len(each.value))[None]]) for each in stretches], 1)
        values = torch.tensor(np.array([each.value for each in stretches]))[..., None]

        def traces(variances: Tensor) -> tuple[Tensor, Tensor]:
            inverse = torch.cholesky_inverse(torch.linalg.cholesky(torch.tensordot(variances, shapes, 1)))
            solved = inverse @ values
            return torch.tensordot(shapes, solved @ solved.mT, 3), torch.tensordot(shapes, inverse, 3)

        return cls(residuals, most_probable(usual, traces, FIT_ITERATIONS).numpy())

    def refined(self, marginals: Marginals, support: Support, hours: Integers, elsewhere: Tensor) -> Marginals:
        """`elsewhere` [N] is 0 where a station's own reading decides."""
        centre, local, tensor = marginals.centre.clone(), marginals.local_variance.clone(), marginals.centre.new_tensor
        ranges_m, origin_m = tuple(np.unique(TERMS[:, 0]).tolist()), self.residuals.xy_m[0]
        of_range = TERMS[:, 0] == np.array(ranges_m)[:, None]
        whole = self.variances[:-1] @ [support.retained(range_m) for range_m in TERMS[:, 0]]
        xy_m = (support.xy_m - support.xy_m.new_tensor(origin_m)).to(centre)
        for row, hour in enumerate(hours.tolist()):
            near, whitening = self._around(hour)
            if not len(near.value):
                continue
            whitening = whitening.to(centre)
            lasting = tensor(of_range * self.variances[:-1] @ np.exp(-np.abs(near.hour - hour) / TERMS[:, 1, None]))
            passed, white = Support(tensor(near.xy_m - origin_m)), whitening @ tensor(near.value)
            for first in range(0, len(xy_m), PLACES_AT_ONCE):
                some = slice(first, first + PLACES_AT_ONCE)
                decays = Support(xy_m[some], support.size_m).decays(passed, ranges_m)
                cross = decays.mul_(lasting[:, None]).sum(0) @ whitening.T
                left = (whole - torch.linalg.vecdot(cross, cross)).clamp(min=whole / 50)
                centre[row, some] += elsewhere[some] * (cross @ white)
                # Where the passes have nothing to say, the stations' own doubt stands.
                local[row, some] = local[row, some].lerp(left, elsewhere[some] * (1 - left / whole).sqrt())
        return replace(marginals, centre=centre, local_variance=local)

    def _around(self, hour: int) -> tuple[Residuals, Tensor]:
        """With the matrix that whitens them."""
        if hour not in self._solved:
            near = self.residuals.around(hour)
            covariance = torch.tensordot(torch.tensor(self.variances[:-1]), _shapes(near), 1)
            root = torch.linalg.cholesky(covariance + torch.tensor(self.variances[-1] / near.passes).diag())
            self._solved[hour] = near, torch.linalg.solve_triangular(root, torch.eye(len(root)).to(root), upper=False)
        return self._solved[hour]


def _shapes(residuals: Residuals) -> Tensor:
    """[terms, passes, passes]"""
    xy_m, hour, (range_m, timescale_h, _) = (
        torch.tensor(residuals.xy_m),
        torch.tensor(residuals.hour),
        torch.tensor(TERMS.T[..., None, None]),
    )
    distance_m = torch.cdist(xy_m, xy_m, compute_mode="donot_use_mm_for_euclid_dist")
    return (distance_m / range_m + (hour[:, None] - hour).abs() / timescale_h).clamp_(max=30).neg_().exp_()
