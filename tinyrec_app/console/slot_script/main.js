// Watches the page, and gathers what changes at one moment into one request.

const LONGEST_WAIT_FOR_PAGE_MS = 1000;
const STARTED = Symbol.for("tinyrec.slot.js");

// Until its scripts have run, a page may yet add slots, give consent or name its customer.
let isPageReady = document.readyState === "complete" || performance.getEntriesByType("navigation")[0]?.domContentLoadedEventStart > 0;
let askTimer;

function noticeChanges() {
  const [hasDueSlots, hasGrids] = [noticeSlots(), noticeGrids()];
  if (isPageReady && (hasDueSlots || hasGrids)) askTimer ??= setTimeout(ask);
}

function ask() {
  noticeChanges();
  askTimer = undefined;
  askForSlots();
  askForGrids();
}

function pageIsReady() {
  isPageReady = true;
  noticeChanges();
}

function start() {
  addStyle();
  const attributeFilter = [...SLOT_ATTRIBUTES, ...GRID_ATTRIBUTES];
  new MutationObserver(noticeChanges).observe(document, { childList: true, subtree: true, attributeFilter });
  for (const change of ["tinyrec:visitor", "tinyrec:customer"]) addEventListener(change, noticeChanges);
  for (const use of USES_OF_A_GRID) addEventListener(use, noteUse, { capture: true, passive: true });
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted) retryFailedSlots();
    noticeChanges();
  });
  document.addEventListener("DOMContentLoaded", pageIsReady);
  setTimeout(pageIsReady, LONGEST_WAIT_FOR_PAGE_MS);
  noticeChanges();
}

// A page that has the script twice is served by the first.
if (!window[STARTED]) {
  window[STARTED] = true;
  start();
}
