// Whether the lists are any good: the builds' scores, how full the slots are, and how much of the catalog is shown.

import { get } from "./api.js";
import { buildStatus } from "./builds.js";
import { bar } from "./charts.js";
import { count, h, number, percent, time } from "./dom.js";
import { choice, viewForm } from "./forms.js";
import { named } from "./items.js";
import { strategyTitle } from "./labels.js";
import { link } from "./place.js";
import { Refusal, empty, polled, toSetUp } from "./states.js";

const REFRESH_MS = 5000;
const FEW_REQUESTS = 200;
const PERIODS = [
  ["7", "The last 7 days"],
  ["30", "The last 30 days"],
];

/** Each list's strategy, how it is asked for, and what it was to find. */
const LISTS = {
  for_you: ["for_you", "", "products that are new to the person"],
  "for_you with repeats": ["for_you", ", with repeats", "whatever the person chose next"],
  "for_you with a cart": ["for_you", ", with a cart", "the rest of a customer’s order"],
  bought_together: ["bought_together", "", "the rest of an order"],
  buy_again: ["buy_again", "", "a customer’s next order"],
};

/** What a request can get, with what that means. */
const OUTCOMES = {
  full: ["Full", "by the slot’s own strategy and pins"],
  filled: ["Topped up", "with popular or new products"],
  short: ["Short", "of the slot’s size"],
  empty: ["Empty", "with nothing to show"],
  failed: ["Failed", "with an error"],
};

export function quality({ days = PERIODS[0][0] }) {
  return [
    h("p.lead", "How well the lists predict your shoppers, and what your slots really show them."),
    buildStatus(),
    h("h2", "Do the lists beat best sellers?"),
    polled(() => get("admin/v1/quality/builds"), builds, REFRESH_MS),
    h("h2", "What do the slots show?"),
    viewForm("quality", choice("Period", "days", days, PERIODS), period),
  ];
}

function builds({ builds }) {
  if (!builds.length) return toSetUp("Nothing is built yet", "Scores come with the first build.");
  const others = builds.filter((build) => !build.live);
  const folded = (build) => h("details", { id: `scores-${build.id}` }, h("summary", "Scores"), scores(build));
  return [
    h(
      "p.quiet",
      "Each build sets aside your shoppers’ latest choices, and tries to predict them with ten products. " +
        "So does a plain list of recent best sellers, or of the most viewed products where there are no orders. " +
        "The score also rewards finding more of the choices, and putting them first.",
    ),
    builds.filter((build) => build.live).map((build) => buildCard(build, scores(build))),
    others.map((build) => buildCard(build, folded(build))),
  ];
}

function buildCard({ id, built_at, live, lists }, content) {
  const compared = lists.filter((list) => list.best_sellers_score !== null);
  const ahead = compared.filter((list) => list.score > list.best_sellers_score);
  return h(
    "section.card",
    { "aria-label": `Build ${id}` },
    h(
      "h3",
      `Built ${time(built_at)}`,
      live && h("span.tag.good", "live"),
      compared.length > 0 &&
        h("small", `ahead of best sellers in ${ahead.length} of ${count(compared.length, "list")}`),
    ),
    content,
  );
}

function scores({ lists }) {
  if (!lists.length) return h("p.quiet", "This build has no lists that learn, so it has no scores.");
  const scored = lists.filter((list) => list.requests);
  const unscored = lists.filter((list) => !list.requests).map(listTitle);
  const highest = Math.max(...scored.flatMap((list) => [list.score, list.best_sellers_score]));
  return [
    scored.length > 0 &&
      h(
        "ul.scores",
        scored.map((list) => scoreRow(list, highest)),
      ),
    scored.some((list) => list.best_sellers_score === null) &&
      h("p.quiet", "This build is from an earlier release, which did not score best sellers. The next build will."),
    unscored.length > 0 &&
      h(
        "p.notice",
        `There was too little data to score ${unscored.map((title) => `“${title}”`).join(", ")}. ` +
          "Such a list still works, by a simple rule. It starts to learn by itself once there is more data.",
      ),
  ];
}

function listTitle({ list }) {
  const [strategy, how] = LISTS[list] ?? [list, ""];
  return strategyTitle(strategy) + how;
}

function scoreRow(list, highest) {
  const { requests, score, best_sellers_score, hit_rate, best_sellers_hit_rate } = list;
  const doubt = requests < FEW_REQUESTS ? " That is few, so the figures are rough." : "";
  return h(
    "li",
    h(
      "div.subject",
      h("strong", listTitle(list), " ", best_sellers_score !== null && verdict(score, best_sellers_score)),
      h(
        "small",
        `Finding ${LISTS[list.list]?.[2] ?? "what came next"}, in ${count(requests, "try", "tries")}.${doubt}`,
      ),
    ),
    hit_rate !== null && versus("How often one of ten was chosen", hit_rate, best_sellers_hit_rate, 1, percent),
    versus("Score (higher is better)", score, best_sellers_score, highest, (value) => number(value, 3)),
  );
}

function verdict(score, ofBestSellers) {
  if (score <= ofBestSellers) return h("span.tag.bad", "no better than best sellers");
  const hasRatio = ofBestSellers > 0 && score > 1.1 * ofBestSellers;
  return h("span.tag.good", hasRatio ? `scores ${number(score / ofBestSellers, 1)}× as high` : "ahead of best sellers");
}

function versus(caption, own, ofBestSellers, most, format) {
  const row = (selector, name, value) => h(selector, h("span", name), bar(value, most), h("b", format(value)));
  return h(
    "figure.versus",
    h("figcaption", caption),
    row("p", "This list", own),
    ofBestSellers !== null && row("p.rival", "Best sellers", ofBestSellers),
  );
}

function period({ days = PERIODS[0][0] }) {
  if (!new Map(PERIODS).has(days)) throw new Refusal("This page has no such period. Choose one above.");
  const draw = ({ slots, coverage, is_behind }) => {
    if (!slots.length) {
      const advice = "A slot is a place on your site that shows a list. Its figures appear here once shoppers see it.";
      return empty("No slots yet", advice, h("a.button", { href: link("slots") }, "Go to Slots"));
    }
    return [
      is_behind &&
        h("p.notice", { role: "alert" }, "The latest requests cannot be saved just now. They will be added."),
      slotsCard(slots),
      coverageCard(coverage, days),
    ];
  };
  return polled(() => get("admin/v1/quality/slots", { days }), draw, REFRESH_MS);
}

function slotsCard(slots) {
  const legend = Object.entries(OUTCOMES).map(([name, [title, meaning]]) => key(name, title, meaning));
  return h(
    "section.card",
    { "aria-label": "Slots" },
    h("h3", "How full each slot was"),
    h("ul.keys.quiet", legend),
    h("ul.fills", slots.map(slotRow)),
  );
}

function slotRow({ name, off, total, by_day }) {
  const days = Object.entries(by_day).filter(([, outcomes]) => meantToShow(outcomes));
  const dayRow = ([day, outcomes]) =>
    h("li", h("div.subject", day, h("small", count(meantToShow(outcomes), "request"))), shares(outcomes));
  return h(
    "li",
    h(
      "div.subject",
      h("strong", name, " ", off && h("span.tag", "off")),
      meantToShow(total) > 0 && h("small", count(meantToShow(total), "request")),
    ),
    h(
      "div.outcomes",
      meantToShow(total) > 0 && shares(total),
      total.off > 0 &&
        h("p.quiet", `Not counted: ${count(total.off, "request")} for which the slot was off, or a test held it back.`),
      meantToShow(total) + total.off === 0 && h("p.quiet", "No page has asked for this slot in this period."),
      days.length > 1 &&
        h("details", { id: `days-${name}` }, h("summary", "By day (UTC)"), h("ul.fills", days.reverse().map(dayRow))),
    ),
  );
}

function meantToShow(outcomes) {
  return Object.keys(OUTCOMES).reduce((sum, name) => sum + outcomes[name], 0);
}

function shares(outcomes) {
  const names = Object.keys(OUTCOMES).filter((name) => outcomes[name]);
  const share = (name) => outcomes[name] / meantToShow(outcomes);
  return h(
    "div.outcomes",
    h(
      "div.stack",
      { "aria-hidden": "true" },
      names.map((name) => h(`span.${name}-lists`, { "--share": share(name) })),
    ),
    h(
      "ul.keys",
      names.map((name) => key(name, percent(share(name)), OUTCOMES[name][0].toLowerCase())),
    ),
  );
}

function key(outcome, bold, rest) {
  return h(`li.key.${outcome}-lists`, h("b", bold), ` ${rest}`);
}

function coverageCard(coverage, days) {
  if (!coverage) return toSetUp("No products yet", "Upload your products to see how many of them are shown.");
  const { listable, shown, sampled, unshown } = coverage;
  const card = (...content) =>
    h("section.card.coverage", { "aria-label": "Catalog" }, h("h3", "How much of the catalog was shown"), content);
  if (!listable) return card(h("p.quiet", "No product can be listed: each is out of stock or hidden."));
  if (!sampled) return card(h("p.quiet", "There is no figure, since the catalog lacks nearly all that was shown."));
  const isEstimate = sampled < listable;
  return card(
    h(
      "p",
      h("b.headline", `${isEstimate ? "About " : ""}${percent(shown / listable)}`),
      ` ${number(shown)} of the ${count(listable, "product")} in stock and not hidden, in the last ${days} days.`,
    ),
    bar(shown, listable),
    isEstimate && h("p.quiet", `This is an estimate, from a random sample of ${count(sampled, "product")}.`),
    unshown.length > 0 && [
      h(
        "p.quiet",
        "No slot showed these, for example. A pin, a boost or a slot of new products can give them a chance.",
      ),
      h(
        "ul.unshown",
        unshown.map((item) => h("li", named(item))),
      ),
    ],
  );
}
