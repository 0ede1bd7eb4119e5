// Reports page views, carts, the lists of recommendations that were really seen, and clicks on them and in mailings.
(() => {
  if (window.tinyrec) return;
  const { src, dataset: settings } = document.currentScript;
  const LIST = "[data-tinyrec-list]";
  const ENTRY = "[data-itemid]:not([data-itemid=''])";
  const VISITOR = "tinyrec-visitor";
  const UNSENT = "tinyrec-unsent";
  const MENU_NOTE = "tinyrec-menu-"; // and its id. With a key each, tabs cannot overwrite one another's
  const OF_HISTORY = ["view", "cart", "login"]; // these go at once, since the next page's lists use them
  const SEEN_MS = 1000;
  const BATCH_MS = 1000;
  const BATCH_BYTES = 30_000; // a page that is closing may send only 64 KiB
  const MOST_UNSENT = 200;
  const MOST_NAMED = 50; // items in one impression, which is all that an experiment takes
  const MENU_NOTE_MS = 600_000; // a phone may load a background tab only when it is looked at
  const LONG_PRESS_MS = 400;
  const MAILING_PARAMETER = /^tinyrec_(mailing|strategy|shopid|itemid)(=|$)/;

  const loadedAt = Date.now();
  const isRevisit = ["reload", "back_forward"].includes(performance.getEntriesByType("navigation")[0]?.type);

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
    const url = new URL(`api/v1/events?sent=${Date.now() / 1000}`, src);
    const options = { method: "POST", body: JSON.stringify(batch), keepalive: true, credentials: "omit" };
    const request = fetch(url, { ...options, referrerPolicy: "strict-origin" }).catch(() => null);
    // Only now, since Firefox may stop a leaving page's listener at any point. The next listener then sends them.
    for (const event of batch) underWay.add(event);
    const response = await request;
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
    trackMailingClick();
    trackMenuClick();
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
    if (document.prerendering) return;
    stored("localStorage", (storage) => storage.removeItem(VISITOR));
    for (const note of menuNotes()) dropNote(note);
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
    namedItems = new WeakMap();
    for (const target of inView.keys()) watchFor(target);
  }

  const itemOf = ({ itemid, shopid }) => ({ itemid, shopid: shopid || undefined });

  function view(product) {
    lastView = { items: product?.itemid ? [itemOf(product)] : undefined };
    trackMenuClick();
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

  // A ranked grid is the shop's own markup, whose tiles may repeat their id on a button, and leave the shop to the grid.
  const isRanked = (list) => list.matches("[data-tinyrec-rank]");
  const entriesOf = (list) => [...list.querySelectorAll(isRanked(list) ? `:scope > ${ENTRY}` : ENTRY)];
  const listOf = (entry) => entry.parentElement?.closest(LIST);

  function itemIn(list, { dataset: { itemid, shopid } }) {
    return itemOf({ itemid, shopid: shopid || (isRanked(list) && list.dataset.shopid) });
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

  function fieldsOf(list, entries) {
    const { tinyrecList: slot, strategy } = list.dataset;
    return { slot, strategy, ...replyMarks(list), items: entries.map((entry) => itemIn(list, entry)) };
  }

  const trackList = (type, list, entries) => track(type, fieldsOf(list, entries));

  // A list is seen once half of it, or enough to fill half the window, has shown for a second.
  // A ranked or long list is seen in parts of 50 entries, each once one of its entries has shown in that way.
  let reported = new WeakMap();
  let namedItems = new WeakMap();
  const inView = new Map();
  const isSeenInParts = (list) => isRanked(list) || entriesOf(list).length > MOST_NAMED;

  /** Of a list or of an entry. When it changes, the second starts again. */
  function contentOf(target) {
    const [list, entries] = target.matches(LIST) ? [target, entriesOf(target)] : [listOf(target), [target]];
    return JSON.stringify([list?.dataset.requestId, entries.map((entry) => entry.dataset.itemid)]);
  }

  function seenWhole(list) {
    const entries = entriesOf(list);
    if (!entries.length || reported.get(list) === contentOf(list)) return;
    reported.set(list, contentOf(list));
    trackList("impression", list, entries);
  }

  /** Each item is named once, however the list grows or is rearranged. Entries that the page hides are left out. */
  function seenPart(list, entry) {
    const { requestId } = list.dataset;
    const known = namedItems.get(list);
    const names = known && known.requestId === requestId ? known.names : new Set();
    namedItems.set(list, { requestId, names });
    const nameOf = (one) => JSON.stringify(itemIn(list, one));
    const entries = entriesOf(list);
    if (!entries.includes(entry) || names.has(nameOf(entry))) return;
    const first = entries.indexOf(entry) - (entries.indexOf(entry) % MOST_NAMED);
    const part = entries.slice(first, first + MOST_NAMED).filter((one) => one === entry || one.getClientRects().length);
    const unnamed = part.filter((one) => !names.has(nameOf(one)) && names.add(nameOf(one)));
    trackList("impression", list, unnamed);
  }

  /** To open an entry is to have seen it. */
  const seenByOpening = (list, entry) => (isSeenInParts(list) ? seenPart(list, entry) : seenWhole(list));

  function seen(target) {
    const list = target.matches(LIST) ? target : listOf(target);
    if (list === target && !isSeenInParts(list)) seenWhole(list);
    else if (list && list !== target && isSeenInParts(list)) seenPart(list, target);
  }

  function watchFor(target) {
    clearTimeout(inView.get(target)?.timer);
    const content = contentOf(target);
    inView.set(target, { content, timer: setTimeout(() => document.hidden || seen(target), SEEN_MS) });
  }

  function lostSight(target) {
    clearTimeout(inView.get(target)?.timer);
    inView.delete(target);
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
      if (isSeenInParts(list)) for (const entry of entriesOf(list)) sight.observe(entry);
    }
    for (const [target, { content }] of inView) if (content !== contentOf(target)) watchFor(target);
  }

  /** The list and the entry that an element is part of, if any. */
  function listedAt(target) {
    const nearest = target.closest?.(`${LIST} ${ENTRY}`);
    if (!nearest || target.closest("[data-tinyrec-ignore]")) return {};
    const list = listOf(nearest);
    return { list, entry: entriesOf(list).reverse().find((entry) => entry.contains(target)) };
  }

  function clicked({ target, type, button }) {
    if (type === "auxclick" && button !== 1) return;
    const { list, entry } = listedAt(target);
    menuWasLeft(target, entry);
    if (!entry) return;
    seenByOpening(list, entry);
    trackList("click", list, [entry]);
    send();
  }

  // A page is not told what was chosen from a link's menu. So opening the menu only leaves a note, and the item's own
  // page turns that note into a click.
  const ownNotes = new Map(); // those that this page has left, by id, each with its list and entry
  let hasClickedSinceMenu = false;
  let pressTimer;

  const isLive = (note) => note.visitorid === visitorid && Date.now() - note.time < MENU_NOTE_MS;
  const withoutHash = (url) => url.split("#")[0];

  function menuNotes() {
    const keys = stored("localStorage", Object.keys)?.filter((key) => key.startsWith(MENU_NOTE)) ?? [];
    return keys.map((key) => stored("localStorage", (storage) => JSON.parse(storage.getItem(key)))).filter(Boolean);
  }

  function dropNote({ id }) {
    ownNotes.delete(id);
    stored("localStorage", (storage) => storage.removeItem(MENU_NOTE + id));
  }

  const dropOwnNotes = (test) => [...ownNotes.values()].filter(test).forEach(dropNote);

  function menuOpened({ target }) {
    followOtherPages();
    const { list, entry } = listedAt(target);
    const link = entry && target.closest("a[href]");
    if (!isActive() || link?.origin !== location.origin) return;
    const [id, to, from] = [newId(), withoutHash(link.href), withoutHash(location.href)];
    const note = { id, to, from, time: Date.now(), visitorid, fields: fieldsOf(list, [entry]) };
    dropOwnNotes((earlier) => earlier.to === to);
    ownNotes.set(id, { ...note, list, entry });
    hasClickedSinceMenu = false;
    stored("localStorage", (storage) => storage.setItem(MENU_NOTE + id, JSON.stringify(note)));
  }

  /** Safari on a phone opens a link's menu without a contextmenu event. */
  function pressed(event) {
    clearTimeout(pressTimer);
    if (event.type === "pointerdown" && event.pointerType === "touch") pressTimer = setTimeout(menuOpened, LONG_PRESS_MS, event);
  }

  /** An ordinary click on the same item, or on any link to its page, shows that the menu was dismissed. */
  function menuWasLeft(target, entry) {
    const path = target.closest?.("a[href]")?.pathname;
    hasClickedSinceMenu = true;
    dropOwnNotes((note) => note.entry === entry);
    if (path && allowed) for (const note of menuNotes()) if (new URL(note.to).pathname === path) dropNote(note);
  }

  /** A note that another tab has taken was followed, so its list was seen. */
  function noteChanged({ key, newValue }) {
    const note = key?.startsWith(MENU_NOTE) && !newValue && ownNotes.get(key.slice(MENU_NOTE.length));
    if (!note) return;
    ownNotes.delete(note.id);
    if (isLive(note) && note.list.matches(LIST)) seenByOpening(note.list, note.entry);
  }

  /** The page is known by its address or, after a redirect, by its item. It must have been opened from the note's. */
  function leadsHere({ to, from, time, fields }) {
    const nameOf = (item) => item && JSON.stringify([`${item.shopid ?? "0"}`, `${item.itemid}`]);
    const isThisPage = to === withoutHash(location.href) || nameOf(lastView?.items?.[0]) === nameOf(fields.items[0]);
    const cameFromThere = document.referrer ? from.startsWith(document.referrer) : history.length === 1;
    return isThisPage && cameFromThere && time <= loadedAt && !isRevisit;
  }

  function trackMenuClick() {
    followOtherPages();
    if (!isActive()) return;
    const notes = menuNotes().sort((one, other) => other.time - one.time);
    const followed = notes.find((note) => isLive(note) && leadsHere(note));
    for (const note of notes) if (!isLive(note) || leadsHere(note)) dropNote(note);
    if (followed) track("click", { id: followed.id, ...followed.fields });
  }

  // The link in a mailing names its click. That leaves the address at once, so that nobody shares or bookmarks it.
  // Until there is consent it waits in the history entry, since a consent banner may reload the page.
  let mailingClick;

  function setAddress(url, tinyrecMailing) {
    stored("history", (history) => {
      const { state } = history;
      if (state !== null && state.constructor !== Object) return history.replaceState(state, "", url); // the page's own
      const { tinyrecMailing: _, ...own } = state ?? {};
      const whole = tinyrecMailing ? { ...own, tinyrecMailing } : own;
      history.replaceState(Object.keys(whole).length ? whole : null, "", url);
    });
  }

  function readMailingLink() {
    mailingClick = history.state?.tinyrecMailing;
    const url = new URL(location.href);
    const pairs = url.search.slice(1).split("&");
    if (!pairs.some((pair) => MAILING_PARAMETER.test(pair))) return;
    const [slot, strategy, shopid, itemid] = ["mailing", "strategy", "shopid", "itemid"].map(
      (name) => url.searchParams.get(`tinyrec_${name}`) || undefined,
    );
    // A single-page app's router may have put the parameters back.
    if (slot && itemid && !isRevisit) mailingClick = { platform: "email", slot, strategy, items: [{ itemid, shopid }] };
    url.search = pairs.filter((pair) => !MAILING_PARAMETER.test(pair)).join("&"); // the others keep their spelling
    setAddress(url, mailingClick);
  }

  function trackMailingClick() {
    if (!mailingClick) return;
    const fields = mailingClick;
    mailingClick = undefined;
    setAddress(location.href);
    track("click", fields);
  }

  new MutationObserver(findLists).observe(document, {
    subtree: true,
    childList: true,
    attributeFilter: ["data-tinyrec-list", "data-itemid", "data-request-id", "data-variant"],
  });
  for (const type of ["click", "auxclick"]) addEventListener(type, clicked, true);
  addEventListener("contextmenu", menuOpened, true);
  for (const type of ["pointerdown", "pointerup", "pointercancel"]) addEventListener(type, pressed, true);
  addEventListener("pagehide", () => dropOwnNotes(() => hasClickedSinceMenu));
  addEventListener("pagehide", send);
  addEventListener("pagehide", () => send()); // in case the first is stopped
  addEventListener("pageshow", ({ persisted }) => persisted && restored());
  addEventListener("storage", followOtherPages);
  addEventListener("storage", noteChanged);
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
  readMailingLink();
  if (settings.view !== "manual") view(settings);
  if ((settings.consent ?? "true") === "true") consent(true);
  findLists();
})();
