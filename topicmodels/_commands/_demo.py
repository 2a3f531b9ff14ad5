"""``topicmodels demo``."""

from argparse import Namespace

from topicmodels._commands._allocator import keep_freed_memory
from topicmodels._commands._outcome import Outcome, table
from topicmodels._commands._tables import topic_records
from topicmodels._demo import FIRST_YEAR, Result, run_demo

_LEGEND = """
NPMI: how much a topic's words share paragraphs (-1 to 1). TD: the share of top words
that only one topic has. Higher is better for both, and lower for the final losses.
This is one seed, so a small gap either way is no evidence."""


def run(options: Namespace) -> Outcome:
    keep_freed_memory()
    results, files = run_demo(
        options.out, options.epochs, progress=not options.quiet, overwrite=options.overwrite
    )
    corpus = results[0].findings.corpus
    figures = {result.name: _figures(result) for result in results}
    facts = {
        "runs": [
            {"name": r.name, "scores": figures[r.name], "topics": topic_records(r.findings)}
            for r in results
        ],
        "files": {path.stem: str(path.resolve()) for path in files},
    }
    rows = [
        [name, *(f"{value:.{3 if key in ('npmi', 'td') else 1}f}" for key, value in row.items())]
        for name, row in figures.items()
    ]
    _, _, *others = figures[results[0].name]
    lines = [
        f"ECRTM with {results[0].findings.n_topics} topics, on {len(corpus):,} paragraphs of State "
        f"of the Union addresses since {FIRST_YEAR} ({len(corpus.vocabulary):,} words)",
        *(line for result in results for line in _topic_lines(result)),
        "\n" + table(["", "NPMI", "TD", *others], rows, left=[""]),
        _LEGEND,
        "\nPictures, and a page about MSOO's topics:",
        *(f"  {path.resolve()}" for path in files),
    ]
    return Outcome(facts, "\n".join(lines))


def _figures(result: Result) -> dict[str, float]:
    losses = {name: float(curve[-1]) for name, curve in result.training.losses.items()}
    return result.findings.word_quality() | {"seconds": result.seconds} | losses


def _topic_lines(result: Result) -> list[str]:
    topics = (f"{score:5.2f}  {' '.join(words)}" for score, words, _ in result.ranked())
    return [f"\n NPMI  Top words: {result.name}", *topics]
