"""Fill the page's templates. Jinja escapes every value, so a user's text stays text."""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from topicmodels._encodings import repair_label
from topicmodels._extras import require
from topicmodels._findings import NO_TOPIC, Findings, has_words
from topicmodels._groups import Groups
from topicmodels._report._cards import SHAKY_BELOW, make_cards
from topicmodels._report._comparison import compare
from topicmodels._report._curves import loss_charts, weight_charts
from topicmodels._report._documents import Documents
from topicmodels._report._map import draw_map
from topicmodels._report._search import search_data
from topicmodels._report._spelling import PAGE_SPELLING
from topicmodels._training import Training

_MOST_BYTES = 9_800_000
# Thousands of topics fill the page by themselves, and their search must still work.
_LEAST_ROOM = 1_000_000
_SCRIPTS = (
    "elements",
    "store",
    "query",
    "counting",
    "documents",
    "navigation",
    "results",
    "timeline",
    "page",
)
_STYLES = ("screen", "groups", "print")


def write_report(
    path: Path,
    findings: Findings,
    history: Training,
    title: str,
    method: str,
    *,
    groups: Sequence[Groups] = (),
    warnings: Sequence[str] = (),
    source: str | None = None,
    columns: Mapping[str, Sequence[str]] | None = None,
    row_numbers: Sequence[int] | None = None,
) -> None:
    """Write the page, which stays under 10 MB however many documents there are.

    Args:
        groups: Each is drawn as a table, or as charts over time.
        warnings: What the fit warned of.
        source: The name of the input file.
        columns: For each title, one cell for each document, to show beside it.
        row_numbers: Each document's row number in the input file, displayed as "Row N". The
            default is the document's index plus 1.
    """
    documents = Documents(findings.corpus, columns or {}, row_numbers)
    column_titles = list(map(repair_label, documents.columns))
    cards = make_cards(findings, documents)
    templates = _templates()
    body = templates.get_template("body.html").render(
        title=title,
        method=method,
        warnings=warnings,
        source=source,
        columns=column_titles,
        has_row_numbers=row_numbers is not None,
        findings=findings,
        scores=findings.scores(),
        top_words=findings.top_words(),
        shaky_below=SHAKY_BELOW,
        cards=cards,
        map=draw_map(findings.word_presence, cards),
        comparisons=[compare(table, cards) for table in groups if cards],
        losses=loss_charts(history),
        weights=weight_charts(history),
        **_left_out(findings),
    )
    facts = {
        "total": len(findings.corpus),
        "source": source,
        "columns": column_titles,
        "hasTexts": findings.corpus.texts is not None,
        "spelling": PAGE_SPELLING,
        "topics": [
            {key: getattr(card, key) for key in ("number", "title", "words", "size", "hue")}
            for card in cards
        ],
    }
    script, style = _joined("scripts", _SCRIPTS, "js"), _joined("styles", _STYLES, "css")
    used = sum(len(part.encode(errors="replace")) for part in (body, script, style))
    room = max(_MOST_BYTES - used - len(json.dumps(facts)), _LEAST_ROOM)
    typical = [excerpt.index for card in cards for excerpt in card.typical]
    page = templates.get_template("report.html").render(
        title=title,
        body=body,
        data=facts | search_data(documents, findings.main_topics, typical, room),
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    # JSON input can hold half of a surrogate pair, which UTF-8 cannot.
    path.write_text(page, encoding="utf-8", errors="replace", newline="\n")


def _left_out(findings: Findings) -> dict[str, object]:
    """Return the topics that have no card, and the number of documents that fit too poorly."""
    poor = False if findings.fit is None else findings.fit < findings.min_fit
    return {
        "empty_topics": [topic for topic in findings.topics if not findings.sizes[topic]],
        "dropped_topics": findings.parts(NO_TOPIC) if findings.merged_into is not None else [],
        "n_poor": int((has_words(findings.corpus) & poor).sum()),
    }


def _templates() -> Any:
    jinja2 = require("jinja2")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("topicmodels._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters.update(number="{:,}".format, percent=_percent, plural=_plural)
    return environment


def _joined(folder: str, names: Sequence[str], suffix: str) -> str:
    home = files("topicmodels._report") / folder
    return "\n".join((home / f"{name}.{suffix}").read_text(encoding="utf-8") for name in names)


def _percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def _plural(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"
