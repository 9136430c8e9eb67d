// The map's heading, its warnings, and the account of how it was made.

import { element, fill, find, note } from "./dom.js";
import { counted } from "./numbers.js";
import { settings } from "./settings.js";

const WARNINGS = [
  {
    label: "Simulated data",
    applies: ({ about }) => about.simulated,
    meaning: "None of this data is real.",
  },
  {
    label: "Out of date",
    applies: ({ about }) => about.stale,
    meaning: "The data has changed since this was made, and no worker is running to make it again.",
  },
  {
    label: "Untrained model",
    applies: ({ about }) => ["prior", "simple"].includes(about.model),
    meaning: "No trained model is in use, so this comes from simple statistics of the measurements.",
  },
  {
    label: "In-sample",
    applies: ({ about }) => about.in_sample,
    meaning: "The model was trained on data from after this forecast was issued, so it may look better than it is.",
  },
  {
    label: "Before the first reading",
    applies: (_, { time, corridor }, clock) => time && !corridor && clock.startsEarly(time),
    meaning: "The readings start after this time does, so it is not fully covered.",
  },
  {
    label: "Past the last reading",
    applies: (_, { time, corridor }, clock) => time && !corridor && clock.isUnfinished(time),
    meaning: "The readings end before this time does, so it is not fully covered.",
  },
];

find("#credit").textContent = settings.basemap_url ? settings.basemap_attribution : "";

export function showCaption(region, view, scene) {
  const warnings = WARNINGS.filter((warning) => warning.applies(scene, view, region.clock));
  showHeading(region, scene.title, scene.when + (view.areas ? ", by district" : ""), warnings);

  const { made_at: madeAt, stations, readings, model, samples, attribution } = scene.about;
  const basis =
    scene.kind === "node"
      ? ` from ${counted(readings, "mobile measurement")}`
      : ` from ${counted(readings, "reading")} of ${counted(stations, "station")}`;
  const about = find("#about");
  about.hidden = false;
  fill(
    about,
    element("h2", {}, "How this was made"),
    element(
      "p",
      {},
      `Made on ${region.clock.format(Date.parse(madeAt), "moment")}${basis}, by the model “${model}”`,
      samples ? ` with ${counted(samples, "sample")}.` : ".",
    ),
    warnings.map(({ label, meaning }) => note(element("b", {}, `${label}. `), meaning)),
    note(`Times are on the clock of ${region.timezone}.`),
    attribution.map((credit) => note(credit)),
  );
}

/** For when there is no map. */
export function showBareCaption(region) {
  showHeading(region, `Air quality in ${region.name}`, "", region.simulated ? WARNINGS.slice(0, 1) : []);
  find("#about").hidden = true;
}

function showHeading(region, title, subtitle, warnings) {
  document.title = `${title} · ${region.name} · airgrid`;
  find("#title").textContent = title;
  find("#subtitle").textContent = subtitle;
  fill(
    find("#badges"),
    warnings.map(({ label, meaning }) => element("li", { title: meaning }, label)),
  );
}
