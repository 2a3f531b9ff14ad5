"""Choose a file's reader, and name the file in its errors and warnings."""

import os
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError

from topicmodels._caseless import caseless
from topicmodels._damage import get_decompression_errors
from topicmodels._reading._delimited import read_delimited
from topicmodels._reading._dialect import QUOTES
from topicmodels._reading._documents import Account, Documents, Request, counted, list_columns
from topicmodels._reading._excel import read_excel
from topicmodels._reading._files import read_files
from topicmodels._reading._json import read_json
from topicmodels._reading._opening import codec, extension, undecodable
from topicmodels._reading._parquet import read_parquet
from topicmodels._reading._plain import read_lines, read_plain

_Reader = Callable[[Path, Request, Account], Documents]

FORMATS: dict[str, _Reader] = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "json": read_json,
    "jsonl": read_json,
    "parquet": read_parquet,
    "xlsx": read_excel,
    "lines": read_lines,
}
_READ_ERRORS: tuple[type[Exception], ...] = (OSError, ParseError, RecursionError)
_READERS = FORMATS | {"txt": read_plain, "folder": read_files}
# Extensions and formats that are read alike. Saved models hold these kinds' names.
_KINDS = {
    **dict.fromkeys(("jsonl", "ndjson", "jsonlist", "jsonlines"), "json"),
    **dict.fromkeys(("", "text"), "txt"),
    **dict.fromkeys(("zip", "tar", "tgz", "tzst"), "folder"),
    "tab": "tsv",
    "pq": "parquet",
    "xlsm": "xlsx",
}


def kind_of(path: Path) -> str:
    return "folder" if path.is_dir() else kind_named(extension(path).removeprefix("."))


def kind_named(name: str) -> str:
    """Return the kind of file that a format or an extension, without its dot, stands for."""
    return _KINDS.get(name, name)


def is_topmost(path: str | os.PathLike[str]) -> bool:
    """Say whether ``path`` is meant as a TopMost folder, even one that lacks a file."""
    folder = Path(path).expanduser()
    # Both tests suppress a PermissionError, which reading the directory then raises.
    has_texts = all((folder / name).is_file() for name in ("vocab.txt", "train_texts.txt"))
    return has_texts or any(folder.glob("*_bow.npz"))


def read_documents(
    path: str | os.PathLike[str],
    *,
    text_column: Iterable[str | int] | str | int | None = None,
    label_column: str | int | None = None,
    encoding: str = "utf-8",
    format: str | None = None,
    separator: str | None = None,
    quotes: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    header_rows: int | None = None,
    records: str | None = None,
    keep: Iterable[str | int] | str | int = (),
) -> Documents:
    r"""Read one text for each row, line or file. What is left as `None` is found from the file.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     file = pathlib.Path(folder, "notes.csv")
        ...     _ = file.write_text("id;review\n1;The cat purrs\n2;\n3;NA\n")
        ...     documents = read_documents(file, keep="id")
        >>> documents.texts, documents.column("id")
        (['The cat purrs', '', 'NA'], ['1', '2', '3'])
        >>> documents.description
        "CSV separated by ';', column 'review'; kept 1 empty document"

    Args:
        path: A table, a text file, or a folder or archive of text files.
        text_column: A column's name, or its number from 1. Case, spaces and underscores are
            ignored. A nested field is `post.body`, or `body` if only one path ends so. By default
            it is the column `text`, or else the only wordy one with a usual name such as `body` or
            `review`, or else one with far more words than any other. A list of columns is joined
            in its order, with a blank line between the cells that are not empty. A name that the
            header repeats stands for all of its columns.
        label_column: A column of known classes. For text files, `"folder"` labels each by the
            folder that it is in.
        encoding: That of text files. It is never guessed. UTF-8 may have a byte-order mark.
        format: `csv`, `tsv`, `json`, `jsonl`, `parquet`, `xlsx` or `lines`, whatever the extension.
        separator: The character between cells, or `"tab"`. By default it is whichever of comma,
            semicolon, bar and tab gives even rows.
        quotes: How cells are quoted: `double`, `single`, `backslash` (`\"` inside double quotes) or
            `none`. By default it is whichever gives even rows.
        header: Whether the table starts with the columns' names. By default the first row is judged
            against the rest, and one of nothing but short words is taken for a header.
        sheet: A workbook's sheet. By default it is the only one with data, or the only one with a
            text column's name.
        header_rows: How many rows the header has, of which the first holds the names. It is refused
            for JSON, Parquet and folders.
        records: The keys that lead to the records of a JSON file, such as `"data.children"`. `*` is
            every key, and `.` is the top level. It is refused for other formats.
        keep: Other columns to return, each named as `text_column` is.

    Raises:
        OSError: The file, or a file or subdirectory of the folder, cannot be opened.
        ValueError: It is empty, damaged or ambiguous. The message names the option that helps.
            Choices are made on the first 1,000 rows, and a later row that does not fit them is
            named by its line.

    **Files.** The known extensions are `.csv`, `.tsv`, `.tab`, `.json`, `.jsonl`, `.ndjson`,
    `.jsonlist`, `.jsonlines`, `.parquet`, `.pq`, `.xlsx`, `.xlsm`, `.txt`, `.text`, `.zip`, `.tar`,
    `.tgz` and `.tzst`, which `.gz`, `.bz2`, `.xz` or `.zst` may follow. Rows stream and only the
    chosen columns are kept, but a `.json` file is parsed whole. A Parquet column that is not chosen
    may be of any type, or damaged. An Excel formula gives its saved result, or a warning if there
    is none. A warning names the file without its directory.

    **Folders and archives** give their `.txt`, `.md` and `.rst` files and those with no extension,
    at any depth, in order of their paths. Hidden files are skipped. Links are followed, unless they
    lead to a folder that is above or was read already. A warning counts other kinds of file, and
    links that lead nowhere or out of their archive.

    **A `.txt` file**, or one with no extension, is read as JSON if it opens like JSON. It is read
    as a table if its lines split evenly and it has a header, quoted cells, or a column of ids or
    labels beside one of texts. A header has a usual name for texts, or a name above ids, numbers or
    dates. The comma of `1,000` and one before a space count as punctuation. If the signs are
    weaker, or the guessed format fails, each line is read whole and a warning names `--format`.

    **Which rows count.** A missing text is `""`, while `NA`, `null` and `007` stay as written.
    Spaces between a separator and its cell are dropped.

    - An empty row of a sheet, a row of bare separators, and a blank line in a file of lines or in a
      single column are empty documents. At the end of the file they are dropped.
    - Titles and notes above the header are not rows. Nor are blank lines in JSON Lines, or in a CSV
      file of several columns.
    - Up to three further header rows of a survey are skipped. Such a row repeats most of the names,
      holds a JSON code for each column, stands between the names and those codes, or has
      `Open-Ended Response` and no respondent's number. A row that only has labels above columns of
      numbers and dates is kept, with a warning.

    **Stray quotation marks.** A `"` that opens one cell and another that ends a later one make
    valid CSV, in which the rows between are one text. If those lines look like rows, a warning
    gives their numbers. They are read as rows only if no other cell needs quotes, and either
    another row has a bare `"` or ids run in sequence through them. In a single column every line
    looks like a row, so the warning comes only if other cells have bare marks, or if the file's
    only pair encloses more than ten lines. `quotes` settles it.

    **Records in JSON.** The reader goes down through wrappers and pages to the list whose records
    hold the texts. It stops at records with a text of their own, so posts are read and their
    comments are not. If several lists could be meant, the error names them. A table that pandas
    wrote gives its rows.

    - An item that has a list, such as `sections` or `messages`, is one document with that list
      joined. `records="sections"` splits them.
    - Pages of an API give their records. A page has no `id`. It has a link such as `next_cursor`,
      or two of these: a list with a name such as `items` or `results`, distinct ids in that list,
      and nothing else but counters that differs between pages.
    - Threads two or more keys down, as in `chats.list`, give their messages, unless they have texts
      of their own.
    - One object with a `text`, `body`, `content` or `abstract`, or with the field that
      `text_column` names, is one document.
    - Columns, as in `{"text": [...], "label": [...]}`, give the rows of the named or wordiest list,
      and of the lists that are as long.

    A warning gives the flag if a list of sentences beside the columns is left out, if long lists
    become only a few documents, or if an unread list has five times the words of a column not
    called `text`. A record with no label takes that of its page or thread. Rich text, which is a
    list of spans or a tree of blocks, gives its words and headings without their attributes.

    **A text that is cut off** is replaced by the whole where its row has it. The other column must
    begin with the same words and have a related name, as `extended_tweet.full_text` has to `text`.
    An empty `text` is filled only from `full_text`, `whole_text`, `complete_text` or
    `extended_text`, and likewise for a column of another name.
    """
    text, kept = list_columns(text_column) or None, tuple(list_columns(keep))
    label = None if label_column is None else str(label_column)
    request = Request(
        text, label, encoding, separator, quotes, header, sheet, header_rows, records, kept
    )
    return read_requested(path, request, format)


def _checked(request: Request, format: str | None) -> Request:
    separator = "\t" if request.separator in ("tab", "\\t") else request.separator
    if separator is not None and (len(separator) != 1 or separator in "\"'\\\r\n"):
        raise ValueError(f'The separator is {separator!r}. Give one such as ";", "|" or "tab".')
    for name, value, choices in (("format", format, FORMATS), ("quotes", request.quotes, QUOTES)):
        if value is not None and value not in choices:
            raise ValueError(f"{name} is {value!r}. Choose from {', '.join(choices)}.")
    if request.header_rows is not None and (request.header_rows < 1 or request.header is False):
        raise ValueError(
            "--header-rows needs a header of 1 row or more. For none, pass only --no-header."
        )
    codec(request.encoding)
    return replace(request, separator=separator)


def read_requested(path: str | os.PathLike[str], request: Request, format: str | None) -> Documents:
    path, request = Path(path).expanduser(), _checked(request, format)
    account = Account()
    try:
        reader = _reader(path, format)
        if reader is not read_plain:  # That one has yet to find out what the file is.
            has_rows = reader in (read_delimited, read_excel, read_lines)
            request.refuse_unused(has_records=reader is read_json, has_rows=has_rows)
        documents = reader(path, request, account)
    except UnicodeError as error:
        raise ValueError(f"{path} {undecodable(request.encoding)}") from error
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from error
    except get_decompression_errors() + _READ_ERRORS as error:
        if isinstance(error, OSError) and error.filename is not None:
            raise type(error)(f"Cannot read {error.filename}: {error.strerror}.") from error
        raise ValueError(
            f"Cannot read {path}: it is damaged, cut short or not what its name says ({error}). "
            "Copy or export it again."
        ) from error
    if not documents.texts:
        raise ValueError(f"Cannot read {path}: there are no documents in it.")
    if empty := sum(not text.strip() for text in documents.texts):
        account.changes.append(f"kept {counted(empty, 'empty document')}")
    _doubt_labels(documents.labels or [], account)
    for doubt in account.doubts:
        # Reports include the warnings, so the directory is omitted. abspath resolves "." and "..".
        warnings.warn(f"{os.path.basename(os.path.abspath(path))}: {doubt}", stacklevel=3)
    return replace(documents, description=account.description())


def _doubt_labels(labels: list[str], account: Account) -> None:
    """They are not merged, since in some codes "A" and "a" are two classes."""
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        if (first := spellings.setdefault(caseless(label), label)) != label:
            account.doubts.append(
                f"the labels {first[:60]!r} and {label[:60]!r} are scored as two classes, though "
                "they differ only in case or in how an accent is stored. If they are one class, "
                "spell them alike."
            )
            return


def _reader(path: Path, format: str | None) -> _Reader:
    path.stat()  # Raises the errors that is_dir suppresses.
    kind = kind_of(path) if format is None or path.is_dir() else format
    if kind not in _READERS:
        raise ValueError(
            f"{extension(path)} is not a known kind of file. Save it as CSV or xlsx, or say what "
            f"it is with --format: {', '.join(FORMATS)}."
        )
    return _READERS[kind]
