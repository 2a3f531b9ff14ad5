"""Random tables, written by the csv module, come back with every row."""

import csv
import random

import pytest

from topicmodels import read_documents

WORDS = ["cat", "dogs", "the", "ferry", "was", "late", "Москва", "café", "12", "it's", "NA"]
MARKS = ['"', "'", ",", ", ", ";", "|", "\t", "\n", "\r\n", "\\", '""', "''", " ", "#"]
DIALECTS = {
    **{name: {"dialect": name} for name in ("excel", "excel-tab", "unix")},
    "semicolons": {"delimiter": ";"},
    "bars": {"delimiter": "|"},
    "texts-quoted": {"quoting": csv.QUOTE_NONNUMERIC},
    "single-quotes": {"quotechar": "'", "quoting": csv.QUOTE_ALL},
    "backslashes": {"doublequote": False, "escapechar": "\\", "quoting": csv.QUOTE_ALL},
}


def random_table(seed):
    rng = random.Random(seed)
    marks, rate = rng.sample(MARKS, rng.randint(1, 5)), rng.choice([0.05, 0.3, 0.8])

    def mark():
        return rng.choice(marks) if rng.random() < rate else ""

    def text():
        words = (mark() + word + mark() for word in rng.choices(WORDS, k=rng.randint(1, 8)))
        return " ".join(words).lstrip(" ") if rng.random() < 0.95 else ""

    makers = {"id": lambda: rng.randrange(999), "kind": lambda: rng.choice("ab"), "title": text}
    names = [*rng.sample(list(makers), rng.randint(0, 3)), "text"]
    rng.shuffle(names)
    rows = [[makers.get(name, text)() for name in names] for _ in range(rng.randint(3, 40))]
    # Empty rows at the end are no documents.
    rows[-1][names.index("text")] += "end"
    return names, rows


@pytest.mark.filterwarnings("ignore:.*look like rows")
@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_row_is_lost(tmp_path, dialect):
    for seed in range(60):
        names, rows = random_table(seed)
        with open(tmp_path / "a.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, **DIALECTS[dialect]).writerows([names, *rows])
        texts = [row[names.index("text")] for row in rows]
        found = read_documents(tmp_path / "a.csv").texts
        if dialect == "backslashes":
            # Where no quotation mark is escaped, nothing shows that two backslashes mean one.
            found, texts = ([text.replace("\\", "") for text in each] for each in (found, texts))
        assert found == texts, seed
