"""What the network is shown. Everything is an anomaly or a spread on the prior's scale."""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.field.learned import graph
from models.field.posterior.at_places import MIDDLE_SCALE, Kriger, Located, PlacePosterior
from models.field.posterior.at_stations import StationPosterior

# The network reads this many hours on each side of a window.
MARGIN_H = 12
STATION_CONTEXT, STATION_NUDGES = 14, 10
VALUE = 5  # in a station's context
PLACE_CONTEXT, PLACE_NUDGES = 10, 1
GAP_SHARE = 7  # in a place's context
# Brings differences between anomalies, which are about 0.2, to the size that a network expects.
GAIN = 4.0


@dataclass(frozen=True)
class Inputs:
    context: Tensor  # [..., features]
    nudges: Tensor  # [..., candidates]: ways in which the prior's mean may be wrong

    def joined(self) -> Tensor:
        return torch.cat([self.context, torch.asinh(GAIN * self.nudges)], -1)


def of_stations(smoothed: StationPosterior, background: Tensor) -> Inputs:
    """[B, T, S, P, ...] from the background [B, T, S, P] relative to the city's level, NaN where never measured."""
    seen, measured = smoothed.reading.isfinite(), background.isfinite()
    smooth = smoothed.components.sum(0)
    best = torch.where(seen, smoothed.reading, smooth)
    surprise = (smoothed.reading - smoothed.expected).nan_to_num()
    spread = smoothed.expected_variance.sqrt()
    standard = surprise / (smoothed.expected_variance + smoothed.sensor_variance).sqrt()

    def over_stations(x: Tensor, weight: Tensor) -> Tensor:
        return ((x * weight).sum(2, keepdim=True) / weight.sum(2, keepdim=True).clamp(min=1)).expand_as(x)

    city = over_stations(best, measured)
    (since, earlier), (until, later) = _previous(seen), (x.flip(1) for x in _previous(seen.flip(1)))
    later = seen.shape[1] - 1 - later
    value, own = best + background.nan_to_num(), best - city
    blend = until / (since + until)
    hour_before, hour_after = torch.cat([value[:, :1], value[:, :-1]], 1), torch.cat([value[:, 1:], value[:, -1:]], 1)

    def bridged(series: Tensor) -> Tensor:
        return torch.lerp(series.gather(1, later), series.gather(1, earlier), blend) - series

    context = [
        seen.float(),
        torch.asinh(standard),
        torch.asinh(standard.abs()),
        torch.asinh(GAIN * surprise),
        spread.log() + 2,
        value,
        background.nan_to_num() * 2,
        *(torch.asinh(GAIN * (x - over_stations(x, measured))) for x in smoothed.components[1:]),
        torch.asinh(GAIN * smoothed.components[0]),
        torch.asinh(GAIN * (value - hour_before)),
        over_stations(standard.abs().clamp(max=5), seen),
        1 / since,
        1 / until,
    ]
    nudges = [
        spread,
        own,
        bridged(value),
        bridged(own),
        surprise.gather(1, earlier) / since,
        surprise.gather(1, later) / until,
        hour_before - value,
        hour_after - value,
        smoothed.excess,
        smoothed.excess.gather(1, earlier) / since + smoothed.excess.gather(1, later) / until,
    ]
    return Inputs(*(torch.where(measured[..., None], torch.stack(x, -1), 0) for x in (context, nudges)))


def _previous(seen: Tensor) -> tuple[Tensor, Tensor]:
    """The hours since the last earlier reading, and its hour. Without one: a long time, and the hour itself."""
    hour = torch.arange(seen.shape[1], device=seen.device)[:, None, None].expand_as(seen)
    last = torch.where(seen, hour, -1).cummax(1).values
    last = torch.cat([torch.full_like(last[:, :1], -1), last[:, :-1]], 1)
    return torch.where(last < 0, 100.0, hour - last), torch.where(last < 0, hour, last)


def place_edges(kriger: Kriger, located: Located, allowed: Tensor | float = 1.0) -> Tensor:
    """[3, N, S]: the dual-view weights from the stations to places, and those times the east and north."""
    ends, descriptors = (located.level.support, kriger.described), kriger.prior.hyperprior.descriptors
    to, source = (torch.stack([end.features[each.name] for each in descriptors], 1).float() for end in ends)
    to_m, from_m = ((end.xy_m - ends[1].xy_m[0]).float() for end in ends)
    reach_m = graph.reach_m(kriger.prior.xy_m[kriger.stations.cpu().numpy()])
    weight = allowed * graph.affinity(to_m, to, from_m, source, reach_m)
    if weight.shape[1] > graph.TOP_K:
        # Taking off the first weight that is dropped makes a map continuous where the top k change.
        weight = (weight - 0.999 * weight.topk(graph.TOP_K + 1).values[:, -1:]).clamp(min=0)
    weight = weight / (weight.sum(1, keepdim=True) + graph.EPSILON)
    towards = graph.directions(from_m - to_m[:, None], reach_m).permute(2, 0, 1)
    return torch.cat([weight[None], weight * towards])


def of_places(
    kriger: Kriger, located: Located, edges: Tensor, kriged: PlacePosterior, smoothed: StationPosterior, wind: Tensor
) -> Inputs:
    """[B, T, N, ...]. The context holds nothing that tells one place from another but its neighbours' anomalies."""
    parts = smoothed.components[..., kriger.stations, kriger.pollutant]
    stations, anomaly = parts.sum(0), kriged.components.sum(0)
    east, north = (stations @ weights.T - anomaly * weights.sum(1) for weights in edges[1:])

    def spread(x: Tensor) -> Tensor:
        return ((x**2 @ edges[0].T - (x @ edges[0].T) ** 2).clamp(min=0) + 1e-3).sqrt()

    leaned_on = located.parts[MIDDLE_SCALE].weights.abs().float().T
    apart = stations**2 @ leaned_on - 2 * anomaly * (stations @ leaned_on) + anomaly**2 * leaned_on.sum(0)
    surprise = torch.where(
        smoothed.reading.isnan(), smoothed.expected_variance, (smoothed.reading - smoothed.expected) ** 2
    )
    context = [
        anomaly.clamp(-2, 2),
        torch.asinh(GAIN * kriged.components[0]),
        kriged.components[2].clamp(-2, 2),
        spread(stations).log() + 2,
        spread(parts[0]).log() + 3,
        spread(parts[1]).log() + 3,
        (kriged.local_variance / located.unexplained).log(),
        torch.log1p(kriged.gap_variance / located.unexplained),
        (apart.clamp(min=0) + 1e-3).log() / 2 + 2,
        (surprise[..., kriger.stations, kriger.pollutant] @ leaned_on + 1e-3).log() / 2 + 2,
    ]
    # Only a `PlaceHead` nudges the mean.
    from_upwind = wind[..., :1] * east + wind[..., 1:] * north
    return Inputs(torch.stack(context, -1), from_upwind[..., None])
