// A lift and its interval: in words, and as a band over time.

import { h, number, svg } from "./dom.js";
import { table } from "./tables.js";

const STEPS = [1, 2, 5, 10];

export function signed(share, decimals = 1) {
  return share === null ? "–" : `${share < 0 ? "−" : "+"}${number(100 * Math.abs(share), decimals)}%`;
}

export function range(interval) {
  return interval ? interval.map((end) => signed(end)).join(" to ") : "–";
}

/** A point is `{ label, lift, interval }`. With no interval yet, any lift is possible, and the band fills the chart. */
export function intervalChart(title, points, leastReach) {
  const { bottom, top, step } = scale(points, leastReach);
  const y = (lift) => (100 * (top - Math.min(Math.max(lift, bottom - step), top + step))) / (top - bottom);
  const drawn = points.length > 1 ? points : [points[0], points[0]];
  const line = (valueOf) =>
    drawn.flatMap((point, n) =>
      valueOf(point) === null ? [] : `${(100 * n) / (drawn.length - 1)},${y(valueOf(point))}`,
    );
  const band = [
    ...line(({ interval }) => interval?.[1] ?? Infinity),
    ...line(({ interval }) => interval?.[0] ?? -Infinity).reverse(),
  ];
  const levels = Array.from({ length: Math.round((top - bottom) / step) + 1 }, (_, n) => bottom + n * step);
  const isZero = (lift) => Math.abs(lift) < step / 2;
  const ticks = new Set([points[0], points[points.length >> 1], points.at(-1)]);
  const numbers = points.map(({ label, lift, interval }) => [label, signed(lift), range(interval)]);
  return h(
    "figure.intervals",
    h("figcaption", title),
    h(
      "div.levels",
      { "aria-hidden": "true" },
      levels.map((lift) => h("span", isZero(lift) ? "0" : signed(lift, step < 0.01 ? 2 : 0))),
    ),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title },
      svg("polygon", { points: band.join(" ") }),
      levels.map((lift) => svg(isZero(lift) ? "line.zero" : "line", { x2: 100, y1: y(lift), y2: y(lift) })),
      svg("polyline", { points: line(({ lift }) => lift).join(" ") }),
    ),
    h(
      "div.ticks",
      { "aria-hidden": "true" },
      [...ticks].map(({ label }) => h("span", label)),
    ),
    h("details", h("summary", "The numbers"), table(["Day", "Lift", "95% interval"], numbers)),
  );
}

/** It fits the latest interval. The first ones are so wide that they would flatten it. */
function scale(points, leastReach) {
  const { lift, interval } = points.at(-1);
  const [low, high] = interval ?? [(lift ?? 0) - 0.25, (lift ?? 0) + 0.25];
  const [least, most] = [Math.min(low - (high - low) / 2, -leastReach), Math.max(high + (high - low) / 2, leastReach)];
  const rough = (most - least) / 6;
  const step = STEPS.map((times) => times * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  return { bottom: Math.floor(least / step) * step, top: Math.ceil(most / step) * step, step };
}
