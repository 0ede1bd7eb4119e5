// Fills each element of a shop's page that has data-tinyrec-slot with that slot's items.
(() => {
  const { src, dataset: settings } = document.currentScript;
  const GIVEN = ["shopid", "itemid", "userid", "limit"];
  // :where() has no weight, so any rule of the shop's own wins.
  const STYLE = `
    :where(.tinyrec-items) { display: grid; grid-template-columns: repeat(auto-fill, minmax(8.5em, 1fr));
      gap: 1em; margin: 0; padding: 0; list-style: none }
    :where(.tinyrec-item > *) { display: grid; gap: 0.5em; color: inherit; text-decoration: none;
      overflow-wrap: anywhere }
    :where(.tinyrec-item img) { width: 100%; aspect-ratio: 1; object-fit: contain; border-radius: 0.5em }`;
  const asked = new WeakSet();

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children.filter(Boolean));
    return element;
  }

  function entry({ shopid, itemid, title, picture, link }) {
    const hasPicture = /^(https?:\/\/|\/|data:image\/)/i.test(picture ?? "");
    const content = [
      hasPicture && make("img", { src: picture, alt: "", loading: "lazy" }),
      make("span", {}, title ?? itemid),
    ];
    const hasLink = /^(https?:\/\/|\/)/i.test(link ?? "");
    const body = hasLink ? make("a", { href: link }, ...content) : make("div", {}, ...content);
    const item = make("li", { className: "tinyrec-item" }, body);
    Object.assign(item.dataset, { shopid, itemid });
    return item;
  }

  /** With the attributes that tracker.js reads. */
  function list({ items, tracking: { slot, strategy, experiment, variant, request_id } }) {
    const element = make("ol", { className: "tinyrec-items" }, ...items.map(entry));
    const marks = { tinyrecList: slot, strategy, experiment, variant, requestId: request_id };
    for (const [name, value] of Object.entries(marks)) if (value) element.dataset[name] = value;
    return element;
  }

  async function show(place) {
    const { dataset } = place;
    const url = new URL("api/v1/recommend", src);
    url.searchParams.set("slot", dataset.tinyrecSlot);
    for (const name of GIVEN) if (dataset[name]) url.searchParams.set(name, dataset[name]);
    if (window.tinyrec?.visitorid) url.searchParams.set("visitorid", window.tinyrec.visitorid);
    for (const name of ["recent", "exclude"]) {
      if (!/^\s*(\[|$)/.test(dataset[name] ?? "")) throw new Error(`data-${name} must be a JSON array`);
      for (const item of JSON.parse(dataset[name] || "[]")) url.searchParams.append(name, item);
    }
    const response = await fetch(url, { headers: settings.key ? { "X-API-Key": settings.key } : {} });
    const reply = await response.json();
    if (!response.ok) throw new Error(reply.error.message);
    place.querySelector(":scope > .tinyrec-items")?.remove();
    place.append(list(reply));
    place.hidden = !reply.items.length;
    place.dispatchEvent(new CustomEvent("tinyrec:shown", { bubbles: true, detail: reply }));
  }

  function showNew() {
    for (const place of document.querySelectorAll("[data-tinyrec-slot]")) {
      if (asked.has(place)) continue;
      asked.add(place);
      show(place).catch((error) => {
        place.hidden = true;
        console.warn(`tinyrec: the slot ${place.dataset.tinyrecSlot} is not shown: ${error.message}`);
      });
    }
  }

  const sheet = new CSSStyleSheet();
  sheet.replaceSync(STYLE);
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  new MutationObserver(showNew).observe(document, { childList: true, subtree: true });
  showNew();
})();
