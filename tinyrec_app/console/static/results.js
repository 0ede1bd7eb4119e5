// Whether the recommendations are seen, clicked and bought: now, and over a range of dates.

import { get, query } from "./api.js";
import { bar, columns, figures } from "./charts.js";
import { h, money, number, percent } from "./dom.js";
import { choice, field, form, showIf } from "./forms.js";
import { livePanel } from "./live.js";
import { addDays, everyPeriod, today } from "./periods.js";
import { go, link } from "./place.js";
import { empty, later, polled } from "./states.js";
import { table } from "./tables.js";

const REFRESH_MS = 3000;
const MOST_ROWS = 200;
const RANGES = [
  ["1", "Today"],
  ["7", "7 days"],
  ["30", "30 days"],
  ["all", "All time"],
  ["dates", "Dates…"],
];
const BREAKDOWNS = [
  ["slot,strategy", "Slot and strategy"],
  ["slot", "Slot"],
  ["strategy", "Strategy"],
  ["platform", "Platform"],
  ["channel", "Web against app"],
  ["platform,slot", "Platform and slot"],
  ["experiment,variant", "Variant"],
];

export function results(parameters) {
  const view = {
    range: "30",
    by: BREAKDOWNS[0][0],
    timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    ...parameters,
  };
  const page = later(async () => {
    const pipeline = await get("admin/v1/events");
    const asked = bounds(view);
    return [
      !pipeline.counted && polled(isUnused, noEvents, 1000, (found) => found === false),
      livePanel(view.timezone),
      h("section.card", { "aria-label": "Choose" }, controls(view, asked)),
      polled(
        () => reports(view, asked),
        (found) => overRange(found, view),
        REFRESH_MS,
      ),
    ];
  });
  return [h("p.lead", "What is seen, clicked and bought, within seconds."), page];
}

async function isUnused() {
  return !(await get("admin/v1/events")).counted;
}

function noEvents(hasNone) {
  const advice = "Put tracker.js on your pages, send events to /api/v1/events, or load a file of them:";
  return hasNone && empty("No events yet", advice, "tinyrec events load events.jsonl");
}

/** The form's last day is included, and the route's `to` is not. */
function bounds({ range, from, to, timezone }) {
  if (range === "all") return { timezone, period: "day" };
  const last = range === "dates" ? to : today(timezone);
  const first = range === "dates" ? from : addDays(last, 1 - Number(range));
  const isShort = first && last && addDays(first, 2) >= last;
  return { from: first, to: last && addDays(last, 1), timezone, period: isShort ? "hour" : "day" };
}

async function reports(view, { period, ...asked }) {
  const rowsBy = async (by) => (await get("api/v1/reports", { ...asked, by })).rows;
  const [[total], series, breakdown] = await Promise.all(["", period, view.by].map(rowsBy));
  return { total, series, breakdown, period, asked };
}

function controls(view, { from, to, period, timezone }) {
  const zones = [...new Set(["UTC", timezone, ...Intl.supportedValuesOf("timeZone")])].map((zone) => [zone, zone]);
  const dates = [
    field("From", "from", from, { type: "date" }),
    field("To", "to", to && addDays(to, -1), { type: "date" }),
  ];
  const showDates = (range) => dates.forEach((label) => showIf(label.lastChild, range === "dates"));
  showDates(view.range);
  const csv = `api/v1/reports${query({ from, to, timezone, by: `${period},${view.by}`, format: "csv" })}`;
  const chosen = form(
    "Show",
    (values) => go("results", values),
    choice("Range", "range", view.range, RANGES, { onchange: ({ target }) => showDates(target.value) }),
    dates,
    choice("Time zone", "timezone", timezone, zones),
    choice("Break down by", "by", view.by, BREAKDOWNS),
  );
  chosen.lastChild.before(h("a.button", { id: "csv", href: csv, download: true }, "Export CSV"));
  return chosen;
}

function overRange({ total, series, breakdown, period, asked }, view) {
  if (!series.length) {
    const everything = h("a", { href: link("results", { ...view, range: "all" }) }, "Show all time");
    return h("p.notice", "Nothing was counted in this range. ", view.range !== "all" && everything);
  }
  const points = everyPeriod(series, period, asked);
  const chart = (title, name, format) =>
    columns(
      `${title} in each ${period}`,
      points.map(({ label, row }) => ({ label, value: row?.[name] ?? 0 })),
      [period === "day" ? "Day" : "Hour", title],
      format,
    );
  return [
    h("section.card", { "aria-label": "Overview" }, h("h2", "Overview"), overview(total)),
    h(
      "div.results",
      h("section.card", { "aria-label": "Funnel" }, h("h2", "From view to payment"), funnel(total)),
      h(
        "section.card",
        { "aria-label": "Over time" },
        h("h2", "Over time", h("small", asked.timezone)),
        h(
          "div.halves",
          chart("Impressions", "impressions"),
          chart("Clicks", "clicks"),
          chart("Orders", "orders"),
          chart("Revenue", "revenue", money),
        ),
      ),
    ),
    h("section.card", { "aria-label": "Breakdown" }, h("h2", "Breakdown"), breakdownTable(breakdown, view.by)),
  ];
}

function overview(total) {
  return figures({
    Impressions: total.impressions,
    "Items shown": total.delivered,
    Clicks: total.clicks,
    "Clicks per impression": percent(total.impression_ctr),
    "Clicks per item": percent(total.item_ctr),
    Orders: total.orders,
    "Paid per click": percent(total.payment_rate),
    Revenue: money(total.revenue),
  });
}

function funnel(total) {
  const steps = [
    ["Page views", total.views],
    ["Impressions", total.impressions, total.display_rate, "views"],
    ["Clicks", total.clicks, total.impression_ctr, "impressions"],
    ["Carts", total.carts, total.cart_rate, "clicks"],
    ["Orders", total.orders, total.order_rate, "clicks"],
    ["Payments", total.payments, total.orders ? total.payments / total.orders : null, "orders"],
  ];
  const most = Math.max(...steps.map(([, value]) => value));
  const step = ([name, value, rate, of]) =>
    h(
      "li",
      h("span", name, " ", typeof rate === "number" && h("small", `${percent(rate)} of ${of}`)),
      h("b", number(value)),
      bar(value, most),
    );
  const rule =
    "A cart or an order counts if that person clicked the item in a list in the 24 hours before. " +
    "It is booked under the click.";
  return [h("ol.funnel", steps.map(step)), h("p.quiet", rule)];
}

function breakdownTable(rows, by) {
  const names = by.split(",");
  // Page views belong to no slot, and would make a row of nothing else.
  const shown = rows.filter((row) => row.impressions || row.clicks).sort((a, b) => b.clicks - a.clicks);
  const best = Math.max(...shown.map((row) => row.impression_ctr ?? 0));
  const cells = (row) => [
    names.map((name) => row[name] ?? "(none)").join(" · "),
    number(row.impressions),
    number(row.clicks),
    h("span.part", percent(row.impression_ctr), bar(row.impression_ctr ?? 0, best)),
    percent(row.item_ctr),
    number(row.orders),
    percent(row.order_rate),
    number(row.payments),
    percent(row.payment_rate),
    money(row.revenue),
  ];
  const headings = ["Impressions", "Clicks", "Per impression", "Per item", "Orders", "Orders per click"];
  return [
    table(
      [new Map(BREAKDOWNS).get(by) ?? by, ...headings, "Payments", "Paid per click", "Revenue"],
      shown.slice(0, MOST_ROWS).map(cells),
    ),
    shown.length > MOST_ROWS && h("p.quiet", `And ${number(shown.length - MOST_ROWS)} more, which the CSV has.`),
  ];
}
