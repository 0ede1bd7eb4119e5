// A slot's filter, boosts and caps as rows of controls. Each editor has `read()`, which gives what the server takes.

import { fill, h } from "./dom.js";
import { choice, field, numberField } from "./forms.js";
import { categoryPicker, shopPicker } from "./pickers.js";

const WRITTEN_OUT = "";
const MOST_ROWS = 10;
const FIELD_TITLES = {
  old_price: "Old price",
  item: "Product id",
  tags: "Tag",
  added: "Date added",
  group: "Variant group",
};
const FIRST_FIELDS = ["price", "category", "brand", "tags"];

/** By the kind of field, each test as it is written and as it is read. `?` is the value, and `@` the page's product's. */
const EQUALITY = [
  ["= ?", "is"],
  ["!= ?", "is not"],
  ["= @", "is that of the page's product"],
  ["!= @", "is not that of the page's product"],
];
const TESTS = {
  number: [
    ["< ?", "is under"],
    ["<= ?", "is at most"],
    ["> ?", "is over"],
    [">= ?", "is at least"],
    ["= ?", "is"],
    ["< @", "is under that of the page's product"],
    ["> @", "is over that of the page's product"],
    ["IS NOT NULL", "is known"],
  ],
  time: [
    [">= ?", "is on or after"],
    ["< ?", "is before"],
  ],
  flag: [
    ["= true", "is yes"],
    ["= false", "is no"],
  ],
  text: [...EQUALITY, ["IS NOT NULL", "is known"]],
};
const testsOf = (kind) => TESTS[kind] ?? EQUALITY;

let controlsMade = 0;
const newName = () => `control-${++controlsMade}`;

function fieldChoices(fields) {
  const names = new Set([...FIRST_FIELDS, ...Object.keys(fields)]);
  return [...names].map((name) => [name, FIELD_TITLES[name] ?? name[0].toUpperCase() + name.slice(1)]);
}

function written({ name, test, value }, fields) {
  if (name === WRITTEN_OUT) return value.trim();
  if (test.includes("?") && !value.trim()) return "";
  const quoted = (text) => (/^(?!(and|or|not|in|is|null|true|false)$)[a-z_][\w.]*$/.test(text) ? text : `"${text}"`);
  const literal = fields[name] === "number" ? String(Number(value)) : `'${value.trim().replaceAll("'", "''")}'`;
  return `${quoted(name)} ${test.replace(/[?@]/, (mark) => (mark === "?" ? literal : quoted(`item.${name}`)))}`;
}

function joined(conditions, fields) {
  const texts = conditions.map((one) => [one, written(one, fields)]).filter(([, text]) => text);
  const needsBrackets = (one, text) => texts.length > 1 && one.name === WRITTEN_OUT && /\bor\b/i.test(text);
  return texts.map(([one, text]) => (needsBrackets(one, text) ? `(${text})` : text)).join(" AND ");
}

/** Rows that give this very text again. If there are none, it is one row that has it written out. */
function parsed(text, fields) {
  const asRow = (part) => {
    const [, literal = ""] = part.match(/[=<>] ('.*'|-?[\d.]+)$/s) ?? [];
    const value = literal.startsWith("'") ? literal.slice(1, -1).replaceAll("''", "'") : literal;
    const every = Object.entries(fields).flatMap(([name, kind]) =>
      testsOf(kind).map(([test]) => ({ name, test, value })),
    );
    const fitsItsControl = ({ name }) => fields[name] !== "time" || /^\d{4}-\d\d-\d\d$/.test(value);
    return every.find((row) => written(row, fields) === part && fitsItsControl(row));
  };
  const rows = text ? text.split(" AND ").map(asRow) : [];
  return rows.every(Boolean) ? rows : [{ name: WRITTEN_OUT, value: text }];
}

function conditionRow(fields, { name, test, value } = { name: "price", value: "" }) {
  const [testPlace, valuePlace] = [h("div.group"), h("div.group")];
  const choices = [...fieldChoices(fields), [WRITTEN_OUT, "Written out…"]];
  const fieldChoice = choice("Field", newName(), name, choices, { onchange: () => showTests(undefined, "") });
  const read = () => ({
    name: fieldChoice.lastChild.value,
    test: testPlace.querySelector("select")?.value,
    value: valuePlace.querySelector("[name]")?.value ?? "",
  });

  function showTests(test, value) {
    const { name } = read();
    const onchange = () => showValue(read().value);
    fill(testPlace, name !== WRITTEN_OUT && choice("Test", newName(), test, testsOf(fields[name]), { onchange }));
    showValue(value);
  }

  function showValue(value) {
    const { name, test } = read();
    const picker = { category: categoryPicker, shop: shopPicker }[name];
    const type = { number: "number", time: "date" }[fields[name]];
    const example = "price < 1.2 * item.price OR brand = 'Acme'";
    if (name === WRITTEN_OUT)
      fill(valuePlace, field("Condition", newName(), value, { required: true, placeholder: example }));
    else if (!test.includes("?")) fill(valuePlace);
    else if (picker) fill(valuePlace, picker("Value", newName(), value, { required: true }));
    else fill(valuePlace, field("Value", newName(), value, { type, step: "any", required: true }));
  }

  showTests(test, value);
  return { controls: [fieldChoice, testPlace, valuePlace], read };
}

/** Rows that can be added and taken out. `makeRow` gives a row's `controls` and its `read()`. */
function rowsOf(noun, makeRow, given) {
  const reads = new Map();
  const list = h("div.condition-rows");
  const add = h(
    "button.once",
    { type: "button", onclick: () => addRow().querySelector("input, select").focus() },
    `Add a ${noun}`,
  );

  function addRow(value) {
    const { controls, read } = makeRow(value);
    const onclick = () => {
      reads.delete(row);
      row.remove();
      afterChange();
      add.focus();
    };
    const row = h(
      "div.fields",
      controls,
      h("button.once", { type: "button", "aria-label": `Take out this ${noun}`, onclick }, "×"),
    );
    reads.set(row, read);
    list.append(row);
    afterChange();
    return row;
  }

  function afterChange() {
    add.hidden = reads.size >= MOST_ROWS;
    list.dispatchEvent(new Event("change", { bubbles: true }));
  }

  for (const value of given) addRow(value);
  return { element: [list, add], read: () => [...reads.values()].map((read) => read()) };
}

/** `fields` are the kinds of the catalog's fields, by name. */
export function filterEditor(fields, text) {
  const { element, read } = rowsOf("condition", (row) => conditionRow(fields, row), parsed(text, fields));
  return { element, read: () => joined(read(), fields) };
}

export function boostsEditor(fields, boosts) {
  function makeRow(boost) {
    const [, factor = "1.5", text = ""] = boost?.match(/^([^:]*):(.*)$/s) ?? [];
    const rows = parsed(text, fields);
    const condition = conditionRow(fields, rows.length > 1 ? { name: WRITTEN_OUT, value: text } : rows[0]);
    const times = field("Times", newName(), factor.trim(), {
      type: "number",
      min: 0,
      max: 1000,
      step: "any",
      required: true,
    });
    times.classList.add("short");
    const read = () => [times.lastChild.value, written(condition.read(), fields)];
    return { controls: [times, condition.controls], read };
  }
  return pairs(rowsOf("boost", makeRow, boosts));
}

export function capsEditor(fields, caps) {
  function makeRow(cap = "2:brand") {
    const [, most, name] = cap.match(/^\s*(.*?)\s*:\s*(.*?)\s*$/s);
    const choices = new Map(fieldChoices(fields));
    const controls = [
      numberField("At most", newName(), most),
      choice("With one", newName(), name, [...choices.set(name, choices.get(name) ?? name)]),
    ];
    return { controls, read: () => controls.map((control) => control.lastChild.value) };
  }
  return pairs(rowsOf("cap", makeRow, caps));
}

/** As `A:B`, less any row that is not filled in yet. */
function pairs({ element, read }) {
  return { element, read: () => read().flatMap((pair) => (pair.every(Boolean) ? [pair.join(":")] : [])) };
}
