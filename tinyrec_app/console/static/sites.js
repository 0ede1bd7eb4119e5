// The sites whose pages may call this server, those that were refused, and the server key.

import { action, confirmed, toast } from "./actions.js";
import { get, query, send } from "./api.js";
import { fill, h, number, time } from "./dom.js";
import { field, form } from "./forms.js";
import { copyable } from "./snippets.js";
import { table } from "./tables.js";

const ROUTE = "admin/v1/origins";
const WHAT_ENDS = {
  "trust in everyone":
    "So far, this server trusts everyone who can reach it. Once you allow a site, only callers with the server key may send " +
    "orders, read reports or ask for a named customer's lists.",
  "API key as server key":
    "So far, the API key also counts as the server key. Once you allow a site, the API key will be in your pages for all to see, " +
    "so sending orders, reading reports and asking for a named customer's lists will need a separate server key.",
};
const ONLY_YOUR_OWN = "Anyone can make a site appear here, so allow only one that is your own.";

/** The list of allowed sites, and what allowing the first one changes. */
export function allowedSites({ allowed, first_site_ends, has_server_key }) {
  const entry = ({ origin, is_fixed }) =>
    h(
      "li",
      h("code", origin === "*" ? "Every site" : origin),
      is_fixed
        ? h("span.tag", "fixed in the server's settings")
        : action("Remove", () => remove(origin), { "aria-label": `Remove ${origin}` }),
    );
  return [
    allowed.length > 0 && h("ul.sites", { "aria-label": "Allowed sites" }, allowed.map(entry)),
    first_site_ends && h("p.notice", warning(first_site_ends, has_server_key)),
  ];
}

function warning(ending, hasKey) {
  const advice = hasKey ? " If your shop's own server calls this one, give it the key from below." : "";
  return `${WHAT_ENDS[ending]} That stays so even if you remove the site.${advice}`;
}

export function refusedSites(refused) {
  const row = ({ origin, requests, last_time }) => [
    h("code", origin),
    number(requests),
    time(last_time),
    action("Allow", () => allow(origin, ONLY_YOUR_OWN), { "aria-label": `Allow ${origin}` }),
  ];
  return (
    refused.length > 0 &&
    h(
      "section.refused",
      { "aria-label": "Refused sites" },
      h("h3", "Refused lately"),
      h("p.quiet", `Pages of these sites called this server, and got no lists and counted no events. ${ONLY_YOUR_OWN}`),
      table(["Site", "Requests", "Last time", ""], refused.map(row)),
    )
  );
}

export function siteForm() {
  const preview = h("p.quiet.whole", { role: "status" });
  const originOf = async (address) => (await get(`${ROUTE}/preview`, { address })).origin;
  async function showPreview({ target }) {
    const typed = target.value;
    const origin = typed.trim() && (await originOf(typed).catch(() => ""));
    if (typed === target.value) fill(preview, origin && ["This allows every page of ", h("code", origin)]);
  }
  async function submit({ address }) {
    if (!(await allow(await originOf(address)))) return;
    fields.reset();
    fill(preview);
  }
  const attributes = { required: true, inputmode: "url", placeholder: "https://shop.example", oninput: showPreview };
  const fields = form("Allow this site", submit, field("Your shop's address", "address", "", attributes));
  fields.append(preview);
  return fields;
}

/** It asks first if there is a `caution`, or if this changes whom the server trusts. */
async function allow(origin, caution) {
  const { first_site_ends, has_server_key } = await get("admin/v1/setup");
  const cautions = [
    caution,
    first_site_ends && warning(first_site_ends, has_server_key).replace("from below", "from this page"),
  ];
  const detail = cautions.filter(Boolean).map((text) => h("p", text));
  if (detail.length && !(await confirmed(`Allow ${origin}?`, h("div.cautions", detail), "Allow"))) return false;
  await send("POST", ROUTE, { address: origin });
  toast(`Pages of ${origin} are allowed.`);
  return true;
}

async function remove(origin) {
  if (!(await confirmed(`Remove ${origin}?`, "Within seconds, its pages get no lists and count no events.", "Remove")))
    return;
  await send("DELETE", ROUTE + query({ origin }));
  toast(`Pages of ${origin} are no longer allowed.`);
}

/** The key is fetched only when it is asked for. */
export function serverKey() {
  const shown = h("div.later");
  async function toggle() {
    const key = !shown.firstChild && (await send("POST", "admin/v1/server-key")).key;
    const advice = "Your shop's own server sends orders and signs customers' ids with it. Never put it in a page.";
    fill(shown, key && [copyable(key, "the server key"), h("p.quiet", advice)]);
    fill(button, key ? "Hide the server key" : "Show the server key");
  }
  const button = action("Show the server key", toggle);
  return [h("div.buttons", button), shown];
}
