// The list of past loads, and undoing one.

import { action, confirmed, toast } from "./actions.js";
import { asSentence, get, path, query, send } from "./api.js";
import { count, h, time } from "./dom.js";
import { polled } from "./states.js";
import { table } from "./tables.js";
import { LONGEST_WORK, progressOf } from "./upload-progress.js";

const AT_FIRST = 10;
const MOST = 1000;
/** A load remembers no more of its files' names. */
const NAMES_KEPT = 20;
const SUBJECTS = { sales: "Orders", items: "Products", feed: "Product feed", categories: "Categories" };
const STATES = { unfinished: "Running, or cut short", "partly undone": "Partly undone", undone: "Undone" };

export function loadsTable() {
  let limit = AT_FIRST;
  const more = () => action("Show earlier loads", async () => (limit = Math.min(4 * limit, MOST)));
  return polled(
    () => get("admin/v1/loads", { limit }),
    ({ loads, has_more }) => {
      if (!loads.length) return h("p.quiet", "Nothing has been loaded yet.");
      const rows = table(["Files", "Of", "When", "Changes", ""], loads.map(cellsOf));
      return [h("div.card.plain.loads", rows), has_more && limit < MOST && h("div.buttons", more())];
    },
  );
}

function cellsOf(load) {
  const state = STATES[load.state] && h("span.tag", STATES[load.state]);
  const whyNot = load.state !== "undone" && load.why_not_undone ? h("small", asSentence(load.why_not_undone)) : null;
  return [
    [h("span.quiet", `${load.id}. `), filesOf(load)],
    subjectOf(load),
    time(load.time),
    [load.summary, " ", state, whyNot],
    !load.why_not_undone && undoButton(load, "Undo", { "aria-label": `Undo load ${load.id}` }),
  ];
}

function filesOf({ files }) {
  if (files.length < 3) return files.join(" and ");
  return `${files[0]} and ${files.length < NAMES_KEPT ? "" : "at least "}${files.length - 1} more`;
}

function subjectOf({ kind, list, slot }) {
  return SUBJECTS[kind] ?? `Hidden list ${list}${slot && ` in ${slot}`}`;
}

export function undoButton(load, label, attributes) {
  async function undo() {
    const detail = [
      `This takes back what ${filesOf(load)} changed. What a later load has changed again stays as it is.`,
      load.kind === "sales" && " Any orders that it counted in Results and experiments stay counted there.",
    ];
    if (!(await confirmed(`Undo load ${load.id}?`, detail, "Undo it"))) return;
    // In the toast, since the button's own place is drawn again as the load's state changes.
    const { ticket, bar } = progressOf("Undoing");
    toast(bar);
    const route = path`admin/v1/loads/${load.id}/undo` + query({ ticket });
    const { left, later_loads } = await send("POST", route, undefined, LONGEST_WORK);
    const words = [`Load ${load.id} is undone.`];
    if (left) words.push(`Later loads had changed ${count(left, "thing")} again, and that stays.`);
    if (later_loads.length) {
      words.push(
        `If the files of a later load (${later_loads.slice(0, 10).join(", ")}) said the same, load those again.`,
      );
    }
    toast(words.join(" "));
  }
  return action(label, undo, attributes);
}
