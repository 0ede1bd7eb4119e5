// Ids to start from, for someone who knows none by heart.

import { get, orElse } from "./api.js";
import { withDetails } from "./items.js";

const SHOWN = 24;

/** The most visited items, or any if the build has no `popular`. It fails if nothing is built. */
export async function examples() {
  const [{ items, users }, popular] = await Promise.all([
    get("admin/v1/samples"),
    orElse(get("admin/v1/trace", { strategy: "popular" }), null),
  ]);
  const best = popular?.lists.popular.slice(0, SHOWN).map(({ item }) => item);
  return { users, items: best ?? (await withDetails(items)) };
}
