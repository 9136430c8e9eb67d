// A region with everything that the page needs to offer choices about it.

import { json } from "./api.js";
import { Clock, HOUR_MS } from "./clock.js";
import { contains } from "./geometry.js";
import { settings } from "./settings.js";

export async function loadRegion(name, waiting) {
  const path = `v1/regions/${encodeURIComponent(name)}`;
  const [region, stations, layers, corridors] = await Promise.all(
    ["", "/stations", "/layers", "/corridors"].map((part) => json(path + part, {}, waiting)),
  );
  const means = region.means_start && [Date.parse(region.means_start), Date.parse(region.means_end) - HOUR_MS];
  const hours = region.latest_hour && [region.first_hour, region.latest_hour].map((hour) => Date.parse(hour));
  const hoursAhead = hours && stations.some((station) => station.hourly) ? settings.forecast_hours : 0;
  return {
    ...region,
    path,
    stations: stations.map((station) => described(station, region)),
    corridors: corridors.map((corridor) => corridor.name),
    corridorPollutants: new Map(corridors.map((corridor) => [corridor.name, corridor.pollutant])),
    layersVersion: JSON.stringify([region.name, layers]),
    hasDistricts: layers.some((layer) => layer.name === "districts"),
    hasReadings: Boolean(hours || means),
    clock: new Clock(region.timezone, ...(hours ?? means ?? [NaN, NaN]), means, hoursAhead),
  };
}

/** A station `decides` if what it measures can be quoted for the region. */
function described(station, region) {
  const position = [station.lon, station.lat];
  const isTube = !station.hourly && Boolean(region.means_start);
  const noun = station.method === "passive" ? "Tube" : isTube ? "Site" : "Station";
  return {
    ...station,
    position,
    name: station.name ?? `${noun} ${station.station_id}`,
    noun,
    isTube,
    decides: !station.low_cost && contains(region.boundary, position),
  };
}
