"""A region's field model, and how it is stored."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import torch
from torch import Tensor

from models.field import fitting
from models.field.blocks import Block
from models.field.covariates import Scaling
from models.field.inputs import History
from models.field.learned import Learned, Networks
from models.field.paper import Paper, PaperNetwork
from models.field.prior import Pollutants, Prior, Sites

FORMAT = 1
NETWORK = "network."
Network = TypeVar("Network", bound=torch.nn.Module)


@dataclass(frozen=True, eq=False)
class FieldModel:
    prior: Prior
    device: torch.device
    learned: Learned | None = None
    paper: Paper | None = None  # if set, it answers in the prior's place

    @property
    def preset(self) -> str:
        return "paper" if self.paper else "default" if self.learned else "prior"

    def radii_attention(self) -> dict[str, list[float]]:
        """For each pollutant, weights over the 19 buffer radii that sum to 1."""
        attention = self.paper.network.radii.softmax(1) if self.paper else self.prior.pollutants.attention
        return dict(zip(self.prior.pollutant_names, attention.tolist(), strict=True))

    def settings(self) -> dict[str, Any]:
        prior = self.prior
        return {
            "format": FORMAT,
            "preset": self.preset,
            "pollutants": list(prior.pollutant_names),
            "stations": list(prior.station_ids),
            "blocks": len(prior.blocks),
        }

    def tensors(self) -> dict[str, Tensor]:
        prior = self.prior
        records: dict[str, object] = {"pollutants": prior.pollutants, "sites": prior.sites}
        records |= {f"block{number}": block for number, block in enumerate(prior.blocks)}
        weights = {}
        if part := self.learned or self.paper:
            records["scaling"] = part.scaling
            weights = {f"{NETWORK}{key}": tensor.cpu().clone() for key, tensor in part.network.state_dict().items()}
        arrays = {f"{name}.{key}": array for name, record in records.items() for key, array in vars(record).items()}
        arrays |= {"xy_m": prior.xy_m, "correlation": prior.correlation}
        return weights | {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}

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
        if settings["preset"] == "prior":
            return cls(prior, device)

        def loaded(network: Network) -> Network:
            network.load_state_dict(
                {key.removeprefix(NETWORK): x for key, x in tensors.items() if key.startswith(NETWORK)}
            )
            return network.to(device).eval()

        stations, pollutants = prior.measured.shape
        scaling = record(Scaling, "scaling")
        if settings["preset"] == "paper":
            return cls(prior, device, paper=Paper(loaded(PaperNetwork(pollutants)), scaling, prior.pollutant_names))
        return cls(prior, device, Learned(loaded(Networks(stations, pollutants)), scaling))


def fit_prior(history: History, device: torch.device) -> FieldModel:
    """The Gaussian prior alone: quick, deterministic, and sound on any amount of data."""
    return FieldModel(fitting.fit(history, device), device)
