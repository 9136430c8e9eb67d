// The view: everything that the user has chosen, as strings or null.

import { isTime, periodOf, rfc3339 } from "./clock.js";
import { LAYERS, isConcentration, isIndex, limitsFor, thresholdPeriod, usesThreshold } from "./layers.js";
import { settings } from "./settings.js";

const FORECAST_LAYERS = ["mean", "p05", "p50", "p95", "exceedance", "std"];
const FIRST_OWN_THRESHOLD = "50";
const CHECKED = "pollutant layer time issued threshold areas station point assessment sites".split(" ");
export const NO_PLACE = { point: null, station: null, node: null };

/** So many numbers separated by commas, or null. */
export function numbersIn(text, count) {
  const numbers = text?.split(",").map(parseFloat);
  return numbers?.length === count && numbers.every(Number.isFinite) ? numbers : null;
}

export function layersOffered(view) {
  return view.corridor ? FORECAST_LAYERS : Object.keys(LAYERS);
}

/** The nearest view to the one wanted that the region can show. */
export function possible(wanted, region) {
  const among = (value, offered, otherwise = null) => (offered.includes(value) ? value : otherwise);
  const view = { ...wanted, region: region.name };
  // A corridor that does not exist stays, to be refused: any other map in its place would be of something else.
  view.corridor ??= region.hasReadings ? null : (region.corridors[0] ?? null);
  const isField = region.hasReadings && !view.corridor;
  const pollutants = view.corridor ? [region.corridorPollutants.get(view.corridor) ?? region.pollutants[0]] : region.pollutants;
  view.pollutant = among(view.pollutant, pollutants, pollutants[0]);
  view.layer = among(view.layer, layersOffered(view), "mean");
  view.time = isTime(view.time) && (region.hasReadings || view.corridor) ? view.time : null;
  if (!view.corridor && !region.latest_hour) view.time ??= region.mean_periods.findLast(isTime) ?? null;
  view.palette = among(view.palette, settings.palettes);
  const [low, high] = numbersIn(view.range, 2) ?? [];
  view.range = low < high && !isIndex(view) ? view.range : null;
  view.point = isPoint(numbersIn(view.point, 2)) ? view.point : null;
  view.station = among(view.station, view.corridor ? [] : region.stations.map((station) => station.station_id));
  view.areas = among(view.areas, view.corridor ? [] : ["streets", ...(region.hasDistricts ? ["districts"] : [])]);
  if (!view.corridor) view.step = view.node = null;

  const { periods } = LAYERS[view.layer];
  if (view.corridor && periodOf(view.time) !== "hour") view.time = null;
  if (!periods.includes(periodOf(view.time))) view.time = timeFor(periods[0], view, region);
  view.threshold = usesThreshold(view) ? thresholdFor(view) : null;
  const issued = isField && view.time && isTime(view.issued) ? Date.parse(view.issued) : NaN;
  view.issued = issued && region.clock.isForeseen(view.time, issued) ? rfc3339(issued) : null;
  view.assessment = among(
    view.assessment,
    isField && periodOf(view.time) === "year" ? Object.keys(settings.thresholds) : [],
  );
  view.sites = isField && /^[1-9]\d?$/.test(view.sites) ? view.sites : null;
  return view;
}

/** In words, what a link asked for and the view does not show. */
export function unmet(wanted, view) {
  const isUnmet = (name) =>
    wanted[name] && (["threshold", "issued"].includes(name) ? unmetOption(name) : view[name] !== wanted[name]);
  const unmetOption = (name) =>
    name === "issued" ? !view.issued : view.threshold && view.threshold !== wanted.threshold;
  const lacking = CHECKED.filter(isUnmet).map((name) => `${name} “${wanted[name].slice(0, 40)}”`);
  if (!lacking.length) return "";
  return `The link's ${new Intl.ListFormat("en-GB").format(lacking)} cannot be shown here. This is the nearest view that can.`;
}

/** The change that picks a time. The latest hour is no fixed time, so that the page goes on following new ones. */
export function withTime(time, view, { clock }) {
  const isLatest = periodOf(time) === "hour" && Date.parse(time) === clock.latest && !view.issued;
  return { time: isLatest ? null : time };
}

/** The change that picks a layer. It moves to days if the pollutant has no limit for the period shown. */
export function withLayer(layer, view, region) {
  const range = isConcentration({ layer }) && isConcentration(view) ? view.range : null;
  const unlimited = !view.corridor && layer === "exceedance" && !limitsFor(view.pollutant, periodOf(view.time)).length;
  if (unlimited && periodOf(view.time) === "month" && !usesThreshold(view)) return { layer: "days_over", range };
  return { layer, range, time: unlimited ? timeFor("day", view, region) : view.time };
}

export function withPollutant(pollutant, view, region) {
  const layer = view.layer === "aqi" ? "pollutant_aqi" : view.layer;
  return {
    ...withLayer(layer, { ...view, pollutant }, region),
    pollutant,
    threshold: namedThreshold(view),
    range: null,
  };
}

/** The change that picks a period. It moves to the nearest layer that has a meaning for it. */
export function withPeriod(period, view, region) {
  const moved = { time: timeFor(period, view, region), threshold: namedThreshold(view) };
  if (usesThreshold(view) && period === "month") return { ...moved, layer: "days_over", range: null };
  if (LAYERS[view.layer].periods.includes(period)) return moved;
  return { ...moved, layer: usesThreshold(view) ? "exceedance" : "mean", range: null };
}

/** A number of the user's own does not carry over to another pollutant or period. */
function namedThreshold({ threshold }) {
  return threshold in settings.thresholds ? threshold : null;
}

function timeFor(period, view, { clock, hasReadings }) {
  if (!hasReadings) return null;
  const [start, end] = view.time ? clock.span(view.time) : [clock.latest, clock.latest];
  const around = clock.timeAt(period, (start + end) / 2);
  const staysAhead = view.time && clock.isForeseen(view.time) && clock.isForeseen(around);
  return staysAhead ? around : clock.settledTimeAt(period, (start + end) / 2);
}

function thresholdFor(view) {
  if (Number(view.threshold ?? NaN) >= 0) return view.threshold;
  if (view.corridor) return String(settings.forecast_thresholds[view.pollutant]);
  const named = limitsFor(view.pollutant, thresholdPeriod(view)).map((limit) => limit.id);
  return [view.threshold, settings.default_threshold, ...named].find((id) => named.includes(id)) ?? FIRST_OWN_THRESHOLD;
}

function isPoint(numbers) {
  return numbers !== null && Math.abs(numbers[0]) <= 180 && Math.abs(numbers[1]) <= 90;
}
