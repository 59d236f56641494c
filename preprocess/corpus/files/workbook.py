"""An Excel workbook's first sheet, as the lines of a tab-separated file with every cell quoted."""

import contextlib
import datetime
import logging
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any

from preprocess.corpus.files.path import AnyPath
from preprocess.errors import CorpusError

log = logging.getLogger(__name__)
SUFFIXES = (".xlsx", ".xlsm")
MAX_UNPACKED = 1 << 28  # bytes
MAX_ROWS, MAX_COLUMNS = 1 << 20, 256  # Excel's own number of rows


def is_workbook(path: AnyPath) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def lines(path: AnyPath) -> Iterator[tuple[int, str]]:
    """Numbered as Excel numbers the rows. A formula gives the value that was saved with it."""
    try:
        with path.open("rb") as file, contextlib.closing(_opened(file, path)) as book:
            filled = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible" and _has_cells(sheet)]
            if not filled:
                return
            if len(filled) > 1:
                first, *others = (sheet.title for sheet in filled)
                remedy = "To use another, save it as a file of its own."
                log.warning("Of %s, only the sheet %s is read, and not %s. %s", path, first, ", ".join(others), remedy)
            width = 0
            for number, row in enumerate(filled[0].iter_rows(values_only=True), 1):
                cells = [_text(value) for value in row]
                if number > MAX_ROWS or any(cells[MAX_COLUMNS:]):
                    raise CorpusError(
                        f"{path} has over {MAX_ROWS:,} rows or {MAX_COLUMNS} columns, the limit. Save it as CSV."
                    )
                while cells and not cells[-1]:
                    cells.pop()
                width = max(width, len(cells))
                cells += [""] * (width - len(cells))
                yield number, "\t".join('"' + cell.replace('"', '""') + '"' for cell in cells)
    except CorpusError:
        raise
    except Exception as error:  # a damaged workbook raises whatever its zip file or its XML does
        raise CorpusError(
            f"{path} cannot be read as an Excel workbook: {error}. Save it again as .xlsx with no password, or as CSV."
        ) from None


def _opened(file: IO[bytes], path: AnyPath) -> Any:
    import openpyxl

    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise CorpusError(f"{path} unpacks to over {MAX_UNPACKED >> 20} MB, the limit. Save it as CSV.")
    with warnings.catch_warnings(action="ignore"):  # about styles and drawings, which do not matter here
        return openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)


def _has_cells(sheet: Any) -> bool:
    sheet.reset_dimensions()  # some programs state them wrongly
    return any(value is not None for row in sheet.iter_rows(max_row=200, values_only=True) for value in row)


def _text(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else " ".join(str(value).replace("_x000D_", "").splitlines())
