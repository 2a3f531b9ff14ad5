"""What a reader is asked for, and what it gives back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Request:
    text_column: str | list[str] | None = None
    label_column: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    quotes: str | None = None
    header: bool | None = None
    sheet: str | None = None
    header_rows: int | None = None
    records: str | None = None
    keep: tuple[str, ...] = ()
    keep_if_there: tuple[str, ...] = ()
    # The names in text_column that must match one column, each with the number that breaks a tie.
    single_columns: dict[str, int | None] = field(default_factory=dict)
    has_saved_header: bool = False  # header and header_rows were chosen for another file.

    @cached_property
    def text_names(self) -> list[str]:
        """The entries of ``text_column`` that are names, not column numbers."""
        return [name for name in list_columns(self.text_column) if not name.isdecimal()]

    def refuse_unused(self, *, has_records: bool, has_rows: bool) -> None:
        """Refuse a flag that this kind of file would ignore."""
        if self.records is not None and not has_records:
            raise ValueError("--records is only for JSON. Leave it out, or pass --format json.")
        if self.header_rows is not None and not has_rows:
            raise ValueError("--header-rows is only for CSV, TSV, Excel and lines. Leave it out.")


@dataclass(frozen=True, repr=False)
class Documents:
    """What `read_documents` returns. A missing text or label is `""`.

    Example:
        >>> documents = Documents(["Late again", "Lovely crew"], columns={"id": ["007", "008"]})
        >>> dict(zip(documents.column("id"), documents.texts))
        {'007': 'Late again', '008': 'Lovely crew'}

    Attributes:
        texts: One text for each input row, in order.
        labels: Each document's label, if a `label_column` was given.
        names: Each document's file, where they came from a folder or an archive.
        text_column: The column that was read, where there were columns. For joined columns it is
            their distinct names with `" + "` between them. One of several columns that share a name
            has its number, as in `columns`.
        description: One line that gives the format, the column or path that was read, what was
            skipped, and how many rows span several lines.
        columns: The columns in `keep`, by their names in the file, with one string for each
            document. A name that several columns share is followed by the number: "note (4)".
        asked_as: The name in `columns` of each entry of `keep`, such as `{"1": "id"}`.
        row_numbers: Each document's row in a CSV file or a sheet, as a spreadsheet numbers it, or
            its line in a text or JSON Lines file. It is `None` for other formats, and for records
            that are nested inside the lines of JSON Lines.
    """

    texts: list[str]
    labels: list[str] | None = None
    names: list[str] | None = None
    text_column: str | None = None
    description: str = ""
    columns: dict[str, list[str]] = field(default_factory=dict)
    asked_as: dict[str, str] = field(default_factory=dict)
    row_numbers: list[int] | None = None

    def column(self, asked: str | int) -> list[str]:
        """Return a kept column, by what ``keep`` called it or by its name in the file."""
        name = self.asked_as.get(str(asked), str(asked))
        if name not in self.columns:
            raise ValueError(f"The column {asked!r} was not kept. Add it to keep.")
        return self.columns[name]

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Earlier versions stored no columns and no row numbers.
        vars(self).update({"columns": {}, "asked_as": {}, "row_numbers": None} | state)


@dataclass
class Account:
    """What a reader has to tell the user.

    Attributes:
        source: The format, and the part of the file that was read.
        changes: What was skipped or replaced. With ``source``, it makes the description.
        doubts: Choices that may be wrong. Each becomes a warning, and names the cure.
    """

    source: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def skipped(self, number: int, thing: str, where: str) -> None:
        if number:
            self.changes.append(f"skipped {counted(number, thing)} {where}")

    def extend(self, other: "Account") -> None:
        self.source += other.source
        self.changes += other.changes
        self.doubts += other.doubts

    def description(self) -> str:
        return "; ".join([", ".join(self.source), *self.changes])


def list_columns(columns: Iterable[str | int] | str | int | None) -> list[str]:
    """Normalise an option that takes no column, one column or several."""
    if isinstance(columns, Iterable) and not isinstance(columns, str):
        return list(map(str, columns))
    return [] if columns is None else [str(columns)]


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"
