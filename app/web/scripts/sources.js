// Where a field is to be had: the tiles that the page draws, its files, and its addresses for a GIS.

import { url } from "./api.js";
import { DAY_MS, HOUR_MS, periodOf, rfc3339 } from "./clock.js";
import { isConcentration } from "./layers.js";

export const FINE_M = 10;
// A view of these last days is one of the present, to which the forecast and its warnings belong.
const PRESENT_MS = 3 * DAY_MS;

/** Kerbs are no layer of polygons, and have routes of their own. */
export const optionsOf = ({ threshold, areas }) => ({ threshold, areas: areas === "streets" ? null : areas });
export const forecastPath = (region, issued) => `${region.path}/forecasts/${issued}`;

/** The time of issue of the forecast that the view shows, or null if it shows what has been. */
export function issueOf({ clock }, { issued, time }) {
  return issued ?? (time && clock.isForeseen(time) ? rfc3339(clock.latest + HOUR_MS) : null);
}

/** The same, or else that of the latest forecast if the view is of the present. */
export function issueNear({ clock }, { corridor, issued, time }) {
  if (corridor || !clock.hoursAhead || !["hour", "day"].includes(periodOf(time))) return null;
  const isPresent = !time || clock.isForeseen(time) || Math.abs(clock.span(time)[0] - clock.latest) < PRESENT_MS;
  return issued ?? (isPresent ? rfc3339(clock.latest + HOUR_MS) : null);
}

/** By run, so that all tiles show the same result and the browser may keep them. */
export function tileTemplate(region, { about: { run, start }, layer, style }) {
  return url(`${region.path}/runs/${run}/tiles/${start}/${layer}/{z}/{x}/{y}.png`, style);
}

/** By time, since each is computed when it is asked for. */
export function fineTileTemplate(region, view, { path, time, layer, style }) {
  if (region.cell_size_m <= FINE_M) return null;
  const query = { ...optionsOf(view), ...style, resolution_m: FINE_M };
  return url(`${path}/tiles/${time}/${layer}/{z}/{x}/{y}.png`, query);
}

/** A file's name, which tells any two views apart. */
export function fileName(extension, ...parts) {
  return `${parts.filter(Boolean).join("-").replaceAll(":", "")}.${extension}`;
}

/** In each, the layer on screen comes first. `inView` is the bounds of the map if it shows 10 m. */
export function fieldFiles(region, view, { path, time, issued, layer, style, about: { run, start } }, inView) {
  const others = region.layers.filter((name) => view.layer === "aqi" || name.startsWith(`${view.pollutant}_`));
  const layers = [...new Set([layer, ...others])].join();
  const query = { ...optionsOf(view), layers };
  const nameOf = (extension, extra, when = time) =>
    fileName(extension, region.name, layer, view.threshold, when, issued && `issued-${issued}`, extra);
  const file = (label, hint, extension, own = {}) => ({
    label,
    hint,
    path: `${path}/fields/${time}.${extension}`,
    query,
    name: nameOf(extension, query.areas),
    ...own,
  });
  const ofRun = (extension) => ({ path: `${region.path}/runs/${run}/fields/${start}.${extension}`, query: { layers } });
  const shapes = {
    districts: ["A polygon per district", { path: `${path}/areas/districts/${time}.geojson`, query: optionsOf(view) }],
    streets: [
      "A line per stretch of road",
      { path: `${path}/streets/${time}.geojson`, name: nameOf("geojson", "streets") },
    ],
  }[view.areas] ?? ["A polygon per cell", ofRun("geojson")];
  const fine = inView && { resolution_m: FINE_M, bbox: inView.join() };
  const drawn = { ...query, layers: layer, ...style, ...fine };
  const pictured = (extension) =>
    view.areas === "streets"
      ? {
          hint: "The kerbs, with title, legend and scale",
          path: `${path}/streets/${time}.${extension}`,
          query: { threshold: view.threshold, layers: layer, ...style },
          name: nameOf(extension, "streets"),
        }
      : { query: drawn, hint: `${fine ? "What is in view" : "The cells"}, with title, legend and scale` };
  const files = [
    file("Picture (PNG)", "", "png", pictured("png")),
    file("Picture (PDF)", "", "pdf", pictured("pdf")),
    file("GeoJSON", shapes[0], "geojson", shapes[1]),
    file("GeoTIFF", "The cells; the first band is this layer", "tif", ofRun("tif")),
    file("NetCDF", "The cells, with the same layers", "nc"),
  ];
  if (fine) {
    const pixels = { query: { ...query, ...fine }, name: nameOf("tif", `${FINE_M}m`) };
    files.push(file(`${FINE_M} m map`, "The numbers of what is in view", "tif", pixels));
  }
  if (isConcentration(view) && !view.areas && ["hour", "day"].includes(periodOf(time))) {
    const day = region.clock.timeAt("day", Date.parse(start));
    const [first, end] = region.clock.span(day).map(rfc3339);
    const hours = { path: `${path}/fields.nc`, query: { start: first, end, layers }, name: nameOf("nc", "hours", day) };
    files.push(file("This day's hours", "A map for each, as NetCDF", "nc", hours));
  }
  if (!issued && periodOf(time) !== "hour") {
    const name = fileName("csv", region.name, "stations", view.threshold, time);
    const figures = { path: `${path}/statistics/${time}.csv`, query: { threshold: view.threshold }, name };
    files.push(file("Stations' figures", "What each measured, as CSV", "csv", figures));
  }
  return files;
}

/** They follow the latest hour if the view does. */
export function fieldLinks(region, view, { path, layer, style, ...scene }) {
  const [time, options] = [view.time ? scene.time : "latest", optionsOf(view)];
  return [
    {
      label: "All hours and layers (WMTS)",
      hint: "In QGIS: Layer, Add Layer, Add WMS/WMTS Layer, New. The Temporal Controller then moves through time.",
      path: `${region.path}/wmts/1.0.0/WMTSCapabilities.xml`,
    },
    {
      label: "This map as a picture (XYZ tiles)",
      hint: "In QGIS: Layer, Add Layer, Add XYZ Layer, New.",
      path: `${path}/tiles/${time}/${layer}/{z}/{x}/{y}.png`,
      query: { ...options, ...style },
    },
    {
      label: "This map's numbers (Cloud Optimized GeoTIFF)",
      hint: "In QGIS: Layer, Add Layer, Add Raster Layer, Protocol: HTTP(S).",
      path: `${path}/fields/${time}.tif`,
      query: { layers: layer, ...options },
    },
    ...(region.clock.hoursAhead
      ? [{ label: "Warnings (CAP in an Atom feed)", path: `${region.path}/warnings.atom` }]
      : []),
    { label: "The catalogue of all runs (STAC)", path: "stac" },
    { label: "Queries by point, area and route (OGC API EDR)", path: "edr" },
  ];
}
