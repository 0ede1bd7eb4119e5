// Change the rules, say what changed, and offer to undo it.

import { send } from "./api.js";
import { count } from "./dom.js";
import { spelled } from "./items.js";
import { refresh } from "./place.js";
import { toast } from "./states.js";

const WORDS = {
  hide: (rule) =>
    `Hide ${spelled(rule)}${rule.shopid ? "" : " in every shop"}${rule.list && `, by the list ${rule.list}`}`,
  hide_shop: (rule) => `Hide all of shop ${rule.shopid}`,
  pin: (rule) =>
    `Pin ${spelled(rule)} at position ${rule.position}${rule.beside ? ` beside ${spelled(rule.beside)}` : ""}`,
  category: (rule) => `Keep to the category ${rule.category || "of the requested item"}`,
  cap: (rule) => `List at most ${rule.per_shop} of each shop`,
  drop_clicked: () => "Drop what the user has clicked",
};

export function inWords(rule) {
  return WORDS[rule.kind](rule);
}

export async function changeRules(changes) {
  const { added, removed } = await send("POST", "admin/v1/rules", changes);
  const [verb, rules] = added.length ? ["Added", added] : ["Removed", removed];
  const what = rules.length === 1 ? inWords(rules[0]) : count(rules.length, "rule");
  // To remove an item's rule would also take it out of the lists that hid it before.
  const undo = removed.length > 0 && (() => changeRules({ add: removed }));
  toast(rules.length ? `${verb}: ${what}` : "Nothing changed.", undo);
  refresh();
}
