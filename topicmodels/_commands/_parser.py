"""The command's arguments. Nothing here loads torch."""

import argparse
import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from topicmodels import _defaults as defaults
from topicmodels._commands._help import notes_for
from topicmodels._commands._terminal import escape_controls
from topicmodels._reading import add_arguments as add_reading_arguments

MODEL_NAMES = (
    "mixture, ecrtm, neuromax, ntm-acl, tomcat, bat, atm, prodlda, nvdm, etm, scholar, clntm, "
    "fastopic, lda"
)
# Palmetto's names, and those in topicmodels.metrics. As a score, "npmi" counts whole documents.
COHERENCES = {"c_npmi": "npmi", "c_uci": "uci", "c_umass": "umass"} | {
    name: name for name in ("c_v", "c_a", "c_p")
}
COMPARED_MODELS, COMPARED_SOLVERS = ["ecrtm"], ["sum", defaults.SOLVER]
COMPARED_SEEDS = ["0", "1", "2"]
_SOLVERS = "an MSOO solver, such as fairgrad, mgda or pcgrad, or sum for the plain sum"
_DEFAULT = " (default: %(default)s)"
_RANKINGS = (
    "what ranks a topic's words: being frequent in it and rare elsewhere (distinctive), following "
    "its proportion (correlation), frequency alone, or the model's own scores"
)
_FORMATS = "CSV, TSV, JSON, JSON Lines, Parquet, xlsx, lines of text, or a folder"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {escape_controls(message)}. See {self.prog} --help.\n")


class _Command(_Parser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Also note, as ``reading``, the reading flags that were typed, even at their defaults."""
        args = _joining_topics(args)
        options, rest = super().parse_known_args(args, namespace)
        blank = dict.fromkeys(reading_defaults())
        typed = vars(super().parse_known_args(args, argparse.Namespace(**blank))[0])
        options.reading = {name: typed[name] for name in blank if typed[name] is not None}
        return options, rest


def _joining_topics(arguments: list[str]) -> list[str]:
    """Make one argument of ``--topics 8 20 40``. A list in argparse would swallow a file too."""
    joined: list[str] = []
    names_a_file = any(os.path.exists(each) for each in arguments if not each.isdecimal())
    for argument in arguments:
        is_number = argument.isdecimal() and (names_a_file or not os.path.exists(argument))
        if joined[-2:-1] == ["--topics"] and is_number:
            joined[-1] += f",{argument}"
        else:
            joined.append(argument)
    return joined


def reading_defaults() -> dict[str, Any]:
    parser = argparse.ArgumentParser()
    add_reading_arguments(parser)
    return vars(parser.parse_args([]))


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="topicmodels",
        description="Find the topics of some documents.",
        epilog=notes_for("topicmodels"),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(
        title="commands", dest="command", metavar="COMMAND", required=True, parser_class=_Command
    )
    for name, add, summary in (
        ("fit", _fit, "find topics; write a model, two tables and a report"),
        ("edit", _edit, "name, merge and drop a fit's topics, and write its files again"),
        ("ask", _ask, "find the topics that are nearest to some words"),
        ("transform", _transform, "give new documents the topics of a saved model"),
        ("evaluate", _evaluate, "score a saved model on some documents"),
        ("compare", _compare, "tabulate several numbers of topics, models, solvers and seeds"),
        ("demo", _demo, "train on State of the Union addresses, with MSOO and the plain sum"),
    ):
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=notes_for(name),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        add(command)
        if name not in ("ask", "evaluate"):
            command.add_argument(
                "--overwrite",
                action="store_true",
                help="replace files that this command did not write, or that you have modified",
            )
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.add_argument("--quiet", action="store_true", help="show no progress")
    return parser


def _fit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=_path, required=True, metavar="DIR", help="the folder for the results")
    add("--model", default=defaults.AUTO, help=f"{MODEL_NAMES} (default: {defaults.MODEL})")
    add("--topics", type=int, default=defaults.N_TOPICS, metavar="K", help="how many" + _DEFAULT)
    add("--seed", type=int, default=0, metavar="N", help="fixes the topics" + _DEFAULT)
    _add_training(parser)(
        "--solver", default=defaults.AUTO, help=f"{_SOLVERS} (default: {defaults.SOLVER})"
    )
    _add_results(parser)
    _add_input(parser)


def _edit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("saved", type=_path, metavar="DIR", help="the folder that fit wrote")
    add("names", type=_path, nargs="?", metavar="NAMES", help="a table of topics and your names")
    add("--word-ranking", choices=defaults.WORD_RANKINGS, help=_RANKINGS)
    _add_results(parser)
    _add_input(parser, "--file", "the fit's documents, if they have moved")


def _ask(parser: argparse.ArgumentParser) -> None:
    _add_saved_model(parser)
    parser.add_argument("query", nargs="+", metavar="WORDS", help="any text")
    _add_tools(parser.add_argument)


def _transform(parser: argparse.ArgumentParser) -> None:
    _add_saved_model(parser)
    parser.add_argument(
        "--out", type=_path, required=True, help="a .csv file, or a folder for documents.csv"
    )
    _add_results(parser)
    _add_input(parser)


def _evaluate(parser: argparse.ArgumentParser) -> None:
    _add_saved_model(parser)
    _add_scoring(parser)
    _add_input(parser)


def _compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--topics",
        type=_numbers,
        default=defaults.N_TOPICS,
        metavar="K [K ...]",
        help="how many; several are fitted by the mixture, once each, and shown side by side"
        + _DEFAULT,
    )
    for flag, default, meaning in (
        ("--models", COMPARED_MODELS, MODEL_NAMES),
        ("--solvers", COMPARED_SOLVERS, f"each {_SOLVERS}"),
        ("--seeds", COMPARED_SEEDS, "one run for each"),
    ):
        parser.add_argument(
            flag,
            *["--seed"] * (flag == "--seeds"),  # The spelling that fit uses.
            nargs="+",
            default=default,
            metavar=flag[2:-1].upper(),
            help=f"{meaning} (default: {' '.join(default)})",
        )
    parser.add_argument(
        "--out", type=_path, metavar="FILE.csv", help="also write each run's scores, as it ends"
    )
    _add_training(parser)
    _add_scoring(parser)
    _add_input(parser)


def _demo(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=_path, default="out/demo", metavar="DIR", help="for the pictures" + _DEFAULT)
    add("--epochs", type=int, default=defaults.DEMO_EPOCHS, metavar="N", help="passes" + _DEFAULT)


def _add_saved_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("saved", type=_path, metavar="MODEL", help="fit's folder, or a model file")


def _add_training(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """Return the function that adds a flag of neural training."""
    add = parser.add_argument
    add("--seed-words", type=_path, metavar="FILE", help="subjects, as lines 'Bags: bag, luggage'")
    add("--stability", type=int, metavar="N", help="fit N times more, to see which topics return")
    add(
        "--option",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a setting of the model, such as size_weight=0; may be repeated",
    )
    _add_words(parser)

    add = parser.add_argument_group("neural training (needs a neural --model)").add_argument
    add("--lam", type=_value, help=f"MSOO's lambda: a number or adaptive (default: {defaults.LAM})")
    add("--epochs", type=int, metavar="N", help="passes over the documents")
    add("--batch-size", type=int, metavar="N", help="documents a step")
    add("--lr", type=float, help="the learning rate")
    return add


def _add_words(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("words").add_argument
    add("--word-ranking", choices=defaults.WORD_RANKINGS, default=defaults.AUTO, help=_RANKINGS)
    add(
        "--phrases",
        type=_path,
        nargs="?",
        const=True,
        default=False,
        metavar="FILE",
        help="count phrases such as 'customer service' as words: found, or listed in FILE",
    )
    add("--lemmas", action="store_true", help="count a word's plurals and inflections as one")
    add("--keep-words", type=_path, metavar="FILE", help="words to count whatever else drops them")
    add(
        "--language",
        default=defaults.AUTO,
        help="whose stop words to drop, or none; auto detects it from the texts" + _DEFAULT,
    )
    add("--stop-words", type=_path, metavar="FILE", help="more words to drop, one a line")
    add("--max-words", type=int, default=defaults.MAX_WORDS, metavar="N", help="to keep" + _DEFAULT)
    add("--min-df", type=_value, metavar="N", help="drop words in fewer documents (5, or 0.01)")
    add("--max-df", type=_value, metavar="N", help="drop words in more documents (900, or 0.5)")


def _add_results(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("results (a saved model remembers these)").add_argument
    several: dict[str, Any] = {"nargs": "*", "action": "extend", "metavar": "COLUMN"}
    add("--keep", **several, help="columns to carry into documents.csv and the report")
    add("--by", **several, help="count topics by a column's values, or by date: sent:week")
    add("--min-fit", type=float, metavar="SHARE", help="give -1 to a poorer fit, such as 0.05")


def _add_scoring(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("further scores").add_argument
    add(
        "--coherence",
        nargs="+",
        type=lambda name: "c_" + name.lower().removeprefix("c_"),
        choices=COHERENCES,
        default=[],
        metavar="NAME",
        help=f"Palmetto's measures: {', '.join(COHERENCES)}",
    )
    add("--reference", type=_path, metavar="FILE", help="measure coherence in these documents")


def _add_input(parser: argparse.ArgumentParser, name: str = "file", about: str = _FORMATS) -> None:
    parser.add_argument(name, type=_path, metavar="FILE", help=about)
    add_reading_arguments(parser)
    add = parser.add_argument_group("other input").add_argument
    add("--split", help="of a TopMost folder (default: train)")
    add("--embeddings", type=_path, metavar="FILE.npy", help="your own, a row for each document")
    _add_tools(add)


def _add_tools(add: Callable[..., object]) -> None:
    add("--tokenizer", metavar="MODULE:FUNCTION", help="installed or in this folder: jieba:lcut")
    add("--encoder", metavar="NAME", help="the sentence encoder's name or folder")
    add("--device", help="such as cuda (default: cpu)")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _numbers(text: str) -> list[int]:
    try:
        return list(dict.fromkeys(map(int, text.split(","))))
    except ValueError:
        raise argparse.ArgumentTypeError(f"give whole numbers, not {text!r}") from None


def _value(text: str) -> Any:
    """Read a number, true, false or null as such; anything else stays a string."""
    for convert in (int, float, lambda text: json.loads(text.lower())):
        with contextlib.suppress(ValueError):
            return convert(text)
    return text


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name.replace("-", "_"), _value(value)
