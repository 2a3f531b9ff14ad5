"""Every table: the runs that it needs, and how it is drawn from their records."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from benchmarks.study import (
    acl_paper,
    beyond,
    claims,
    limits_table,
    msoo_paper,
    peer_tables,
    regularisers,
    search_tables,
    searching,
    shortcuts,
    task_tables,
    topic_defaults,
    topic_tables,
)
from benchmarks.study.records import Records, Row, Settings
from benchmarks.study.topic_data import NEWSGROUPS

type Plan = Callable[[Records], list[Row]]

_CLUSTERS = ("td", "nmi", "purity")
_SCORES = (*_CLUSTERS, "npmi", "c_v")
_FIT = ("reconstruction", "kl", "ecr", "perplexity", "own_npmi")
_COHERENCE = ("c_a", "c_p", "npmi", "td")
_BY_CORPUS = ("Corpus", "Training")


class Table(NamedTuple):
    """``plan`` sees the records, since a search or a control waits for other runs."""

    about: str
    plan: Plan
    render: Callable[[Records], str]


def _topics(
    about: str,
    rows: list[Row] | Plan,
    headings: Sequence[str],
    measures: Sequence[str],
    paper: str = "",
) -> Table:
    def plan(records: Records) -> list[Row]:
        return rows(records) if callable(rows) else rows

    def render(records: Records) -> str:
        return topic_tables.render(
            plan(records), records, headings=headings, measures=measures, paper=paper
        )

    return Table(about, plan, render)


def _tasks(about: str, workloads: dict[str, Settings], methods: dict[str, Settings]) -> Table:
    return Table(
        about,
        lambda records: beyond.compare(records, workloads, methods),
        lambda records: task_tables.scores(records, workloads, methods),
    )


def _msoo_paper() -> dict[str, Table]:
    tables = {}
    for model, title in (("ecrtm", "ECRTM"), ("neuromax", "NeuroMax")):
        for solver, solver_title in (("fairgrad", "FairGrad"), ("mgda", "MGDA")):
            name, about = f"{model}-{solver}", f"{title} with {solver_title}"
            rows = msoo_paper.main_table(model, solver)
            tables[name] = _topics(about, rows, _BY_CORPUS, _SCORES, name)
            if model == "ecrtm":
                name, about = f"{name}-losses", f"{about}: final losses and perplexity"
                tables[name] = _topics(about, rows, _BY_CORPUS, _FIT, name)
        tables[f"{model}-length"] = _topics(
            f"{title}'s plain sum, by the number of epochs",
            msoo_paper.lengths(model),
            ("Corpus", "Epochs"),
            _CLUSTERS,
        )
    return tables | {
        "controls": _topics(
            "ECRTM with FairGrad: is it λ, the step's length, or only the mean weights?",
            msoo_paper.controls,
            _BY_CORPUS,
            (*_CLUSTERS, "ecr", "weights"),
        ),
        "parts": Table(
            "ECRTM on 20NG, epoch by epoch: MSOO's direction, its length, clipping and the rate",
            lambda records: msoo_paper.parts(),
            partial(topic_tables.by_epoch, msoo_paper.parts(), columns=msoo_paper.PARTS_COLUMNS),
        ),
        "whole-length": Table(
            "ECRTM for the paper's 500 epochs, with the plain sum and with MSOO-A",
            lambda records: msoo_paper.whole_length(),
            partial(
                topic_tables.by_epoch, msoo_paper.whole_length(), columns=msoo_paper.WHOLE_COLUMNS
            ),
        ),
        "defaults": Table(
            "Every model with TopicModel's defaults, on long texts and on short",
            lambda records: topic_defaults.rows(),
            topic_defaults.render,
        ),
        "questions": Table(
            "NTM-ACL and LDA with TopicModel's defaults, on YahooAnswers",
            lambda records: topic_defaults.questions(),
            topic_defaults.render_questions,
        ),
        "headlines": Table(
            "FASTopic on headlines, beside its authors' package",
            lambda records: topic_defaults.headlines(),
            topic_defaults.render_headlines,
        ),
        "adaptive": _topics(
            "Where adaptive λ lies",
            msoo_paper.adaptive(),
            ("Corpus",),
            ("lam_range", "lam_as_claimed"),
        ),
        "topmost": _topics(
            "Our ECRTM and TopMost's, on the same input",
            msoo_paper.beside_topmost(),
            ("Corpus", "ECRTM"),
            _CLUSTERS,
        ),
        "neuromax-settings": _topics(
            "NeuroMax's plain sum on AGNews, by its settings",
            msoo_paper.neuromax_settings(),
            ("Settings",),
            _CLUSTERS,
        ),
        "lambda": _topics(
            "ECRTM on AGNews, by static λ", msoo_paper.lam_sweep(), ("λ",), _SCORES, "lambda"
        ),
        "solvers": _topics(
            "ECRTM on AGNews, by solver", msoo_paper.other_solvers(), ("Solver",), _SCORES
        ),
        "topic-count": _topics(
            "ECRTM on YahooAnswers with MGDA, by the number of topics",
            msoo_paper.topic_sweep(),
            ("Topics", "Training"),
            _SCORES,
            "topic-count",
        ),
    }


def _beyond() -> dict[str, Table]:
    methods = beyond.METHODS | beyond.CHOSEN
    without_penalty = {name: each for name, each in methods.items() if "`exempt`" not in name}
    confirmed = {
        name: methods[name] for name in (beyond.DEFAULT, beyond.NORMALISED, *beyond.CHOSEN)
    }
    return {
        "tasks": _tasks("Three workloads as they come", beyond.AS_THEY_COME, without_penalty),
        "tasks-awkward": _tasks(
            "The same, badly scaled or with a penalty", beyond.AWKWARD, methods
        ),
        "candidates": Table(
            "Tries at one setting for every workload, on validation data",
            lambda records: beyond.candidate_searches(),
            task_tables.choices,
        ),
        "held-out": _tasks("Workloads that played no part in a choice", beyond.HELD_OUT, confirmed),
        "regularisers": Table(
            "Regularisers that a boost can crush",
            lambda records: regularisers.rows(),
            regularisers.table,
        ),
        "shortcuts": Table(
            "features= and refresh beside the exact step", shortcuts.plan, shortcuts.table
        ),
        "shortcuts-overview": Table("The same in brief", shortcuts.plan, shortcuts.overview),
        "shortcuts-controls": Table(
            "Whether the rate or the step's length is why features= does worse",
            shortcuts.controls_plan,
            shortcuts.controls_table,
        ),
        "costs": Table(
            "The time of a step; run it on a quiet machine",
            lambda records: beyond.costs(),
            task_tables.costs,
        ),
        "burgers": Table(
            "Burgers' equation as ConFIG's authors set it",
            lambda records: beyond.burgers(stratified=True) + beyond.burgers(stratified=False),
            task_tables.burgers,
        ),
    }


def _search() -> dict[str, Table]:
    def after_rivals(*plans: Plan) -> Plan:
        return lambda records: [row for plan in (searching.rivals, *plans) for row in plan(records)]

    at_2, at_3 = (partial(searching.searches, budget=budget) for budget in (2, 3))
    return {
        "overview": Table(
            "Every way to train, over all the workloads", after_rivals(at_3), search_tables.overview
        ),
        "search": Table(
            "Search beside a tuner and single runs", after_rivals(at_3), search_tables.errors
        ),
        "search-budgets": Table(
            "Search against the best rival: at two budgets, and as weights for another run",
            after_rivals(at_3, at_2, searching.reruns),
            search_tables.ratios,
        ),
        "search-validation": Table(
            "Search, by the number of validation examples",
            after_rivals(searching.by_validation_size),
            search_tables.by_validation_size,
        ),
        "search-known": Table(
            "The equations, trained on the points that a search validates on",
            searching.on_known_points,
            search_tables.on_known_points,
        ),
        "search-time": Table(
            "The time of a search; run it on a quiet machine",
            after_rivals(searching.timings),
            search_tables.timings,
        ),
    }


def _acl_paper() -> dict[str, Table]:
    short = {
        "acl-baselines": ("NTM-ACL beside its baselines", acl_paper.baselines(), ("Model",)),
        "acl-variants": ("NTM-ACL's variants", acl_paper.variants(), ("Change", "Variant")),
        "acl-msoo": ("NTM-ACL with MSOO", acl_paper.with_msoo(), ("Weights", "Training")),
    }
    whole = {
        f"acl-whole-{corpus.lower()}": (
            f"NTM-ACL and its baselines on {corpus}, at the paper's length and every K",
            acl_paper.whole_protocol(corpus),
            ("Model", "Topics"),
        )
        for corpus in (NEWSGROUPS, "NYTimes", "Grolier", "DBpedia")
    }
    return {
        name: _topics(about, rows, headings, (*_COHERENCE, "nmi"), name)
        for name, (about, rows, headings) in [*short.items(), *whole.items()]
    }


def _peers() -> dict[str, Table]:
    def table(about: str, rows: list[Row], render: Callable[[Records], str]) -> Table:
        return Table(about, lambda records: rows, render)

    fits, scores = peer_tables.fits(), peer_tables.scores
    return {
        "peers-overview": table("The default topic model, in sum", fits, peer_tables.overview),
        "peers-nmi": table("The default topic model and its peers", fits, partial(scores, "nmi")),
        "peers-npmi": table("The same, by coherence", fits, partial(scores, "npmi")),
        "peers-subjects": table(
            "The same, with as many topics as subjects",
            peer_tables.one_topic_a_subject(),
            peer_tables.at_the_true_number,
        ),
        "peers-agreement": table(
            "The same, by how well two fits agree",
            fits + peer_tables.with_fewer_documents(),
            peer_tables.agreement,
        ),
        "peers-time": table(
            "The time of a default fit; run it on a quiet machine",
            peer_tables.timings(),
            peer_tables.times,
        ),
        "off-topic": table(
            "The documents that min_fit flags", peer_tables.off_topic(), peer_tables.flagged
        ),
    }


def _claims() -> dict[str, Table]:
    return {
        "msoo-claims": Table("The MSOO paper, in sum", lambda _: claims.msoo_rows(), claims.msoo),
        "acl-claims": Table("The NTM-ACL paper, in sum", lambda _: claims.acl_rows(), claims.acl),
    }


TABLES = _search() | _msoo_paper() | _beyond() | _acl_paper() | _peers() | _claims()
TABLES["limits"] = Table("limits beside Cooper", limits_table.plan, limits_table.render)
