// A cell's, district's or node's values in words.

import { isConcentration, pollutantName } from "./layers.js";
import { UNIT, amount, chance, concentration, counted } from "./numbers.js";

export const NO_VALUE = "No value";

/** The value of the layer shown. */
export function valueIn(properties, view, { layer, legend }) {
  const value = properties[layer];
  if (value === null) return NO_VALUE;
  if (legend.classes) return legend.stops[value - 1].label;
  if (view.layer === "exceedance") return chance(value);
  if (view.layer === "days_over") return counted(value, "day");
  return (view.layer === "std" ? "± " : "") + concentration(value);
}

/** The concentration behind it, with how sure we are. */
export function intervalIn(properties, view) {
  const [mean, low, high] = ["mean", "p05", "p95"].map((statistic) => properties[`${view.pollutant}_${statistic}`]);
  if (mean === null) return "";
  const interval = `90% sure it lies between\u00a0${amount(low)}\u00a0and\u00a0${amount(high)}`;
  if (view.layer === "mean") return `${interval}\u00a0${UNIT}`;
  const about = isConcentration(view) ? "Mean" : `${pollutantName(view)} about`;
  return `${about} ${concentration(mean)}; ${interval}`;
}
