// The Builds page: the stored builds, what each was made of, and going back to one.

import { action, confirmed, toast } from "./actions.js";
import { get, path, send } from "./api.js";
import { buildStatus } from "./builds.js";
import { columns, figures } from "./charts.js";
import { count, h, number, time } from "./dom.js";
import { link } from "./place.js";
import { polled, toSetUp } from "./states.js";
import { table } from "./tables.js";

/** The server reads a whole build through before it makes it live. */
const ROLLBACK_SECONDS = 3600;

/** For each data set, the figures of a build's summary and their names. */
const FIGURES = {
  clicks: {
    records: "Rows read",
    clicks: "Views",
    purchases: "Purchases",
    users: "Shoppers",
    items: "Products",
    pairs: "Related pairs",
  },
  contacts: { tweets: "Tweets", replies: "Replies", retweets: "Retweets", users: "People", pairs: "Pairs of contacts" },
};

export function generations() {
  const listed = (dataset, draw) =>
    polled(async () => (await get(path`admin/v1/generations/${dataset}`)).generations, draw);
  const advice = "The first build needs your orders, or some views of your products.";
  return [
    h(
      "p.lead",
      "A build turns views and orders into lists. Three are kept, so you can go back to one. ",
      h("a", { href: link("quality") }, "Quality"),
      " has their scores.",
    ),
    buildStatus(),
    listed("clicks", (builds) => (builds.length ? cards(builds) : toSetUp("Nothing is built yet", advice))),
    listed("contacts", (builds) => builds.length > 0 && [h("h2", "Contacts"), cards(builds)]),
  ];
}

function cards(builds) {
  const live = builds.find((build) => build.live);
  return builds.map((build) => card(build, build.id === live?.replaced ? "Roll back to this" : "Make this live"));
}

function card(build, verb) {
  const { id, dataset, summary, settings, built_at, live } = build;
  const days = [...new Set([summary.first_day, summary.last_day])].join(" to ");
  // Where purchases stand in for views, the summary counts them as both.
  const counts = { ...summary, clicks: summary.clicks - (summary.purchases_as_clicks ?? 0) };
  return h(
    "section.card.generation",
    { "aria-label": id },
    h(
      "h3",
      `Built ${time(built_at)}`,
      live && h("span.tag.good", "live"),
      h("small", days && `from the data of ${days} · `, id),
    ),
    h("div.buttons", !live && action(verb, () => makeLive(build), { id: `make-live-${dataset}-${id}` })),
    figures(Object.fromEntries(Object.entries(FIGURES[dataset]).map(([name, title]) => [title, counts[name] ?? 0]))),
    summary.hints.length > 0 &&
      h(
        "details",
        h("summary", `${count(summary.hints.length, "warning")} for whoever runs the server`),
        summary.hints.map((hint) => h("p.notice", hint)),
      ),
    h(
      "details",
      { id: `details-${dataset}-${id}`, open: live },
      h("summary", "Details"),
      h("div.halves", summary.degree_histogram?.length > 0 && degrees(summary.degree_histogram), findings(summary)),
      h("details", h("summary", "Settings"), h("pre", JSON.stringify(settings, null, 2))),
    ),
  );
}

function degrees(bands) {
  const points = bands.map(({ lowest, highest, pairs }) => ({
    label: [...new Set([lowest, highest])].join("–"),
    value: pairs,
    height: Math.log1p(pairs),
  }));
  return columns("Pairs by degree: how many visits had both products (log scale)", points, ["Visits", "Pairs"]);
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
  return h("div", rows.length ? table(["Rows", "Why", "How many"], rows) : h("p.quiet", "Every row was used."));
}

async function makeLive({ id, dataset, built_at }) {
  const build = `build of ${time(built_at)}`;
  const detail = "Your site shows its lists within seconds. You can come back to the present build.";
  if (!(await confirmed(`Make the ${build} live?`, detail, "Make it live"))) return;
  toast(`Checking the ${build}…`);
  await send("POST", path`admin/v1/rollback/${dataset}`, { to: id }, { seconds: ROLLBACK_SECONDS });
  toast(`The ${build} is live.`);
}
