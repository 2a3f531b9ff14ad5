"""The command line's flags for reading documents."""

import argparse
import os
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from topicmodels._reading._dialect import QUOTES
from topicmodels._reading._documents import Documents, Request, list_columns
from topicmodels._reading._formats import FORMATS, read_requested


class _AppendColumn(argparse.Action):
    """Store a string for one flag, as saved models do, and a list for a repeated flag."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option_string: Any = None) -> None:
        previous = list_columns(getattr(namespace, self.dest))
        setattr(namespace, self.dest, [*previous, value] if previous else value)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading", "Most files need none of these.").add_argument
    text_help = "the column of texts: its name, or number from 1; repeat the flag to join columns"
    add("--text-column", action=_AppendColumn, metavar="NAME", help=text_help)
    label_help = 'a column of known classes, for NMI and purity; for text files, "folder"'
    add("--label-column", metavar="NAME", help=label_help)
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--format", choices=FORMATS, help="what the file is, where its extension does not say")
    add("--separator", metavar="CHARACTER", help='what stands between cells, such as ";" or tab')
    add("--quotes", choices=QUOTES, help="how cells are quoted")
    header_help = "whether the table starts with the columns' names"
    add("--header", action=argparse.BooleanOptionalAction, help=header_help)
    add("--header-rows", type=int, metavar="N", help="how many rows the header has")
    add("--records", metavar="PATH", help="where JSON records are: data.posts, or . for the top")
    add("--sheet", metavar="NAME", help="the sheet of an xlsx workbook")


def read_from_arguments(
    path: str | os.PathLike[str],
    options: argparse.Namespace,
    keep: Iterable[str] = (),
    keep_if_there: Iterable[str] = (),
) -> Documents:
    """Read as the flags say. A column of ``keep_if_there`` that is missing is left out unsaid."""
    given: dict[str, Any] = vars(options) | {
        "keep": tuple(keep),
        "keep_if_there": tuple(keep_if_there),
    }
    request = Request(**{f.name: given[f.name] for f in fields(Request) if f.name in given})
    return read_requested(path, request, options.format)
