// What a slot would show to a chosen customer beside a chosen product, and why each product is in or out.

import { ifBuilt } from "./api.js";
import { count, fill, h, price } from "./dom.js";
import { showIf } from "./forms.js";
import { itemIn, names, picture, spelled, tiles, titleOf, withDetails } from "./items.js";
import { goesByProduct, strategyTitle, uses } from "./labels.js";
import { personPicker, productPicker, productsPicker } from "./pickers.js";
import { changed, empty, polled, toSetUp } from "./states.js";
import { banOn, because, leftOutTag, notice, pinWarnings, sourceTag, trace, whoAndWhat } from "./traces.js";

const REFRESH_MS = 10_000;
const LEFT_OUT_SHOWN = 12;

/**
 * `draft()` gives the slot's `name`, its `settings` as they are in the form, and whether those are saved.
 *
 * Until a product is chosen, the `example` stands in wherever the strategy goes by one.
 *
 * The `strip` has the same products, small, for a screen on which the preview is out of sight.
 */
export function slotPreview(draft, { item, person, example }, pin) {
  const strip = h("ol.strip", { "aria-hidden": "true" });
  const formOf = (...controls) =>
    h("form.fields", { onchange: changed, onsubmit: settlePickers }, controls, h("button", { hidden: true }));
  const onPage = productPicker("On the page of", "item", item, { placeholder: "No product" });
  let isChosen = Boolean(item);
  for (const type of ["input", "change"]) onPage.addEventListener(type, () => (isChosen = true), { capture: true });
  const viewer = formOf(
    onPage,
    personPicker("For the customer", "person", person, { placeholder: "A stranger", takesUnknown: true }),
    productsPicker("With a cart of", "cart", ""),
  );
  const question = formOf(productPicker("Why is this product in or out?", "why", ""));

  async function load() {
    const { name, settings, isSaved } = draft();
    if (!isChosen) onPage.set(goesByProduct(settings.options.strategy) ? example : "");
    showIf(viewer.querySelector("[name=cart]"), uses(settings.options.strategy, "cart"));
    const { cart, ...values } = Object.fromEntries(new FormData(viewer));
    const parameters = { slot: name, ...whoAndWhat(values), cart: cart?.split("\n") };
    const why = new FormData(question).get("why");
    const reply = await ifBuilt(trace(parameters, settings)).catch(unlessForWantOfAProduct);
    const answer = why && reply?.items && (await fateOf(itemIn(why), reply, parameters, settings.options));
    return { reply, answer, isSaved, settings };
  }

  const answerBox = h("p.notice", { "aria-live": "polite", hidden: true });
  function draw(found) {
    const items = found.reply?.items ?? [];
    fill(
      strip,
      items.map((one) => h("li", picture(one), h("span", titleOf(one)))),
    );
    fill(answerBox, found.answer).hidden = !found.answer;
    return shown(found, pin);
  }

  const preview = h(
    "section.card.preview",
    { "aria-label": "Preview" },
    h("h2", "Preview"),
    viewer,
    polled(load, draw, REFRESH_MS),
    question,
    answerBox,
  );
  return { strip, preview };
}

function settlePickers(event) {
  event.preventDefault();
  for (const picker of event.target.querySelectorAll(".picker")) picker.settle().catch(() => {}); // it says why itself
}

function unlessForWantOfAProduct(error) {
  if (!/needs an itemid|give itemid/i.test(error.message)) throw error;
  return { needsProduct: true };
}

function shown({ reply, isSaved, settings: { options, pins } }, pin) {
  const state = h(isSaved ? "span.tag.good" : "span.tag.from-pinned", isSaved ? "as on your site" : "not saved yet");
  const pastTheEnd = pins.filter(({ position }) => position > options.limit);
  const warnings = [
    ...(reply?.items ? pinWarnings(reply) : []),
    ...(pastTheEnd.some(({ beside }) => beside || !reply?.items)
      ? [`A pin past position ${options.limit} is never shown.`]
      : []),
  ].map((text) => h("p.notice.bad", { role: "alert" }, text));
  const title = strategyTitle(options.strategy);
  if (!reply)
    return [
      warnings,
      toSetUp(
        "Nothing to preview yet",
        `“${title}” needs data that is not loaded or built. You can save the slot now.`,
      ),
    ];
  if (reply.needsProduct) return [warnings, empty("Choose a product", `“${title}” goes by the product on the page.`)];
  const under = (item) => [
    item.price != null && h("b", price(item.price, reply.currency)),
    h("p.reason", item.source !== Object.keys(reply.lists)[0] && sourceTag(item.source), item.reason),
    item.source !== "pinned" &&
      h(
        "button.once",
        {
          type: "button",
          "aria-label": `Pin ${titleOf(item)} here`,
          onclick: () => pin(item, reply.items.indexOf(item) + 1),
        },
        "Pin here",
      ),
  ];
  return [
    h("p.tags", h("b", `${reply.items.length} of ${count(options.limit, "product")}`), state),
    warnings,
    notice(reply),
    tiles(reply.items, under),
    leftOut(reply),
    h("p.quiet", "On a page with several slots, each one also leaves out what those above it show."),
  ];
}

function leftOut({ lists, items }) {
  const listed = new Set(items.map(spelled));
  const entries = Object.values(lists).flatMap((list) =>
    list.filter(({ left_out, item }) => left_out && !listed.has(spelled(item))),
  );
  const distinct = [...new Map(entries.map((entry) => [spelled(entry.item), entry])).values()];
  const rows = distinct.map(({ item, left_out }) => h("li.left-out", picture(item), names(item), leftOutTag(left_out)));
  const rest = rows.splice(LEFT_OUT_SHOWN);
  return (
    rows.length > 0 && [
      h("h3", "Left out", h("small", "These would have come first.")),
      h("ul.left-out-list", { "aria-label": "Left out" }, rows),
      rest.length > 0 &&
        h("details", { id: "more-left-out" }, h("summary", `${rest.length} more`), h("ul.left-out-list", rest)),
    ]
  );
}

async function fateOf(asked, reply, parameters, options) {
  const subject = `“${titleOf((await withDetails([asked]))[0])}”`;
  const isIt = ({ shopid, itemid }) => itemid === asked.itemid && [shopid, ""].includes(asked.shopid);
  const position = reply.items.findIndex(isIt);
  if (position >= 0) return `${subject} is in, at position ${position + 1}. ${reply.items[position].reason}`;
  if (options.off) return `${subject} is out: the slot is turned off.`;
  const entries = Object.values(reply.lists)
    .flat()
    .filter(({ item }) => isIt(item));
  const cause = entries.find(({ left_out }) => left_out)?.left_out ?? (await banOn(asked, parameters, options));
  if (cause) return `${subject} is out: ${because(cause)}.`;
  return `${subject} is out, since other products rank higher. It is not hidden, sold out or filtered, so a pin would show it.`;
}
