"""A region's field model, and how it is stored."""

from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import Tensor

from models.field import fitting
from models.field.blocks import Block
from models.field.inputs import History
from models.field.prior import Pollutants, Prior, Sites

FORMAT = 1


@dataclass(frozen=True, eq=False)
class FieldModel:
    prior: Prior
    device: torch.device

    def radii_attention(self) -> dict[str, list[float]]:
        """For each pollutant, weights over the 19 buffer radii that sum to 1."""
        return dict(zip(self.prior.pollutant_names, self.prior.pollutants.attention.tolist(), strict=True))

    def settings(self) -> dict[str, Any]:
        prior = self.prior
        return {
            "format": FORMAT,
            "pollutants": list(prior.pollutant_names),
            "stations": list(prior.station_ids),
            "blocks": len(prior.blocks),
        }

    def tensors(self) -> dict[str, Tensor]:
        prior = self.prior
        records = {"pollutants": prior.pollutants, "sites": prior.sites}
        records |= {f"block{number}": block for number, block in enumerate(prior.blocks)}
        arrays = {f"{name}.{key}": array for name, record in records.items() for key, array in vars(record).items()}
        arrays |= {"xy_m": prior.xy_m, "correlation": prior.correlation}
        return {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}

    @classmethod
    def restore(cls, tensors: dict[str, Tensor], settings: dict[str, Any], device: torch.device) -> "FieldModel":
        if settings["format"] != FORMAT:
            raise ValueError(f"This release reads field models of format {FORMAT}, not {settings['format']}: upgrade.")

        def record(kind: type, name: str) -> Any:
            return kind(*(tensors[f"{name}.{field.name}"].cpu().numpy() for field in fields(kind)))

        prior = Prior(
            tuple(settings["pollutants"]),
            tuple(settings["stations"]),
            tensors["xy_m"].cpu().numpy(),
            record(Pollutants, "pollutants"),
            record(Sites, "sites"),
            tuple(record(Block, f"block{number}") for number in range(settings["blocks"])),
            tensors["correlation"].cpu().numpy(),
        )
        return cls(prior, device)


def fit_prior(history: History, device: torch.device) -> FieldModel:
    """The Gaussian prior alone: quick, deterministic, and sound on any amount of data."""
    return FieldModel(fitting.fit(history, device), device)
