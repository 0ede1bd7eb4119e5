// The experiments: one's results, the list of them all, and the way to start and stop one.

import { action, confirmed, toast } from "./actions.js";
import { get, orElse, path, send } from "./api.js";
import { h, time } from "./dom.js";
import { designForm } from "./experiment-design.js";
import { experimentResults } from "./experiment-results.js";
import { link } from "./place.js";
import { empty, later, polled } from "./states.js";
import { table } from "./tables.js";

const REFRESH_MS = 5000;

export function experiments({ name, start }) {
  const page = later(async () => {
    const [{ experiments: all }, { slots }] = await Promise.all([get("admin/v1/experiments"), get("admin/v1/slots")]);
    if (start || !all.length) return designCard(slots, all);
    const shown = name ? all.find((one) => one.name === name) : all[0];
    return [
      shown ? details(shown) : empty("No such experiment", "Choose one below."),
      h(
        "section.card",
        { "aria-label": "All experiments" },
        h("h2", "All experiments"),
        list(all),
        h("div.buttons", h("a.button", { href: link("experiments", { start: "new" }) }, "Start another")),
      ),
    ];
  });
  return [
    h("p.lead", "Split a slot's people between variants. Look as often as you like: the verdict allows for it."),
    page,
  ];
}

function designCard(slots, all) {
  const free = slots.filter(({ name }) => !all.some((one) => one.slot === name && !one.stopped_at));
  if (free.length) return h("section.card", h("h2", "Start an experiment"), designForm(free));
  return slots.length
    ? empty("Every slot is being tested", "A slot has one experiment at a time. Stop one, or make another slot.")
    : empty("No slots yet", "An experiment runs on a slot, so make one first:", "tinyrec slots set also-viewed");
}

function details(experiment) {
  const { name, slot, variants, stopped_at, promoted } = experiment;
  const promotions = variants
    .slice(stopped_at && promoted ? 0 : 1)
    .filter((variant) => variant.name !== promoted)
    .map((variant) => action(`Promote ${variant.name}`, () => stop(experiment, variant.name)));
  return [
    h(
      "section.card.slot",
      { "aria-label": name },
      h("h2", name, h("span.tag", slot), h(stopped_at ? "span.tag" : "span.tag.good", state(experiment))),
      h("div.buttons", promotions, !stopped_at && action("Stop", () => stop(experiment))),
    ),
    polled(
      () => get(path`api/v1/experiments/${name}`),
      (results) => experimentResults(results, experiment),
      REFRESH_MS,
    ),
  ];
}

function state({ stopped_at, promoted }) {
  if (!stopped_at) return "running";
  return `stopped ${time(stopped_at)}${promoted ? `, ${promoted} promoted` : ""}`;
}

function list(all) {
  const cells = (one) => [
    h("a", { href: link("experiments", { name: one.name }) }, one.name),
    one.slot,
    one.variants.map(({ name }) => name).join(", "),
    time(one.started_at),
    state(one),
  ];
  return table(["Name", "Slot", "Variants", "Started", "State"], all.map(cells));
}

async function stop({ name, slot, stopped_at }, promote) {
  const effect = promote ? `The slot ${slot} gets the options of ${promote}.` : `The slot ${slot} keeps its options.`;
  const { winner, verdict } = await orElse(get(path`api/v1/experiments/${name}`), {});
  const doubt = promote && verdict && winner !== promote && `${promote} has not won. ${verdict}`;
  const detail = [doubt, !stopped_at && "The experiment ends for good, and its results stay.", effect]
    .filter(Boolean)
    .join(" ");
  if (!(await confirmed(promote ? `Promote ${promote}?` : `Stop ${name}?`, detail, promote ? "Promote" : "Stop")))
    return;
  await send("POST", path`admin/v1/experiments/${name}/stop`, { promote });
  toast(promote ? `Promoted ${promote}.` : `Stopped ${name}.`);
}
