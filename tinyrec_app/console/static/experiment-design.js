// The form that starts an experiment.

import { toast } from "./actions.js";
import { send } from "./api.js";
import { h } from "./dom.js";
import { METRICS } from "./experiment-results.js";
import { check, choice, field, form, numberField, showIf } from "./forms.js";
import { STRATEGY_CHOICES } from "./labels.js";
import { go } from "./place.js";

const MOST_VARIANTS = 10;
const MAIN_METRICS = ["all_orders", "all_revenue", "conversion", "clicks", "item_ctr", "impression_ctr"];
const NOTHING = "nothing";

export function designForm(slots) {
  const rows = h("div.variants");
  const slotNamed = (name) => slots.find((slot) => slot.name === name);
  const button = (label, onclick) => h("button", { type: "button", onclick }, label);
  const add = button("Add a variant", () => setCount(rows.children.length + 1));
  const drop = button("Remove the last", () => setCount(rows.children.length - 1));
  const slotChoices = slots.map(({ name }) => [name, name]);
  const metricChoices = MAIN_METRICS.map((name) => [name, METRICS[name]]);
  const fields = form(
    "Start",
    (values) => start(values, rows.children.length),
    field("Name", "name", "", { required: true, placeholder: "try-session" }),
    choice("Slot", "slot", slots[0].name, slotChoices, { onchange: () => setCount(rows.children.length, true) }),
    choice("Main metric", "metric", MAIN_METRICS[0], metricChoices),
    field("Smallest lift worth finding, %", "lift", 5, {
      type: "number",
      min: 0.1,
      max: 100,
      step: 0.1,
      required: true,
    }),
    rows,
    h("p.quiet.whole", "The first is the control. The metric and the split cannot be changed once it runs."),
    add,
    drop,
  );
  function setCount(count, anew) {
    const slot = slotNamed(fields.elements.slot.value);
    const kept = anew ? [] : [...rows.children];
    rows.replaceChildren(...Array.from({ length: count }, (_, n) => kept[n] ?? variantRow(n, slot)));
    [add.hidden, drop.hidden] = [count >= MOST_VARIANTS, count <= 2];
  }
  setCount(2);
  return fields;
}

function variantRow(n, slot) {
  const others = [numberField("Limit", `limit-${n}`, slot.limit, 50), check("Fill", `fill-${n}`, slot.fill)];
  const onchange = ({ target }) => showOthers(target.value);
  const showOthers = (shows) => others.forEach((label) => showIf(label.querySelector("input"), shows !== NOTHING));
  const shows = slot.off ? NOTHING : slot.strategy;
  showOthers(shows);
  return h(
    "div.fields",
    { role: "group", "aria-label": `Variant ${n + 1}` },
    field("Variant", `name-${n}`, n ? "bcdefghij"[n - 1] : "control", { required: true }),
    numberField("Weight", `weight-${n}`, 50, 10_000),
    choice("Shows", `shows-${n}`, shows, [...STRATEGY_CHOICES, [NOTHING, "nothing (a holdout)"]], { onchange }),
    others,
  );
}

async function start(values, count) {
  const variants = Array.from({ length: count }, (_, n) => {
    const [name, weight, shows, limit, fill] = ["name", "weight", "shows", "limit", "fill"].map(
      (f) => values[`${f}-${n}`],
    );
    const options =
      shows === NOTHING ? { off: true } : { off: false, strategy: shows, limit: Number(limit), fill: !!fill };
    return { name, weight: Number(weight), options };
  });
  const { name, slot, metric, lift } = values;
  await send("POST", "admin/v1/experiments", { name, slot, metric, min_lift: lift / 100, variants });
  toast(`Started ${name}.`);
  go("experiments", { name });
}
