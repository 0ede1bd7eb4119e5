// The options of a variant in words, and what promoting it would change in its slot.

import { periodTitle, strategyTitle } from "./labels.js";

const yesOrNo = (value) => (value ? "yes" : "no");
const listed = (values) => values.join("; ") || "none";

/** For each option, its title and how its value reads. */
const OPTIONS = {
  off: ["Turned off", yesOrNo],
  strategy: ["Strategy", strategyTitle],
  limit: ["Products", String],
  min_degree: ["Clicked by at least", String],
  period: ["Sold in the last", periodTitle],
  fill: ["Top up a short list", yesOrNo],
  details: ["Send titles and prices", yesOrNo],
  filter: ["Filter", (filter) => filter || "none"],
  boost: ["Boosts", listed],
  cap: ["Caps", listed],
  repeats: ["Allow what was seen or bought", yesOrNo],
};

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const wordsFor = (name) => OPTIONS[name] ?? [name, String];

/** The names of the options in which the variants differ. */
export function testedOptions({ variants }) {
  const [first, ...others] = variants.map(({ options }) => options);
  return Object.keys(first).filter((name) => others.some((other) => !isSame(other[name], first[name])));
}

/** Its strategy, and the other options that are tested. */
export function variantInWords({ options }, experiment) {
  if (options.off) return "Nothing";
  const others = testedOptions(experiment).filter((name) => !["off", "strategy"].includes(name));
  const inWords = (name) => `${wordsFor(name)[0]}: ${wordsFor(name)[1](options[name])}`;
  return [strategyTitle(options.strategy), ...others.map(inWords)].join(" · ");
}

/**
 * A `{ title, from, to }` for each option of the slot that would change.
 *
 * As in `Experiment.promoted_options`: once the experiment has stopped, only the tested options are copied.
 */
export function changesByPromoting({ options }, experiment, slot) {
  const copied = experiment.stopped_at ? testedOptions(experiment) : Object.keys(options);
  return copied
    .filter((name) => !isSame(options[name], slot[name]))
    .map((name) => {
      const [title, inWords] = wordsFor(name);
      return { title, from: inWords(slot[name]), to: inWords(options[name]) };
    });
}
