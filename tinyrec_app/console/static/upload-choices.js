// What a person can say of how to read an upload: which column has each role, and the rarer settings.
//
// The server's messages name these controls by their labels, in tinyrec/readers/advice.py.

import { get, orElse } from "./api.js";
import { count, h } from "./dom.js";
import { check, choice, field } from "./forms.js";

const NONE = "none";
const TIME_OF_DAY = "time_of_day";
const ZONE_KEY = "tinyrec-upload-zone";
const FROM_THE_FILE = ["", "As the file shows"];
const LISTS = ["purchase_events", "refund_events"];

/** Shown even where the file has no such column. */
const MAIN_ROLES = {
  products: ["item", "title", "picture", "link", "price", "category", "stock"],
  orders: ["item", "time", "quantity", "order", "user", "price"],
};

const ENCODINGS = [
  ["", "UTF-8"],
  ["cp1252", "Western European"],
  ["cp1250", "Central European"],
  ["cp1251", "Cyrillic"],
  ["cp1253", "Greek"],
  ["cp1254", "Turkish"],
  ["cp1255", "Hebrew"],
  ["cp1256", "Arabic"],
  ["cp874", "Thai"],
  ["cp932", "Japanese"],
  ["gb18030", "Simplified Chinese"],
  ["cp950", "Traditional Chinese"],
  ["cp949", "Korean"],
  ["mac_roman", "Western European (Mac)"],
  ["utf-16", "UTF-16"],
];
const DATE_ORDERS = [
  FROM_THE_FILE,
  ["dmy", "Day first: 31/01/25"],
  ["mdy", "Month first: 01/31/25"],
  ["ymd", "Year first: 25/01/31"],
];
const DECIMAL_MARKS = [FROM_THE_FILE, ["point", "Point: 1,234.50"], ["comma", "Comma: 1.234,50"]];
const CONFLICTS = [
  ["keep", "Keep the stored sale"],
  ["replace", "The file is right"],
  ["add", "It is another sale"],
];

export class Choices {
  /** As the server takes them. */
  settings = { columns: {} };
  #groups = [];
  #asked = [];
  #spare = [];
  #hasNoHeader = false;
  #recent = 0;
  /** Once a control has mattered it stays in sight, so that nothing moves under the pointer. */
  #inSight;
  #kind;
  #zones;

  static async of(kind) {
    const { zones } = await orElse(get("admin/v1/timezones"), { zones: [] });
    return new Choices(kind, [...new Set(["UTC", ...zones])]);
  }

  constructor(kind, zones) {
    [this.#kind, this.#zones] = [kind, zones];
    this.#inSight = new Set([...MAIN_ROLES[kind], kind === "orders" ? "timezone" : "is_whole"]);
    // Orders without ids are known by their times, so files that overlap must be read in one zone.
    if (zones.includes(localStorage.getItem(ZONE_KEY))) this.settings.timezone = localStorage.getItem(ZONE_KEY);
  }

  /** Learns from a preview. It returns whether that has changed the settings, which then need another. */
  follow(report) {
    if (report.groups.length) [this.#groups, this.#spare] = [report.groups, report.spare_columns];
    this.#asked = report.asked_roles;
    const found = this.#roles.filter(({ role, columns }) => columns.length && !(role in this.settings.columns));
    for (const name of [...found.map(({ role }) => role), ...report.asked_roles, ...report.advised])
      this.#inSight.add(name);
    if (report.asked_roles.includes("available")) this.#inSight.add("stock");
    if (report.advised.includes("columns") || this.#columnsOf("time").length > 1) this.#inSight.add(TIME_OF_DAY);
    if (report.asked_roles.includes("item")) this.#inSight.add("no_header");
    if (report.orders) this.#recent = report.orders.recent;
    // The load must do what the preview showed, even if an experiment starts in between.
    if (report.orders) this.settings.counts_in_results ??= report.orders.counts_in_results;
    // What the catalog keeps already would otherwise go stale, or be forgotten.
    if (this.settings.attributes || !report.known_attributes.length) return false;
    this.settings.attributes = report.known_attributes;
    this.#inSight.add("attributes");
    return true;
  }

  take({ dataset: { role, setting, attribute }, value, checked, type }) {
    const { settings } = this;
    if (role) this.#map(role, value);
    else if (attribute) settings.attributes = [...this.#attributesBut(attribute), ...(checked ? [attribute] : [])];
    else if (setting === "no_header") [this.#hasNoHeader, settings.columns] = [checked, {}];
    else if (LISTS.includes(setting))
      settings[setting] = value
        .split(",")
        .map((word) => word.trim())
        .filter(Boolean);
    else settings[setting] = type === "checkbox" ? checked : value.trim();
    if (setting === "timezone") localStorage.setItem(ZONE_KEY, value);
  }

  #map(role, column) {
    const { settings } = this;
    const [date, clock] = this.#columnsOf("time");
    for (const [other, given] of Object.entries(settings.columns)) {
      if (given === column && column !== NONE) delete settings.columns[other];
    }
    if (settings.attributes) settings.attributes = this.#attributesBut(column);
    if (role !== "time" && role !== TIME_OF_DAY) settings.columns[role] = column;
    else {
      const parts = role === "time" ? [column, clock] : [date, column];
      const joined = [...new Set(parts.filter((part) => part && part !== NONE))].join("+");
      if (joined) settings.columns.time = joined;
    }
  }

  #attributesBut(name) {
    return (this.settings.attributes ?? []).filter((other) => other !== name);
  }

  get #roles() {
    return this.#groups[0]?.roles ?? [];
  }

  /** Pairs of what the server is told and what is shown. To the server, a number is a column's place. */
  get #columns() {
    const pairOf = (name, n) => {
      const place = String(n + 1);
      if (name === place) return [place, `Column ${place}`];
      if (this.#hasNoHeader) return [place, `Column ${place}: ${name}`];
      return [/^(\d+|none)$/.test(name) ? place : name, name];
    };
    return [...new Map(this.#groups.flatMap(({ columns }) => columns.map(pairOf)))];
  }

  #columnsOf(role) {
    const given = this.settings.columns[role];
    if (!given) return this.#roles.find((one) => one.role === role)?.columns ?? [];
    return role === "time" && !this.#columns.some(([value]) => value === given) ? given.split("+") : [given];
  }

  drawn() {
    const [columns, others] = [this.#columnControls(), this.#otherControls()];
    const inSight = (controls) => controls.filter(([name]) => this.#inSight.has(name)).map(([, control]) => control);
    const rest = [...columns, ...others].filter(([name]) => !this.#inSight.has(name)).map(([, control]) => control);
    return h(
      "div",
      this.#recognised(),
      h("div.fields", inSight(columns)),
      h("div.fields", inSight(others)),
      h("details", h("summary", "More columns and choices"), h("div.fields", rest)),
      this.#recent > 0 && this.#resultsChoice(),
    );
  }

  #resultsChoice() {
    const label = `Count ${count(this.#recent, "recent order")} in Results and experiments`;
    const control = check(label, "orders-counts_in_results", this.settings.counts_in_results);
    control.querySelector("input").dataset.setting = "counts_in_results";
    const why = "These were placed since tracking began, and are not counted there yet. Undo cannot take that back.";
    return h("div.notice.results-choice", h("div.fields", control), h("small", why));
  }

  #recognised() {
    const [first, ...others] = this.#groups;
    if (!first) return null;
    const whose = (group) => (group.export ? h("span.tag.good", group.export) : "a plain table");
    const filesOf = ({ first, files }) => first + (files > 1 ? ` and ${count(files - 1, "more file")}` : "");
    const rolesOf = ({ roles }) =>
      roles.flatMap(({ label, columns }) => (columns.length ? `${label}: ${columns.join(", ")}` : [])).join("; ");
    return [
      h(
        "p",
        others.length ? `${filesOf(first)}: read as ` : "Read as ",
        whose(first),
        ". Check which column is which.",
      ),
      others.map((group) => h("p.quiet", `${filesOf(group)}: read as `, whose(group), `. ${rolesOf(group)}.`)),
    ];
  }

  #columnControls() {
    const main = MAIN_ROLES[this.#kind];
    const place = ({ role }) => (main.includes(role) ? main.indexOf(role) : main.length);
    return this.#roles
      .toSorted((a, b) => place(a) - place(b))
      .flatMap(({ role, label, is_required }) => {
        const columns = this.#columnsOf(role);
        const isOpen = is_required ? !columns.length : this.#asked.includes(role) && !columns.length;
        if (role !== "time") return [this.#columnChoice(role, label, columns, isOpen, is_required)];
        const clock = this.#columnChoice(TIME_OF_DAY, "Time of day", columns.slice(1));
        return [this.#columnChoice(role, label, columns.slice(0, 1), isOpen, true), clock];
      });
  }

  #columnChoice(role, label, columns, isOpen, isRequired) {
    const value = isOpen ? "" : columns.join("|") || NONE;
    const none = [NONE, role === TIME_OF_DAY ? "With the date" : "None"];
    const choices = [...(isRequired ? [] : [none]), ...this.#columns];
    // An export may take a role from several columns, or from within one.
    if (!choices.some(([own]) => own === value)) choices.unshift([value, columns.join(" or ") || "Choose…"]);
    const control = choice(label, `${this.#kind}-column-${role}`, value, choices, {
      "data-role": role,
      "aria-invalid": isOpen && "true",
    });
    if (isOpen) control.querySelector("option").disabled = true;
    return [role, control];
  }

  #otherControls() {
    const { settings } = this;
    const tagged = (name, control, shownBy = name) => {
      control.querySelector("input, select").dataset.setting = name;
      return [shownBy, control];
    };
    const id = (name) => `${this.#kind}-${name}`;
    const pick = (name, label, choices) => tagged(name, choice(label, id(name), settings[name], choices));
    const tick = (name, label) => tagged(name, check(label, id(name), Boolean(settings[name])));
    const text = (name, label, attributes, shownBy) =>
      tagged(name, field(label, id(name), [settings[name] ?? []].flat().join(", "), attributes), shownBy);
    const ofProducts = () => [
      text("currency", "Currency", { placeholder: "Such as GBP", maxlength: 3 }),
      tick("is_whole", "This is my whole catalog: remove the rest"),
      tick("allows_shrinking", "Allow a much smaller catalog"),
      tick("new_shops", "Accept new shops"),
    ];
    const ofOrders = () => [
      pick("conflicts", "Where a row contradicts a stored sale", CONFLICTS),
      text("id_prefix", "Name of this source", { placeholder: "Such as till-2", maxlength: 32 }),
      text("purchase_events", "Events that are sales", { placeholder: "purchase, order" }, "events"),
      text("refund_events", "Events that are returns", { placeholder: "refund" }, "events"),
    ];
    return [
      pick(
        "timezone",
        "Time zone",
        this.#zones.map((zone) => [zone, zone.replaceAll("_", " ")]),
      ),
      pick("date_order", "Order of dates", DATE_ORDERS),
      pick("decimal_mark", "Decimal mark", DECIMAL_MARKS),
      pick("encoding", "Encoding", ENCODINGS),
      ...(this.#kind === "products" ? ofProducts() : ofOrders()),
      tick("allows_many_bad", "Skip bad rows, however many"),
      tagged("no_header", check("The file has no row of headings", id("no_header"), this.#hasNoHeader)),
      ["attributes", this.#attributeChecks()],
    ];
  }

  #attributeChecks() {
    const ticked = this.settings.attributes ?? [];
    const checks = [...new Set([...this.#spare, ...ticked])].map((name, n) => {
      const control = check(name, `${this.#kind}-attribute-${n}`, ticked.includes(name));
      control.firstChild.dataset.attribute = name;
      return control;
    });
    return checks.length ? h("fieldset.whole", h("legend", "Keep for filters"), h("div.fields", checks)) : null;
  }
}
