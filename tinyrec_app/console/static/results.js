// Whether the recommendations are seen, clicked and bought: now, and over a range of dates.

import { action } from "./actions.js";
import { get } from "./api.js";
import { bar, columns, figures } from "./charts.js";
import { h, money, number, percent, reveal } from "./dom.js";
import { choice, field, showIf, viewForm } from "./forms.js";
import { strategyTitle } from "./labels.js";
import { livePanel, simulatedNotice } from "./live.js";
import { addDays, everyPeriod, isDay, today } from "./periods.js";
import { here, link } from "./place.js";
import { failure, polled, Refusal, toSetUp } from "./states.js";
import { downloadCsv, sortableTable } from "./tables.js";
import { timeZones } from "./zones.js";

const MOST_ROWS = 200;
const [FIRST_DAY, LAST_DAY] = ["1971-01-01", "2099-12-31"];
const RANGES = new Map([
  ["1", "Today"],
  ["7", "7 days"],
  ["30", "30 days"],
  ["all", "All time"],
  ["dates", "Dates…"],
]);
const BREAKDOWNS = new Map([
  ["slot,strategy", "Slot and strategy"],
  ["slot", "Slot"],
  ["strategy", "Strategy"],
  ["platform", "Platform"],
  ["channel", "Web against app"],
  ["platform,slot", "Platform and slot"],
  ["experiment,variant", "Variant"],
]);
const SERIES = {
  views: "Page views",
  impressions: "Impressions",
  delivered: "Items shown",
  clicks: "Clicks",
  carts: "Carts",
  orders: "Orders",
  payments: "Payments",
  revenue: "Revenue",
};

export async function results(parameters) {
  const zones = await timeZones();
  const view = viewOf(parameters, zones);
  const mistakes = view.mistakes.length > 0 && failure(view.mistakes.join(" "));
  const [chooser, result] = viewForm("results", controls(view, zones), (chosen) => rangeBox(viewOf(chosen, zones)));
  revealBreakdownWhenChosen(chooser, result);
  if (mistakes) chooser.addEventListener("change", () => mistakes.remove());
  return [
    h("p.lead", "What is seen, clicked and bought, within seconds."),
    mistakes,
    polled(isUnused, noEvents, 1000, (found) => found === false),
    livePanel(() => viewOf(here().parameters, zones).timezone),
    chooser,
    result,
  ];
}

/** The breakdown lies far below its control, and is all that this control changes. */
function revealBreakdownWhenChosen(chooser, result) {
  let lastChanged;
  chooser.addEventListener("change", ({ target }) => (lastChanged = target.name));
  const onNewResult = () => lastChanged === "by" && reveal(result.querySelector("[aria-label=Breakdown]") ?? result);
  new MutationObserver(onNewResult).observe(result, { childList: true });
}

/** What the address asks for. A part that makes no sense gives way to the usual choice, and is named in `mistakes`. */
function viewOf(parameters, zones) {
  const mistakes = [];
  function read(name, noun, find, usual, usualInWords) {
    const given = parameters[name];
    if (!given || find(given)) return given ? find(given) : usual;
    mistakes.push(`There is no ${noun} “${given}”, so this page shows ${usualInWords}.`);
    return usual;
  }
  const oneOf = (choices) => (given) => choices.has(given) && given;
  const asDay = (given) => isDay(given) && given;
  return {
    range: read("range", "range", oneOf(RANGES), "30", "the last 30 days"),
    from: read("from", "date", asDay, undefined, "the range without a first day"),
    to: read("to", "date", asDay, undefined, "the range without a last day"),
    timezone: read("timezone", "time zone", zones.find, zones.own, zones.own),
    by: read("by", "breakdown", oneOf(BREAKDOWNS), "slot,strategy", "each slot and strategy"),
    mistakes,
  };
}

async function isUnused() {
  return !(await get("admin/v1/events")).counted;
}

function noEvents(hasNone) {
  return hasNone && toSetUp("No events yet", "Results appear once your shop's pages carry the tracker's snippet.");
}

function controls(view, zones) {
  const { first, last } = daysOf(view.range === "all" ? { ...view, range: "30" } : view);
  const limits = { type: "date", min: FIRST_DAY, max: LAST_DAY };
  const dates = [field("From", "from", first, limits), field("To", "to", last, limits)];
  const showDates = (range) => dates.forEach((label) => showIf(label.lastChild, range === "dates"));
  showDates(view.range);
  const zoneChoices = zones.names.map((name) => [name, name.replaceAll("_", " ")]);
  return [
    choice("Range", "range", view.range, [...RANGES], { onchange: ({ target }) => showDates(target.value) }),
    dates,
    choice("Time zone", "timezone", view.timezone, zoneChoices),
    choice("Break down by", "by", view.by, [...BREAKDOWNS]),
  ];
}

/** The first and the last day that are included, as of this moment. Either may be open. */
function daysOf({ range, from, to, timezone }) {
  if (range === "all") return {};
  if (range === "dates") return { first: from, last: to };
  const last = today(timezone);
  return { first: addDays(last, 1 - Number(range)), last };
}

function rangeBox(view) {
  const { first, last } = daysOf(view);
  if ([first, last].some((day) => day < FIRST_DAY || day > LAST_DAY)) {
    throw new Refusal(`Choose days from ${FIRST_DAY} to ${LAST_DAY}.`);
  }
  if (first > last) throw new Refusal(`From (${first}) is after To (${last}). Change one of them.`);
  return polled(
    () => reports(view),
    (found) => overRange(found, view),
  );
}

/** The days are worked out at each load, so a range that ends today moves on at midnight. */
async function reports(view) {
  const { first, last } = daysOf(view);
  const period = first && last && addDays(first, 2) >= last ? "hour" : "day";
  const asked = { from: first, to: last && addDays(last, 1), timezone: view.timezone };
  const replies = await Promise.all(["", period, view.by].map((by) => get("api/v1/reports", { ...asked, by })));
  const [[total], series, breakdown] = replies.map(({ rows }) => rows);
  const simulated = replies.some((reply) => reply.simulated);
  return { total, series, breakdown, simulated, period, asked, days: daysInWords(first, last) };
}

function daysInWords(first, last) {
  if (first && last) return first === last ? first : `${first} to ${last}`;
  return first ? `since ${first}` : last ? `until ${last}` : "all time";
}

function overRange({ total, series, breakdown, simulated, period, asked, days }, { range, timezone, by }) {
  if (!series.length) {
    const everything = h("a", { href: link("results", { range: "all", timezone, by }) }, "Show all time");
    return h("p.notice", `Nothing was counted in this range (${days}). `, range !== "all" && everything);
  }
  const fileName = (of) => `results by ${of.toLowerCase()} ${days} ${timezone}`;
  const card = (label, heading, ...content) => h("section.card", { "aria-label": label }, h("h2", heading), content);
  return [
    simulated && simulatedNotice("The figures of this range"),
    card("Overview", ["Overview", h("small", days)], overview(total)),
    h(
      "div.results",
      card("Funnel", "From view to payment", funnel(total)),
      card(
        "Over time",
        ["Over time", h("small", timezone)],
        overTime(everyPeriod(series, period, asked), period, fileName(period)),
      ),
    ),
    card("Breakdown", "Breakdown", breakdownTable(breakdown, by, fileName(BREAKDOWNS.get(by)))),
  ];
}

function overTime(points, period, fileName) {
  const heading = period === "day" ? "Day" : "Hour";
  const chart = (name, format) =>
    columns(
      `${SERIES[name]} in each ${period}`,
      points.map(({ label, row }) => ({ label, value: row?.[name] ?? 0 })),
      [heading, SERIES[name]],
      format,
    );
  const rows = points.map(({ start, row }) => [start, ...Object.keys(SERIES).map((name) => row?.[name] ?? 0)]);
  const save = () => downloadCsv(fileName, [heading, ...Object.values(SERIES)], rows);
  return [
    h("div.halves", chart("impressions"), chart("clicks"), chart("orders"), chart("revenue", money)),
    h("div.buttons", action(`Export each ${period}`, save)),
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
    ["Impressions", total.impressions, total.display_rate, "view"],
    ["Clicks", total.clicks, total.impression_ctr, "impression"],
    ["Carts", total.carts, total.cart_rate, "click"],
    ["Orders", total.orders, total.order_rate, "click"],
    ["Payments", total.payments, total.orders ? total.payments / total.orders : null, "order"],
  ];
  const most = Math.max(...steps.map(([, value]) => value));
  const inWords = (rate, of) => (rate > 1 ? `${number(rate, 1)} for each ${of}` : `${percent(rate)} of ${of}s`);
  const step = ([name, value, rate, of]) =>
    h(
      "li",
      h("span", name, " ", typeof rate === "number" && h("small", inWords(rate, of))),
      h("b", number(value)),
      bar(value, most),
    );
  const rule =
    "A cart or an order counts if that person clicked the item in a list in the 24 hours before. " +
    "It is booked under the click.";
  return [h("ol.funnel", steps.map(step)), h("p.quiet", rule)];
}

function breakdownTable(rows, by, fileName) {
  const names = by.split(",");
  // Page views belong to no slot, and would make a row of nothing else.
  const shown = rows.filter((row) => row.impressions || row.clicks);
  const best = shown.reduce((most, row) => Math.max(most, row.impression_ctr ?? 0), 0);
  const inWords = (name, value) => (value === null ? "(none)" : name === "strategy" ? strategyTitle(value) : value);
  const rate = (value) => ({ value, shown: percent(value) });
  const rateWithBar = (value) => ({ value, shown: h("span.rate", percent(value), bar(value ?? 0, best)) });
  const cells = (row) => [
    ...names.map((name) => inWords(name, row[name])),
    row.impressions,
    row.clicks,
    rateWithBar(row.impression_ctr),
    rate(row.item_ctr),
    row.orders,
    rate(row.order_rate),
    row.payments,
    rate(row.payment_rate),
    { value: row.revenue, shown: money(row.revenue) },
  ];
  const headings = [
    ...names.map((name) => name[0].toUpperCase() + name.slice(1)),
    ...["Impressions", "Clicks", "Clicks per impression", "Clicks per item"],
    ...["Orders", "Orders per click", "Payments", "Paid per click", "Revenue"],
  ];
  return sortableTable("breakdown", headings, shown.map(cells), { sortedBy: "Clicks", most: MOST_ROWS, fileName });
}
