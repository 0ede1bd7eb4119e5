// The last hour, and how far behind the pipeline is.

import { get } from "./api.js";
import { columns, figures } from "./charts.js";
import { count, h, money, number } from "./dom.js";
import { polled } from "./states.js";

const MINUTES = 60;
const MINUTE_MS = 60_000;
const STALLED_MS = 15_000;

export function livePanel(timeZone) {
  const clock = (timeStyle) => new Intl.DateTimeFormat("en-GB", { timeStyle, timeZone }).format;
  return h(
    "div.results.now",
    h(
      "section.card",
      { "aria-label": "Live" },
      polled(lastHour, (found) => live(found, clock("short")), 1000),
    ),
    h(
      "section.card",
      { "aria-label": "Pipeline" },
      polled(pipelineWatch(), (found) => pipeline(found, clock("medium")), 2000),
    ),
  );
}

async function lastHour() {
  const { rows, now, source } = await get("api/v1/reports/live");
  return { rows, source, minute: Math.floor(now / 60) };
}

function live({ rows, source, minute }, clock) {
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
    h("h2", "The last hour", h("small", source === "redis" ? "from Redis" : "from the database")),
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
    return { ...found, isStalled: Date.now() - movedAt > STALLED_MS };
  };
}

function pipeline(
  { waiting, trouble, isStalled, delay_seconds, set_aside, latest, from_pages, latest_set_aside: [reject] },
  clock,
) {
  const action = ({ time, type, itemid, simulated }) =>
    h(
      "li",
      h("small", clock(new Date(time))),
      h(type === "click" ? "span.tag.from-item" : "span.tag.from-user", type),
      h("code", itemid),
      simulated && h("span.tag.from-pinned", "simulated"),
    );
  return [
    h("h2", "Pipeline"),
    trouble && h("p.notice.bad", trouble),
    isStalled && h("p.notice.bad", "Events are waiting, and nothing counts them. Is a worker running?"),
    figures({ Waiting: waiting ?? "?", "Last lag": `${number(delay_seconds, 1)} s`, "Unreadable": set_aside }),
    reject && h("p.quiet", `Last set aside: ${reject.reason}`),
    from_pages.map(({ events, meaning }) => h("p.quiet", `${count(events, "event")} from pages: ${meaning}.`)),
    latest.some(({ simulated }) => simulated) && h("p.notice", "These figures include simulated shoppers."),
    h("ol.actions", { "aria-label": "Latest" }, latest.map(action)),
  ];
}
