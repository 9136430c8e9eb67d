// The place that the user has chosen: its value on the map, and its series.

import { chart } from "./chart.js";
import { periodOf } from "./clock.js";
import { element, fill, find, note } from "./dom.js";
import { saveButton } from "./downloads.js";
import { middleOf } from "./geometry.js";
import { limitOf, pollutantName, thresholdPeriod, usesThreshold } from "./layers.js";
import { concentration, counted } from "./numbers.js";
import { loadSeries, seriesQuery } from "./series.js";
import { stationName } from "./stations.js";
import { describeWait } from "./status.js";
import { numbersIn } from "./view.js";
import { latestOnly } from "./waiting.js";
import { intervalIn, valueIn } from "./wording.js";

const section = find("#place");
const [heading, valueBox, seriesBox] = ["h2", "[data-value]", "[data-series]"].map((part) => find(part, section));

/** {position, name, isStation, health}, or null. */
export function placeOf(region, view, { scene, health }) {
  const station = region.stations.find(({ station_id: id }) => id === view.station);
  if (station)
    return {
      position: [station.lon, station.lat],
      name: stationName(station),
      isStation: true,
      health: health?.get(view.station),
    };
  const position = numbersIn(view.point, 2);
  if (!position) return null;
  const node = scene?.kind === "node" && scene.featureAt(position);
  const [lon, lat] = node ? middleOf(node) : position;
  const name = `${Math.abs(lat).toFixed(4)}° ${lat < 0 ? "S" : "N"}, ${Math.abs(lon).toFixed(4)}° ${lon < 0 ? "W" : "E"}`;
  return { position: [lon, lat], name, isStation: false };
}

export function revealPlace() {
  section.scrollIntoView({ block: "nearest" });
}

export const showPlace = latestOnly(async (signal, place, { region, view, scene }, change) => {
  find("#place-hint").hidden = Boolean(place || !scene);
  section.hidden = !place || !scene;
  if (section.hidden) return;
  if (heading.textContent !== place.name) fill(seriesBox, note("Loading the series…"));
  heading.textContent = place.name;
  const found = scene.featureAt(place.position);
  fill(valueBox, place.health && describeStation(place.health), ...(found ? describe(found, region, view, scene) : []));

  const title = (text) => element("h3", {}, `${pollutantName(view)} ${text}`);
  const drawing = { clock: region.clock, shown: [scene.about.start, scene.about.end].map((time) => Date.parse(time)) };
  // A series is of hours or shorter steps, so a daily or annual limit would mislead on it.
  drawing.limit = usesThreshold(view) && thresholdPeriod(view) === "hour" ? limitOf(view) : null;
  if (scene.kind === "node") {
    const choose = ({ step }) => change({ step: String(step) });
    return fill(seriesBox, found && [title("forecast"), chart({ ...drawing, rows: scene.seriesOf(found), choose })]);
  }
  try {
    const query = seriesQuery(region, view, place.position);
    const onWait = (wait) => fill(seriesBox, note(`Computing the series. ${describeWait(wait)}`));
    const rows = await loadSeries(region, view.pollutant, query, { signal, onWait });
    const choose = ({ start }) => change({ time: region.clock.timeAt(periodOf(view.time), start) });
    const file = { path: `${region.path}/series.csv`, query, name: `${region.name}-series.csv` };
    const trouble = note();
    fill(
      seriesBox,
      title(`by the hour, ${place.isStation ? "at this station" : "at this exact point"}`),
      chart({ ...drawing, rows, choose }),
      saveButton(file, trouble, "link", "Download as CSV"),
      trouble,
    );
  } catch (error) {
    signal.throwIfAborted();
    fill(seriesBox, note(region.clock.localise(error.message)));
  }
});

function describeStation({ state, words, value = null }) {
  if (value === null) return element("p", {}, words);
  const doubt = state === "suspect" && element("small", { className: "doubt" }, words);
  return element(
    "p",
    { className: "value" },
    element("b", {}, concentration(value)),
    " measured at the station",
    doubt,
  );
}

function describe({ properties }, region, view, scene) {
  const where = {
    cell: `in this ${Math.round(region.cell_size_m)} m cell`,
    district: `in ${properties.name}`,
    node: "here",
  };
  const what = { exceedance: "chance ", days_over: "over " }[view.layer] ?? "";
  return [
    element(
      "p",
      { className: "value" },
      element("b", {}, valueIn(properties, view, scene)),
      ` ${what}${where[scene.kind]}`,
    ),
    note(intervalIn(properties, view)),
    scene.kind === "node" && note(lastMeasured(properties.last_measured_age_h)),
  ];
}

function lastMeasured(ageHours) {
  if (ageHours === null) return "No vehicle has measured here lately.";
  const age = ageHours < 1 ? counted(Math.round(60 * ageHours), "minute") : counted(ageHours, "hour");
  return `Last measured ${age} before the forecast.`;
}

/** The value under the mouse. Without a feature, nothing. */
export function showReadout(found, pixel, view, scene) {
  const readout = find("#readout");
  readout.hidden = !found;
  if (!found) return;
  const name = scene.kind === "district" ? `${found.properties.name}: ` : "";
  fill(readout, element("b", {}, name + valueIn(found.properties, view, scene)), intervalIn(found.properties, view));
  const { clientWidth, clientHeight } = readout.parentElement;
  const beside = (at, room) => (at < room / 2 ? `${at + 14}px` : `calc(${at - 14}px - 100%)`);
  readout.style.translate = `${beside(pixel.x, clientWidth)} ${beside(pixel.y, clientHeight)}`;
}
