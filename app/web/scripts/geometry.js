// Plane geometry on GeoJSON, in degrees.

export const collection = (features) => ({ type: "FeatureCollection", features });
export const feature = (geometry, properties = {}) => ({ type: "Feature", geometry, properties });
export const point = (coordinates, properties) => feature({ type: "Point", coordinates }, properties);

/** West, south, east and north. */
export function boundsOf(features) {
  const numbers = features.flatMap(({ geometry }) => geometry.coordinates.flat(Infinity));
  const extreme = (pick, axis) =>
    numbers.reduce((best, value, at) => (at % 2 === axis ? pick(best, value) : best), numbers[axis]);
  return [extreme(Math.min, 0), extreme(Math.min, 1), extreme(Math.max, 0), extreme(Math.max, 1)];
}

export function contains(geometry, [lon, lat]) {
  return crossings(geometry, lat).filter((crossing) => crossing > lon).length % 2 === 1;
}

/** A point well inside a polygon, however bent, or in the middle of a line. */
export function middleOf(shape) {
  const { type, coordinates } = shape.geometry;
  if (type === "Point") return coordinates;
  if (type === "LineString") return [0, 1].map((axis) => middleAlong(coordinates, axis));
  const [, south, , north] = boundsOf([shape]);
  const lat = (south + north) / 2;
  const edges = crossings(shape.geometry, lat).sort((a, b) => a - b);
  const spans = edges.flatMap((west, at) => (at % 2 ? [] : [[west, edges[at + 1]]]));
  const [west, east] =
    spans.sort((a, b) => b[1] - b[0] - (a[1] - a[0]))[0] ?? boundsOf([shape]).filter((_, at) => at % 2 === 0);
  return [(west + east) / 2, lat];
}

export function nearest(features, [lon, lat]) {
  const squeeze = Math.cos((lat * Math.PI) / 180);
  const distances = features.map(middleOf).map(([x, y]) => Math.hypot((x - lon) * squeeze, y - lat));
  return features[distances.indexOf(Math.min(...distances))];
}

function middleAlong(line, axis) {
  const half = (line.length - 1) / 2;
  return (line[Math.floor(half)][axis] + line[Math.ceil(half)][axis]) / 2;
}

/** The longitudes at which a polygon's rings cross a parallel. */
function crossings({ type, coordinates }, lat) {
  const found = [];
  for (const ring of type === "MultiPolygon" ? coordinates.flat() : coordinates) {
    for (let at = 1; at < ring.length; at++) {
      const [from, to] = [ring[at - 1], ring[at]];
      if (from[1] > lat !== to[1] > lat)
        found.push(from[0] + ((lat - from[1]) / (to[1] - from[1])) * (to[0] - from[0]));
    }
  }
  return found;
}
