// Run a search, and show its answer.

const PAGE = 8;
let typing;
const FEW_TOPICS = matchMedia("(max-width: 46rem)").matches ? 5 : 12;
const spelledTopics = once(() => data.topics.map((each) => spellList([each.title, ...each.words])));

function showNamed(terms) {
  const named = data.topics.filter((_, i) => terms.length && holdsAll(spelledTopics()[i], terms));
  const links = named.slice(0, FEW_TOPICS).map((topic) => topicLink(topic.number));
  if (named.length > FEW_TOPICS) links.push(span("", `and ${named.length - FEW_TOPICS} more`));
  byId("named").replaceChildren(span("", "In the name or top words of"), ...links);
  byId("named").hidden = !named.length;
  return named.map((topic) => topic.number);
}

function listDocuments({ found, byTopic, isSampled }, terms, topic) {
  const chosen = topic === null ? found : found.filter((record) => record.topic === topic);
  const counted = byTopic.get(topic) ?? [...byTopic.values()].reduce((a, b) => a + b, 0);
  const held = counted > chosen.length ? `The sample holds ${number(chosen.length)} of the ` : "";
  const note = byId("listed");
  note.replaceChildren(held, plural(counted, "document"), isSampled ? " of the sample" : "");
  if (topic === NO_TOPIC) note.append(" with no topic");
  else if (topic !== null) note.append(" in ", topicLink(topic));

  const list = byId("found-documents");
  const appendPage = () => {
    const next = chosen.slice(list.children.length, list.children.length + PAGE);
    const items = next.map((record) => foundDocument(record, terms));
    list.append(...items);
    byId("more").hidden = list.children.length === chosen.length;
    return items;
  };
  list.replaceChildren();
  // The button moves below the new documents or disappears, so the focus goes to the first one.
  byId("more").onclick = () => Object.assign(appendPage()[0], { tabIndex: -1 }).focus();
  appendPage();
}

function topicButton(topic, n, most, isSampled) {
  const known = topics.get(topic);
  const bar = element("i", {});
  bar.style.width = `${(100 * n) / most}%`;
  const button = element(
    "button",
    { type: "button", value: topic, ariaPressed: "false" },
    span("badge", known ? String(topic) : "–"),
    span("words", element("bdi", {}, known?.title ?? "No topic")),
    span("track", bar),
    span("figure hits", number(n)),
    span("figure", known && !isSampled ? percent(n / known.size) : ""),
  );
  if (known) button.style.setProperty("--hue", known.hue);
  return button;
}

function listTopics(result, terms) {
  const ranked = [...result.byTopic].sort((a, b) => b[1] - a[1] || a[0] - b[0]);
  const buttons = ranked.map(([topic, n]) => topicButton(topic, n, ranked[0][1], result.isSampled));
  const [list, more] = [byId("found-topics"), byId("more-topics")];
  const show = (n) => {
    list.replaceChildren(...buttons.slice(0, n));
    oneStop(list);
    more.hidden = n >= buttons.length;
  };
  for (const button of buttons) {
    button.onclick = () => {
      const narrows = button.ariaPressed === "false";
      for (const other of buttons) other.ariaPressed = String(narrows && other === button);
      listDocuments(result, terms, narrows ? Number(button.value) : null);
    };
  }
  more.textContent = `Show all ${number(buttons.length)}`;
  more.onclick = () => {
    show(buttons.length);
    oneStop(list, buttons[FEW_TOPICS]);
    buttons[FEW_TOPICS].focus();
  };
  show(FEW_TOPICS);
  byId("figures").textContent = result.isSampled
    ? "Documents of the sample only."
    : "Documents, and their share of the topic.";
}

async function answer(terms) {
  const nothing = { found: [], byTopic: new Map(), scope: "" };
  if (!terms.length) return { ...nothing, headline: "Type a word or a symbol" };
  try {
    return await count(terms);
  } catch (error) {
    const scope = `Open it in a newer browser, or get a fresh copy. (${error.message})`;
    return { ...nothing, headline: "The page's documents could not be unpacked", scope };
  }
}

function renderResults(query, terms, result) {
  const matched = new Set([...showNamed(terms), ...result.byTopic.keys()]);
  for (const link of document.querySelectorAll("#overview [data-topic]")) {
    const isMatched = !terms.length || matched.has(Number(link.dataset.topic));
    link.classList.toggle("unmatched", !isMatched);
  }
  byId("found").textContent = result.headline;
  byId("scope").textContent = result.scope;
  listTopics(result, terms);
  listDocuments(result, terms, null);
  byId("spread").hidden = byId("listing").hidden = !result.byTopic.size;
  byId("results").hidden = !query.trim();
  byId("results").ariaBusy = "false";
}

async function search() {
  clearTimeout(typing);
  const query = byId("search").value;
  const terms = parse(query);
  const result = await answer(terms);
  if (query === byId("search").value) updateResults(() => renderResults(query, terms, result));
}
