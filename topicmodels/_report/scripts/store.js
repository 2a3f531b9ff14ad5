// The data that the page holds, unpacked when it is first needed.

const data = JSON.parse(byId("data").textContent);
const NO_TOPIC = -1;
const topics = new Map(data.topics.map((topic) => [topic.number, topic]));

function once(make) {
  let made;
  return () => (made ??= make());
}

function unpack(packed) {
  const binary = atob(packed);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

async function unpackIntegers(packed) {
  const bytes = new Uint8Array(await unpack(packed).arrayBuffer());
  const n = bytes.length / 4;
  return new Uint32Array(n).map(
    (_, i) => bytes[i] | (bytes[n + i] << 8) | (bytes[2 * n + i] << 16) | (bytes[3 * n + i] << 24),
  );
}

// `omittedLength` counts the characters at the end of the text that the page has no room for.
function parseRecord([index, rowOffset, topic, text, cells, omittedLength = 0]) {
  return { index, row: index + rowOffset, topic, text, cells, omittedLength };
}

const loadTypicalDocuments = once(async () =>
  data.typical ? (await unpack(data.typical).json()).map(parseRecord) : [],
);

// Every document or, if the page also holds counts of words, a random sample and the typical ones.
const heldDocuments = once(async () => {
  const blocks = await Promise.all(data.blocks.map((block) => unpack(block).json()));
  const records = blocks.flat().map(parseRecord);
  const randomIndices = new Set(records.map(({ index }) => index));
  for (const record of await loadTypicalDocuments()) {
    if (!randomIndices.has(record.index)) records.push({ ...record, isNonRandom: true });
  }
  return records.sort((a, b) => a.index - b.index);
});

async function getTypicalDocument(index) {
  const records = await (data.typical ? loadTypicalDocuments() : heldDocuments());
  return records.find((record) => record.index === index);
}

const wordTable = once(async () => {
  const { totals, byTopic } = data.counts;
  return Promise.all([unpack(totals[0]).json(), ...[totals[1], ...byTopic].map(unpackIntegers)]);
});

// Count the whole corpus's documents with a word that begins with `key`; null if it is not listed.
async function lookUp(key) {
  const [keys, totals, lengths, steps, counts] = await wordTable();
  const at = keys.findIndex((listed) => listed.startsWith(key));
  if (at < 0) return null;
  const isSplit = (i) => totals[i] >= data.counts.leastByTopic;
  if (!isSplit(at)) return { total: totals[at], byTopic: null };
  let [row, start] = [0, 0];
  for (let i = 0; i < at; i++) if (isSplit(i)) start += lengths[row++];
  const byTopic = new Map();
  for (let i = start, topic = NO_TOPIC; i < start + lengths[row]; i++) {
    byTopic.set((topic += steps[i]), counts[i]);
  }
  return { total: totals[at], byTopic };
}
