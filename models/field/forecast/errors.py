"""What forecasts that have verified say of the next one's errors. Errors are in units of their forecast's scale."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from models import missing
from models.field.forecast.weather import HORIZON_H
from models.field.inputs import POLLUTANTS
from models.missing import Floats, Integers

# The spread is corrected for these bands of leads, and between their middles by interpolation.
BANDS_H = np.array([0, 6, 24, HORIZON_H])
HELD = 0.9
# The city's error is a sum of autoregressions, and of one that comes back at the same hour of the next day.
TIMESCALES_H, RETURNS_H = np.array([1.5, 5, 16, 120]), 48
# Each starts from nothing at the time of issue, and grows as one of this timescale. So later errors last longer.
GROWTH_H = np.array([1.5, 5, 16, 30, 5])
# Shares are tilted towards the slow shapes or the quick ones, to fit the pairs of hours that make up most of a day.
SLOWNESS, TILTS, WITHIN_DAY_H = np.array([-1, -0.5, 0.5, 1, -1]), np.linspace(-2, 2, 17), range(4, 15)
# Large errors last longer than usual ones, as when a front clears the air for a day: by this share of the way to 1.
TAILS_LAST = 0.1


@dataclass(frozen=True, eq=False)
class Forecast:
    """One pollutant on the scale of log(value + shift), as [..., leads, S] or, for the city, [..., leads, 1].

    A station's error is the city's plus its own. For a standard normal z it is scale · (z + skew · |z|).
    """

    median: Floats  # NaN for a station without a record
    city_scale: Floats
    own_scale: Floats
    skew: Floats

    def normals(self, error: Floats) -> Floats:
        return error / (np.hypot(self.city_scale, self.own_scale) * (1 + np.sign(error) * self.skew))

    def city_normals(self, error: Floats) -> Floats:
        """[..., leads]: of the stations' mean error."""
        city = missing.mean(error)[..., None]
        return (city / (self.city_scale * (1 + np.sign(city) * self.skew)))[..., 0].clip(-4, 4)


@dataclass(frozen=True, eq=False)
class Errors:
    """For each of POLLUTANTS, first without a weather forecast and then with one."""

    log_scale: Floats  # [2, P, bands]: what the network's spreads lack
    shares: Floats  # [2, P, shapes]: of the variance of the city's error
    correlation: Floats  # [2, P, P]

    @classmethod
    def unknown(cls) -> "Errors":
        shape, shapes = (2, len(POLLUTANTS)), len(TIMESCALES_H) + 1
        correlation = np.tile(np.eye(len(POLLUTANTS)), (2, 1, 1))
        return cls(np.zeros((*shape, len(BANDS_H) - 1)), np.full((*shape, shapes), 1 / shapes), correlation)

    def after(self, mode: int, kinds: Integers, found: list[Forecast], truth: list[Floats], trust: float) -> "Errors":
        """Moved by the share `trust` towards what these forecasts [B, leads from 0, S] show."""
        log_scale, shares, correlation = (x.copy() for x in vars(self).values())
        city = []
        for kind, each, values in zip(kinds, found, truth, strict=True):
            error, leads = values - each.median, np.arange(values.shape[1])
            log_scale[mode, kind] += trust * np.nan_to_num(lacking(each.normals(error), leads) - log_scale[mode, kind])
            city.append(each.city_normals(error))
            if np.isfinite(city[-1]).any():
                shares[mode, kind] += trust * (_shares(city[-1]) - shares[mode, kind])
        flat = np.nan_to_num(np.reshape(city, (len(city), -1)))
        scatter, seen = _scaled(flat @ flat.T + np.eye(len(flat))), np.ix_(kinds, kinds)
        correlation[mode][seen] += trust * (scatter - correlation[mode][seen])
        return Errors(log_scale, shares, correlation)


def lacking(normals: Floats, leads: Integers) -> Floats:
    """[bands] from errors [B, leads, S]: the logarithm of the factor with which the 90 % interval would have held."""
    band = np.searchsorted(BANDS_H, leads, "right") - 1
    sizes = (np.abs(normals[:, band == each]) for each in range(len(BANDS_H) - 1))
    held = [np.quantile(x[np.isfinite(x)], HELD) if np.isfinite(x).any() else np.nan for x in sizes]
    return np.log(np.divide(held, ndtri((1 + HELD) / 2)).clip(0.2, 5))


def by_lead(log_scale: Floats) -> Floats:
    """[HORIZON_H] factors."""
    return np.exp(np.interp(np.arange(HORIZON_H) + 0.5, (BANDS_H[1:] + BANDS_H[:-1]) / 2, log_scale))


def autocorrelation(shares: Floats, leads: Integers) -> Floats:
    """[..., leads, leads] of the city's error, from [..., shapes]. A negative lead is an hour's before the issue."""
    return _scaled(np.inner(shares, _shapes(leads)))


def tilted(shares: Floats, normals: Floats, leads: Integers, trust: float) -> Floats:
    """Moved by the share `trust` towards how long the city's errors [B, leads] have lasted."""
    first, second = np.nonzero(np.isin(leads - leads[:, None], WITHIN_DAY_H))
    products = normals[:, first] * normals[:, second]
    squares = np.nansum(normals[:, first] ** 2 + normals[:, second] ** 2 + 0 * products) / 2
    if not squares:
        return shares
    lasting = autocorrelation(shares * np.exp(TILTS[:, None] * SLOWNESS), leads)[:, first, second].mean(1)
    wanted = (1 - trust) * np.interp(0, TILTS, lasting) + trust * np.nansum(products) / squares
    shares = shares * np.exp(np.interp(wanted + TAILS_LAST * (1 - wanted), lasting, TILTS) * SLOWNESS)
    return shares / shares.sum()


def _shapes(leads: Integers) -> Floats:
    """[leads, leads, shapes]: covariances."""
    early, late = np.minimum.outer(leads, leads)[..., None], np.maximum.outer(leads, leads)[..., None]
    lag_h, grown = late - early, np.where(early < 0, late < 0, -np.expm1(-2 * (early.clip(0) + 1) / GROWTH_H))
    returning = np.exp(-lag_h / RETURNS_H + 2 * (np.cos(2 * np.pi / 24 * lag_h) - 1))
    return grown * np.concatenate([np.exp(-lag_h / TIMESCALES_H), returning], -1)


def _scaled(covariance: Floats) -> Floats:
    spread = np.sqrt(np.diagonal(covariance, 0, -2, -1))
    return covariance / (spread[..., None] * spread[..., None, :])


def _shares(normals: Floats) -> Floats:
    """From [B, leads from 0]. Short lags count most, as they do in a day's mean."""
    from scipy.optimize import nnls  # 15 MB that serving can do without

    leads, known, filled = np.arange(normals.shape[1]), np.isfinite(normals) * 1.0, np.nan_to_num(normals)
    pairs, shapes, shares = known.T @ known, _shapes(leads), np.ones(len(GROWTH_H))
    seen = _scaled(filled.T @ filled / pairs.clip(1) + 1e-9 * np.eye(len(leads)))
    weight = np.sqrt(pairs * (1 - np.abs(leads - leads[:, None]) / 40).clip(0))
    for _ in range(4):  # The spreads depend on the shares.
        spread = np.sqrt((shapes @ shares).diagonal())
        design = shapes * (weight / np.outer(spread, spread))[..., None]
        shares = nnls(design.reshape(-1, len(shares)), (seen * weight).ravel())[0] + 1e-3
        shares /= shares.sum()
    return shares
