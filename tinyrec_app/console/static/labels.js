// Strategies and periods, in words.

import { STRATEGIES } from "./strategies.js";

/** Events may name a strategy that this release lacks. */
export function strategyTitle(name) {
  return Object.hasOwn(STRATEGIES, name) ? STRATEGIES[name].title : name;
}

export const STRATEGY_CHOICES = Object.keys(STRATEGIES).map((name) => [name, strategyTitle(name)]);

/** Whether that parameter changes the strategy's list. */
export function uses(strategy, parameter) {
  return Boolean(STRATEGIES[strategy]?.parameters?.includes(parameter));
}

/** Whether it belongs on a product's page. "For you" can use a product, but goes by the person. */
export function goesByProduct(strategy) {
  return uses(strategy, "itemid") && strategy !== "for_you";
}

export const PERIODS = [
  ["day", "24 hours"],
  ["week", "7 days"],
  ["month", "30 days"],
];

export function periodTitle(period) {
  return new Map(PERIODS).get(period);
}
