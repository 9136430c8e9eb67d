// A region with everything that the page needs to offer choices about it.

import { json } from "./api.js";
import { Clock } from "./clock.js";

export async function loadRegion(name, waiting) {
  const path = `v1/regions/${encodeURIComponent(name)}`;
  const [region, stations, layers, corridors] = await Promise.all(
    ["", "/stations", "/layers", "/corridors"].map((part) => json(path + part, {}, waiting)),
  );
  const [first, latest] = [region.first_hour, region.latest_hour].map((hour) => Date.parse(hour));
  return {
    ...region,
    path,
    stations,
    corridors: corridors.map((corridor) => corridor.name),
    hasDistricts: layers.some((layer) => layer.name === "districts"),
    hasReadings: region.latest_hour !== null,
    clock: new Clock(region.timezone, first, latest),
  };
}
