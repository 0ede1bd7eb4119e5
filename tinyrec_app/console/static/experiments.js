// The experiments: one's results, the list of them all, and the way to start and stop one.

import { action, confirmed, toast } from "./actions.js";
import { get, orElse, path, send } from "./api.js";
import { h, time } from "./dom.js";
import { designForm } from "./experiment-design.js";
import { changesByPromoting } from "./experiment-options.js";
import { experimentResults } from "./experiment-results.js";
import { link } from "./place.js";
import { empty, failure, polled, Refusal } from "./states.js";
import { table } from "./tables.js";

const RESULTS_MS = 5000;
const ENDING = "The experiment ends for good, and its results stay.";

export async function experiments({ name, start }) {
  const { all, slots } = await experimentsAndSlots();
  const shown = !start && (name ? all.find((one) => one.name === name) : all[0]);
  return [
    h("p.lead", "Split a slot's people between variants. Look as often as you like: the verdict allows for it."),
    name && !start && !shown && failure(`There is no experiment “${name}”.`),
    shown ? details(shown) : designCard(slots, all),
    polled(
      () => get("admin/v1/experiments"),
      (found) => listCard(found.experiments, Boolean(shown)),
    ),
  ];
}

async function experimentsAndSlots() {
  const [{ experiments: all }, { slots }] = await Promise.all([get("admin/v1/experiments"), get("admin/v1/slots")]);
  return { all, slots };
}

function runningOn(slotName, all) {
  return all.find(({ slot, stopped_at }) => slot === slotName && !stopped_at);
}

function designCard(slots, all) {
  const free = slots.filter(({ name }) => !runningOn(name, all));
  if (free.length) return h("section.card", h("h2", "Start an experiment"), designForm(free));
  const toSlots = h("a.button", { href: link("slots") }, "Go to Slots");
  return slots.length
    ? empty("Every slot is being tested", "A slot has one experiment at a time. Stop one, or add a slot.", toSlots)
    : empty("No slots yet", "An experiment runs on a slot, so make one first.", toSlots);
}

function details(experiment) {
  return [
    polled(() => standingOf(experiment.name), controlCard),
    polled(
      () => get(path`api/v1/experiments/${experiment.name}`),
      (results) => experimentResults(results, experiment),
      RESULTS_MS,
    ),
  ];
}

/** The experiment as it is now, the variants whose promotion would change its slot, and what keeps all from it. */
async function standingOf(name) {
  const { all, slots } = await experimentsAndSlots();
  const experiment = all.find((one) => one.name === name);
  if (!experiment) throw new Refusal(`There is no experiment “${name}” any more.`);
  const slot = slots.find((one) => one.name === experiment.slot);
  const running = runningOn(experiment.slot, all);
  if (!slot) return { experiment, promotions: [], obstacle: "Its slot has been removed." };
  if (running && running !== experiment) {
    return { experiment, promotions: [], obstacle: `Nothing can be promoted while ${running.name} runs on this slot.` };
  }
  const promotions = experiment.variants
    .map((variant) => ({ variant: variant.name, changes: changesByPromoting(variant, experiment, slot) }))
    .filter(({ changes }) => changes.length);
  return { experiment, promotions };
}

function controlCard({ experiment, promotions, obstacle }) {
  const { name, slot, stopped_at } = experiment;
  const promotion = ({ variant, changes }) =>
    h(
      "div.promotion",
      { role: "group", "aria-label": `Promoting ${variant}` },
      changeList(changes),
      action(`Promote ${variant}`, () => promote(name, variant)),
    );
  return h(
    "section.card",
    { "aria-label": name },
    h(
      "div.experiment-title",
      h("h2", name, h("span.tag", slot), h(stopped_at ? "span.tag" : "span.tag.good", state(experiment))),
      !stopped_at && action("Stop", () => stop(name)),
    ),
    promotions.map(promotion),
    obstacle && h("p.quiet", obstacle),
  );
}

function changeList(changes) {
  const line = ({ title, from, to }) => h("li", h("span.quiet", `${title}: `), `${from} → `, h("b", to));
  return h("ul.option-changes", changes.map(line));
}

function state({ stopped_at, promoted }) {
  if (!stopped_at) return "running";
  return `stopped ${time(stopped_at)}${promoted ? `, ${promoted} promoted` : ""}`;
}

function listCard(all, offersAnother) {
  const cells = (one) => [
    h("a", { href: link("experiments", { name: one.name }) }, one.name),
    one.slot,
    one.variants.map(({ name }) => name).join(", "),
    time(one.started_at),
    state(one),
  ];
  const another = h("a.button", { href: link("experiments", { start: "new" }) }, "Start another");
  return (
    all.length > 0 &&
    h(
      "section.card",
      { "aria-label": "All experiments" },
      h("h2", "All experiments"),
      table(["Name", "Slot", "Variants", "Started", "State"], all.map(cells)),
      offersAnother && h("div.buttons", another),
    )
  );
}

async function stop(name) {
  const standing = await standingOf(name);
  const { slot, stopped_at } = standing.experiment;
  if (stopped_at) throw new Refusal(`Nothing was done: ${name} was already ${state(standing.experiment)}.`);
  const effect = `${ENDING} The slot ${slot} keeps its options.`;
  if (!(await confirmed(`Stop ${name}?`, effect, "Stop"))) return;
  await stopIfUnchanged(standing);
  toast(`Stopped ${name}.`);
}

async function promote(name, variant) {
  const [standing, { winner, verdict }] = await Promise.all([
    standingOf(name),
    orElse(get(path`api/v1/experiments/${name}`), {}),
  ]);
  const { experiment, promotions, obstacle } = standing;
  const promotion = promotions.find((one) => one.variant === variant);
  if (!promotion) throw new Refusal(obstacle ?? `Nothing was done: the slot already has the options of ${variant}.`);
  const effect = [
    verdict && winner !== variant && `${variant} has not won. ${verdict} `,
    experiment.stopped_at ? `The experiment was ${state(experiment)}. ` : `${ENDING} `,
    `The slot ${experiment.slot} changes for everyone:`,
    changeList(promotion.changes),
  ];
  if (!(await confirmed(`Promote ${variant}?`, effect, "Promote"))) return;
  await stopIfUnchanged(standing, variant);
  toast(`Promoted ${variant}.`);
}

/** A question may stay open for long, while somebody else stops the experiment or edits its slot. */
async function stopIfUnchanged(standing, promoted) {
  const { name } = standing.experiment;
  if (JSON.stringify(await standingOf(name)) !== JSON.stringify(standing)) {
    throw new Refusal(`Nothing was done, since ${name} or its slot changed meanwhile. Look again.`);
  }
  await send("POST", path`admin/v1/experiments/${name}/stop`, { promote: promoted });
}
