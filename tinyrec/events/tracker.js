// Reports page views, carts, the lists of recommendations that were really seen, and clicks on them.
(() => {
  if (window.tinyrec) return;
  const { src, dataset: settings } = document.currentScript;
  const LIST = "[data-tinyrec-list]";
  const VISITOR = "tinyrec-visitor";
  const UNSENT = "tinyrec-unsent";
  const OF_HISTORY = ["view", "cart", "login"]; // these go at once, since the next page's lists use them
  const SEEN_MS = 1000;
  const BATCH_MS = 1000;
  const BATCH_BYTES = 30_000; // a page that is closing may send only 64 KiB
  const MOST_UNSENT = 200;

  let allowed = false;
  let userid = settings.userid || undefined;
  let userToken = settings.userToken || undefined;
  let visitorid;
  let idIsStored = false;
  let idToErase;
  let lastView;
  let unsent = [];
  let timer;
  let failures = 0;
  const underWay = new Set();
  const suspects = new WeakSet();

  const newId = () =>
    Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

  /** A browser may refuse its storage, and then only this page is known. */
  function stored(kind, use) {
    try {
      return use(window[kind]);
    } catch {
      return null;
    }
  }

  const storedId = () => stored("localStorage", (storage) => storage.getItem(VISITOR));

  /** A prerendered page may never be opened. */
  const isActive = () => allowed && !document.prerendering;

  function remember() {
    if (isActive()) stored("sessionStorage", (storage) => storage.setItem(UNSENT, JSON.stringify(unsent)));
  }

  /** Take over what this tab's other pages could not send, unless its id has been erased. */
  function recall() {
    const left = stored("sessionStorage", (storage) => JSON.parse(storage.getItem(UNSENT))) ?? [];
    const known = new Set(unsent.map((event) => event.id));
    unsent.unshift(...left.filter((event) => !known.has(event.id) && (!idIsStored || event.visitorid === visitorid)));
    remember();
  }

  function track(type, fields) {
    followOtherPages();
    const who = { userid, user_token: userid && userToken, visitorid, platform: settings.platform || "web" };
    unsent.push({ id: newId(), time: Date.now() / 1000, type, ...who, ...fields });
    unsent = unsent.slice(-MOST_UNSENT);
    remember();
    if (OF_HISTORY.includes(type) && !failures) {
      clearTimeout(timer);
      timer = setTimeout(send);
    }
    timer ??= setTimeout(send, BATCH_MS);
  }

  /** An event is dropped only once it is answered. One that goes twice is counted once. */
  async function send() {
    timer = clearTimeout(timer);
    followOtherPages();
    if (!isActive()) return;
    let bytes = 0;
    const ready = unsent.filter((event) => !underWay.has(event));
    const room = suspects.has(ready[0]) ? 0 : BATCH_BYTES;
    const batch = ready.filter((event, n) => (bytes += JSON.stringify(event).length) < room || n === 0);
    if (!batch.length) return;
    for (const event of batch) underWay.add(event);
    const url = new URL(`api/v1/events?sent=${Date.now() / 1000}`, src);
    const options = { method: "POST", body: JSON.stringify(batch), keepalive: true, credentials: "omit" };
    const response = await fetch(url, { ...options, referrerPolicy: "strict-origin" }).catch(() => null);
    for (const event of batch) underWay.delete(event);
    if (!response || response.status === 429 || response.status >= 500) {
      timer ??= setTimeout(send, Math.min(BATCH_MS * 2 ** failures++, 60_000));
      return;
    }
    failures = 0;
    if (response.status === 400 && batch.length > 1) {
      for (const event of batch) suspects.add(event); // one bad event must not cost the rest
      return send();
    }
    unsent = unsent.filter((event) => !batch.includes(event));
    remember();
    if (batch.length < ready.length) send();
    if (!response.ok) console.warn(`tinyrec: events were refused: ${await response.text()}`);
  }

  function setVisitor(id) {
    if (id === visitorid) return;
    if (visitorid) assigned.clear();
    visitorid = id;
    queueMicrotask(() => {
      findLists();
      dispatchEvent(new Event("tinyrec:visitor"));
    });
  }

  function start() {
    const known = storedId();
    allowed = true;
    idIsStored = Boolean(known);
    setVisitor(known || visitorid || newId());
    if (document.prerendering) return;
    if (!known) stored("localStorage", (storage) => storage.setItem(VISITOR, visitorid));
    idIsStored = Boolean(storedId());
    for (const event of unsent) event.visitorid = visitorid;
    recall();
    send();
  }

  function stop() {
    if (allowed) unsent = [];
    allowed = idIsStored = false;
    setVisitor(undefined);
    if (!document.prerendering) stored("sessionStorage", (storage) => storage.removeItem(UNSENT));
  }

  /** Another tab, or a later page of this one, may have withdrawn consent, or given it anew. */
  function followOtherPages() {
    if (!idIsStored || storedId() === visitorid) return;
    stop();
    if (storedId()) start();
  }

  function consent(given) {
    followOtherPages();
    idToErase = !given && document.prerendering ? storedId() : undefined;
    if (given) return allowed ? undefined : start();
    stop();
    if (!document.prerendering) stored("localStorage", (storage) => storage.removeItem(VISITOR));
  }

  /** A prerendered page has been opened, and what it has noted happens only now. */
  function opened() {
    for (const event of unsent) event.time = Date.now() / 1000;
    if (idToErase && idToErase === storedId()) consent(false);
    followOtherPages();
    if (allowed) start();
    findLists();
  }

  /** Back or Forward has brought the page out of the browser's cache, which is another look at it. */
  function restored() {
    followOtherPages();
    if (allowed) recall();
    if (lastView) track("view", lastView);
    reported = new WeakMap();
    for (const list of inView.keys()) watchFor(list);
  }

  const itemOf = ({ itemid, shopid }) => ({ itemid, shopid: shopid || undefined });

  function view(product) {
    lastView = { items: product?.itemid ? [itemOf(product)] : undefined };
    track("view", lastView);
  }

  function cart(...products) {
    const items = products.flat().filter((product) => product?.itemid);
    if (items.length) track("cart", { items: items.map(itemOf) });
    else console.warn("tinyrec: cart() needs an item, as in tinyrec.cart({shopid, itemid})");
  }

  function identify(id, token) {
    const before = userid;
    userid = id || undefined;
    userToken = token || undefined;
    if (userid) track("login");
    if (userid !== before) dispatchEvent(new Event("tinyrec:customer"));
  }

  function entriesOf(list) {
    return [...list.querySelectorAll("[data-itemid]:not([data-itemid=''])")];
  }

  const askers = new WeakMap();

  /** They hold only for the visitor id that asked. If a list names none, that is the first it met. */
  function replyMarks(list) {
    followOtherPages();
    const { experiment, variant, requestId, visitorid: named } = list.dataset;
    const known = askers.get(list);
    const asker = named ?? (known?.requestId === requestId ? known?.asker : undefined) ?? visitorid;
    askers.set(list, { requestId, asker });
    if (asker === visitorid) return { experiment, variant, request_id: requestId };
    return asker ? {} : { request_id: requestId }; // which would else tie an erased id to a new one
  }

  function trackList(type, list, entries) {
    const { tinyrecList: slot, strategy } = list.dataset;
    track(type, { slot, strategy, ...replyMarks(list), items: entries.map((entry) => itemOf(entry.dataset)) });
  }

  // A list is seen once half of it, or enough to fill half the window, has shown for a second.
  let reported = new WeakMap();
  const inView = new Map();
  const contentOf = (list) => JSON.stringify([list.dataset.requestId, entriesOf(list).map((e) => e.dataset.itemid)]);

  function seen(list) {
    const entries = entriesOf(list);
    if (!entries.length || reported.get(list) === contentOf(list)) return;
    reported.set(list, contentOf(list));
    trackList("impression", list, entries);
  }

  function watchFor(list) {
    clearTimeout(inView.get(list)?.timer);
    const content = contentOf(list);
    inView.set(list, { content, timer: setTimeout(() => document.hidden || seen(list), SEEN_MS) });
  }

  function lostSight(list) {
    clearTimeout(inView.get(list)?.timer);
    inView.delete(list);
  }

  const sight = new IntersectionObserver(
    (changes) => {
      for (const { target, intersectionRatio, intersectionRect, isIntersecting } of changes) {
        const shows = isIntersecting && (intersectionRatio >= 0.5 || intersectionRect.height >= innerHeight / 2);
        if (!shows) lostSight(target);
        else if (!inView.has(target)) watchFor(target);
      }
    },
    { threshold: Array.from({ length: 21 }, (_, n) => n / 20) },
  );

  // Whether or not the list is ever seen, since that may depend on the variant, and a holdout never is.
  const assigned = new Set();

  function noteVariant(list) {
    const { experiment, variant } = replyMarks(list);
    const key = JSON.stringify([experiment, variant]);
    if (!experiment || !variant || document.prerendering || assigned.has(key)) return;
    assigned.add(key);
    trackList("assignment", list, []);
  }

  function findLists() {
    for (const list of document.querySelectorAll(LIST)) {
      noteVariant(list);
      sight.observe(list);
    }
    for (const [list, { content }] of inView) if (content !== contentOf(list)) watchFor(list);
  }

  function clicked({ target, type, button }) {
    const entry = target.closest?.(`${LIST} [data-itemid]:not([data-itemid=''])`);
    if (!entry || target.closest("[data-tinyrec-ignore]") || (type === "auxclick" && button !== 1)) return;
    const list = entry.parentElement.closest(LIST);
    seen(list);
    trackList("click", list, [entry]);
    send();
  }

  new MutationObserver(findLists).observe(document, {
    subtree: true,
    childList: true,
    attributeFilter: ["data-tinyrec-list", "data-itemid", "data-request-id", "data-variant"],
  });
  for (const type of ["click", "auxclick"]) addEventListener(type, clicked, true);
  addEventListener("pagehide", send);
  addEventListener("pageshow", ({ persisted }) => persisted && restored());
  addEventListener("storage", followOtherPages);
  document.addEventListener("prerenderingchange", opened);
  document.addEventListener("visibilitychange", () => (document.hidden ? send() : [...inView.keys()].map(watchFor)));

  window.tinyrec = {
    view,
    cart,
    consent: (given) => consent(given === true),
    identify,
    get customer() {
      return userid && { userid, user_token: userToken };
    },
    get visitorid() {
      followOtherPages();
      return visitorid;
    },
  };
  if (settings.view !== "manual") view(settings);
  if ((settings.consent ?? "true") === "true") consent(true);
  findLists();
})();
