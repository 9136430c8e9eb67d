"""A corridor's forecast or survey as GeoJSON, CSV, a COG and vector tiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from app.corridor.nodes import NodeKind, Nodes
from app.corridor.steps import instant
from app.formats import cells, cog, geojson, metadata, sheet, vector_tiles
from app.formats.mercator import Tile
from app.formats.quantities import QUANTITIES
from app.geo.grid import Grid
from app.geo.layers.stored import Geometries
from app.time.clock import rfc3339

NODES_LAYER = "nodes"
PIXELS = 1_000_000
FINEST_PIXEL_M = 20
Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class StoredForecast:
    """A stored forecast."""

    parts: Mapping[str, Arrays]
    edges_s: Sequence[int]

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes.from_arrays(self.parts["nodes"])

    @property
    def pollutant(self) -> str:
        """The corridor's may have been changed since."""
        return next(iter(self.parts["layers"])).partition("_")[0]

    @cached_property
    def tiled(self) -> vector_tiles.Tiler:
        return vector_tiles.Tiler(self.nodes.shapes)

    def table(self, threshold: float, lead: int | None) -> pl.DataFrame:
        """A row for each step and node, or for those of one lead."""
        of_nodes = self.parts["nodes"]
        layers = {name: self.parts["layers"][name] for name in QUANTITIES if name in self.parts["layers"]}
        layers[f"{self.pollutant}_exceedance"] = self._exceedance(threshold)
        age_h = ((self.edges_s[0] - of_nodes["last_fix_s"]) / 3600).round(3)
        common = _identity(self.nodes).with_columns(regime=of_nodes["regime"], last_measured_age_h=age_h)
        return pl.concat(
            common.with_columns(
                lead=step + 1,
                valid_start=pl.lit(rfc3339(instant(self.edges_s[step]))),
                valid_end=pl.lit(rfc3339(instant(self.edges_s[step + 1]))),
                **{name: cells.rounded(values[step]) for name, values in layers.items()},
            )
            for step in ([lead - 1] if lead else range(len(self.edges_s) - 1))
        )

    def _exceedance(self, threshold: float) -> NDArray[np.float64]:
        """log(value + shift) is location + scale × an error, whose `shape` is a list of equally likely values."""
        location, scale, shape, shift = (
            self.parts["distribution"][name] for name in ("location", "scale", "shape", "shift")
        )
        above = 1 - (np.arange(len(shape)) + 0.5) / len(shape)
        return np.interp((np.log(threshold + shift) - location) / scale, shape, above, left=1, right=0)


def survey_table(nodes: Nodes, columns: Arrays) -> pl.DataFrame:
    return _identity(nodes).with_columns(**columns).with_columns(pl.col("^.*_(mean|excess|excess_error)$").round(3))


def to_geojson(table: pl.DataFrame, shapes: Geometries, members: Mapping[str, Any]) -> bytes:
    """`shapes` has one for each node, which may have several rows."""
    texts = shapely.to_geojson(shapes).tolist()
    return geojson.collection(((texts[row["node"]], row) for row in table.to_dicts()), **members)


def to_csv(table: pl.DataFrame, members: Mapping[str, Any]) -> bytes:
    """The labels that a row must not be read without are repeated on each."""
    labels = {name: pl.lit(members[name]) for name in ("issued", "threshold", "model", "in_sample", "simulated")}
    return sheet.to_csv(table.with_columns(**labels))


def to_tile(forecast: StoredForecast, table: pl.DataFrame, tile: Tile) -> bytes:
    """Of one lead."""
    columns = {column.name: np.array(column.to_list()) for column in table.drop("lon", "lat")}
    return forecast.tiled.layer(NODES_LAYER, columns, tile)


def to_cog(nodes: Nodes, table: pl.DataFrame, members: Mapping[str, Any]) -> bytes:
    """Of one lead. Each pixel near the corridor has its nearest node's values, and all others none."""
    west, south, east, north = shapely.total_bounds(nodes.shapes_m)
    reach_m = nodes.reach_m
    if not nodes.are_lines and len(nodes) > 1:
        spacing_m = np.median(KDTree(nodes.centres_m).query(nodes.centres_m, k=[2])[0])
        reach_m = max(reach_m, 0.75 * float(spacing_m))
    extent_m = np.array([east - west, north - south]) + 2 * reach_m
    pixel_m = float(np.ceil(max(FINEST_PIXEL_M, reach_m / 8, np.sqrt(extent_m.prod() / PIXELS))))
    columns, rows = np.ceil(extent_m / pixel_m).astype(int)
    box = Grid(nodes.epsg, pixel_m, west - reach_m, north + reach_m, np.ones((rows, columns), bool))
    node = nodes.at(box.centres_m, max(reach_m, pixel_m))
    near = replace(box, mask=(node >= 0).reshape(rows, columns))
    bands = {name: table[name].to_numpy()[node[node >= 0]] for name in table.columns if name in QUANTITIES}
    period = {name: table[name][0] for name in ("valid_start", "valid_end")}
    return cog.write(near, bands, metadata.as_text({**members, **period}))


def _identity(nodes: Nodes) -> pl.DataFrame:
    lon, lat = shapely.get_coordinates(nodes.centres).T
    kinds = [NodeKind(kind).name.lower() for kind in nodes.kinds]
    return pl.DataFrame({"node": np.arange(len(nodes)), "kind": kinds, "lon": lon, "lat": lat})
