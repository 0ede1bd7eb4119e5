// Fills each element of a shop's page that has data-tinyrec-slot with that slot's items.
(() => {
  const { src, nonce, dataset: settings } = document.currentScript;
  const PARAMETERS = {
    shopid: "shopid",
    itemid: "itemid",
    userid: "userid",
    userToken: "user_token",
    limit: "limit",
    filter: "filter",
  };
  // :where() has no weight, so any rule of the shop's own wins.
  const STYLE = `
    :where(.tinyrec-items) { display: grid; grid-template-columns: repeat(auto-fill, minmax(8.5em, 1fr));
      gap: 1em; margin: 0; padding: 0; list-style: none }
    :where(.tinyrec-item > *) { display: grid; gap: 0.5em; color: inherit; text-decoration: none;
      overflow-wrap: anywhere }
    :where(.tinyrec-item img) { width: 100%; aspect-ratio: 1; object-fit: contain; border-radius: 0.5em }
    :where(.tinyrec-price) { font-weight: 600 }
    :where(.tinyrec-price s) { font-weight: normal; opacity: 0.7 }
    @supports not (aspect-ratio: 1) { :where(.tinyrec-item img) { height: 8.5em } }`;
  const requests = new WeakMap();

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children.filter(Boolean));
    return element;
  }

  /** In the page's language. With no currency, a price is a plain number. */
  function moneyFormat(place, currency) {
    const style = currency ? { style: "currency", currency } : { minimumFractionDigits: 2 };
    try {
      return new Intl.NumberFormat(place.closest("[lang]")?.lang || undefined, style);
    } catch {
      return new Intl.NumberFormat(undefined, style); // the language is misspelt
    }
  }

  function prices({ price, old_price }, money) {
    const was = old_price > price && make("s", {}, money.format(old_price));
    return make("span", { className: "tinyrec-price" }, money.format(price), was && " ", was);
  }

  function entry({ shopid, itemid, title, picture, link, ...more }, money) {
    const hasPicture = /^(https?:\/\/|\/|data:image\/)/i.test(picture ?? "");
    const content = [
      hasPicture && make("img", { src: picture, alt: "", loading: "lazy" }),
      make("span", {}, title ?? itemid),
      typeof more.price === "number" && prices(more, money),
    ];
    const hasLink = /^(https?:\/\/|\/)/i.test(link ?? "");
    const body = hasLink ? make("a", { href: link }, ...content) : make("div", {}, ...content);
    const item = make("li", { className: "tinyrec-item" }, body);
    Object.assign(item.dataset, { shopid, itemid });
    return item;
  }

  /** With the attributes that tracker.js reads. */
  function list({ items, tracking: { slot, strategy, experiment, variant, request_id } }, visitorid, money) {
    const element = make("ol", { className: "tinyrec-items" }, ...items.map((item) => entry(item, money)));
    const marks = { tinyrecList: slot, strategy, experiment, variant, requestId: request_id };
    for (const [name, value] of Object.entries(marks)) if (value) element.dataset[name] = value;
    element.dataset.visitorid = visitorid;
    return element;
  }

  async function ask({ dataset }, visitorid) {
    const url = new URL("api/v1/recommend", src);
    url.searchParams.set("slot", dataset.tinyrecSlot);
    for (const [name, parameter] of Object.entries(PARAMETERS)) {
      if (dataset[name]) url.searchParams.set(parameter, dataset[name]);
    }
    if (!dataset.userid) url.searchParams.delete("user_token");
    const customer = !dataset.userid && window.tinyrec?.customer;
    if (customer?.user_token) for (const [name, value] of Object.entries(customer)) url.searchParams.set(name, value);
    if (visitorid) url.searchParams.set("visitorid", visitorid);
    for (const name of ["recent", "exclude", "cart"]) {
      if (!/^\s*(\[|$)/.test(dataset[name] ?? "")) throw new Error(`data-${name} must be a JSON array`);
      for (const item of JSON.parse(dataset[name] || "[]")) url.searchParams.append(name, item);
    }
    const response = await fetch(url, { headers: settings.key ? { "X-API-Key": settings.key } : {} });
    const reply = await response.json();
    if (!response.ok) throw new Error(reply.error.message);
    return reply;
  }

  const listIn = (place) => place.querySelector(":scope > .tinyrec-items");
  const contentOf = ({ items, tracking }) => JSON.stringify([items, tracking.strategy, tracking.experiment]);

  async function show(place, visitorid, userid) {
    const last = requests.get(place);
    const request = { visitorid, userid, shown: last?.shown };
    if (last?.userid && last.userid !== userid) {
      listIn(place)?.remove(); // it was another's, and must go even if no new list comes
      request.shown = undefined;
    }
    requests.set(place, request);
    try {
      const reply = await ask(place, visitorid);
      if (requests.get(place) !== request) return;
      // When consent changes nothing in the list, to draw it again would count it twice.
      const isSame = listIn(place)?.dataset.visitorid === "" && request.shown === contentOf(reply);
      if (isSame && !reply.tracking.experiment) return;
      request.shown = contentOf(reply);
      listIn(place)?.remove();
      place.append(list(reply, visitorid, moneyFormat(place, reply.currency)));
      place.hidden = !reply.items.length;
      place.dispatchEvent(new CustomEvent("tinyrec:shown", { bubbles: true, detail: reply }));
    } catch (error) {
      if (requests.get(place) !== request || request.shown) return;
      place.hidden = true;
      console.warn(`tinyrec: the slot ${place.dataset.tinyrecSlot} is not shown: ${error.message}`);
    }
  }

  /** A slot is asked for again when the visitor id or the customer changes. */
  function showNew() {
    const visitorid = window.tinyrec?.visitorid ?? "";
    const userid = window.tinyrec?.customer?.userid;
    for (const place of document.querySelectorAll("[data-tinyrec-slot]")) {
      const last = requests.get(place);
      if (last?.visitorid !== visitorid || last.userid !== userid) show(place, visitorid, userid);
    }
  }

  /** A strict content security policy allows an adopted sheet, which Safari has only from 16.4. */
  function addStyle() {
    if (!document.adoptedStyleSheets) return document.head.prepend(make("style", { nonce }, STYLE));
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  }

  addStyle();
  new MutationObserver(showNew).observe(document, { childList: true, subtree: true });
  for (const change of ["tinyrec:visitor", "tinyrec:customer"]) addEventListener(change, showNew);
  showNew();
})();
