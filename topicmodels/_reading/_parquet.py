"""Parquet, a column and a batch at a time, so that a column that is not wanted does no harm."""

import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, repeat, zip_longest
from pathlib import Path
from typing import Any

from topicmodels._damage import refusing
from topicmodels._extras import require
from topicmodels._reading._columns import SAMPLE_ROWS, choose_text_columns
from topicmodels._reading._documents import Account, Documents, Request
from topicmodels._reading._gathering import Selection
from topicmodels._reading._opening import codec, open_bytes


class _Column:
    """Iterates over the cells of the column at ``index`` in the flattened ``schema``."""

    def __init__(self, table: Any, schema: Any, index: int) -> None:
        self._table, self.field = table, schema[index]
        # Arrow selects by name, and returns every column that has it.
        self._occurrence = sorted(schema.get_all_field_indices(self.field.name)).index(index)

    def __iter__(self) -> Iterator[Any]:
        arrow, name = require("pyarrow"), self.field.name
        try:
            for batch in self._table.iter_batches(SAMPLE_ROWS, columns=[name], use_threads=False):
                flat = _flat(arrow.Table.from_batches([batch]))
                cells = flat[sorted(flat.schema.get_all_field_indices(name))[self._occurrence]]
                try:
                    yield from cells.to_pylist()
                except (ValueError, OverflowError):
                    # Python's dates have no nanoseconds, and end with the year 9999.
                    yield from cells.cast(arrow.string()).to_pylist()
        except MemoryError:
            raise
        except (arrow.ArrowException, OSError, LookupError, ValueError) as error:
            raise ValueError(
                f"its column {name!r} is damaged or of a kind that cannot be read "
                f"({' '.join(str(error).split())}). Export it again, or choose another column."
            ) from error


def read_parquet(path: Path, request: Request, account: Account) -> Documents:
    arrow, parquet = require("pyarrow"), require("pyarrow.parquet")
    with open_bytes(path) as file:
        with refusing("it is damaged or is not a Parquet file. Export it again."):
            # Parquet is read from its end, and a compressed stream is slow to go back in.
            source = file if isinstance(file, io.BufferedReader) else io.BytesIO(file.read())
            table = parquet.ParquetFile(source)
            schema = _flat(arrow.Table.from_batches([], table.schema_arrow)).schema
        if not table.metadata.num_rows:
            return Documents([])
        account.source.append("Parquet")
        columns = [_Column(table, schema, index) for index in range(len(schema))]
        sample = list(zip_longest(*(_top(column, request, account) for column in columns)))
        texts = choose_text_columns(schema.names, sample, request)
        selection = Selection(schema.names, texts, request)
        label = selection.label
        others = {schema[i].name: _while_readable(columns[i]) for i in selection.others}
        rows = zip(*(_decoded(columns[index], request) for index in texts), strict=True)
        labels = repeat(None) if label is None else _decoded(columns[label], request)
        extras = [_kept(columns[index], request) for index in selection.extras.values()]
        cells = (
            (row, next(labels), {name: next(other) for name, other in others.items()}, beside)
            for row, *beside in zip(rows, *extras, strict=True)
        )
        return selection.collect_documents(cells, account)


def _top(column: _Column, request: Request, account: Account) -> list[Any]:
    """Return the first cells of a column that could hold the texts."""
    # Bytes may be a picture, so they count as text only where they are asked for by name.
    if request.text_column is not None or "string" not in str(column.field.type):
        return []
    try:
        return list(islice(column, 100))
    except ValueError:
        account.doubts.append(
            f"the column {column.field.name!r} cannot be read, and was passed over. If it holds "
            "the texts, export the file again."
        )
        return []


def _decoded(column: _Column, request: Request) -> Iterator[Any]:
    encoding = codec(request.encoding)
    return (c.decode(encoding) if isinstance(c, bytes) else c for c in column)


def _kept(column: _Column, request: Request) -> Iterator[Any]:
    encoding, is_single = codec(request.encoding), column.field.type == require("pyarrow").float32()
    for cell in column:
        if isinstance(cell, bytes):
            try:
                cell = cell.decode(encoding)
            except UnicodeError:  # An id, such as a hash.
                cell = cell.hex()
        elif is_single and cell is not None and not cell.is_integer():
            # Python's wider float would show 0.1 as 0.10000000149.
            cell = float(str(require("numpy").float32(cell)))
        yield cell


def _while_readable(column: _Column) -> Iterator[Any]:
    with suppress(ValueError):
        yield from column
    yield from repeat(None)


def _flat(table: Any) -> Any:
    while any(map(require("pyarrow").types.is_struct, table.schema.types)):
        table = table.flatten()
    return table
