"""A period's fields, or posterior samples, as NetCDF that follows the CF conventions."""

import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pyproj
from numpy.typing import NDArray
from scipy.io import netcdf_file

from app import coverage, limits
from app.coverage import Basis, HourlyMarks
from app.errors import TooLarge
from app.formats import cells, metadata
from app.formats.field import Field
from app.formats.quantities import POLLUTANTS, QUANTITIES
from app.geo.grid import Grid
from app.time.clock import EPOCH, HOUR

MEDIA_TYPE = "application/x-netcdf"
STANDARD_NAMES = {
    "pm10": "mass_concentration_of_pm10_ambient_aerosol_particles_in_air",
    "pm25": "mass_concentration_of_pm2p5_ambient_aerosol_particles_in_air",
    "no2": "mass_concentration_of_nitrogen_dioxide_in_air",
    "o3": "mass_concentration_of_ozone_in_air",
}


def check_size(grid: Grid, maps: int) -> None:
    """A map is one layer or sample for one hour. It fills the grid's whole rectangle."""
    if maps * grid.mask.size > limits.RESULT_VALUES:
        raise TooLarge(
            f"The file would hold {maps * grid.mask.size:,} values and the limit is {limits.RESULT_VALUES:,}: "
            "ask for a shorter period or fewer layers."
        )


def from_field(field: Field) -> bytes:
    """A variable (time, y, x) per layer, for one hour or period, with its thresholds among the attributes."""
    file = _File(field.grid, [(field.start, field.end)], metadata.of_field(field))
    file.add_layers([field], field.layers)
    return file.finish()


def from_fields(fields: Sequence[Field], layers: Sequence[str], hours: int) -> bytes:
    """A variable (time, y, x) per layer, for some or all of a period's `hours`."""
    provenances = [field.provenance for field in fields]
    file = _File(
        fields[0].grid, [(field.start, field.end) for field in fields], metadata.of_several(provenances, hours)
    )
    file.add_layers(fields, layers)
    for name in ("readings", "stations"):
        counts = np.array([getattr(provenance, name) for provenance in provenances], np.int32)
        file.add(name, ("time",), counts, {"long_name": f"{name} in the hour", "units": "1"})
    file.add_marks(coverage.stacked(provenance.coverage for provenance in provenances))
    return file.finish()


def from_samples(
    grid: Grid,
    starts: Sequence[datetime],
    samples: Mapping[str, NDArray[np.floating]],
    about: dict[str, Any],
    marks: Sequence[HourlyMarks],
) -> bytes:
    """A variable (realization, time, y, x) per pollutant, from [samples, hours, cells]."""
    file = _File(grid, [(start, start + HOUR) for start in starts], about)
    count = len(next(iter(samples.values())))
    file.add_axis("realization", np.arange(count, dtype=np.int32), {"standard_name": "realization", "units": "1"})
    for pollutant, values in samples.items():
        attributes = {
            "long_name": f"{POLLUTANTS[pollutant]} posterior sample",
            "standard_name": STANDARD_NAMES[pollutant],
            "units": "ug m-3",
        }
        file.add_maps(pollutant, ("realization", "time"), values, attributes)
    file.add_marks(marks)
    return file.finish()


class _File:
    """The classic format with 64-bit offsets, which every NetCDF reader opens, with the axes and the projection."""

    def __init__(self, grid: Grid, periods: Sequence[tuple[datetime, datetime]], about: dict[str, Any]) -> None:
        self.grid = grid
        self.content = io.BytesIO()
        self.file = netcdf_file(self.content, "w", version=2)
        title = metadata.title(about["region"], about["simulated"])
        _describe(self.file, {"Conventions": "CF-1.8", "title": title, "source": "airgrid"} | metadata.as_text(about))
        self._add_time(periods)
        self._add_space()

    def add(self, name: str, dimensions: tuple[str, ...], values: np.ndarray, attributes: Mapping[str, Any]) -> None:
        variable = self.file.createVariable(name, values.dtype, dimensions)
        variable[...] = values
        _describe(variable, attributes)

    def add_axis(self, name: str, values: np.ndarray, attributes: Mapping[str, Any]) -> None:
        self.file.createDimension(name, len(values))
        self.add(name, (name,), values, attributes)

    def add_maps(self, name: str, leading: tuple[str, ...], values: np.ndarray, attributes: dict[str, str]) -> None:
        placed = {"_FillValue": np.float32("nan"), "grid_mapping": "crs", "coordinates": "lat lon"}
        rasters = cells.to_raster(self.grid, values)
        self.add(name, (*leading, "y", "x"), rasters, {"cell_methods": "time: mean area: mean", **attributes, **placed})

    def add_layers(self, fields: Sequence[Field], layers: Iterable[str]) -> None:
        for name in layers:
            quantity = QUANTITIES[name]
            attributes = {"long_name": quantity.title, "units": quantity.udunits}
            if quantity.statistic == "mean":
                attributes["standard_name"] = STANDARD_NAMES[str(quantity.pollutant)]
            self.add_maps(name, ("time",), np.stack([field.layers[name] for field in fields]), attributes)

    def add_marks(self, pollutants: Sequence[HourlyMarks]) -> None:
        flags = {"flag_values": np.array(list(Basis), np.int8), "flag_meanings": " ".join(b.name for b in Basis)}
        for each in pollutants:
            label = POLLUTANTS[each.pollutant]
            distance = {"long_name": f"hours to the nearest reading of {label}", "_FillValue": np.nan}
            for name, values, attributes in (
                ("basis", each.basis, {"long_name": f"whether {label} was measured in the hour", **flags}),
                ("nearest_reading_h", each.nearest_reading_h, distance | {"units": "h"}),
                ("stations", each.stations, {"long_name": f"stations that measured {label}", "units": "1"}),
            ):
                self.add(f"{each.pollutant}_{name}", ("time",), values, attributes)

    def finish(self) -> bytes:
        self.file.flush()
        content = self.content.getvalue()
        self.content.close()  # Or else closing the NetCDF file would write everything once more.
        return content

    def _add_time(self, periods: Sequence[tuple[datetime, datetime]]) -> None:
        seconds = np.array([[(edge - EPOCH).total_seconds() for edge in period] for period in periods])
        units = {"units": "seconds since 1970-01-01 00:00:00", "calendar": "standard"}
        self.add_axis("time", seconds[:, 0], {"standard_name": "time", "axis": "T", "bounds": "time_bounds", **units})
        self.file.createDimension("edge", 2)
        self.add("time_bounds", ("time", "edge"), seconds, {})

    def _add_space(self) -> None:
        grid = self.grid
        x_m, y_m = grid.axes_m
        for name, values in (("y", y_m), ("x", x_m)):
            attributes = {"standard_name": f"projection_{name}_coordinate", "units": "m", "axis": name.upper()}
            self.add_axis(name, values, attributes)
        lon_lat = grid.to_lon_lat(np.stack(np.meshgrid(x_m, y_m), axis=-1))
        self.add("lon", ("y", "x"), lon_lat[..., 0], {"standard_name": "longitude", "units": "degrees_east"})
        self.add("lat", ("y", "x"), lon_lat[..., 1], {"standard_name": "latitude", "units": "degrees_north"})
        self.add("crs", (), np.array(0, np.int32), pyproj.CRS(grid.epsg).to_cf())


def _describe(target: object, attributes: Mapping[str, Any]) -> None:
    for name, value in attributes.items():
        # SciPy would write text as ASCII, and a Python float in single precision.
        setattr(target, name, value.encode() if isinstance(value, str) else np.asarray(value))
