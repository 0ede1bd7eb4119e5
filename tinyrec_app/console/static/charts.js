// Figures, bars and column charts.

import { h, number } from "./dom.js";
import { table } from "./tables.js";

const MOST_TICKS = 8;

export function figures(values) {
  const shown = (value) => (typeof value === "number" ? number(value) : value);
  const cells = Object.entries(values).map(([name, value]) => h("div", h("dt", name), h("dd", shown(value))));
  return h("dl.figures", cells);
}

export function bar(value, most) {
  return h("span.bar", { "--share": most > 0 ? value / most : 0, "aria-hidden": "true" });
}

/** A column for each `{ label, value, height }`, of which `height` is optional. It may be negative. */
export function columns(title, points, [labelName, valueName], format = number) {
  const heights = points.map(({ value, height }) => height ?? value);
  const [top, bottom] = [Math.max(...heights, 1), Math.min(...heights, 0)];
  const share = (height) => height / (top - bottom);
  const highest = heights.indexOf(Math.max(...heights));
  const drawn = points.map(({ label, value }, n) =>
    h(heights[n] < 0 ? "span.column.below" : "span.column", {
      title: `${label}: ${format(value)}`,
      "data-value": n === highest && value > 0 && format(value),
      "--along": (n + 0.5) / points.length,
      "--from": share(Math.min(heights[n], 0) - bottom),
      "--share": share(Math.abs(heights[n])),
    }),
  );
  const ticks = points.length <= MOST_TICKS ? points : [points[0], points[points.length >> 1], points.at(-1)];
  const numbers = table(
    [labelName, valueName],
    points.map(({ label, value }) => [label, format(value)]),
  );
  return h(
    "figure",
    h("figcaption", title),
    h("div.plot", { role: "img", "aria-label": title, "--zero": share(-bottom), "--points": points.length }, drawn),
    h(
      ticks === points ? "div.ticks.each" : "div.ticks",
      { "aria-hidden": "true" },
      ticks.map(({ label }) => h("span", label)),
    ),
    h("details", h("summary", "The numbers"), numbers),
  );
}
