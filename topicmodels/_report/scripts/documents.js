// Show a document: where it comes from, a passage, and the whole of it on request.

const CONTEXT = 120;

function topicLink(topic) {
  const { title, hue } = topics.get(topic);
  const name = element("bdi", {}, title);
  const link = element("a", { href: `#topic-${topic}` }, span("badge", String(topic)), name);
  link.style.setProperty("--hue", hue);
  return link;
}

function marked(text, places, start = 0, end = text.length) {
  const paragraph = element("p", { dir: "auto" }, start ? "…" : "");
  let at = start;
  for (const [from, to] of places) {
    if (from < at || from >= end) continue;
    paragraph.append(text.slice(at, from), element("mark", {}, text.slice(from, to)));
    at = to;
  }
  paragraph.append(text.slice(at, end), end < text.length ? "…" : "");
  return paragraph;
}

// Let `button` swap the passage before it for the paragraph that `makeWhole` gives, and back.
function unfolds(button, makeWhole) {
  const passage = button.previousElementSibling;
  const whole = once(makeWhole);
  button.onclick = async () => {
    const opened = await whole();
    const opens = passage.isConnected;
    opened.className = "whole";
    button.previousElementSibling.replaceWith(opens ? opened : passage);
    button.setAttribute("aria-expanded", opens);
    button.textContent = opens ? "Show less" : "Read in full";
    if (!opens) button.parentElement.scrollIntoView({ block: "nearest" });
  };
}

function foundDocument(record, terms) {
  const { row, topic, text, cells } = record;
  const origin = span("", `Row ${row}`);
  if (data.source) origin.append(" of ", element("bdi", {}, data.source));
  const heading = element("div", { className: "row" }, origin);
  cells.forEach((cell, i) => {
    if (cell) heading.append(" ", span("", `${data.columns[i]}: `, element("bdi", {}, cell)));
  });
  heading.append(" ", topic === NO_TOPIC ? span("", "no topic") : topicLink(topic));

  const places = locate(text, terms);
  // A cut must not fall between the two halves of an emoji.
  const cutAt = (i) => (/[\udc00-\udfff]/.test(text[i] ?? "") ? i + 1 : i);
  const isLong = text.length > 3 * CONTEXT;
  const start = isLong ? cutAt(Math.max(0, (places[0]?.[0] ?? 0) - CONTEXT)) : 0;
  const item = element("li", {}, heading, marked(text, places, start, cutAt(start + 3 * CONTEXT)));
  if (isLong || record.omittedLength) {
    const properties = { type: "button", className: "plain read", ariaExpanded: "false" };
    const button = item.appendChild(element("button", properties, "Read in full"));
    unfolds(button, () => renderWholeText(record, places));
  }
  return item;
}

function renderWholeText({ row, text, omittedLength }, matches = []) {
  const paragraph = marked(text, matches);
  if (omittedLength) {
    const omitted = plural(omittedLength, "character");
    const note = `The page has no room for the last ${omitted} of row ${row}.`;
    paragraph.append("…", span("note cut", note));
  }
  return paragraph;
}
