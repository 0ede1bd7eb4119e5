// Uploaded lists of products to hide, such as those that are out of stock.

import { action, confirmed, toast } from "./actions.js";
import { get, orElse, path, query, send } from "./api.js";
import { count, fill, h, number } from "./dom.js";
import { choice, field, form } from "./forms.js";
import { named, withDetails } from "./items.js";
import { link } from "./place.js";
import { where, whereTag } from "./rule-table.js";
import { later, polled } from "./states.js";
import { table } from "./tables.js";

const ABOUT =
  "Upload a table of products, or one id on each line. Of a stock file or a feed, only what is out of stock is hidden. " +
  "It replaces the list of that name, so what is back in stock returns.";
const SAMPLE_SHOWN = 6;

const storedLists = async () => (await get("admin/v1/rules", { limit: 1 })).lists;
const routeOf = ({ name, slot }) => path`admin/v1/lists/${name}` + query({ slot });

export function hiddenLists(whereChoice) {
  const file = field("File", "file", null, { type: "file", required: true, onchange: () => showColumns([]) });
  const [stockChoice, preview] = [h("div.group"), h("div.later")];
  const fields = form(
    "Hide the list",
    submit,
    field("Name", "name", "out-of-stock", { required: true }),
    file,
    stockChoice,
    whereChoice,
  );

  function showColumns(columns) {
    const choices = [
      ["", "Found by its name"],
      ["none", "None: hide every row"],
      ...columns.map((name, n) => [n + 1, name]),
    ];
    fill(stockChoice, columns.length > 1 && choice("Stock column", "stock", "", choices));
  }

  function showPreview() {
    const { file: chosen, stock } = Object.fromEntries(new FormData(fields));
    const load = async () => {
      const found = await previewOf(chosen, stock);
      if (!fields.elements.stock && fields.elements.file.files[0] === chosen) showColumns(found.columns);
      return described(found);
    };
    fill(preview, chosen.name && later(load));
  }

  async function submit({ name, list_slot: slot = "", file: chosen, stock }) {
    if (!(await upload({ name, slot }, chosen, stock))) return;
    fields.elements.file.value = "";
    fill(stockChoice);
    fill(preview);
  }

  fields.addEventListener("change", ({ target }) => ["file", "stock"].includes(target.name) && showPreview());
  return h(
    "section.card",
    { "aria-label": "Hidden lists" },
    h("h2", "Hidden lists"),
    h("p.quiet", ABOUT),
    polled(storedLists, (lists) => lists.length > 0 && table(["List", "Products", "Where", ""], lists.map(cells))),
    fields,
    preview,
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
  return [
    h("a", { href: link("rules", { list: list.name, in: list.slot }) }, list.name),
    number(list.items),
    whereTag(list),
    action("Remove", remove, { "aria-label": label }),
  ];
}

/** With `warnings`: the ways in which it may hide other than what is meant. */
async function previewOf(file, stock) {
  const found = await send("POST", `admin/v1/list-previews${query({ file: file.name, stock })}`, file);
  const [sample, { items }] = await Promise.all([
    withDetails(found.sample),
    orElse(get("admin/v1/find/items"), { items: [] }),
  ]);
  const unknown = items.some(({ title }) => title) ? sample.filter(({ title }) => !title) : [];
  const among = sample.length < found.items ? `the first ${sample.length}` : "them";
  const idColumns = sample.some(({ shopid }) => shopid) ? 2 : 1;
  const mayHaveStock = !found.goes_by_stock && !stock && found.columns.length > idColumns;
  const warnings = [
    mayHaveStock &&
      "No column was recognised as stock, so every row would be hidden. If there is one, choose it as the stock column.",
    unknown.length > 0 &&
      `The catalog lacks ${number(unknown.length)} of ${among}, such as “${unknown[0].itemid}”. A list needs ids, and not titles.`,
  ];
  return { ...found, sample, warnings: warnings.filter(Boolean) };
}

function described({ rows, items, sample, goes_by_stock, warnings, bad, doubts }) {
  const findings = (kinds, fate) =>
    Object.entries(kinds).map(([why, { count: n, examples }]) =>
      h("p.notice", `${number(n)} ${fate}: ${why} (line ${examples[0].line}).`),
    );
  const which = goes_by_stock ? ", which the file calls out of stock" : "";
  return [
    h("p", `Of ${count(rows, "row")}, this would hide ${count(items, "product")}${which}. Nothing is hidden yet.`),
    warnings.map((text) => h("p.notice.bad", text)),
    findings(bad, "skipped"),
    findings(doubts, "worth a look"),
    h("div.halves", sample.slice(0, SAMPLE_SHOWN).map(named)),
  ];
}

async function upload({ name, slot }, file, stock) {
  const [lists, { items: toHide, warnings }] = await Promise.all([storedLists(), previewOf(file, stock)]);
  const old = lists.find((list) => list.name === name && list.slot === slot);
  const returning =
    old && `It now hides ${count(old.items, "product")} ${where(slot)}. Those that ${file.name} lacks will return.`;
  const cautions = [returning, ...warnings].filter(Boolean).map((text) => h("p", text));
  const [question, verb] = old
    ? [`Replace the list ${name}?`, "Replace"]
    : [`Hide ${count(toHide, "product")}?`, "Hide them"];
  if (cautions.length && !(await confirmed(question, cautions, verb))) return false;
  const route = path`admin/v1/lists/${name}` + query({ slot, file: file.name, stock });
  const { items, added, removed, load } = await send("PUT", route, file);
  async function undo() {
    await send("POST", `admin/v1/loads/${load}/undo`);
    toast(`The list ${name} is as it was.`);
  }
  toast(
    `${name} hides ${count(items, "product")} ${where(slot)}: ${number(added)} new, and ${number(removed)} gone from it.`,
    undo,
  );
  return true;
}
