"""One region: what goes into it, and what it answers beyond maps."""

import os
import warnings
from pathlib import Path
from typing import Any

import geopandas
import pandas as pd

from airgrid import receiving, sending
from airgrid.errors import AirgridWarning
from airgrid.maps import Maps
from airgrid.sending import Table, When, when


class Region(Maps):
    def info(self) -> dict[str, Any]:
        """Its settings, its first and latest hour, and its live model."""
        return self.connection.request("GET", self.path).json()

    def delete(self) -> None:
        """With all its data."""
        self.connection.request("DELETE", self.path)

    def upload(self, data: Table, kind: str | None = None, **options: Any) -> dict[str, Any]:
        """Stores a frame or a file of stations, readings, weather, traffic or traces, and returns the report.

        Without `kind`, the columns tell. It takes the options of `airgrid import`, such as `timezone` and `column`.
        Rejected rows are warned of, and raise `Refused` if no row could be used.
        """
        named = {"filename": Path(data).name} if isinstance(data, str | os.PathLike) else {}
        with sending.table(data) as file:
            report = self.connection.send(
                "POST", self._route(kind or "files"), file, sending.parameters(named | options)
            )
        if report["rejected"]:
            first = "row {row}: {reason}".format(**report["reasons"][0])
            warnings.warn(f"Rejected rows: {report['rejected']:,}. The first is {first}", AirgridWarning, stacklevel=2)
        return report

    def upload_layer(self, name: str, data: Table, **options: Any) -> dict[str, Any]:
        """Stores roads, districts or any other layer, from a GeoPandas frame or a file."""
        with sending.layer(data) as file:
            return self.connection.send("PUT", self._route("layers", name), file, sending.parameters(options))

    def stations(self) -> geopandas.GeoDataFrame:
        listed = self._ask("stations").json()
        return receiving.located(
            [s | {"geometry": {"type": "Point", "coordinates": [s["lon"], s["lat"]]}} for s in listed]
        )

    def readings(self, start: When | None = None, end: When | None = None, station: str | None = None) -> pd.DataFrame:
        """`station_id, time, pollutant, value`, as stored."""
        return receiving.table(self._ask("readings.csv", start=start, end=end, station=station))

    def statistics(self, time: When, **options: Any) -> pd.DataFrame:
        """Each station's mean, capture, and hours and days over the limits. It takes `threshold`."""
        return receiving.table(self._ask("statistics", f"{when(time)}.csv", **options))

    def forecast(self, issued: When = "latest") -> Maps:
        """The 72 hours from `issued` on, with the same calls as the region's past."""
        return Maps(self.connection, self._route("forecasts", when(issued)))

    def warnings(self, **options: Any) -> geopandas.GeoDataFrame:
        """Where and when a threshold will probably be passed. It takes `threshold`, `probability` and `issued`."""
        document = self._ask("warnings.json", **options).json()
        found = receiving.located(document.pop("warnings"))
        found.attrs = document
        if unwatched := document["without_forecast"]:
            warnings.warn(f"There is no forecast, and so no warning, of {', '.join(unwatched)}.", AirgridWarning, 2)
        return found

    def corridor_forecast(self, corridor: str, issued: When = "latest", **options: Any) -> geopandas.GeoDataFrame:
        """It takes `threshold` and `lead`."""
        return receiving.features(self._ask("corridors", corridor, "forecasts", f"{when(issued)}.geojson", **options))

    def assessment(self, year: int, **options: Any) -> dict[str, Any]:
        """With `verdicts`, `stations` and its other tables as frames. It takes `threshold`."""
        document = self._ask("assessments", f"{year}.json", **options).json()

        def is_table(name: str, value: Any) -> bool:
            return isinstance(value, list) and (
                isinstance(value[0], dict) if value else name in ("verdicts", "stations")
            )

        return {name: pd.json_normalize(value) if is_table(name, value) else value for name, value in document.items()}

    def siting(
        self, pollutant: str | None = None, among: Table | None = None, **options: Any
    ) -> geopandas.GeoDataFrame:
        """Where to measure next, best first. `among` lists the allowed places as for `points`. It takes `count`."""
        return receiving.features(self._ask("siting.geojson", body=among, pollutant=pollutant, **options))

    def train(self, **options: Any) -> dict[str, Any]:
        """Trains a model, which goes live only if it is better; the result's `verdict` says. It takes `until`."""
        return self._job("models", "Training", options)

    def evaluate(self, **options: Any) -> dict[str, Any]:
        """Scores the model on the region's own data, beside simpler methods. It takes `start` and `effort`."""
        run = self._job("evaluations", "Evaluating", options)["run"]
        return self._ask("evaluations", f"{run}.json").json()

    def download(self, route: str, file: str | os.PathLike[str], **options: Any) -> Path:
        """Saves the answer of any route under the region, such as `assessments/2024.xlsx`."""
        (path := Path(file).expanduser()).write_bytes(self._ask(*route.strip("/").split("/"), **options).content)
        return path

    def _job(self, resource: str, description: str, options: dict[str, Any]) -> dict[str, Any]:
        accepted = self.connection.request("POST", self._route(resource), json=sending.parameters(options))
        return self.connection.follow(accepted.json(), description)
