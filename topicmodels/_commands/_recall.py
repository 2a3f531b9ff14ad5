"""Read new documents with the reading options that ``fit`` saved, in a single pass."""

import shlex
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from topicmodels._commands._parser import reading_defaults
from topicmodels._reading import Documents, read_from_arguments
from topicmodels._reading._columns import fold
from topicmodels._reading._documents import list_columns
from topicmodels._reading._formats import kind_named, kind_of

Flags = dict[str, Any]

_HEADER_FLAGS = ("header", "header_rows")
_COLUMN_FLAGS = ("text_column", "label_column")
# The only saved flags that apply to a file of another kind than the fit's, and to which kinds.
_KINDS_BY_FLAG = {
    **dict.fromkeys(_COLUMN_FLAGS, ("csv", "tsv", "txt", "xlsx", "json", "parquet")),
    **dict.fromkeys(_HEADER_FLAGS, ("csv", "tsv", "xlsx")),
    "records": ("json", "txt"),
}


def read_and_record_options(
    options: Namespace, keep: Sequence[str], optional: Sequence[str]
) -> tuple[Documents, dict[str, Any]]:
    """Return the documents, and the reading options for the model file."""
    kind = kind_of(options.file)
    requested = [name for flag in _COLUMN_FLAGS for name in list_columns(options.reading.get(flag))]
    # Columns move between exports, so record the name of each that was selected by its number.
    numbers = [name for name in requested if name.isdecimal() and kind != "folder"]
    documents = read_from_arguments(options.file, options, [*keep, *numbers], optional)
    names = {number: documents.asked_as.get(number, number) for number in numbers}
    saved = {"flags": options.reading, "kind": kind, "column": documents.text_column}
    return documents, saved | {"column_names": names}


def read_with_saved_options(
    options: Namespace, saved: dict[str, Any], keep: Sequence[str], optional: Sequence[str]
) -> tuple[Documents, str]:
    """Return the documents, and the saved flags that were applied, as a user types them.

    The file must have the fit's text column and those in ``keep``. It may lack those in
    ``optional`` and, unless it is the fit's own file, the label column.
    """
    flags = _select_flags(options, saved)
    label: str | None = None
    checks: dict[str, Any] = {}
    is_new_file = options.command != "edit"  # edit checks its documents against a digest.
    if is_new_file:
        flags = _select_columns_by_name(options, saved, flags)
        label = flags.pop("label_column", None)
        checks["single_columns"] = _find_single_columns(saved, flags)
        checks["has_saved_header"] = not flags.keys().isdisjoint(_HEADER_FLAGS)
    try:
        with warnings.catch_warnings(record=True) as reader_warnings:
            merged = Namespace(**vars(options) | flags | checks)
            extra = [*optional, *list_columns(label)]
            documents = read_from_arguments(options.file, merged, keep, extra)
    except ValueError as error:
        if not flags:
            raise
        raise ValueError(
            f"{error} It was read as at the fit, with {_format_flags(flags)}; a flag that you "
            "give replaces the fit's."
        ) from error
    if is_new_file:
        _check_text_column(options, saved, flags, documents, has_warnings=bool(reader_warnings))

    messages = [warning.message for warning in reader_warnings]
    messages += [
        f"The fit kept the column {name!r}, but {options.file} has no single column of that name, "
        "so it is left out. If it has another name there, pass that to --keep."
        for name in optional
        if name not in documents.asked_as
    ]
    if "encoding" in flags and _is_misdecoded_utf8(documents.texts, flags["encoding"]):
        messages.append(
            f"{options.file} was read as {flags['encoding']}, as at the fit, but it looks like "
            "UTF-8. If so, pass --encoding utf-8."
        )
    for message in messages:
        warnings.warn(message, stacklevel=1)
    if label is not None and label in documents.asked_as:
        documents = replace(documents, labels=[cell.strip() for cell in documents.column(label)])
        flags["label_column"] = label
    return documents, _format_flags(flags)


def _select_flags(options: Namespace, saved: dict[str, Any]) -> Flags:
    """Return the saved flags that apply to this kind of file and that the user has not replaced."""
    explicit = options.reading
    flags = {name: value for name, value in saved["flags"].items() if name in reading_defaults()}
    if not _is_same_kind(options, saved):
        kind = _get_kind(options, {})
        has_columns = saved["column"] is not None and (kind != "txt" or "records" in flags)
        flags = {
            n: v for n, v in flags.items() if has_columns and kind in _KINDS_BY_FLAG.get(n, ())
        }
    elif options.command == "edit" and _expects_lines(options, saved, flags):
        flags["format"] = "lines"  # A later release may detect a table in the fit's own file.
    # The two header flags could contradict each other.
    replaced = {*explicit, *(_HEADER_FLAGS if explicit.keys() & _HEADER_FLAGS else ())}
    return {name: value for name, value in flags.items() if name not in replaced}


def _select_columns_by_name(options: Namespace, saved: dict[str, Any], flags: Flags) -> Flags:
    """Select the fit's columns by name, whether the fit had a number or detected the column."""
    flags, names = dict(flags), saved.get("column_names", {})
    if "label_column" in flags:
        flags["label_column"] = names.get(flags["label_column"], flags["label_column"])
    if "text_column" in flags:
        if isinstance(requested := flags["text_column"], list):
            flags["text_column"] = [names.get(name, name) for name in requested]
        elif requested.isdecimal():
            flags["text_column"] = names.get(requested, saved["column"])
    elif saved["column"] is not None and "text_column" not in options.reading:
        kind = _get_kind(options, flags)
        # A text file of another kind of fit may be lines, which have no column to select.
        may_be_lines = kind == "txt" and not _is_same_kind(options, saved) and not flags
        # Detection prefers "text" anyway, and only then completes cut-off texts from "body". In a
        # text file, a column number would change how the header and the quotes are detected.
        column = fold(saved["column"])
        is_detected = column == "text" or (kind == "txt" and column.isdecimal())
        if kind in _KINDS_BY_FLAG["text_column"] and not (may_be_lines or is_detected):
            flags["text_column"] = saved["column"]
    return flags


def _check_text_column(
    options: Namespace,
    saved: dict[str, Any],
    flags: Flags,
    documents: Documents,
    *,
    has_warnings: bool,
) -> None:
    """Refuse texts from another column than the fit's, unless the user selected that column."""
    expected, actual = saved["column"], documents.text_column
    if actual is not None and _expects_lines(options, saved, flags):
        raise ValueError(
            f"The model was fitted on whole lines, but {options.file} seems to have columns. "
            f"Select one, such as {actual!r}, with --text-column, or pass --format lines."
        )
    if expected is None or "text_column" in options.reading:
        return
    numbered = [f"{name} ({n})" for name, n in _find_single_columns(saved, flags).items() if n]
    if actual is None:
        # The reader warns when it reads the rows of a possible table as lines.
        if has_warnings and _get_kind(options, {}) == "txt":
            raise ValueError(
                f"The model was fitted on the column {expected!r}, and {options.file} may be a "
                "table. Pass --format csv with --text-column, or --format lines."
            )
    elif fold(actual) not in map(fold, [expected, *numbered]):
        raise ValueError(
            f"The model was fitted on the column {expected!r}, but the texts of {options.file} "
            f"would come from {actual!r}. Select a column with --text-column."
        )


def _expects_lines(options: Namespace, saved: dict[str, Any], flags: Flags) -> bool:
    """Return whether the fit read lines, and no flag requests columns from this text file."""
    return (
        saved["column"] is None
        and _is_same_kind(options, saved)
        and _get_kind(options, flags) == "txt"
        and options.reading.keys() <= {"encoding", *_HEADER_FLAGS}
        and not any(getattr(options, name, None) for name in ("keep", "by"))
    )


def _find_single_columns(saved: dict[str, Any], flags: Flags) -> dict[str, int | None]:
    """Return ``Request.single_columns``: only a name that the user typed may join columns."""
    typed = list_columns(saved["flags"].get("text_column"))
    selected = list_columns(flags.get("text_column"))
    if "column_names" in saved:
        return dict.fromkeys(name for name in selected if name not in typed)
    # Earlier releases never joined columns, and saved a repeated name without its number.
    return dict.fromkeys(selected, next((int(name) for name in typed if name.isdecimal()), None))


def _get_kind(options: Namespace, flags: Flags) -> str:
    format_name = (flags | options.reading).get("format")
    return kind_of(options.file) if format_name is None else kind_named(format_name)


def _is_same_kind(options: Namespace, saved: dict[str, Any]) -> bool:
    """Compare the formats if the user gave --format, and otherwise the extensions."""
    saved_format = saved["flags"].get("format") if "format" in options.reading else None
    return _get_kind(options, {}) == kind_named(saved_format or saved["kind"])


def _is_misdecoded_utf8(texts: Sequence[str], encoding: str) -> bool:
    """Return whether UTF-8 was decoded with a code page, which accepts almost any bytes."""
    with suppress(UnicodeError):
        text = next((text for text in texts if not text.isascii()), "")
        encoded = text.encode(encoding)
        return not encoded.isascii() and encoded.decode("utf-8-sig") != text
    return False


def _format_flags(flags: Flags) -> str:
    words = []
    for name, values in flags.items():
        flag = name.replace("_", "-")
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                words.append(f"--{flag} {'tab' if value == '\t' else shlex.quote(str(value))}")
    return " ".join(words)
