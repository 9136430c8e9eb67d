// The European Air Quality Index: classes, their causes, and what they mean for somebody who goes outside.

import { element } from "./dom.js";
import { settings } from "./settings.js";

// After the European Environment Agency's health messages.
const ADVICE = [
  "Nobody need change their plans.",
  "Nobody need change their plans.",
  "Fine for most. With a lung or heart condition, go easier outdoors if you notice symptoms.",
  "Go easier outdoors if you cough or your eyes or throat hurt. With a lung or heart condition, think of doing less.",
  "Go easier outdoors if you cough or your eyes or throat hurt. With a lung or heart condition, do less.",
  "Everyone should exert themselves less outdoors. With a lung or heart condition, avoid exertion outside.",
];

const [NORMAL_P95, LOGISTIC_SCALE] = [1.645, 1.6];

/** The class, with a fraction for how far up in it the value lies: 3.5 is the middle of the fourth. */
export function severity(pollutant, value) {
  const edges = [0, ...settings.aqi_bounds[pollutant]];
  const at = Math.max(
    0,
    edges.findLastIndex((edge) => value > edge),
  );
  const top = edges[at + 1] ?? 2 * edges[at];
  return at + (value - edges[at]) / (top - edges[at]);
}

/** {value, label, colour, advice}, where the value is from 1 to 6. */
export function classAt(severe) {
  const at = Math.max(0, Math.min(Math.ceil(severe), ADVICE.length) - 1);
  return { ...settings.aqi_classes[at], advice: ADVICE[at] };
}

/** {pollutant, value, severity} of the one that is worst by the index, or undefined if none has a value. */
export function worstOf(pollutants, valueOf) {
  return pollutants
    .map((pollutant) => ({ pollutant, value: valueOf(pollutant) }))
    .filter(({ value }) => Number.isFinite(value))
    .map((each) => ({ ...each, severity: severity(each.pollutant, each.value) }))
    .sort((a, b) => b.severity - a.severity)[0];
}

/** The worst of the medians, or the next class if any pollutant more likely reaches that than none does. */
export function likelyWorstOf(pollutants, valueOf) {
  const worst = worstOf(pollutants, (pollutant) => valueOf(pollutant, "p50"));
  if (!worst) return worst;
  const at = classAt(worst.severity).value;
  // Log-normal by its median and 95th percentile, with the logistic curve for the normal one.
  const stays = (pollutant) => {
    const [p50, p95] = ["p50", "p95"].map((statistic) => Math.log1p(valueOf(pollutant, statistic)));
    const normal = (NORMAL_P95 * (Math.log1p(settings.aqi_bounds[pollutant][at - 1]) - p50)) / (p95 - p50);
    return Number.isNaN(normal) ? 1 : 1 / (1 + Math.exp(-LOGISTIC_SCALE * normal));
  };
  const allStay = pollutants.reduce((chance, pollutant) => chance * stays(pollutant), 1);
  return allStay < 0.5 ? { ...worst, severity: at + 0.5 - allStay } : worst;
}

/** The pollutant behind a feature's overall class. */
export const causeIn = (properties) => worstOf(Object.keys(settings.pollutants), (name) => properties[`${name}_p50`]);

export function boundsTable(pollutants) {
  const row = (head, ...cells) => element("tr", {}, element("th", {}, head), cells);
  const cell = (pollutant, at) => {
    const bounds = settings.aqi_bounds[pollutant];
    return element("td", {}, at < bounds.length ? String(bounds[at]) : "more");
  };
  return element(
    "table",
    { className: "bounds" },
    row("Up to, in µg/m³", ...pollutants.map((name) => element("th", {}, settings.pollutants[name]))),
    settings.aqi_classes.map(({ label }, at) => row(label, ...pollutants.map((name) => cell(name, at)))),
  );
}
