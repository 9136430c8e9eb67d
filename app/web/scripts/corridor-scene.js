// The scene of one step of a corridor's forecast. See field-scene.js for what a scene is. This one also has its
// `steps`, its `worst` stretches over all of them, and the instant at which it `expires` if that is yet to come.

import { json } from "./api.js";
import { rfc3339 } from "./clock.js";
import { streetAt } from "./gazetteer.js";
import { boundsOf, feature, middleOf, nearest, point } from "./geometry.js";
import { layerName, titleOf } from "./layers.js";
import { colourOf, loadLegend } from "./legend.js";
import { ranked } from "./ranking.js";
import { fileName } from "./sources.js";

const WORST_STRETCHES = 5;
export const FOLLOWING = { time: null, step: null };

let kept = { wanted: null, forecast: null, until: 0 };

const spanOf = ({ properties }) => [properties.valid_start, properties.valid_end].map((time) => Date.parse(time));

export async function loadCorridorScene(region, view, waiting) {
  const { clock } = region;
  const folder = `${region.path}/corridors/${encodeURIComponent(view.corridor)}/forecasts`;
  const path = `${folder}/${view.time ? rfc3339(Date.parse(view.time)) : "latest"}.geojson`;
  const query = { threshold: view.threshold };
  const [{ features: all, ...about }, legend] = await Promise.all([
    loadForecast(path, query, region.revision, waiting),
    loadLegend(region, view, waiting),
  ]);

  const [layer, { issued }] = [layerName(view), about];
  const steps = [...Map.groupBy(all, ({ properties }) => properties.valid_start).values()];
  const spans = steps.map(([node]) => spanOf(node));
  const present = 1 + spans.findIndex(([start, end]) => start <= Date.now() && Date.now() < end);
  const current = Math.max(1, Math.min(parseInt(view.step) || (view.time ? 1 : present), steps.length));
  const label = (step) => clock.interval(...spans[step - 1]);
  const features = steps[current - 1].map(({ geometry, properties }) =>
    feature(geometry, { ...properties, colour: colourOf(properties[layer], legend) }),
  );
  const [start, end] = spans[current - 1];
  const file = (name, hint, extension) => ({
    label: name,
    hint,
    path: `${folder}/${issued}.${extension}`,
    query,
    name: fileName(extension, region.name, view.corridor, issued, view.threshold),
  });

  return {
    title: `${titleOf(view)}, forecast along ${view.corridor}`,
    when: `${label(current)}, issued ${clock.format(Date.parse(issued), "moment")}`,
    layer,
    style: { palette: view.palette, range: view.range },
    legend: { ...legend, isFitted: Boolean(view.range) },
    features,
    about: { ...about, start: rfc3339(start), end: rfc3339(end) },
    isForecast: true,
    asOf: view.time ? null : Date.parse(issued),
    expires: end > Date.now() ? end : null,
    fixed: { time: issued, step: String(current) },
    // A stop or junction lies on a stretch, so it is drawn as a disc over it.
    drawing: {
      shapes: features.map((each) =>
        each.properties.kind === "cluster" ? point(middleOf(each), each.properties) : each,
      ),
    },
    bounds: boundsOf(features),
    kind: "node",
    featureAt: (position) => nearest(features, position),
    worst: () => worstOf(ranked(all, view, { layer }), clock),
    seriesOf: (node) =>
      all
        .filter(({ properties }) => properties.node === node.properties.node)
        .map((each, index) => {
          const [mean, low, high] = ["mean", "p05", "p95"].map((name) => each.properties[`${view.pollutant}_${name}`]);
          const [from, until] = spanOf(each);
          return { start: from, end: until, mean, low, high, step: index + 1 };
        }),
    steps: {
      first: 1,
      last: steps.length,
      current,
      page: steps.length,
      label,
      followsDragging: true,
      tick: (step) => clock.format(spans[step - 1][0], "timeOfDay"),
      // A step's number means a time only together with its forecast.
      choose: (step) => (step === 1 && present === 1 ? FOLLOWING : { time: issued, step: String(step) }),
      calendar: {
        label: "Issued",
        input: {
          type: "datetime-local",
          ariaLabel: "Time of issue",
          min: "",
          max: "",
          value: clock.wallTime(Date.parse(issued)),
        },
        latest: FOLLOWING,
        choose: (wallTime) => ({ time: rfc3339(clock.instantAt(wallTime)) }),
      },
    },
    files: () => [
      file("CSV", "A row per node and step", "csv"),
      file("GeoJSON", "A feature per node and step", "geojson"),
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

/** Each node at its worst step. */
function worstOf(features, clock) {
  const byNode = [...Map.groupBy(features, ({ properties }) => properties.node).values()];
  return byNode.slice(0, WORST_STRETCHES).map(([worst]) => {
    const { node, kind } = worst.properties;
    const what = `${kind === "cluster" ? "Stop or junction" : "Stretch"} ${node}`;
    const street = streetAt(middleOf(worst))?.name;
    const at = `at ${clock.format(spanOf(worst)[0], "timeOfDay")}`;
    return { properties: worst.properties, name: street ?? what, when: street ? `${what}, ${at}` : at };
  });
}

/** One file holds all steps. The latest gives way to another when its first step is over. */
async function loadForecast(path, query, revision, waiting) {
  const wanted = JSON.stringify([path, query, revision]);
  if (kept.wanted !== wanted || kept.forecast.stale || Date.now() >= kept.until) {
    const forecast = await json(path, query, waiting);
    const [, end] = spanOf(forecast.features[0]);
    kept = { wanted, forecast, until: end > Date.now() ? end : Infinity };
  }
  return kept.forecast;
}
