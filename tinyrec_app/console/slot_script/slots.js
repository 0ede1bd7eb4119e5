// Fills each element that has data-tinyrec-slot. Its data-tinyrec-state says how far it has got.

const SLOT = "[data-tinyrec-slot]";
const SLOT_ATTRIBUTES = [...SHARED_ATTRIBUTES, "data-tinyrec-slot", "data-limit", "data-filter", "data-exclude", "data-template"];
const SLOT_TIMEOUT_MS = 5000;
const SLOTS_PER_REQUEST = 12;
const MOST_ITEMS = 50;

/**
 * For each element: `question`, what it now asks; `isDue`, whether that still needs an answer; `shown`, the reply that
 * it shows and what for; `timer`, which ends its wait for an item; `frame`, in which its room will be measured; and
 * `templateObserver`, which has the room measured again.
 */
const slotStates = new WeakMap();
/** The request under way, and its elements. There is only one, so that each knows what the others show. */
let pageRequest;

const listIn = (place) => place.querySelector(":scope > .tinyrec-items");
const keepsRoom = (place) => ["waiting", "loading"].includes(place.dataset.tinyrecState) && !place.hidden;

function setList(place, list) {
  listIn(place)?.remove();
  if (list) place.append(list);
}

/** Only a slot with items can be seen. One that expects some keeps their room, unless it was hidden already. */
function setState(place, name) {
  place.dataset.tinyrecState = name;
  setHidden(place, name === "empty" || name === "failed" || (name !== "shown" && place.hasAttribute("hidden")));
  setInvisible(place, name !== "shown");
}

/** Leaves an empty list that is as tall as the full one will be. */
function reserveRoom(place) {
  const limit = Number(place.dataset.limit) || SLOT_LIMITS.get(place.dataset.tinyrecSlot);
  if (limit === 0) return setHidden(place, true); // the slot is off
  let list;
  try {
    list = sampleList(place, Math.min(limit ?? 1, MOST_ITEMS));
  } catch {
    return; // the template may be further down the page, and a faulty one is reported with the request
  }
  setList(place, list);
  list.style.minHeight = getComputedStyle(list).height;
  list.replaceChildren();
  watchTemplate(place);
}

/** The parser may be halfway through the template, whose content the page's observer cannot see. */
function watchTemplate(place) {
  const [state, template] = [slotStates.get(place), templateOf(place)];
  if (!template) return;
  state.templateObserver ??= new MutationObserver(() => reserveBeforePaint(place));
  state.templateObserver.observe(template.content, { childList: true, subtree: true, characterData: true });
}

/** A list stays while its successor loads, unless it was another customer's or the slot's item is gone. */
function beginLoading(place, state) {
  clearTimeout(state.timer);
  state.isDue = place.dataset.itemid !== "";
  if (state.shown?.userid && state.shown.userid !== personOf(place.dataset).userid) state.shown = undefined;
  if (!state.isDue) state.shown = undefined;
  if (state.shown) return;
  setList(place);
  setState(place, state.isDue ? "loading" : "waiting");
  if (!state.isDue) state.timer = setTimeout(() => setHidden(place, true), timeoutMs(SLOT_TIMEOUT_MS));
}

/** Notes which slots are new or have changed, and returns whether any must be asked for. */
function noticeSlots() {
  let isAnyDue = false;
  for (const place of document.querySelectorAll(SLOT)) {
    if (!slotStates.has(place)) slotStates.set(place, {});
    const [state, question] = [slotStates.get(place), questionOf(place, SLOT_ATTRIBUTES)];
    if (state.question !== question) {
      state.question = question;
      beginLoading(place, state);
    }
    // The parser may have added the template since the room was measured.
    if (keepsRoom(place) && !listIn(place)?.matches(":last-child")) reserveBeforePaint(place);
    isAnyDue ||= state.isDue;
  }
  return isAnyDue;
}

function reserveBeforePaint(place) {
  const state = slotStates.get(place);
  state.frame ??= requestAnimationFrame(() => {
    state.frame = undefined;
    if (keepsRoom(place)) reserveRoom(place);
  });
}

/** What the slot is about, whoever looks at it. */
const subjectOf = (place) => JSON.stringify(SLOT_ATTRIBUTES.map((name) => place.getAttribute(name)));

function showReply(place, reply, visitorid) {
  const state = slotStates.get(place);
  const content = JSON.stringify([reply.items, place.dataset.shopid, place.dataset.itemid, place.dataset.template]);
  const isSame = state.shown?.content === content && listIn(place) && marksHold(listIn(place), reply.tracking, visitorid);
  state.isDue = false;
  state.shown = { content, items: reply.items, subject: subjectOf(place), userid: personOf(place.dataset).userid };
  if (isSame) return;
  const list = itemList(place, reply);
  mark(list, reply.tracking, visitorid);
  setList(place, list);
  setState(place, reply.items.length ? "shown" : "empty");
  place.dispatchEvent(new CustomEvent("tinyrec:shown", { bubbles: true, detail: reply }));
}

function showFailure(place, message) {
  const state = slotStates.get(place);
  state.isDue = false;
  if (state.shown?.subject === subjectOf(place)) return; // only the person is new, so the list still fits the page
  state.shown = undefined;
  setList(place);
  const awaitsItem = !place.dataset.itemid && /\b(needs an|give) itemid\b/.test(message);
  setHidden(place, true);
  setState(place, awaitsItem ? "waiting" : "failed");
  if (!awaitsItem) console.warn(`tinyrec: the slot ${place.dataset.tinyrecSlot} is not shown: ${message}`);
}

/** A reply that came too late still enters the visitor in its experiment, or a slower variant would lose people. */
function markLateReply(place, { tracking }, visitorid) {
  if (!tracking?.experiment || listIn(place)) return;
  const list = listOf(null, []);
  mark(list, tracking, visitorid);
  setList(place, list);
}

function entryOf(place, key, shownElsewhere) {
  const { dataset } = place;
  const explain = templateOf(place)?.content.querySelector("[data-tinyrec-field=reason]") ? true : undefined;
  const exclude = [...(itemsIn(dataset, "exclude") ?? []), ...shownElsewhere].slice(0, MOST_VALUES);
  const { tinyrecSlot: slot, limit, filter } = dataset;
  if (!slot) throw new Error("data-tinyrec-slot needs a slot's name");
  return { slot, key, ...parametersOf(dataset), limit, filter, explain, exclude: exclude.length ? exclude : undefined };
}

/** Asks for the slots that are due, in the page's order. A request that lacks one, or is out of date, is dropped. */
function askForSlots() {
  const places = [...document.querySelectorAll(SLOT)].filter((place) => slotStates.has(place));
  const due = places.filter((place) => slotStates.get(place).isDue).slice(0, SLOTS_PER_REQUEST);
  const isCovered = (place) => pageRequest?.questions.get(place) === slotStates.get(place).question;
  if (due.every(isCovered)) return;
  pageRequest?.controller.abort();
  pageRequest = undefined;
  const others = places.filter((place) => !due.includes(place));
  const shownElsewhere = others.flatMap((place) => slotStates.get(place).shown?.items ?? []).map(itemName);
  const entries = new Map();
  for (const place of due) {
    try {
      entries.set(place, entryOf(place, `${entries.size}`, shownElsewhere));
    } catch (error) {
      showFailure(place, error.message);
    }
  }
  if (entries.size) requestPage(entries);
}

async function requestPage(entries) {
  const questions = new Map([...entries.keys()].map((place) => [place, slotStates.get(place).question]));
  const request = (pageRequest = { questions, controller: new AbortController() });

  function forCurrentSlots(action) {
    for (const [place, entry] of entries) {
      // A listener for an earlier slot's event may have just changed this one.
      if (questionOf(place, SLOT_ATTRIBUTES) === questions.get(place)) action(place, entry);
    }
  }

  function finish(action) {
    if (pageRequest !== request) return;
    pageRequest = undefined;
    forCurrentSlots(action);
    noticeChanges();
  }

  const wait = timeoutMs(SLOT_TIMEOUT_MS);
  const timer = setTimeout(finish, wait, (place) => showFailure(place, `there was no answer in ${wait / 1000} s`));
  try {
    const { slots } = await post("page", { slots: [...entries.values()] }, request.controller);
    if (pageRequest !== request) forCurrentSlots((place, { key, visitorid }) => markLateReply(place, slots[key], visitorid));
    finish((place, { key, visitorid }) => {
      try {
        if (slots[key].error) showFailure(place, slots[key].error.message);
        else showReply(place, slots[key], visitorid);
      } catch (error) {
        showFailure(place, error.message);
      }
    });
  } catch (error) {
    finish((place) => showFailure(place, error.message));
  }
  clearTimeout(timer);
}

/** Leaving a page cuts off its request, and Back may bring that very page out of the browser's cache. */
function retryFailedSlots() {
  for (const place of document.querySelectorAll(`${SLOT}[data-tinyrec-state=failed]`)) slotStates.delete(place);
}
