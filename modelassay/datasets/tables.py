"""The rows of CSV, TSV, JSON Lines and Parquet files."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median_low
from typing import Any

from modelassay.datasets.headers import are_column_numbers, is_usual_header
from modelassay.datasets.reading import (
    MAX_BINARY_BYTES,
    are_quoted,
    read_bytes,
    read_start,
    read_text,
    require_few_rows,
    too_large,
)
from modelassay.errors import InputError, ManifestError, Problem, listing
from modelassay.files import MAX_EXPANSION, most_unpacked
from modelassay.protocols import Tree

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 20
_BATCH_ROWS = 128
# Past a comment or a code fence too, so that the complaint is about that line.
_JSON_START = re.compile(r"\s*((#|//|```).*\n\s*)?(\{|\[\s*\{)")
_TOTALS = ("total", "totals", "grand total", "sum")
_NUMBER = re.compile(r"\s*-?\d[\d.,]*\s*")

# The line, and a cell of each wanted column.
_Row = tuple[int, Sequence[Any]]


class MissingColumns(ManifestError):
    header: Sequence[str] = ()


def read_rows(tree: Tree, name: str, wanted: Sequence[str]) -> Iterator[_Row]:
    """The first wanted column is the text."""
    if is_parquet(tree, name):
        return _parquet_rows(read_bytes(tree, name, MAX_BINARY_BYTES), wanted, Path(tree.describe(name)))
    text, where = read_text(tree, name)
    if _JSON_START.match(text):
        return _json_rows(text, wanted, where)
    if are_column_numbers(wanted):
        return _numbered_rows(text, wanted, where)
    return _delimited_rows(text, wanted, where)


def is_parquet(tree: Tree, name: str) -> bool:
    return read_start(tree, name).startswith(b"PAR1")


def _positions(header: Sequence[str], wanted: Sequence[str]) -> list[int] | None:
    """Where the columns are: by exact name, else ignoring case and stray spaces. Never a repeated one."""
    positions = []
    for name in wanted:
        exact = [index for index, cell in enumerate(header) if cell == name]
        loose = [
            index for index, cell in enumerate(header) if cell.strip().casefold() == name.strip().casefold()
        ]
        if len(exact or loose) != 1:
            return None
        positions += exact or loose
    return positions


def _no_columns(header: Sequence[str], wanted: Sequence[str], where: Path, line: int) -> ManifestError:
    found = listing(f'"{cell[:40]}"' for cell in header) or "none"
    expected = " and one ".join(f'"{name}"' for name in wanted)
    message = (
        f"expected one column {expected}, and found {found}; "
        'name yours with "columns: {ROLE: NAME, …}", or by their numbers if there is no header'
    )
    error = MissingColumns(Problem(where, line, message))
    error.header = header
    return error


def _parquet_rows(content: bytes, wanted: Sequence[str], where: Path) -> Iterator[_Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        header = file.schema_arrow.names
        if (positions := _positions(header, wanted)) is None:
            raise _no_columns(header, wanted, where, 1)
        names = [header[position] for position in positions]
        batches = list(_parquet_batches(file, names, len(content), where))
        columns = [[cell for each in batches for cell in each[name].to_pylist()] for name in names]
    except (pyarrow.ArrowException, OSError, ValueError, LookupError, OverflowError) as error:
        raise InputError(f"{where} can't be read as Parquet ({error}); get a whole copy") from None
    if len(columns[0]) != file.metadata.num_rows:
        raise InputError(f"{where} holds another number of rows than it states; get a whole copy")
    return enumerate(zip(*columns, strict=True), 1)


def _parquet_batches(file: Any, names: Sequence[str], packed: int, where: Path) -> Iterator[Any]:
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    require_few_rows(sum(abs(each.num_rows) for each in groups), where)

    def require_fit(size: int) -> None:
        if size > MAX_BINARY_BYTES:
            raise too_large(where, MAX_BINARY_BYTES)
        if size > most_unpacked(packed):
            raise InputError(f"{where} expands more than {MAX_EXPANSION}-fold; save it as JSON Lines")

    require_fit(sum(each.total_byte_size for each in groups))
    # That counts a repeated value once.
    size = 0
    for batch in file.iter_batches(_BATCH_ROWS, columns=list(set(names)), use_threads=False):
        require_fit(size := size + batch.nbytes)
        yield batch


def _json_rows(text: str, wanted: Sequence[str], where: Path) -> Iterator[_Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, object_pairs_hook=tuple)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, tuple):
            cause = "this is not one JSON object; write the file as JSON Lines, with one object a line"
            raise ManifestError(Problem(where, number, cause))
        # As pairs, so that a key given twice is seen.
        keys = [key for key, _ in record]
        if (positions := _positions(keys, wanted)) is None:
            raise _no_columns(keys, wanted, where, number)
        yield number, [record[position][1] for position in positions]


def _delimited_rows(text: str, wanted: Sequence[str], where: Path) -> Iterator[_Row]:
    lines = text.split("\n")
    start, delimiter, header, positions = _find_header(lines, wanted, where)
    body = lines[start + 1 :]
    rows = _split(
        body,
        start + 2,
        where,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if delimiter != "\t" or _uses_quoting(body, header) else csv.QUOTE_NONE,
        # "text, label" announces a space after every delimiter.
        skipinitialspace=f"{delimiter} " in lines[start],
    )
    # One row longer than the rest has a stray delimiter, even where it pushes out only an empty field.
    longest = max(len(header), median_low([len(cells) for _, cells in rows] or [0]))
    for line, cells in rows:
        if not _fits(cells, header) or len(cells) > longest:
            message = (
                f"{len(cells)} fields under {_width(header)} headers; "
                f"mend the row, and quote text that holds {delimiter!r}"
            )
            raise ManifestError(Problem(where, line, message))
        # As from files that were joined, each perhaps with its byte-order mark.
        if header[1:] and cells[1:] == header[1:] and cells[0].lstrip("\ufeff") == header[0]:
            raise ManifestError(Problem(where, line, "this row repeats the header; remove it"))
    return _chosen_cells(rows, positions, wanted, where)


def _chosen_cells(
    rows: Sequence[_Row], positions: Sequence[int], wanted: Sequence[str], where: Path
) -> Iterator[_Row]:
    found = [(line, [cells[position] for position in positions]) for line, cells in rows]
    for line in (line for line, cells in found if not cells[0].strip()):
        raise ManifestError(Problem(where, line, f'"{wanted[0]}" is empty here; fill or remove the row'))
    _refuse_totals(found, where)
    return iter(found)


def _numbered_rows(text: str, wanted: Sequence[str], where: Path) -> Iterator[_Row]:
    """With no header, so it is the rows that must settle the delimiter."""
    lines, positions = text.split("\n"), [int(name) - 1 for name in wanted]
    if min(positions) < 0:
        raise InputError(f'the columns of {where} count from 1; mend "columns"')
    filled = [line for line in lines if line.strip()]
    common = [each for each in _DELIMITERS if 2 * sum(each in line for line in filled) > len(filled)]
    # The most frequent is the one to complain about, if none fits.
    first, *others = ["\t"] if "\t" in common else sorted(common or ",", key=text.count, reverse=True)
    readings = {}
    for delimiter in others:
        with suppress(ManifestError):
            readings[delimiter] = _even_rows(lines, delimiter, max(positions), where)
    with suppress(*[ManifestError] * bool(readings)):
        readings[first] = _even_rows(lines, first, max(positions), where)
    rows, *rivals = readings.values()
    if rivals:
        cause = f"the fields may be parted by {' or by '.join(map(repr, readings))}"
        raise ManifestError(Problem(where, rows[0][0], f'{cause}; add a header, and name it in "columns"'))
    if rows and _is_header(rows, positions):
        remedy = 'name its cells in "columns", or if it is a sample, put a header above it and name those'
        raise ManifestError(Problem(where, rows[0][0], f"this row looks like a header; {remedy}"))
    return _chosen_cells(rows, positions, wanted, where)


def _even_rows(lines: Sequence[str], delimiter: str, last: int, where: Path) -> list[tuple[int, list[str]]]:
    is_tabbed, first = delimiter == "\t", next((line for line in lines if delimiter in line), "")
    is_quoted = not is_tabbed or all(are_quoted(line.split("\t")) for line in lines)
    rows = _split(
        lines,
        1,
        where,
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=not is_tabbed and 0 < first.count(delimiter) == first.count(f"{delimiter} "),
    )
    usual = median_low([len(cells) for _, cells in rows] or [0])
    widths = Counter(len(cells) for _, cells in rows)
    for line, cells in rows:
        # Many of the STS Benchmark's rows end in two more fields. One that is alone has a stray tab.
        is_common = is_tabbed and widths[len(cells)] > max(1, len(rows) // 100)
        if len(cells) != usual and not is_common:
            message = f"{len(cells)} fields, and most rows have {usual}; mend or remove the row"
            raise ManifestError(Problem(where, line, message))
        if len(cells) <= last:
            message = f'{len(cells)} fields, and "columns" names number {last + 1}; mend either'
            raise ManifestError(Problem(where, line, message))
    return rows


def _is_header(rows: Sequence[_Row], positions: Sequence[int]) -> bool:
    """By its names, by the numbers that pandas gives columns with none, or by a word above numbers."""
    (_, first), *others = rows
    numbers = [cell.strip() for cell in first if cell.strip()]
    if any(is_usual_header(first[position]) for position in positions) or (
        numbers[1:] and numbers == list(map(str, range(len(numbers))))
    ):
        return True
    return len(others) > 1 and any(
        not _NUMBER.fullmatch(first[position]) and all(_NUMBER.fullmatch(row[position]) for _, row in others)
        for position in positions
    )


def _split(lines: Sequence[str], first: int, where: Path, **dialect: Any) -> list[tuple[int, list[str]]]:
    """The rows that aren't empty, each with the line on which it starts."""
    csv.field_size_limit(1 << 30)
    reader = csv.reader(io.StringIO("\n".join(lines)), strict=True, **dialect)
    rows, line = [], first
    try:
        for cells in reader:
            if _width(cells):
                rows.append((line, cells))
            line = first + reader.line_num
    except csv.Error:
        cause = 'a quote is left open, or text follows it; quote the whole field, and double any " inside'
        raise ManifestError(Problem(where, line, cause)) from None
    return rows


def _refuse_totals(rows: Sequence[_Row], where: Path) -> None:
    """A spreadsheet's last row may add up the labels, and their sum would pass for a class."""
    for line, (text, *label) in rows[-1:]:
        if text.strip(": ").casefold() in _TOTALS and all(label != other for _, (_, *other) in rows[:-1]):
            raise ManifestError(Problem(where, line, "this row is a total and not a sample; remove it"))


def _fits(cells: Sequence[str], header: Sequence[str]) -> bool:
    return _width(cells) <= _width(header) <= len(cells)


def _width(cells: Sequence[str]) -> int:
    """Spreadsheets add empty columns at the end."""
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _find_header(
    lines: Sequence[str], wanted: Sequence[str], where: Path
) -> tuple[int, str, list[str], list[int]]:
    """The first line that names the columns, past any title. It settles the delimiter too."""
    nearest: tuple[int, list[str]] = (0, [])
    for index, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            header = next(csv.reader([line[: 1 << 16]], delimiter=delimiter, skipinitialspace=True), [])
            filled, most = _filled(header), _filled(nearest[1])
            # One word alone may as well be a value of a row below the header.
            is_value = len(wanted) == 1 and index > nearest[0] and most >= filled
            if not is_value and (positions := _positions(header, wanted)):
                return index, delimiter, header, positions
            if filled > most and (most < 2 or index == nearest[0]):
                nearest = (index, header)
    raise _no_columns(nearest[1], wanted, where, nearest[0] + 1)


def _uses_quoting(lines: Sequence[str], header: Sequence[str]) -> bool:
    """Whether a TSV file is a spreadsheet's, with quoted fields, or like GLUE's, where `"` is plain text.

    In GLUE's, a quote that is never closed must not swallow the rows after it.
    """
    rows = [line.split("\t") for line in lines if line.strip()]
    if not all(_fits(row, header) for row in rows):
        return True
    return all(map(are_quoted, rows))
