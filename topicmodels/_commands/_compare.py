"""``topicmodels compare``."""

import statistics
import time
import warnings
from argparse import Namespace
from contextlib import suppress
from itertools import groupby, product
from typing import Any

from topicmodels import metrics
from topicmodels._commands._advice import for_divergence
from topicmodels._commands._allocator import keep_freed_memory
from topicmodels._commands._input import check_spares_input, fit_parameters, read_input
from topicmodels._commands._outcome import Outcome, in_a_line, table
from topicmodels._commands._parser import COMPARED_MODELS, COMPARED_SEEDS, COMPARED_SOLVERS
from topicmodels._commands._scoring import Reference
from topicmodels._commands._side_by_side import side_by_side
from topicmodels._commands._tables import topic_records, write_csv
from topicmodels._commands._terminal import print_message
from topicmodels._data._corpus import Corpus
from topicmodels._data._topmost import read_topmost
from topicmodels._defaults import AUTO
from topicmodels._estimator._choices import settled
from topicmodels._estimator._counting import Counting
from topicmodels._estimator._fitting import count, fit, new_model, with_embeddings
from topicmodels._models._registry import model_class
from topicmodels._overwrite import OutputFiles

Run = dict[str, Any]

_REFITS = 3


def run(options: Namespace) -> Outcome:
    plans = _plan(options)
    given = read_input(options)
    largest = max((parameters for _, parameters in plans), key=lambda each: each["n_topics"])
    counting, corpus = count(largest, given.documents, given.vectors)
    reference, test = Reference(options, counting, corpus), _test_split(options)
    if options.out is not None:
        check_spares_input(options, [options.out])
        _get_output(options).check()
    # Embed once, and learn now, not hours from now, whether every model can be built.
    as_given = corpus
    for parameters in {entry["model"]: parameters for entry, parameters in plans}.values():
        corpus = with_embeddings(parameters, corpus)
        if new_model(parameters, corpus, seed=0).embeds == "always" and test is not None:
            test = with_embeddings(parameters, test)

    if not options.quiet:
        print_message(given.description)
    keep_freed_memory()
    runs: list[Run] = []
    for number, (entry, parameters) in enumerate(plans, start=1):
        label = f"{number}/{len(plans)} {_title(entry)} seed {entry['seed']}"
        # The mixture would use the embeddings that were made for another model.
        is_unasked = model_class(entry["model"]).embeds == "given" and options.encoder is None
        documents = as_given if is_unasked else corpus
        if not options.quiet:
            parameters["verbose"] = label
        try:
            scores, topics = _score(parameters, counting, documents, given.labels, test, reference)
        except FloatingPointError as error:
            cause = for_divergence(error, options)
            warnings.warn(f"{label} diverged, and is left out. {cause}", stacklevel=1)
            scores, topics = {}, []
        runs.append(entry | {"scores": scores, "topics": topics})
        if scores and not options.quiet:
            print_message(f"{label}: {in_a_line(scores)}")
        if options.out is not None:
            _write_runs(options, runs)
    outcome = _describe(runs, held_out=test is not None)
    lines = [outcome.text, given.description, *reference.facts.values()]
    return Outcome(outcome.facts | given.facts() | reference.facts, "\n".join(lines))


def _plan(options: Namespace) -> list[tuple[Run, dict[str, Any]]]:
    sizes = options.topics if isinstance(options.topics, list) else [options.topics]
    if len(sizes) > 1:
        _ask_how_many(options)
    if options.seed_words is not None and options.models is COMPARED_MODELS:
        options.models = [AUTO]
    models, solvers, seeds = (
        list(dict.fromkeys(",".join(words).lower().replace(",", " ").split()))
        for words in (options.models, options.solvers, options.seeds)
    )
    if not (models and solvers and seeds and all(map(str.isdecimal, seeds))):
        raise ValueError("Name a model and a solver, and give whole numbers as in --seeds 0 1 2.")
    if AUTO in models:
        chosen = settled(fit_parameters(options, AUTO, AUTO, 0, sizes[0]))["model"]
        models = list(dict.fromkeys(chosen if model == AUTO else model for model in models))
    pairs = [(m, s) for m in models for s in (solvers if model_class(m)._has_losses else ["none"])]
    return [
        (
            {"model": model, "solver": solver}
            | ({"n_topics": size} if len(sizes) > 1 else {})
            | {"seed": seed},
            fit_parameters(options, model, solver, seed, size),
        )
        for (model, solver), size, seed in product(pairs, sizes, map(int, seeds))
    ]


def _ask_how_many(options: Namespace) -> None:
    """Where the question is the number of topics, the flags that were not typed follow ``fit``."""
    if options.solvers is COMPARED_SOLVERS:
        options.solvers = COMPARED_SOLVERS[-1:]
        if options.models is COMPARED_MODELS:
            options.models = [AUTO]
    if options.seeds is COMPARED_SEEDS:
        options.seeds = COMPARED_SEEDS[:1]
    if options.stability is None:
        options.stability = _REFITS


def _setting(run: Run) -> dict[str, Any]:
    return {name: run[name] for name in ("model", "solver", "n_topics") if name in run}


def _title(run: Run) -> str:
    size = f", {run['n_topics']} topics" if "n_topics" in run else ""
    return f"{run['model']} {run['solver']}".removesuffix(" none") + size


def _test_split(options: Namespace) -> Corpus | None:
    if options.split in (None, "train") and (options.file / "test_bow.npz").exists():
        return read_topmost(options.file, "test")
    return None


def _score(
    parameters: dict[str, Any],
    counting: Counting,
    corpus: Corpus,
    labels: list[str] | None,
    test: Corpus | None,
    reference: Reference,
) -> tuple[dict[str, float], list[dict[str, Any]]]:
    start = time.perf_counter()
    fitted, findings = fit(parameters, counting, corpus)
    seconds = time.perf_counter() - start
    scores = findings.word_quality()
    if findings.stability is not None:
        scores["stability"] = float(findings.stability.mean())
    if test is None:
        scores |= findings.with_labels(labels).label_agreement()
    else:
        scores |= fitted.examine(test).label_agreement()
        with suppress(ValueError):  # no likelihood, or documents too short to split
            scores["perplexity"] = metrics.perplexity(fitted.model, test).perplexity
    coherences = reference.coherences(findings.top_words())
    scores |= {name: c.mean for name, c in coherences.items()} | {"seconds": seconds}
    return scores, topic_records(findings)


def _score_names(runs: list[Run]) -> list[str]:
    names = dict.fromkeys(name for run in runs for name in run["scores"])
    return sorted(names, key="seconds".__eq__)


def _get_output(options: Namespace) -> OutputFiles:
    return OutputFiles("compare", options.out.parent, [options.out.name], options.overwrite)


def _write_runs(options: Namespace, runs: list[Run]) -> None:
    names = _score_names(runs)
    rows = ([*_setting(r).values(), r["seed"], *map(r["scores"].get, names)] for r in runs)
    with _get_output(options).stage() as staging:
        write_csv(staging / options.out.name, [*_setting(runs[0]), "seed", *names], rows)


def _describe(runs: list[Run], *, held_out: bool) -> Outcome:
    names, summary, rows = _score_names(runs), [], []
    for setting, group in groupby(runs, _setting):
        finished = [run["scores"] for run in group if run["scores"]]
        columns = {name: [scores[name] for scores in finished if name in scores] for name in names}
        spreads = {name: _spread(values) for name, values in columns.items() if values}
        summary.append(setting | {"runs": len(finished), "scores": spreads})
        cells = (_cell(name, **spreads[name]) if name in spreads else "-" for name in names)
        rows.append([*map(str, setting.values()), str(len(finished)), *cells])
    where = "the test split" if held_out else "the training documents"
    lines = [
        table([*_setting(runs[0]), "runs", *names], rows, left=["model", "solver"]),
        "\nMean (standard deviation) over seeds. Lower is better for perplexity and seconds only.",
    ]
    if "nmi" in names:
        lines.append(f"NMI and purity are measured on {where}.")
    if "n_topics" in runs[0]:
        first = [run for run in runs if run["seed"] == runs[0]["seed"] and run["topics"]]
        lines.append(f"\n{side_by_side({_title(run): run['topics'] for run in first})}\n")
    return Outcome({"held_out": held_out, "summary": summary, "runs": runs}, "\n".join(lines))


def _spread(values: list[float]) -> dict[str, Any]:
    deviation = statistics.stdev(values) if len(values) > 1 else None
    return {"mean": statistics.fmean(values), "std": deviation}


def _cell(name: str, mean: float, std: float | None) -> str:
    digits = 0 if name in ("perplexity", "seconds") else 3
    return f"{mean:.{digits}f}" + ("" if std is None else f" ({std:.{digits}f})")
