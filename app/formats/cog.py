"""Layers as a Cloud Optimized GeoTIFF."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rasterio import CRS, Affine, MemoryFile

from app.formats import cells, metadata
from app.formats.field import Field
from app.formats.quantities import QUANTITIES, Quantity
from app.geo.grid import Grid

MEDIA_TYPE = "image/tiff; application=geotiff; profile=cloud-optimized"


@dataclass(frozen=True, eq=False)
class Band:
    name: str
    quantity: Quantity
    values: NDArray[np.floating]  # [cells]


def from_field(field: Field) -> bytes:
    bands = [Band(name, QUANTITIES[name], values) for name, values in field.layers.items()]
    return write(field.grid, bands, metadata.as_text(metadata.of_field(field)))


def write(grid: Grid, bands: Sequence[Band], tags: Mapping[str, str]) -> bytes:
    """A pixel per cell, in the grid's own system, with NaN as nodata."""
    rows, columns = grid.mask.shape
    has_classes = any(band.quantity.statistic == "aqi" for band in bands)
    with MemoryFile() as file:
        with file.open(
            driver="COG",
            width=columns,
            height=rows,
            count=len(bands),
            dtype="float32",
            crs=CRS.from_epsg(grid.epsg),
            transform=Affine(*cells.geotransform(grid)),
            nodata=np.nan,
            compress="deflate",
            level=1,
            blocksize=min(256, 16 * math.ceil(max(rows, columns) / 16)),  # Compressing padding takes time too.
            overview_resampling="nearest" if has_classes else "average",
        ) as raster:
            raster.write(cells.to_raster(grid, np.stack([band.values for band in bands])))
            raster.descriptions = [band.name for band in bands]
            raster.units = [band.quantity.udunits for band in bands]
            raster.update_tags(**tags)
            for number, band in enumerate(bands, 1):
                raster.update_tags(number, long_name=band.quantity.title)
        return file.read()
