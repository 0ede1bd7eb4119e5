// The time zones that both the server and this browser know.

import { get } from "./api.js";

let known;

/** `names` are the present ones, and `find` gives the one of them that any name stands for. */
export async function timeZones() {
  if (!known) {
    const { zones } = await get("admin/v1/timezones");
    // A browser may know a zone by an old name, as Chromium knows Asia/Kolkata as Asia/Calcutta.
    const listed = new Set(Intl.supportedValuesOf("timeZone"));
    const pairs = zones
      .map((name) => [listed.has(name) ? name : browsersName(name), name])
      .filter(([inBrowser]) => inBrowser);
    const names = pairs.map(([, name]) => name);
    const find = (name) => (names.includes(name) ? name : new Map(pairs).get(browsersName(name)));
    known = { names, find, own: find(Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC") ?? "UTC" };
  }
  return known;
}

function browsersName(timeZone) {
  try {
    return new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}
