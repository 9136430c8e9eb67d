"""Trains the joint network's shared weights on the training periods of five cities. It takes half an hour.

python -m benchmarks.refit_gaps
"""

import argparse
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

from benchmarks import cities
from models.device import seeded
from models.field.fitting import estimation
from models.field.inputs import History
from models.field.learned import examples, joint, training
from models.field.learned.covariates import Scaling
from models.field.learned.examples import Targets
from models.field.learned.joint import Channels, JointNetwork
from models.field.learned.optimisation import Schedule, minimise
from models.field.prior.hyperprior import DEFAULT
from models.field.prior.parameters import CPU
from models.field.windows import DAY, held_out
from models.progress import silent

# Until April 2015, Beijing's hours are also those of AQI-36. London is scored on 2019.
PERIODS = {
    "augsburg": ("2018-01-01", "2020-01-01"),
    "beijing": ("2015-05-01", "2016-03-01"),
    "berlin": ("2023-01-01", "2023-09-01"),
    "london": ("2020-01-01", "2021-01-01"),
    "madrid": ("2019-01-01", "2022-01-01"),
}
TURNS = ("beijing", "madrid", "london", "beijing", "madrid", "augsburg", "beijing", "berlin")
TOWNS, MOST_CHANNELS, CHANNEL_WINDOWS = 88, 40, 8_000
STEPS, BATCH_CHANNELS, RATE = 32_000, 144, 4e-3


def town(history: History, generator: np.random.Generator) -> History:
    """Some of a city's pollutants and stations, since regions come in all sizes."""
    count = len(history.pollutants)
    chosen = np.sort(generator.permutation(count)[: generator.choice([1, generator.integers(1, count + 1)])])
    names = tuple(history.pollutants[p] for p in chosen)
    history = replace(history, pollutants=names, readings=history.readings[..., chosen]).reporting()
    size = generator.integers(3, MOST_CHANNELS // len(chosen) + 1)
    return history.with_stations(np.sort(generator.permutation(len(history.stations))[:size]))


def lessons(history: History, generator: np.random.Generator) -> tuple[Channels, Targets, Targets]:
    """With the examples for training and for validation."""
    prior, padded = estimation.fit(DEFAULT, history, CPU, rounds=3), DAY.padded(history)
    [block], validation = prior.blocks, held_out(padded.hours)
    count = CHANNEL_WINDOWS // len(block.core)
    taught, checked = (
        examples.prepare(prior, padded, Scaling.of(history), scored, windows, generator, CPU, silent).stations
        for scored, windows in ((~validation, count), (validation, count // 25))
    )
    return Channels.of(prior, block, CPU), taught, checked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=joint.SHARED)
    output, generator = parser.parse_args().output, np.random.default_rng(0)
    histories = {name: cities.load(name).history.between(*map(cities.hour_of, ends)) for name, ends in PERIODS.items()}
    towns = [lessons(town(histories[name], generator), generator) for name in islice(cycle(TURNS), TOWNS)]
    usual_weights = [taught.usual_weight for _, taught, _ in towns]

    @torch.autocast("cpu", torch.bfloat16)
    def loss(version: JointNetwork, number: int, rows: Targets) -> torch.Tensor:
        channels = towns[number][0].turned(generator.uniform(0, 2 * np.pi))
        return training.crps(rows, version(rows.inputs, rows.covariates, [channels])) / usual_weights[number]

    def training_loss() -> torch.Tensor:
        channels, taught, _ = towns[number := generator.integers(len(towns))]
        return loss(network, number, taught.drawn(round(BATCH_CHANNELS / len(channels.core)), training.JOINT_H))

    def validation_loss(version: JointNetwork) -> float:
        mean = np.mean([float(loss(version, number, checked)) for number, (*_, checked) in enumerate(towns)])
        print(f"CRPS on the validation days, relative to the level: {mean:.5f}", flush=True)
        return float(mean)

    with seeded(0, CPU):
        network = JointNetwork()
        minimise(network, training_loss, validation_loss, Schedule(STEPS, 0, RATE), silent)
    np.savez_compressed(output, **{name: x.half().numpy() for name, x in network.state_dict().items()})


if __name__ == "__main__":
    main()
