// The stored builds, what each was made of, and going back to one.

import { get, path, send } from "./api.js";
import { columns, figures, table } from "./charts.js";
import { h, number, time } from "./dom.js";
import { refresh } from "./place.js";
import { action, confirmed, empty, later, toast } from "./states.js";

const DATASETS = {
  clicks: {
    title: "Clicks",
    counts: ["records", "clicks", "purchases", "users", "items", "pairs"],
    none: ["No clicks are built", "The server builds by itself once there are tracked views or orders. Or build from a log:", "tinyrec build clicks.csv"],
  },
  contacts: {
    title: "Contacts",
    counts: ["tweets", "replies", "retweets", "users", "pairs"],
    none: ["No contacts are built", "If you want them, build them from tweets:", "tinyrec contacts build tweets.jsonl"],
  },
};
const OUTCOMES = {
  running: "is running",
  built: "made a generation",
  "nothing new": "found nothing new",
  "too little data": "found too little data",
  refused: "was refused",
  failed: "failed",
};

export function generations() {
  const sections = Object.entries(DATASETS).map(([dataset, { title, none }]) => [
    h("h2", title),
    later(async () => {
      const { generations, refresh: rebuild } = await get(path`admin/v1/generations/${dataset}`);
      const live = generations.find((one) => one.live);
      return [rebuild && lastRebuild(rebuild), live ? generations.map((one) => card(one, live)) : empty(...none)];
    }),
  ]);
  return [
    h("p.lead", "Each build is a generation, and three are kept. Servers follow the live one within seconds."),
    sections,
  ];
}

function lastRebuild({ started_at, outcome, message }) {
  const hasFailed = outcome === "failed" || outcome === "refused";
  const text = `The rebuild of ${time(started_at)} ${OUTCOMES[outcome]}${message && `: ${message}`}`;
  return hasFailed ? h("p.notice", { role: "alert" }, `${text}. The live generation stays.`) : h("p.quiet", `${text}.`);
}

function card(generation, live) {
  const { id, dataset, summary } = generation;
  const days = [...new Set([summary.first_day, summary.last_day])].join(" to ");
  const verb = generation.id === live.replaced ? "Roll back to this" : "Make this live";
  return h(
    "section.card.generation",
    { "aria-label": id },
    h(
      "h3",
      h("code", id),
      generation.live && h("span.tag.from-item", "live"),
      h("small", `built ${time(generation.built_at)}${days && `, from the clicks of ${days}`}`),
    ),
    h("div.buttons", !generation.live && action(verb, () => makeLive(generation))),
    figures(Object.fromEntries(DATASETS[dataset].counts.map((name) => [name, summary[name] ?? 0]))),
    summary.hints.map((hint) => h("p.notice", hint)),
    h(
      "details",
      { open: generation.live },
      h("summary", "Summary"),
      h("div.halves", summary.degree_histogram?.length > 0 && degrees(summary.degree_histogram), findings(summary)),
      h("details", h("summary", "Settings"), h("pre", JSON.stringify(generation.settings, null, 2))),
    ),
  );
}

function degrees(bands) {
  const points = bands.map(({ lowest, highest, pairs }) => ({
    label: [...new Set([lowest, highest])].join("–"),
    value: pairs,
    height: Math.log1p(pairs),
  }));
  return columns("Pairs by degree (log scale)", points, ["Degree", "Pairs"]);
}

function findings({ left_out, unreadable, bad, doubts, robots }) {
  const places = ({ examples }) => examples.map(({ path, line }) => h("code", `${path}:${line}`));
  const found = (fate, reasons = {}) =>
    Object.entries(reasons).map(([why, one]) => [fate, h("span.names", why, places(one)), number(one.count)]);
  const rows = [
    ...Object.entries(left_out).map(([why, records]) => ["Left out", why, number(records)]),
    ...(robots?.days ? [["Left out", "clicks of robots", number(robots.clicks)]] : []),
    ...found("Left out", unreadable),
    ...found("Bad", bad),
    ...found("Worth a look", doubts),
  ];
  return h("div", rows.length ? table(["Records", "Why", "How many"], rows) : h("p.quiet", "Every record was used."));
}

async function makeLive({ id, dataset }) {
  const detail = "Every server moves to it within seconds. You can come back to the present one.";
  if (!(await confirmed(`Make ${id} live?`, detail, "Make it live"))) return;
  await send("POST", path`admin/v1/rollback/${dataset}`, { to: id });
  toast(`Generation ${id} is live.`);
  refresh();
}
