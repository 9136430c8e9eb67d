// How the map looks. It names no glyphs, so MapLibre draws its text with the browser's own fonts.

import { collection } from "./geometry.js";
import { settings } from "./settings.js";

const INK = "#1d2330";
const PLATES = { plain: { fill: "#fff", edge: INK }, suspect: { fill: "#fde68a", edge: "#b45309" } };
const GEOJSON_SOURCES = ["boundary", "roads", "shapes", "names", "stations", "chosen"];
const FONT = ["Arial", "Helvetica", "sans-serif"];
const BOLD_FONT = ["Arial Bold", ...FONT];
const HALO = { "text-color": INK, "text-halo-color": "#fff", "text-halo-width": 1.7 };

export const FIELD_OPACITY = settings.basemap_url ? 0.72 : 1;
/** The field's tiles go beneath this layer. */
export const ABOVE_FIELD = "areas";

const isShape = (type) => ["==", ["geometry-type"], type];
const byZoom = (...stops) => ["interpolate", ["linear"], ["zoom"], ...stops];
const byRoad = (large, main, small) => ["match", ["get", "class"], ["highway", "major"], large, "local", small, main];
const layer = (id, type, source, paint, more) => ({ id, type, source, paint, ...more });

export function mapStyle() {
  const sources = Object.fromEntries(GEOJSON_SOURCES.map((id) => [id, { type: "geojson", data: collection([]) }]));
  const ground = [layer("ground", "fill", "boundary", { "fill-color": "#fff", "fill-opacity": 0.6 })];
  if (settings.basemap_url) {
    sources.basemap = { type: "raster", tiles: [settings.basemap_url], tileSize: 256, maxzoom: 19 };
    ground[0] = layer("basemap", "raster", "basemap", { "raster-saturation": -1 });
  }
  return { version: 8, sources, layers: [...ground, ...cityLayers(), ...corridorLayers(), ...placeLayers()] };
}

/** The plates on which readings stand, as [id, image, options] for MapLibre. */
export function plateImages() {
  const [width, height, pixelRatio] = [60, 38, 2];
  return Object.entries(PLATES).map(([id, { fill, edge }]) => {
    const pen = new OffscreenCanvas(width, height).getContext("2d");
    Object.assign(pen, { fillStyle: fill, strokeStyle: edge, lineWidth: 3 });
    pen.roundRect(2, 2, width - 4, height - 4, height / 2);
    pen.fill();
    pen.stroke();
    return [id, pen.getImageData(0, 0, width, height), { pixelRatio }];
  });
}

function cityLayers() {
  const rounded = { layout: { "line-join": "round", "line-cap": "round" } };
  const roadWidth = (extra) =>
    byZoom(9, byRoad(0.8 + extra, 0.3 + extra, 0.1), 15, byRoad(4 + extra, 2.5 + extra, 1.2));
  return [
    layer(
      "areas",
      "fill",
      "shapes",
      { "fill-color": ["get", "colour"], "fill-opacity": FIELD_OPACITY },
      { filter: isShape("Polygon") },
    ),
    // Dark beneath light, so that roads show on both ends of a palette.
    layer(
      "road-edges",
      "line",
      "roads",
      { "line-color": INK, "line-opacity": byRoad(0.3, 0.22, 0.14), "line-width": roadWidth(1.2) },
      rounded,
    ),
    layer(
      "roads",
      "line",
      "roads",
      { "line-color": "#fff", "line-opacity": byRoad(0.75, 0.55, 0.25), "line-width": roadWidth(0) },
      rounded,
    ),
    layer(
      "area-edges",
      "line",
      "shapes",
      { "line-color": INK, "line-opacity": 0.6, "line-width": 1 },
      { filter: isShape("Polygon") },
    ),
    layer("boundary", "line", "boundary", { "line-color": INK, "line-opacity": 0.8, "line-width": 1.4 }, rounded),
  ];
}

function corridorLayers() {
  const lines = { filter: isShape("LineString"), layout: { "line-join": "round" } };
  return [
    layer("segment-edges", "line", "shapes", { "line-color": INK, "line-width": byZoom(10, 7, 15, 18) }, lines),
    layer(
      "segments",
      "line",
      "shapes",
      { "line-color": ["get", "colour"], "line-width": byZoom(10, 5, 15, 15) },
      lines,
    ),
    layer(
      "nodes",
      "circle",
      "shapes",
      {
        "circle-color": ["get", "colour"],
        "circle-radius": byZoom(10, 4, 12, 7, 15, 14),
        "circle-stroke-color": INK,
        "circle-stroke-width": 0.8,
      },
      { filter: isShape("Point") },
    ),
  ];
}

function placeLayers() {
  const bySuspicion = (part) => ["case", ["get", "suspect"], PLATES.suspect[part], PLATES.plain[part]];
  return [
    layer("stations", "circle", "stations", {
      "circle-color": bySuspicion("fill"),
      "circle-radius": 4.5,
      "circle-stroke-color": bySuspicion("edge"),
      "circle-stroke-width": 1.5,
    }),
    layer("names", "symbol", "names", HALO, {
      layout: { "text-field": ["get", "name"], "text-font": FONT, "text-size": 12, "text-max-width": 8 },
    }),
    layer("station-names", "symbol", "stations", HALO, {
      minzoom: 10,
      layout: {
        "text-field": ["get", "name"],
        "text-font": FONT,
        "text-size": 12,
        "text-variable-anchor": ["top", "bottom", "left", "right"],
        "text-radial-offset": 1.55,
      },
    }),
    // Where readings would overlap, the highest is shown and the others stay dots.
    layer(
      "readings",
      "symbol",
      "stations",
      { "text-color": INK },
      {
        filter: ["!=", ["get", "reading"], null],
        layout: {
          "icon-image": ["case", ["get", "suspect"], "suspect", "plain"],
          "icon-padding": 0,
          "symbol-sort-key": ["-", ["get", "reading"]],
          "text-field": ["to-string", ["round", ["get", "reading"]]],
          "text-font": BOLD_FONT,
          "text-size": 12,
          "text-padding": 0,
        },
      },
    ),
    ...[
      ["#fff", 5],
      ["#0b57d0", 2.5],
    ].map(([colour, width]) =>
      layer(`chosen-${width}`, "circle", "chosen", {
        "circle-opacity": 0,
        "circle-radius": ["-", ["get", "radius"], width / 2],
        "circle-stroke-color": colour,
        "circle-stroke-width": width,
      }),
    ),
  ];
}
