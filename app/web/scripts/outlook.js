// For somebody who lives there: how the air is now and will be in the next days, in words.

import { classAt, likelyWorstOf, worstOf } from "./aqi.js";
import { HOUR_MS, isRecent } from "./clock.js";
import { element, note } from "./dom.js";
import { swatch } from "./legend.js";
import { settings } from "./settings.js";

const DAYS = 3;
// A day's last hours are left out of the outlook if the forecast ends early in it.
const LEAST_HOURS = 18;

/** From the hours of a place's series. `warnings` are those that cover it, in words. */
export function outlook(region, hours, warnings) {
  const { clock } = region;
  const judged = hours
    .map((hour) => ({
      ...hour,
      likely: likelyWorstOf(region.pollutants, (name, statistic) => hour[`${name}_${statistic}`]),
      high: worstOf(region.pollutants, (name) => hour[`${name}_p95`]),
    }))
    .filter(({ likely }) => likely);
  const last = judged.findLast(({ isForecast }) => !isForecast);
  if (!last) return [];
  const isLive = isRecent(last.start);
  const ahead = judged.filter(({ isForecast, end }) => isForecast && (!isLive || end > Date.now()));
  const days = [...Map.groupBy(ahead, ({ start }) => clock.timeAt("day", start)).values()]
    .filter((day, at) => at === 0 || day.length >= LEAST_HOURS)
    .slice(0, DAYS);

  const when = `${clock.format(last.start, "timeOfDay")}–${clock.format(last.start + HOUR_MS, "timeOfDay")}`;
  const worst = Math.max(...[last, ...days.slice(0, 2).flat()].map(({ likely }) => likely.severity));
  const lines = [
    line(isLive ? "Now" : `Last known, ${clock.format(last.start, "date")}`, last, when),
    ...days.map((day) => {
      const [peak] = day.toSorted((a, b) => b.likely.severity - a.likely.severity);
      const [{ high }] = day.toSorted((a, b) => b.high.severity - a.high.severity);
      const name = clock.nameOfDay(peak.start).replace("Today", "Later today");
      return line(name, { ...peak, high }, `at its worst, around ${clock.format(peak.start, "timeOfDay")}`);
    }),
  ];
  const mapped = new Intl.ListFormat("en-GB").format(region.pollutants.map((name) => settings.pollutants[name]));
  return [
    element("ul", { className: "outlook" }, lines),
    warnings.length > 0 &&
      element(
        "ul",
        { className: "warning" },
        warnings.map((words) => element("li", {}, words)),
      ),
    isLive &&
      element(
        "p",
        {},
        classAt(worst).value > classAt(last.likely.severity).value &&
          `When it is ${classAt(worst).label.toLowerCase()}: `,
        classAt(worst).advice,
      ),
    note(`By the European index, from ${mapped} alone.`),
  ];
}

function line(title, { likely, high }, when) {
  const [usual, possible] = [likely, high].map(({ severity }) => classAt(severity));
  const doubt = possible.value > usual.value ? `; could be ${possible.label.toLowerCase()}` : "";
  return element(
    "li",
    {},
    swatch(usual.colour),
    element(
      "span",
      {},
      `${title}: `,
      element("b", {}, usual.label),
      element("small", {}, `${settings.pollutants[likely.pollutant]}, ${when}${doubt}`),
    ),
  );
}
