// Count a query's documents, and say what each figure covers.

const searchable = once(async () => {
  const records = await heldDocuments();
  for (const record of records) {
    record.spelled = data.hasTexts ? spell(record.text) : spellList(record.text.split(", "));
    // A combining mark continues a word and occurs in no term, so a truncated word is not whole.
    if (record.omittedLength) record.spelled += "\u0300";
  }
  return records;
});

const isCounted = ({ key }) => key !== null && [...key].length <= data.counts.keyLength;
const describe = ({ shown }) => `“${shown}”`;
const countRandom = (records) => records.filter(({ isNonRandom }) => !isNonRandom).length;

function describeSample(records) {
  const randomCount = countRandom(records);
  const typicalCount = records.length - randomCount;
  const truncatedCount = records.filter(({ omittedLength }) => omittedLength).length;
  return (
    `The sample has ${plural(randomCount, "random document")}` +
    (typicalCount ? ` and ${plural(typicalCount, "typical document")}` : "") +
    (truncatedCount ? ` (${number(truncatedCount)} only in part).` : ".")
  );
}

function tally(records) {
  const counts = new Map();
  for (const { topic } of records) counts.set(topic, (counts.get(topic) ?? 0) + 1);
  return counts;
}

// `found` are the documents that can be read. `byTopic` is of those alone if `isSampled`.
async function count(terms) {
  const held = await searchable();
  const found = held.filter(({ spelled }) => holdsAll(spelled, terms));
  const subject = terms.map(describe).join(" and ");
  const exactly = (n) => `${n ? plural(n, "document") : "No document"} with ${subject}`;
  const part = data.hasTexts ? "whole text" : "counted words";
  const everything = `Counted in the ${part} of all ${plural(data.total, "document")}.`;
  const result = { found, byTopic: tally(found), isSampled: false, scope: everything };
  if (!data.counts) return { ...result, headline: exactly(found.length) };

  const { least, leastByTopic } = data.counts;
  const sample = `a sample of ${number(held.length)}`;
  if (terms.length === 1 && isCounted(terms[0])) {
    const listed = await lookUp(terms[0].key);
    if (!listed && least === 1) return { ...result, headline: exactly(0) };
    const readable =
      `${everything} The page has room to show only ${sample} of them. ${describeSample(held)}`;
    if (listed?.byTopic) {
      const { total, byTopic } = listed;
      return { ...result, headline: exactly(total), byTopic, scope: readable };
    }
    const lacking = listed
      ? `counts by topic for words in fewer than ${number(leastByTopic)} documents`
      : "count for rarer words, so this one may still occur";
    const range = `${found.length ? `At least ${number(found.length)} and fewer` : "Fewer"} than`;
    const headline = listed ? exactly(listed.total) : `${range} ${exactly(least)}`;
    const scope = `${readable} The page holds no ${lacking}.`;
    return { ...result, isSampled: true, headline, scope };
  }

  const sentences = [describeSample(held)];
  if (held.length < data.total) {
    sentences.push(
      `The other ${number(data.total - held.length)} of the ${plural(data.total, "document")} ` +
        "were not searched: at this size, only a single word is counted in all of them.",
    );
  }
  // The typical documents would bias the estimate.
  const randomHitCount = countRandom(found);
  if (randomHitCount >= 10) {
    const estimate = Number(((randomHitCount * data.total) / countRandom(held)).toPrecision(2));
    sentences.push(`The random documents suggest about ${number(estimate)} in all.`);
  }
  for (const term of terms.filter(isCounted)) {
    const total = (await lookUp(term.key))?.total;
    const amount = total ? number(total) : least > 1 ? `fewer than ${number(least)}` : "none";
    sentences.push(`Alone, ${describe(term)} is in ${amount} of all the documents.`);
  }
  const headline = `${exactly(found.length)} in ${sample}`;
  return { ...result, isSampled: true, headline, scope: sentences.join(" ") };
}
