// What an experiment has shown so far.

import { figures } from "./charts.js";
import { h, number, percent, time } from "./dom.js";
import { testedOptions, variantInWords } from "./experiment-options.js";
import { intervalChart, range, signed } from "./intervals.js";
import { simulatedNotice } from "./live.js";
import { link } from "./place.js";
import { table } from "./tables.js";

export const METRICS = {
  all_orders: "All orders per person",
  all_revenue: "All revenue per person",
  conversion: "Share of people who order",
  clicks: "Clicks per person",
  item_ctr: "Clicks per item shown",
  impression_ctr: "Clicks per list shown",
  orders: "Credited orders per person",
  revenue: "Credited revenue per person",
  order_rate: "Credited orders per click",
  payment_rate: "Credited payments per click",
};
const SHARES = ["conversion", "item_ctr", "impression_ctr", "order_rate", "payment_rate"];
const TONES = { winner: ".good", uneven_split: ".bad", sells_less: ".bad" };

export function experimentResults(results, experiment) {
  const { variants, metric, history, min_lift } = results;
  const [control, ...rivals] = variants;
  const chart = ({ name }, n) =>
    intervalChart(
      `${name} against ${control.name}`,
      history.map(({ day, variants }) => ({ label: day, ...variants[n + 1] })),
      min_lift,
    );
  return [
    results.simulated && simulatedNotice("These figures"),
    h(
      "section.card",
      { "aria-label": "Verdict" },
      h(`p.notice.verdict${TONES[results.outcome] ?? ""}`, results.verdict),
      results.awaits_orders && noOrdersNotice(),
      overview(results),
      mainTable(results, experiment),
      !testedOptions(experiment).length && h("p.quiet", "The variants are alike, so this is an A/A test."),
      results.notes.map((note) => h("p.quiet", note)),
    ),
    history.length > 0 &&
      h(
        "section.card",
        { "aria-label": "Over time" },
        h("h2", `Lift in ${METRICS[metric].toLowerCase()}`, h("small", "as known at the end of each day, UTC")),
        h("div.halves", rivals.map(chart)),
        h(
          "p.quiet",
          "The band is the 95% interval. Chance alone takes it clear of zero in under one experiment in 20.",
        ),
      ),
    h(
      "section.card",
      { "aria-label": "Every metric" },
      h("h2", "Every metric"),
      everyMetric(variants),
      h("p.quiet", "Credited orders follow a click on the list, so some would have come anyway. They never decide."),
    ),
  ];
}

function noOrdersNotice() {
  return h(
    "p.notice",
    "No order has been counted since this experiment began, and it cannot be decided without them. ",
    h("a", { href: link("setup") }, "Upload your latest orders on Set-up"),
    ", or see there how your shop can send them.",
  );
}

function overview({ variants, users_needed, outcome, sample_ratio_p, min_lift, started_at, stopped_at, as_of }) {
  const isWaiting = outcome === "undecided" && !stopped_at && users_needed !== null;
  return figures({
    People: variants.reduce((sum, { users }) => sum + users, 0),
    ...(isWaiting && { [`More needed for a lift of ${+(100 * min_lift).toFixed(1)}%`]: users_needed }),
    Split: sample_ratio_p === null ? "–" : outcome === "uneven_split" ? "Not as planned" : "No fault seen",
    Started: time(started_at),
    "As of": as_of ? time(as_of) : "–",
  });
}

function mainTable({ variants, metric }, experiment) {
  const cells = (variant, n) => [
    h("b", variant.name),
    variantInWords(experiment.variants[n], experiment),
    percent(variant.planned_share),
    number(variant.users),
    mean(metric, variant.mean),
    signed(variant.lift),
    range(variant.interval),
    chance(variant.p_value),
  ];
  const headings = [
    "Variant",
    "Shows",
    "Planned",
    "People",
    METRICS[metric],
    "Lift",
    "95% interval",
    "p, for one look",
  ];
  return table(headings, variants.map(cells));
}

function everyMetric(variants) {
  const cell = (metric, { mean: value, lift, interval }) => {
    const tone = interval?.[0] > 0 ? ".good" : interval?.[1] < 0 ? ".bad" : "";
    const change = lift !== null && h(`span.tag${tone}`, signed(lift), interval && ` (${range(interval)})`);
    return h("span.tags", mean(metric, value), change);
  };
  return table(
    ["Metric", ...variants.map(({ name }) => name)],
    Object.entries(METRICS).map(([metric, words]) => [
      words,
      ...variants.map((one) => cell(metric, one.metrics[metric])),
    ]),
  );
}

function mean(metric, value) {
  if (value === null || SHARES.includes(metric)) return percent(value);
  return number(value, Math.abs(value) < 10 ? 3 : 2);
}

function chance(p) {
  return p === null ? "–" : p < 0.0001 ? "< 0.0001" : p.toPrecision(2);
}
