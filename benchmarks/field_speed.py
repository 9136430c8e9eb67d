"""The field model's speed beside the paper's recipe and CSDI, and at ten times the usual size. Runs on CUDA if it can.

AIRGRID_TEST_DATA=... python -m benchmarks.field_speed [--training]
"""

import argparse
import resource
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import torch

from benchmarks import cities, field_peers
from benchmarks.cities import hour_of
from models import device, missing
from models.field.inputs import History, Places
from models.field.model import FieldModel
from models.field.queries import sample, summarise
from models.field.training import fit_prior, train
from models.field.windows import DAY, Query

DEVICE = device.choose()
AUGSBURG_CELL_M = 566.5
SAMPLES = 20
EIGHT_WEEKS_H = 8 * 7 * 24
NEWEST_HOUR = slice(8, 9)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The best of some runs. Every result ends on the CPU, so CUDA needs no synchronising."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def row(name: str, time_s: float, note: str = "") -> None:
    print(f"| {name} | {time_s:.3g} s | {note} |", flush=True)


def briefly_trained(history: History, end_hour: int, preset: str = "default") -> FieldModel:
    """The time of a window does not depend on the weights."""
    return train(history.between(end_hour - EIGHT_WEEKS_H, end_hour), DEVICE, preset=preset, effort=0.1)


def augsburg(with_training: bool) -> None:
    city, start = cities.load("augsburg"), hour_of("2020-01-01")
    history, cells = city.history, city.cells(AUGSBURG_CELL_M)
    model, window, year = (
        briefly_trained(history, start),
        DAY.around(history, start),
        DAY.around(history, start, 366),
    )

    ours = seconds(lambda: (summarise(model, Query(window, cells)), sample(model, Query(window, cells), SAMPLES, 0)), 5)
    row(f"One window, {len(cells.xy_m)} cells: summaries and {SAMPLES} samples", ours)
    row("The summaries alone", seconds(lambda: summarise(model, Query(window, cells)), 5))
    paper = briefly_trained(history, start, "paper")
    theirs = seconds(lambda: sample(paper, Query(window, cells), SAMPLES, 0), 1 if DEVICE.type == "cpu" else 3)
    row("The `paper` preset, 20 steps", theirs, f"{theirs / ours:,.0f} times as long")
    if find_spec("pypots"):
        channels = (len(cells.xy_m) + len(history.stations.ids)) * len(history.pollutants)
        theirs = field_peers.csdi_seconds(channels, SAMPLES, DEVICE)
        row("CSDI from PyPOTS, extrapolated from 3 steps", theirs, f"{theirs / ours:,.0f} times as long")
    row("A year's summaries on all cells", seconds(lambda: summarise(model, Query(year, cells))))
    row("A year's series at one point", seconds(lambda: summarise(model, Query(year, cells[:1]))))
    recent = history.between(start - EIGHT_WEEKS_H, start)
    row("Fitting the prior to 8 weeks", seconds(lambda: fit_prior(recent, DEVICE), 3))
    if with_training:
        training = history.between(history.first_hour, start)
        row("Training on 2018–19", seconds(lambda: train(training, DEVICE)))
    if DEVICE.type == "cuda":
        on_cpu = FieldModel.restore(model.stored(), torch.device("cpu"))
        here, there = (sample(each, Query(window, cells), SAMPLES, 0) for each in (model, on_cpu))
        print(f"{torch.cuda.get_device_name()} and the CPU differ by at most {np.abs(here - there).max():.2g} µg/m³.")


def tenfold(history: History) -> History:
    """Simulated: ten copies of each station, moved and disturbed, each measuring every pollutant."""
    generator = np.random.default_rng(0)
    many = history.with_stations(np.tile(np.arange(len(history.stations.ids)), 10))
    filled = np.where(np.isnan(many.readings), missing.mean(many.readings, 1)[:, None], many.readings)
    readings = np.where(
        generator.random(filled.shape) < 0.02, np.nan, filled * generator.lognormal(0, 0.1, filled.shape)
    )
    old = many.stations.places
    places: Places = replace(old, xy_m=old.xy_m + generator.normal(0, 1_000, old.xy_m.shape))
    stations = replace(many.stations, ids=tuple(map(str, range(len(old.xy_m)))), places=places)
    return replace(many, stations=stations, readings=readings)


def madrid() -> None:
    city, start = cities.load("madrid"), hour_of("2021-12-01")
    usual = city.history.between(start - EIGHT_WEEKS_H, start + NEWEST_HOUR.stop)
    grids = [city.cells(size_m) for size_m in (1_000, 100)]
    for history in (usual, tenfold(usual)):
        name = f"{len(history.stations.ids)} stations, 4 pollutants"
        row(f"{name}: fitting the prior", seconds(lambda history=history: fit_prior(history, DEVICE)))
        model, window = briefly_trained(history, start), DAY.around(history, start)
        for cells in grids:
            # The first call also describes the cells.
            newest = seconds(
                lambda model=model, window=window, cells=cells: summarise(model, Query(window, cells, NEWEST_HOUR)), 2
            )
            peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            row(f"{name}: the newest hour on {len(cells.xy_m):,} cells", newest, f"peak so far {peak_gb:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--training", action="store_true", help="also time a whole training of Augsburg")
    arguments = parser.parse_args()
    print(f"On {DEVICE} with {torch.get_num_threads()} threads.\n| Work | Time | |\n|---|---|---|")
    augsburg(arguments.training)
    madrid()
