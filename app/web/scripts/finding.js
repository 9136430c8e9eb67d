// What the map says, summed up: how much of the region is over the limit, or where the air is worst.

import { element, fill, find, note } from "./dom.js";
import { middleOf } from "./geometry.js";
import { isConcentration, limitOf } from "./layers.js";
import { colourOf, swatch } from "./legend.js";
import { amount, counted, share } from "./numbers.js";
import { intervalIn, valueIn } from "./wording.js";

const LIKELIHOODS = [
  { label: "Very likely (90% or more)", from: 0.9, shade: 0.95 },
  { label: "Probably (50 to 90%)", from: 0.5, shade: 0.7 },
  { label: "Possibly (10 to 50%)", from: 0.1, shade: 0.3 },
  { label: "Unlikely (under 10%)", from: 0, shade: 0.05 },
];
const NAMED_STATIONS = 3;
const KERB = "A cell is the mean over its area. The kerb of a busy road in it can be higher.";

const section = find("#finding");

export function hideFinding() {
  section.hidden = true;
}

/** `above` names the stations that measured more than the limit. `pick` chooses a position. */
export function showFinding(view, scene, above, pick) {
  const valueOf = ({ properties }) => properties[scene.layer];
  const ranked = scene.features.filter((each) => valueOf(each) !== null).sort((a, b) => valueOf(b) - valueOf(a));
  section.hidden = false;
  if (!ranked.length) return fill(section, headline("There are too few readings of this pollutant for a map."));
  const summary = { view, scene, ranked, values: ranked.map(valueOf), above, pick };
  if (scene.kind === "district") return fill(section, ...ofDistricts(summary));
  const ofCells = view.layer === "exceedance" ? ofChances : scene.legend.classes ? ofClasses : ofRange;
  const highest = element(
    "button",
    { className: "link", onclick: () => pick(middleOf(ranked[0])) },
    "Show the highest",
  );
  fill(section, ...ofCells(summary), note(scene.kind === "cell" && `${KERB} `, highest));
}

function ofChances({ view, scene, values, above }) {
  const from = (least) => values.filter((value) => value >= least).length / values.length;
  const parts = LIKELIHOODS.map(({ label, from: least, shade }, at) => ({
    label,
    colour: colourOf(shade, scene.legend),
    part: from(least) - (at ? from(LIKELIHOODS[at - 1].from) : 0),
  }));
  const extentFrom = (least) => `${share(from(least))} of the ${scene.kind === "cell" ? "area" : "corridor"}`;
  return [headline(verdict(view, scene.kind, values, extentFrom)), ...breakdown(parts), stationsAbove(above)];
}

function verdict(view, kind, chances, extentFrom) {
  const { name } = limitOf(view);
  if (chances[0] >= 0.5) return `Probably above the ${name} in ${extentFrom(0.5)}`;
  if (chances[0] >= 0.1) return `Possibly above the ${name} in ${extentFrom(0.1)}`;
  return `No ${kind === "node" ? "part of the corridor" : kind} is likely to be above the ${name}`;
}

/** A kerbside station can be over the limit where no cell or district is. */
function stationsAbove(names) {
  const which = names.length > NAMED_STATIONS ? counted(names.length, "station") : names.join(", ");
  return names.length && element("p", {}, element("b", {}, "Measured above it: "), which);
}

function ofClasses({ scene, values }) {
  const parts = scene.legend.stops
    .map(({ label, colour, value }) => ({
      label,
      colour,
      part: values.filter((v) => v === value).length / values.length,
    }))
    .filter(({ part }) => part > 0)
    .reverse();
  const [commonest] = parts.toSorted((a, b) => b.part - a.part);
  return [headline(`${commonest.label} in ${share(commonest.part)} of the area`), ...breakdown(parts)];
}

function ofRange({ view, scene, ranked, values }) {
  const [lowest, highest] = [values.at(-1), values[0]].map(amount);
  const where = scene.kind === "cell" ? "across the region" : "along the corridor";
  const opening = view.layer === "std" ? "Uncertain by" : lowest === highest ? "About" : "From";
  const range = `${opening} ${lowest === highest ? highest : `${lowest} to ${highest}`}`;
  const sure = isConcentration(view) && intervalIn(ranked[0].properties, view);
  return [
    headline(`${range}\u00a0${scene.legend.unit} ${where}`),
    sure && element("p", {}, `At the highest ${scene.kind}: ${sure}.`),
  ];
}

function ofDistricts({ view, scene, ranked, values, above, pick }) {
  const extentFrom = (least) => `${values.filter((value) => value >= least).length} of ${values.length} districts`;
  const row = (district) => {
    const { name, colour } = district.properties;
    const value = element("b", {}, valueIn(district.properties, view, scene));
    return element(
      "li",
      {},
      element("button", { onclick: () => pick(middleOf(district)) }, swatch(colour), element("span", {}, name), value),
    );
  };
  const byPeople = ranked.some(({ properties }) => properties.weighted_by === "population");
  return [
    headline(
      view.layer === "exceedance" ? verdict(view, scene.kind, values, extentFrom) : "Districts, the highest first",
    ),
    element("ol", { className: "rows" }, ranked.map(row)),
    stationsAbove(above),
    note(
      `Each is the district's mean, weighted by ${byPeople ? "where people live" : "area"}. Places in it can be higher.`,
    ),
  ];
}

const headline = (text) => element("h2", { className: "headline" }, text);

function breakdown(parts) {
  const piece = ({ colour, part }) => element("span", { style: { background: colour, flexGrow: 100 * part } });
  const row = ({ label, colour, part }) =>
    element("li", {}, element("div", {}, swatch(colour), element("span", {}, label), element("b", {}, share(part))));
  return [
    element("div", { className: "shares" }, parts.map(piece)),
    element("ul", { className: "rows" }, parts.map(row)),
  ];
}
