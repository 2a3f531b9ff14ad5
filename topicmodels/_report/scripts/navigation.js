// Preserve the reader's position when a search or a reload changes the layout above it.
// A position is an element's id and its offset from the top of the viewport.

const STORAGE_KEY = `topic-report:${location.pathname}`;
let positionBeforeSearch = null;

const getRect = (node) => node.getBoundingClientRect();

// Return the first block that is visible under the navigation bar.
function findTopBlock() {
  const blocks = document.querySelectorAll(
    "header, #results, #overview, .comparison, .heading, article, #empty, #dropped, #method",
  );
  // A link scrolls its target to within this margin of the bar.
  const top = parseFloat(getComputedStyle(byId("topics")).scrollMarginTop);
  return [...blocks].find((block) => getRect(block).bottom > top);
}

// While the results are being read, the position is the one to return to.
function getPosition() {
  const block = findTopBlock();
  const isAtResults = !byId("results").hidden && ["header", "results"].includes(block?.id);
  return isAtResults || !block ? positionBeforeSearch : { id: block.id, top: getRect(block).top };
}

function restorePosition(position) {
  const block = position && byId(position.id);
  if (block) scrollBy(0, getRect(block).top - position.top);
}

// `render` replaces the results, which changes their height.
function updateResults(render) {
  positionBeforeSearch = getPosition();
  render();
  if (byId("results").hidden) restorePosition(positionBeforeSearch);
  else byId("results").scrollIntoView({ block: "start" });
}

function sortCards() {
  const key = byId("order").value;
  const cards = [...byId("cards").children];
  const compare = ({ dataset: a }, { dataset: b }) => b[key] - a[key] || b.number - a.number;
  byId("cards").append(...cards.sort(compare));
}

function saveView() {
  const view = { order: byId("order").value, hash: location.hash, position: getPosition() };
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(view));
    // The browser would restore a pixel offset, which is wrong once the layout differs.
    history.scrollRestoration = "manual";
  } catch {
    // Storage is unavailable in a sandboxed frame, or when the user blocks site data.
  }
}

function loadView() {
  // A newly followed link must open its own target.
  if (performance.getEntriesByType("navigation")[0]?.type === "navigate") return null;
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  } catch {
    return null;
  }
}

function initializeNavigation() {
  const view = loadView();
  // The report may have been rewritten without the saved order's option.
  if ([...byId("order").options].some(({ value }) => value === view?.order)) {
    byId("order").value = view.order;
    sortCards();
  }
  byId("order").addEventListener("change", sortCards);
  addEventListener("hashchange", () => (positionBeforeSearch = getPosition()));
  addEventListener("pagehide", saveView);
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted && view?.hash === location.hash) restorePosition(view.position);
    history.scrollRestoration = "auto";
  });
}
