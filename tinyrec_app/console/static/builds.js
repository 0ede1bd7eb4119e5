// How the last rebuild went, when the next one runs, and the button that starts one now.

import { action, confirmed } from "./actions.js";
import { get, send } from "./api.js";
import { count, h, time } from "./dom.js";
import { link } from "./place.js";
import { changed, polled } from "./states.js";

const ROUTE = "admin/v1/rebuild";
const REFRESH_MS = 1500;
const MINUTE_MS = 60_000;

export function buildStatus() {
  let wasRunning = false;
  async function load() {
    const { last, next_at, built_at } = await get(ROUTE);
    const isRunning = last?.outcome === "running";
    if (wasRunning && !isRunning) setTimeout(changed); // the rest of the page may tell of the new build
    wasRunning = isRunning;
    // To the minute, so that the box is not drawn again for the same words.
    return { last, built_at, nextAt: next_at && Math.ceil(Date.parse(next_at) / MINUTE_MS - 0.01) * MINUTE_MS };
  }
  return h("section.card.build-status", { "aria-label": "Building" }, polled(load, status, REFRESH_MS));
}

function status({ last, built_at, nextAt }) {
  const isRunning = last?.outcome === "running";
  const buildNow = () => isRunning || send("POST", ROUTE);
  return [
    h(
      "div.build-state",
      h(
        "div",
        h("p", h("strong", built_at ? `The live lists were built on ${time(built_at)}.` : "Nothing is built yet.")),
        h(
          "p.quiet",
          nextAt
            ? `The next build runs by ${time(nextAt)}, if there are new orders or events.`
            : "This server never builds by itself, so press Build now when there is something new.",
        ),
      ),
      action(isRunning ? "Building…" : "Build now", buildNow, {
        id: "build-now",
        class: "primary",
        "aria-disabled": isRunning && "true",
      }),
    ),
    last && outcome(last, built_at),
  ];
}

function outcome({ outcome, started_at, seconds, cause, would_shrink }, built_at) {
  const when = time(started_at);
  const stays = built_at ? " The live lists stay as they were." : "";
  const notice = (tone, ...words) => h(`div.notice${tone}`, { role: tone === ".bad" && "alert" }, words);
  switch (outcome) {
    case "running":
      return h(
        "div.build-progress",
        h("progress", { "aria-label": "Building" }),
        `Building for ${duration(seconds)}. You can leave this page.`,
      );
    case "built":
      return notice(".good", `The build of ${when} succeeded${seconds === null ? "" : `, in ${duration(seconds)}`}.`);
    case "nothing new":
      return h("p.quiet", `On ${when} there was nothing new to build.`);
    case "too little data":
      return notice(
        "",
        `On ${when} there was too little to build from. A build needs two products that one shopper bought or viewed on the same day. `,
        h("a", { href: link("setup") }, "Upload orders"),
        " that have an order number or a customer, or wait for visits.",
      );
    case "interrupted":
      return notice(
        "",
        `The build of ${when} was cut off, as when a server stops.${stays} Press Build now to try again.`,
      );
    default:
      return notice(
        ".bad",
        h("p", `The build of ${when} ${outcome === "refused" ? "was refused" : "failed"}: ${cause}.${stays}`),
        would_shrink
          ? action("Build anyway", buildAnyway)
          : h("p", "If it happens again, show this to whoever looks after the server."),
      );
  }
}

async function buildAnyway() {
  const detail =
    "Do this if you removed orders on purpose. The lists will know far less, and you can go back on the Builds page.";
  if (await confirmed("Replace the lists with a far smaller build?", detail, "Build anyway"))
    await send("POST", ROUTE, { may_shrink: true });
}

function duration(seconds) {
  return seconds < 120 ? count(Math.max(1, Math.round(seconds)), "second") : count(Math.round(seconds / 60), "minute");
}
