// Puts the children of each element that has data-tinyrec-rank in order for the person who is looking.
//
// Nothing here knows an experiment's variant. A grid is marked for the tracker whenever a reply comes, even if it is
// too late to move anything, so that being slow or being interrupted takes nobody out of one variant alone.

const GRID = "[data-tinyrec-rank]";
const GRID_ATTRIBUTES = [...SHARED_ATTRIBUTES, "data-tinyrec-rank"];
const GRID_TIMEOUT_MS = 1500;
const USES_OF_A_GRID = ["pointerdown", "pointermove", "focusin", "wheel"];

/**
 * For each grid: `tiles`, the item of each tile that was asked about, in the shop's own order; `question`, what it was
 * asked; `isUsed`, whether the shopper has begun to use it; and `scrolledTo`, where the page was when it was first asked.
 */
const gridStates = new Map();

const tilesOf = (grid) => [...grid.children].filter((child) => child.dataset?.itemid);
const itemOfTile = (grid, { dataset }) => itemName({ shopid: dataset.shopid || grid.dataset.shopid, itemid: dataset.itemid });
const isBelowWindow = (element) => element.getBoundingClientRect().top >= innerHeight;

function noteUse({ type, target, movementX, movementY }) {
  if (type === "pointermove" && !movementX && !movementY) return; // the page has appeared under a resting mouse
  for (const [grid, state] of gridStates) state.isUsed ||= grid.contains(target);
}

/** Whether the shopper had scrolled into the grid before this script came. Back and reload scroll by themselves. */
function wasScrolledInto(grid) {
  const isFirstVisit = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  return isFirstVisit && grid.getBoundingClientRect().top < 0;
}

/** Once the shopper uses a grid, only tiles that have yet to come into sight may move. */
function mayMove(grid, state, tiles, isFirstBatch) {
  state.isUsed ||= grid.matches(":focus-within") || (scrollY !== state.scrolledTo && !isBelowWindow(grid));
  return !state.isUsed || (!isFirstBatch && tiles.every(isBelowWindow));
}

/** The tiles trade places among themselves, so a banner between them stays where it is. */
function rearrange(grid, ordered) {
  const isMoving = new Set(ordered);
  const current = [...grid.children].filter((child) => isMoving.has(child));
  const moves = current.flatMap((tile, n) => (tile === ordered[n] ? [] : [[grid.insertBefore(new Text(), tile), ordered[n]]]));
  for (const [spot, tile] of moves) spot.replaceWith(tile);
}

async function rankTiles(grid, state, tiles) {
  const { question } = state;
  const isFirstBatch = tiles.length === state.tiles.size;
  const items = new Map(tiles.slice(0, MOST_VALUES).map((tile) => [tile, state.tiles.get(tile)]));
  const deadline = performance.now() + timeoutMs(GRID_TIMEOUT_MS);
  const slot = grid.dataset.tinyrecRank;
  try {
    if (!slot) throw new Error("data-tinyrec-rank needs a slot's name");
    const parameters = parametersOf(grid.dataset);
    const reply = await post("rank", { slot, ...parameters, items: [...new Set(items.values())], details: false });
    if (gridStates.get(grid) !== state || state.question !== question) return;
    const places = new Map(reply.items.map((item, place) => [itemName(item), place]));
    const remaining = [...items.keys()].filter((tile) => tile.parentNode === grid && itemOfTile(grid, tile) === items.get(tile));
    if (performance.now() < deadline && mayMove(grid, state, remaining, isFirstBatch)) {
      const placeOf = (tile) => places.get(items.get(tile)) ?? places.size;
      remaining.sort((one, other) => placeOf(one) - placeOf(other));
      rearrange(grid, remaining);
    }
    if (!marksHold(grid, reply.tracking, parameters.visitorid)) mark(grid, reply.tracking, parameters.visitorid);
    grid.dispatchEvent(new CustomEvent("tinyrec:ranked", { bubbles: true, detail: reply }));
  } catch (error) {
    console.warn(`tinyrec: the grid ${slot} keeps its order: ${error.message}`);
  }
}

/** A grid whose tiles have all been replaced, as by a filter or a next page, is a new grid. */
function gridStateOf(grid) {
  const state = gridStates.get(grid);
  for (const [tile, item] of state?.tiles ?? []) {
    if (tile.parentNode !== grid || itemOfTile(grid, tile) !== item) state.tiles.delete(tile);
  }
  if (state?.tiles.size) return state;
  mark(grid);
  const isUsed = (state && !state.question && state.isUsed) || wasScrolledInto(grid);
  gridStates.set(grid, { tiles: new Map(), isUsed, scrolledTo: scrollY });
  return gridStates.get(grid);
}

/** Starts to watch new grids for use, forgets those that have gone, and returns whether the page has any. */
function noticeGrids() {
  for (const grid of gridStates.keys()) {
    if (grid.isConnected && grid.matches(GRID)) continue;
    gridStates.delete(grid);
    mark(grid);
  }
  for (const grid of document.querySelectorAll(GRID)) if (!gridStates.has(grid)) gridStateOf(grid);
  return gridStates.size > 0;
}

/** Tiles that the shop adds later are ordered among themselves. Another person or cart orders them all again. */
function askForGrids() {
  for (const grid of gridStates.keys()) {
    const [state, question] = [gridStateOf(grid), questionOf(grid, GRID_ATTRIBUTES)];
    const added = tilesOf(grid).filter((tile) => !state.tiles.has(tile));
    for (const tile of added) state.tiles.set(tile, itemOfTile(grid, tile));
    const tiles = state.question === question ? added : [...state.tiles.keys()];
    if (!tiles.length) continue;
    state.question = question;
    rankTiles(grid, state, tiles);
  }
}
