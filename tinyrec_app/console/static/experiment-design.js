// The form that starts an experiment.

import { toast } from "./actions.js";
import { send } from "./api.js";
import { fill, h } from "./dom.js";
import { METRICS } from "./experiment-results.js";
import { check, choice, field, form, numberField, showIf } from "./forms.js";
import { STRATEGY_CHOICES } from "./labels.js";
import { go } from "./place.js";

const MOST_VARIANTS = 10;
const MAIN_METRICS = ["all_orders", "all_revenue", "conversion", "clicks", "item_ctr", "impression_ctr"];
const NOTHING = "nothing";

export function designForm(slots) {
  const rows = h("div.variants");
  const variants = [];
  const chosenSlot = () => slots.find(({ name }) => name === fields.elements.slot.value);
  const followSlot = () => variants.forEach(({ follow }) => follow(chosenSlot()));
  const button = (label, onclick) => h("button", { type: "button", onclick }, label);
  const add = button("Add a variant", () => setCount(variants.length + 1));
  const drop = button("Remove the last", () => setCount(variants.length - 1));
  const slotChoices = slots.map(({ name }) => [name, name]);
  const metricChoices = MAIN_METRICS.map((name) => [name, METRICS[name]]);
  const fields = form(
    "Start",
    (values) => start(values, variants.length),
    field("Name", "name", "", { required: true, placeholder: "cheaper-products" }),
    choice("Slot", "slot", slots[0].name, slotChoices, { onchange: followSlot }),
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
  function setCount(count) {
    while (variants.length < count) variants.push(variantRow(variants.length, chosenSlot()));
    variants.length = count;
    fill(
      rows,
      variants.map(({ element }) => element),
    );
    [add.hidden, drop.hidden] = [count >= MOST_VARIANTS, count <= 2];
  }
  setCount(2);
  return fields;
}

/** Its `element`, and `follow`, which gives a slot's options to the controls that nobody has touched. */
function variantRow(n, firstSlot) {
  const touched = new Set();
  const labels = [
    choice("Shows", `shows-${n}`, "", [...STRATEGY_CHOICES, [NOTHING, "Nothing (a holdout)"]]),
    numberField("Products", `limit-${n}`, "", 50),
    field("Filter", `filter-${n}`, "", { placeholder: "such as price < 20" }),
    check("Top up a short list", `fill-${n}`),
  ];
  const [shows, limit, filter, isFilled] = labels.map((label) => label.querySelector("input, select"));
  const showOptions = () => [limit, filter, isFilled].forEach((control) => showIf(control, shows.value !== NOTHING));

  function follow(slot) {
    if (!touched.has(shows)) shows.value = slot.off ? NOTHING : slot.strategy;
    if (!touched.has(limit)) limit.value = slot.limit;
    if (!touched.has(filter)) filter.value = slot.filter;
    if (!touched.has(isFilled)) isFilled.checked = slot.fill;
    showOptions();
  }

  follow(firstSlot);
  const oninput = ({ target }) => touched.add(target);
  const element = h(
    "div.fields",
    { role: "group", "aria-label": `Variant ${n + 1}`, oninput, onchange: showOptions },
    field("Variant", `name-${n}`, n ? "bcdefghij"[n - 1] : "control", { required: true }),
    numberField("Weight", `weight-${n}`, 50, 10_000),
    labels,
  );
  return { element, follow };
}

async function start(values, count) {
  const variants = Array.from({ length: count }, (_, n) => {
    const of = (name) => values[`${name}-${n}`];
    const shown = { strategy: of("shows"), limit: Number(of("limit")), filter: of("filter"), fill: !!of("fill") };
    const options = of("shows") === NOTHING ? { off: true } : { off: false, ...shown };
    return { name: of("name"), weight: Number(of("weight")), options };
  });
  const { name, slot, metric, lift } = values;
  await send("POST", "admin/v1/experiments", { name, slot, metric, min_lift: lift / 100, variants });
  toast(`Started ${name}.`);
  go("experiments", { name });
}
