"""Tables as Parquet, JSON Lines or CSV files, by the ending of the file's name."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, json, parquet

from tasteflow.config.schema import ENDINGS
from tasteflow.errors import InputError, InputWarning
from tasteflow.kernels.arrays import Mask
from tasteflow.store.files import replacing
from tasteflow.text import FORMULA_START, PLAIN_NUMBER, spreadsheet_safe

_CHANGED_IDS = (
    "Some IDs start with =, +, - or @, so in CSV they have an apostrophe before them, or a spreadsheet would run "
    "them. For a program to read, write Parquet or JSON Lines."
)


def format_of(path: Path) -> str:
    """One of parquet, jsonl and csv."""
    for ending in ENDINGS:
        if path.name.lower().endswith(ending):
            return ending.split(".")[1]
    raise InputError(f"Cannot tell how to write {path.name}: end its name in one of {', '.join(ENDINGS)}.")


def _compression(path: Path) -> str | None:
    return "gzip" if path.name.lower().endswith(".gz") else None


def write_tables(path: Path, tables: Iterable[pa.Table]) -> int:
    """Write them as one file, which appears whole or not at all. Returns the number of rows."""
    kind, rows = format_of(path), 0
    make_writer = {"parquet": parquet.ParquetWriter, "jsonl": _JsonLinesWriter, "csv": csv.CSVWriter}
    with replacing(path) as draft, pa.output_stream(draft, _compression(path)) as stream:
        remaining = map(_for_spreadsheet, tables) if kind == "csv" else iter(tables)
        first = next(remaining)
        with closing(make_writer[kind](stream, first.schema)) as writer:
            for table in chain([first], remaining):
                writer.write_table(table)
                rows += len(table)
    return rows


class _JsonLinesWriter:
    """Shaped like pyarrow's writers, which include none for JSON."""

    def __init__(self, stream: pa.NativeFile, schema: pa.Schema) -> None:
        if len(set(schema.names)) < len(schema):
            raise InputError("Two columns have the same name, which JSON cannot hold. Write Parquet or CSV.")
        self._stream = stream

    def write_table(self, table: pa.Table) -> None:
        if len(table):  # no rows would be written as a blank line
            self._stream.write(table.to_pandas().to_json(orient="records", lines=True, double_precision=15).encode())

    def close(self) -> None:
        """It holds nothing back."""


def versions_in(path: Path) -> Iterator[str | None]:
    """The values of a file's `version` column, as they are met. None stands for content that has no version."""
    try:
        with pa.input_stream(path, _compression(path)) as stream:
            if not stream.read(1):
                return
        with pa.input_stream(path, _compression(path)) as stream:
            for batch in _version_batches(stream, format_of(path)):
                yield from batch["version"].unique().to_pylist()
    except pa.ArrowException, KeyError:
        yield None
    except OSError as error:
        if error.errno:  # from the system. Arrow's own say that the bytes are not in this format.
            raise
        yield None


def _version_batches(stream: pa.NativeFile, kind: str) -> Iterable[pa.RecordBatch]:
    """As text, since a version's ID may look like a number."""
    schema = pa.schema({"version": pa.string()})
    batches: Iterable[pa.RecordBatch]
    if kind == "csv":
        only_version = csv.ConvertOptions(column_types=schema, include_columns=schema.names)
        batches = csv.open_csv(stream, None, csv.ParseOptions(newlines_in_values=True), only_version)
    elif kind == "jsonl":
        batches = json.open_json(stream, None, json.ParseOptions(schema, unexpected_field_behavior="ignore"))
    else:
        batches = parquet.ParquetFile(stream).iter_batches(columns=schema.names)
    return (batch.select(schema.names).cast(schema) for batch in batches)


def changed_in_csv(texts: Iterable[str]) -> Mask:
    """Which of them would get an apostrophe."""
    changed: Mask = _is_formula(pa.array(texts, pa.string())).to_numpy(zero_copy_only=False)
    return changed


def _is_formula(cells: pa.Array) -> pa.Array:
    return pc.and_not(pc.match_substring_regex(cells, FORMULA_START), pc.match_substring_regex(cells, PLAIN_NUMBER))


def _for_spreadsheet(table: pa.Table) -> pa.Table:
    """Text that a spreadsheet would run gets an apostrophe before it."""
    for index, field in enumerate(table.schema):
        if field.type == pa.string():
            cells = table[index]
            risky = _is_formula(cells)
            if field.name in ("user", "item", "other") and pc.any(risky).as_py():
                warnings.warn(_CHANGED_IDS, InputWarning, stacklevel=2)
            table = table.set_column(
                index, field, pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)
            )
    return table.rename_columns([spreadsheet_safe(name) for name in table.column_names])
