"""A region's field model, and how it is stored."""

from dataclasses import asdict, dataclass

import torch

from models.field.learned.corrections import Learned, Networks
from models.field.learned.covariates import Scaling
from models.field.paper.recipe import Paper, PaperNetwork
from models.field.prior.hyperprior import Hyperprior
from models.field.prior.parameters import Block, Pollutants, Prior, Sites
from models.stored import Stored

FORMAT = 2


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

    def stored(self) -> Stored:
        prior = self.prior
        settings = {"format": FORMAT, "preset": self.preset, "hyperprior": asdict(prior.hyperprior)}
        settings |= {"pollutants": prior.pollutant_names, "stations": prior.station_ids, "blocks": len(prior.blocks)}
        if learned := self.learned:
            settings |= {"gaps_only": learned.gaps_only, "joint_share": learned.joint_share}
            settings["generation"] = learned.network.generation
        stored = Stored(settings, {}).plus("", {"xy_m": prior.xy_m, "correlation": prior.correlation})
        stored = stored.plus("pollutants.", vars(prior.pollutants)).plus("sites.", vars(prior.sites))
        for number, block in enumerate(prior.blocks):
            stored = stored.plus(f"block{number}.", vars(block))
        if part := self.learned or self.paper:
            stored = stored.plus("scaling.", vars(part.scaling)).plus("network.", part.network.state_dict())
        return stored

    @classmethod
    def restore(cls, stored: Stored, device: torch.device) -> "FieldModel":
        stored.require_format(FORMAT)
        settings, arrays = stored.settings, stored.arrays()
        prior = Prior(
            Hyperprior.of(settings["hyperprior"]),
            tuple(settings["pollutants"]),
            tuple(settings["stations"]),
            arrays["xy_m"],
            stored.record(Pollutants, "pollutants."),
            stored.record(Sites, "sites."),
            tuple(stored.record(Block, f"block{number}.") for number in range(settings["blocks"])),
            arrays["correlation"],
        )
        if settings["preset"] == "prior":
            return cls(prior, device)
        scaling = stored.record(Scaling, "scaling.")
        if settings["preset"] == "paper":
            return cls(prior, device, paper=Paper(prior, stored.fill(PaperNetwork(prior), device).eval(), scaling))
        networks = stored.fill(
            Networks(len(prior.station_ids), len(prior.pollutant_names), settings["generation"]), device
        ).eval()
        learned = Learned(prior, networks, scaling, settings["joint_share"], gaps_only=settings["gaps_only"])
        return cls(prior, device, learned)
