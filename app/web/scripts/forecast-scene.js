// The scene of one step of a corridor's forecast. See field-scene.js for what a scene is.

import { json } from "./api.js";
import { rfc3339 } from "./clock.js";
import { boundsOf, feature, nearest } from "./geometry.js";
import { layerName, titleOf } from "./layers.js";
import { colourOf, loadLegend } from "./legend.js";

let kept = { wanted: null, forecast: null };

export async function loadForecastScene(region, view, waiting) {
  const { clock } = region;
  const pathFor = (issued) => `${region.path}/corridors/${view.corridor}/forecasts/${issued}.geojson`;
  const path = pathFor(view.time ? rfc3339(Date.parse(view.time)) : "latest");
  const query = { threshold: view.threshold };
  const [{ features: all, ...about }, legend] = await Promise.all([
    loadForecast(path, query, region.revision, waiting),
    loadLegend(region, view, waiting),
  ]);

  const layer = layerName(view);
  const steps = [...Map.groupBy(all, ({ properties }) => properties.valid_start).values()];
  const spanOf = ({ properties }) => [properties.valid_start, properties.valid_end].map((time) => Date.parse(time));
  const current = Math.max(1, Math.min(parseInt(view.step) || 1, steps.length));
  const label = (step) => clock.interval(...spanOf(steps[step - 1][0]));
  const features = steps[current - 1].map(({ geometry, properties }) =>
    feature(geometry, { ...properties, colour: colourOf(properties[layer], legend) }),
  );
  const { valid_start: start, valid_end: end } = features[0].properties;
  const { issued } = about;

  return {
    title: `${titleOf(view)}, forecast along ${view.corridor}`,
    when: `${label(current)}, issued ${clock.format(Date.parse(issued), "moment")}`,
    layer,
    legend,
    features,
    about: { ...about, start, end },
    drawing: { shapes: features },
    bounds: boundsOf(features),
    kind: "node",
    featureAt: (position) => nearest(features, position),
    seriesOf: (node) =>
      all
        .filter(({ properties }) => properties.node === node.properties.node)
        .map((each, index) => {
          const [{ pm25_mean: mean, pm25_p05: low, pm25_p95: high }, [from, until]] = [each.properties, spanOf(each)];
          return { start: from, end: until, mean, low, high, step: index + 1 };
        }),
    steps: {
      first: 1,
      last: steps.length,
      current,
      page: steps.length,
      label,
      followsDragging: true,
      tick: (step) => clock.format(spanOf(steps[step - 1][0])[0], "timeOfDay"),
      choose: (step) => ({ step: String(step) }),
      calendar: {
        label: "Issued",
        input: {
          type: "datetime-local",
          ariaLabel: "Time of issue",
          min: "",
          max: "",
          value: clock.wallTime(Date.parse(issued)),
        },
        latest: { time: null },
        choose: (wallTime) => ({ time: rfc3339(clock.instantAt(wallTime)) }),
      },
    },
    files: [
      {
        label: "GeoJSON",
        hint: "A feature per node and step",
        path: pathFor(issued),
        query,
        name: `${region.name}-${view.corridor}-${issued.replaceAll(":", "")}.geojson`,
      },
    ],
    links: [
      {
        label: "This forecast (GeoJSON)",
        hint: "In QGIS: Layer, Add Layer, Add Vector Layer, Protocol: HTTP(S).",
        path,
        query,
      },
    ],
  };
}

/** One file holds all steps. */
async function loadForecast(path, query, revision, waiting) {
  const wanted = JSON.stringify([path, query, revision]);
  if (kept.wanted !== wanted || kept.forecast.stale) kept = { forecast: await json(path, query, waiting), wanted };
  return kept.forecast;
}
