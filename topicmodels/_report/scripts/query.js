// Turn a query into terms, and find them in a text. The rules come from `_spelling.py`.

const RULES = [...data.spelling.rules, [data.spelling.lone, " $& "]].map(([pattern, spelled]) => [
  new RegExp(pattern, "gu"),
  spelled,
]);
const { word: WORD, symbol: SYMBOL } = data.spelling;
const SYMBOLS = `[${SYMBOL}]{0,${data.spelling.maxSymbols}}`;
// The terms that `Spelling.extract_tokens` indexes.
const TOKEN = new RegExp(`^${SYMBOLS}(?:[${WORD}]+${SYMBOLS})?$`, "u");
const SEARCHED_CHARACTER = new RegExp(`[${WORD}${SYMBOL}]`, "u");
const WORD_START = new RegExp(`^[${WORD}]`, "u");
const WORD_END = new RegExp(`[${WORD}]$`, "u");
const spellings = new Map();

function spellCharacter(character) {
  if (!spellings.has(character)) {
    const plain = character.normalize(/\p{Sm}/u.test(character) ? "NFKC" : "NFKD").toLowerCase();
    spellings.set(character, RULES.reduce((text, rule) => text.replace(...rule), plain));
  }
  return spellings.get(character);
}

const spell = (text) => text.replace(/[^a-z0-9 ,.]/gu, spellCharacter);
// No pattern matches a newline, so a phrase cannot span two words of the list.
const spellList = (words) => words.map(spell).join("\n");

function trimPunctuation(text) {
  const characters = text.match(/\P{M}\p{M}*/gu) ?? [];
  const isSearched = characters.map((character) => SEARCHED_CHARACTER.test(spell(character)));
  return characters.slice(isSearched.indexOf(true), isSearched.lastIndexOf(true) + 1).join("");
}

// Match `part` literally, except that a hyphen after a letter also matches a space.
const buildPartPattern = (part) =>
  part
    .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
    .replace(/ +/g, " +")
    .replace(/(?<=\p{L})-+/gu, "[ -]+");

// The heading and the pattern both derive from `parts`, so the heading shows what is matched.
function buildTerm(parts, isQuoted) {
  const spelled = parts.map((part) => spell(part).trim());
  const [first, last] = [spelled[0], spelled.at(-1)];
  let source = (WORD_START.test(first) ? `(?<![${WORD}])` : "") + buildPartPattern(first);
  for (let i = 1; i < spelled.length; i++) {
    // Next to a symbol the separator excludes symbols, which avoids catastrophic backtracking.
    const isBetweenWords = WORD_END.test(spelled[i - 1]) && WORD_START.test(spelled[i]);
    source += `[^${WORD}${isBetweenWords ? "" : SYMBOL}\\n]+${buildPartPattern(spelled[i])}`;
  }
  const endsInWord = WORD_END.test(last);
  const isWholeWord = endsInWord && isQuoted;
  return {
    shown: parts.join(" ") + (endsInWord && !isQuoted ? "…" : ""),
    pattern: new RegExp(source + (isWholeWord ? `(?![${WORD}])` : ""), "u"),
    key: parts.length === 1 && TOKEN.test(first) ? first + (isWholeWord ? " " : "") : null,
  };
}

// A term is a word, or words in a row. Unless it is quoted, its last word may go on.
function parse(query) {
  const terms = [];
  const straight = query.replace(/[“”„‟«»＂「」]/g, '"');
  for (const [piece, quoted, closed] of straight.matchAll(/"([^"]*)("?)|[^\s"]+/g)) {
    const parts = (quoted ?? piece).split(/\s+/).map(trimPunctuation).filter(Boolean);
    if (parts.length) terms.push(buildTerm(parts, Boolean(closed)));
  }
  if (terms.length) return terms;
  // A query of punctuation alone, such as ":)", is matched literally.
  const parts = straight.split(/[\s"]+/).filter((part) => spell(part).trim());
  return parts.map((part) => buildTerm([part], false));
}

const holdsAll = (spelled, terms) => terms.every(({ pattern }) => pattern.test(spelled));

// Return where the terms stand in `text`, as [start, end] in its own spelling.
function locate(text, terms) {
  if (!terms.length) return [];
  const origins = [];
  let at = 0;
  for (const character of text) {
    for (let n = spellCharacter(character).length; n > 0; n--) origins.push(at);
    at += character.length;
  }
  const any = new RegExp(terms.map(({ pattern }) => pattern.source).join("|"), "gu");
  return [...spell(text).matchAll(any)].map(({ index, 0: found }) => {
    let after = index + found.length;
    // One character can be spelled as several, and is marked whole.
    while (origins[after] === origins[after - 1]) after++;
    return [origins[index], origins[after] ?? text.length];
  });
}
