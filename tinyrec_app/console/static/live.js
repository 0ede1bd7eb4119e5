// The last hour, the latest actions, and how far behind the counting is.

import { get } from "./api.js";
import { columns, figures } from "./charts.js";
import { count, h, money, number } from "./dom.js";
import { pageOf, titleOf, withDetails } from "./items.js";
import { polled } from "./states.js";

const MINUTES = 60;
const MINUTE_MS = 60_000;
const STALLED_MS = 15_000;

/** `zone` gives the time zone that is chosen at the moment. */
export function livePanel(zone) {
  const inZone = (load) => async () => ({ ...(await load()), timeZone: zone() });
  return h(
    "div.results.now",
    h("section.card", { "aria-label": "Live" }, polled(inZone(lastHour), live, 1000)),
    h("section.card", { "aria-label": "Incoming events" }, polled(inZone(pipelineWatch()), pipeline, 2000)),
  );
}

export function simulatedNotice(figuresInWords) {
  return h("p.notice", `${figuresInWords} include simulated shoppers.`);
}

function clockOf(timeStyle, timeZone) {
  return new Intl.DateTimeFormat("en-GB", { timeStyle, timeZone }).format;
}

async function lastHour() {
  const { rows, now } = await get("api/v1/reports/live");
  return { rows, minute: Math.floor(now / 60) };
}

function live({ rows, minute, timeZone }) {
  const clock = clockOf("short", timeZone);
  const sum = (name, some = rows) => some.reduce((total, row) => total + row[name], 0);
  const ofMinute = Map.groupBy(rows, (row) => Date.parse(row.minute) / MINUTE_MS);
  const minutes = Array.from({ length: MINUTES }, (_, n) => minute - MINUTES + 1 + n);
  const chart = (title, name) =>
    columns(
      `${title} in each minute`,
      minutes.map((at) => ({ label: clock(at * MINUTE_MS), value: sum(name, ofMinute.get(at) ?? []) })),
      ["Minute", title],
    );
  const platforms = [...Map.groupBy(rows, (row) => row.platform ?? "(none)")]
    .map(([platform, some]) => [platform, sum("clicks", some)])
    .sort((a, b) => b[1] - a[1])
    .slice(0, 6);
  return [
    h("h2", "The last hour"),
    figures({
      Views: sum("views"),
      Impressions: sum("impressions"),
      Clicks: sum("clicks"),
      Orders: sum("orders"),
      Revenue: money(sum("revenue")),
    }),
    h("div.halves", chart("Impressions", "impressions"), chart("Clicks", "clicks")),
    h(
      "p.tags",
      platforms.map(([platform, clicks]) => h("span.tag", `${platform}: ${count(clicks, "click")}`)),
    ),
  ];
}

/** By this page's own clock, which may differ from the server's. */
function pipelineWatch() {
  let countedAt, movedAt;
  return async () => {
    const found = await get("admin/v1/events");
    if (!found.waiting || found.counted_at !== countedAt) [countedAt, movedAt] = [found.counted_at, Date.now()];
    return { ...found, latest: await withDetails(found.latest), isStalled: Date.now() - movedAt > STALLED_MS };
  };
}

function pipeline(found) {
  const { waiting, trouble, isStalled, delay_seconds, set_aside, latest, from_pages, simulated_lately } = found;
  const [reject] = found.latest_set_aside;
  const clock = clockOf("medium", found.timeZone);
  const line = (action) =>
    h(
      "li",
      h("small", clock(new Date(action.time))),
      h(action.type === "click" ? "span.tag.from-item" : "span.tag.from-user", action.type),
      h("a", { href: pageOf(action), title: titleOf(action) }, titleOf(action)),
      action.simulated && h("small", { title: "Simulated", role: "img", "aria-label": "simulated" }, "sim."),
    );
  return [
    h("h2", "Incoming events"),
    trouble && h("p.notice.bad", trouble),
    isStalled && h("p.notice.bad", "Events are waiting, and nothing counts them. Tell whoever runs the server."),
    figures({ Waiting: waiting ?? "?", Delay: `${number(delay_seconds, 1)} s`, Unreadable: set_aside }),
    reject && h("p.quiet", `Last set aside: ${reject.reason}`),
    from_pages.map(({ events, meaning }) => h("p.quiet", `${count(events, "event")} from pages: ${meaning}.`)),
    simulated_lately && simulatedNotice("The figures of the last hour"),
    h("ol.actions", { "aria-label": "Latest" }, latest.map(line)),
  ];
}
