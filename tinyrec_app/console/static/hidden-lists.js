// Uploaded lists of products to hide, such as those that are out of stock.

import { action, confirmed, toast } from "./actions.js";
import { get, orElse, path, query, send } from "./api.js";
import { count, h, number } from "./dom.js";
import { field, form } from "./forms.js";
import { withDetails } from "./items.js";
import { where, whereTag } from "./rule-table.js";
import { polled } from "./states.js";
import { table } from "./tables.js";

const ABOUT =
  "Upload a table of products, or one id on each line. Of a stock file or a feed, only what is out of stock is hidden. " +
  "It replaces the list of that name, so what is back in stock returns.";

const storedLists = async () => (await get("admin/v1/rules", { limit: 1 })).lists;
const routeOf = ({ name, slot }) => path`admin/v1/lists/${name}` + query({ slot });

export function hiddenLists(whereChoice) {
  const file = field("File", "file", null, { type: "file", required: true });
  async function submit({ name, list_slot: slot = "", file: chosen }) {
    if (await upload({ name, slot }, chosen)) file.querySelector("input").value = "";
  }
  return h(
    "section.card",
    { "aria-label": "Hidden lists" },
    h("h2", "Hidden lists"),
    h("p.quiet", ABOUT),
    polled(storedLists, (lists) => lists.length > 0 && table(["List", "Products", "Where", ""], lists.map(cells))),
    form("Hide the list", submit, field("Name", "name", "out-of-stock", { required: true }), file, whereChoice),
  );
}

function cells(list) {
  const remove = async () => {
    const detail = `It no longer hides its ${count(list.items, "product")} ${where(list.slot)}.`;
    if (!(await confirmed(`Remove the list ${list.name}?`, detail, "Remove"))) return;
    await send("DELETE", routeOf(list));
    toast(`Removed the list ${list.name}, ${where(list.slot)}.`);
  };
  const label = `Remove the list ${list.name}, ${where(list.slot)}`;
  return [list.name, number(list.items), whereTag(list), action("Remove", remove, { "aria-label": label })];
}

async function upload({ name, slot }, file) {
  const old = (await storedLists()).find((list) => list.name === name && list.slot === slot);
  const detail =
    old && `It now hides ${count(old.items, "product")} ${where(slot)}. Those that ${file.name} lacks will return.`;
  if (old && !(await confirmed(`Replace the list ${name}?`, detail, "Replace"))) return false;
  const { items, added, removed, sample, bad, doubts } = await send("PUT", routeOf({ name, slot }), file);
  const findings = (kinds, fate) =>
    Object.entries(kinds).map(
      ([why, { count: n, examples }]) => `${number(n)} ${fate}: ${why} (line ${examples[0].line}).`,
    );
  const sentences = [
    `${name} hides ${count(items, "product")} ${where(slot)}: ${number(added)} new, and ${number(removed)} gone from it.`,
    await aboutUnknown(sample, items),
    ...findings(bad, "skipped"),
    ...findings(doubts, "worth a look"),
  ];
  toast(sentences.filter(Boolean).join(" "));
  return true;
}

/** A list of titles, or of another system's ids, hides nothing. */
async function aboutUnknown(sample, total) {
  const [items, found] = await Promise.all([withDetails(sample), orElse(get("admin/v1/find/items"), { items: [] })]);
  const unknown = items.filter(({ title }) => !title);
  if (!unknown.length || !found.items.some(({ title }) => title)) return null;
  const among = sample.length < total ? `the first ${sample.length}` : "them";
  return `The catalog lacks ${number(unknown.length)} of ${among}, such as “${unknown[0].itemid}”. Check the ids.`;
}
