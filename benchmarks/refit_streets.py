"""Fits what roads do to the level of NO2, across cities, and writes `models/field/prior/streets.toml`.

AIRGRID_TEST_DATA=... python -m benchmarks.refit_streets

Each city has a level of its own and a noise of its own. The effects, their spreads and the kernel's variances are
those that make all cities most likely, near the assumed ones. Berlin is left out, so that it can be scored.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy.cluster.hierarchy import fclusterdata
from scipy.special import softmax

from app.geo.descriptors import sources
from app.geo.descriptors.buffers import RADII_M
from app.geo.descriptors.flows import USUAL
from benchmarks import cities
from models.field.inputs import Places
from models.field.prior import hyperprior
from models.field.prior.descriptors import describe
from models.field.prior.hyperprior import ASSUMED
from models.missing import Floats

FITTED = ["kerb", "beside_main_road", "near_main_road", "beside_major_road", "major_kerb", "street"]
AT_KERB, FITTED = FITTED[1:], [*FITTED, "traffic_nearby", "traffic_around"]
SCORED_YEARS = {"amsterdam": 2019, "bristol": 2018}
# How far the fit may stray from what is assumed: an effect, and the logarithm of a standard deviation.
EFFECT_DOUBT, SPREAD_DOUBT, CITY_NOISE_DOUBT = 0.05, 0.1, 0.5
# The share of a fitted effect that carries over to another city. It was set on years that are not scored.
CARRIED = 0.85
# Dublin's streets are means of a few daytime drives.
DUBLIN_STREETS, DUBLIN_WEIGHT = 300, 0.3
CITY_M, LEAST_STATIONS, MOST_STATIONS = 20_000, 3, 8
# Longitude and latitude of every city that is scored anywhere.
OUR_CITIES = [(4.9, 52.37), (-2.6, 51.45), (13.4, 52.5), (-0.1, 51.5), (-3.7, 40.42), (10.9, 48.37), (116.4, 39.9)]
RINGS_M = np.array([0, 25, 50, 100, 300, 500, 800, 1_000, 3_000, 5_000])
WORLD_CLASSES = ("highway", "primary", "secondary", "tertiary", "residential")
# OpenStreetMap had few of their streets when the table was made.
UNMAPPED = ["CN", "IN", "TR"]
CREDIT = """\
# Written by `python -m benchmarks.refit_streets`, from annual NO2 by GGD Amsterdam, Bristol City Council (OGL), Google,
# Aclima and Dublin City Council (CC BY 4.0) and Lu et al. (2020), and roads © OpenStreetMap contributors (ODbL).
"""


@dataclass(frozen=True)
class Sample:
    """[cities, sites, ...], padded."""

    features: Floats
    distance_m: Floats
    logged: Floats
    real: Floats
    weight: float = 1.0

    @classmethod
    def of(cls, places: Places, values: Floats, groups: list[np.ndarray], weight: float = 1.0) -> "Sample":
        size = max(map(len, groups))
        index, real = (
            np.array(x) for x in zip(*((np.resize(g, size), np.arange(size) < len(g)) for g in groups), strict=True)
        )
        described = describe(ASSUMED.descriptors, places, softmax(ASSUMED.radius_log_prior))
        features = np.column_stack([described[name] for name in (*FITTED, "urbanity")])
        features = np.where(np.isnan(features), np.nanmean(features, 0), features)[index]
        shift = ASSUMED.shift_of_median * np.median(values[index], 1, keepdims=True)
        distance_m = np.linalg.norm(places.xy_m[index][:, :, None] - places.xy_m[index][:, None], axis=-1)
        return cls(features, distance_m, np.log(values[index] + shift), real * 1.0, weight)


def tubes_of(name: str) -> pl.DataFrame:
    table = pl.read_csv(cities.folder(name) / "tubes.csv", infer_schema_length=None)
    return table.filter(pl.col("start") == f"{SCORED_YEARS[name]}-01-01") if name in SCORED_YEARS else table


@cache
def _city(name: str) -> Sample:
    if name == "dublin":
        table = pl.read_csv(cities.folder(name) / "street_means.csv").filter(pl.col("value") > 1, pollutant="no2")
        table = table.sample(DUBLIN_STREETS, seed=0)
    else:
        table = tubes_of(name)
    boundary, descriptors = cities.described(cities.folder(name))
    xy_m, weight = cities.to_metres(table, boundary), DUBLIN_WEIGHT if name == "dublin" else 1.0
    return Sample.of(
        Places(xy_m, descriptors.at_points(xy_m)), table["value"].to_numpy(), [np.arange(len(xy_m))], weight
    )


@cache
def _world() -> Sample:
    """The table has metres of road in rings, which give the same measures as lines do, more roughly."""
    table = pl.read_parquet(cities.folder("levels") / "world.parquet").drop_nulls("road_class_1_25")
    ours = pl.any_horizontal(
        ((pl.col("lon") - x).abs() < 0.6) & ((pl.col("lat") - y).abs() < 0.4) for x, y in OUR_CITIES
    )
    table = table.filter(pl.col("no2") > 3, ~ours, ~pl.col("country").is_in(UNMAPPED))
    lon, lat = np.radians(table.select("lon", "lat").to_numpy().T)
    xyz_m = 6_371_000 * np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    within_m = np.array([table.select(f"road_class_{k}_{r}" for r in RINGS_M[1:]).to_numpy() for k in range(1, 6)])
    usual = np.array([USUAL[name] for name in WORLD_CLASSES], float)
    weights, in_rings_m = sources.road_weights(usual, usual, classed=True), np.diff(within_m, prepend=0).clip(0)

    def blurred(band: str, sigma_m: float) -> Floats:
        mean = -np.diff(np.exp(-0.5 * (RINGS_M / sigma_m) ** 2)) * 2 * sigma_m**2 / np.diff(RINGS_M**2)
        return weights[band] @ (in_rings_m @ mean) / (np.sqrt(2 * np.pi) * sigma_m)

    main_km_per_km2 = within_m[:4].sum(0) / (np.pi * RINGS_M[1:] ** 2) * 1_000
    measures = {name: formula(blurred) for name, formula in (sources.STREET_MEASURES | sources.AREA_MEASURES).items()}
    measures["roads_main"] = np.array([np.interp(RADII_M, RINGS_M[1:], row) for row in main_km_per_km2])
    places = Places(xyz_m, lambda name: measures.get(name, np.broadcast_to(np.nan, len(table))))
    city = fclusterdata(xyz_m, CITY_M, "distance", method="complete")
    groups = [
        np.flatnonzero(city == each)[:MOST_STATIONS] for each in np.flatnonzero(np.bincount(city) >= LEAST_STATIONS)
    ]
    return Sample.of(places, table["no2"].to_numpy(), groups)


def fit(leaving_out: Collection[str] = ()) -> dict[str, Any]:
    """For `Hyperprior.with_streets`."""
    samples = [_world(), *(_city(name) for name in (*SCORED_YEARS, "dublin") if name not in leaving_out)]
    assumed, ranged = {each.name: each for each in ASSUMED.descriptors}, ASSUMED.ranged
    variances = [assumed[name].spread ** 2 for name in (*FITTED, "urbanity")] + [term.level for term in ranged]
    usual = torch.tensor([*variances, ASSUMED.kerb_variance, ASSUMED.street_variance], dtype=torch.float64)
    usual_effects = usual.new_tensor([assumed[name].effect for name in FITTED])
    moves = [usual.new_zeros(size, requires_grad=True) for size in (len(FITTED), len(usual), len(samples))]

    def parameters() -> tuple[torch.Tensor, torch.Tensor]:
        return usual_effects + EFFECT_DOUBT * moves[0], usual * (2 * SPREAD_DOUBT * moves[1]).exp()

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        noises = (2 * CITY_NOISE_DOUBT * moves[2]).exp()
        total = sum(_misfit(*each, *parameters()) for each in zip(samples, noises, strict=True))
        (total := total + torch.cat(moves).square().sum() / 2).backward()
        return total

    optimiser = torch.optim.LBFGS(moves, max_iter=80, line_search_fn="strong_wolfe")
    optimiser.step(loss)
    effects, variances = (x.detach().numpy() for x in parameters())
    features = np.concatenate([sample.features[sample.real > 0] for sample in samples[1:]])
    # Stations of the type `traffic` are put at a city's busiest kerbs.
    street = features[:, FITTED.index("street")]
    kerbs, others = (features[x].mean(0) for x in (street > np.quantile(street, 0.85), features[:, 0] < 0.1))
    descriptors = {
        name: {"effect": CARRIED * effects[i], "spread": variances[i] ** 0.5}
        | ({"at_kerb": kerbs[i] - others[i]} if name in AT_KERB else {})
        for i, name in enumerate(FITTED)
    }
    terms = {term.name: {"level": x} for term, x in zip(ranged, variances[len(FITTED) + 1 :], strict=False)}
    return {
        "kerb_variance": variances[-2],
        "street_variance": variances[-1],
        "terms": terms,
        "descriptors": descriptors,
    }


def _misfit(sample: Sample, noise: torch.Tensor, effects: torch.Tensor, variances: torch.Tensor) -> torch.Tensor:
    """Less the log likelihood."""
    features, distance_m, logged, real = map(
        torch.tensor, (sample.features, sample.distance_m, sample.logged, sample.real)
    )
    slopes, ranges, (kerb, street) = variances.split([len(FITTED) + 1, len(ASSUMED.ranged), 2])
    decays = (-distance_m[..., None] / torch.tensor(ASSUMED.ranges_m)).exp()
    own = (kerb * features[..., 0] + street * features[..., FITTED.index("street")] ** 2 + 1e-9).sqrt()
    error = ASSUMED.instruments.adjusted_tube_spread**2 * torch.eye(real.shape[1])
    local = decays @ ranges + own[..., None] * own[:, None] * decays[..., 0] + error
    centred = features - features.mean(1, keepdim=True)
    covariance = 1 + centred * slopes @ centred.mT + noise * local
    root = torch.linalg.cholesky(covariance * real[..., None] * real[:, None] + torch.diag_embed(1 - real))
    left = 1 - next(each.replaces for each in ASSUMED.descriptors if "urbanity" in each.replaced)
    urbanity = effects.new_tensor([left * ASSUMED.pollutants["no2"].effects["urbanity"]])
    residual = (logged - logged.mean(1, keepdim=True) - centred @ torch.cat([effects, urbanity])) * real
    whitened = torch.linalg.solve_triangular(root, residual[..., None], upper=False)
    return sample.weight * (whitened.square().sum() / 2 + root.diagonal(dim1=1, dim2=2).log().sum())


def as_toml(fitted: dict[str, Any]) -> str:
    lines = [CREDIT, *(f"{name} = {value:.4f}" for name, value in fitted.items() if not isinstance(value, dict))]
    for table in ("terms", "descriptors"):
        lines.append(f"\n[{table}]")
        for name, row in fitted[table].items():
            lines.append(f"{name} = {{ {', '.join(f'{key} = {value:.4f}' for key, value in row.items())} }}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(hyperprior.__file__).with_name("streets.toml").write_text(as_toml(fit()), "utf-8")
