// Wire up the page's controls.

const TYPING_PAUSE = 120;

function updateTableScrolling() {
  for (const frame of document.querySelectorAll(".table-frame")) {
    const isOverflowing = frame.firstElementChild.offsetWidth > frame.offsetWidth;
    frame.classList.toggle("scroller", isOverflowing);
    frame.previousElementSibling.hidden = !isOverflowing;
  }
}

function point(event) {
  const topic = event.target.closest("[data-topic]")?.dataset.topic;
  for (const link of byId("overview").querySelectorAll("[data-topic]")) {
    link.classList.toggle("pointed", link.dataset.topic === topic);
  }
}

byId("search").addEventListener("input", () => {
  byId("results").ariaBusy = "true";
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE);
});
byId("search").addEventListener("keydown", ({ key, isComposing }) => {
  if (isComposing || !["Enter", "Escape"].includes(key)) return;
  // Firefox does not clear a search field on Escape.
  if (key === "Escape") byId("search").value = "";
  search();
});
// Unpack while the reader types. A failure is shown by the search itself.
byId("search").addEventListener("focus", () => searchable().catch(() => {}));
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus({ preventScroll: true });
  byId("search").select();
});
if (topics.size) {
  byId("overview").addEventListener("pointerover", point);
  byId("overview").addEventListener("focusin", point);
  oneStop(byId("sizes"));
}
for (const button of byId("cards").querySelectorAll(".read")) {
  const index = Number(button.parentElement.dataset.index);
  unfolds(button, async () => renderWholeText(await getTypicalDocument(index)));
}
document.querySelectorAll(".timeline").forEach(drawTimeline);
addEventListener("resize", updateTableScrolling);
document.addEventListener("toggle", updateTableScrolling, { capture: true });
updateTableScrolling();
initializeNavigation();
